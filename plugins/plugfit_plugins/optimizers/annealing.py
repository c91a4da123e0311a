"""Simulated annealing (Kirkpatrick, Gelatt and Vecchi 1983), of a population of walkers.

The walkers take Metropolis steps that are shaped like the population itself, and the worst are
resampled from the better half as it cools.
"""

from collections.abc import Callable
from typing import Literal

import attrs
import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.inputs import Strategy
from plugfit.kernels import Floats

from ..kit import options
from ..kit.search import Search, local_strategy, spread_option
from .shared.population import Population

_ACCEPTANCE = 0.25  # the share of steps taken, which sets their length
_JUMPING = 0.25  # the share of walkers that jump in one parameter, as far as the first ones spread
_SCHEDULES: dict[str, Callable[[float], float]] = {
    "geometric": lambda progress: 1e-6**progress,
    "linear": lambda progress: 1 - progress,
}


def _is_schedule(value: object) -> bool:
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

    schedule: str | Callable[[float], float] = options.checked(  # noqa: RUF009
        "adaptive", _is_schedule, "'adaptive', 'geometric', 'linear' or a function"
    )
    temperature: float | None = options.positive(None)
    steps: int | None = options.whole(None)
    walkers: int | None = options.whole(None, least=4)
    evaluations: int | None = options.whole(None)
    spread: float = spread_option()
    polish: Strategy | Literal[False] = attrs.field(default=True, converter=local_strategy)

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        """The lowest minimum that repeated runs lead to."""
        search = Search(problem, rng, self.polish, self.spread)
        # A stated temperature is in the units of the whole cost.
        return search.repeat(self._cooled, self.evaluations, may_thin=self.temperature is None)

    def _cooled(self, search: Search, run: int) -> Floats:
        """One run, from hot to frozen. Gives points to polish."""
        size = self.walkers or int((8 + 4 * search.k) * 1.4 ** min(run, 8))
        walkers, rng, step_size = Population(search, size), search.rng, 1.0
        size, first_points = len(walkers.costs), walkers.points.copy()
        first = temperature = self.temperature or walkers.excess
        steps = self.steps or (1000 if self.schedule == "adaptive" else 200)
        for step in range(steps):
            if walkers.has_settled():
                break
            if self.schedule != "adaptive":
                temperature = first * self._share(step / steps)
            elif step:  # in equilibrium the excess would be about k·T/2
                temperature = min(temperature, 0.5 * walkers.excess / search.k)
            moves, is_jump = _moves(walkers.points, first_points, step_size, rng)
            points, costs = walkers.moved_by(moves)
            accepted = costs <= walkers.costs + temperature * rng.standard_exponential(size)
            walkers.replace(accepted, points, costs)
            acceptance = accepted[~is_jump].sum() / max((~is_jump).sum(), 1)
            step_size = min(step_size * np.exp(0.5 * (acceptance - _ACCEPTANCE)), 3.0)
            # Walkers that are stuck far above the rest go on from where better ones stand.
            order, few = walkers.costs.argsort(), size // 10
            worst, better = order[size - few :], order[rng.integers(size // 2, size=few)]
            walkers.points[worst], walkers.costs[worst] = (
                walkers.points[better],
                walkers.costs[better],
            )
        return walkers.to_polish()

    def _share(self, progress: float) -> float:
        """The temperature at this stage of a run, as a share of the first."""
        schedule = _SCHEDULES[self.schedule] if isinstance(self.schedule, str) else self.schedule
        if not (options.is_number(share := schedule(progress)) and share >= 0):
            raise pf.InputError(
                f"The schedule gave {share!r} at {progress:g}, but must give a number from 0 up."
            )
        return share


def _moves(
    points: Floats, first_points: Floats, step_size: float, rng: np.random.Generator
) -> tuple[Floats, NDArray[np.bool_]]:
    """Steps shaped like the population itself, and for some walkers a jump in one parameter."""
    size, k = points.shape
    root = np.linalg.qr(points - points.mean(axis=0), mode="r") / np.sqrt(size)
    blur = 0.3 * rng.standard_normal((size, len(root))) @ root
    moves = step_size / np.sqrt(k) * (rng.permutation(points) - rng.permutation(points) + blur)
    is_jump = np.less(rng.random(size), _JUMPING)
    jumps = rng.permutation(first_points) - rng.permutation(first_points)
    jumps *= 0.1 ** rng.random((size, 1)) * (rng.integers(k, size=(size, 1)) == np.arange(k))
    return np.where(is_jump[:, None], jumps, moves), is_jump


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"annealing": Annealing}
