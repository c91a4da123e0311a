"""Find where the profiled cost crosses a threshold, in many directions at once.

Each search moves one parameter, which is at start + t·speed. The root of the cost's rise, as a
share of the threshold's, is nearly linear in t. So the secant method finds where it is 1, kept safe
by a bracket.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plugfit.kernels import Floats, In1, In2, Ints, IntsIn1, IntsOut1, Out1, Out2, helper, kernel

Mask = NDArray[np.bool]

_ROUNDS = 60
_CLOSE = 2e-3  # in the root of the rise; a last secant step gains two more digits
_FARTHEST = 1e6  # in t; a cost that is still below the threshold there never reaches it
_LOWER, _UPPER = range(2)  # the rows of `limits`

# A kernel takes only arrays, so each search is a row of a table, with these fields.
_START = 0  # the parameter's value at t = 0
_SPEED = 1  # its change for each unit of t
_BOUND = 2  # the bound that it moves towards
_T_BOUND = 3  # the t of that
_T_TRIAL = 4  # the t to try next
_T_BELOW = 5  # the bracket's inner end, where the cost is below the threshold
_T_ABOVE = 6  # its outer end, or inf
_ROOT_BELOW = 7  # the root of the rise at the inner end
_REOPENED = 8  # 1 once the search has looked past a jump
_FIELDS = 9

_RUNNING, _DONE, _AT_BOUND, _AT_JUMP = range(4)  # the states of a search


class Searches(NamedTuple):
    """Where m searches among k parameters begin, and which way they go."""

    origins: Floats  # of shape (m, k)
    costs: Floats  # at the origins
    directions: Floats  # of shape (m, k): the first guess of the move to each crossing
    moved: Ints  # the place of the parameter that each search moves
    held: Mask  # of shape (m, k): the parameters that are not minimised over


class Crossings(NamedTuple):
    """Where each search ended."""

    points: Floats  # of shape (m, k); the moved parameter is infinite if the cost stays lower
    at_bound: Mask
    at_jump: Mask  # the cost jumps past the threshold, as where the model fails


@kernel
def _begin(
    origins: In2, directions: In2, moved: IntsIn1, limits: In2, table: Out2, states: IntsOut1
) -> None:
    for i in range(len(table)):
        search, j = table[i], moved[i]
        search[_START], search[_SPEED] = origins[i, j], directions[i, j]
        search[_BOUND] = limits[_UPPER if search[_SPEED] > 0 else _LOWER, j]
        search[_T_BOUND] = (search[_BOUND] - search[_START]) / search[_SPEED]
        search[_T_TRIAL], search[_T_ABOVE] = np.minimum(1.0, search[_T_BOUND]), math.inf
        states[i] = _AT_BOUND if search[_T_BOUND] <= 0 else _RUNNING


@kernel
def _trial_starts(
    running: IntsIn1, moved: IntsIn1, table: In2, below: In2, directions: In2, starts: Out2
) -> None:
    """Each running search's next trial, with the other parameters where they are expected."""
    for row in range(len(running)):
        i = running[row]
        search, t = table[i], table[i, _T_TRIAL]
        for j in range(starts.shape[1]):
            starts[row, j] = below[i, j] + (t - search[_T_BELOW]) * directions[i, j]
        if t >= search[_T_BOUND]:
            starts[row, moved[i]] = search[_BOUND]
        else:
            starts[row, moved[i]] = search[_START] + t * search[_SPEED]


@helper
def _next_trial(search: In1, secant: float) -> float:
    """The secant's t if that is safe. Otherwise go farther out, or divide the bracket."""
    t, low, high = search[_T_TRIAL], search[_T_BELOW], search[_T_ABOVE]
    if high == math.inf:
        return min(secant, 4 * t) if secant > low else 4 * t
    if low < secant < high:
        return secant
    return (0.5 if low > 0 else 0.2) * (low + high)


