"""A population of points that move together, and when it has no more to give."""

import math

import numpy as np
from numpy.typing import NDArray

from plugfit.kernels import Floats

from ...kit.search import Search

_SURVEYED, _SURVEYED_RESIDUALS = 2, 16  # points per member; a fit to data has narrow basins
_FIRST_BEST = 4  # of the survey's points, which are polished whatever becomes of them
_GATHERED, _CLOSELY_GATHERED = 0.05, 1e-5  # shares of the population's first widths


class Population:
    """`size` points with their costs: at first the best of a larger survey."""

    def __init__(self, search: Search, size: int) -> None:
        self._search = search
        points, costs = search.survey(
            size * (_SURVEYED_RESIDUALS if search.problem.has_residuals else _SURVEYED)
        )
        fittest = costs.argsort()[:size]
        self.points, self.costs = points[fittest], costs[fittest]
        # A narrow basin, such as a frequency's, may be hit once and then lost to a broad one.
        self.first_best = self.points[: _FIRST_BEST * search.problem.has_residuals].copy()
        self._best, self._lowest = self.points[0].copy(), self.costs[0]
        self._first_widths, self._idle = self._widths(), 0

    def _widths(self) -> Floats:
        """Of the better half, whose extent a few stragglers do not change."""
        return np.ptp(self.points[self.costs.argsort()[: len(self.costs) // 2 + 1]], axis=0)

    @property
    def excess(self) -> float:
        """How far a typical member's cost is above the lowest of them."""
        finite = np.sort(self.costs[np.isfinite(self.costs)])
        return float(finite[len(finite) // 2] - finite[0]) if len(finite) > 1 else math.inf

    def moved_by(self, moves: Floats) -> tuple[Floats, Floats]:
        """The moved points and their costs. A move across a bound goes half way to it."""
        problem, moved = self._search.problem, self.points + moves
        inside = np.clip(moved, problem.lower, problem.upper)
        moved = np.where(inside == moved, moved, 0.5 * (self.points + inside))
        points, costs = self._search.evaluate(np.where(np.isfinite(moved), moved, self.points))
        self._idle += 1
        if costs.min() < self._lowest:
            self._best, self._lowest, self._idle = points[costs.argmin()].copy(), costs.min(), 0
        return points, costs

    def replace(self, which: NDArray[np.bool_], points: Floats, costs: Floats) -> None:
        """Put these points in place of the members where `which` is true."""
        self.points[which], self.costs[which] = points[which], costs[which]

    def has_settled(self) -> bool:
        """Whether it has gathered in one basin, has stopped improving, or cannot be afforded."""
        search, size = self._search, len(self.costs)
        if size < 4 or search.room < size or self._idle > 30 + 5 * search.k:
            return True
        if (excess := self.excess) < 0.1 * search.problem.unit(self._lowest):
            return True
        # The floor of a basin that may be the deepest is worth following further.
        may_win = self._lowest - 3 * excess < search.minima.lowest
        share = _CLOSELY_GATHERED if may_win else _GATHERED
        return bool(np.all(self._widths() <= share * self._first_widths))

    def to_polish(self) -> Floats:
        """The points that are worth polishing."""
        return np.vstack([self._best, self.first_best])
