"""From many candidate starts to one minimum for each fit, at a price that suits the engine."""

import contextlib
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.kernels import EPSILON, Floats, Ints

from ...kit import descent
from .budget import BRIEF_ROUND
from .variable_projection import ProjectedDescents, projected

_SAME_PLATEAU = 1e-3  # candidates whose costs differ by less than this share are much alike


class Findings(NamedTuple):
    """Of one round, by fit."""

    points: Floats  # the lowest that was reached
    descent_costs: Floats  # where each of its descents came to


def _lowest_distinct(costs: Floats, count: int) -> Ints:
    """Flat indices of the `count` lowest costs of each row, with repeats of a cost put last."""
    order, ordered = costs.argsort(axis=1, kind="stable"), np.sort(costs, axis=1)
    is_repeat = np.zeros(costs.shape, bool)
    is_repeat[:, 1:] = ~(ordered[:, 1:] - ordered[:, :-1] > _SAME_PLATEAU * np.abs(ordered[:, 1:]))
    fits = np.arange(len(costs))[:, None]
    chosen = order[fits, is_repeat.argsort(axis=1, kind="stable")[:, :count]]
    return (chosen + costs.shape[1] * fits).ravel()


class CompiledExplorer:
    """Evaluates about a hundred candidates, descends a little from the best, and on from a few.

    `unknowns` is the number of different parameters that have to be searched for.
    """

    _PER_UNKNOWN, _MOST_UNKNOWNS, FEWEST = 48, 6, 16  # candidates in a round
    _CHEAP_WORK = 5000  # derivatives in one evaluation; a larger fit gets fewer candidates
    _FIRST_SHARE, _FIRST_STEPS = 1 / 6, 7  # of the candidates, so many descend for so long
    _SECOND_SHARE, _SECOND_STEPS = 1 / 4, 6  # and of those, so many go on
    _LAST_STEPS = 150
    _WITHOUT_MINIMUM = 30  # times the effort, for a fit that is at no proper minimum
    _WITH_SOLVER = 0.15  # of the effort, where each evaluation solves an ODE or the like
    _WITHOUT_MINIMUM_WITH_SOLVER = 2  # since the far points of a long search are slow to solve

    def __init__(self, problem: pf.Problem) -> None:
        self.problem = problem
        self.is_linear = np.zeros(len(problem.names), bool)
        self.is_linear[list(problem.linear)] = True
        k = len(problem.names)
        self._effort = min(math.sqrt(self._CHEAP_WORK / ((problem.points + k * k) * k)), 1)
        self._without_minimum = self._WITHOUT_MINIMUM
        if problem.solver_tolerance:
            self._effort = min(self._effort, self._WITH_SOLVER)
            self._without_minimum = self._WITHOUT_MINIMUM_WITH_SOLVER

    def candidate_count(self, unknowns: int) -> int:
        """How many starts to draw for one round."""
        count = self._PER_UNKNOWN * min(unknowns, self._MOST_UNKNOWNS) * self._effort
        return max(int(count), self.FEWEST)

    def patience(self, unknowns: int, lacks_minimum: bool) -> int:
        """The rounds in a row that may find nothing better."""
        rounds = 2 * min(unknowns, self._MOST_UNKNOWNS)
        return math.ceil(
            rounds * min(self._effort * (self._without_minimum if lacks_minimum else 1), 1)
        )

    def price(self, count: int) -> int:
        """The evaluations to allow for a round of so many candidates."""
        return 6 * count + 2 * self._LAST_STEPS

    def first_attempts(self, count: int) -> float:
        """What such a round usually costs, as a multiple of a usual first attempt."""
        return BRIEF_ROUND * count / self.FEWEST

    def with_linear_solved(self, points: Floats, rows: Ints) -> Floats:
        """The points, with the best values for their linear parameters."""
        return projected(self.problem, points, rows)

    def explore(self, candidates: Floats, rows: Ints) -> Findings:
        """One round, from candidates of shape (fits, count, k). `rows` are those fits."""
        problem, (fits, count, k) = self.problem, candidates.shape
        owners = np.repeat(rows, count)
        points = self.with_linear_solved(candidates.reshape(-1, k), owners)
        costs = problem.costs(points, owners).reshape(fits, count)
        chosen = _lowest_distinct(costs, math.ceil(count * self._FIRST_SHARE))
        descents = ProjectedDescents(problem, points[chosen], owners[chosen])
        descents.advance(self._FIRST_STEPS)
        costs = descents.costs.reshape(fits, -1)
        descents.keep(_lowest_distinct(costs, math.ceil(costs.shape[1] * self._SECOND_SHARE)))
        descents.advance(self._SECOND_STEPS)
        descents.keep(_lowest_distinct(descents.costs.reshape(fits, -1), 1))
        last = problem.restart(descents.points, rows)
        return Findings(descent.descend(last, steps=self._LAST_STEPS), costs)


