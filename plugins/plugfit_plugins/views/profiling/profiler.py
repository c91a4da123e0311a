"""Minimise a fit's cost with some parameters held, for profiles and contours."""

import math
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats, Ints

from ...kit import descent
from . import crossings as rays
from .crossings import Ends

_CLEAR_RISE = 0.03  # of what one error should give
_MOST_DECADES = 330
_UNDERFLOWING = 1e-150  # a variance of this squared is taken for none


class Profiler:
    """Notes any point `better` than the fit. `unit` is the rise that one error is worth to the
    parameters at the places `of`."""

    def __init__(self, result: pf.Result, of: list[int]) -> None:
        self.result, self.problem = result, result.problem
        self.unit = result.rise(pf.ONE_SIGMA, of=of)
        self.lowest, self.better = result.cost - 1e-3 * self.unit, None
        self._has_kinks = any(getattr(own, "has_kinks", False) for own, _ in result.datasets)
        self._covariance = np.where(np.isfinite(result.covariance), result.covariance, 0.0)

    def minima(self, starts: Floats, held: Any) -> tuple[Floats, Floats]:
        problem = self.problem.restart(starts)
        if self._has_kinks:
            pairs = zip(problem.starts, held, strict=True)
            points = np.array([self.result.holding(start, still) for start, still in pairs])
        else:
            tolerance = 1e-3 if problem.compiled else 1e-5
            points = descent.descend(problem, tolerance=tolerance, held=held)
        costs = problem.costs(points)
        best = costs.argmin()
        if costs[best] < self.lowest:
            self.lowest, self.better = costs[best], points[best]
        return points, costs

    def way(self, j: int, given: int | None = None) -> Floats:
        """The move of all parameters that goes with one error of j, another perhaps held."""
        result, covariance = self.result, self._covariance
        if given is not None and covariance[given, given]:
            covariance = self._covariance_given(given)
        if covariance[j, j] > 0:
            way = covariance[j] / math.sqrt(covariance[j, j])
        else:
            way = np.eye(len(covariance))[j] * self.problem.scale[j]
        is_flat = not covariance[j, j] and way[j] > _UNDERFLOWING
        return way if result.ok or is_flat else self._lengthened(way, j)

    def _covariance_given(self, j: int) -> Floats:
        """With j held. From the covariance itself, not its root, this would cancel to nothing
        when x has an offset."""
        is_known = self._covariance.diagonal() > 0
        root = np.where(is_known, self.problem.judge(self.result.x[None]).roots[0], 0.0)
        along = root[:, j] / np.linalg.norm(root[:, j])
        root -= np.outer(along, along @ root)
        root[:, j] = 0
        return root.T @ root

    def _lengthened(self, way: Floats, j: int) -> Floats:
        """At a cusp, as for a rate with no counts, the error is almost 0 and so no guide."""
        result, step = self.result, np.eye(len(way))[j] * way[j]
        for turn in range(_MOST_DECADES):
            costs = self.problem.costs(result.x + np.array([step, -step]))
            if not costs.min() - result.cost < _CLEAR_RISE * self.unit:
                return step if turn > 2 else way
            step = step * 10
        return way

    def ends(
        self, origins: Floats, floors: Floats, ways: Floats, axes: Ints, held: Any, height: float
    ) -> Ends:
        """Where each ray reaches the height; see `rays.follow`."""
        limits = self.problem.limits[0]
        return rays.follow(self.minima, limits, origins, floors, ways, axes, held, height)

    def limits(self, places: list[int], rise: float) -> Ends:
        """The lower and then the upper end for each of these parameters."""
        result, axes = self.result, np.array(places, np.int64).repeat(2)
        ways = np.array([self.way(j) for j in places]).repeat(2, axis=0)
        ways *= math.sqrt(rise / self.unit)
        ways[::2] *= -1
        held = axes[:, None] == np.arange(len(result.x))
        origins, floors = result.x[None].repeat(len(axes), 0), np.full(len(axes), result.cost)
        ends = self.ends(origins, floors, ways, axes, held, result.cost + rise)
        # Where the cost is far from a parabola, another valley may lie before the end.
        moves = np.where(np.isfinite(ends.points), ends.points - origins, 30 * ways)
        if (is_far := np.abs(moves[held] / ways[held] - 1) > 0.2).any():
            shares = np.arange(1, 12)[:, None, None] / 12
            between = (origins + shares * moves)[:, is_far].reshape(-1, len(result.x))
            self.minima(between, np.tile(held[is_far], (len(shares), 1)))
        return ends

    def farther(self, ends: Ends, row: int, j: int, rise: float) -> None:
        """Move one of the ends, which is of parameter j, out to a higher rise."""
        result, held = self.result, np.arange(len(self.result.x)) == j
        way, floors = ends.points[[row]] - result.x, np.array([result.cost])
        found = self.ends(result.x[None], floors, way, np.array([j]), held[None], floors[0] + rise)
        for field, new in zip(ends, found, strict=True):
            field[row] = new[0]

    def ridge(self, j: int, grid: Floats, ends: Floats) -> tuple[Floats, Floats]:
        """The minima with parameter j at each grid value. `ends` are two such, found already."""
        known = np.array([ends[0], self.result.x, ends[1]])
        starts = np.column_stack([np.interp(grid, known[:, j], column) for column in known.T])
        starts[:, j] = grid
        return self.minima(starts, np.tile(np.arange(len(self.result.x)) == j, (len(grid), 1)))

    @property
    def flags(self) -> tuple[str, ...]:
        if self.better is None:
            return ()
        pairs = zip(self.result.names[:20], self.better, strict=False)
        values = ", ".join(f"{name}={value:.6g}" for name, value in pairs)
        return (
            f"The profile found a lower minimum, with cost {self.lowest:.6g} against "
            f"{self.result.cost:.6g}. Fit again from there: {values}.",
        )
