"""Coordinates in which each score's own posterior is nearly a standard normal.

A mixture follows a few directions that are skew or have heavy tails, but would need a component for
each combination of many.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from plugfit.kernels import Floats

from .tempering import LogDensity

_KNOTS = 15
_BEYOND_THE_LAST = 8  # points, on each side


class Straightened:
    """A target in such coordinates, by a monotone spline through the quantiles of these scores."""

    def __init__(self, target: LogDensity, scores: Floats) -> None:
        from scipy.interpolate import PchipInterpolator

        self._target, self._end = target, -ndtri(_BEYOND_THE_LAST / len(scores))
        self._knots = np.linspace(-self._end, self._end, _KNOTS)
        quantiles = np.quantile(scores, ndtr(self._knots), axis=0).T
        # Repeated particles must not leave a step of 0.
        self._quantiles = quantiles + 1e-3 * np.outer(np.ptp(quantiles[:, 5:-5], 1), self._knots)
        self._splines = [PchipInterpolator(self._knots, own) for own in self._quantiles]

    def straightened(self, scores: Floats) -> Floats:
        """Roughly the inverse of `scores`."""
        pairs = zip(scores.T, self._quantiles, strict=True)
        return np.column_stack([np.interp(own, known, self._knots) for own, known in pairs])

    def scores(self, points: Floats) -> tuple[Floats, Floats]:
        """Those at points in the new coordinates, and ln of the Jacobian."""
        scores, log_jacobians = np.empty_like(points), np.zeros(len(points))
        inside = points.clip(-self._end, self._end)
        # Past the last knots the steps grow exponentially, since nothing is known of those tails.
        end_slopes = np.diff(self._quantiles)[:, [0, -1]] / (self._knots[1] - self._knots[0])
        for j, spline in enumerate(self._splines):
            beyond = points[:, j] - inside[:, j]
            end_slope = np.where(beyond < 0, *end_slopes[j])
            scores[:, j] = spline(inside[:, j]) + end_slope * np.sinh(beyond)
            slopes = np.where(beyond == 0, spline(inside[:, j], 1), end_slope * np.cosh(beyond))
            log_jacobians += np.log(slopes)
        return scores, log_jacobians

    def __call__(self, points: Floats) -> Floats:
        """ln of the target, as a density of the new coordinates."""
        scores, log_jacobians = self.scores(points)
        found = self._target(scores) + log_jacobians
        return np.where(np.isfinite(found), found, -np.inf)
