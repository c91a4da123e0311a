"""Any local optimizer, from many starts."""

from typing import Literal

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import Strategy
from plugfit.kernels import Floats

from ..kit import options
from ..kit.search import CONFIRMATIONS, Search, local_strategy, spread_option

_CANDIDATES = 16  # points evaluated for each start
_QUIET_ROUNDS, _MOST_ROUNDS = 3, 16  # a quiet round finds nothing lower


@attrs.frozen
class Multistart:
    """The first choice when a smooth fit may have several minima. It lists those that it finds,
    in `result.details["minima"]`.

    Starts are drawn between the bounds or, without bounds, round the given start.

    Options:
        local: the optimizer, or list of them, to run from each start.
        starts: how many, the given one included. By default it goes on in rounds until three
            in a row have found nothing lower and the lowest cost has been reached three times.
        placement: "random", or "grid" for a lattice of at most that many between finite bounds.
        spread: without bounds, the greatest factor between a value and its start.
    """

    local: Strategy | Literal[False] = attrs.field(default=True, converter=local_strategy)
    starts: int | None = options.whole(None)
    placement: str = options.one_of("random", "grid")
    spread: float = spread_option()

    def __attrs_post_init__(self) -> None:
        if self.local is False:
            raise pf.InputError('The option local must name an optimizer, such as "lm".')

    @property
    def needs(self) -> tuple[str, ...]:
        """A lattice needs finite bounds."""
        return ("bounds",) if self.placement == "grid" else ()

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        """The lowest minimum that any start leads to."""
        search = Search(problem, rng, self.local, self.spread)
        effort = search.explore_cheaply(self._explore)
        if search.room < 4 * search.descent_price:
            problem.note("The budget limited the number of starts; max_evaluations sets it.")
        can_check = problem.compiled or problem.remaining > 100 * (search.k + 2) ** 2
        problem.keep("minima", search.minima.listed(can_check))
        return search.finish(f"{effort}, {search.minima.times_reached} of which reached its cost")

    def _explore(self, search: Search) -> str:
        problem = search.problem
        search.polish(problem.starts)
        if self.placement == "grid":
            points = self._lattice(problem)
            search.calibrate(costs := problem.costs(points))
            search.polish(points[costs.argsort()])
        else:
            self._rounds(search)
        if not self.starts:
            search.restore_signs()
        return f"{search.descents} start{'s' * (search.descents != 1)}"

    def _lattice(self, problem: pf.Problem) -> Floats:
        """The centres of equal cells."""
        k = len(problem.names)
        side = max(int((self.starts or 100) ** (1 / k) + 1e-9), 2)
        if side**k > max(self.starts or 1024, 2):
            raise pf.InputError(
                f"A grid of starts in {k} parameters has at least {2**k} points. "
                'Raise the option starts, or use placement="random".'
            )
        shares = (np.indices((side,) * k).reshape(k, -1).T + 0.5) / side
        return problem.lower + shares * (problem.upper - problem.lower)

    def _rounds(self, search: Search) -> None:
        """Descend from groups of random starts, until enough are made or they find nothing new."""
        minima, quiet = search.minima, 0
        size = 8 + 4 * search.k if search.problem.compiled else 4 + 2 * search.k
        for number in range(self.starts or _MOST_ROUNDS):
            search.problem.keep("minima", minima.listed(False))  # in case the run is cut short
            count = min(size, self.starts - search.descents) if self.starts else size
            if count < 1 or search.room < 2 * search.descent_price:
                break
            before = minima.lowest
            search.polish(_promising(search, count, mix=number % 2 == 1))
            quiet = 0 if minima.lowest < before - minima.slack(minima.lowest) else quiet + 1
            if not self.starts and quiet >= _QUIET_ROUNDS and minima.times_reached >= CONFIRMATIONS:
                break


def _promising(search: Search, count: int, mix: bool) -> Floats:
    """Half are the lowest of many points. The rest are any, for a deep basin may have high walls.

    With `mix`, points keep some values of the best minimum, which is often right in part.
    """
    points, costs = search.survey(min(_CANDIDATES * count, search.room // 4))
    order = costs.argsort()
    lowest, others = order[: (count + 1) // 2], np.sort(order[(count + 1) // 2 :])
    others = others[np.isfinite(costs[others])][: count // 2]
    chosen = points[np.concatenate([lowest, others])]
    if mix and len(others):
        redrawn = search.rng.random(points.shape) < search.rng.uniform(0.1, 0.6, (len(points), 1))
        redrawn[np.arange(len(points)), search.rng.integers(search.k, size=len(points))] = True
        mixed, costs = search.evaluate(np.where(redrawn, points, search.minima.best))
        lower_half = costs.argsort()[: max(len(costs) // 2, len(others))]
        chosen[len(lowest) :] = mixed[search.rng.choice(lower_half, len(others), replace=False)]
    return chosen


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"multistart": Multistart}
