"""The quasi-Newton method of Broyden, Fletcher, Goldfarb and Shanno.

Each step is Newton's on an estimate of the inverse Hessian, with a line search. The estimate is
then updated to explain the change in the gradient. See Nocedal and Wright (2006), "Numerical
Optimization", chapter 6.
"""

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import line_search, options
from ..kit.stopping import Stop, until_converged

_SMALL_FALL = 1e5  # negligible falls: after a larger one the estimate is not trusted to say stop
_PYTHON_AIM = 0.2  # a gradient takes k calls there, so a better length is found first; see `wolfe`


@attrs.frozen
class BFGS:
    """Learns the curvature from successive gradients. The first choice for a cost that runs as
    Python, where a Hessian is dear; it also gets through most kinks.

    Options:
        tolerance: stop this many errors from the minimum.
        steps: give up after this many line searches; 200·(k + 1) by default.
    """

    tolerance: float = options.positive(1e-3)
    steps: int | None = options.whole(None)

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        """The minimum that the start descends to."""
        steps = self.steps or 200 * (len(problem.names) + 1)
        return until_converged(problem, _search, self.tolerance, steps)


def _direction(problem: pf.Problem, point: line_search.Point, inverse: Floats) -> Floats:
    """Newton's step, for the parameters that no bound holds."""
    if not problem.is_bounded:
        return -inverse.dot(point.gradient)
    held = np.zeros(len(inverse), bool)
    pressed = line_search.blocked(problem, point.x, -point.gradient)
    while True:
        for j in np.flatnonzero(pressed):
            inverse = inverse - np.outer(inverse[j], inverse[j] / inverse[j, j])
            held[j] = True
        direction = np.where(held, 0.0, -inverse.dot(np.where(held, 0.0, point.gradient)))
        if not (pressed := line_search.blocked(problem, point.x, direction) & ~held).any():
            return direction


def _update(inverse: Floats, step: Floats, change: Floats) -> None:
    """The BFGS update, in place: the inverse Hessian then takes the gradient's change to the step.

    It is skipped where the cost curves downwards, so that the estimate stays positive definite.
    """
    if not (curvature := step.dot(change)) > 0:
        return
    change = change / curvature
    expected = inverse.dot(change)
    # Too short a step mends itself far more slowly than too long a one, so scale the estimate up.
    if 0 < (share := curvature * change.dot(expected)) < 1:
        inverse /= share
        expected /= share
    half = (0.5 * (1 / curvature + change.dot(expected)) * step - expected)[:, None] * step
    inverse += half + half.T


def _search(problem: pf.Problem, stop: Stop) -> Floats:
    point, inverse = line_search.first_point(problem), np.diag(problem.inverse_curvatures)
    fall, aim = np.inf, np.inf if problem.compiled else _PYTHON_AIM
    direction = _direction(problem, point, inverse)
    length = line_search.first_length(problem, direction)
    while stop.allows_step():
        negligible = stop.negligible(point.cost)
        if -point.gradient.dot(direction) <= negligible and fall <= _SMALL_FALL * negligible:
            last = line_search.inside(problem, point.x + direction)  # which needs no gradient
            return last if problem.cost(last) <= point.cost else point.x
        found = line_search.wolfe(problem, point, direction, length, negligible, aim=aim)
        if found is None:
            break
        step, change = found.x - point.x, found.gradient - point.gradient
        point, fall, length = found, point.cost - found.cost, 1.0
        if stop.has_stalled(point.cost, len(step) + 2):
            break
        _update(inverse, step, change)
        direction = _direction(problem, point, inverse)
    return point.x


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"bfgs": BFGS}