class PythonExplorer:
    """Evaluates a few candidates and descends from the best two, since each evaluation is a call.

    The user never asked for these points, so one at which the function raises is passed over.
    Its methods are those of `CompiledExplorer`.
    """

    _PER_UNKNOWN, _MOST_UNKNOWNS, FEWEST = 12, 3, 6
    _DESCENTS, _STEPS = 2, 50
    _TOLERANCE = 1e-4  # as `descend` takes it: a hundredth of an error, enough to compare minima
    _ROUNDS_WITHOUT_MINIMUM = 3
    _STRAIGHT = 1e-6  # a second difference this far below the first is no curvature

    def __init__(self, problem: pf.Problem) -> None:
        self.problem = problem
        self.is_linear = np.zeros(len(problem.names), bool)
        if problem.has_residuals and problem.remaining > self.price(self._PER_UNKNOWN):
            with contextlib.suppress(Exception):
                self.is_linear = self._found_linear()

    def _found_linear(self) -> NDArray[np.bool_]:
        """The parameters along which, together, the residuals at the start are a straight line."""
        problem, start = self.problem, self.problem.start
        # Of unequal sizes, so that no two curvatures cancel.
        steps = np.where(start == 0, 1.0, start) * np.linspace(0.4, 0.8, len(start))
        ends = np.clip(start + steps, problem.lower, problem.upper)
        first, is_linear = problem.residuals(start), np.zeros(len(start), bool)
        rounding = 8 * EPSILON * np.abs(first).max()
        for is_own in np.eye(len(start), dtype=bool):
            effect = np.abs(problem.residuals(np.where(is_own, ends, start)) - first).max()
            end = np.where(is_linear | is_own, ends, start)
            second_difference = (
                first - 2 * problem.residuals((start + end) / 2) + problem.residuals(end)
            )
            is_straight = np.abs(second_difference).max() <= self._STRAIGHT * effect + rounding
            is_linear[is_own] = is_straight and self._STRAIGHT**0.5 * effect > rounding
        return is_linear

    def candidate_count(self, unknowns: int) -> int:
        """How many starts to draw for one round."""
        return self._PER_UNKNOWN * min(unknowns, self._MOST_UNKNOWNS)

    def patience(self, unknowns: int, lacks_minimum: bool) -> int:
        """The rounds in a row that may find nothing better."""
        return self._ROUNDS_WITHOUT_MINIMUM if lacks_minimum else 1

    def price(self, count: int) -> int:
        """The calls to allow for a round of so many candidates."""
        return (count + self._STEPS) * (len(self.is_linear) + 1)

    def first_attempts(self, count: int) -> float:
        """What such a round usually costs, as a multiple of a usual first attempt."""
        return BRIEF_ROUND * (count / self.FEWEST) ** 0.5  # its descents do not grow in number

    def with_linear_solved(self, points: Floats, rows: Ints) -> Floats:
        """The points, with the best values for the parameters that seemed linear."""
        return np.array([self._solved(point) for point in points])

    def _solved(self, point: Floats) -> Floats:
        if not self.is_linear.any():
            return point
        problem, lower, upper = self.problem, self.problem.lower, self.problem.upper
        origin = np.where(self.is_linear, np.clip(0.0, lower, upper), point)
        sizes = np.where(problem.start == origin, 1.0, problem.start - origin)
        ends = np.clip(origin + np.diag(sizes)[self.is_linear], lower, upper)
        first = problem.residuals(origin)
        columns = np.array([problem.residuals(end) - first for end in ends]).T
        if not np.isfinite(norms := np.linalg.norm(columns, axis=0)).all():
            return point
        norms[norms == 0] = 1
        shares = np.linalg.lstsq(columns / norms, -first)[0] / norms
        return np.clip(origin + shares @ (ends - origin), lower, upper)

    def explore(self, candidates: Floats, rows: Ints) -> Findings:
        """One round, for one fit after another."""
        ends, costs = zip(*map(self._explore_one, candidates), strict=True)
        return Findings(np.array(ends), np.array(costs))

    def _explore_one(self, candidates: Floats) -> tuple[Floats, Floats]:
        problem, costs = self.problem, np.full(len(candidates), math.inf)
        # The first is the best point so far, and a descent from there has been made.
        for place in range(1, len(candidates)):
            with contextlib.suppress(Exception):
                candidates[place] = self._solved(candidates[place])
                costs[place] = problem.cost(candidates[place])
        chosen = _lowest_distinct(costs[None], self._DESCENTS)
        for place in chosen[np.isfinite(costs[chosen])]:
            with contextlib.suppress(Exception):
                there = problem.restart(candidates[place])
                (end,) = descent.descend(there, tolerance=self._TOLERANCE, steps=self._STEPS)
                costs[place], candidates[place] = problem.cost(end), end
        return candidates[costs.argmin()], costs[chosen]


Explorer = CompiledExplorer | PythonExplorer


def explorer_for(problem: pf.Problem) -> Explorer:
    """The explorer that suits the problem's engine."""
    return CompiledExplorer(problem) if problem.compiled else PythonExplorer(problem)
