"""Parallel tempering, with swaps of even and odd neighbours in turn.

The temperatures are tuned as by Syed, Bouchard-Côté, Deligiannidis and Doucet, "Non-reversible
parallel tempering" (2022).
"""

import math

import numpy as np

from plugfit.kernels import Floats

from . import moves
from .adaptive import MixedChain
from .chain import Chain
from .posterior import Posterior, Walkers
from .proposal import StudentMixture

_ARCHIVE = 1000  # earlier points of each temperature, whose differences are its steps
_LEAST_SWAP_RATE = 0.03  # between neighbours; below it the run is flagged
_MOST_TEMPERATURES = 60  # unless the user asks for more
_WHOLE_STEP_SHARE = 0.1  # of the steps, that are a whole difference
_STEP_ACCEPTANCE = 0.27  # to tune for


def broad_reference(posterior: Posterior, reach: float) -> StudentMixture:
    """A broad density: over the whole range where that is closed, and `reach` errors otherwise."""
    ranges, widths = posterior.upper - posterior.lower, reach * posterior.errors
    is_boxed = ranges < 1e4 * widths  # wider bounds were set for safety only
    centre = np.where(is_boxed, posterior.lower + ranges / 2, posterior.centre)
    axes = np.diag(np.where(is_boxed, ranges / 3, widths))
    return StudentMixture.single(centre, axes, 4 + posterior.k)


