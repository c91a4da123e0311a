"""The density that chains sample, the evaluations it may take, and a first guess at its shape."""

import copy
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.kernels import Floats

OfCosts = Callable[[Any], Any]  # elementwise, for one cost or an array of them

_CHEAP = 2000  # data points, up to which a call from Python costs more than its arithmetic
_ROWS_PER_CALL = 20_000_000  # so that Ctrl-C is noticed
_COSTS_PER_GRADIENT = 24  # at most, in time
_FAR_OUT = 1e9  # errors from the fit, where a proper density has long since vanished
# Over one error a Gaussian's log density falls by 0.5. A fall between these is taken for that.
_LEAST_FALL, _MOST_FALL = 0.05, 3
_MOST_LOG_STRETCH = 40  # of an axis, beyond which the density is taken to be flat along it


class Walkers(NamedTuple):
    """The states of many chains: `points` of shape (..., chains, k), and their `costs`."""

    points: Floats
    costs: Floats

    def first(self, count: int) -> "Walkers":
        """Only so many of the chains."""
        return Walkers(self.points[..., :count, :], self.costs[..., :count])

    def replaced(self, which: NDArray[np.bool], others: "Walkers") -> "Walkers":
        """With the `others` where `which` is true."""
        return Walkers(
            np.where(which[..., None], others.points, self.points),
            np.where(which, others.costs, self.costs),
        )


