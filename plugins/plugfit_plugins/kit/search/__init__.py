"""What the global optimizers share: a plan for the budget, polishing, and an honest report.

An optimizer makes a `Search`, draws points by `survey`, improves them in its own way by `evaluate`
while there is `room`, hands the best to `polish`, and returns `finish`. region.py says where points
are drawn, and minima.py keeps the distinct minima that the polishing reaches.
"""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

import plugfit as pf
from plugfit.inputs import Strategy
from plugfit.kernels import Floats

from .. import descent, options
from .minima import Minima
from .region import Region

CONFIRMATIONS = 3  # descents to the lowest cost, after which more effort seems wasted
_LEAST, _MOST = 2000, 50_000  # evaluations per parameter; the most only if the budget is endless
_DECISIVE = 50  # in units of χ²: more than the luck of a sample of rows can give
_USUAL_STEPS = 50  # a generous guess at the length of a descent
_LEAST_RUN = 20  # evaluations per parameter, with fewer of which a run is not begun
# Shares of the budget that are kept back for polishing: always, for a slow descent, and at most.
_LEAST_RESERVE, _SLOW_RESERVE, _MOST_RESERVE = 0.05, 0.3, 0.5
_SAFETY = 8  # descents differ greatly in length, so a group may take this many times the average


def local_strategy(value: Strategy | bool | None) -> Strategy | Literal[False]:
    """Converts an option that names what descends from a search's points; False for nothing."""
    if value is True:
        return {"name": "auto", "retry": False}
    if value is None or value is False:
        return False
    for stage in value if isinstance(value, list | tuple) else [value]:
        pf.optimizers.create(stage)  # a wrong name is refused before the search, not after it
    return value


def spread_option() -> Any:
    """The attrs field for `Search`'s `spread`."""
    return options.between(10.0, 1.01, 1e12)


