"""Chains that jump along ridges, and so pass between a mode, a plateau and a neck in one move."""

import math
from collections.abc import Sequence

import numpy as np

from plugfit.kernels import Floats

from .. import moves
from ..chain import Chain, least_ess
from ..posterior import Posterior, Walkers
from ..space import Space
from .ridge import Ridge, endless_flags

_CANDIDATES = 4  # for each walker's start
_ROUND, _MOST_ROUNDS = 25, 4  # the sweeps of the first round of the warm-up; each doubles them
_TRUSTED_ESS = 300  # draws, that count as much as a ridge's own density of its leader


class RidgeChain(Chain):
    """For each ridge in turn, a sweep proposes: a new leader, with the offsets kept; new offsets
    beside the old; and both afresh. If the followers are Gaussian given the leader, nearly all
    are accepted. A random walk in the parameters themselves reaches whatever no ridge does.
    """

    name = "mcmc (moves along ridges)"
    _runs_off = False  # in the warm-up, towards an end that has no limit

    def __init__(self, posterior: Posterior, ridges: Sequence[Ridge]) -> None:
        super().__init__(posterior)
        self._ridges, self._space = list(ridges), Space(posterior, posterior.centre)
        self.evaluations_per_sweep = 3.0 * len(ridges) + 1

    def starts(self, count: int, rng: np.random.Generator) -> Walkers:
        """Walkers that are spread along the ridges, by importance resampling."""
        posterior, found = self.posterior, []
        for ridge in self._ridges:
            values = ridge.draw(_CANDIDATES * count, rng)
            offsets = rng.standard_normal((len(values), len(ridge.followers)))
            centres = np.tile(posterior.centre, (len(values), 1))
            tried = posterior.at(ridge.carried(centres, values, offsets))
            logs = self._log_weights(ridge, tried, offsets) - ridge.log_density(values)
            # The largest of log weights plus Gumbel noise are a sample without replacement.
            best = np.argsort(-(logs + rng.gumbel(size=len(logs))))[:count]
            found.append(Walkers(tried.points[best], tried.costs[best]))
        points, costs = map(np.concatenate, zip(*found, strict=True))
        picks = rng.choice(len(costs), count, replace=False)
        centre = posterior.at(np.tile(posterior.centre, (count, 1)))
        return centre.replaced(np.isfinite(costs[picks]), Walkers(points[picks], costs[picks]))

    def _log_weights(self, ridge: Ridge, walkers: Walkers, offsets: Floats) -> Floats:
        """The density of the leader and the offsets, over a standard normal one of the offsets."""
        volumes = ridge.log_volumes(walkers.points[:, ridge.leader])
        return self.posterior.log_density(walkers.costs) + volumes + _half_squares(offsets)

    def sweep(self, walkers: Walkers, count: int, rng: np.random.Generator) -> Walkers:
        for _ in range(count):
            for ridge in self._ridges:
                walkers = self._along(ridge, walkers, rng)
            steps = rng.standard_normal(walkers.points.shape) @ self.posterior.axes.T
            steps *= rng.lognormal(0, 1, (len(steps), 1)) / math.sqrt(self.posterior.k)
            walkers, _ = moves.random_walk_steps(self._space, walkers, steps[None], rng)
        return walkers

    def _along(self, ridge: Ridge, walkers: Walkers, rng: np.random.Generator) -> Walkers:
        offsets = ridge.offsets(walkers.points)
        log_weights, count = self._log_weights(ridge, walkers, offsets), len(offsets)
        for move in "jump", "nudge", "renew":
            values, tried_offsets = walkers.points[:, ridge.leader], offsets
            log_ratios: Floats = np.zeros(count)
            if move != "nudge":
                values, before = ridge.draw(count, rng), values
                log_ratios = ridge.log_density(before) - ridge.log_density(values)
            if move != "jump":
                tried_offsets, log_ratio = _new_offsets(offsets, move == "renew", rng)
                log_ratios = log_ratios + log_ratio
            tried = self.posterior.at(ridge.carried(walkers.points, values, tried_offsets))
            tried_weights = self._log_weights(ridge, tried, tried_offsets)
            is_taken = moves.accepts(log_ratios + tried_weights - log_weights, rng)
            walkers = walkers.replaced(is_taken, tried)
            offsets = np.where(is_taken[:, None], tried_offsets, offsets)
            log_weights = np.where(is_taken, tried_weights, log_weights)
        return walkers

    def doubts(self) -> list[str]:
        return endless_flags(self._ridges, self.posterior.problem.names) if self._runs_off else []

    def warm_up(
        self, walkers: Walkers, rng: np.random.Generator, least: int | None = None
    ) -> Walkers:
        """A few short rounds. The walkers start spread out, and there is little to tune."""
        as_traced = [*self._ridges]
        length = max(_ROUND, math.ceil((least or 0) / _MOST_ROUNDS))
        for done in range(1, _MOST_ROUNDS + 1):
            walkers, draws = self.run(walkers, length, 1, rng, math.inf)
            self.improper_in = self.posterior.improper_in(walkers)
            ess = least_ess(draws.points[..., [ridge.leader for ridge in self._ridges]])
            ess = min(ess, least_ess(draws.costs[..., None]))
            self.autocorrelation_time = draws.costs.size / ess
            self.learn(draws, ess, rng)
            is_mixed = self.autocorrelation_time < length / 7 and done * length >= (least or 0)
            if is_mixed or self.improper_in or self.posterior.spent > self.posterior.budget / 2:
                break
            length *= 2
        self._runs_off = any(ridge.is_run_off(draws.points) for ridge in as_traced)
        return walkers

    def learn(self, draws: Walkers, ess: float, rng: np.random.Generator) -> None:
        """Mend each leader's density where Laplace's approximation was poor."""
        trust = 0.5 * ess / (ess + _TRUSTED_ESS)
        for place, ridge in enumerate(self._ridges):
            counts, _ = np.histogram(draws.points[..., ridge.leader], ridge.edges)
            masses = (1 - trust) * ridge.masses + trust * counts / max(counts.sum(), 1)
            self._ridges[place] = ridge.with_masses(masses)


def _half_squares(offsets: Floats) -> Floats:
    return 0.5 * np.einsum("ij,ij->i", offsets, offsets)


def _new_offsets(
    offsets: Floats, may_renew: bool, rng: np.random.Generator
) -> tuple[Floats, Floats | float]:
    """Proposed offsets, and what the proposal adds to the log of the ratio of weights."""
    count, size = offsets.shape
    noise = rng.standard_normal(offsets.shape)
    if not may_renew:  # a random walk, which also finds its way back from a heavy tail
        tried = offsets + noise * rng.lognormal(0.5, 0.7, (count, 1)) / math.sqrt(max(size, 1))
        return tried, _half_squares(offsets) - _half_squares(tried)
    # A turn towards the noise keeps a standard normal as it is, however many followers there are.
    # Most turns are whole, and smaller ones are accepted where the followers are less Gaussian.
    sines = np.minimum(rng.lognormal(0, 1, (count, 1)), 1)
    return np.sqrt(1 - sines**2) * offsets + sines * noise, 0.0
