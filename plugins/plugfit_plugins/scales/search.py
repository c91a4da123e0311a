"""Find a natural step for each parameter from the cost alone, whatever the units or offsets.

Each parameter's step is lengthened while the cost does not change, and shortened while three trials
do not lie on a parabola. The searches are generators, so that one call evaluates all their trials.
"""

import math
from collections.abc import Callable, Generator
from typing import NamedTuple

import numpy as np

from plugfit.cost import NaturalSteps
from plugfit.kernels import EPSILON, Floats

_FACTOR = 8.0  # between steps: a natural one is needed only to its order of magnitude
_ROUNDS, _MOST_GROWTH = 40, 1e40  # a parameter with no effect by then has none
_SHORTEST = 1e3 * EPSILON  # of the value: a shorter step keeps too few digits
_ROUNDING = 1e4 * EPSILON  # of the cost: a smaller change cannot be trusted
_MISFIT = 0.05  # of the rise: how far the third trial may lie from the parabola
_SHRINKING = 0.25  # a true rise falls below this share when its step is shortened; noise does not
_STRAIGHT = 30  # the linear term over the quadratic, from which no curvature is seen yet
_LARGE = 0.1  # of the cost: a change that surely matters, where nothing else says what does
# A shortened step divides the rise by about _FACTOR at a kink, and by its square in a bowl.
_LEAST_AT_KINK, _MOST_AT_KINK = 2, 20
_SAME_MISFIT = 0.01  # two steps with misfits this close see the same shape
_MOST_KINKS = 2  # rounds that see one, after which no parabola is to be found
_MOST_FALL = 10  # times the rise over its step: all that one parameter is believed to offer
_LEAST_FALL = 1e8 * EPSILON  # of the cost: so that half the digits of a rise are right
_NO_FALL = 1e-24  # of the greatest rise: the square of a slope that is only rounding
_NEARER = 0.006 / math.pi  # of a step, to look for finer structure; no period divides both
_STEEPER = 3.0  # times the mean slope over a step. A parabola's slope at its start is at most 1
_MOST_DESCENTS = 4  # they reach the last digits of the value

Costs = Callable[[Floats], Floats]  # of m points, given in the shape (m, k)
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
    curvatures, falls = natural.curvatures[convex], _MOST_FALL * natural.rises
    falls[convex] = np.minimum(falls[convex], natural.slopes[convex] ** 2 / curvatures)
    fall = max(falls.sum(), unit, _LEAST_FALL * abs(cost))
    if not cost and fall <= _NO_FALL * natural.rises.max():  # the very bottom gives no length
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


