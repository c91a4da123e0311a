"""The simplex of Nelder and Mead, with Gao and Han's coefficients for many parameters."""

import bisect

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import EPSILON, Floats

from ..kit import options
from ..kit.line_search import inside
from ..kit.stopping import Stop, until_converged


@attrs.frozen
class Simplex:
    """Tumbles k + 1 points downhill, and only ever compares their costs. For kinks, jumps and
    noise in up to about ten parameters, and as a first stage for `newton` from a poor start.

    Options:
        size: of the first simplex, in natural steps (`problem.scale`).
        tolerance: stop this many errors from the minimum.
        steps: give up after this many moves; 1000·k² by default.
    """

    size: float = options.positive(4.0)
    tolerance: float = options.positive(2e-3)
    steps: int | None = options.whole(None)

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        steps = self.steps or 1000 * len(problem.names) ** 2
        return until_converged(problem, self._search, self.tolerance, steps)

    def _search(self, problem: pf.Problem, stop: Stop) -> Floats:
        start, edges = problem.start, self.size * problem.scale
        has_room = problem.upper - start >= np.minimum(edges, start - problem.lower)
        corners = np.vstack([start, start + np.diag(np.where(has_room, edges, -edges))])
        return _tumble(problem, inside(problem, corners), stop)


def _tumble(problem: pf.Problem, corners: Floats, stop: Stop) -> Floats:
    k = corners.shape[1]
    n = max(k, 2)
    expansion, contraction, shrinkage = 1 + 2 / n, 0.75 - 0.5 / n, 1 - 1 / n
    ranked = sorted(zip(problem.costs(corners).tolist(), range(k + 1), strict=True))
    shares, least_size = np.full(k + 1, 1 / k), 1e-14 * np.ptp(corners, axis=0)
    while stop.allows_step():
        (least, best), (most, worst) = ranked[0], ranked[-1]
        if most - least <= stop.negligible(least):
            break
        way = shares.dot(corners - corners[worst])  # to the centre of the others
        centre = corners[worst] + way
        cost = problem.cost(x := inside(problem, centre + way))
        if cost < least:
            further = inside(problem, centre + expansion * way)
            if (further_cost := problem.cost(further)) < cost:
                x, cost = further, further_cost
        elif cost >= ranked[-2][0]:
            limit = min(cost, most)
            x = inside(problem, centre + (contraction if cost < most else -contraction) * way)
            if not (cost := problem.cost(x)) < limit:
                edges = corners - corners[best]
                if np.all(np.abs(edges) <= least_size + 4 * EPSILON * k * np.abs(corners[best])):
                    break
                corners = corners[best] + shrinkage * edges
                ranked = sorted(zip(problem.costs(corners).tolist(), range(k + 1), strict=True))
                continue
        corners[worst] = x
        ranked.pop()
        bisect.insort(ranked, (cost, worst))
    return corners[ranked[0][1]].copy()


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"simplex": Simplex}
