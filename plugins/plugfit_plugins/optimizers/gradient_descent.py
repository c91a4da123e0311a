"""Steepest descent, with a fixed, scheduled or searched length of step."""

from collections.abc import Callable

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import line_search, options
from ..kit.stopping import Stop, until_converged


def _is_rate(value: object) -> bool:
    return callable(value) or (options.is_number(value) and value > 0)  # type: ignore[operator]


@attrs.frozen
class GradientDescent:
    """Steps straight downhill, so it zig-zags along valleys. For teaching and as a baseline:
    `cg` and `bfgs` use the same gradients far better.

    Options:
        rate: the step, as a share of the one that would be exact for each parameter alone at the
            start; or a function that gives it from the step's number (0, 1, ...). It is halved for
            good when a step goes uphill. By default a line search finds it, from the guess of
            Barzilai and Borwein.
        tolerance: stop this many errors from the minimum.
        steps: give up after this many steps; 3000·(k + 1) by default.
    """

    rate: float | Callable[[int], float] | None = options.checked(  # noqa: RUF009
        None, _is_rate, "a positive number or a function of the step's number"
    )
    tolerance: float = options.positive(1e-4)
    steps: int | None = options.whole(None)

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        """The minimum that the start descends to."""
        steps = self.steps or 3000 * (len(problem.names) + 1)
        if self.rate is None:
            return until_converged(problem, _searched, self.tolerance, steps)
        return self._scheduled(problem, Stop(problem, self.tolerance, steps))

    def _scheduled(self, problem: pf.Problem, stop: Stop) -> Floats:
        """Take steps of the stated rate."""
        point, backoff, number = line_search.first_point(problem), 1.0, 0
        while stop.allows_step():
            rate = self.rate(number) if callable(self.rate) else self.rate
            if rate is None or not (options.is_number(rate) and rate > 0):
                raise pf.InputError(f"The rate for step {number} is {rate!r}. Give a positive one.")
            step = backoff * rate * line_search.steepest(problem, point)
            if not -step.dot(point.gradient) > 1e-3 * stop.negligible(point.cost):
                break
            x = line_search.inside(problem, point.x + step)
            cost, gradient = problem.cost_and_gradient(x)
            if cost < point.cost and np.isfinite(gradient).all():
                point, number = line_search.Point(x, cost, gradient), number + 1
            else:
                backoff /= 2
        return point.x


def _searched(problem: pf.Problem, stop: Stop) -> Floats:
    """Take steps by line searches, each begun at the length of Barzilai and Borwein."""
    point = line_search.first_point(problem)
    direction = line_search.steepest(problem, point)
    length = line_search.first_length(problem, direction)
    while stop.allows_step():
        found = line_search.wolfe(
            problem, point, direction, length, 0.01 * stop.negligible(point.cost)
        )
        if found is None:
            break
        step, change = found.x - point.x, found.gradient - point.gradient
        point, direction = found, line_search.steepest(problem, found)
        if stop.has_stalled(point.cost, window=20):
            break
        if (curvature := step.dot(change)) > 0:
            length = curvature / change.dot(problem.inverse_curvatures * change)
    return point.x


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"gradient-descent": GradientDescent}
