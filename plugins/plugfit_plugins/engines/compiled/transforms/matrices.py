"""A constant matrix times a vector, at a cost that follows the matrix's entries that are not 0.

Tables of places are arguments like any other, and so hold doubles.
"""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from plugfit.kernels import Floats, In2, Ints, Out2, kernel, machine_code_of

from ... import lanes
from ...lanes import load_one, store, word_at
from ...vectors import DOUBLE, WIDTH
from .base import Routine, Shape, Transform, entry
from .small_linalg import add_multiple, four_products

_TOGETHER = 4  # vectors that share one pass over a matrix
_MOST_FILL = 6  # a band may store so many numbers for each entry, and still beat a sparse matrix


@attrs.frozen(cache_hash=True)
class Banded(Transform):
    """Of (vector, entries, spans). Each row has one span of entries that are not all 0; `spans`
    has its first column, its length, and its place among the entries."""

    stored: int  # the sum of those lengths, to a power of 2
    linear_in = (0,)
    solves = False

    @property
    def work(self) -> int:
        return self.stored

    def adjoint(self, place: int, weights: Any, result: Any, arguments: Sequence[Any]) -> Any:
        shapes = self.shape, *self.shapes[1:]
        return _BandedTransposed(shapes, self.shapes[0], self.solves)(weights, *arguments[1:])

    def routine(self) -> Routine:
        return Routine(machine_code_of(_banded), [self.shapes[2][0], self.solves])


@attrs.frozen(cache_hash=True)
class ForwardSubstitution(Banded):
    """L⁻¹v for a lower triangular L, whose spans stop just before the diagonal."""

    solves = True


@attrs.frozen(cache_hash=True)
class _BandedTransposed(Transform):
    """Either of those, with the matrix transposed."""

    solves: bool
    linear_in = (0,)

    def routine(self) -> Routine:
        words = [self.shapes[2][0], self.solves, math.prod(self.shape)]
        return Routine(machine_code_of(_banded_transposed), words)


@kernel
def _banded(table: int, count: int, words: int) -> None:
    rows, solves, first = word_at(words, 0), word_at(words, 1), 0
    source = 0 if solves else 1  # a substitution multiplies what it has found so far
    while first < count:
        entries, spans, last = entry(table, 4, first, 2), entry(table, 4, first, 3), first
        while last + 1 < min(count, first + _TOGETHER) and entry(table, 4, last + 1, 2) == entries:
            last += 1
        items = first, min(first + 1, last), min(first + 2, last), last
        a, b = entry(table, 4, items[0], source), entry(table, 4, items[1], source)
        c, d = entry(table, 4, items[2], source), entry(table, 4, items[3], source)
        for row in range(rows):
            span = spans + 3 * DOUBLE * row
            skip, length = DOUBLE * int(load_one(span)), int(load_one(span + DOUBLE))
            own = entries + DOUBLE * int(load_one(span + 2 * DOUBLE))
            totals = four_products(own, (a + skip, b + skip, c + skip, d + skip), length)
            for place in range(_TOGETHER):
                total = totals[place]
                if solves:
                    given = load_one(entry(table, 4, items[place], 1) + DOUBLE * row)
                    total = (given - total) * (1 / load_one(own + DOUBLE * length))
                store(entry(table, 4, items[place], 0) + DOUBLE * row, total)
        first = last + 1


@kernel
def _banded_transposed(table: int, count: int, words: int) -> None:
    """From the last row to the first, as a substitution needs."""
    rows, solves, size = word_at(words, 0), word_at(words, 1), word_at(words, 2)
    for item in range(count):
        out, vector = entry(table, 4, item, 0), entry(table, 4, item, 1)
        entries, spans = entry(table, 4, item, 2), entry(table, 4, item, 3)
        lanes.clear(out, DOUBLE * size)
        for row in range(rows - 1, -1, -1):
            span = spans + 3 * DOUBLE * row
            skip, length = DOUBLE * int(load_one(span)), int(load_one(span + DOUBLE))
            own = entries + DOUBLE * int(load_one(span + 2 * DOUBLE))
            factor = load_one(vector + DOUBLE * row)
            if solves:  # so far `out` holds what the later rows take from this one
                factor = (factor - load_one(out + DOUBLE * row)) / load_one(own + DOUBLE * length)
                store(out + DOUBLE * row, factor)
            if factor:  # a row that is not used may hold NaN
                add_multiple(out + skip, factor, own, length)


@attrs.frozen(cache_hash=True)
class Sparse(Transform):
    """Of (vector, entries, columns, starts), as SciPy's compressed rows have them."""

    linear_in = (0,)

    @property
    def work(self) -> int:
        return WIDTH * self.shapes[1][0]

    def adjoint(self, place: int, weights: Any, result: Any, arguments: Sequence[Any]) -> Any:
        shapes = self.shape, *self.shapes[1:]
        return _SparseTransposed(shapes, self.shapes[0])(weights, *arguments[1:])

    def routine(self) -> Routine:
        return Routine(machine_code_of(_sparse), [self.shapes[3][0] - 1])


