"""The residuals of robust fits, with the leverage and the local noise that their errors need."""

from typing import NamedTuple

import numpy as np

from plugfit.kernels import Floats

_GEOMETRIC_TO_SIGMA = 1.887  # σ over the geometric mean of a Gaussian's absolute values
_MOST_LEVERAGE = 0.99  # so that 1 - leverage can be divided by


def _weighted_outer(slopes: Floats, weights: Floats) -> Floats:
    return slopes * weights[:, None] @ slopes.mT


def _quadratic_forms(slopes: Floats, matrices: Floats) -> Floats:
    return np.sum(slopes * (matrices @ slopes), axis=1)


class RobustResiduals(NamedTuple):
    """The points of m fits, of shape (m, n)."""

    z: Floats  # the standardised residuals
    weights: Floats  # 0 for an absent point
    slopes: Floats  # of shape (m, k, n), in the coordinates where least squares has covariance I

    def leverages(self, curvatures: Floats | None = None) -> Floats:
        """The share of its own residual by which each point moves the curve.

        `curvatures` are those of the loss at each point, if they are not the 1 of least squares.
        """
        if curvatures is None:
            return np.minimum(np.square(self.slopes).sum(axis=1), _MOST_LEVERAGE)
        curvatures = np.clip(curvatures, 1e-6, 1)
        lost = _weighted_outer(self.slopes, self.weights * (1 - curvatures))
        # It is at most the identity, but for a fit so degenerate that its slopes are rounding.
        ridge = 1e-9 * np.max(lost, axis=(1, 2), keepdims=True, initial=1.0)
        inverse = np.linalg.inv((1 + ridge) * np.eye(lost.shape[1]) - lost).astype(float)
        return np.clip(curvatures * _quadratic_forms(self.slopes, inverse), 0, _MOST_LEVERAGE)

    def local_noise(self, sizes: Floats) -> Floats:
        """The standard deviation among the points that bear on the same parameters as each.

        It comes from the geometric mean of their `sizes`, of which 0 stands for none.
        """
        weights = self.weights * (sizes > 0)
        logs = np.log(np.where(sizes > 0, sizes, 1.0))
        total, count = (
            _quadratic_forms(self.slopes, _weighted_outer(self.slopes, own))
            for own in (weights * logs, weights)
        )
        return _GEOMETRIC_TO_SIGMA * np.exp(np.where(count > 0, total / count, 0.0))
