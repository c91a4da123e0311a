"""Find a natural step for each parameter from the cost alone, whatever the units or offsets."""

import math
from collections.abc import Callable, Generator
from typing import NamedTuple

import numpy as np

from plugfit.cost import NaturalSteps
from plugfit.kernels import EPSILON, Floats

_FACTOR = 8.0
_ROUNDS = 40
_NEARER = 0.006 / math.pi  # of a step, to look for finer structure; no period divides both
_STEEPER = 3.0  # times the mean slope over a step. A parabola's slope at its start is at most 1
_MOST_DESCENTS = 4  # they reach the last digits of the value

Search = Generator[list[float], list[float], "Axis"]  # yields values, and is sent the rises there


class Axis(NamedTuple):
    """The fields of `NaturalSteps`, for one parameter."""

    step: float
    rise: float = 0.0  # the largest change in cost within the step
    slope: float = 0.0
    curvature: float = 0.0


def shortened(natural: NaturalSteps, cost: float, unit: float) -> NaturalSteps:
    """In a bowl, no step need climb further than the whole way down, or than `unit`."""
    convex = natural.curvatures > 0
    if not convex.any():
        return natural
    curvatures, falls = natural.curvatures[convex], 10 * natural.rises
    falls[convex] = np.minimum(falls[convex], natural.slopes[convex] ** 2 / curvatures)
    fall = max(falls.sum(), unit, 1e8 * EPSILON * abs(cost))
    if not cost and fall <= 1e-24 * natural.rises.max():  # the very bottom, which gives no length
        return natural
    steps, rises = natural.steps.copy(), natural.rises.copy()
    steps[convex] = np.minimum(steps[convex], np.sqrt(2 * fall / curvatures))
    rises[convex] = np.minimum(rises[convex], 2 * fall)
    return NaturalSteps(steps, rises, natural.slopes, natural.curvatures)


def parabola(a: float, b: float, rise_a: float, rise_b: float) -> tuple[float, float]:
    """The first and second derivative at 0, from the rises at the offsets a and b."""
    slope_a, slope_b = rise_a / a, rise_b / b
    second = 2 * (slope_b - slope_a) / (b - a)
    return slope_a - 0.5 * a * second, second


def _search(
    at: float, low: float, high: float, step: float, cost: float, unit: float, is_guess: bool
) -> Search:
    """Lengthen or shorten one parameter's step until three trials lie on a parabola."""
    longest, shortest = 0.5 * max(high - at, at - low), 1e3 * EPSILON * abs(at)
    step = min(max(step, shortest), longest)
    best, went, kinks, last_rise, last_misfit = Axis(step), 0, 0, math.nan, math.nan
    factor = 1.0
    for _ in range(_ROUNDS):
        signed = step if at + step <= high else -step
        shares = (-1, 1, 0.5) if low <= at - step and at + step <= high else (0.5, 1, 0.25)
        values = [at + share * signed for share in shares]
        a, b, c = (value - at for value in values)
        if not (a and b != a):
            break
        rises = yield values
        rise = max(map(abs, rises))
        is_blind, misfit = rise <= 1e4 * EPSILON * abs(cost), math.nan
        if not is_blind and rise < math.inf:
            slope, curvature = parabola(a, b, rises[0], rises[1])
            misfit = abs(c * (slope + 0.5 * c * curvature) - rises[2]) / rise

        if is_blind:
            if went < 0 or step >= longest or step > 1e40 * best.step:
                break
            went, factor = 1, _FACTOR**2
        elif misfit < 0.05 and not (went < 0 and rise > 0.25 * last_rise):  # as noise can, by luck
            # The third point improves the slope to that of a cubic.
            cubic = (rises[2] - c * (slope + 0.5 * c * curvature)) / c / (c - a) / (c - b)
            slope += a * b * cubic
            best = Axis(step, rise, slope, curvature)
            is_straight = abs(slope) > 30 * step * abs(curvature)
            is_slight = rise < unit or (is_guess and rise < 0.1 * abs(cost))
            if not (is_straight and is_slight and went >= 0 and step * _FACTOR <= longest):
                break
            went, factor = 1, _FACTOR
        elif went > 0:
            if not best.rise and rise < math.inf:
                best = Axis(step, rise)
            break
        else:
            if not best.rise and not went and rise < math.inf:
                best = Axis(step, rise)
            # A kink looks the same at every scale. So does a bowl from afar, but it falls faster.
            is_sharp = min(rises) > 0 and 2 * rise < last_rise < 20 * rise
            is_kink = is_sharp or (abs(misfit - last_misfit) < 0.01 and last_rise > 2 * rise)
            if is_kink and (not kinks or (is_guess and rise > 0.1 * abs(cost) > 0)):
                best = Axis(step / factor, last_rise)
            kinks += is_kink
            if not is_guess and (is_sharp or kinks > 2):
                break
            went, factor = -1, _FACTOR ** -(1 + (is_kink or rise == math.inf))
            if step * factor < shortest:
                break
        step, last_rise, last_misfit = min(step * factor, longest), rise, misfit
    return best


def _search_from_guess(
    at: float, low: float, high: float, step: float, cost: float, unit: float
) -> Search:
    """A share of a value with a large offset, such as a date, can span many periods or a narrow
    peak, and fit a parabola by chance. Then the cost is steeper nearby, and unlike noise it is
    smooth there."""
    first = axis = yield from _search(at, low, high, step, cost, unit, True)
    for _ in range(_MOST_DESCENTS):
        shorter = _NEARER * axis.step
        (rise,) = yield [at + shorter if at + shorter <= high else at - shorter]
        if not _STEEPER * _NEARER * axis.rise + 1e4 * EPSILON * abs(cost) < abs(rise) < math.inf:
            return axis if axis.slope or axis.curvature else first
        axis = yield from _search(at, low, high, shorter, cost, unit, True)
    return first


def first_steps(x: Floats) -> Floats:
    """A tenth of each value, for want of anything better."""
    return 0.1 * np.where(x == 0, 1.0, np.abs(x))


def natural_steps(
    costs: Callable[[Floats], Floats],
    x: Floats,
    cost: float,
    lower: Floats,
    upper: Floats,
    unit: float,
    first: Floats | None = None,
) -> NaturalSteps:
    """Steps over which the cost changes clearly, yet stays near a parabola.

    The search starts at `first`, or a tenth of each value. `unit` is a change in cost that
    matters, or 0 if unknown.
    """
    at, cost = x.tolist(), float(cost)
    steps = (first_steps(x) if first is None else first).tolist()
    searches = [
        _search_from_guess(value, low, high, step, cost, unit)
        if first is None
        else _search(value, low, high, step, cost, unit, False)
        for value, low, high, step in zip(at, lower.tolist(), upper.tolist(), steps, strict=True)
    ]
    axes = [Axis(step) for step in steps]
    answers: dict[int, list[float] | None] = dict.fromkeys(range(len(at) * math.isfinite(cost)))
    while answers:
        asked = {}
        for j, rises in answers.items():
            try:
                asked[j] = next(searches[j]) if rises is None else searches[j].send(rises)
            except StopIteration as end:
                axes[j] = end.value
        if not asked:
            break
        moves = [(j, value) for j, values in asked.items() for value in values]
        trials = np.full((len(moves), len(at)), x)
        for row, (j, value) in enumerate(moves):
            trials[row, j] = value
        found = iter((costs(trials) - cost).tolist())
        answers = {j: [next(found) for _ in values] for j, values in asked.items()}
    return NaturalSteps(*np.array(axes).reshape(-1, 4).T.copy())
