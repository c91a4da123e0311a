"""What a sampler supplies, and the warm-up that tunes it."""

import functools
import math

import numpy as np
from threadpoolctl import ThreadpoolController

import plugfit as pf
from plugfit.kernels import Floats

from .posterior import Posterior, Walkers

_WARM_SHARE = 0.4  # of the budget
_MOST_LEARNED = 4000  # draws
_thread_pools = functools.cache(ThreadpoolController)


class Chain:
    """A way to move walkers. It may change itself only while `is_tuning`, and in `learn`.

    Attributes:
        time: the sweeps that one independent draw takes.
        price: the evaluations of one chain's sweep.
        rounds: of the warm-up, that must mix well in a row.
        checks_tails: it knows for itself whether it reaches the tails.
        endless: parameters in which the warm-up ran off to infinity.
    """

    name: str
    time = price = 1.0
    rounds = 2
    is_tuning = checks_tails = False
    endless: tuple[str, ...] = ()

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior

    def sweep(self, walkers: Walkers, count: int, rng: np.random.Generator) -> Walkers:
        """The walkers after that many sweeps."""
        raise NotImplementedError

    def learn(self, draws: Walkers, effective: float, rng: np.random.Generator) -> None:
        """Adapt to the latest draws, which are worth that many independent ones."""
        raise NotImplementedError

    def drawn(self, walkers: Walkers) -> Walkers:
        """Those of the walkers that follow the posterior itself."""
        return walkers

    def doubts(self) -> list[str]:
        return []

    def run(
        self, walkers: Walkers, length: int, thin: int, rng: np.random.Generator, limit: float
    ) -> tuple[Walkers, Walkers]:
        """The last walkers, and `length` draws of each chain; fewer once `limit` is spent."""
        kept = list[Walkers]()
        while len(kept) < length and (not kept or self.posterior.spent < limit):
            walkers = self.sweep(walkers, thin, rng)
            kept.append(self.drawn(walkers))
        return walkers, Walkers(*map(np.stack, zip(*kept, strict=True)))

    def warm_up(
        self, walkers: Walkers, rng: np.random.Generator, least: int | None = None
    ) -> Walkers:
        """Tune in ever longer rounds, until the chains forget within a round where it began.

        `least` is the least number of sweeps. Nothing changes afterwards, so that what follows is a
        true Markov chain.
        """
        posterior, chains = self.posterior, walkers.costs.shape[-1]
        limit = posterior.spent + _WARM_SHARE * (posterior.budget - posterior.spent)
        sweeps, done, settled = 20.0, 0, 0
        self.is_tuning = True
        while (
            not done or (posterior.spent < limit and settled < self.rounds) or done < (least or 0)
        ):
            thin, before = math.ceil(sweeps / 100), posterior.spent
            end = limit if done >= (least or 0) else math.inf
            walkers, draws = self.run(walkers, int(sweeps / thin), thin, rng, end)
            done += (length := thin * len(draws.costs))
            self.price = (posterior.spent - before) / (chains * length)
            self.endless = posterior.endless(self.drawn(walkers))
            if self.endless or len(draws.costs) < 10:
                break
            effective = _least_ess(draws.points)
            self.time = chains * length / effective
            is_enough = effective > max(7 * chains, 50 + 10 * posterior.k)
            settled = settled + 1 if is_enough else 0
            # On a busy machine BLAS's threads make these small factorisations ten times slower.
            with _thread_pools().limit(limits=1, user_api="blas"):
                self.learn(draws, effective, rng)
            sweeps *= 1.3
        self.is_tuning = False
        return walkers


def pooled(draws: Walkers) -> Floats:
    """Points to learn from: the later draws of a round, and not too many."""
    later = draws.points[len(draws.points) // 4 :]
    later = later[:: -math.ceil(later[..., 0].size / max(_MOST_LEARNED, 100 * later.shape[-1]))]
    return later.reshape(-1, later.shape[-1])


def _least_ess(points: Floats) -> float:
    """Among the parameters, and at least 1. `points` has shape (draws, chains, k)."""
    _, chains, k = points.shape
    samples = pf.Samples({"x": points.swapaxes(0, 1).reshape(-1, k)}, chain_count=chains)
    return float(np.fmax((samples.ess or {}).get("x", 1), 1).min())