class Posterior:
    """exp(−deviance/2) within the bounds, round the minimum at `problem.start`.

    `deviances` turns costs into deviances, and `slopes` is its derivative.

    Attributes:
        is_cheap: evaluations are best spent freely, on many chains at once.
        budget: in evaluations. It never depends on the clock, so that a seed gives one answer.
        has_prior: for each parameter, where that is known.
        advance: is told of each number of evaluations, for a progress bar.
    """

    def __init__(
        self, problem: pf.Problem, deviances: OfCosts, slopes: OfCosts, budget: float | None = None
    ) -> None:
        self.problem, self._deviances, self.slopes = problem, deviances, slopes
        self.k, self.centre = len(problem.names), problem.start
        self.lower, self.upper = problem.lower, problem.upper
        self.has_prior = np.zeros(self.k, bool)
        self._spent_before = problem.evaluations
        self.is_cheap = problem.compiled and problem.points <= _CHEAP
        freely = min(2e9 / problem.points, 2e7) if problem.compiled else 0
        self.budget = max(50_000 * (self.k + 1), freely) if budget is None else budget
        self.advance: Callable[[int], None] = lambda count: None
        most = _ROWS_PER_CALL // (problem.points + 10 * self.k) if problem.compiled else 64
        self._batch = max(most, 1)

    @classmethod
    def of(cls, result: pf.Result, budget: float | None) -> "Posterior":
        """A fit's posterior. Raises InputError if it has none."""
        result.deviances(result.cost)  # refuses what is no likelihood
        problem = result.problem
        knows_noise = problem.unit_rule[0] < math.inf
        if not (knows_noise or (result.cost and result.dof)):
            raise pf.InputError(
                "The fit passes through every point, so the unknown σ has no posterior. Give sigma."
            )
        slopes: OfCosts = np.ones_like if knows_noise else lambda costs: problem.points / costs
        posterior, cost = cls(problem, result.deviances, slopes, budget), result.solution.cost
        for prior in cost.priors:
            posterior.has_prior[cost.places_of(prior)] = True
        return posterior

    def centred_on(self, centre: Floats, axes: Floats) -> "Posterior":
        """The same density and budget, about a point that is more typical than the minimum."""
        twin = copy.copy(self)
        for known in "centre_cost", "errors", "rough_errors":
            vars(twin).pop(known, None)
        twin.centre, twin.axes, twin.probed_axes = centre, axes, axes
        return twin

    @property
    def spent(self) -> int:
        """The evaluations so far."""
        return self.problem.evaluations - self._spent_before

    def log_density(self, costs: Floats | float) -> Floats:
        """At points with these costs, up to a constant."""
        return -0.5 * self._deviances(costs)

    def fall(self, costs: Floats) -> Floats:
        """How far the log density at these costs lies below that at the centre."""
        return self.log_density(self.centre_cost) - self.log_density(costs)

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
        """The costs and the gradients of the log density, at points inside the bounds."""
        # In reverse mode a gradient takes no more than a few costs do, whatever k is.
        if len(points) > (batch := self._batch // min(self.k, _COSTS_PER_GRADIENT) + 1):
            parts = map(self.with_gradients, np.array_split(points, -(-len(points) // batch)))
            costs, gradients = map(np.concatenate, zip(*parts, strict=True))
            return costs, gradients
        costs, gradients = self.problem.gradients(points)
        self.advance(len(points))
        return costs, gradients * (-0.5 * self.slopes(costs))[:, None]

    @cached_property
    def centre_cost(self) -> float:
        """The cost at the minimum."""
        return self.problem.cost(self.centre)

    @cached_property
    def axes(self) -> Floats:
        """A root of the fit's covariance, as columns; finite even at a bound or in a valley."""
        factor = self.problem.quadratics(self.centre[None])[0]
        slope = self.slopes(self.centre_cost)
        factor = np.where(np.isfinite(factor), factor, 0)[:-1] * np.sqrt(slope)
        curvature_root, residuals = factor[:, :-1], factor[:, -1]
        gradient = residuals @ curvature_root
        # Against a bound the density falls as exp(−gradient·distance), and no width exceeds the
        # range.
        is_on_bound = (self.centre == self.lower) | (self.centre == self.upper)
        inverse_widths = np.hypot(gradient * is_on_bound, 3 / (self.upper - self.lower))
        root: Any = np.linalg.qr(np.vstack([curvature_root, np.diag(inverse_widths)]), mode="r")
        if not np.all(np.abs(root.diagonal()) > 1e-13 * np.abs(root).max(axis=0)):  # singular
            root = np.linalg.qr(np.vstack([root, np.diag(0.1 / self.problem.scale)]), mode="r")
        return np.linalg.inv(root)

    @cached_property
    def rough_errors(self) -> Floats:
        """Each parameter's width, by the axes."""
        return np.hypot.reduce(self.axes, axis=1, initial=0)

    @cached_property
    def probed_axes(self) -> Floats:
        """The axes, each stretched until the density really falls along it as over one error."""
        lengths, pending = np.ones(self.k), np.arange(self.k)
        directions = np.zeros(self.k)  # of each axis's last change: 1 longer, -1 shorter
        while len(pending) and np.abs(np.log(lengths)).max() < _MOST_LOG_STRETCH:
            falls = self._least_falls((self.axes * lengths).T[pending], pending)
            wanted = 1.0 * (falls < _LEAST_FALL) - (falls > _MOST_FALL)
            goes_on = (wanted != 0) & (wanted != -directions[pending])
            pending = pending[goes_on]
            directions[pending] = wanted[goes_on]
            lengths[pending] *= 3.0 ** directions[pending]
        # Where nothing falls there is no width to find.
        return self.axes * np.where(np.abs(np.log(lengths)) < _MOST_LOG_STRETCH - 1, lengths, 1)

    def _least_falls(self, steps: Floats, axes: NDArray[np.intp]) -> Floats:
        """For a step along each of these axes, the lesser fall to its two sides."""
        tried = np.clip(self.centre + np.stack([steps, -steps]), self.lower, self.upper)
        # Axis j is the first to move parameter j. If a bound stops that, the side says nothing.
        own = np.arange(len(axes)), axes
        is_cut = np.abs(tried - self.centre)[:, *own] < 0.3 * np.abs(steps[own])
        return np.where(is_cut, math.inf, self.fall(self.at(tried).costs)).min(axis=0)

    @cached_property
    def errors(self) -> Floats:
        """Each parameter's width, by the probed axes."""
        return np.hypot.reduce(self.probed_axes, axis=1, initial=0)

    def scattered(self, count: int, rng: np.random.Generator) -> Walkers:
        """Starts for chains: spread about the centre, and none where the density is negligible."""
        points = np.tile(self.centre, (count, 1))
        costs, pending = np.full(count, self.centre_cost), np.arange(count)
        for shrinking in 0.5 ** np.arange(30):
            steps = shrinking * rng.standard_normal((len(pending), self.k)) @ self.probed_axes.T
            tried = self.centre + steps
            is_outside = (tried < self.lower) | (tried > self.upper)
            found = self.at(np.where(is_outside, self.centre - steps, tried))
            is_good = self.fall(found.costs) < 5 + 2 * self.k
            points[pending[is_good]] = found.points[is_good]
            costs[pending[is_good]] = found.costs[is_good]
            if not len(pending := pending[~is_good]):
                break
        return Walkers(points, costs)

    def improper_in(self, walkers: Walkers) -> tuple[str, ...]:
        """The parameters in which the density is so high so far out that its integral diverges."""
        offsets = walkers.points.reshape(-1, self.k) - self.centre
        distances = np.abs(offsets) / self.errors
        falls = self.fall(walkers.costs.reshape(-1, 1))
        is_open = np.isinf(np.where(offsets > 0, self.upper, self.lower))
        is_open &= ~self.has_prior  # which may be wider still
        diverges = is_open & (distances > _FAR_OUT) & (falls < np.log(distances) + 10)
        return tuple(np.array(self.problem.names)[diverges.any(axis=0)].tolist())
