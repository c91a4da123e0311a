"""The base class of a Markov chain, and the warm-up that tunes it."""

import math

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..blas_threads import one_blas_thread
from .posterior import Posterior, Walkers

_WARM_UP_SHARE = 0.4  # of the budget
_FIRST_ROUND = 20.0  # sweeps
_ROUND_GROWTH = 1.3
_KEPT_PER_ROUND = 100  # draws of each chain; a longer round is thinned to this
_FEWEST_FOR_ESS = 10  # draws of each chain; with fewer the budget has cut the round short
_MOST_LEARNED = 4000  # draws, which bounds the time that learning takes


class Chain:
    """A transition kernel for many walkers at once. A subclass writes `sweep` and `learn`.

    It may change itself only while `is_tuning`, and in `learn`.

    Attributes:
        name: what `Samples.method` says.
        autocorrelation_time: the sweeps that one independent draw takes.
        evaluations_per_sweep: of one walker.
        rounds: of the warm-up, that must mix well in a row.
        checks_tails: it knows for itself whether it reaches the tails.
        improper_in: parameters in which the warm-up ran off to infinity.
        divergences: the paths that diverged since the warm-up, for a chain that counts them.
    """

    name: str
    autocorrelation_time = 1.0
    evaluations_per_sweep = 1.0
    rounds = 2
    is_tuning = False
    checks_tails = False
    improper_in: tuple[str, ...] = ()
    divergences: int | None = None

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior

    def sweep(self, walkers: Walkers, count: int, rng: np.random.Generator) -> Walkers:
        """The walkers after that many sweeps. A sweep makes each kind of move in turn."""
        raise NotImplementedError

    def learn(self, draws: Walkers, ess: float, rng: np.random.Generator) -> None:
        """Adapt to the latest round's draws, whose effective sample size is `ess`."""
        raise NotImplementedError

    def drawn(self, walkers: Walkers) -> Walkers:
        """Those of the walkers that follow the posterior itself."""
        return walkers

    def doubts(self) -> list[str]:
        """Flags for faults that R-hat and the effective sample size cannot show."""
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
        posterior, chains, least = self.posterior, walkers.costs.shape[-1], least or 0
        limit = posterior.spent + _WARM_UP_SHARE * (posterior.budget - posterior.spent)
        enough_ess = max(7 * chains, 50 + 10 * posterior.k)
        sweeps, done, good_rounds = _FIRST_ROUND, 0, 0
        self.is_tuning = True
        while not done or done < least or (posterior.spent < limit and good_rounds < self.rounds):
            thin, before = math.ceil(sweeps / _KEPT_PER_ROUND), posterior.spent
            end = limit if done >= least else math.inf
            walkers, draws = self.run(walkers, int(sweeps / thin), thin, rng, end)
            length = thin * len(draws.costs)
            done += length
            self.evaluations_per_sweep = (posterior.spent - before) / (chains * length)
            self.improper_in = posterior.improper_in(self.drawn(walkers))
            if self.improper_in or len(draws.costs) < _FEWEST_FOR_ESS:
                break
            ess = least_ess(draws.points)
            self.autocorrelation_time = chains * length / ess
            good_rounds = good_rounds + 1 if ess > enough_ess else 0
            with one_blas_thread():
                self.learn(draws, ess, rng)
            sweeps *= _ROUND_GROWTH
        self.is_tuning = False
        return walkers


def pooled(draws: Walkers) -> Floats:
    """Points to learn from: the later draws of a round, and not too many."""
    later = draws.points[len(draws.points) // 4 :]
    length, chains, k = later.shape
    stride = math.ceil(length * chains / max(_MOST_LEARNED, 100 * k))
    return later[::-stride].reshape(-1, k)


def least_ess(points: Floats) -> float:
    """Among the parameters, and at least 1. `points` has shape (draws, chains, k)."""
    _, chains, k = points.shape
    samples = pf.Samples({"x": points.swapaxes(0, 1).reshape(-1, k)}, chain_count=chains)
    return float(np.fmax((samples.ess or {}).get("x", 1), 1).min())
