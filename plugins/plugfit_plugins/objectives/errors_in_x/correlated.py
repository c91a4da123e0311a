"""Errors in x, where those in y have a full covariance C.

The cost is the least, over all the true x at once, of rᵀC⁻¹r + Σ (shift)², with each shift in σx.
Against the tangents at some true x that is gᵀV⁻¹g, where g are the points' vertical distances from
them and V = C + diag(slope·σx)². Newton steps move the true x until this is exact.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.kernels import Floats

from .base import ErrorsInX
from .distances import LONGEST_MOVE, REACH, CurveAtPoints, without_derivative

_NUDGE = 0.01  # in σx, over which a bend is measured
_LEAST_STIFFNESS = 0.3  # inside a bend a point can lie equally near to both its sides
_MOST_BIAS = 0.4  # of an error, at which a 95% interval misses 7% of the time


class _Tangents(NamedTuple):
    """The points against the tangents at some shifts. All is in units of each point's σy."""

    gaps: Floats
    tilts: Floats


class _Search(NamedTuple):
    """The true x so far, and C⁻¹r there in units of σy."""

    shifts: Any = 0.0
    pulls: Floats | None = None


class CorrelatedPoints:
    """An objective's model at some parameter values, against points whose y are correlated."""

    def __init__(self, objective: ErrorsInX, values: pf.Values) -> None:
        self._curve, self._data = CurveAtPoints(objective, values), objective.data
        self._sigma = np.sqrt(self._data.covariance.diagonal())
        self._correlation = self._data.covariance / np.outer(self._sigma, self._sigma)

    def _flat(self, values: Floats) -> Floats:
        """Tracing takes long over any reshaping, even one that changes nothing."""
        return values if len(self._data.shape) == 1 else np.ravel(values)

    def _tangents(self, shifts: Any) -> _Tangents:
        x, height, slope = self._curve.height_and_slope(shifts)
        gaps = self._data.y - height + slope * (x - self._data.x)
        return _Tangents(
            self._flat(gaps) / self._sigma, self._flat(slope * self._data.sigma_x) / self._sigma
        )

    def _covariance(self, tilts: Floats) -> Floats:
        # The engine cannot broadcast a slope in x, but it can the result of a matrix product.
        identity = np.eye(len(self._sigma))
        return self._correlation + identity * (identity @ tilts**2)

    def _whitened(self, tilts: Floats, vertical: Floats) -> Floats:
        return np.linalg.solve(np.linalg.cholesky(self._covariance(tilts)), vertical)

    def _stepped(self, search: _Search, longest: float = LONGEST_MOVE) -> _Search:
        """Newton's step toward the true x. The cost is stationary in those, so they need no
        derivatives. A bend that pushes a point back stiffens its shift, which stops oscillation."""
        shifts = search.shifts
        gaps, tilts = self._tangents(shifts)
        stiffness: Any = 1.0
        held: Any = 0.0  # the shifts that the stiffened terms are least at
        if search.pulls is not None:
            bends = (self._tangents(shifts + _NUDGE).tilts - tilts) / _NUDGE
            stiffness = 1 - search.pulls * np.where(np.isfinite(bends), bends, 0.0)
            stiffness = np.maximum(stiffness, _LEAST_STIFFNESS)
            held = self._flat(shifts) * (1 - 1 / stiffness)
        pulls = np.linalg.solve(self._covariance(tilts / np.sqrt(stiffness)), gaps - tilts * held)
        feet = held + tilts * pulls / stiffness
        feet = feet if len(self._data.shape) == 1 else feet.reshape(self._data.shape)
        move = np.clip(np.clip(feet, -REACH, REACH) - shifts, -longest, longest)
        for share in 1.0, 0.25:  # a true x stays where the model is defined
            is_defined = self._curve.is_defined(shifts + share * move)
            shifts = shifts + np.where(is_defined, share * move, 0.0)
            move = np.where(is_defined, 0.0, move)
        return _Search(without_derivative(shifts), pulls)

    def _searched(self, steps: int) -> _Search:
        search = _Search()
        for _ in range(steps):
            search = self._stepped(search)
        return search

    def _estimated(self, steps: int) -> Any:
        """The shifts that the last tangents give, which for a line need no steps."""
        return self._stepped(self._searched(steps), REACH).shifts

    def true_x(self, steps: int) -> Floats:
        """Their estimates."""
        return self._curve.x_at(self._estimated(steps))

    def distances(self, steps: int) -> Floats:
        """Independent terms whose squares add up to the cost."""
        gaps, tilts = self._tangents(self._searched(steps).shifts)
        return self._whitened(tilts, gaps)

    def next_change(self, steps: int) -> Floats:
        """What one more step would add to the cost."""
        search = self._searched(steps)
        both = self._tangents(search.shifts), self._tangents(self._stepped(search).shifts)
        now, then = (np.sum(self._whitened(tilts, gaps) ** 2) for gaps, tilts in both)
        return np.subtract(then, now)

    def information(self, steps: int) -> Floats:
        """Terms whose Jacobian is the curve's at the true x, whitened. That of the distances has
        the turning of the Cholesky factor in it too, which depends on the order of the points."""
        shifts = self._estimated(steps)
        gaps, tilts = self._tangents(shifts)
        held = without_derivative(tilts)
        return self._whitened(held, gaps + (held - tilts) * self._flat(shifts))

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
