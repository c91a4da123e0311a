"""Errors of Gaussian likelihoods whose σ varies with the parameters: those that offer `noise_at`.

On few points the Fisher information alone falls short in three ways. The curve follows the noise,
so σ comes out too low; the errors are uncertain as σ is; and so are the points' weights. Each is
allowed for to first order, point by point, since a floor may rest on three points of a hundred.
For one constant σ this gives the n/(n - k) and the Student's t of least squares.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plugfit.kernels import Floats
from plugfit.protocols import Bools

from .contributions import Contribution, widened
from .estimated_noise import HIGHER_ORDERS, LEAST_DOF, dof_of_deviation

_MOST_ABSORBED = 0.9  # of a variance: with more, σ has closed in on points that the curve meets
_RESIDUALS_FOR_EACH = 4  # of several noise parameters; with fewer, simulated intervals fall short
_LEAST_LOCAL_DOF = 2.0  # the first order overstates how far a σ can move, and with less, wildly
_AS_GOOD_AS_KNOWN = 1e9  # points
_MOST_POOLED = 64  # parameters. With more, a table of k³ is too large, and a wider bound serves


class _Whitened(NamedTuple):
    """A data set's scores in the few whitened directions that it informs, which are the columns
    of `basis`. `curve` and `noise` have the shape (fits, directions, points)."""

    basis: Floats
    curve: Floats
    noise: Floats

    @classmethod
    def of(cls, contribution: Contribution, roots: Floats) -> "_Whitened":
        assert contribution.scores is not None
        own = contribution.part.own_points(roots)
        basis = np.eye(roots.shape[1])[None]
        if own.shape[2] < own.shape[1]:
            basis, own = np.linalg.qr(np.nan_to_num(own))
        return cls(basis, own @ contribution.scores.of_curve, own @ contribution.scores.of_noise)

    def spread(self, matrices: Floats) -> Floats:
        """From its own directions to all."""
        return self.basis @ matrices @ self.basis.mT


class Allowance(NamedTuple):
    """For m fits of k parameters.

    Attributes:
        roots: of the widened covariance.
        dofs: of Student's t for each parameter.
        is_too_few: for each fit, whether it has too few points for these to hold.
    """

    roots: Floats
    dofs: Floats
    is_too_few: Bools


def with_varying_noise(contributions: Sequence[Contribution], roots: Floats) -> Allowance:
    """The errors of the fits whose Fisher information has these roots."""
    parts = [_Whitened.of(contribution, roots) for contribution in contributions]
    absorbed = _absorbed_shares(parts)
    spread = np.eye(roots.shape[1]) + 2 * HIGHER_ORDERS * _from_uncertain_weights(parts)
    for part, shares in zip(parts, absorbed, strict=True):
        spread = spread + part.spread(part.curve * (shares / (1 - shares)) @ part.curve.mT)

    is_noise = _are_noise_alone(contributions, roots)
    fitted = is_noise.sum(axis=1)
    residuals = np.maximum(sum(own.minimum.dof for own in contributions) + fitted, LEAST_DOF)
    points, lost = _points_behind_errors(parts, absorbed, roots)
    dofs = np.maximum(points * (1 - lost), np.minimum(residuals, _LEAST_LOCAL_DOF)[:, None])
    dofs[is_noise] = dof_of_deviation((dofs / (1 - lost))[is_noise], dofs[is_noise])
    is_too_few = (fitted > 1) & (residuals < _RESIDUALS_FOR_EACH * fitted)
    for shares in absorbed:
        is_too_few |= (fitted > 0) & (shares.max(axis=(1, 2)) >= _MOST_ABSORBED)
    return Allowance(widened(roots, spread), dofs, is_too_few)


def _absorbed_shares(parts: list[_Whitened]) -> list[Floats]:
    """The share by which each point's variance comes out too low: the curve's leverages, as the
    noise formula smooths them. Each is of shape (fits, 1, points)."""
    pull = sum(p.basis @ (p.noise @ np.square(p.curve).sum(axis=1)[:, :, None]) for p in parts)
    return [np.clip((p.basis.mT @ pull).mT @ p.noise, 0.0, _MOST_ABSORBED) for p in parts]


def _from_uncertain_weights(parts: list[_Whitened]) -> Floats:
    """The variance that noise in the weights adds, after Kackar and Harville (1984). A change that
    is common to the points that determine a parameter adds none."""
    count, k = parts[0].curve.shape[0], parts[0].basis.shape[1]
    is_pooled = len(parts) > 1 and k <= _MOST_POOLED
    added, pooled = np.zeros((count, k, k)), np.zeros((count, k, k * k * is_pooled))
    for basis, curve, noise in parts:
        variances = np.square(noise).sum(axis=1, keepdims=True)
        common = np.stack([curve * row[:, None] @ curve.mT for row in noise.swapaxes(0, 1)], -1)
        own = curve * variances @ curve.mT
        if is_pooled:
            whole = basis[:, None] @ common @ basis.mT[:, None]
            pooled += basis @ whole.reshape(count, -1, k * k)
        else:
            common = common.reshape(*own.shape[:2], -1)
            own -= common @ common.mT
        added += basis @ own @ basis.mT
    return 2 * (added - pooled @ pooled.mT)


def _points_behind_errors(
    parts: list[_Whitened], absorbed: list[Floats], roots: Floats
) -> tuple[Floats, Floats]:
    """For each parameter, Satterthwaite's number of points from which its error is estimated; and
    the share of them that the curve takes up."""
    axes = np.nan_to_num(roots / np.linalg.norm(roots, axis=1, keepdims=True)).mT
    changes, lost = np.zeros(roots.shape), np.zeros(roots.shape[:2])
    for (basis, curve, noise), shares in zip(parts, absorbed, strict=True):
        own = axes @ basis
        influences = np.square(own @ curve) + np.square(own @ noise)
        changes += influences @ noise.mT @ basis.mT
        lost += (influences @ shares.mT)[:, :, 0]
    return np.fmin(1 / np.square(changes).sum(axis=2), _AS_GOOD_AS_KNOWN), lost


def _are_noise_alone(contributions: Sequence[Contribution], roots: Floats) -> Bools:
    """Whether each parameter changes a σ and no curve."""
    moves_noise, moves_curve = np.zeros((2, *roots.shape[:2]), bool)
    for own in contributions:
        assert own.scores is not None
        moves_noise[:, own.places] |= own.scores.of_noise.any(axis=2)
        moves_curve[:, own.places] |= own.scores.of_curve.any(axis=2)
    return moves_noise & ~moves_curve
