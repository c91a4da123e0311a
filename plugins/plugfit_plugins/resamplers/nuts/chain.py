"""The no-U-turn sampler's warm-up, and its chains on threads."""

import math
import threading

import numpy as np

from plugfit.kernels import Floats, threads
from plugfit.protocols import Array

from ...kit.addresses import address_of_function
from ...kit.blas_threads import one_blas_thread
from ...kit.chains.chain import Chain
from ...kit.chains.posterior import Posterior, Walkers
from .coordinates import Bounds, strictly_inside
from .density import COST, GRADIENT, NUMBERS, POINT, POSITION, ROWS, Density
from .gradients import Gradients
from .leapfrog import begin
from .metric import Metric
from .trajectory import RECORD, draw

# The warm-up learns the metric in windows, each longer than the last, and then tunes the step
# alone. Their lengths are in draws of each chain.
_FIRST_WINDOW, _WINDOW_GROWTH, _LEAST_LAST_WINDOW, _STEP_WINDOW = 6.0, 1.5, 60, 50
_SETTLED = 1.5  # the factor by which a scale may still change from one window to the next
_LONGEST_WINDOW = 1000
_EARLY_DEPTH = 5  # while the metric is poor, long paths are a slow way to learn it
_WARM_UP_SHARE = 0.4  # of the budget
_MOST_LEARNED = 1000  # draws, which bounds the time that learning takes
_ROUND_EVALUATIONS = 100_000  # about so many lie between two looks at the budget
_ROUND_NUMBERS = 2**20  # and at most so many in the states of one chain


