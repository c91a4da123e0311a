"""Routines for small matrices, whose arithmetic takes less time than a call of Python.

Their words are the number of matrices in a stack, and the first's rows and columns; then the
second's columns.
"""

import math
from typing import Any

from plugfit.kernels import borrow, give_back, helper, inlined, kernel

from ... import lanes
from ...lanes import load, load_one, spread, start_of, store, times_plus, word_at
from ...vectors import BYTES, DOUBLE
from .base import entry


@inlined
def _sizes(words: int) -> tuple[int, int, int, int]:
    return word_at(words, 0), word_at(words, 1), word_at(words, 2), word_at(words, 3)


@helper
def add_multiple(target: int, factor: float, source: int, count: int) -> None:
    """target += factor·source, for so many doubles."""
    whole = DOUBLE * count & -BYTES
    for at in range(0, whole, BYTES):
        total = lanes.times_plus(
            lanes.spread(factor), lanes.load(source + at), lanes.load(target + at)
        )
        lanes.store(target + at, total)
    for at in range(whole, DOUBLE * count, DOUBLE):
        store(target + at, load_one(target + at) + factor * load_one(source + at))


@helper
def _dot(a: int, b: int, count: int) -> float:
    whole, sums = DOUBLE * count & -BYTES, lanes.spread(0.0)
    for at in range(0, whole, BYTES):
        sums = lanes.times_plus(lanes.load(a + at), lanes.load(b + at), sums)
    total = lanes.total(sums) if whole else 0.0
    for at in range(whole, DOUBLE * count, DOUBLE):
        total += load_one(a + at) * load_one(b + at)
    return total


@inlined
def four_products(row: int, vectors: tuple[int, int, int, int], length: int) -> tuple[float, ...]:
    """The scalar products of one row with four vectors, in one pass over it."""
    a, b, c, d = vectors
    sum_a = sum_b = sum_c = sum_d = spread(0.0)
    whole = DOUBLE * length & -BYTES
    for at in range(0, whole, BYTES):
        own = load(row + at)
        sum_a, sum_b = times_plus(own, load(a + at), sum_a), times_plus(own, load(b + at), sum_b)
        sum_c, sum_d = times_plus(own, load(c + at), sum_c), times_plus(own, load(d + at), sum_d)
    rest = length - whole // DOUBLE
    if rest:
        own = lanes.keep_first(lanes.load_first(row + whole, rest), rest)
        sum_a = times_plus(own, lanes.load_first(a + whole, rest), sum_a)
        sum_b = times_plus(own, lanes.load_first(b + whole, rest), sum_b)
        sum_c = times_plus(own, lanes.load_first(c + whole, rest), sum_c)
        sum_d = times_plus(own, lanes.load_first(d + whole, rest), sum_d)
    return lanes.total(sum_a), lanes.total(sum_b), lanes.total(sum_c), lanes.total(sum_d)


@helper
def _four_rows(last: int, least: int) -> tuple[int, int, int, int]:
    """Up to the last. If there are fewer, the least is repeated."""
    return last, max(last - 1, least), max(last - 2, least), max(last - 3, least)


@helper
def _starts(matrix: int, pitch: int, rows: tuple[int, int, int, int]) -> tuple[int, int, int, int]:
    a, b, c, d = rows
    return matrix + pitch * a, matrix + pitch * b, matrix + pitch * c, matrix + pitch * d


@helper
def _matrix_times_vector(out: int, matrix: int, vector: int, rows: int, columns: int) -> None:
    """From the last rows to the first. A gradient passes over the matrix the other way just before
    this and just after, and so finds more of it in the cache."""
    for last in range(rows - 1, -1, -4):
        four = _four_rows(last, 0)
        totals = four_products(vector, _starts(matrix, DOUBLE * columns, four), columns)
        for place in range(4):
            store(out + DOUBLE * four[place], totals[place])


@helper
def _vector_times_matrix(out: int, vector: int, matrix: int, rows: int, columns: int) -> None:
    """Four rows at a time, so that the result is read and written less often."""
    pitch, fours = DOUBLE * columns, rows - rows % 4
    whole = pitch & -BYTES
    lanes.clear(out, pitch)
    for first in range(0, fours, 4):
        row, factors = matrix + pitch * first, vector + DOUBLE * first
        a, b = spread(load_one(factors)), spread(load_one(factors + DOUBLE))
        c, d = spread(load_one(factors + 2 * DOUBLE)), spread(load_one(factors + 3 * DOUBLE))
        for at in range(0, whole, BYTES):
            total = times_plus(a, load(row + at), load(out + at))
            total = times_plus(b, load(row + pitch + at), total)
            total = times_plus(c, load(row + 2 * pitch + at), total)
            store(out + at, times_plus(d, load(row + 3 * pitch + at), total))
    for row in range(rows):
        done = whole if row < fours else 0
        factor, rest = load_one(vector + DOUBLE * row), columns - done // DOUBLE
        add_multiple(out + done, factor, matrix + pitch * row + done, rest)


