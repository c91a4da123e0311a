"""The triangular factor from the normal equations, where that loses no digit that matters.

Summing [J r]ᵀ[J r] takes a fraction of the time of Householder reflections, but squares the
condition number. With J's columns scaled to length 1, the least eigenvalue of JᵀJ is at least its
determinant over e. So the determinant bounds the loss, and it comes free with the pivots.

Each step waits for a root and a division, so eight matrices are factorised at once, one in a lane.
"""

from plugfit.kernels import helper

from . import lanes
from .lanes import load, spread, store
from .vectors import BYTES, DOUBLE

MOST_PARAMETERS = 16  # with more, the sums outnumber the registers and the bound is seldom met
LEAST_DETERMINANT = 1e-7  # the covariance then keeps seven digits at the very worst
LEAST_SQUARE = 1e-270  # a column whose square is far below this may have lost its rows' squares


@helper
def factorize_sums(first: int, stride: int, count: int, k: int, scratch: int) -> None:
    """Turn the upper triangles of [J r]ᵀ[J r] into [[R, q], [0, r·r]], in place.

    There are up to eight, `stride` bytes apart from the address `first`. `scratch` has room for
    (k + 1)² vectors, and is left with each one's determinant first: NaN unless all is finite.
    """
    width = k + 1
    costs = lanes.gather(first + DOUBLE * (width**2 - 1), stride, count)
    determinants = spread(1.0) + spread(0.0) * costs  # NaN where the cost is not finite
    for j in range(k):
        inverse = spread(0.0)
        for m in range(j, width):
            place = j * width + m
            entry = whole = lanes.gather(first + DOUBLE * place, stride, count)
            for above in range(scratch, scratch + BYTES * j * width, BYTES * width):
                entry = entry - load(above + BYTES * j) * load(above + BYTES * m)
            if m == j:
                determinants = determinants * (entry / (whole + spread(LEAST_SQUARE)))
                inverse = lanes.sqrt(entry) * (spread(1.0) / entry)  # neither waits for the other
            store(scratch + BYTES * place, entry * inverse)
            lanes.scatter(first + DOUBLE * place, stride, count, entry * inverse)
    store(scratch, determinants)
