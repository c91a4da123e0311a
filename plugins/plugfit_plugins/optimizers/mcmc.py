"""Markov chains as a way to search: map the space, and descend from the best points."""

from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import options
from ..kit.chains.posterior import Posterior
from ..kit.chains.proposal import StudentMixture
from ..kit.chains.tempering import TemperedChain
from ..kit.search import Search, local_strategy, spread_option

_TEMPERATURES = 8


@attrs.frozen
class McmcSearch:
    """Sends tempered chains over exp(−cost/2T), and descends from the lowest points they reach.

    The coldest chains' points and costs are kept in `result.details["chain"]`. They show where the
    cost is low, but are not checked for convergence: for errors use `result.resample("mcmc")`.

    Options:
        temperature: T, in units of the cost. By default it is the rise that one error is worth, or
            a small part of the cost's range over the region if that is more.
        evaluations: how many the chains may spend: 20,000 for each parameter, or 3000 on the Python
            engine.
        spread, polish: as for `genetic`.
    """

    temperature: float | None = options.positive(None)
    evaluations: int | None = options.whole(None)
    spread: float = spread_option()
    polish: Any = attrs.field(default=True, converter=local_strategy)

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        """Survey the region, descend, and then run the chains if the budget leaves room."""
        search = Search(problem, rng, self.polish, self.spread)
        points, costs = search.survey(50 * search.k)
        search.polish(np.vstack([problem.starts, points[costs.argsort()[:2]]]))
        wanted = self.evaluations or search.k * (20_000 if problem.compiled else 3000)
        # A chain looks at its budget only between sweeps.
        budget = min(wanted, search.room // 2)
        if search.room > 1000 + 300 * search.k and np.isfinite(costs).any():
            search.polish(self._explore(search, points, costs, budget))
        search.restore_signs()
        return search.finish(f"{search.spent:,} evaluations")

    def _explore(self, search: Search, points: Floats, costs: Floats, budget: int) -> Floats:
        """The points to descend from, from chains that roam as far as the surveyed `points` do."""
        problem, rng = search.problem.restart(search.minima.best), search.rng
        lowest = problem.cost(problem.start)
        excess = np.quantile(costs[np.isfinite(costs)], 0.25) - lowest
        unit = self.temperature or max(problem.unit(lowest), 1e-3 * excess / search.k) or 1.0
        posterior = Posterior(
            problem,
            lambda costs: (costs - lowest) / unit,
            lambda costs: np.full_like(costs, 1 / unit),
            budget,
        )
        low, middle, high = np.quantile(points, [0.1, 0.5, 0.9], axis=0)
        widths = np.maximum((high - low) / 2.5, posterior.errors)
        reference = StudentMixture.single(middle, np.diag(widths), 4)
        chain = TemperedChain(posterior, _TEMPERATURES, reference)
        walkers = chain.warm_up(chain.starts(16 if problem.compiled else 4, rng), rng)
        walkers, draws = chain.run(walkers, budget, 1, rng, budget)
        drawn, drawn_costs = draws.points.reshape(-1, search.k), draws.costs.ravel()
        problem.keep("chain", {"points": drawn, "costs": drawn_costs})
        # A warmer chain may stand on the slope of a deeper basin.
        lowest_of_each = walkers.points[np.arange(_TEMPERATURES), walkers.costs.argmin(axis=1)]
        return np.vstack([drawn[drawn_costs.argmin()], lowest_of_each])


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"mcmc": McmcSearch}
