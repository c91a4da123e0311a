"""A bare cost has no errors to measure convergence by. Here is what takes their place.

Its tolerance is a share of its rise over natural steps. Those are first found at the start, and a
far start makes them far too long, so each is cut to the size of its value where the fit ends.
"""

import math

import numpy as np

from plugfit.cost import Cost
from plugfit.kernels import EPSILON, Floats

from .search import Costs, first_steps, natural_steps

_BARE_UNIT = 1e-5  # of a rise; a hundredth of that error is then 3e-5 of a natural step
_LONG = 0.3  # of its value: a step that is longer cannot have been found here
_NEGLIGIBLE = 1e-6  # of the greatest effect of any value: one with less is as good as 0
_BESIDE_ZERO = 1e-6  # of the values: near enough to the origin to show whether it is a minimum
_ROUNDING = 1e4 * EPSILON  # of the cost: a smaller effect cannot be trusted


def bare_unit(rise: float, fall: float = math.inf) -> float:
    """What stands in for an error in a bare cost: a small share of its least rise over a natural
    step, or of its fall since the start if that is less."""
    return _BARE_UNIT * max(min(rise, fall), 0.0)


def bare_scales(
    cost: Cost, point: Floats, value: float, start_steps: Floats, start_value: float
) -> tuple[Floats, float]:
    """A bare cost's natural steps at the point, and the rise that stands in for an error."""
    costs, (lower, upper) = cost.evaluator.costs, cost.parameters.limits
    first = cut_to_size(costs, point, value, start_steps, lower, upper)
    natural = natural_steps(costs, point, value, lower, upper, 0.0, first)
    return natural.steps, bare_unit(natural.least_rise, start_value - value)


def cut_to_size(
    costs: Costs,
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
    if greatest <= (rounding := _ROUNDING * abs(value)):  # no value gives a size
        return np.where(point == 0, np.minimum(cut, steps), steps)
    return np.where(effects > max(_NEGLIGIBLE * greatest, rounding), cut, steps)


def _is_least_at_zero(costs: Costs, point: Floats, value: float) -> bool:
    """Whether the point closes in on a minimum at the origin, where nothing has a size."""
    at_zero = costs(np.zeros((1, len(point))))[0]
    if not at_zero <= value or value - at_zero > _NEGLIGIBLE * abs(at_zero) > 0:
        return False
    moves = _BESIDE_ZERO * np.vstack([np.diag(point), point])
    return bool(costs(np.vstack([moves, -moves])).min() >= at_zero - 4 * EPSILON * abs(at_zero))
