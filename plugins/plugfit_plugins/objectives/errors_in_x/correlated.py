"""Errors in x, where those in y have a full covariance C.

The cost is the least, over all the true x at once, of rᵀC⁻¹r + Σ (shift)², with each shift in σx.
Against the tangents at some true x that is gᵀV⁻¹g, where g are the points' vertical distances from
them and V = C + diag(slope·σx)². Gauss-Newton steps move the true x until this is exact.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.kernels import Floats

from .base import ErrorsInX
from .distances import LONGEST_MOVE, REACH, CurveAtPoints, without_derivative

_MOST_BIAS = 0.4  # of an error, at which a 95% interval misses 7% of the time


class _Tangents(NamedTuple):
    """The points against the tangents at some shifts. All is in units of each point's σy."""

    gaps: Floats
    tilts: Floats


class CorrelatedPoints:
    """An objective's model at some parameter values, against points whose y are correlated."""

    def __init__(self, objective: ErrorsInX, values: pf.Values) -> None:
        self._curve, self._data = CurveAtPoints(objective, values), objective.data
        self._sigma = np.sqrt(self._data.covariance.diagonal())
        self._correlation = self._data.covariance / np.outer(self._sigma, self._sigma)

    def _tangents(self, shifts: Any) -> _Tangents:
        x, height, slope = self._curve.height_and_slope(shifts)
        gaps = self._data.y - height + slope * (x - self._data.x)
        return _Tangents(
            np.ravel(gaps) / self._sigma, np.ravel(slope * self._data.sigma_x) / self._sigma
        )

    def _covariance(self, tilts: Floats) -> Floats:
        # The engine cannot broadcast a slope in x, but it can the result of a matrix product.
        identity = np.eye(len(self._sigma))
        return self._correlation + identity * (identity @ tilts**2)

    def _whitened(self, tilts: Floats, vertical: Floats) -> Floats:
        return np.linalg.solve(np.linalg.cholesky(self._covariance(tilts)), vertical)

    def _stepped(self, shifts: Any, longest: float) -> Floats:
        """Toward the true x. The cost is stationary in those, so they need no derivatives."""
        gaps, tilts = self._tangents(shifts)
        feet = (tilts * np.linalg.solve(self._covariance(tilts), gaps)).reshape(self._data.shape)
        move = np.clip(np.clip(feet, -REACH, REACH) - shifts, -longest, longest)
        for share in 1.0, 0.25:  # a true x stays where the model is defined
            is_defined = self._curve.is_defined(shifts + share * move)
            shifts = shifts + np.where(is_defined, share * move, 0.0)
            move = np.where(is_defined, 0.0, move)
        return without_derivative(shifts)

    def _nearest(self, steps: int) -> Any:
        shifts: Any = 0.0
        for _ in range(steps):
            shifts = self._stepped(shifts, LONGEST_MOVE)
        return shifts

    def _estimated(self, steps: int) -> Floats:
        """The shifts that the last tangents give, which for a line need no steps."""
        return self._stepped(self._nearest(steps), REACH)

    def true_x(self, steps: int) -> Floats:
        """Their estimates."""
        return self._curve.x_at(self._estimated(steps))

    def distances(self, steps: int) -> Floats:
        """Independent terms whose squares add up to the cost."""
        gaps, tilts = self._tangents(self._nearest(steps))
        return self._whitened(tilts, gaps)

    def information(self, steps: int) -> Floats:
        """Terms whose Jacobian is the curve's at the true x, whitened. That of the distances has
        the turning of the Cholesky factor in it too, which depends on the order of the points."""
        shifts = self._estimated(steps)
        gaps, tilts = self._tangents(shifts)
        held = without_derivative(tilts)
        return self._whitened(held, gaps + (held - tilts) * np.ravel(shifts))

    def displaced(self, steps: int, distances: Floats) -> dict[str, Floats]:
        """For each row of such terms, the x and y that would give it and keep the true x."""
        shifts, data = self._estimated(steps), self._data
        true_x, heights, _ = self._curve.height_and_slope(shifts)
        tilts = self._tangents(shifts).tilts
        pulls = np.linalg.solve(np.linalg.cholesky(self._covariance(tilts)).T, distances.T).T
        across, up = -pulls * tilts, pulls @ self._correlation * self._sigma
        return {
            "x": true_x + across.reshape(-1, *data.shape) * data.sigma_x,
            "y": heights + up.reshape(-1, *data.shape),
        }

    def _own_variances(self) -> Floats:
        """Of each y, given all the others."""
        return 1 / np.linalg.inv(self._correlation).diagonal()

    def angles(self) -> Floats:
        """Of the tangents, where each point's own errors are round."""
        return np.arctan(self._tangents(0.0).tilts / np.sqrt(self._own_variances()))

    def bends(self, steps: int) -> Floats:
        """How far the points are expected to lie outside the curve, whitened as the terms are."""
        shifts = self._estimated(steps)
        tilts = self._tangents(shifts).tilts
        below, above = (self._tangents(shifts + side).tilts for side in (-1, 1))
        variances = self._own_variances() / (self._own_variances() + tilts**2)  # of the shifts
        sags = (above - below) / 4 * variances
        return self._whitened(tilts, np.where(np.isfinite(sags), sags, 0.0))


def _information(objective: Any, values: pf.Values) -> Floats:
    return CorrelatedPoints(objective, values).information(objective.steps)


def _bends(objective: Any, values: pf.Values) -> Floats:
    return CorrelatedPoints(objective, values).bends(objective.steps)


def is_biased(minimum: pf.Minimum) -> NDArray[np.bool]:
    """For each fit, whether the bends move its values by more than their errors cover."""
    bends = minimum.evaluate(_bends)
    if not (np.sum(bends**2, axis=1) > _MOST_BIAS**2).any():  # which bounds the bias
        return np.zeros(len(bends), bool)
    moves = minimum.roots @ minimum.differentiate(_information)[:, :-1] @ bends[:, :, None]
    return np.sum(moves**2, axis=(1, 2)) > _MOST_BIAS**2
