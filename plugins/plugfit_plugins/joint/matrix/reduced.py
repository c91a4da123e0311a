"""The fit of the shared parameters alone, with every row's own ones at their best throughout.

It is an ordinary cost, so it goes through the same `solve` as any other, with any optimizer.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.cost import NO_BATCH, Cost, CostPart, Evaluator, FitSpec, Terms, terms_of
from plugfit.inputs import Parameters, offers
from plugfit.kernels import Floats, Ints

from .elimination import eliminated
from .own_values import OwnValues, Solved
from .rows import Matrix

_DIFFERENCE_STEP = 0.01  # errors: far above the gradient's rounding, and the cost is a parabola


class Reduced(Evaluator):
    """The weighted sum of the rows' least costs. `count` is the points less the own parameters."""

    squared = compiled = is_verified = True

    def __init__(
        self, rows: Cost, matrix: Matrix, own_values: OwnValues, near: Floats, weights: Floats
    ) -> None:
        self._rows, self._matrix, self._own_values = rows, matrix, own_values
        self.weights, self.smooth = weights, rows.evaluator.smooth
        self.precision = rows.evaluator.precision
        self.count = int(points_in_rows(rows, matrix).sum()) - matrix.own_count * len(matrix.sets)
        self._near, self._lowest = near, math.inf
        self._latest: tuple[bytes, Solved] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None}

    def solved(self, point: Floats) -> Solved:
        """All the rows at these shared values. They start from the best that has been seen."""
        if self._latest is None or self._latest[0] != point.tobytes():
            self._latest = point.tobytes(), (found := self._own_values.solved(point, self._near))
            if (cost := float(self.weights @ found.costs)) < self._lowest:
                self._near, self._lowest = found.points, cost
        return self._latest[1]

    def _factor(self, point: Floats) -> Floats:
        solved = self.solved(point)
        factor = solved.factor(self.weights)
        factor[-1, -1] = self.weights @ solved.costs
        return factor

    def costs(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return np.array([self.weights @ self.solved(point).costs for point in points])

    def factors(
        self, points: Floats, sets: Ints = NO_BATCH, ceilings: Floats | None = None
    ) -> Floats:
        width = points.shape[1] + 1
        return np.array([*map(self._factor, points)]).reshape(len(points), width, width)

    def gradients(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        factors = self.factors(points)
        slopes = 2 * np.einsum("mij,mi->mj", factors[:, :-1, :-1], factors[:, :-1, -1])
        return np.column_stack([slopes, self.costs(points)])

    def expansions(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        k = points.shape[1]
        found = np.zeros((len(points), 2 * k + 1, k + 1))
        for point, expansion in zip(points, found, strict=True):
            expansion[: k + 1] = factor = self._factor(point)
            expansion[k + 1 :, :k] = self._second_order(point, factor)
        return found

    def _second_order(self, point: Floats, factor: Floats) -> Floats:
        """What RᵀR lacks of half the Hessian, by differences of the gradient along the axes of the
        covariance. It shows a rate that has run off to a plateau. NaN if it cannot be had."""
        triangle, k = factor[:-1, :-1], len(point)
        step = _DIFFERENCE_STEP * math.sqrt(abs(factor[-1, -1]) / max(self.count, 1))
        if not (np.isfinite(factor).all() and step and triangle.diagonal().all()):
            return np.full((k, k), math.nan)
        axes = np.linalg.inv(triangle).T
        lower, upper = self._rows.parameters.limits[:, self._matrix.own_count :]
        is_inside = np.all((lower <= point + step * axes) & (point + step * axes <= upper), axis=1)
        steps = np.where(is_inside, step, -step)[:, None]
        ends = point + steps * axes
        if not np.all((lower <= ends) & (ends <= upper)):
            return np.full((k, k), math.nan)
        changes = self.gradients(ends)[:, :-1] / 2 - factor[:-1, -1] @ triangle
        excess = changes @ axes.T / steps - np.eye(k)
        return triangle.T @ (excess + excess.T) @ triangle / 2

    def terms(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        evaluate, roots = self._rows.evaluator.terms, np.sqrt(self.weights)[:, None]
        found = [roots * evaluate(self.solved(point).points, self._matrix.sets) for point in points]
        return np.reshape(found, (len(points), -1))

    def jacobians(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return np.array([self._jacobian(self.solved(point).points) for point in points])

    def _jacobian(self, points: Floats) -> Floats:
        cost, sets, p = self._rows, self._matrix.sets, self._matrix.own_count
        own, limits = points[:, :p], cost.parameters.limits[:, :p]
        is_at_bound = (own == limits[0]) | (own == limits[1])
        factors = cost.evaluator.factors(points, sets)
        slopes = eliminated(factors, own, limits, cost.weakest_pivot, is_at_bound).slopes
        rows = cost.evaluator.jacobians(points, sets)
        rows[:, p:-1] += slopes.mT @ rows[:, :p]
        return np.hstack(list(rows[:, p:] * np.sqrt(self.weights)[:, None, None]))

    def suspects(self, terms: Terms, points: Floats, sets: Ints) -> Sequence[int]:
        """None: it is the rows' own evaluator that is compared with plain calls."""
        return ()

    def as_cost(self, start: Floats) -> Cost:
        """Itself as the cost of a fit from there."""
        row, p = self._rows.parameters, self._matrix.own_count
        shared = zip(row.names[p:], start.tolist(), *row.limits[:, p:].tolist(), strict=True)
        free = {name: (value, low, high) for name, value, low, high in shared}
        unstarted = [name for name in row.unstarted if name in free]
        parameters = Parameters(dict.fromkeys(free, ()), free, {}, {}, unstarted)
        objective = _SharedAlone(self, parameters.names, self._rows.scaled)
        terms = Terms(objective, parameters, terms_of, True, None, {}, "")
        part = CostPart(terms, self, self._rows.engine, offers(objective))
        return Cost(FitSpec(objective, parameters), part)


class _SharedAlone:
    """The objective that a `Reduced` stands for."""

    kind = "residuals"

    def __init__(self, reduced: Reduced, parameters: Sequence[str], unknown_scatter: bool) -> None:
        self._reduced, self.parameters, self.unknown_scatter = reduced, parameters, unknown_scatter

    def terms(self, values: pf.Values) -> Any:
        return self._reduced.terms(np.array([[values[name] for name in self.parameters]]))[0]


def points_in_rows(rows: Cost, matrix: Matrix) -> Floats:
    """How many points each row has; a complex one counts as two."""
    if (weights := matrix.chunk.batches[0].get("weights")) is None:
        return np.full(len(matrix.sets), float(rows.count))
    present = weights[matrix.sets].reshape(len(matrix.sets), -1)
    return present.sum(axis=1) * (rows.count // present.shape[1])
