"""The short way, for a posterior that is nearly Gaussian: about one evaluation to a draw."""

import numpy as np

from plugfit.kernels import Floats

from ...kit.chains import moves
from ...kit.chains.chain import Chain
from ...kit.chains.posterior import Posterior, Walkers
from ...kit.chains.proposal import Mixture
from ...kit.chains.space import Space, axes_of

_BLOCK = 8192  # proposals, which fit the cache
_HEAVY, _HEAVY_SHARE = 20, 0.003  # times the mean weight; the probability that may lie there


class Direct(Chain):
    """Independence Metropolis–Hastings alone.

    Such a chain can look converged while it misses a tail that its proposal seldom reaches. The
    proposals' importance weights show that: they grow without limit along the tail.
    """

    name = "mcmc (independence moves)"
    checks_tails = True

    def __init__(self, posterior: Posterior, centre: Floats, axes: Floats) -> None:
        super().__init__(posterior)
        self._space = Space(posterior, centre)
        core = Mixture.single(centre, axes, 20 + 6 * posterior.k)
        self._proposal = core.guarded(centre, axes, 0.05)
        self._level = self._total = self._heavy = 0.0

    @classmethod
    def tried(
        cls, posterior: Posterior, chains: int, rng: np.random.Generator
    ) -> "tuple[Direct, Walkers] | None":
        """The chain and its starts, if the fit's Gaussian, adapted or not, is close enough."""
        k, centre, axes = posterior.k, posterior.centre, posterior.axes
        count = 1000 + 50 * k if posterior.is_cheap else 200 + 20 * k
        for attempts_left in reversed(range(3)):
            chain = cls(posterior, centre, axes)
            tried = posterior.at(
                chain._proposal.draw(int(min(count, posterior.budget / 8)) + 1, rng)
            )
            logs = posterior.heights(tried.costs) - chain._proposal.heights(tried.points)
            weights = np.exp(logs - logs.max())
            chain._level = logs.max() + np.log(weights.mean())
            weights /= weights.sum()
            effective = 1 / (weights @ weights)
            efficiency = effective / len(weights)
            heaviest = weights.max() * len(weights)
            if heaviest < _HEAVY / 2 and efficiency > (0.7 if attempts_left == 2 else 0.3):
                # A chain waits at a point for about as many steps as its weight.
                chain.time = max(2 / efficiency - 1, heaviest / 2)
                starts = rng.choice(len(weights), chains, p=weights)
                return chain, Walkers(tried.points[starts], tried.costs[starts])
            if not effective > 5 * k + 10:
                return None
            centre = centre + weights @ (tried.points - centre)
            axes = axes_of((tried.points - centre) * np.sqrt(weights)[:, None])
            if not axes.diagonal().all():
                return None
            count *= 2
        return None

    def run(
        self, walkers: Walkers, length: int, thin: int, rng: np.random.Generator, limit: float
    ) -> tuple[Walkers, Walkers]:
        chains, blocks = len(walkers.costs), list[Walkers]()
        while length and (not blocks or self.posterior.spent < limit):
            affordable = min(_BLOCK, limit - self.posterior.spent) // (chains * thin)
            length -= (count := int(min(length, max(affordable, 1))))
            path, logs = moves.leap(self._space, self._proposal, walkers, count * thin, rng)
            weights = np.exp(np.minimum(logs - self._level, 100))
            self._total += weights.sum()
            self._heavy += weights[weights > _HEAVY].sum()
            blocks.append(Walkers(path.points[thin - 1 :: thin], path.costs[thin - 1 :: thin]))
            walkers = Walkers(path.points[-1], path.costs[-1])
        return walkers, Walkers(*map(np.concatenate, zip(*blocks, strict=True)))

    def doubts(self) -> list[str]:
        if self._heavy <= _HEAVY_SHARE * self._total:
            return []
        return [
            "The posterior has a tail that these chains seldom reach. Sample again with "
            '{"name": "mcmc", "shortcut": False}.'
        ]