@kernel
def product(table: int, count: int, words: int) -> None:
    """A B."""
    stack, rows, inner, columns = _sizes(words)
    for item in range(count):
        out, a, b = entry(table, 3, item, 0), entry(table, 3, item, 1), entry(table, 3, item, 2)
        for _ in range(stack):
            if columns == 1:
                _matrix_times_vector(out, a, b, rows, inner)
            else:
                for i in range(rows):
                    row = a + DOUBLE * inner * i
                    _vector_times_matrix(out + DOUBLE * columns * i, row, b, inner, columns)
            out, a = out + DOUBLE * rows * columns, a + DOUBLE * rows * inner
            b += DOUBLE * inner * columns


@helper
def _swap(a: int, b: int, count: int) -> None:
    for at in range(0, DOUBLE * count, DOUBLE):
        held = load_one(a + at)
        store(a + at, load_one(b + at))
        store(b + at, held)


@inlined
def _eliminate(a: int, b: int, size: int, columns: int) -> tuple[float, float]:
    """Gauss's method with partial pivoting, in place: B becomes A⁻¹B. Gives the sign of det A, and
    the logarithm of its size if there is no B."""
    pitch, b_pitch, sign, logarithm = DOUBLE * size, DOUBLE * columns, 1.0, 0.0
    for j in range(size):
        column, best = a + DOUBLE * j, j
        for i in range(j + 1, size):
            if abs(load_one(column + pitch * i)) > abs(load_one(column + pitch * best)):
                best = i
        if best != j:
            _swap(column + pitch * j, column + pitch * best, size - j)
            _swap(b + b_pitch * j, b + b_pitch * best, columns)
            sign = -sign
        pivot = load_one(column + pitch * j)
        if not columns:
            if pivot == 0:
                return 0.0, -math.inf
            sign, logarithm = sign * math.copysign(1.0, pivot), logarithm + math.log(abs(pivot))
        for i in range(j + 1, size):
            factor = -load_one(column + pitch * i) / pivot
            add_multiple(
                column + pitch * i + DOUBLE, factor, column + pitch * j + DOUBLE, size - j - 1
            )
            add_multiple(b + b_pitch * i, factor, b + b_pitch * j, columns)
    for j in range(size - 1, -1, -1):
        row, inverse = b + b_pitch * j, 1 / load_one(a + pitch * j + DOUBLE * j)
        for at in range(row, row + b_pitch, DOUBLE):
            store(at, load_one(at) * inverse)
        for i in range(j):
            add_multiple(b + b_pitch * i, -load_one(a + pitch * i + DOUBLE * j), row, columns)
    return sign, logarithm


SOLUTION, INVERSE, LOGARITHM, SIGN = range(4)  # the fifth word of `by_elimination`


@kernel
def by_elimination(table: int, count: int, words: int) -> None:
    """A⁻¹B, A⁻¹, ln |det A| or the sign of det A."""
    (stack, size, _, columns), wanted = _sizes(words), word_at(words, 4)
    width, columns = 3 if wanted == SOLUTION else 2, columns if wanted <= INVERSE else 0
    scratch = borrow((size * size,))
    for item in range(count):
        for number in range(stack):
            a = entry(table, width, item, 1) + DOUBLE * number * size * size
            out = entry(table, width, item, 0) + DOUBLE * number * max(size * columns, 1)
            lanes.copy_rows(a, start_of(scratch), size * size)
            if wanted == SOLUTION:
                b = entry(table, width, item, 2) + DOUBLE * number * size * columns
                lanes.copy_rows(b, out, size * columns)
            elif wanted == INVERSE:
                for place in range(size * size):
                    store(out + DOUBLE * place, 0.0 if place % (size + 1) else 1.0)
            sign, logarithm = _eliminate(start_of(scratch), out, size, columns)
            if not columns:
                store(out, sign if wanted == SIGN else logarithm)
    give_back(scratch)


