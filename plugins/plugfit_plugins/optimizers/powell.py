"""Powell's method of conjugate directions.

A round minimises along each of k directions, and its whole move then replaces one of them. See
Powell (1964), "An efficient method for finding the minimum of a function of several variables
without calculating derivatives".
"""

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
        """The minimum that the start descends to."""
        steps = self.steps or 200 * (len(problem.names) + 1)
        return until_converged(problem, self._search, self.tolerance, steps)

    def _search(self, problem: pf.Problem, stop: Stop) -> Floats:
        x, directions = problem.start, list(np.diag(problem.scale))
        cost = problem.cost(x)
        while stop.allows_step():
            origin, base, falls = x, cost, []
            negligible = 0.01 * stop.negligible(cost)
            for place, direction in enumerate(directions):
                x, lower, length = line_search.brent(problem, x, cost, direction, negligible)
                directions[place] = direction * max(abs(length), 0.1)
                falls.append(cost - lower)
                cost = lower
            if base - cost <= stop.negligible(cost):
                break
            if self.update and len(directions) > 1:
                direction = x - origin
                x, cost, _ = line_search.brent(problem, x, cost, direction, negligible)
                # The direction that did the most is the one that the new one nearly repeats.
                del directions[falls.index(max(falls))]
                directions.append(direction)
        return x


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"powell": Powell}