class _StepSearch:
    """Lengthens or shortens one parameter's step until three trials lie on a parabola.

    Each `_after` method gives the factor for the next step, or None to end the search.
    """

    def __init__(self, at: float, low: float, high: float, cost: float, unit: float) -> None:
        self.at, self.low, self.high, self.cost, self.unit = at, low, high, cost, unit
        self.longest, self.shortest = 0.5 * max(high - at, at - low), _SHORTEST * abs(at)

    def from_step(self, step: float, is_guess: bool) -> Search:
        """Search from this step. `is_guess` says that it is only a share of the value."""
        at, low, high = self.at, self.low, self.high
        self.step = step = min(max(step, self.shortest), self.longest)
        self.best, self.is_guess, self.kinks = Axis(step), is_guess, 0
        self.last_factor, self.last_rise, self.last_misfit = 1.0, math.nan, math.nan
        for _ in range(_ROUNDS):
            signed = step if at + step <= high else -step
            shares = (-1, 1, 0.5) if low <= at - step and at + step <= high else (0.5, 1, 0.25)
            values = [at + share * signed for share in shares]
            a, b, c = (value - at for value in values)
            if not (a and b != a):
                break
            if (factor := self._after_trials(a, b, c, (yield values))) is None:
                break
            self.step = step = min(step * factor, self.longest)
            self.last_factor = factor
        return self.best

    def _after_trials(self, a: float, b: float, c: float, rises: list[float]) -> float | None:
        """From the rises at the offsets a, b and c."""
        rise, misfit = max(map(abs, rises)), math.nan
        if rise <= _ROUNDING * abs(self.cost):
            factor = self._after_no_change()
        else:
            if rise < math.inf:
                slope, curvature = parabola(a, b, rises[0], rises[1])
                excess = rises[2] - c * (slope + 0.5 * c * curvature)
                misfit = abs(excess) / rise
            is_noise = self.last_factor < 1 and rise > _SHRINKING * self.last_rise
            if misfit < _MISFIT and not is_noise:  # which can fit by luck
                cubic = excess / c / (c - a) / (c - b)  # it improves the slope
                factor = self._after_parabola(rise, slope + a * b * cubic, curvature)
            else:
                factor = self._after_misfit(rise, misfit, min(rises) > 0)
        self.last_rise, self.last_misfit = rise, misfit
        return factor

    def _after_no_change(self) -> float | None:
        is_longest = self.step >= self.longest or self.step > _MOST_GROWTH * self.best.step
        return None if self.last_factor < 1 or is_longest else _FACTOR**2

    def _after_parabola(self, rise: float, slope: float, curvature: float) -> float | None:
        """Go on only while the cost is a straight line that changes too little to matter."""
        self.best = Axis(self.step, rise, slope, curvature)
        is_straight = abs(slope) > _STRAIGHT * self.step * abs(curvature)
        is_slight = rise < self.unit or (self.is_guess and rise < _LARGE * abs(self.cost))
        may_grow = self.last_factor >= 1 and self.step * _FACTOR <= self.longest
        return _FACTOR if is_straight and is_slight and may_grow else None

    def _after_misfit(self, rise: float, misfit: float, are_all_higher: bool) -> float | None:
        if not self.best.rise and self.last_factor >= 1 and rise < math.inf:
            self.best = Axis(self.step, rise)
        if self.last_factor > 1:
            return None
        # A kink looks the same at every scale. So does a bowl from afar, but it falls faster.
        has_fallen = self.last_rise > _LEAST_AT_KINK * rise
        is_sharp = are_all_higher and has_fallen and self.last_rise < _MOST_AT_KINK * rise
        is_kink = is_sharp or (has_fallen and abs(misfit - self.last_misfit) < _SAME_MISFIT)
        if is_kink and (not self.kinks or (self.is_guess and rise > _LARGE * abs(self.cost) > 0)):
            self.best = Axis(self.step / self.last_factor, self.last_rise)
        self.kinks += is_kink
        if not self.is_guess and (is_sharp or self.kinks > _MOST_KINKS):
            return None
        factor = _FACTOR**-2 if is_kink or rise == math.inf else _FACTOR**-1
        return None if self.step * factor < self.shortest else factor

    def from_guess(self, step: float) -> Search:
        """Search from a share of the value.

        With a large offset, such as a date's, that can span many periods or a narrow peak, and fit
        a parabola by chance. Then the cost is steeper nearby, and unlike noise it is smooth there.
        """
        at, rounding = self.at, _ROUNDING * abs(self.cost)
        first = axis = yield from self.from_step(step, is_guess=True)
        for _ in range(_MOST_DESCENTS):
            shorter = _NEARER * axis.step
            (rise,) = yield [at + shorter if at + shorter <= self.high else at - shorter]
            if not _STEEPER * _NEARER * axis.rise + rounding < abs(rise) < math.inf:
                return axis if axis.slope or axis.curvature else first
            axis = yield from self.from_step(shorter, is_guess=True)
        return first


def first_steps(x: Floats) -> Floats:
    """A tenth of each value, for want of anything better."""
    return 0.1 * np.where(x == 0, 1.0, np.abs(x))


def natural_steps(
    costs: Costs,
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
    axes = [Axis(step) for step in steps]
    if math.isfinite(cost):
        searches = []
        for value, low, high, step in zip(at, lower.tolist(), upper.tolist(), steps, strict=True):
            own = _StepSearch(value, low, high, cost, unit)
            searches.append(own.from_guess(step) if first is None else own.from_step(step, False))
        _run_together(searches, axes, costs, x, cost)
    return NaturalSteps(*np.array(axes).reshape(-1, len(Axis._fields)).T.copy())


def _run_together(
    searches: list[Search], axes: list[Axis], costs: Costs, x: Floats, cost: float
) -> None:
    """Evaluate each round's trials in one call, and put each search's answer in `axes`."""
    answers: dict[int, list[float] | None] = dict.fromkeys(range(len(x)))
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
        trials = np.full((len(moves), len(x)), x)
        for row, (j, value) in enumerate(moves):
            trials[row, j] = value
        found = iter((costs(trials) - cost).tolist())
        answers = {j: [next(found) for _ in values] for j, values in asked.items()}
