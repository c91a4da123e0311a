"""Searches along a line, which turns to follow any bound that it meets.

`wolfe` uses gradients (Nocedal and Wright 2006, "Numerical Optimization", chapter 3), and `brent`
only costs (Brent 1973, "Algorithms for Minimization Without Derivatives").
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.kernels import Floats

_SUFFICIENT = 1e-4  # the share of the promised fall that a step must deliver
_GOLDEN = (3 - math.sqrt(5)) / 2
_TRIALS = 60  # in one search
_NUDGE = 1e-6  # natural steps from a start whose slope is not finite

# In `wolfe`:
_LEAST_GROWTH, _MOST_GROWTH = 1.5, 10  # of the length, until the minimum is bracketed
_LEAST_SHARE, _MOST_SHARE = 0.1, 0.7  # of the bracket, so that each trial shrinks it
_REFINEMENTS, _LONGEST_REFINEMENT, _NEAR_ENOUGH = 5, 4, 1.2  # the last two multiply the length

# In `brent`:
_SHARE_OF_FALL = 0.01  # what is left to gain may be this share of what has been gained
_LONGEST_EXTRAPOLATION = 30  # times the last move
_NEARLY_FLAT = 1e4  # negligible falls: points as level as this are near enough to fit a parabola


class Point(NamedTuple):
    """A vector of free parameters, with the cost and its gradient there."""

    x: Floats
    cost: float
    gradient: Floats


def inside(problem: pf.Problem, x: Floats) -> Floats:
    """The nearest point within the bounds."""
    return np.minimum(np.maximum(x, problem.lower), problem.upper) if problem.is_bounded else x


def blocked(problem: pf.Problem, x: Floats, direction: Floats) -> NDArray[np.bool_]:
    """True for the entries of a direction that lead straight out of the bounds."""
    return np.where(direction < 0, x <= problem.lower, x >= problem.upper)


def unblocked(problem: pf.Problem, x: Floats, direction: Floats) -> Floats:
    """The direction, with 0 for the entries that lead straight out of the bounds."""
    return (
        np.where(blocked(problem, x, direction), 0.0, direction)
        if problem.is_bounded
        else direction
    )


def first_point(problem: pf.Problem) -> Point:
    """The start; or a point beside it if its slope is not finite, as that of √x is at 0."""
    x, nudge = problem.start, _NUDGE * problem.scale
    cost, gradient = problem.cost_and_gradient(x)
    if not np.isfinite(gradient).all():
        for beside in inside(problem, x + nudge), inside(problem, x - nudge):
            if np.isfinite((found := problem.cost_and_gradient(beside))[1]).all():
                return Point(beside, *found)
    return Point(x, cost, gradient)


def steepest(problem: pf.Problem, point: Point) -> Floats:
    """Steepest descent, with each parameter measured by the cost's curvature at the start."""
    return unblocked(problem, point.x, -problem.inverse_curvatures * point.gradient)


def first_length(
    problem: pf.Problem, direction: Floats, guess: float = 1.0, reach: float = 5.0
) -> float:
    """The multiple of a direction to try first: a guess, cut to `reach` natural steps."""
    return min(guess, reach / np.abs(direction / problem.scale).max())


def _refined(
    problem: pf.Problem,
    origin: Point,
    direction: Floats,
    slope: float,
    best: tuple[Floats, float, float],
    aim: float,
) -> tuple[Floats, float, float]:
    """Improve on (x, cost, length) by costs alone, if over `aim` of the slope seems to be left."""
    _, cost, length = best
    curvature = cost - origin.cost - length * slope
    # A parabola's minimum is this many times as far.
    ideal = -0.5 * slope * length / curvature if curvature > 0 else math.inf
    if not abs(1 / ideal - 1) > aim:
        return best
    near, near_cost = 0.0, origin.cost
    for _ in range(_REFINEMENTS):
        _, least, length = best
        x = inside(
            problem, origin.x + (further := length * min(ideal, _LONGEST_REFINEMENT)) * direction
        )
        if not (cost := problem.cost(x)) < least:
            break
        best = x, cost, further
        before, after = (least - near_cost) / (length - near), (cost - least) / (further - length)
        curvature = (after - before) / (further - near)
        ideal = (
            0.5 * (length + further - after / curvature) / further if curvature > 0 else math.inf
        )
        if ideal < _NEAR_ENOUGH:
            break
        near, near_cost = length, least
    return best


def wolfe(
    problem: pf.Problem,
    origin: Point,
    direction: Floats,
    length: float,
    negligible: float,
    flatness: float = 0.9,
    strong: bool = False,
    aim: float = math.inf,
) -> Point | None:
    """A point that meets Wolfe's conditions, or failing that any lower one, or None.

    The cost must fall, and the slope flatten to `flatness` of what it was. If `strong` it must not
    rise more steeply than that either, which cannot be had at a kink. `length` is the first
    multiple of `direction` to try. If the cost there suggests that more than `aim` of the slope is
    left, a better length is looked for before a gradient is paid for. A `negligible` fall is not
    looked for.
    """
    start, base, gradient = origin
    slope = float(gradient.dot(direction))
    if not -math.inf < slope < 0:
        return None
    # Lengths that bracket such a point: `near` has the lowest cost so far, and `far` is beyond it.
    best, near, near_cost, near_slope = None, 0.0, base, slope
    far, far_cost, is_first = math.inf, math.inf, True
    for _ in range(_TRIALS):
        x = inside(problem, start + length * direction)
        cost = problem.cost(x)
        promised = min(gradient.dot(x - start), 0) if problem.is_bounded else length * slope
        if cost < near_cost and cost <= base + _SUFFICIENT * promised:
            if is_first and aim < math.inf:
                found = x, cost, length
                x, cost, length = _refined(problem, origin, direction, slope, found, aim)
            point = Point(x, *problem.cost_and_gradient(x))
            new_slope = float(point.gradient.dot(unblocked(problem, x, direction)))
            if not math.isfinite(new_slope):
                far, far_cost = length, math.inf
            elif new_slope >= flatness * slope and (not strong or new_slope <= -flatness * slope):
                return point
            else:
                if new_slope * (length - near) > 0:
                    far, far_cost = near, near_cost
                best, near, near_cost, near_slope = point, length, cost, new_slope
        else:
            far, far_cost = length, cost
        is_first = False
        if far == math.inf:
            length = near * _growth(near_slope, slope)
            continue
        promised = (far - near) * near_slope
        if -promised <= negligible:
            break
        length = near + (far - near) * _share_of_bracket(far_cost - near_cost, promised)
    return best


