"""The exponential of each of a stack of matrices, by scaling and squaring.

The matrix is halved until Taylor's series of degree 15 is right to rounding, and the series' sum is
squared as often. The sum takes six products, by the method of Paterson and Stockmeyer.
"""

import math

import attrs
import numpy as np

from plugfit.kernels import give_back, helper, kernel, machine_code_of

from ... import lanes
from ...lanes import load, load_one, spread, start_of, store, word_at
from ...vectors import BYTES, DOUBLE
from ..transforms.base import Routine
from .base import Solver, call_at, read_dual, write_dual
from .dual_matrices import multiply
from .duals import blocks_for, borrow_vectors, combine, copy, dual_bytes

_LARGEST_NORM = 0.7  # for which the terms that are left out are below rounding
_MOST_SQUARINGS = 100
_GROUP = 4  # terms that share a power of A⁴
_SERIES = np.array([1 / math.factorial(degree) for degree in range(_GROUP * _GROUP)])
_USUAL_PRODUCTS = 12
_SIZE, _STACK = range(2)  # the routine's words
_SUM, _PRODUCT, _MATRICES = range(_GROUP + 1, _GROUP + 4)  # in memory, after the powers from 0 to 4


@attrs.frozen(cache_hash=True)
class Exponential(Solver):
    """Its one input is the stack."""

    @property
    def work(self) -> int:
        return _USUAL_PRODUCTS * math.prod(self.shape) * self.shape[-1]

    def own_routine(self) -> Routine:
        return Routine(machine_code_of(_exponentials), [self.shape[-1], math.prod(self.shape[:-2])])


@kernel
def _exponentials(table: int, directions: int, words: int) -> None:
    call, size, blocks = call_at(table, directions), word_at(words, _SIZE), blocks_for(directions)
    entries = size * size
    length = dual_bytes(entries, blocks)
    memory, powers = borrow_vectors(_MATRICES * length)
    lanes.clear(powers, 2 * length)
    for i in range(size):
        store(powers + DOUBLE * (size + 1) * i, 1.0)
    for number in range(word_at(words, _STACK)):
        lanes.clear(powers + length, length)
        for place in range(entries):
            read_dual(call, 0, number * entries + place, powers + length, entries, place)
        _exponential(powers, size, blocks)
        for place in range(entries):
            write_dual(call, number * entries + place, powers + _SUM * length, entries, place)
    give_back(memory)


@helper
def _halvings(matrix: int, size: int) -> int:
    norm, count = 0.0, 0
    for i in range(size):
        row = 0.0
        for j in range(size):
            row += abs(load_one(matrix + DOUBLE * (i * size + j)))
        norm = max(norm, row)
    while norm > _LARGEST_NORM and count < _MOST_SQUARINGS:
        norm, count = norm / 2, count + 1
    return count


@helper
def _exponential(powers: int, size: int, blocks: int) -> None:
    length = dual_bytes(size * size, blocks)
    matrix, total, product = powers + length, powers + _SUM * length, powers + _PRODUCT * length
    halvings = _halvings(matrix, size)
    for at in range(matrix, matrix + length, BYTES):
        store(at, load(at) * spread(0.5**halvings))
    for degree in range(2, _GROUP + 1):
        multiply(powers + degree * length, powers + (degree - 1) * length, matrix, size, blocks)
    lanes.clear(product, length)
    for group in range(_GROUP - 1, -1, -1):  # Horner's scheme in A⁴
        weights = start_of(_SERIES) + DOUBLE * _GROUP * group
        combine(total, product, 1.0, weights, _GROUP, powers, length)
        if group:
            multiply(product, total, powers + _GROUP * length, size, blocks)
    for _ in range(halvings):
        multiply(product, total, total, size, blocks)
        copy(product, total, length)
