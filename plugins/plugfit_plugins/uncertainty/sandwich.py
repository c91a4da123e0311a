"""The errors of a robust loss: bread⁻¹·meat·bread⁻¹, with each point's own terms in both."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plugfit.kernels import Floats

from .contributions import Contribution, widened

_LEAST_CURVATURE = 0.3  # of what it would be without the points where the loss bends down
_LEAST_DOF = 0.5  # keeps Student's t finite
_SINGULAR = 1e-12  # of the largest eigenvalue: a smaller one is rounding


class Sandwich(NamedTuple):
    """The roots of a robust fit's covariance, and what its intervals need."""

    roots: Floats
    plain_roots: Floats  # from the loss's curvature alone
    dofs: Floats  # of each parameter's error


class _Points(NamedTuple):
    """A contribution's rows, in the coordinates where least squares has the covariance I."""

    slopes: Floats
    curvatures: float | Floats = 1.0  # half the loss's expected second derivative
    variances: float | Floats = 1.0  # of half its derivative
    is_robust: bool = False

    def summed(self, weights: float | Floats) -> Floats:
        """The weighted sum of the outer products of its rows' slopes."""
        return self.slopes * np.atleast_2d(weights)[:, None] @ self.slopes.mT


def _points_of(contribution: Contribution, roots: Floats) -> _Points:
    part, minimum = contribution.part, contribution.minimum
    if not (part.can.sandwich and part.can.information):
        return _Points(contribution.whitened(roots).mT)
    minimum.roots = part.own_points(roots)
    moments = part.can.sandwich(part.objective, minimum)
    curvatures, variances = (np.reshape(moment, (len(roots), -1)) for moment in moments)
    if curvatures.shape[1] == 1:  # one for all its points
        return _Points(contribution.whitened(roots).mT, curvatures, variances)
    slopes = minimum.roots @ minimum.differentiate(part.can.information)[:, :-1]
    return _Points(slopes, curvatures * minimum.weights, variances * minimum.weights, True)


def _inverse_root(matrices: Floats, least: float) -> Floats:
    """Rows V with VᵀV the inverse, once no eigenvalue is under `least` times the largest."""
    sizes, axes = np.linalg.eigh(np.where(np.isfinite(matrices), matrices, 0.0))
    return axes.mT / np.sqrt(np.maximum(sizes, least * sizes[:, -1:]) + 1e-300)[:, :, None]


def sandwiched(contributions: Sequence[Contribution], roots: Floats) -> Sandwich:
    """The sandwich estimate, from the roots of least squares on the objectives' `information`."""
    groups = [_points_of(contribution, roots) for contribution in contributions]
    is_determined = roots.any(axis=2)
    upward = sum(own.summed(np.maximum(own.curvatures, 0)) for own in groups)
    typical = np.trace(upward, axis1=1, axis2=2) / np.maximum(is_determined.sum(axis=1), 1)
    padding = (typical[:, None] * ~is_determined)[:, None] * np.eye(roots.shape[1])
    bread = _inverse_root(upward + padding, _SINGULAR)
    if any(np.min(own.curvatures) < 0 for own in groups):
        whole = sum(own.summed(own.curvatures) for own in groups) + padding
        bread = _inverse_root(bread @ whole @ bread.mT, _LEAST_CURVATURE) @ bread
    meat = sum(own.summed(own.variances) for own in groups)
    plain = bread @ roots
    return Sandwich(
        widened(plain, bread @ meat @ bread.mT),
        plain,
        _dofs(contributions, groups, plain.mT @ bread),
    )


def _dofs(
    contributions: Sequence[Contribution], groups: Sequence[_Points], gains: Floats
) -> Floats:
    """How many residuals each error rests on, in effect (after Bell and McCaffrey 2002)."""
    total, squares = np.zeros(gains.shape[:2]), np.full(gains.shape[:2], 1e-300)
    for own in groups:
        parts = (
            np.square(gains @ own.slopes) * np.atleast_2d(np.maximum(own.curvatures, 0))[:, None]
        )
        parts /= np.square(gains).sum(axis=2, keepdims=True) + 1e-300
        total = total + parts.sum(axis=2)
        squares = squares + np.square(parts).sum(axis=2) * own.is_robust
    count = sum(own.count for own in contributions)
    dof = np.sum([own.minimum.dof for own in contributions], axis=0)
    effective = np.minimum(total**2 / squares, np.reshape(count, (-1, 1)))
    return np.maximum(effective * (dof / count)[:, None], _LEAST_DOF)
