"""Gaussian elimination that is done once, and then replayed on many right-hand sides.

Only the row operations that change something are kept, so the sparse Jacobian of a reaction network
costs little more than its entries.
"""

from typing import NamedTuple

from plugfit.kernels import helper, inlined

from ... import lanes
from ...lanes import load, load_one, spread, store, word_at
from ...vectors import BYTES, DOUBLE, WIDTH
from ..transforms.small_linalg import add_multiple
from .duals import value_bytes

# A row operation is three words: add `factor` times row `source` to row `target`.
_TARGET, _SOURCE, _FACTOR, _OPERATION_WORDS = range(4)


class Elimination(NamedTuple):
    """For a square matrix of this size. The other fields are addresses."""

    size: int
    matrix: int  # by rows, each of `value_bytes(size)`. It is overwritten
    pivot_rows: int  # for each unknown, the row that it ends in
    reciprocals: int  # of the pivots
    operations: int  # their number, and then they


@inlined
def elimination_bytes(size: int) -> int:
    """The memory that one takes."""
    return (size + 2) * value_bytes(size) + value_bytes(1 + _OPERATION_WORDS * size * size)


@inlined
def elimination_at(memory: int, size: int) -> Elimination:
    """In that much memory."""
    row = value_bytes(size)
    after = memory + size * row
    return Elimination(size, memory, after, after + row, after + 2 * row)


@inlined
def entry_at(own: Elimination, row: int, column: int) -> int:
    """The address of an entry of the matrix."""
    return own.matrix + row * value_bytes(own.size) + DOUBLE * column


@helper
def _note(own: Elimination, count: int, target: int, source: int, factor: float) -> int:
    at = own.operations + DOUBLE * (1 + _OPERATION_WORDS * count)
    store(at + DOUBLE * _TARGET, target)
    store(at + DOUBLE * _SOURCE, source)
    store(at + DOUBLE * _FACTOR, factor)
    return count + 1


@helper
def eliminate(own: Elimination) -> None:
    """With partial pivoting. A singular matrix gives solutions that are not finite."""
    size, rows, count = own.size, own.pivot_rows, 0
    for j in range(size):
        store(rows + DOUBLE * j, j)
    for j in range(size):
        best, largest = j, -1.0
        for i in range(j, size):
            entry = abs(load_one(entry_at(own, word_at(rows, i), j)))
            if entry > largest:
                best, largest = i, entry
        pivot_row = word_at(rows, best)
        store(rows + DOUBLE * best, word_at(rows, j))
        store(rows + DOUBLE * j, pivot_row)
        reciprocal = 1 / load_one(entry_at(own, pivot_row, j))
        store(own.reciprocals + DOUBLE * j, reciprocal)
        for i in range(j + 1, size):
            row = word_at(rows, i)
            entry = load_one(entry_at(own, row, j))
            if entry != 0:
                factor, first = -entry * reciprocal, j & -WIDTH  # from a whole vector on
                count = _note(own, count, row, pivot_row, factor)
                target, source = entry_at(own, row, first), entry_at(own, pivot_row, first)
                add_multiple(target, factor, source, value_bytes(size) // DOUBLE - first)
    for j in range(size - 1, 0, -1):
        for i in range(j):
            entry = load_one(entry_at(own, word_at(rows, i), j))
            if entry != 0:
                share = -entry * load_one(own.reciprocals + DOUBLE * j)
                count = _note(own, count, word_at(rows, i), word_at(rows, j), share)
    store(own.operations, count)


@helper
def solve_values(own: Elimination, right: int, solution: int) -> None:
    """For one right-hand side, which is overwritten."""
    for number in range(word_at(own.operations, 0)):
        at = own.operations + DOUBLE * (1 + _OPERATION_WORDS * number)
        target, source = (
            right + DOUBLE * word_at(at, _TARGET),
            right + DOUBLE * word_at(at, _SOURCE),
        )
        store(target, load_one(target) + load_one(at + DOUBLE * _FACTOR) * load_one(source))
    for j in range(own.size):
        value = load_one(right + DOUBLE * word_at(own.pivot_rows, j))
        store(solution + DOUBLE * j, value * load_one(own.reciprocals + DOUBLE * j))


@helper
def solve_tangents(own: Elimination, right: int, solution: int, blocks: int) -> None:
    """The same for the derivatives of two dual arrays."""
    for block in range(blocks):
        offset = value_bytes(own.size) + BYTES * own.size * block
        first = right + offset
        for number in range(word_at(own.operations, 0)):
            at = own.operations + DOUBLE * (1 + _OPERATION_WORDS * number)
            target, source = (
                first + BYTES * word_at(at, _TARGET),
                first + BYTES * word_at(at, _SOURCE),
            )
            factor = spread(load_one(at + DOUBLE * _FACTOR))
            store(target, lanes.times_plus(factor, load(source), load(target)))
        for j in range(own.size):
            value = load(first + BYTES * word_at(own.pivot_rows, j))
            reciprocal = spread(load_one(own.reciprocals + DOUBLE * j))
            store(solution + offset + BYTES * j, value * reciprocal)
