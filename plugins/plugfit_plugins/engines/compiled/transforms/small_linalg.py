"""Routines for small matrices, whose arithmetic takes less time than a call of Python.

Their words are the number of matrices in a stack, and the first's rows and columns; then the
second's columns.
"""

import math

from plugfit.kernels import borrow, give_back, helper, inlined, kernel

from ... import lanes
from ...lanes import load_one, start_of, store, word_at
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


@kernel
def product(table: int, count: int, words: int) -> None:
    """A B."""
    stack, rows, inner, columns = _sizes(words)
    for item in range(count):
        out, a, b = entry(table, 3, item, 0), entry(table, 3, item, 1), entry(table, 3, item, 2)
        for _ in range(stack):
            for _ in range(rows):
                if columns == 1:
                    store(out, _dot(a, b, inner))
                else:
                    lanes.clear(out, DOUBLE * columns)
                    for j in range(inner):
                        add_multiple(
                            out, load_one(a + DOUBLE * j), b + DOUBLE * j * columns, columns
                        )
                out, a = out + DOUBLE * columns, a + DOUBLE * inner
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
    """L, by rows. Where A is not positive definite it holds NaN."""
    stack, size, _, _ = _sizes(words)
    pitch = DOUBLE * size
    for item in range(count):
        out, a = entry(table, 2, item, 0), entry(table, 2, item, 1)
        lanes.clear(out, stack * size * pitch)
        for _ in range(stack):
            for i in range(size):
                for j in range(i + 1):
                    at = pitch * i + DOUBLE * j
                    rest = load_one(a + at) - _dot(out + pitch * i, out + pitch * j, j)
                    diagonal = load_one(out + pitch * j + DOUBLE * j)
                    store(out + at, rest / diagonal if j < i else math.sqrt(rest))
            out, a = out + size * pitch, a + size * pitch


@kernel
def triangles(table: int, count: int, words: int) -> None:
    """Aᵀ; or if the fifth word is set, A's lower triangle with half of its diagonal."""
    (stack, size, _, _), is_lower_half = _sizes(words), word_at(words, 4)
    for item in range(count):
        out, a = entry(table, 2, item, 0), entry(table, 2, item, 1)
        for _ in range(stack):
            for i in range(size):
                for j in range(size):
                    value = load_one(a + DOUBLE * (i * size + j if is_lower_half else j * size + i))
                    if is_lower_half and j >= i:
                        value = value / 2 if j == i else 0.0
                    store(out + DOUBLE * (i * size + j), value)
            out, a = out + DOUBLE * size * size, a + DOUBLE * size * size
