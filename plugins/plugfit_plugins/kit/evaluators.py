"""For authors of engines: a whole evaluator from the terms and their first derivatives."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from plugfit.cost import NO_BATCH, Evaluator, Terms, Unsupported, finite_or_inf
from plugfit.kernels import Floats, Ints

from ..engines.offsets import offset_pairs
from ..engines.qr import triangular_factor
from ..scales.search import natural_steps

# Of a step over which the cost is nearly a parabola. A second-order difference is then wrong by
# about the square of this, and rounding is magnified by only its inverse.
_DIFFERENCE_STEP = 1e-5
DIFFERENCE_PRECISION = 1e-9  # of second derivatives found so


def costs_from(terms: Floats, squared: bool) -> Floats:
    """`Evaluator.costs`, from what `Evaluator.terms` gave."""
    return finite_or_inf((np.square(terms) if squared else terms).sum(axis=1))


def gradients_from(jacobians: Floats, squared: bool) -> Floats:
    """`Evaluator.gradients`, from what `Evaluator.jacobians` gave."""
    if squared:
        gradients: Floats = np.einsum("mjn,mn->mj", jacobians, jacobians[:, -1])
        gradients[:, :-1] *= 2
    else:
        gradients = jacobians.sum(axis=2)
    gradients[:, -1] = finite_or_inf(gradients[:, -1])
    return gradients


def factors_from(jacobians: Floats) -> Floats:
    """`Evaluator.factors`, from what `Evaluator.jacobians` gave."""
    count, width, _ = jacobians.shape
    return np.array([triangular_factor(rows) for rows in jacobians]).reshape(count, width, width)


class JacobianEvaluator(Evaluator):
    """Subclass it and write `jacobians`; and `terms`, if you have a quicker way than a plain call.

    It serves sums of squares and plain sums. Second derivatives are differences of the Jacobian,
    at points within the bounds. Set `precision` if the Jacobian is not right to rounding.

    Attributes:
        function: the `Terms` to be evaluated.
        takes_many_sets: set it if you write both methods so that they heed `sets`. Otherwise each
            fit of a batch gets an evaluator of its own.
    """

    takes_many_sets = False

    def __init__(self, terms: Terms) -> None:
        if terms.has_many_sets and not self.takes_many_sets:
            raise Unsupported("it takes one data set at a time")
        self.function, self.squared = terms, terms.squared
        first = terms.for_set(0) if terms.has_many_sets else terms
        if (at_start := first(first.parameters.start)) is None:
            raise first.start_error(first.parameters.start)
        self.count = len(at_start)
        if not self.squared:  # the errors then rest on second derivatives
            self.precision = max(self.precision, DIFFERENCE_PRECISION)

    def call(self, vector: Sequence[Any]) -> Any:
        """The function's terms, with the weights of a resample, for free parameters of any type.

        The type should derive from `plugfit.inputs.Symbolic`, so that nothing converts it.
        """
        self.calls += 1
        function = self.function
        terms = function.function(function.objective, function.values(vector))
        weights = function.batch.get("weights")
        return terms if weights is None else function.weighted(terms, weights[0])

    def terms(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        self.calls += len(points)
        out = np.full((len(points), self.count), math.nan)
        for row, x in zip(out, points, strict=True):
            if (terms := self.function(x)) is not None:
                row[:] = terms
        return out

    def costs(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return costs_from(self.terms(points, sets), self.squared)

    def gradients(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return gradients_from(self.jacobians(points, sets), self.squared)

    def factors(
        self, points: Floats, sets: Ints = NO_BATCH, ceilings: Floats | None = None
    ) -> Floats:
        return factors_from(self.jacobians(points, sets))

    def expansions(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return expansions_by_differences(self, points, sets, self.function.parameters.limits)


def expansions_by_differences(
    evaluator: Evaluator, points: Floats, sets: Ints, limits: Floats
) -> Floats:
    """`Evaluator.expansions`, from differences of its `jacobians` within these bounds."""
    k = points.shape[1]
    out = np.zeros((len(points), 2 * k + 1, k + 1))
    for item, rows in enumerate(evaluator.jacobians(points, sets)):
        factor, second_order = out[item, : k + 1], out[item, k + 1 :]
        # S is a weighted sum of the terms' Hessians.
        weights = rows[-1] if evaluator.squared else np.full(evaluator.count, 0.5)
        if evaluator.squared:
            factor[:] = triangular_factor(rows)
        else:
            second_order[:, k] = rows[:-1] @ weights
            factor[k, k] = finite_or_inf(rows[-1].sum())
        if math.isfinite(cost := factor.item(k, k)):
            at = Point(points[item], sets[item : item + 1], cost)
            changes = functools.partial(_changes_of_slopes, evaluator, rows, weights)
            hessian = by_differences(evaluator, at, changes, k, limits)
            second_order[:, :k] = (hessian + hessian.T) / 2
    return out


def _changes_of_slopes(
    evaluator: Evaluator, rows: Floats, weights: Floats, ends: Floats, sets: Ints
) -> Floats:
    """Of the terms' weighted sum, from the point whose `jacobians` are `rows`."""
    changes: Floats = (evaluator.jacobians(ends, sets)[:, :-1] - rows[:-1]) @ weights
    return changes


class Point(NamedTuple):
    """Where differences are taken."""

    x: Floats
    data_set: Ints
    cost: float


def by_differences(
    evaluator: Evaluator,
    at: Point,
    changes: Callable[[Floats, Ints], Floats],
    width: int,
    limits: Floats,
) -> Floats:
    """The derivatives of `width` quantities, in a row for each parameter.

    changes(points, sets) gives how far they are from their values `at` the point. The steps suit
    the evaluator's cost, and stay within the limits.
    """
    (x, data_set, cost), (lower, upper) = at, limits

    def costs(points: Floats) -> Floats:
        return evaluator.costs(points, data_set.repeat(len(points)))

    share = max(_DIFFERENCE_STEP, math.cbrt(evaluator.tolerance))  # a solver's error is noise
    steps = share * natural_steps(costs, x, cost, lower, upper, 0.0).steps
    slopes = np.full((len(x), width), math.nan)
    for j, step in enumerate(steps):
        # Where the function fails on one side, another pair is tried.
        for offsets in offset_pairs(x[j], step, lower[j], upper[j]):
            ends = np.array([x, x])
            ends[:, j] += offsets
            (a, b), (at_a, at_b) = offsets, changes(ends, data_set.repeat(2))
            slopes[j] = (at_a * (b / a) - at_b * (a / b)) / (b - a)  # exact for a parabola
            if np.isfinite(slopes[j]).all():
                break
    return slopes
