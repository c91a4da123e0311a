"""The density that chains sample, what it may cost, and a first guess at its shape."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

_CHEAP = 2000  # data points, up to which a call from Python costs more than its arithmetic
_ROWS_PER_CALL = 20_000_000  # so that Ctrl-C is noticed
_ASTRAY = 1e9  # times the first width


class Walkers(NamedTuple):
    """Points along the last axis but one, and their costs."""

    points: Floats
    costs: Floats

    def first(self, count: int) -> "Walkers":
        return Walkers(self.points[..., :count, :], self.costs[..., :count])

    def replaced(self, which: Any, others: "Walkers") -> "Walkers":
        return Walkers(
            np.where(which[..., None], others.points, self.points),
            np.where(which, others.costs, self.costs),
        )


class Posterior:
    """exp(−deviance/2) within the bounds, round the minimum at `problem.start`.

    A height is the logarithm of the density. `slopes` is the derivative of `deviances`.

    Attributes:
        is_cheap: evaluations are best spent freely, on many chains at once.
        budget: in evaluations. It never depends on the clock, so that a seed gives one answer.
    """

    def __init__(
        self,
        problem: pf.Problem,
        deviances: Callable[[Any], Any],
        slopes: Callable[[Any], Any],
        budget: float | None = None,
    ) -> None:
        self.problem, self._deviances, self._slopes = problem, deviances, slopes
        self.k, self.centre, self._first = len(problem.names), problem.start, problem.evaluations
        self.lower, self.upper = problem.lower, problem.upper
        self.is_cheap = problem.compiled and problem.points <= _CHEAP
        freely = min(2e9 / problem.points, 2e7) if problem.compiled else 0
        self.budget = max(50_000 * (self.k + 1), freely) if budget is None else budget
        self.advance: Callable[[int], None] = lambda count: None
        most = _ROWS_PER_CALL // (problem.points + 10 * self.k) if problem.compiled else 64
        self._batch = max(most, 1)

    @classmethod
    def of(cls, result: pf.Result, budget: float | None) -> "Posterior":
        result.deviances(result.cost)  # refuses what is no likelihood
        problem = result.problem
        if problem.unit_rule[0] < math.inf:
            return cls(problem, result.deviances, np.ones_like, budget)
        if not (result.cost and result.dof):
            raise pf.InputError(
                "The fit passes through every point, so the unknown σ has no posterior. Give sigma."
            )
        return cls(problem, result.deviances, lambda costs: problem.points / costs, budget)

    @property
    def spent(self) -> int:
        return self.problem.evaluations - self._first

    def heights(self, costs: Any) -> Any:
        return -0.5 * self._deviances(costs)

    def at(self, points: Floats) -> Walkers:
        """Evaluate points of any leading shape."""
        flat = points.reshape(-1, self.k)
        costs = np.empty(len(flat))
        for first in range(0, len(flat), self._batch):
            some = flat[first : first + self._batch]
            costs[first : first + self._batch] = self.problem.costs(some)
            self.advance(len(some))
        return Walkers(points, costs.reshape(points.shape[:-1]))

    def with_gradients(self, points: Floats) -> tuple[Floats, Floats]:
        """The costs and the gradients of the heights, at points inside the bounds."""
        if len(points) > (batch := self._batch // self.k + 1):
            parts = map(self.with_gradients, np.array_split(points, -(-len(points) // batch)))
            costs, gradients = map(np.concatenate, zip(*parts, strict=True))
            return costs, gradients
        costs, gradients = self.problem.gradients(points)
        self.advance(len(points))
        return costs, gradients * (-0.5 * self._slopes(costs))[:, None]

    @cached_property
    def top(self) -> float:
        """The cost at the centre."""
        return self.problem.cost(self.centre)

    @cached_property
    def axes(self) -> Floats:
        """A root of the fit's covariance, as columns; finite even at a bound or in a valley."""
        factor, slope = self.problem.quadratics(self.centre[None])[0], self._slopes(self.top)
        factor = np.where(np.isfinite(factor), factor, 0)[:-1] * np.sqrt(slope)
        curvature, pull = factor[:, :-1], factor[:, -1] @ factor[:, :-1]
        # Against a bound the density falls as exp(−pull·distance), and no width exceeds the range.
        is_held = (self.centre == self.lower) | (self.centre == self.upper)
        limits = np.hypot(pull * is_held, 3 / (self.upper - self.lower))
        root: Any = np.linalg.qr(np.vstack([curvature, np.diag(limits)]), mode="r")
        if not np.all(np.abs(root.diagonal()) > 1e-13 * np.abs(root).max(axis=0)):
            root = np.linalg.qr(np.vstack([root, np.diag(0.1 / self.problem.scale)]), mode="r")
        return np.linalg.inv(root)

    @cached_property
    def probed_axes(self) -> Floats:
        """The axes, each stretched until the density really falls along it as over one error."""
        lengths, ways, rows = np.ones(self.k), np.zeros(self.k), np.arange(self.k)
        while len(rows) and np.abs(np.log(lengths)).max() < 40:
            moves = (self.axes * lengths).T[rows]
            tried = np.clip(self.centre + np.stack([moves, -moves]), self.lower, self.upper)
            # Axis j is the first to move parameter j. If a bound stops that, the side says nothing.
            own = np.arange(len(rows)), rows
            is_cut = np.abs(tried - self.centre)[:, *own] < 0.3 * np.abs(moves[own])
            falls = self.heights(self.top) - self.heights(self.at(tried).costs)
            falls = np.where(is_cut, math.inf, falls).min(axis=0)
            way = 1.0 * (falls < 0.05) - (falls > 3)
            goes_on = (way != 0) & (way != -ways[rows])
            rows = rows[goes_on]
            ways[rows] = way[goes_on]
            lengths[rows] *= 3.0 ** ways[rows]
        # Where nothing falls there is no width to find.
        return self.axes * np.where(np.abs(np.log(lengths)) < 39, lengths, 1)

    @cached_property
    def errors(self) -> Floats:
        return np.hypot.reduce(self.probed_axes, axis=1, initial=0)

    def scattered(self, count: int, rng: np.random.Generator) -> Walkers:
        """Starts for chains: spread about the centre, and none where the density is negligible."""
        points = np.tile(self.centre, (count, 1))
        costs, rows = np.full(count, self.top), np.arange(count)
        for shrinking in 0.5 ** np.arange(30):
            moves = shrinking * rng.standard_normal((len(rows), self.k)) @ self.probed_axes.T
            tried = self.centre + moves
            is_outside = (tried < self.lower) | (tried > self.upper)
            found = self.at(np.where(is_outside, self.centre - moves, tried))
            is_good = self.heights(self.top) - self.heights(found.costs) < 5 + 2 * self.k
            points[rows[is_good]], costs[rows[is_good]] = (part[is_good] for part in found)
            if not len(rows := rows[~is_good]):
                break
        return Walkers(points, costs)

    def endless(self, walkers: Walkers) -> tuple[str, ...]:
        """The parameters in which the density is so high so far out that its sum must diverge."""
        offsets = walkers.points.reshape(-1, self.k) - self.centre
        distances = np.abs(offsets) / self.errors
        falls = self.heights(self.top) - self.heights(walkers.costs.reshape(-1, 1))
        is_open = np.isinf(np.where(offsets > 0, self.upper, self.lower))
        is_astray = is_open & (distances > _ASTRAY) & (falls < np.log(distances) + 10)
        return tuple(np.array(self.problem.names)[is_astray.any(axis=0)].tolist())