def _growth(slope: float, first_slope: float) -> float:
    """The factor on the length at which the slope would vanish, if it went on flattening so."""
    flattened = 1 - slope / first_slope
    return min(max(1 / flattened, _LEAST_GROWTH), _MOST_GROWTH) if flattened > 0 else _MOST_GROWTH


def _share_of_bracket(rise: float, promised: float) -> float:
    """Where a parabola has its minimum, if the cost rises so and its slope promised that."""
    curvature = rise - promised
    share = -0.5 * promised / curvature if curvature > 0 else 0.5
    return min(max(share, _LEAST_SHARE), _MOST_SHARE)


def brent(
    problem: pf.Problem, start: Floats, base: float, direction: Floats, negligible: float
) -> tuple[Floats, float, float]:
    """The lowest point on a line, its cost, and the multiple of `direction` that leads there.

    Brent's method: parabolas through the three best points, with golden sections where those
    mislead. It needs no derivatives, and stops when what is left is small beside what it gained.
    `base` is the cost at the start, and `negligible` a fall that is not worth looking for.
    """
    bracket, best_x = _Bracket(base), start
    length, gain = 1.0, math.nan
    for _ in range(_TRIALS):
        x = inside(problem, start + length * direction)
        cost, expected = problem.cost(x), bracket.least - gain
        if bracket.add(length, cost):
            best_x = x
        enough = max(_SHARE_OF_FALL * (base - bracket.least), negligible)
        is_as_expected = abs(cost - expected) <= min(enough, 0.2 * gain + negligible)
        if is_as_expected or max(bracket.low_cost, bracket.high_cost) - bracket.least <= enough:
            break
        if (proposal := bracket.next_move(negligible)) is None:
            break
        move, gain = proposal
        length = bracket.best + move
    return best_x, bracket.least, bracket.best


class _Bracket:
    """The `best` length so far, whose cost is `least`, and the interval that holds the minimum."""

    def __init__(self, cost: float) -> None:
        self.best, self.least = 0.0, cost
        self.low, self.high = -math.inf, math.inf
        self.low_cost = self.high_cost = math.inf
        self._others: list[tuple[float, float]] = []  # (cost, length), the lowest first
        self._last_move = self._move_before = math.inf

    def add(self, length: float, cost: float) -> bool:
        """Narrow the interval by a trial. Returns whether that is the best so far."""
        if is_best := cost < self.least:
            self._others.insert(0, (self.least, self.best))
            end, end_cost = self.best, self.least
            self.best, self.least = length, cost
        else:
            self._others = sorted([*self._others[:2], (cost, length)])
            end, end_cost = length, cost
        if end < self.best:
            self.low, self.low_cost = end, end_cost
        else:
            self.high, self.high_cost = end, end_cost
        return is_best

    def next_move(self, negligible: float) -> tuple[float, float] | None:
        """The move from the best length, and the fall that it promises or NaN. None to stop."""
        best, least, low, high = self.best, self.least, self.low, self.high
        move = gain = spread = math.nan
        if len(self._others) > 1:  # the minimum of the parabola through the best three
            (cost_a, a), (cost_b, b) = self._others[:2]
            if a == best or b == best or a == b:
                return None
            slope_a, slope_b = (cost_a - least) / (a - best), (cost_b - least) / (b - best)
            if 0 < (curvature := (slope_b - slope_a) / (b - a)) < math.inf:
                move = 0.5 * (a - best - slope_a / curvature)
                gain, spread = curvature * move * move, max(cost_a, cost_b) - least
        is_inside = low < best + move < high

        if high - low == math.inf:  # not bracketed yet, so go outwards
            reach = best - (low if high == math.inf else high)
            if is_inside and abs(move) <= _LONGEST_EXTRAPOLATION * abs(reach):
                return move, gain
            if move * reach > 0:
                return _LONGEST_EXTRAPOLATION * reach, math.nan
            return (reach if len(self._others) == 1 else 3 * reach), math.nan

        if gain <= negligible and spread <= _NEARLY_FLAT * negligible:
            return None
        # Parabolas are trusted only while their moves shrink.
        if is_inside and 0 < abs(move) < 0.5 * self._move_before:
            self._move_before, self._last_move = self._last_move, abs(move)
            return move, gain
        longer_side = low - best if best - low > high - best else high - best
        self._move_before, self._last_move = self._last_move, abs(longer_side)
        return _GOLDEN * longer_side, math.nan