class Search:
    """One global search. It keeps enough of the budget back to polish what it finds.

    Args:
        local: what descends from its points, as `local_strategy` gives it.
        spread: without bounds, the greatest factor between a drawn value and its start.

    Attributes:
        k: the number of free parameters.
        minima: those that `polish` has reached.
        descents: how many it has made.
    """

    def __init__(
        self,
        problem: pf.Problem,
        rng: np.random.Generator,
        local: Strategy | Literal[False],
        spread: float = 10.0,
    ) -> None:
        self.problem, self.rng, self.k = problem, rng, len(problem.names)
        self._local, self._spread, self._first = local, spread, problem.evaluations
        self._allowed = problem.remaining if problem.remaining < math.inf else _MOST * (self.k + 1)
        self.region, self.minima = Region(problem, spread), Minima(problem)
        self._solves_linear = problem.has_residuals and 0 < len(problem.linear) < self.k
        self._polishing = self.descents = 0
        # Most descents take ten steps, but some crawl along a valley or a kink for hundreds.
        may_crawl = problem.has_residuals or (problem.compiled and not problem.smooth)
        longest = min(descent.default_steps(self.k), _SLOW_RESERVE * self._allowed)
        self._slow_reserve = longest if may_crawl else 0

    @property
    def spent(self) -> int:
        """The evaluations made since the search began."""
        return self.problem.evaluations - self._first

    @property
    def descent_price(self) -> float:
        """The evaluations that a descent has taken on average, or a guess before the first."""
        if self._local is False:
            return 3
        if not self.descents:
            return _USUAL_STEPS * (1 if self.problem.compiled else self.k + 1)
        return self._polishing / self.descents

    @property
    def room(self) -> int:
        """How many more points may be evaluated, with the reserve for polishing kept back."""
        reserve = 3 * self.descent_price + 10
        if self._local is not False:
            reserve = max(reserve, _LEAST_RESERVE * self._allowed, self._slow_reserve)
            reserve = min(reserve, _MOST_RESERVE * self._allowed)
        price = 3 if self._solves_linear else 1
        return int(max(self._allowed - self.spent - reserve, 0)) // price

    def evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        """The points, with the best values for parameters that enter linearly, and their costs."""
        if self._solves_linear:
            solved = _with_linear_solved(self.problem.restart(points))
            points = np.where(np.isfinite(solved), solved, points)
        return points, self.problem.costs(points)

    def survey(self, count: int) -> tuple[Floats, Floats]:
        """Fresh points from the whole region, and their costs."""
        points = self.region.draw(max(min(count, self.room), 1), self.rng)
        if not self.descents:
            points[0] = self.problem.start
        points, costs = self.evaluate(points)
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
            affordable = int((self._allowed - self.spent) / (_SAFETY * self.descent_price))
            if not (affordable or is_first):
                break
            count, before = max(min(affordable, _SAFETY * self.descents), 1), problem.evaluations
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

    def explore_cheaply(self, explore: Callable[["Search"], str], may_thin: bool = True) -> str:
        """Explore a large fit on a sample of its rows, and on all unless that is decisive.

        `explore` fills a search's minima. It says what it tried, and so does this.
        """
        if may_thin and self._local is not False and (sample := self.problem.thinned()):
            pilot = Search(sample, self.rng, self._local, self._spread)
            pilot._allowed = self._allowed
            effort = explore(pilot)
            if self._confirms(pilot, self._local):
                return f"{effort} on {sample.points:,} of the points"
        return explore(self)

    def _confirms(self, pilot: "Search", local: Strategy) -> bool:
        """Whether the sample has a clear winner, which all the rows bear out."""
        problem, sample, found = self.problem, pilot.problem, Minima(self.problem)
        margin = (_DECISIVE + 2 * self.k) * sample.unit(pilot.minima.lowest)
        if not pilot.minima.gap > margin or sample.judge(pilot.minima.best[None]).undetermined[0]:
            return False
        for x, count in pilot.minima.best_few():
            before = problem.evaluations
            if math.isfinite(problem.cost(x)):
                end = problem.restart(x).run(local, self.rng)
                found.add(end, problem.costs(end), count)
            if self.room < 10 * (problem.evaluations - before):
                break
        verdicts = problem.judge(found.best[None])
        is_sound = verdicts.converged[0] and not verdicts.misfit[0]
        if not (is_sound and sample.cost(found.best) < pilot.minima.lowest + margin):
            return False
        self.minima = found
        return True

    def repeat(
        self, run: Callable[["Search", int], Floats], least: int | None, may_thin: bool = True
    ) -> Floats:
        """Polish the points that each numbered run gives, until the runs agree.

        It spends at least `least` evaluations if the budget allows, and returns as `finish` does.
        """
        return self.finish(self.explore_cheaply(lambda search: search._runs(run, least), may_thin))

    def _runs(self, run: Callable[["Search", int], Floats], least: int | None) -> str:
        least, runs = least or _LEAST * self.k, 0
        # On a rough cost one descent from afar can take as long as a whole run.
        if self.problem.has_residuals or self.room > 2 * _LEAST * self.k:
            self.polish(self.problem.starts)
        while self.room >= _LEAST_RUN * self.k or not runs:
            self.polish(run(self, runs))
            runs += 1
            is_confirmed = self.minima.times_reached >= CONFIRMATIONS or self._local is False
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
            points, costs = self.evaluate(inside)
            self.polish(points[costs.argmin()][None])

    def finish(self, effort: str) -> Floats:
        """The best point. `effort` says what was tried, such as "40 starts"."""
        self.problem.note(
            f"This is the lowest minimum found in a search of {effort}; a lower one may exist."
        )
        return self.minima.best


def _with_linear_solved(problem: pf.Problem) -> Floats:
    """The problem's starts, each with the best values for the parameters that enter linearly."""
    held = np.ones(problem.starts.shape, bool)
    held[:, problem.linear] = False
    return descent.descend(problem, descent.LINEAR, steps=1, held=held)
