"""Every row's best own values at given shared ones: by projection, or else by descent."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.kernels import Floats, In1, In2, Ints, Out1, Out2, summing_kernel
from plugfit.optimizing import RunState

from ...engines.qr import triangular_factor
from ...kit import descent
from .elimination import eliminated
from .rows import Matrix

_PROPORTIONAL = 1e-12  # weights that differ by less than this share are the same but for rounding
_STEPS = 50  # of a row's descent: from the last values it needs a few, and the next goes on


class Solved(NamedTuple):
    """All the rows at one value of the shared parameters."""

    points: Floats  # of shape (m, k): each row's own values, and then the shared ones
    costs: Floats  # each row's; inf where the model fails
    factor: Callable[[Floats], Floats]  # of the shared parameters, for these weights of the rows


class OwnValues(Protocol):
    """`ByDescent` or `ByProjection`."""

    def solved(self, shared: Floats, near: Floats) -> Solved:
        """`near` are points that were the best at other shared values."""


class ByDescent(NamedTuple):
    """For any model: all the rows descend in lockstep, with the shared parameters held."""

    cost: Cost
    sets: Ints
    own_count: int

    def solved(self, shared: Floats, near: Floats) -> Solved:
        """Each row starts from its own values in `near`."""
        p, cost, starts = self.own_count, self.cost, near.copy()
        starts[:, p:] = shared
        problem = pf.Problem(cost, RunState(cost.parameters), starts, self.sets)
        held = np.broadcast_to(np.arange(cost.k) >= p, starts.shape)
        points = descent.descend(problem, steps=_STEPS, held=held) if p else starts
        factors, limits = cost.evaluator.factors(points, self.sets), cost.parameters.limits[:, :p]

        def factor(weights: Floats) -> Floats:
            own = points[:, :p]
            is_at_bound = (own == limits[0]) | (own == limits[1])
            return eliminated(factors, own, limits, cost.weakest_pivot, is_at_bound).factor(weights)

        return Solved(
            points, np.nan_to_num(factors[:, -1, -1], nan=math.inf, posinf=math.inf), factor
        )


@summing_kernel
def _project(
    data: In2, offset: In1, basis: In2, along: Out2, residuals: Out2, squares: Out1
) -> None:
    """Split each row plus the offset into its part `along` an orthonormal basis, and the rest."""
    for row in range(len(data)):
        rest = residuals[row]
        for i in range(len(rest)):
            rest[i] = data[row, i] + offset[i]
        for j in range(len(basis)):
            amount = 0.0
            for i in range(len(rest)):
                amount += rest[i] * basis[j, i]
            for i in range(len(rest)):
                rest[i] -= amount * basis[j, i]
            along[row, j] = amount
        total = 0.0
        for i in range(len(rest)):
            total += rest[i] * rest[i]
        squares[row] = total


class ByProjection:
    """Variable projection (Golub and Pereyra 1973), with Kaufman's (1975) Jacobian.

    Where the own parameters are linear and the rows are measured alike, every row is a mixture of
    the same few curves. The model is then evaluated for one row, and the rest is matrix products.
    """

    def __init__(self, cost: Cost, matrix: Matrix, scales: Floats) -> None:
        self._cost, self._p = cost, matrix.own_count
        self._first, self._scales = matrix.sets[:1], scales
        points = matrix.chunk.starts[matrix.sets]
        points[:, : self._p] = 0
        # The model cancels in the difference from the first row, and the weighted data are left.
        self._data = cost.evaluator.terms(points, matrix.sets) / scales[:, None]
        self._data -= self._data[0].copy()
        self._size = np.linalg.norm(self._data, axis=1).max()

    def _jacobians(self, own: Floats, shared: Floats) -> Floats:
        points = np.hstack([own, np.tile(shared, (len(own), 1))])
        return self._cost.evaluator.jacobians(points, self._first.repeat(len(own)))

    def solved(self, shared: Floats, near: Floats) -> Solved:
        """The own values need no start."""
        p, count = self._p, len(self._scales)
        (at_zero,) = self._jacobians(np.zeros((1, p)), shared)
        points = np.hstack([np.zeros((count, p)), np.tile(shared, (count, 1))])
        lengths = np.linalg.norm(at_zero[:p], axis=1)
        if not (np.isfinite(at_zero[-1]).all() and np.isfinite(lengths).all()):
            failed = np.full((len(shared) + 1,) * 2, math.nan)
            return Solved(points, np.full(count, math.inf), lambda _: failed.copy())
        lengths[lengths == 0] = 1
        mixing, sizes, basis = np.linalg.svd(at_zero[:p] / lengths[:, None], full_matrices=False)
        is_kept = (
            sizes > self._cost.weakest_pivot * sizes[0]
        )  # curves that repeat others add nothing
        mixing, sizes, basis = mixing[:, is_kept], sizes[is_kept], basis[is_kept]
        residuals, along = np.empty(self._data.shape), np.empty((count, len(basis)))
        squares = np.empty(count)
        _project(self._data, at_zero[-1], basis, along, residuals, squares)
        points[:, :p] = -(along / sizes) @ mixing.T / lengths

        def factor(weights: Floats) -> Floats:
            # The slopes by the shared parameters are linear in the own ones too. Taken at values
            # as large as the data, they keep their digits beside the part that has none.
            units = (self._size or np.linalg.norm(at_zero[-1]) or 1.0) / lengths
            slopes = self._jacobians(np.diag(units), shared)[:, p:-1] - at_zero[p:-1]
            slopes = np.concatenate([slopes, at_zero[None, p:-1]])
            slopes -= slopes @ basis.T @ basis
            roots = (np.sqrt(weights) * self._scales)[:, None]
            amounts = np.column_stack([points[:, :p] / units, np.ones(count)])
            if not np.isfinite(amounts).all():
                return np.full((len(shared) + 1,) * 2, math.nan)
            # So p + 1 mixtures of the rows hold all that the rows say about the shared ones.
            mixtures, triangle = np.linalg.qr(amounts * roots)
            jacobian = np.einsum("ab,bsn->san", triangle, slopes).reshape(len(shared), -1)
            return triangular_factor(
                np.vstack([jacobian, ((mixtures * roots).T @ residuals).ravel()])
            )

        return Solved(points, squares * self._scales**2, factor)


def _scales_of_rows(matrix: Matrix) -> Floats | None:
    """Each row's weights as a multiple of the first row's; None unless they are in proportion."""
    (batch,), sets = matrix.chunk.batches, matrix.sets
    if batch.keys() == {"y"}:
        return np.ones(len(sets))
    weights = (batch.get("weights", 1.0) / batch.get("sigma", 1.0))[sets].reshape(len(sets), -1)
    scales = weights.max(axis=1) / weights[0].max()
    are_in_proportion = np.allclose(weights, np.outer(scales, weights[0]), _PROPORTIONAL, 0)
    return scales if are_in_proportion else None


def own_values_for(cost: Cost, matrix: Matrix) -> OwnValues:
    """The quicker of the two that can be used."""
    p, (batch,) = matrix.own_count, matrix.chunk.batches
    are_linear = p > 0 and set(range(p)) <= set(cost.evaluator.linear)
    are_unbounded = np.isinf(cost.parameters.limits[:, :p]).all()
    differ_in_data_alone = batch.keys() <= {"y", "sigma", "weights"} and not matrix.chunk.fixed
    if are_linear and are_unbounded and differ_in_data_alone:
        if (scales := _scales_of_rows(matrix)) is not None:
            return ByProjection(cost, matrix, scales)
    return ByDescent(cost, matrix.sets, p)
