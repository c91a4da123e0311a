"""Follow the profiled cost outward along many rays at once, until each reaches a given height."""

from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats, Ints

from . import descent

_ROUNDS = 60
_CLOSE = 2e-3  # in the root of the rise; a last secant step gains two more digits
_FARTHEST = 1e6  # first guesses
_CLEAR_RISE = 0.03  # of what one error should give
_MOST_DECADES = 330
_UNDERFLOWING = 1e-150  # a variance of this squared is taken for none


class Ends(NamedTuple):
    points: Floats  # inf along a ray that never gets that high
    at_bound: Any
    at_wall: Any  # the cost jumps past the height, as where the model fails


class Profiler:
    """Minimises a fit's cost with some parameters held, and notes any point better than the fit."""

    def __init__(self, result: pf.Result) -> None:
        self.result, self.problem = result, result.problem
        self.lowest, self.better = result.cost - 1e-3 * result.rise(0.6827), None
        self._has_kinks = any(
            getattr(objective, "has_kinks", False) for objective, _ in result.datasets
        )

    def minima(self, starts: Floats, held: Any) -> tuple[Floats, Floats]:
        problem = self.problem.restart(starts)
        if self._has_kinks:
            points = np.array(
                [self.result.holding(*pair) for pair in zip(problem.starts, held, strict=True)]
            )
        else:
            points = descent.descend(
                problem, tolerance=1e-3 if problem.compiled else 1e-5, held=held
            )
        costs = problem.costs(points)
        if costs.min() < self.lowest:
            self.lowest, self.better = costs.min(), points[costs.argmin()]
        return points, costs

    def way(self, j: int, given: int | None = None) -> Floats:
        """The move of all parameters that goes with one error of j, another perhaps held."""
        result = self.result
        covariance = np.nan_to_num(result.covariance, nan=0, posinf=0)
        if given is not None and covariance[given, given]:
            covariance = covariance - np.outer(
                covariance[given], covariance[given] / covariance[given, given]
            )
            covariance[given] = covariance[:, given] = 0
        if covariance[j, j] > 0:
            way = covariance[j] / np.sqrt(covariance[j, j])
        else:
            way = np.eye(len(covariance))[j] * self.problem.scale[j]
        is_flat = not covariance[j, j] and way[j] > _UNDERFLOWING
        return way if result.ok or is_flat else self._lengthened(way, j)

    def _lengthened(self, way: Floats, j: int) -> Floats:
        """At a cusp, as for a rate with no counts, the error is almost 0 and so no guide."""
        result, step = self.result, np.eye(len(way))[j] * way[j]
        for turn in range(_MOST_DECADES):
            costs = self.problem.costs(result.x + np.array([step, -step]))
            if not costs.min() - result.cost < _CLEAR_RISE * result.rise(0.6827):
                return step if turn > 2 else way
            step = step * 10
        return way

    def ends(
        self,
        origins: Floats,
        floors: Floats,
        ways: Floats,
        axes: Ints,
        held: Any,
        height: float,
    ) -> Ends:
        """Ray i starts at origins[i], whose cost is floors[i], and moves parameter axes[i] by
        multiples of ways[i]. The first guess is one way."""
        count, rays = len(origins), np.arange(len(origins))
        speed, start = ways[rays, axes], origins[rays, axes]
        bound = np.where(speed > 0, self.problem.upper[axes], self.problem.lower[axes])
        most = (bound - start) / speed
        inner, outer, inner_root, outer_root = (
            np.zeros(count),
            np.full(count, np.inf),
            np.zeros(count),
            np.zeros(count),
        )
        inside, ways, trial = origins.copy(), ways.copy(), np.minimum(1.0, most)
        at_bound, at_wall, reopened = most <= 0, np.zeros(count, bool), np.zeros(count, bool)
        ends, live = origins.copy(), rays[~at_bound]
        for turn in range(_ROUNDS):
            if not len(live):
                break
            t, low = trial[live], inner[live]
            starts = inside[live] + (t - low)[:, None] * ways[live]
            starts[np.arange(len(live)), axes[live]] = np.where(
                t >= most[live], bound[live], start[live] + t * speed[live]
            )
            points, costs = self.minima(starts, held[live])
            roots = np.sqrt(np.maximum(costs - floors[live], 0) / (height - floors[live]))
            slopes = (points - inside[live]) / (t - low)[:, None]
            last_step = (1 - roots) * (t - low) / (roots - inner_root[live])
            is_close = np.abs(roots - 1) < _CLOSE
            ends[live] = (
                points
                + np.where(is_close & (np.abs(last_step) < 0.05 * t), last_step, 0)[:, None]
                * slopes
            )
            if is_close.all():
                live = live[:0]
                break

            below = roots < 1
            under, over = live[below], live[~below]
            inner[under], inner_root[under], inside[under] = t[below], roots[below], points[below]
            outer[over], outer_root[over] = t[~below], roots[~below]
            ways[live] = np.where((roots < 2)[:, None], slopes, 0.5 * ways[live])
            at_bound[live] = below & (t >= most[live])
            # A jump may only be a poor start's local minimum, so look past it once more.
            is_shut = (outer[live] - inner[live] < 1e-4 * inner[live] + 1e-12) & ~is_close
            at_wall[live] = is_shut & reopened[live]
            again = live[is_shut & ~reopened[live]]
            low, high = inner[live], outer[live]
            guess = np.where(np.isfinite(last_step) & (turn % 4 < 3), t + last_step, np.nan)
            between = np.where(
                (guess > low) & (guess < high), guess, np.where(low > 0, 0.5, 0.2) * (low + high)
            )
            trial[live] = np.where(
                high < np.inf, between, np.where(guess > low, np.minimum(guess, 4 * t), 4 * t)
            )
            trial[again], outer[again], reopened[again], ways[again] = outer[again], np.inf, True, 0
            trial[live] = np.minimum(trial[live], most[live])
            is_far = below & (t > _FARTHEST)
            ends[live[is_far], axes[live[is_far]]] = bound[live[is_far]]
            live = live[~(is_close | at_bound[live] | at_wall[live] | is_far)]
        at_wall[live] = True
        ends[at_wall] = inside[at_wall]
        return Ends(np.clip(ends, self.problem.lower, self.problem.upper), at_bound, at_wall)

    def limits(self, places: list[int], rise: float) -> Ends:
        """The lower and then the upper end for each of these parameters."""
        result, axes = self.result, np.repeat(places, 2)
        reach = np.sqrt(rise / result.rise(0.6827))
        ways = np.array([sign * way for way in map(self.way, places) for sign in (-reach, reach)])
        held = np.eye(len(result.x), dtype=bool)[axes]
        origins, floors = np.tile(result.x, (len(axes), 1)), np.full(len(axes), result.cost)
        ends = self.ends(origins, floors, ways, axes, held, result.cost + rise)
        # Where the cost is far from a parabola, another valley may lie before the end.
        moves = np.where(np.isfinite(ends.points), ends.points - origins, 30 * ways)
        if (is_far := np.abs(moves[held] / ways[held] - 1) > 0.2).any():
            shares = np.arange(1, 12)[:, None, None] / 12
            between = (origins + shares * moves)[:, is_far].reshape(-1, len(result.x))
            self.minima(between, np.tile(held[is_far], (len(shares), 1)))
        return ends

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
        values = ", ".join(
            f"{n}={v:.6g}" for n, v in zip(self.result.names[:20], self.better, strict=False)
        )
        return (
            f"The profile found a lower minimum, with cost {self.lowest:.6g} against "
            f"{self.result.cost:.6g}. Fit again from there: {values}.",
        )
