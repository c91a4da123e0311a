"""Nonlinear conjugate gradients, by the formula of Polak and Ribière.

Each direction is steepest descent plus β times the last one, and β = 0 restarts it wherever that
would not lead downhill. See Nocedal and Wright (2006), "Numerical Optimization", chapter 5.
"""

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
        """The minimum that the start descends to."""
        steps = self.steps or 1000 * (len(problem.names) + 1)
        return until_converged(problem, _search, self.tolerance, steps)


def _search(problem: pf.Problem, stop: Stop) -> Floats:
    point = line_search.first_point(problem)
    direction = downhill = line_search.steepest(problem, point)
    length = line_search.first_length(problem, direction)
    while stop.allows_step():
        negligible = stop.negligible(point.cost)
        # Directions stay conjugate only if the line searches are nearly exact.
        found = line_search.wolfe(
            problem,
            point,
            direction,
            length,
            0.01 * negligible,
            flatness=0.2,
            strong=True,
            aim=0.01,
        )
        if found is None:
            if direction is downhill:
                break
            direction, length = downhill, line_search.first_length(problem, downhill)
            continue
        if stop.has_stalled(found.cost, window=3):
            return found.x
        steepness, downhill = downhill.dot(point.gradient), line_search.steepest(problem, found)
        beta = downhill.dot(found.gradient - point.gradient) / steepness
        direction = line_search.unblocked(problem, found.x, downhill + beta * direction)
        if not (beta > 0 and direction.dot(found.gradient) < 0):
            direction = downhill
        reach = np.abs((found.x - point.x) / problem.scale).max()
        length = line_search.first_length(
            problem,
            direction,
            2 * (found.cost - point.cost) / direction.dot(found.gradient),
            2 * reach,
        )
        point = found
    return point.x


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"cg": ConjugateGradient}
