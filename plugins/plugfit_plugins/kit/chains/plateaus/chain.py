"""Chains that jump between a mode and a plateau, and so give each its right weight."""

import math
from collections.abc import Sequence

import numpy as np

from .. import moves
from ..chain import Chain
from ..posterior import Posterior, Walkers
from ..ridges.chain import RidgeChain
from ..ridges.ridge import Ridge
from ..space import Space
from .plateau import Plateau

_JUMPS = 4  # in a sweep


class PlateauChain(Chain):
    """A sweep proposes points from the whole of the mode and the plateau. Where those imitate the
    posterior poorly, a random step and a new value of one loose parameter keep the chains moving.
    Jumps along any `ridges` follow.
    """

    name = "mcmc (jumps to a plateau)"

    def __init__(self, posterior: Posterior, plateau: Plateau, ridges: Sequence[Ridge]) -> None:
        super().__init__(posterior)
        self._plateau, self._space = plateau, Space(posterior, posterior.centre)
        self._on_ridges = RidgeChain(posterior, ridges) if ridges else None

    def sweep(self, walkers: Walkers, count: int, rng: np.random.Generator) -> Walkers:
        for _ in range(count):
            path, _ = moves.independence_steps(self._space, self._plateau, walkers, _JUMPS, rng)
            walkers = self._one_redrawn(Walkers(path.points[-1], path.costs[-1]), rng)
            steps = rng.standard_normal(walkers.points.shape) @ self.posterior.axes.T
            steps *= rng.lognormal(0.5, 1, (len(steps), 1)) / math.sqrt(self.posterior.k)
            walkers, _ = moves.random_walk_steps(self._space, walkers, steps[None], rng)
            if self._on_ridges:
                walkers = self._on_ridges.sweep(walkers, 1, rng)
        return walkers

    def _one_redrawn(self, walkers: Walkers, rng: np.random.Generator) -> Walkers:
        loose, points = self._plateau.far.loose, walkers.points.copy()
        place = list(loose)[rng.integers(len(loose))]
        points[:, place] = loose[place].draw(len(points), rng)
        tried = self.posterior.at(points)
        new, old = (
            self.posterior.log_density(own.costs) - loose[place].log_density(own.points[:, place])
            for own in (tried, walkers)
        )
        return walkers.replaced(moves.accepts(new - old, rng), tried)

    def learn(self, draws: Walkers, ess: float, rng: np.random.Generator) -> None:
        """There is nothing to tune. The warm-up only measures how fast the chains mix."""
