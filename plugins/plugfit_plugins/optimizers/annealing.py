"""Simulated annealing, of a population of walkers that is resampled as it cools."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import options
from ..kit.search import Search, local_strategy, spread_option
from .shared.population import Population

_ACCEPTANCE = 0.25  # the share of steps taken, which sets their length
_SCHEDULES: dict[str, Callable[[float], float]] = {
    "geometric": lambda progress: 1e-6**progress,
    "linear": lambda progress: 1 - progress,
}


def _is_schedule(value: Any) -> bool:
    return callable(value) or (isinstance(value, str) and value in ("adaptive", *_SCHEDULES))


@attrs.frozen
class Annealing:
    """For costs with many shallow minima on a broad trend.

    Each walker takes a step that raises the cost by Δ with probability exp(−Δ/T), and T falls.
    When the walkers have frozen, the best point is polished and new ones are heated.

    Options:
        schedule: "adaptive" cools as fast as the walkers can follow. "geometric", "linear" or a
            function of the progress (0 to 1) give T as a share of its first value.
        temperature: the first T, in units of the cost; by default the spread of the first costs.
        steps: the length of a run; 200, or at most 1000 with the adaptive schedule.
        walkers: how many. By default it starts with few, and takes more in each run.
        evaluations, spread, polish: as for `genetic`.
    """

    schedule: object = options.checked(
        "adaptive", _is_schedule, "'adaptive', 'geometric', 'linear' or a function"
    )
    temperature: float | None = options.positive(None)
    steps: int | None = options.whole(None)
    walkers: int | None = options.whole(None, least=4)
    evaluations: int | None = options.whole(None)
    spread: float = spread_option()
    polish: Any = attrs.field(default=True, converter=local_strategy)

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        search = Search(problem, rng, self.polish, self.spread)
        # A stated temperature is in the units of the whole cost.
        return search.repeat(self._cooled, self.evaluations, may_thin=self.temperature is None)

    def _cooled(self, search: Search, run: int) -> Floats:
        size = self.walkers or int((8 + 4 * search.k) * 1.4 ** min(run, 8))
        crowd, rng, stride = Population(search, size), search.rng, 1.0
        size, first_points = len(crowd.costs), crowd.points.copy()
        first = temperature = self.temperature or crowd.excess
        steps = self.steps or (1000 if self.schedule == "adaptive" else 200)
        for step in range(steps):
            if crowd.has_settled():
                break
            if self.schedule != "adaptive":
                temperature = first * self._share(step / steps)
            elif step:  # in equilibrium the excess would be about k·T/2
                temperature = min(temperature, 0.5 * crowd.excess / search.k)
            moves, is_leap = _moves(crowd.points, first_points, stride, rng)
            points, costs = crowd.tried(moves)
            accepted = costs <= crowd.costs + temperature * rng.standard_exponential(size)
            crowd.replace(accepted, points, costs)
            acceptance = accepted[~is_leap].sum() / max((~is_leap).sum(), 1)
            stride = min(stride * np.exp(0.5 * (acceptance - _ACCEPTANCE)), 3.0)
            # Walkers that are stuck far above the rest go on from where better ones stand.
            order, few = crowd.costs.argsort(), size // 10
            worst, better = order[size - few :], order[rng.integers(size // 2, size=few)]
            crowd.points[worst], crowd.costs[worst] = crowd.points[better], crowd.costs[better]
        return crowd.finalists()

    def _share(self, progress: float) -> float:
        schedule: Any = _SCHEDULES[self.schedule] if type(self.schedule) is str else self.schedule
        if not (options.is_number(share := schedule(progress)) and share >= 0):
            raise pf.InputError(
                f"The schedule gave {share!r} at {progress:g}, but must give a number from 0 up."
            )
        return share


def _moves(
    points: Floats, first_points: Floats, stride: float, rng: np.random.Generator
) -> tuple[Floats, Any]:
    """Steps shaped like the crowd itself, and for some walkers a leap in one parameter."""
    size, k = points.shape
    root = np.linalg.qr(points - points.mean(axis=0), mode="r") / np.sqrt(size)
    blur = 0.3 * rng.standard_normal((size, len(root))) @ root
    moves = stride / np.sqrt(k) * (rng.permutation(points) - rng.permutation(points) + blur)
    is_leap: Any = rng.random(size) < 0.25
    leaps = rng.permutation(first_points) - rng.permutation(first_points)
    leaps *= 0.1 ** rng.random((size, 1)) * (rng.integers(k, size=(size, 1)) == np.arange(k))
    return np.where(is_leap[:, None], leaps, moves), is_leap


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"annealing": Annealing}
