"""What the global optimizers share: a plan for the budget, polishing, and an honest report."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from .. import options
from ..starts import with_linear_solved
from .minima import Minima
from .region import Region

SIGHTINGS = 3  # of the lowest cost, before a search believes that more effort would be wasted
_LEAST, _MOST = 2000, 50_000  # evaluations per parameter; the most only if the budget is endless
_DECISIVE = 50  # in units of χ²: more than the luck of a sample of rows can give


def local_strategy(value: Any) -> Any:
    """Converts an option that names what descends from a search's points; False for nothing."""
    if value is True:
        return {"name": "auto", "retry": False}
    if value is None or value is False:
        return False
    for stage in value if isinstance(value, list | tuple) else [value]:
        pf.optimizers.create(stage)  # a wrong name is refused before the search, not after it
    return value


def spread_option() -> Any:
    return options.between(10.0, 1.01, 1e12)


class Search:
    """One global search. It keeps enough of the budget back to polish what it finds."""

    def __init__(
        self, problem: pf.Problem, rng: np.random.Generator, local: Any, spread: float = 10.0
    ) -> None:
        self.problem, self.rng, self.k = problem, rng, len(problem.names)
        self._local, self._spread, self._first = local, spread, problem.evaluations
        self._allowed = problem.remaining if problem.remaining < math.inf else _MOST * (self.k + 1)
        self.region, self.minima = Region(problem, spread), Minima(problem)
        self._solves_linear = problem.has_residuals and 0 < len(problem.linear) < self.k
        self._polishing = self.descents = 0
        # Most descents take ten steps, but some crawl along a valley or a kink for hundreds.
        may_crawl = problem.has_residuals or (problem.compiled and not problem.smooth)
        self._crawl = min(300 * (self.k + 1), 0.3 * self._allowed) * may_crawl

    @property
    def spent(self) -> int:
        return self.problem.evaluations - self._first

    @property
    def descent_price(self) -> float:
        """The evaluations that a descent has taken on average, or a guess before the first."""
        if self._local is False:
            return 3
        if not self.descents:
            return 50 * (1 if self.problem.compiled else self.k + 1)
        return self._polishing / self.descents

    @property
    def room(self) -> int:
        """How many more points may be weighed."""
        reserve = 3 * self.descent_price + 10
        if self._local is not False:
            reserve = min(max(reserve, 0.05 * self._allowed, self._crawl), 0.5 * self._allowed)
        return int(max(self._allowed - self.spent - reserve, 0)) // (1 + 2 * self._solves_linear)

    def weigh(self, points: Floats) -> tuple[Floats, Floats]:
        """The points, with the best values for parameters that enter linearly, and their costs."""
        if self._solves_linear:
            solved = with_linear_solved(self.problem.restart(points))
            points = np.where(np.isfinite(solved), solved, points)
        return points, self.problem.costs(points)

    def survey(self, count: int) -> tuple[Floats, Floats]:
        """Fresh points from the whole region, and their costs."""
        points = self.region.draw(max(min(count, self.room), 1), self.rng)
        if not self.descents:
            points[0] = self.problem.start
        points, costs = self.weigh(points)
        self.calibrate(costs)
        return points, costs

    def calibrate(self, costs: Floats) -> None:
        """Learn from the costs of scattered points what a small difference in cost is."""
        if len(finite := np.sort(costs[np.isfinite(costs)])) > 3:
            self.minima.typical_cost = min(self.minima.typical_cost, finite[len(finite) // 4])

    def polish(self, points: Floats) -> None:
        """Descend from each point, as far down the list as the budget allows."""
        problem, is_first = self.problem, True
        while len(points):
            # Descents differ greatly in length, so only a part of what is left is staked at once.
            affordable = int((self._allowed - self.spent) / (8 * self.descent_price))
            if not (affordable or is_first):
                break
            count, before = max(min(affordable, 8 * self.descents), 1), problem.evaluations
            ends, points, is_first = points[:count], points[count:], False
            ends = ends[np.isfinite(problem.costs(ends))]
            if len(ends):
                if self._local is not False:
                    # A descent that crawls must not spoil the minima already found.
                    most = problem.remaining - 3 * count - 20 if self.descents else math.inf
                    ends = problem.restart(ends).attempt(self._local, self.rng, max(most, 0))
                if len(ends):
                    self.minima.add(ends, problem.costs(ends))
                self.descents += len(ends)
                self._polishing += problem.evaluations - before

    def conduct(self, explore: Callable[["Search"], str], may_thin: bool = True) -> str:
        """Explore a large fit on a sample of its rows, and on all unless that is decisive.

        `explore` fills a search's minima. It says what it tried, and so does this.
        """
        if may_thin and self._local is not False and (thin := self.problem.thinned()):
            trial = Search(thin, self.rng, self._local, self._spread)
            trial._allowed = self._allowed
            effort = explore(trial)
            if self._confirms(trial):
                return f"{effort} on {thin.points:,} of the points"
        return explore(self)

    def _confirms(self, trial: "Search") -> bool:
        """Whether the sample has a clear winner, which all the rows bear out."""
        problem, thin, found = self.problem, trial.problem, Minima(self.problem)
        margin = (_DECISIVE + 2 * self.k) * thin.unit(trial.minima.lowest)
        if not trial.minima.lead > margin or thin.judge(trial.minima.best[None]).undetermined[0]:
            return False
        for x, count in trial.minima.leaders():
            before = problem.evaluations
            if math.isfinite(problem.cost(x)):
                end = problem.restart(x).run(self._local, self.rng)
                found.add(end, problem.costs(end), count)
            if self.room < 10 * (problem.evaluations - before):
                break
        verdicts = problem.judge(found.best[None])
        is_sound = verdicts.converged[0] and not verdicts.misfit[0]
        if not (is_sound and thin.cost(found.best) < trial.minima.lowest + margin):
            return False
        self.minima = found
        return True

    def repeat(
        self, run: Callable[["Search", int], Floats], least: int | None, may_thin: bool = True
    ) -> Floats:
        """Polish the points that each numbered run gives, until the runs agree."""
        return self.finish(self.conduct(lambda search: search._runs(run, least), may_thin))

    def _runs(self, run: Callable[["Search", int], Floats], least: int | None) -> str:
        least, runs = least or _LEAST * self.k, 0
        # On a rough cost one descent from afar can take as long as a whole run.
        if self.problem.has_residuals or self.room > 2 * _LEAST * self.k:
            self.polish(self.problem.starts)
        while self.room >= 20 * self.k or not runs:
            self.polish(run(self, runs))
            runs += 1
            is_confirmed = self.minima.sightings >= SIGHTINGS or self._local is False
            if self.spent >= least and is_confirmed:
                break
        self.restore_signs()
        return f"{runs} run{'s' * (runs != 1)}"

    def restore_signs(self) -> None:
        """Try the best point's mirror image: a width or a frequency often fits with either sign."""
        best, start = self.minima.best, self.problem.start
        if (is_flipped := best * start < 0).any() and self.room:
            mirrored = np.where([is_flipped, is_flipped | (start == 0)], -best, best)
            inside = np.clip(mirrored, self.problem.lower, self.problem.upper)
            points, costs = self.weigh(inside)
            self.polish(points[costs.argmin()][None])

    def finish(self, effort: str) -> Floats:
        """The best point. `effort` says what was tried, such as "40 starts"."""
        self.problem.note(
            f"This is the lowest minimum found in a search of {effort}; a lower one may exist."
        )
        return self.minima.best