@helper
def _narrow(search: Out1, direction: Out1, root: float, secant: float) -> int:
    """Take a trial into the bracket, and choose the next. Gives the search's state."""
    t, is_below = search[_T_TRIAL], root < 1
    if is_below:
        search[_T_BELOW], search[_ROOT_BELOW] = t, root
    else:
        search[_T_ABOVE] = t
    if is_below and t >= search[_T_BOUND]:
        return _AT_BOUND
    if abs(root - 1) < _CLOSE:
        return _DONE
    has_closed = search[_T_ABOVE] - search[_T_BELOW] < 1e-4 * search[_T_BELOW] + 1e-12
    if not has_closed:
        search[_T_TRIAL] = np.minimum(_next_trial(search, secant), search[_T_BOUND])
        return _RUNNING
    if search[_REOPENED]:
        return _AT_JUMP
    # A jump may only be a poor start's local minimum, so look past it once more.
    search[_T_TRIAL], search[_T_ABOVE], search[_REOPENED] = search[_T_ABOVE], math.inf, 1.0
    for j in range(len(direction)):
        direction[j] = 0.0
    return _RUNNING


@kernel
def _update(
    running: IntsIn1,
    points: In2,
    costs: In1,
    origin_costs: In1,
    threshold: float,
    trusts_secants: bool,
    moved: IntsIn1,
    table: Out2,
    below: Out2,
    directions: Out2,
    ends: Out2,
    states: IntsOut1,
) -> None:
    """Update the running searches from the minima, `points` and `costs`, found at their trials."""
    for row in range(len(running)):
        i = running[row]
        search, t, base = table[i], table[i, _T_TRIAL], origin_costs[i]
        root = math.sqrt(np.maximum(costs[row] - base, 0.0) / (threshold - base))
        span = t - search[_T_BELOW]
        step = (1 - root) * span / (root - search[_ROOT_BELOW])
        is_last = abs(root - 1) < _CLOSE and abs(step) < 0.05 * t
        for j in range(points.shape[1]):
            slope = (points[row, j] - below[i, j]) / span
            ends[i, j] = points[row, j] + (step * slope if is_last else 0.0)
            directions[i, j] = slope if root < 2 else 0.5 * directions[i, j]
            if root < 1:
                below[i, j] = points[row, j]
        secant = t + step if trusts_secants and math.isfinite(step) else math.nan
        states[i] = _narrow(search, directions[i], root, secant)
        if states[i] == _RUNNING and root < 1 and t > _FARTHEST:
            states[i], ends[i, moved[i]] = _DONE, search[_BOUND]


def find_crossings(
    minima: Callable[[Floats, Mask], tuple[Floats, Floats]],
    limits: Floats,
    searches: Searches,
    threshold: float,
) -> Crossings:
    """Run the searches in lockstep, until the profiled cost of each is at the threshold.

    minima(starts, held) gives the lowest points and their costs. `limits` has the lower bounds
    and then the upper ones.
    """
    (count, k), moved = searches.origins.shape, searches.moved
    table, states = np.zeros((count, _FIELDS)), np.empty(count, np.int64)
    below = searches.origins.copy()  # the minimum at each bracket's inner end
    ends, directions = below.copy(), searches.directions.copy()
    _begin(below, directions, moved, limits, table, states)
    written = table, below, directions, ends, states
    for turn in range(_ROUNDS):
        (running,) = (states == _RUNNING).nonzero()
        if not len(running):
            break
        starts = np.empty((len(running), k))
        _trial_starts(running, moved, table, below, directions, starts)
        points, costs = minima(starts, searches.held.take(running, 0))
        trusts_secants = turn % 4 < 3  # or one end of a bracket might never move
        _update(running, points, costs, searches.costs, threshold, trusts_secants, moved, *written)
    else:
        states[states == _RUNNING] = _AT_JUMP
    at_jump = states == _AT_JUMP
    ends[at_jump] = below[at_jump]
    return Crossings(ends.clip(limits[_LOWER], limits[_UPPER]), states == _AT_BOUND, at_jump)
