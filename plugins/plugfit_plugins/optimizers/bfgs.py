"""The quasi-Newton method of Broyden, Fletcher, Goldfarb and Shanno."""

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import line_search, options
from ..kit.stopping import Stop, until_converged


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
        way = np.where(held, 0.0, -inverse.dot(np.where(held, 0.0, point.gradient)))
        if not (pressed := line_search.blocked(problem, point.x, way) & ~held).any():
            return way


def _search(problem: pf.Problem, stop: Stop) -> Floats:
    point, inverse = line_search.first_point(problem), np.diag(problem.inverse_curvatures)
    fall, aim = np.inf, np.inf if problem.compiled else 0.2
    way = _direction(problem, point, inverse)
    length = line_search.first_length(problem, way)
    while stop.allows_step():
        negligible = stop.negligible(point.cost)
        if -point.gradient.dot(way) <= negligible and fall <= 1e5 * negligible:
            last = line_search.inside(problem, point.x + way)  # which needs no gradient
            return last if problem.cost(last) <= point.cost else point.x
        found = line_search.wolfe(problem, point, way, length, negligible, aim=aim)
        if found is None:
            break
        step, change = found.x - point.x, found.gradient - point.gradient
        point, fall, length = found, point.cost - found.cost, 1.0
        if stop.has_stalled(point.cost, len(step) + 2):
            break
        if (bend := step.dot(change)) > 0:
            change /= bend
            expected = inverse.dot(change)
            # Too short a step mends itself far more slowly than too long a one.
            if 0 < (share := bend * change.dot(expected)) < 1:
                inverse /= share
                expected /= share
            half = (0.5 * (1 / bend + change.dot(expected)) * step - expected)[:, None] * step
            inverse += half + half.T
        way = _direction(problem, point, inverse)
    return point.x


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"bfgs": BFGS}
