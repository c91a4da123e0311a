"""Powell's (1964) method of conjugate directions."""

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import line_search, options
from ..kit.stopping import Stop, until_converged


@attrs.frozen
class Powell:
    """Minimises along one direction after another, and learns directions that follow the valleys.
    For a smooth cost whose derivatives cannot be trusted; with kinks, prefer `simplex`.

    Options:
        update: whether to learn directions. Without it, this is coordinate descent.
        tolerance: stop this many errors from the minimum.
        steps: give up after this many rounds of all the directions; 200·(k + 1) by default.
    """

    update: bool = options.switch(True)
    tolerance: float = options.positive(1e-3)
    steps: int | None = options.whole(None)

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        steps = self.steps or 200 * (len(problem.names) + 1)
        return until_converged(problem, self._search, self.tolerance, steps)

    def _search(self, problem: pf.Problem, stop: Stop) -> Floats:
        x, ways = problem.start, list(np.diag(problem.scale))
        cost = problem.cost(x)
        while stop.allows_step():
            origin, base, falls = x, cost, []
            negligible = 0.01 * stop.negligible(cost)
            for place, way in enumerate(ways):
                x, lower, length = line_search.brent(problem, x, cost, way, negligible)
                ways[place] = way * max(abs(length), 0.1)
                falls.append(cost - lower)
                cost = lower
            if base - cost <= stop.negligible(cost):
                break
            if self.update and len(ways) > 1:
                way = x - origin
                x, cost, _ = line_search.brent(problem, x, cost, way, negligible)
                # The direction that did the most is the one that the new one nearly repeats.
                del ways[falls.index(max(falls))]
                ways.append(way)
        return x


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"powell": Powell}
