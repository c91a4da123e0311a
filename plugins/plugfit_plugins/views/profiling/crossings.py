"""Follow the profiled cost outward along many rays at once, until each reaches a given height.

A ray's parameter is at start + t·speed. The root of the cost's rise is nearly linear in t, so
secants find where it is 1, kept safe by a bracket.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from plugfit.kernels import Floats, In1, In2, Ints, IntsIn1, IntsOut1, Out1, Out2, helper, kernel

_ROUNDS = 60
_CLOSE = 2e-3  # in the root of the rise; a last secant step gains two more digits
_FARTHEST = 1e6  # first guesses

# What is kept for each ray. The t of its bound, its next trial, and the bracket's two ends:
_MOST, _TRIAL, _INNER, _OUTER = range(4)
_START, _SPEED, _BOUND, _INNER_ROOT, _REOPENED, _FIELDS = range(4, 10)
_LIVE, _DONE, _AT_BOUND, _AT_WALL = range(4)


class Ends(NamedTuple):
    points: Floats  # inf along a ray that never gets that high
    at_bound: Any
    at_wall: Any  # the cost jumps past the height, as where the model fails


@kernel
def _launch(
    origins: In2, ways: In2, axes: IntsIn1, limits: In2, rays: Out2, states: IntsOut1
) -> None:
    for i in range(len(rays)):
        ray, axis = rays[i], axes[i]
        ray[_START], ray[_SPEED] = origins[i, axis], ways[i, axis]
        ray[_BOUND] = limits[1 if ray[_SPEED] > 0 else 0, axis]
        ray[_MOST] = (ray[_BOUND] - ray[_START]) / ray[_SPEED]
        ray[_TRIAL], ray[_OUTER] = np.minimum(1.0, ray[_MOST]), math.inf
        states[i] = _AT_BOUND if ray[_MOST] <= 0 else _LIVE


@kernel
def _aim(live: IntsIn1, axes: IntsIn1, rays: In2, inside: In2, ways: In2, starts: Out2) -> None:
    """Each live ray's next trial, with the other parameters where they are expected."""
    for row in range(len(live)):
        i = live[row]
        ray, t = rays[i], rays[i, _TRIAL]
        for j in range(starts.shape[1]):
            starts[row, j] = inside[i, j] + (t - ray[_INNER]) * ways[i, j]
        starts[row, axes[i]] = ray[_BOUND] if t >= ray[_MOST] else ray[_START] + t * ray[_SPEED]


@helper
def _next_trial(ray: In1, secant: float) -> float:
    t, low, high = ray[_TRIAL], ray[_INNER], ray[_OUTER]
    if high == math.inf:
        return min(secant, 4 * t) if secant > low else 4 * t
    if low < secant < high:
        return secant
    return (0.5 if low > 0 else 0.2) * (low + high)


@helper
def _narrow(ray: Out1, way: Out1, root: float, secant: float) -> int:
    """Take a trial into the bracket, and choose the next. Gives the ray's state."""
    t, is_below = ray[_TRIAL], root < 1
    if is_below:
        ray[_INNER], ray[_INNER_ROOT] = t, root
    else:
        ray[_OUTER] = t
    if is_below and t >= ray[_MOST]:
        return _AT_BOUND
    if abs(root - 1) < _CLOSE:
        return _DONE
    if not ray[_OUTER] - ray[_INNER] < 1e-4 * ray[_INNER] + 1e-12:
        ray[_TRIAL] = np.minimum(_next_trial(ray, secant), ray[_MOST])
        return _LIVE
    if ray[_REOPENED]:
        return _AT_WALL
    # A jump may only be a poor start's local minimum, so look past it once more.
    ray[_TRIAL], ray[_OUTER], ray[_REOPENED] = ray[_OUTER], math.inf, 1.0
    for j in range(len(way)):
        way[j] = 0.0
    return _LIVE


@kernel
def _learn(
    live: IntsIn1,
    points: In2,
    costs: In1,
    floors: In1,
    height: float,
    trusts_secants: bool,
    axes: IntsIn1,
    rays: Out2,
    inside: Out2,
    ways: Out2,
    ends: Out2,
    states: IntsOut1,
) -> None:
    """Update the live rays from the minima found at their trials."""
    for row in range(len(live)):
        i = live[row]
        ray, t = rays[i], rays[i, _TRIAL]
        root = math.sqrt(np.maximum(costs[row] - floors[i], 0.0) / (height - floors[i]))
        stride = t - ray[_INNER]
        step = (1 - root) * stride / (root - ray[_INNER_ROOT])
        is_last = abs(root - 1) < _CLOSE and abs(step) < 0.05 * t
        for j in range(points.shape[1]):
            slope = (points[row, j] - inside[i, j]) / stride
            ends[i, j] = points[row, j] + (step * slope if is_last else 0.0)
            ways[i, j] = slope if root < 2 else 0.5 * ways[i, j]
            if root < 1:
                inside[i, j] = points[row, j]
        secant = t + step if trusts_secants and math.isfinite(step) else math.nan
        states[i] = _narrow(ray, ways[i], root, secant)
        if states[i] == _LIVE and root < 1 and t > _FARTHEST:
            states[i], ends[i, axes[i]] = _DONE, ray[_BOUND]


def follow(
    minima: Callable[[Floats, Any], tuple[Floats, Floats]],
    limits: Floats,
    origins: Floats,
    floors: Floats,
    ways: Floats,
    axes: Ints,
    held: Any,
    height: float,
) -> Ends:
    """Ray i starts at origins[i], whose cost is floors[i], and moves parameter axes[i] by
    multiples of ways[i]. The first guess is one way.

    minima(starts, held) gives the lowest points and their costs. `limits` has the lower bounds
    and then the upper ones.
    """
    count, k = origins.shape
    rays, states = np.zeros((count, _FIELDS)), np.empty(count, np.int64)
    inside, ends, ways = origins.copy(), origins.copy(), ways.copy()
    _launch(inside, ways, axes, limits, rays, states)
    for turn in range(_ROUNDS):
        (live,) = (states == _LIVE).nonzero()
        if not len(live):
            break
        starts = np.empty((len(live), k))
        _aim(live, axes, rays, inside, ways, starts)
        points, costs = minima(starts, held.take(live, 0))
        trusts_secants = turn % 4 < 3  # or one end of a bracket might never move
        _learn(
            live,
            points,
            costs,
            floors,
            height,
            trusts_secants,
            axes,
            rays,
            inside,
            ways,
            ends,
            states,
        )
    else:
        states[states == _LIVE] = _AT_WALL
    at_wall = states == _AT_WALL
    ends[at_wall] = inside[at_wall]
    return Ends(ends.clip(limits[0], limits[1]), states == _AT_BOUND, at_wall)
