"""Minimise a fit's cost with some parameters held, for profiles and contours."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.fitting import solve_single
from plugfit.inputs import offers
from plugfit.kernels import Bools, Floats
from plugfit.results import by_element

from ...constraints.exploring import are_held_outside, are_outside, without_walls
from ...kit import descent
from .crossings import Crossings, Searches, find_crossings

_CLEAR_RISE = 0.03  # of what one error should give
_FAR_FROM_PARABOLA = 0.2  # the share by which an end misses where the error puts it
_AT_CONSTRAINT = 1e-3  # of the way to an end: a jump is located more closely than this
_MOST_DECADES = 330  # that a step is lengthened by, from the least double up to 1
_UNDERFLOWING = 1e-150  # a variance of this squared is taken for none


class Profiler:
    """The profiled cost of a fit, for the parameters at the places `of`.

    A flag quotes the parameters that are `shown`, or else the free ones.

    Attributes:
        unit: the rise in cost that one error is worth to those parameters.
        better, lowest: the lowest point that was met, if it is clearly below the fit, and its cost.
    """

    def __init__(self, result: pf.Result, of: list[int], shown: Sequence[str] = ()) -> None:
        self._shown = shown or result.names
        self.result, self.problem = result, without_walls(result).problem
        self._constraints = result.solution.cost.parameters.constraints
        self._forbidden = np.empty((0, len(result.x)))  # starts whose held values allow no point
        self.unit = result.rise(pf.ONE_SIGMA, of=of)
        self.lowest, self.better = result.cost - 1e-3 * self.unit, None
        self._has_kinks = any(offers(own).has_kinks for own, _ in result.datasets)
        self._covariance = np.where(np.isfinite(result.covariance), result.covariance, 0.0)

    def minima(self, starts: Floats, held: Any) -> tuple[Floats, Floats]:
        """The lowest point from each start, with its `held` parameters fixed; and the costs."""
        problem = self.problem.restart(starts)
        if self._has_kinks:
            pairs = zip(problem.starts, held, strict=True)
            points = np.array([_holding(self.result, start, still) for start, still in pairs])
        else:
            tolerance = 1e-3 if problem.compiled else 1e-5
            points = descent.descend(problem, tolerance=tolerance, held=held)
        costs = problem.costs(points)
        if self._constraints:
            self._constrain(problem.starts, held, points, costs)
        best = costs.argmin()
        if costs[best] < self.lowest:
            self.lowest, self.better = costs[best], points[best]
        return points, costs

    def _constrain(self, starts: Floats, held: Any, points: Floats, costs: Floats) -> None:
        """Put right, in place, the minima that break a constraint. The cost is inf if they must."""
        result = self.result
        if len(rows := np.flatnonzero(are_outside(result, points))):
            for row in rows[~are_held_outside(result, points[rows], held[rows])]:
                points[row] = _holding(result, starts[row], held[row])
            costs[rows] = self.problem.costs(points[rows])
            forbidden = rows[are_outside(result, points[rows])]
            costs[forbidden] = math.inf
            self._forbidden = np.vstack([self._forbidden, starts[forbidden]])

    def _mark_constraints(self, searches: Searches, ends: Crossings) -> None:
        """A jump to where the constraints allow no point is a bound."""
        for row in np.flatnonzero(ends.at_jump):
            j = searches.moved[row]
            end, step = ends.points[row, j], searches.directions[row, j]
            beyond = (self._forbidden[:, j] - end) / (end - searches.origins[row, j] + step)
            if np.any((beyond >= 0) & (beyond < _AT_CONSTRAINT)):
                ends.at_jump[row], ends.at_bound[row] = False, True

    def direction(self, j: int, given: int | None = None) -> Floats:
        """The move of all parameters that goes with one error of j, another perhaps held."""
        result, covariance = self.result, self._covariance
        if given is not None and covariance[given, given]:
            covariance = self._covariance_given(given)
        if covariance[j, j] > 0:
            direction = covariance[j] / math.sqrt(covariance[j, j])
        else:
            direction = np.eye(len(covariance))[j] * self.problem.scale[j]
        is_flat = not covariance[j, j] and direction[j] > _UNDERFLOWING
        return direction if result.ok or is_flat else self._lengthened(direction, j)

    def _covariance_given(self, j: int) -> Floats:
        """With j held. From the covariance itself, not its root, this would cancel to nothing
        when x has an offset."""
        is_known = self._covariance.diagonal() > 0
        root = np.where(is_known, self.result.solution.verdicts.roots[0], 0.0)
        along = root[:, j] / np.linalg.norm(root[:, j])
        root -= np.outer(along, along @ root)
        root[:, j] = 0
        return root.T @ root

    def _lengthened(self, direction: Floats, j: int) -> Floats:
        """At a cusp, as for a rate with no counts, the error is almost 0 and so no guide."""
        result, step = self.result, np.eye(len(direction))[j] * direction[j]
        for turn in range(_MOST_DECADES):
            costs = self.problem.costs(result.x + np.array([step, -step]))
            if not costs.min() - result.cost < _CLEAR_RISE * self.unit:
                return step if turn > 2 else direction
            step = step * 10
        return direction

    def crossings(self, searches: Searches, threshold: float) -> Crossings:
        """Where the profiled cost reaches the threshold in each search."""
        ends = find_crossings(self.minima, self.problem.limits[0], searches, threshold)
        self._mark_constraints(searches, ends)
        return ends

    def interval_ends(self, places: list[int], rise: float) -> Crossings:
        """The lower and then the upper end for each of these parameters."""
        result, moved = self.result, np.array(places, np.int64).repeat(2)
        directions = np.array([self.direction(j) for j in places]).repeat(2, axis=0)
        directions *= math.sqrt(rise / self.unit)
        directions[::2] *= -1
        searches = Searches(
            origins=result.x[None].repeat(len(moved), 0),
            costs=np.full(len(moved), result.cost),
            directions=directions,
            moved=moved,
            held=moved[:, None] == np.arange(len(result.x)),
        )
        ends = self.crossings(searches, result.cost + rise)
        self._look_for_lower_minima(searches, ends)
        return ends

    def _look_for_lower_minima(self, searches: Searches, ends: Crossings) -> None:
        """Where the cost is far from a parabola, another valley may lie before the end."""
        origins, directions, held = searches.origins, searches.directions, searches.held
        moves = np.where(np.isfinite(ends.points), ends.points - origins, 30 * directions)
        if (is_far := np.abs(moves[held] / directions[held] - 1) > _FAR_FROM_PARABOLA).any():
            shares = np.arange(1, 12)[:, None, None] / 12
            between = (origins + shares * moves)[:, is_far].reshape(-1, origins.shape[1])
            self.minima(between, np.tile(held[is_far], (len(shares), 1)))

    def move_end(self, ends: Crossings, row: int, j: int, rise: float) -> None:
        """Move one of the ends, which is of parameter j, out to a higher rise."""
        result = self.result
        search = Searches(
            origins=result.x[None],
            costs=np.array([result.cost]),
            directions=ends.points[[row]] - result.x,
            moved=np.array([j]),
            held=np.arange(len(result.x))[None] == j,
        )
        for field, new in zip(ends, self.crossings(search, result.cost + rise), strict=True):
            field[row] = new[0]

    def minima_along(self, j: int, grid: Floats, ends: Floats) -> tuple[Floats, Floats]:
        """The minima with parameter j at each grid value. `ends` are two such, found already."""
        known = np.array([ends[0], self.result.x, ends[1]])
        starts = np.column_stack([np.interp(grid, known[:, j], column) for column in known.T])
        starts[:, j] = grid
        return self.minima(starts, np.tile(np.arange(len(self.result.x)) == j, (len(grid), 1)))

    @property
    def flags(self) -> tuple[str, ...]:
        """The flag for a lower minimum, if one was met."""
        if self.better is None:
            return ()
        found = by_element(self.problem.values(self.better))
        values = ", ".join(f"{name}={found[name]:.6g}" for name in self._shown[:20])
        return (
            f"The profile found a lower minimum, with cost {self.lowest:.6g} against "
            f"{self.result.cost:.6g}. Fit again from there: {values}.",
        )


def _holding(result: pf.Result, start: Floats, held: Bools) -> Floats:
    """The best vector from this start, with the entries where `held` is true kept still."""
    spec, best = result.solution.cost.spec, start.copy()
    parameters = spec.parameters.moved(start, np.array(result.names)[held].tolist())
    with contextlib.suppress(pf.InputError):  # the model fails at this start
        best[~held] = solve_single(
            spec._replace(parameters=parameters, needs_errors=False), {}
        ).point
    return best
