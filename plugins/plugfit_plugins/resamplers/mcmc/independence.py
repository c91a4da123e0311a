"""The shortcut for a posterior that is nearly Gaussian: about one evaluation to a draw."""

import numpy as np

from plugfit.kernels import Floats

from ...kit.chains import moves
from ...kit.chains.chain import Chain
from ...kit.chains.posterior import Posterior, Walkers
from ...kit.chains.proposal import StudentMixture
from ...kit.chains.space import Space, axes_of

_BLOCK = 8192  # proposals, which fit the cache
_HEAVY, _HEAVY_SHARE = 20, 0.003  # times the mean weight; the probability that may lie there
# Of importance sampling in each trial. The fit's own Gaussian must do well, as adapting is cheap.
_LEAST_EFFICIENCIES = (0.7, 0.3, 0.3)


class IndependenceChain(Chain):
    """Independence Metropolis–Hastings alone, from a t distribution with this centre and axes.

    Such a chain can look converged while it misses a tail that its proposal seldom reaches. The
    proposals' importance weights show that: they grow without limit along the tail.
    """

    name = "mcmc (independence moves)"
    checks_tails = True

    def __init__(self, posterior: Posterior, centre: Floats, axes: Floats) -> None:
        super().__init__(posterior)
        self._space = Space(posterior, centre)
        core = StudentMixture.single(centre, axes, 20 + 6 * posterior.k)
        self._proposal = core.defensive(centre, axes, share=0.05)
        self._log_mean_weight = 0.0
        self._total_weight = self._heavy_weight = 0.0

    @classmethod
    def if_suitable(
        cls, posterior: Posterior, chains: int, rng: np.random.Generator
    ) -> "tuple[IndependenceChain, Walkers] | None":
        """The chain and its starts, if the fit's Gaussian, adapted or not, is close enough."""
        k, centre, axes = posterior.k, posterior.centre, posterior.axes
        count = 1000 + 50 * k if posterior.is_cheap else 200 + 20 * k
        for least_efficiency in _LEAST_EFFICIENCIES:
            chain = cls(posterior, centre, axes)
            tried, weights = chain._trial(int(min(count, posterior.budget / 8)) + 1, rng)
            ess = float(1 / (weights @ weights))
            efficiency, heaviest = ess / len(weights), weights.max() * len(weights)
            if heaviest < _HEAVY / 2 and efficiency > least_efficiency:
                # A chain waits at a point for about as many steps as its weight.
                chain.autocorrelation_time = max(2 / efficiency - 1, heaviest / 2)
                starts = rng.choice(len(weights), chains, p=weights)
                return chain, Walkers(tried.points[starts], tried.costs[starts])
            if not ess > 5 * k + 10:  # too few to estimate a covariance from
                return None
            centre = centre + weights @ (tried.points - centre)
            axes = axes_of((tried.points - centre) * np.sqrt(weights)[:, None])
            if not axes.diagonal().all():
                return None
            count *= 2
        return None

    def _trial(self, count: int, rng: np.random.Generator) -> tuple[Walkers, Floats]:
        """Draws from the proposal, and their importance weights, which sum to 1."""
        tried = self.posterior.at(self._proposal.draw(count, rng))
        logs = self.posterior.log_density(tried.costs) - self._proposal.log_density(tried.points)
        weights = np.exp(logs - logs.max())
        self._log_mean_weight = logs.max() + np.log(weights.mean())
        return tried, weights / weights.sum()

    def run(
        self, walkers: Walkers, length: int, thin: int, rng: np.random.Generator, limit: float
    ) -> tuple[Walkers, Walkers]:
        chains, blocks = len(walkers.costs), list[Walkers]()
        while length and (not blocks or self.posterior.spent < limit):
            affordable = min(_BLOCK, limit - self.posterior.spent) // (chains * thin)
            count = int(min(length, max(affordable, 1)))
            length -= count
            path, log_weights = moves.independence_steps(
                self._space, self._proposal, walkers, count * thin, rng
            )
            weights = np.exp(np.minimum(log_weights - self._log_mean_weight, 100))
            self._total_weight += weights.sum()
            self._heavy_weight += weights[weights > _HEAVY].sum()
            blocks.append(Walkers(path.points[thin - 1 :: thin], path.costs[thin - 1 :: thin]))
            walkers = Walkers(path.points[-1], path.costs[-1])
        return walkers, Walkers(*map(np.concatenate, zip(*blocks, strict=True)))

    def doubts(self) -> list[str]:
        if self._heavy_weight <= _HEAVY_SHARE * self._total_weight:
            return []
        return [
            "The posterior has a tail that these chains seldom reach. Sample again with "
            '{"name": "mcmc", "shortcut": False}.'
        ]
