"""When a local search stops, and when it has to start again."""

import collections
import math
from collections.abc import Callable

import numpy as np

import plugfit as pf
from plugfit.kernels import EPSILON, Floats

from . import line_search

_ATTEMPTS = 30  # restarts of a search, and Newton steps after it
_CONVERGED = 0.01  # errors, as in the core's verdict
_DIGITS, _ZERO = 1e-4, 1e-11  # shares of a value, and of its start
_COARSE = 1e4  # units: a tolerance that was measured by more says nothing of the end point
_RESERVE = 100  # evaluations: a converged fit must not run out of them for more digits


class Stop:
    """The stopping rule, in errors of the parameters and so in no one's units.

    Attributes:
        steps: those that are left. A search asks `allows_step` before each.
    """

    def __init__(self, problem: pf.Problem, tolerance: float, steps: int) -> None:
        self._problem, self._share, self.steps = problem, tolerance**2, steps
        self._ceiling = math.inf
        self._costs: collections.deque[float] = collections.deque()

    def negligible(self, cost: float) -> float:
        """A fall from this cost that is within the tolerance, or lost in rounding."""
        wanted = min(self._share * self._problem.resolution(cost), self._ceiling)
        return wanted + 4 * EPSILON * abs(cost)

    def allows_step(self) -> bool:
        """Use up one step. False if none was left."""
        self.steps -= 1
        return self.steps >= 0

    def has_stalled(self, cost: float, window: int) -> bool:
        """Takes the cost after each step: whether the latest `window` steps gained nothing."""
        self._costs.append(cost)
        if len(self._costs) <= window:
            return False
        return self._costs.popleft() - cost <= self.negligible(cost)

    def renew(self, unit: float) -> None:
        """Begin another attempt, at a place where one error is worth `unit`."""
        self._ceiling = min(self._ceiling / 10, self._share * unit)
        self._costs.clear()


LocalSearch = Callable[[pf.Problem, Stop], Floats]  # from the problem's start to its best point


def until_converged(
    problem: pf.Problem, search: LocalSearch, tolerance: float, steps: int
) -> Floats:
    """Run a search, and again from its end for as long as the verdict is bad and that helps.

    This is what mends a collapsed simplex, a stale Hessian, coarse differences and a saddle.
    `tolerance` is in errors, and `steps` limits all the runs together.
    """
    stop, here, last_cost = Stop(problem, tolerance, steps), problem, math.inf
    for attempt in range(_ATTEMPTS):
        x = search(here, stop)
        if stop.steps < 0:
            break
        verdicts = problem.judge(x[None])
        cost, unit = verdicts.costs.item(), verdicts.units.item()
        is_near = verdicts.distances.item() ** 2 <= tolerance**2 * unit
        if verdicts.converged.item():
            # The search may have measured its tolerance far away, by a much coarser unit.
            if is_near or attempt or problem.resolution(cost) <= _COARSE * unit:
                break
        elif not math.isfinite(cost) or (is_near and tolerance > _CONVERGED):
            break
        stop.renew(unit)
        if last_cost - cost <= _CONVERGED**2 * unit or (is_near and not attempt):
            direction = _downhill(verdicts)
            x, lower, _ = line_search.brent(problem, x, cost, direction, stop.negligible(cost))
            if attempt and cost - lower <= stop.negligible(cost):
                break
        if attempt or not verdicts.converged.item():
            problem.sharpen()
        here, last_cost = problem.restart(x), cost
    return x if tolerance > _CONVERGED else to_own_digits(problem, x)


def to_own_digits(problem: pf.Problem, x: Floats) -> Floats:
    """Follow the verdict's Newton steps until values far below their start are right to 4 digits.

    A bare cost has no errors, so its tolerance is a share of the start, and may exceed the answer.
    """
    if problem.unit(1.0) or not (verdicts := problem.judge(x[None])).converged.item():
        return x
    if problem.remaining > _RESERVE and problem.cost(np.zeros_like(x)) < verdicts.costs.item():
        if problem.judge(np.zeros((1, len(x)))).converged.item():  # where no value has digits
            return np.zeros_like(x)
    settled = x
    for _ in range(_ATTEMPTS):
        direction, cost = _downhill(verdicts), verdicts.costs.item()
        if problem.remaining < _RESERVE or (
            x is settled and not _lacks_digits(problem, verdicts, direction)
        ):
            break
        x, lower, _ = line_search.brent(
            problem, x, cost, direction, 1e-3 * verdicts.distances.item() ** 2
        )
        if not lower < cost:
            break
        if (verdicts := problem.judge(x[None])).converged.item():
            settled = x
    return settled


def _downhill(verdicts: pf.Verdicts) -> Floats:
    """The verdict's Newton step, or its way out of a saddle."""
    return np.nan_to_num(verdicts.directions[0], posinf=0, neginf=0)


def _lacks_digits(problem: pf.Problem, verdicts: pf.Verdicts, direction: Floats) -> bool:
    """Whether the step changes a value that is far below its start, yet is not zero."""
    aim, sizes = line_search.inside(problem, verdicts.points[0] + direction), np.abs(problem.start)
    values = np.abs(aim)
    is_loose = np.abs(direction) > _DIGITS * values
    is_dwarfed = (_ZERO * sizes < values) & (values < 0.1 * np.minimum(verdicts.widths[0], sizes))
    if not np.any(is_loose & is_dwarfed):
        return False
    at_zero = problem.cost(np.where(is_loose, 0.0, aim))  # which has no digits to find
    return bool(at_zero >= min(problem.cost(aim), verdicts.costs.item()))