class TemperedChain(Chain):
    """Copies that follow posterior^β · reference^(1 − β), from β = 1 down to almost 0.

    Heating the posterior alone would not do: a model's cost levels off far from the data, and hot
    chains would wander over that plateau for ever. Walkers have the shape
    (temperatures, chains, ...), with the coldest first. `temperatures` is their number, or None to
    choose it by how much broader the reference is.
    """

    name = "tempering"

    def __init__(
        self, posterior: Posterior, temperatures: int | None, reference: StudentMixture
    ) -> None:
        super().__init__(posterior)
        self._cold, self._reference, k = MixedChain(posterior), reference, posterior.k
        broad = np.linalg.slogdet(reference.axes[0]).logabsdet
        narrow = np.linalg.slogdet(posterior.probed_axes).logabsdet
        log_width_ratio = max((broad - narrow) / k, 1)
        count = temperatures or min(
            math.ceil(3 + 1.2 * log_width_ratio * math.sqrt(k)), _MOST_TEMPERATURES
        )
        self._log_betas = np.linspace(0, -2 * log_width_ratio - 2, count)
        self._step_sizes = np.full((count, 1), 1.7 / math.sqrt(k))
        self._archive, self._recent = np.empty((count, 0, k)), list[Floats]()
        self._rejection_rates, self._swap_rates = np.zeros(count - 1), np.ones(count - 1)

    def starts(self, chains: int, rng: np.random.Generator) -> Walkers:
        """Walkers that lie further towards draws from the reference, the hotter they are."""
        posterior, count = self.posterior, len(self._log_betas)
        near = posterior.scattered(max(chains, 2 * posterior.k + 20), rng)
        far = self._reference.draw(count * len(near.costs), rng).reshape(count, -1, posterior.k)
        shares = np.exp((self._log_betas[-1] - self._log_betas) / 2)[:, None, None]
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
            walkers, log_reference = Walkers(points, costs), self._reference.log_density(points)
            for parity in 0, 1, 0, 1:
                walkers, log_reference = self._moved(walkers, log_reference, rng)
                walkers, log_reference = self._swapped(walkers, log_reference, parity, rng)
            if self.is_tuning:
                self._recent.append(walkers.points)
                del self._recent[: -max(_ARCHIVE // costs.shape[1], 10)]
        return walkers

    def _proposed(self, points: Floats, rng: np.random.Generator) -> Floats:
        """Steps along differences of a temperature's earlier points, as in differential evolution.

        A whole difference can join two modes. The hottest chains draw afresh from the reference.
        """
        (count, chains, k), size = points.shape, self._archive.shape[1]
        picks = rng.integers(size, size=(2, count, chains)) + size * np.arange(count)[:, None]
        one, other = self._archive.reshape(-1, k).take(picks, axis=0)
        is_whole = rng.random((count, chains)) < _WHOLE_STEP_SHARE
        sizes = np.where(is_whole, 1, self._step_sizes * rng.lognormal(0, 1, (count, chains)))
        points = points + sizes[..., None] * (one - other)
        points[-1] = self._reference.draw(chains, rng)
        return points

    def _moved(
        self, walkers: Walkers, log_reference: Floats, rng: np.random.Generator
    ) -> tuple[Walkers, Floats]:
        """One Metropolis step at each temperature. `log_reference` is at the walkers."""
        posterior, points = self.posterior, self._proposed(walkers.points, rng)
        tried, new_log_reference = posterior.at(points), self._reference.log_density(points)
        rises = posterior.log_density(tried.costs) - posterior.log_density(walkers.costs)
        log_ratios = np.exp(self._log_betas)[:, None] * (rises - new_log_reference + log_reference)
        # For the hottest, this part cancels against the density of the proposal.
        log_ratios[:-1] += (new_log_reference - log_reference)[:-1]
        taken = moves.accepts(log_ratios, rng)
        if self.is_tuning:
            surplus = taken.mean(axis=1, keepdims=True) - _STEP_ACCEPTANCE
            self._step_sizes = np.clip(self._step_sizes * np.exp(0.3 * surplus), 1e-3, 2)
        return walkers.replaced(taken, tried), np.where(taken, new_log_reference, log_reference)

    def _swapped(
        self, walkers: Walkers, log_reference: Floats, parity: int, rng: np.random.Generator
    ) -> tuple[Walkers, Floats]:
        """Offer each even (`parity` 0) or odd temperature a swap with the next hotter one."""
        count, chains = log_reference.shape
        excess = self.posterior.log_density(walkers.costs) - log_reference
        betas = np.exp(self._log_betas)[:, None]
        log_ratios = (betas[:-1] - betas[1:]) * (excess[1:] - excess[:-1])
        if self.is_tuning:
            rates, now = self._rejection_rates, -np.expm1(np.fmin(log_ratios, 0)).mean(axis=1)
            self._rejection_rates = rates + 0.03 * (now - rates)
        shifts = chains * moves.accepts(log_ratios[parity::2], rng)
        order = np.arange(count * chains).reshape(count, chains)
        order[parity : count - 1 : 2] += shifts
        order[parity + 1 :: 2] -= shifts
        points = walkers.points.reshape(count * chains, -1).take(order, axis=0)
        return Walkers(points, walkers.costs.take(order)), log_reference.take(order)

    def learn(self, draws: Walkers, ess: float, rng: np.random.Generator) -> None:
        self._cold.learn(draws, ess, rng)
        self._swap_rates = 1 - self._rejection_rates
        self._equalise_rejections()
        self._heat_the_last(rng)

    def _equalise_rejections(self) -> None:
        """Space the temperatures so that all swaps are refused equally often."""
        barrier = np.append(0, np.cumsum(self._rejection_rates + 0.02))
        even = np.linspace(0, barrier[-1], len(barrier))
        nearest = np.rint(np.interp(even, barrier, np.arange(len(barrier)))).astype(int)
        self._log_betas = np.interp(even, barrier, self._log_betas)
        self._archive = np.concatenate(self._recent, axis=1)[nearest]
        self._step_sizes = self._step_sizes[nearest]

    def _heat_the_last(self, rng: np.random.Generator) -> None:
        """The last temperature must be so high that it takes most draws from the reference."""
        falls = self.posterior.fall(self.posterior.at(self._reference.draw(50, rng)).costs)
        if len(falls := falls[np.isfinite(falls)]):
            self._log_betas[-1] = min(self._log_betas[-1], -math.log(max(np.median(falls), 1)))

    def doubts(self) -> list[str]:
        if self._swap_rates.min() >= _LEAST_SWAP_RATE:
            return []
        return [
            f"Two of the {len(self._log_betas)} temperatures hardly ever swap, so modes may be "
            "missed. Give more temperatures, or narrower bounds."
        ]