class NutsChain(Chain):
    """All the chains share one metric and one step, which they have learned together.

    Attributes:
        divided_share: of the latest steps, those that could not be made whole.
    """

    name = "nuts"
    divergences: int = 0
    divided_share = 0.0
    _bounds: Bounds
    _metric: Metric

    def __init__(self, posterior: Posterior, acceptance: float, max_depth: int) -> None:
        super().__init__(posterior)
        self._acceptance, self._max_depth = acceptance, max_depth
        self._step = posterior.k**-0.25  # which suits a standard Gaussian
        self._draws = 0

    def warm_up(
        self, walkers: Walkers, rng: np.random.Generator, least: int | None = None
    ) -> Walkers:
        posterior = self.posterior
        limit = posterior.spent + _WARM_UP_SHARE * (posterior.budget - posterior.spent)
        inside = posterior.at(strictly_inside(posterior, walkers.points))
        walkers = walkers.replaced(np.isfinite(inside.costs), inside)
        self._bounds = Bounds.round_about(posterior, inside.points)
        self._metric = self._first_metric(walkers.points)
        window, done, is_settled = _FIRST_WINDOW, 0, False
        self.is_tuning = True
        while done < (least or 0) or not (is_settled or posterior.spent > limit):
            is_late = window >= _LEAST_LAST_WINDOW
            depth = self._max_depth if is_late else min(self._max_depth, _EARLY_DEPTH)
            states = self._advance(walkers, int(window), depth, rng)
            walkers, done = _walkers_of(states[-1]), done + int(window)
            if improper_in := posterior.improper_in(walkers):
                self.improper_in = improper_in
                self._max_depth = min(self._max_depth, _EARLY_DEPTH)  # no path would ever turn
                break
            change = self._learn_metric(states)
            is_settled = (is_late and change < _SETTLED) or window >= _LONGEST_WINDOW
            window = min(window * _WINDOW_GROWTH, _LONGEST_WINDOW)
        if not self.improper_in:
            walkers = _walkers_of(self._advance(walkers, _STEP_WINDOW, self._max_depth, rng)[-1])
        self.is_tuning = False
        return walkers

    def _first_metric(self, points: Floats) -> Metric:
        """From the curvature at the fit. A bounded parameter's coordinate is no wider than 1."""
        posterior, places = self.posterior, self._bounds.places
        axes = posterior.probed_axes / self._bounds.slopes(posterior.k)[:, None]
        with one_blas_thread():
            metric = Metric.from_axes(self._bounds.to_coords(points).mean(axis=0), axes)
        metric.scales[places] = np.minimum(metric.scales[places], 1.0)
        return metric

    def _learn_metric(self, states: Floats) -> float:
        """From a window's states. Gives the largest factor by which a scale changed."""
        old, k = self._metric, self.posterior.k
        states = states[len(states) // 5 :]  # the first may still be on their way
        states = states[:: -math.ceil(states[..., 0, 0].size / _MOST_LEARNED)].reshape(
            -1, ROWS, k + 1
        )
        with one_blas_thread():
            coords = old.to_coords(states[:, POSITION, :k])
            new = Metric.learned(coords, old.gradients_by_coords(states[:, GRADIENT, :k]))
        if new is None:
            return math.inf
        self._metric = new
        return float(np.exp(np.abs(np.log(new.scales / old.scales)).max()))

    def sweep(self, walkers: Walkers, count: int, rng: np.random.Generator) -> Walkers:
        return self.run(walkers, 1, count, rng, math.inf)[0]

    def run(
        self, walkers: Walkers, length: int, thin: int, rng: np.random.Generator, limit: float
    ) -> tuple[Walkers, Walkers]:
        kept, left = list[Walkers](), length
        while left and (not kept or self.posterior.spent < limit):
            affordable = _ROUND_EVALUATIONS / (self.evaluations_per_sweep * len(walkers.costs))
            most = min(affordable, _ROUND_NUMBERS / (ROWS * (self.posterior.k + 1)))
            count = min(left, math.ceil(most / thin))
            states = self._advance(walkers, count * thin, self._max_depth, rng)
            kept.append(_walkers_of(states[thin - 1 :: thin]))
            walkers, left = _walkers_of(states[-1]), left - count
        return walkers, Walkers(*map(np.concatenate, zip(*kept, strict=True)))

    def _advance(
        self, walkers: Walkers, count: int, depth: int, rng: np.random.Generator
    ) -> Floats:
        """So many draws of each chain, as states of shape (count, chains, ROWS, k + 1)."""
        posterior, (chains, k) = self.posterior, walkers.points.shape
        problem = posterior.problem
        gradients, has_unknown_noise = Gradients(problem), problem.unit_rule[0] == math.inf
        log_count = float(problem.points * has_unknown_noise)
        density = Density(gradients.tape, log_count, self._metric, self._bounds)
        # Each has a row of its own, so that no two threads write to one line of the cache.
        records = np.zeros((chains, 4), RECORD)
        records["step"], records["max_depth"] = self._step, depth
        records["acceptance"] = self._acceptance if self.is_tuning else 0.0
        states = np.empty((chains, count, ROWS, k + 1))
        seeds: Array = rng.integers(2**63, size=(chains,))
        has_stopped = threading.Event()

        def run_one(chain: int) -> None:
            own, done = np.random.default_rng(seeds[chain]), 0
            interface = own.bit_generator.ctypes
            bits = np.array(
                [address_of_function(interface.next_uint64), interface.state_address], np.int64
            )
            momenta, (state, scratch) = own.standard_normal((count, k)), np.zeros((2, ROWS, k + 1))
            state[POSITION, :k] = positions[chain]
            begin(density, state, scratch)
            while done < count and not has_stopped.is_set():
                arguments = records[chain], bits, momenta[done:], gradients.most
                done += draw(density, state, *arguments, states[chain, done:])
                gradients.check()

        with one_blas_thread():
            positions = self._metric.to_white(self._bounds.to_coords(walkers.points))
            try:
                threads.for_each(run_one, chains, 1 if gradients.calls_python else self._workers)
            finally:
                has_stopped.set()
        self._take_account(records[:, 0], count, gradients)
        return states.swapaxes(0, 1)

    @property
    def _workers(self) -> int | None:
        workers = self.posterior.problem.workers
        return None if workers == -1 else workers

    def _take_account(self, records: Array, count: int, gradients: Gradients) -> None:
        evaluations, draws = int(records["evaluations"].sum()), count * len(records)
        gradients.settle(evaluations)
        self.posterior.advance(evaluations)
        self.evaluations_per_sweep = evaluations / draws
        self.divided_share = records["divided"].sum() / records["steps"].sum()
        if self.is_tuning:
            self._step = float(np.exp(np.log(records["step"]).mean()))
        else:
            self.divergences += int(records["divergences"].sum())
            self._draws += draws

    def doubts(self) -> list[str]:
        if not self.divergences:
            return []
        return [
            f"{self.divergences:,} of {self._draws:,} paths diverged, even with far shorter steps, "
            "so the chains may have missed a narrow part of the posterior. In a hierarchical model "
            'write the effects as mean + scatter * z. Where the density jumps, use "metropolis".'
        ]


def _walkers_of(states: Floats) -> Walkers:
    return Walkers(states[..., POINT, :-1].copy(), states[..., NUMBERS, COST].copy())
