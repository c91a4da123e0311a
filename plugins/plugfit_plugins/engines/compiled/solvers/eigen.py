"""The eigenvalues and vectors of each of a stack of symmetric matrices, by LAPACK.

Their derivatives are those of perturbation theory. With M = Vᵀ·dA·V, an eigenvalue moves by Mᵢᵢ,
and its vector by Σ Mᵢⱼ/(λᵢ − λⱼ)·vⱼ. Equal eigenvalues are taken to stay so, and do not mix.
"""

import math

import attrs
from numba.extending import get_cython_function_address

from plugfit.kernels import borrow, give_back, helper, kernel, machine_code_of

from ... import lanes
from ...lanes import load, load_one, spread, start_of, store, word_at
from ...vectors import BYTES, DOUBLE
from ..transforms.base import Routine
from .base import Solver, call_at, read_dual, write_dual, write_failure
from .dual_matrices import add_block_times, add_times_block
from .duals import blocks_for, dual_bytes, value_bytes

_EQUAL = 1e-12  # of the largest eigenvalue: a gap that is only rounding
_PRODUCTS = 10  # of two matrices, that take as long as one solution
_LAPACK, _SIZE, _STACK, _WANTS_VECTORS = range(4)  # the routine's words
_WITH_VECTORS, _UPPER = ord("V"), ord("U")  # LAPACK sees the transpose


@attrs.frozen(cache_hash=True)
class Eigensystem(Solver):
    """Its one input is the stack, of which the lower triangles are read. Each result has the rising
    eigenvalues as its first row, and any vectors as the others."""

    @property
    def work(self) -> int:
        return _PRODUCTS * math.prod(self.shape[:-2]) * self.shape[-1] ** 3

    def own_routine(self) -> Routine:
        *stack, rows, size = self.shape
        lapack = get_cython_function_address("scipy.linalg.cython_lapack", "dsyev")
        return Routine(machine_code_of(_eigensystems), [lapack, size, math.prod(stack), rows > 1])


@kernel
def _eigensystems(table: int, directions: int, words: int) -> None:
    call, size, blocks = call_at(table, directions), word_at(words, _SIZE), blocks_for(directions)
    entries, wants_vectors = size * size, word_at(words, _WANTS_VECTORS) != 0
    length, results = dual_bytes(entries, blocks), size + entries * wants_vectors
    needed = length + dual_bytes(size, blocks) + 4 * BYTES * entries
    memory = borrow(((needed + BYTES) // DOUBLE,))
    matrix = lanes.whole_lanes(start_of(memory))
    values, scratch = matrix + length, matrix + length + dual_bytes(size, blocks)
    for number in range(word_at(words, _STACK)):
        lanes.clear(matrix, length)
        for i in range(size):
            for j in range(size):
                lower = number * entries + max(i, j) * size + min(i, j)
                read_dual(call, 0, lower, matrix, entries, i * size + j)
        is_solved = _by_lapack(word_at(words, _LAPACK), matrix, values, size, scratch)
        for block in range(blocks):
            _perturb(matrix, values, size, block, wants_vectors, scratch)
        for place in range(results):
            if not is_solved:
                write_failure(call, number * results + place)
            elif place < size:
                write_dual(call, number * results + place, values, size, place)
            else:
                write_dual(call, number * results + place, matrix, entries, place - size)
    give_back(memory)


@helper
def _by_lapack(dsyev: int, matrix: int, values: int, size: int, scratch: int) -> bool:
    """The matrix's rows become the vectors. Every argument is an address, as Fortran has it."""
    for place in range(size * size):
        if not math.isfinite(load_one(matrix + DOUBLE * place)):
            return False
    for place, word in enumerate((_WITH_VECTORS, _UPPER, size, 3 * size, 0)):
        store(scratch + DOUBLE * place, word)
    job, triangle, order = scratch, scratch + DOUBLE, scratch + 2 * DOUBLE
    room, failure, work = scratch + 3 * DOUBLE, scratch + 4 * DOUBLE, scratch + BYTES
    lanes.call_address(dsyev, (job, triangle, order, matrix, order, values, work, room, failure))
    return word_at(failure, 0) == 0


@helper
def _perturb(
    matrix: int, values: int, size: int, block: int, wants_vectors: bool, scratch: int
) -> None:
    """Turn one block of the matrix's derivatives into those of the vectors and the eigenvalues."""
    block_bytes = BYTES * size * size
    change = matrix + value_bytes(size * size) + block_bytes * block
    half, mixing, columns = scratch, scratch + block_bytes, scratch + 2 * block_bytes
    lanes.clear(half, 2 * block_bytes)
    for i in range(size):
        for j in range(size):
            store(columns + DOUBLE * (j * size + i), load_one(matrix + DOUBLE * (i * size + j)))
    add_times_block(half, matrix, change, size)
    add_block_times(mixing, half, columns, size)
    largest = max(abs(load_one(values)), abs(load_one(values + DOUBLE * (size - 1))))
    for i in range(size):
        row = mixing + BYTES * size * i
        store(values + value_bytes(size) + BYTES * (size * block + i), load(row + BYTES * i))
        for j in range(size if wants_vectors else 0):
            gap = load_one(values + DOUBLE * i) - load_one(values + DOUBLE * j)
            factor = 1 / gap if abs(gap) > _EQUAL * largest else 0.0
            store(row + BYTES * j, load(row + BYTES * j) * spread(factor))
    if wants_vectors:
        lanes.clear(change, block_bytes)
        add_block_times(change, mixing, matrix, size)
