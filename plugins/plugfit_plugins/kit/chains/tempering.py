"""Parallel tempering, with swaps of even and odd neighbours in turn.

The ladder is tuned as by Syed, Bouchard-Côté, Deligiannidis and Doucet, "Non-reversible parallel
tempering" (2022).
"""

import math

import numpy as np

from plugfit.kernels import Floats

from . import moves
from .adaptive import Blend
from .chain import Chain
from .posterior import Posterior, Walkers
from .proposal import Mixture

_ARCHIVE = 1000  # points of each rung
_LEAST_SWAPS = 0.03


def broad_reference(posterior: Posterior, reach: float) -> Mixture:
    """A broad density: over the whole range where that is closed, and `reach` errors otherwise."""
    ranges, widths = posterior.upper - posterior.lower, reach * posterior.errors
    is_boxed = ranges < 1e4 * widths  # wider bounds were set for safety only
    centre = np.where(is_boxed, posterior.lower + ranges / 2, posterior.centre)
    return Mixture.single(centre, np.diag(np.where(is_boxed, ranges / 3, widths)), 4 + posterior.k)


class Ladder(Chain):
    """Rung r follows posterior^β · reference^(1 − β), from β = 1 down to almost 0.

    Heating the posterior alone would not do: a model's cost levels off far from the data, and hot
    chains would wander over that plain for ever. Walkers have the shape (rungs, chains, ...).
    """

    name = "tempering"

    def __init__(self, posterior: Posterior, rungs: int | None, reference: Mixture) -> None:
        super().__init__(posterior)
        self._cold, self._reference = Blend(posterior), reference
        narrowing = np.linalg.slogdet(self._reference.axes[0])[1]
        narrowing = max((narrowing - np.linalg.slogdet(posterior.probed_axes)[1]) / posterior.k, 1)
        count = rungs or min(math.ceil(3 + 1.2 * narrowing * math.sqrt(posterior.k)), 60)
        self._logs = np.linspace(0, -2 * narrowing - 2, count)  # of β
        self._strides = np.full((count, 1), 1.7 / math.sqrt(posterior.k))
        self._archive, self._seen = np.empty((count, 0, posterior.k)), list[Floats]()
        self._refusals, self._swaps = np.zeros(count - 1), np.ones(count - 1)

    def started(self, chains: int, rng: np.random.Generator) -> Walkers:
        """Walkers that lie further towards draws from the reference, the hotter they are."""
        posterior, count = self.posterior, len(self._logs)
        near = posterior.scattered(max(chains, 2 * posterior.k + 20), rng)
        far = self._reference.draw(count * len(near.costs), rng).reshape(count, -1, posterior.k)
        shares = np.exp((self._logs[-1] - self._logs) / 2)[:, None, None]
        self._archive = near.points + (shares - shares[0]) * (far - near.points)
        tried = posterior.at(self._archive[:, :chains])
        return near.first(chains).replaced(np.isfinite(tried.costs), tried)

    def drawn(self, walkers: Walkers) -> Walkers:
        return Walkers(walkers.points[0].copy(), walkers.costs[0].copy())

    def sweep(self, walkers: Walkers, count: int, rng: np.random.Generator) -> Walkers:
        self._cold.is_tuning = self.is_tuning
        for _ in range(count):
            points, costs = walkers.points.copy(), walkers.costs.copy()
            points[0], costs[0] = self._cold.sweep(self.drawn(walkers), 1, rng)
            walkers, floors = Walkers(points, costs), self._reference.heights(points)
            for parity in 0, 1, 0, 1:
                walkers, floors = self._swapped(*self._moved(walkers, floors, rng), parity, rng)
            if self.is_tuning:
                self._seen.append(walkers.points)
                del self._seen[: -max(_ARCHIVE // costs.shape[1], 10)]
        return walkers

    def _moved(
        self, walkers: Walkers, floors: Floats, rng: np.random.Generator
    ) -> tuple[Walkers, Floats]:
        """Steps along differences of a rung's earlier points; a whole one can join two modes.

        `floors` are the reference's heights. The hottest rung draws afresh from the reference.
        """
        (rungs, chains), (_, size, k) = floors.shape, self._archive.shape
        picks = rng.integers(size, size=(2, rungs, chains)) + size * np.arange(rungs)[:, None]
        one, other = self._archive.reshape(-1, k).take(picks, axis=0)
        is_whole = rng.random(floors.shape) < 0.1
        strides = np.where(is_whole, 1, self._strides * rng.lognormal(0, 1, floors.shape))
        points = walkers.points + strides[..., None] * (one - other)
        points[-1] = self._reference.draw(chains, rng)
        tried, new_floors = self.posterior.at(points), self._reference.heights(points)
        rises = self.posterior.heights(tried.costs) - self.posterior.heights(walkers.costs)
        gains = np.exp(self._logs)[:, None] * (rises - new_floors + floors)
        gains[:-1] += (new_floors - floors)[:-1]
        taken = moves.accepts(gains, rng)
        if self.is_tuning:
            tuned = self._strides * np.exp(0.3 * (taken.mean(axis=1, keepdims=True) - 0.27))
            self._strides = np.clip(tuned, 1e-3, 2)
        return walkers.replaced(taken, tried), np.where(taken, new_floors, floors)

    def _swapped(
        self, walkers: Walkers, floors: Floats, parity: int, rng: np.random.Generator
    ) -> tuple[Walkers, Floats]:
        excess, (rungs, chains) = self.posterior.heights(walkers.costs) - floors, floors.shape
        betas = np.exp(self._logs)[:, None]
        gains = (betas[:-1] - betas[1:]) * (excess[1:] - excess[:-1])
        if self.is_tuning:
            refusals = -np.expm1(np.fmin(gains, 0)).mean(axis=1)
            self._refusals = self._refusals + 0.03 * (refusals - self._refusals)
        shifts = chains * moves.accepts(gains[parity::2], rng)
        order = np.arange(floors.size).reshape(floors.shape)
        order[parity : rungs - 1 : 2] += shifts
        order[parity + 1 :: 2] -= shifts
        points = walkers.points.reshape(floors.size, -1).take(order, axis=0)
        return Walkers(points, walkers.costs.take(order)), floors.take(order)

    def learn(self, draws: Walkers, effective: float, rng: np.random.Generator) -> None:
        self._cold.learn(draws, effective, rng)
        # Space the rungs so that all swaps are refused equally often.
        barrier = np.append(0, np.cumsum(self._refusals + 0.02))
        even = np.linspace(0, barrier[-1], len(barrier))
        nearest = np.rint(np.interp(even, barrier, np.arange(len(barrier)))).astype(int)
        self._logs, self._swaps = np.interp(even, barrier, self._logs), 1 - self._refusals
        self._archive = np.concatenate(self._seen, axis=1)[nearest]
        self._strides = self._strides[nearest]
        # The last rung must be so hot that it takes most draws from the reference.
        hottest = self.posterior.heights(self.posterior.at(self._reference.draw(50, rng)).costs)
        if len(falls := self.posterior.heights(self.posterior.top) - hottest[np.isfinite(hottest)]):
            self._logs[-1] = min(self._logs[-1], -math.log(max(np.median(falls), 1)))

    def doubts(self) -> list[str]:
        if self._swaps.min() >= _LEAST_SWAPS:
            return []
        return [
            f"Two of the {len(self._logs)} temperatures hardly ever swap, so modes may be missed. "
            "Give more temperatures, or narrower bounds."
        ]