@kernel
def _sparse(table: int, count: int, words: int) -> None:
    for item in range(count):
        out, vector = entry(table, 5, item, 0), entry(table, 5, item, 1)
        entries, columns = entry(table, 5, item, 2), entry(table, 5, item, 3)
        starts, at = entry(table, 5, item, 4), 0
        for row in range(word_at(words, 0)):
            total, end = 0.0, DOUBLE * int(load_one(starts + DOUBLE * (row + 1)))
            while at < end:
                column = int(load_one(columns + at))
                total += load_one(entries + at) * load_one(vector + DOUBLE * column)
                at += DOUBLE
            store(out + DOUBLE * row, total)


@attrs.frozen(cache_hash=True)
class _SparseTransposed(Transform):
    linear_in = (0,)

    def routine(self) -> Routine:
        words = [self.shapes[3][0] - 1, math.prod(self.shape)]
        return Routine(machine_code_of(_sparse_transposed), words)


@kernel
def _sparse_transposed(table: int, count: int, words: int) -> None:
    for item in range(count):
        out, vector = entry(table, 5, item, 0), entry(table, 5, item, 1)
        entries, columns = entry(table, 5, item, 2), entry(table, 5, item, 3)
        starts, at = entry(table, 5, item, 4), 0
        lanes.clear(out, DOUBLE * word_at(words, 1))
        for row in range(word_at(words, 0)):
            factor = load_one(vector + DOUBLE * row)
            end = DOUBLE * int(load_one(starts + DOUBLE * (row + 1)))
            at = at if factor else end  # a row that is not used may hold NaN
            while at < end:
                target = out + DOUBLE * int(load_one(columns + at))
                store(target, load_one(target) + factor * load_one(entries + at))
                at += DOUBLE


@kernel
def _find_spans(matrix: In2, spans: Out2) -> None:
    for row in range(len(matrix)):
        first, end = 0, matrix.shape[1]
        while first < end and matrix[row, first] == 0:
            first += 1
        while first < end and matrix[row, end - 1] == 0:
            end -= 1
        spans[row, 0], spans[row, 1] = first, end - first
        spans[row, 2] = row * matrix.shape[1] + first


def _recorded(kind: type[Banded], entries: Any, spans: Floats, vector: Any, shape: Shape) -> Any:
    stored = 1 << int(spans[:, 1].sum()).bit_length()
    return kind((vector.shape, entries.shape, spans.shape), shape, stored)(vector, entries, spans)


def _with_spans(matrix: Floats) -> tuple[Floats, Floats]:
    matrix, spans = np.ascontiguousarray(matrix, float), np.empty((len(matrix), 3))
    _find_spans(matrix, spans)
    return matrix, spans


def dense_product(matrix: Floats, vector: Any) -> Any:
    """matrix @ vector, for a real stand-in."""
    return _recorded(Banded, *_with_spans(matrix), vector, matrix.shape[:1])


def dense_solution(matrix: Floats, vector: Any) -> Any:
    """Likewise the x for which matrix @ x is the vector."""
    matrix, spans = _with_spans(matrix)
    if not np.array_equal(spans[:, 0] + spans[:, 1], 1 + np.arange(len(matrix))):
        return dense_product(np.linalg.inv(matrix).astype(float, copy=False), vector)
    spans[:, 1] -= 1
    return _recorded(ForwardSubstitution, matrix, spans, vector, matrix.shape[:1])


def band_product(entries: Floats, firsts: Ints, lines: Any) -> Any:
    """A product along the last axis, with a square matrix whose row i has `entries[i]` from the
    column `firsts[i]` on."""
    (length, width), count = entries.shape, lines.size // len(entries)
    spans = np.empty((count, length, 3))
    spans[..., 0] = firsts + length * np.arange(count)[:, None]
    spans[..., 1], spans[..., 2] = width, width * np.arange(length)
    return _recorded(Banded, entries, spans.reshape(-1, 3), lines, lines.shape)


def sparse_product(entries: Floats, columns: Ints, starts: Ints, vector: Any) -> Any:
    """matrix @ vector for a matrix in compressed rows, whose columns are in order and differ."""
    counts = np.diff(starts)
    if len(entries) < WIDTH * len(counts):
        return _compressed_product(entries, columns, starts, vector)
    ends = np.minimum(starts, len(columns) - 1)
    firsts = columns[ends[:-1]]
    lengths = np.where(counts > 0, columns[starts[1:] - 1] + 1 - firsts, 0)
    if lengths.sum() > _MOST_FILL * len(entries):
        return _compressed_product(entries, columns, starts, vector)
    places = np.cumsum(lengths) - lengths
    band = np.zeros(lengths.sum())
    band[columns + np.repeat(places - firsts, counts)] = entries
    spans = np.column_stack([firsts, lengths, places * 1.0])
    return _recorded(Banded, band, spans, vector, counts.shape)


def _compressed_product(entries: Floats, columns: Ints, starts: Ints, vector: Any) -> Any:
    tables = [np.append(table, 0.0) for table in (entries, columns)]  # so that neither is empty
    shapes = (vector.shape, tables[0].shape, tables[1].shape, starts.shape)
    return Sparse(shapes, (len(starts) - 1,))(vector, *tables, starts * 1.0)
