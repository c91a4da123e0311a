"""A bare cost has no errors to measure convergence by. Here is what takes their place.

Its tolerance is a share of its rise over natural steps. Those are first found at the start, and a
far start makes them far too long, so each is cut to the size of its value where the fit ends.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from .curvature import FAR
from .engine import EPSILON, natural_steps
from .engine.steps import first_steps

if TYPE_CHECKING:
    from .cost import Cost
    from .engine.jit import Floats
    from .verdict import Verdicts

_BARE_UNIT = 1e-5
_LONG = 0.3  # of its value: a step that is longer cannot have been found here
_NEGLIGIBLE = 1e-6  # of the greatest effect of any value: one with less is as good as 0
_BESIDE_ZERO = 1e-6  # of the values
_NARROW = 5e-4  # the least eigenvalue of the correlations, below which there is a valley
_STRIDE = 0.1  # of a natural step: far beyond any tolerance, and near enough for Newton's method
_MOST_CORRECTIONS = 8


def bare_unit(rise: float, fall: float = math.inf) -> float:
    """What stands in for an error in a bare cost: a small share of its least rise over a natural
    step, or of its fall since the start if that is less."""
    return _BARE_UNIT * max(min(rise, fall), 0.0)


def yardstick(cost: Cost, point: Floats, value: float, start: Floats) -> tuple[Floats, float]:
    """A bare cost's natural steps and unit at the point. `start` is (steps, value) there."""
    costs, (_, lower, upper) = cost.evaluator.costs, cost.parameters.table
    first = cut_to_size(costs, point, value, start[:-1], lower, upper)
    natural = natural_steps(costs, point, value, lower, upper, 0.0, first)
    return natural.steps, bare_unit(natural.least_rise, start[-1] - value)


def cut_to_size(
    costs: Callable[[Floats], Floats],
    point: Floats,
    value: float,
    steps: Floats,
    lower: Floats,
    upper: Floats,
) -> Floats:
    """The steps, with those that are long beside their values as a start here would have them.

    A value that is as good as 0 has no size, and keeps its step.
    """
    is_long = _LONG * np.abs(point) < steps
    if not is_long.any() or not math.isfinite(value):
        return steps

    def inside(points: Floats) -> Floats:
        return costs(np.clip(points, lower, upper))

    if is_long.all() and _is_least_at_zero(inside, point, value):
        return steps
    cut = np.where(is_long, first_steps(point), steps)
    moves = np.diag(np.where(point + cut <= upper, cut, -cut) * (point != 0))
    effects = np.abs(inside(point + moves) - value)
    greatest = effects.max(where=effects < math.inf, initial=0)
    if greatest <= (rounding := 1e4 * EPSILON * abs(value)):  # no value gives a size
        return np.where(point == 0, np.minimum(cut, steps), steps)
    return np.where(effects > max(_NEGLIGIBLE * greatest, rounding), cut, steps)


def _is_least_at_zero(costs: Callable[[Floats], Floats], point: Floats, value: float) -> bool:
    """Whether the point closes in on a minimum at the origin, where nothing has a size."""
    at_zero = costs(np.zeros((1, len(point))))[0]
    if not at_zero <= value or value - at_zero > _NEGLIGIBLE * abs(at_zero) > 0:
        return False
    moves = _BESIDE_ZERO * np.vstack([np.diag(point), point])
    return bool(costs(np.vstack([moves, -moves])).min() >= at_zero - 4 * EPSILON * abs(at_zero))


def check_valley(cost: Cost, verdicts: Verdicts) -> None:
    """Doubt a point in a narrow valley whose floor still slopes. Where a valley curves, the fall
    along any straight line is tiny beside the walls' rise, however far the minimum is."""
    if cost.k < 2 or not verdicts.converged[0] or (held := _along_valley(verdicts)) is None:
        return
    point, steps, (_, lower, upper) = verdicts.points[0], verdicts.widths[0], cost.parameters.table
    stride = _STRIDE * steps[held] * np.eye(cost.k)[held]
    back, ahead = (
        _to_floor(cost, np.clip(point + way, lower, upper), held) for way in (-stride, stride)
    )
    (end, low, low_doubt), (_, high, high_doubt) = sorted((back, ahead), key=lambda floor: floor[1])
    if not low < verdicts.costs[0]:
        return
    _, middle, middle_doubt = _to_floor(cost, point, held)
    doubt = 100 * (low_doubt + middle_doubt + high_doubt) + 1e4 * EPSILON * abs(middle)
    if doubt < middle - low < 2 * (high - middle) < 8 * (middle - low):  # a level floor is ragged
        verdicts.doubts[0] |= FAR
        verdicts.directions[0] = end - point


def _along_valley(verdicts: Verdicts) -> int | None:
    """The parameter that moves most along a narrow valley, if there is one."""
    steps, root = verdicts.widths[0], verdicts.roots[0]
    if (flat := np.abs(verdicts.flat[0]).max(axis=0) / steps).any():
        return int(flat.argmax())
    errors = np.linalg.norm(root, axis=0)
    if not np.all((errors > 0) & (errors < math.inf)):
        return None
    is_narrow = np.linalg.svd(root / errors, compute_uv=False)[-1] ** 2 < _NARROW
    return int((errors / steps).argmax()) if is_narrow else None


def _to_floor(cost: Cost, point: Floats, held: int) -> tuple[Floats, float, float]:
    """Newton's method with one parameter held: the point, its cost, and the fall that is left."""
    k, (_, lower, upper) = cost.k, cost.parameters.table
    free, best = np.flatnonzero(np.arange(k) != held), (point, math.inf, math.inf)
    for _ in range(_MOST_CORRECTIONS):
        (expansion,) = cost.evaluator.expansions(point[None])
        if not (np.isfinite(expansion).all() and expansion[k, k] < best[1]):
            break
        half = (expansion[:k, :k].T @ expansion[:k] + expansion[k + 1 :])[free]
        hessian, gradient = half[:, free], half[:, k]
        sizes = np.sqrt(np.abs(hessian.diagonal()))
        sizes[sizes == 0] = math.inf
        step = np.linalg.lstsq(hessian / sizes / sizes[:, None], -gradient / sizes)[0] / sizes
        best = point, expansion[k, k], abs(gradient @ step)
        if best[2] <= EPSILON * abs(best[1]):
            break
        point = point.copy()
        point[free] = np.clip(point[free] + step, lower[free], upper[free])
    return best