@kernel
def cholesky(table: int, count: int, words: int) -> None:
    """L, by columns. Where A is not positive definite it holds NaN."""
    stack, size, _, _ = _sizes(words)
    pitch = DOUBLE * size
    for item in range(count):
        out, a = entry(table, 2, item, 0), entry(table, 2, item, 1)
        lanes.clear(out, stack * size * pitch)
        for _ in range(stack):
            for j in range(size):
                row = out + pitch * j
                diagonal = math.sqrt(load_one(a + (pitch + DOUBLE) * j) - _dot(row, row, j))
                store(row + DOUBLE * j, diagonal)
                for last in range(size - 1, j, -4):
                    four = _four_rows(last, j + 1)
                    totals = four_products(row, _starts(out, pitch, four), j)
                    for place in range(4):
                        at = pitch * four[place] + DOUBLE * j
                        store(out + at, (load_one(a + at) - totals[place]) / diagonal)
            out, a = out + size * pitch, a + size * pitch


@kernel
def cholesky_adjoint(table: int, count: int, words: int) -> None:
    """From the weights of L's entries, and L: the weights of A's. It retraces `cholesky`'s steps
    from the last to the first, on copies whose rows are padded to whole vectors."""
    stack, size, _, _ = _sizes(words)
    pitch, padded = DOUBLE * size, lanes.whole_lanes(DOUBLE * size)
    scratch = borrow(((2 * size * padded + BYTES) // DOUBLE,))
    weights = lanes.whole_lanes(start_of(scratch))
    below = weights + size * padded  # L without its diagonal
    for item in range(count):
        out, given = entry(table, 3, item, 0), entry(table, 3, item, 1)
        factor = entry(table, 3, item, 2)
        lanes.clear(out, stack * size * pitch)
        for _ in range(stack):
            lanes.clear(weights, 2 * size * padded)
            for i in range(size):
                lanes.copy_rows(given + pitch * i, weights + padded * i, i + 1)
                lanes.copy_rows(factor + pitch * i, below + padded * i, i)
            for j in range(size - 1, -1, -1):
                inverse = 1 / load_one(factor + (pitch + DOUBLE) * j)
                for i in range(size - 1, j - 1, -1):
                    weight = load_one(weights + padded * i + DOUBLE * j) * inverse
                    weight = weight if i > j else weight / 2
                    store(out + pitch * i + DOUBLE * j, weight)
                    _take_back(weights, below, padded * i, padded * j, j + 1, spread(weight))
            out, given, factor = out + size * pitch, given + size * pitch, factor + size * pitch
    give_back(scratch)


@helper
def _take_back(weights: int, below: int, one: int, other: int, count: int, weight: Any) -> None:
    """For the scalar product of the two rows at these offsets. Whatever this writes beyond a row's
    diagonal is never read."""
    for at in range(0, DOUBLE * count, BYTES):
        first, second = weights + one + at, weights + other + at
        store(first, load(first) - weight * load(below + other + at))
        store(second, load(second) - weight * load(below + one + at))


@kernel
def substitution(table: int, count: int, words: int) -> None:
    """L⁻¹B for a lower triangular L; or if the fifth word is set, L⁻ᵀB."""
    (stack, size, _, columns), is_transposed = _sizes(words), word_at(words, 4)
    pitch, b_pitch = DOUBLE * size, DOUBLE * columns
    for item in range(count):
        out, factor = entry(table, 3, item, 0), entry(table, 3, item, 1)
        lanes.copy_rows(entry(table, 3, item, 2), out, stack * size * columns)
        for _ in range(stack):
            for step in range(size):
                i = size - 1 - step if is_transposed else step
                row, own = factor + pitch * i, out + b_pitch * i
                if not is_transposed and columns == 1:
                    store(own, load_one(own) - _dot(row, out, i))
                elif not is_transposed:
                    for j in range(i):
                        add_multiple(own, -load_one(row + DOUBLE * j), out + b_pitch * j, columns)
                for at in range(own, own + b_pitch, DOUBLE):
                    store(at, load_one(at) / load_one(row + DOUBLE * i))
                if is_transposed and columns == 1:
                    add_multiple(out, -load_one(own), row, i)
                elif is_transposed:
                    for j in range(i):
                        add_multiple(out + b_pitch * j, -load_one(row + DOUBLE * j), own, columns)
            out, factor = out + size * b_pitch, factor + size * pitch


@kernel
def triangles(table: int, count: int, words: int) -> None:
    """Aᵀ; or if the fifth word is set, A's lower triangle with half of its diagonal."""
    (stack, columns, rows, _), is_lower_half = _sizes(words), word_at(words, 4)  # the result's
    for item in range(count):
        out, a = entry(table, 2, item, 0), entry(table, 2, item, 1)
        for _ in range(stack):
            for i in range(rows):
                for j in range(columns):
                    value = load_one(a + DOUBLE * (i * rows + j if is_lower_half else j * rows + i))
                    if is_lower_half and j >= i:
                        value = value / 2 if j == i else 0.0
                    store(out + DOUBLE * (i * columns + j), value)
            out, a = out + DOUBLE * rows * columns, a + DOUBLE * rows * columns
