"""A few calls that show whether a factor describes the cost round a point, with no Σ r·∂²r.

They go along directions that are orthogonal in units of the errors, and in each of which every
parameter moves. Two are enough if the cost is all but a parabola along them. Otherwise all k are
tried. At a saddle, Σ r·∂²r cancels JᵀJ in some direction, and one of the k has 1/k of that or more.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from plugfit.kernels import (
    Bools,
    Floats,
    In1,
    In2,
    In3,
    Ints,
    IntsIn1,
    Out1,
    Out2,
    Out3,
    kernel,
    summing_kernel,
)

# By how much r·Δr may be off, in units of the reach squared. A saddle gives 0.25 or more.
_STRAIGHT, _NO_SADDLE = 0.02, 0.125
_OTHER_SLOPE = 0.1  # likewise Δr·Δr, which fails on a plateau, where an effect dies away


def is_borne_out(
    call: Callable[[Floats], Floats],
    x: Floats,
    terms: Floats,
    factor: Floats,
    limits: Floats,
    reach: float,
) -> bool:
    """In each call every parameter moves, by about `reach` times its error."""
    k, worst = len(x), 0.0
    points, rise = np.empty((k, k)), reach**2 * factor.item(-1) / len(terms)
    if not _write_points(x, factor, math.sqrt(rise), limits, points):
        return False
    for row in range(k):
        point = points[row]
        worst = max(worst, _curvature(x, terms, factor, rise, point, call(point)))
        if _is_settled(worst, row):
            break
    return worst <= _NO_SADDLE


def are_borne_out(
    call: Callable[[Floats, Ints], Floats],
    xs: Floats,
    terms: Floats,
    factors: Floats,
    limits: Floats,
    reach: float,
) -> Bools:
    """The same for many fits. `call` takes a point for each of some fits, and their places."""
    count, k = xs.shape
    points, worst = np.empty((count, k, k)), np.zeros(count)
    rises = reach**2 * factors[:, k, k] / terms.shape[1]
    _write_all_points(xs, factors, rises, limits, points, worst)
    for row in range(k):
        fits = np.flatnonzero(~_is_settled(worst, row - 1))
        if not len(fits):
            break
        own = points[fits, row]
        _note_curvatures(xs, terms, factors, rises, own, call(own, fits), fits, worst)
    return worst <= _NO_SADDLE


def _is_settled(worst: Any, row: int) -> Any:
    """Whether the calls up to this one are enough."""
    return (worst > _NO_SADDLE) | ((row > 0) & (worst < _STRAIGHT))


@kernel
def _write_all_points(
    xs: In2, factors: In3, rises: In1, limits: In2, points: Out3, worst: Out1
) -> None:
    for fit in range(len(xs)):
        if not _write_points(xs[fit], factors[fit], math.sqrt(rises[fit]), limits, points[fit]):
            worst[fit] = math.inf


@kernel
def _note_curvatures(
    xs: In2,
    terms: In2,
    factors: In3,
    rises: In1,
    points: In2,
    there: In2,
    fits: IntsIn1,
    worst: Out1,
) -> None:
    for i, fit in enumerate(fits):
        found = _curvature(xs[fit], terms[fit], factors[fit], rises[fit], points[i], there[i])
        worst[fit] = max(worst[fit], found)


@kernel
def _write_points(x: In1, factor: In2, length: float, limits: In2, points: Out2) -> bool:
    """Along the rows of a cosine transform, within the bounds. False if the factor is singular."""
    k = len(x)
    for row in range(k):
        # The last and the first come first, since what one hardly moves, the other moves most.
        point, frequency, sign = points[row], (row - 1) % k + 0.5, 1 - 2 * (row % 2)
        for j in range(k - 1, -1, -1):
            rest = sign * length * math.cos(math.pi / k * frequency * (j + 0.5))
            for m in range(j + 1, k):
                rest -= factor[j, m] * point[m]
            point[j] = rest / factor[j, j]
            if not math.isfinite(point[j]):
                return False
        for j in range(k):
            point[j] = min(max(x[j] + point[j], limits[0, j]), limits[1, j])
    return True


@summing_kernel
def _curvature(x: In1, terms: In1, factor: In2, rise: float, point: In1, there: In1) -> float:
    """How far r·Δr is from what the factor foresees; inf if the slopes do not hold."""
    k, along, square = len(x), 0.0, 0.0
    for i in range(len(terms)):
        change = there[i] - terms[i]
        along += change * terms[i]
        square += change * change
    for i in range(k):
        linear = 0.0
        for j in range(i, k):
            linear += factor[i, j] * (point[j] - x[j])
        along -= linear * factor[i, k]
        square -= linear * linear
    return abs(along) / rise if abs(square) < _OTHER_SLOPE * rise * max(1.0, k / 4) else math.inf
