"""The triangular factor of a Jacobian, which every engine gives in place of JᵀJ.

For J = QR and residuals r, the factor is [[R, q], [0, r·r]] with q = Qᵀr. It is built a block of
rows at a time, so that the work stays in the cache and J need never be stored: each block is
*folded* into the factor so far by Householder reflections.

The helpers take addresses, and lengths in bytes.
"""

import math

import numpy as np

from plugfit.kernels import Floats, In2, Out2, borrow, give_back, helper, inlined, kernel

from . import lanes
from .vectors import BYTES, DOUBLE, WIDTH

BLOCK = 256  # rows; a typical tape's registers then fit the first-level cache
PITCH = DOUBLE * BLOCK  # from one column of a block to the next
_UNDERFLOW = 1e-290  # a column whose square is below this is lost anyway


def triangular_factor(columns: Floats) -> Floats:
    """The factor of a stored Jacobian, given as the rows of [J r]ᵀ."""
    factor = np.zeros((len(columns), len(columns)))
    _fold_columns(np.ascontiguousarray(columns, float), factor)
    return factor


@kernel
def _fold_columns(columns: In2, factor: Out2) -> None:
    width, size = columns.shape
    workspace = borrow((width * (BLOCK + 1) + WIDTH,))
    block = lanes.whole_lanes(lanes.start_of(workspace))
    for row in range(0, size, BLOCK):
        rows = min(BLOCK, size - row)
        for j in range(width):
            source = lanes.start_of(columns) + DOUBLE * (j * size + row)
            lanes.copy_rows(source, block + j * PITCH, rows)
        fold_block(block, rows, width - 1, lanes.start_of(factor), block + width * PITCH)
    give_back(workspace)


@helper
def fold_block(block: int, rows: int, k: int, factor: int, dots: int) -> None:
    """Fold k + 1 columns into the factor, which destroys them. `dots` is room for k + 1 doubles."""
    span = lanes.whole_lanes(DOUBLE * rows)
    in_tail = rows - (span - BYTES) // DOUBLE
    for j in range(k + 1):  # clear what lies beyond the last row
        tail = block + j * PITCH + span - BYTES
        lanes.store(tail, lanes.keep_first(lanes.load(tail), in_tail))
    residuals, corner = block + k * PITCH, factor + DOUBLE * (k * (k + 1) + k)
    lanes.store(corner, lanes.load_one(corner) + _dot(residuals, residuals, span))
    for j in range(k + 1):
        lanes.store(dots + DOUBLE * j, _dot(block, block + j * PITCH, span))
    # At step j, `dots` holds the products of column j with itself and with those after it.
    for j in range(k):
        row, pivot = factor + DOUBLE * j * (k + 1), block + j * PITCH
        old, square = lanes.load_one(row + DOUBLE * j), lanes.load_one(dots + DOUBLE * j)
        head = gain = 0.0
        if not square < _UNDERFLOW:
            new = -math.copysign(math.sqrt(old * old + square), old)
            head = old - new
            gain = 1.0 / (new * head)
            lanes.store(row + DOUBLE * j, new)
        for m in range(j + 1, k + 1):
            entry = lanes.load_one(row + DOUBLE * m)
            weight = gain * (head * entry + lanes.load_one(dots + DOUBLE * m))
            lanes.store(row + DOUBLE * m, entry + weight * head)
            if j + 1 < k:
                dot = _reflect(block + m * PITCH, pivot, weight, pivot + PITCH, span)
                lanes.store(dots + DOUBLE * m, dot)


@helper
def _dot(a: int, b: int, span: int) -> float:
    even = odd = lanes.spread(0.0)  # two sums, so that neither waits for the other
    i = 0
    while i + 2 * BYTES <= span:
        even = lanes.times_plus(lanes.load(a + i), lanes.load(b + i), even)
        odd = lanes.times_plus(lanes.load(a + i + BYTES), lanes.load(b + i + BYTES), odd)
        i += 2 * BYTES
    if i < span:
        even = lanes.times_plus(lanes.load(a + i), lanes.load(b + i), even)
    return lanes.total(even + odd)


@inlined
def _reflect(column: int, pivot: int, weight: float, following: int, span: int) -> float:
    """Add weight·pivot to a column, and return the new column's dot product with `following`."""
    even = odd = lanes.spread(0.0)
    i = 0
    while i < span:
        value = lanes.times_plus(
            lanes.spread(weight), lanes.load(pivot + i), lanes.load(column + i)
        )
        lanes.store(column + i, value)
        even, odd = odd, lanes.times_plus(value, lanes.load(following + i), even)
        i += BYTES
    return lanes.total(even + odd)
