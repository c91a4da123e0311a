"""Nonlinear conjugate gradients, by the formula of Polak and Ribière."""

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import line_search, options
from ..kit.stopping import Stop, until_converged


@attrs.frozen
class ConjugateGradient:
    """Mixes each downhill direction with the last, and stores no matrix. For smooth costs of many
    parameters that are not strongly correlated; otherwise `bfgs` needs fewer evaluations.

    Options:
        tolerance: stop this many errors from the minimum.
        steps: give up after this many line searches; 1000·(k + 1) by default.
    """

    tolerance: float = options.positive(2e-3)
    steps: int | None = options.whole(None)

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        steps = self.steps or 1000 * (len(problem.names) + 1)
        return until_converged(problem, _search, self.tolerance, steps)


def _search(problem: pf.Problem, stop: Stop) -> Floats:
    point = line_search.first_point(problem)
    way = downhill = line_search.steepest(problem, point)
    length = line_search.first_length(problem, way)
    while stop.allows_step():
        negligible = stop.negligible(point.cost)
        found = line_search.wolfe(
            problem, point, way, length, 0.01 * negligible, 0.2, strong=True, aim=0.01
        )
        if found is None:
            if way is downhill:
                break
            way, length = downhill, line_search.first_length(problem, downhill)
            continue
        if stop.has_stalled(found.cost, 3):
            return found.x
        steepness, downhill = downhill.dot(point.gradient), line_search.steepest(problem, found)
        share = downhill.dot(found.gradient - point.gradient) / steepness
        way = line_search.unblocked(problem, found.x, downhill + share * way)
        if not (share > 0 and way.dot(found.gradient) < 0):
            way = downhill
        reach = np.abs((found.x - point.x) / problem.scale).max()
        length = line_search.first_length(
            problem, way, 2 * (found.cost - point.cost) / way.dot(found.gradient), 2 * reach
        )
        point = found
    return point.x


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"cg": ConjugateGradient}
