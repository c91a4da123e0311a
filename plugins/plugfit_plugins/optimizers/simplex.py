"""The simplex of Nelder and Mead (1965), with Gao and Han's (2012) coefficients for large k.

The worst of k + 1 vertices is reflected through the centroid of the others. That move is expanded
if it gives the best point so far, and contracted if it gives the worst. If that fails too, the
whole simplex shrinks towards its best vertex.
"""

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
        """The minimum that the start descends to."""
        steps = self.steps or 1000 * len(problem.names) ** 2
        return until_converged(problem, self._search, self.tolerance, steps)

    def _search(self, problem: pf.Problem, stop: Stop) -> Floats:
        start, edges = problem.start, self.size * problem.scale
        has_room = problem.upper - start >= np.minimum(edges, start - problem.lower)
        vertices = np.vstack([start, start + np.diag(np.where(has_room, edges, -edges))])
        return _nelder_mead(problem, inside(problem, vertices), stop)


def _nelder_mead(problem: pf.Problem, vertices: Floats, stop: Stop) -> Floats:
    k = vertices.shape[1]
    n = max(k, 2)
    expansion, contraction, shrinkage = 1 + 2 / n, 0.75 - 0.5 / n, 1 - 1 / n
    ranked = sorted(zip(problem.costs(vertices).tolist(), range(k + 1), strict=True))
    shares, least_size = np.full(k + 1, 1 / k), 1e-14 * np.ptp(vertices, axis=0)
    while stop.allows_step():
        (least, best), (next_most, _), (most, worst) = ranked[0], ranked[-2], ranked[-1]
        if most - least <= stop.negligible(least):
            break
        direction = shares.dot(vertices - vertices[worst])  # to the centroid of the others
        centroid = vertices[worst] + direction
        x = inside(problem, centroid + direction)  # reflect
        cost = problem.cost(x)
        if cost < least:  # expand
            further = inside(problem, centroid + expansion * direction)
            if (further_cost := problem.cost(further)) < cost:
                x, cost = further, further_cost
        elif cost >= next_most:  # contract
            limit = min(cost, most)
            x = inside(
                problem, centroid + (contraction if cost < most else -contraction) * direction
            )
            if not (cost := problem.cost(x)) < limit:  # shrink
                edges = vertices - vertices[best]
                if np.all(np.abs(edges) <= least_size + 4 * EPSILON * k * np.abs(vertices[best])):
                    break
                vertices = vertices[best] + shrinkage * edges
                ranked = sorted(zip(problem.costs(vertices).tolist(), range(k + 1), strict=True))
                continue
        vertices[worst] = x
        ranked.pop()
        bisect.insort(ranked, (cost, worst))
    _, best = ranked[0]
    return vertices[best].copy()


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"simplex": Simplex}
