"""Searches along a line, which bends to follow any bound that it meets."""

import math
from typing import NamedTuple

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

_SUFFICIENT = 1e-4  # the share of the promised fall that a step must deliver
_GOLDEN = (3 - math.sqrt(5)) / 2
_TRIALS = 60


class Point(NamedTuple):
    x: Floats
    cost: float
    gradient: Floats


def inside(problem: pf.Problem, x: Floats) -> Floats:
    """The nearest point within the bounds."""
    return np.minimum(np.maximum(x, problem.lower), problem.upper) if problem.is_bounded else x


def blocked(problem: pf.Problem, x: Floats, way: Floats) -> Floats:
    """True for the entries of a direction that lead straight out of the bounds."""
    return np.where(way < 0, x <= problem.lower, x >= problem.upper)


def unblocked(problem: pf.Problem, x: Floats, way: Floats) -> Floats:
    return np.where(blocked(problem, x, way), 0.0, way) if problem.is_bounded else way


def first_point(problem: pf.Problem) -> Point:
    """The start; or a point beside it if its slope is not finite, as that of √x is at 0."""
    x, nudge = problem.start, 1e-6 * problem.scale
    cost, gradient = problem.cost_and_gradient(x)
    if not np.isfinite(gradient).all():
        for beside in inside(problem, x + nudge), inside(problem, x - nudge):
            if np.isfinite((found := problem.cost_and_gradient(beside))[1]).all():
                return Point(beside, *found)
    return Point(x, cost, gradient)


def steepest(problem: pf.Problem, point: Point) -> Floats:
    """The way downhill, with each parameter measured by the cost's curvature at the start."""
    return unblocked(problem, point.x, -problem.inverse_curvatures * point.gradient)


def first_length(problem: pf.Problem, way: Floats, guess: float = 1.0, reach: float = 5.0) -> float:
    """The multiple of a direction to try first: a guess, cut to `reach` natural steps."""
    return min(guess, reach / np.abs(way / problem.scale).max())


def _refined(
    problem: pf.Problem, origin: Point, way: Floats, best: tuple[Floats, float, float], ideal: float
) -> tuple[Floats, float, float]:
    """Improve on (x, cost, length) by costs alone. A parabola's minimum is `ideal` times as far."""
    near, near_cost = 0.0, origin.cost
    for _ in range(5):
        _, least, length = best
        x = inside(problem, origin.x + (further := length * min(ideal, 4)) * way)
        if not (cost := problem.cost(x)) < least:
            break
        best = x, cost, further
        before, after = (least - near_cost) / (length - near), (cost - least) / (further - length)
        bend = (after - before) / (further - near)
        ideal = 0.5 * (length + further - after / bend) / further if bend > 0 else math.inf
        if ideal < 1.2:
            break
        near, near_cost = length, least
    return best


def wolfe(
    problem: pf.Problem,
    origin: Point,
    way: Floats,
    length: float,
    negligible: float,
    flatness: float = 0.9,
    strong: bool = False,
    aim: float = math.inf,
) -> Point | None:
    """A point that meets Wolfe's conditions, or failing that any lower one, or None.

    The cost must fall, and the slope flatten to `flatness` of what it was. If `strong` it must not
    rise more steeply than that either, which cannot be had at a kink. `length` is the first
    multiple of `way` to try. If the cost there suggests that more than `aim` of the slope is left,
    a better length is looked for before a gradient is paid for.
    """
    start, base, gradient = origin
    slope = float(gradient.dot(way))
    if not -math.inf < slope < 0:
        return None
    best, near, near_cost, near_slope = None, 0.0, base, slope
    far, far_cost, is_first = math.inf, math.inf, True
    for _ in range(_TRIALS):
        x = inside(problem, start + length * way)
        cost = problem.cost(x)
        promised = min(gradient.dot(x - start), 0) if problem.is_bounded else length * slope
        if cost < near_cost and cost <= base + _SUFFICIENT * promised:
            bend = cost - base - length * slope
            ideal = -0.5 * slope * length / bend if bend > 0 else math.inf
            if is_first and abs(1 / ideal - 1) > aim:
                x, cost, length = _refined(problem, origin, way, (x, cost, length), ideal)
            point = Point(x, *problem.cost_and_gradient(x))
            new_slope = float(point.gradient.dot(unblocked(problem, x, way)))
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
            flattened = 1 - near_slope / slope
            length = near * (min(max(1 / flattened, 1.5), 10) if flattened > 0 else 10)
            continue
        promised = (far - near) * near_slope
        if -promised <= negligible:
            break
        bend = far_cost - near_cost - promised
        share = -0.5 * promised / bend if bend > 0 else 0.5
        length = near + (far - near) * min(max(share, 0.1), 0.7)
    return best


def brent(
    problem: pf.Problem, start: Floats, base: float, way: Floats, negligible: float
) -> tuple[Floats, float, float]:
    """The lowest point on a line, its cost, and the multiple of `way` that leads there.

    Brent's method: parabolas through the three best points, with golden sections where those
    mislead. It needs no derivatives, and stops when what is left is small beside what it gained.
    """
    low, high = -math.inf, math.inf  # the minimum is between them
    low_cost = high_cost = math.inf
    tried, best_x = [(base, 0.0)], start
    length, moves, expected, gain = 1.0, [math.inf, math.inf], math.nan, math.nan
    for _ in range(_TRIALS):
        x = inside(problem, start + length * way)
        cost, (least, best) = problem.cost(x), tried[0]
        if cost < least:
            tried.insert(0, (cost, length))
            end, end_cost, best_x, least, best = best, least, x, cost, length
        else:
            tried[1:] = sorted([*tried[1:3], (cost, length)])
            end, end_cost = length, cost
        if end < best:
            low, low_cost = end, end_cost
        else:
            high, high_cost = end, end_cost
        enough = max(0.01 * (base - least), negligible)
        is_as_expected = abs(cost - expected) <= min(enough, 0.2 * gain + negligible)
        if is_as_expected or max(low_cost, high_cost) - least <= enough:
            break

        move = gain = math.nan
        if len(tried) > 2:
            (cost_a, a), (cost_b, b) = tried[1:3]
            if a == best or b == best or a == b:
                break
            slope_a, slope_b = (cost_a - least) / (a - best), (cost_b - least) / (b - best)
            if 0 < (bend := (slope_b - slope_a) / (b - a)) < math.inf:
                move = 0.5 * (a - best - slope_a / bend)
                gain = bend * move * move
        expected = least - gain
        if high - low == math.inf:
            reach = best - (low if high == math.inf else high)
            if not (low < best + move < high and abs(move) <= 30 * abs(reach)):
                growth = 30 if move * reach > 0 else 1 if len(tried) == 2 else 3
                move, expected = growth * reach, math.nan
        elif gain <= negligible and max(cost_a, cost_b) - least <= 1e4 * negligible:
            break
        elif not (low < best + move < high and 0 < abs(move) < 0.5 * moves[-2]):
            far = low - best if best - low > high - best else high - best
            move, expected = _GOLDEN * far, math.nan
            moves.append(abs(far))
        else:
            moves.append(abs(move))
        length = best + move
    return best_x, *tried[0]
