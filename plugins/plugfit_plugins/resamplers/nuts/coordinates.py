"""Coordinates without bounds.

A bounded parameter's is the logarithm of its odds between two bounds, or of its distance from one.
It is 0 at an anchor within the posterior, so that no digit is lost to far bounds.
"""

import math
from typing import NamedTuple

import numpy as np

from plugfit.kernels import Floats, Ints, helper

from ...kit.chains.posterior import Posterior

_MOST_EXPONENT = 700.0  # so that exp does not overflow
_INSIDE = 0.01  # of an error: how far a chain starts from a bound, at the least


class Bounds(NamedTuple):
    """Of the parameters that have any, which lie at these `places`."""

    places: Ints
    lower: Floats
    upper: Floats
    anchors: Floats

    @classmethod
    def round_about(cls, posterior: Posterior, points: Floats) -> "Bounds":
        """Anchored among these points, which lie strictly inside."""
        places = np.flatnonzero(np.isfinite(posterior.lower) | np.isfinite(posterior.upper))
        anchors = np.median(points[:, places], axis=0)
        return cls(places, posterior.lower[places], posterior.upper[places], anchors)

    def to_coords(self, points: Floats) -> Floats:
        """For each row."""
        coords, own = points.copy(), points[:, self.places]
        odds = self._log_distances(own, self.lower) - self._log_distances(own, self.upper)
        coords[:, self.places] = np.clip(odds, 1 - _MOST_EXPONENT, _MOST_EXPONENT - 1)
        return coords

    def _log_distances(self, values: Floats, bounds: Floats) -> Floats:
        """As multiples of the anchors'; 0 where there is no bound."""
        changes = (values - self.anchors) / (self.anchors - bounds)
        near_bound = np.log((values - bounds) / (self.anchors - bounds))
        return np.where(changes > -0.5, np.log1p(changes), near_bound)

    def slopes(self, k: int) -> Floats:
        """Of each of the k parameters by its coordinate, at the anchors."""
        slopes = np.ones(k)
        slopes[self.places] = 1 / (
            1 / (self.anchors - self.lower) + 1 / (self.upper - self.anchors)
        )
        return slopes


def strictly_inside(posterior: Posterior, points: Floats) -> Floats:
    """The points, moved off any bound that they lie on."""
    margins = _INSIDE * np.minimum(posterior.errors, posterior.upper - posterior.lower)
    return np.clip(points, posterior.lower + margins, posterior.upper - margins)


@helper
def from_coord(bounds: Bounds, number: int, coord: float) -> tuple[float, float, float, float]:
    """A parameter's value and its slope by its coordinate; then the logarithm of that slope, and
    the derivative of that logarithm."""
    low, high, anchor = bounds.lower[number], bounds.upper[number], bounds.anchors[number]
    if not abs(coord) < _MOST_EXPONENT:
        return anchor, 0.0, -math.inf, 0.0
    near_low, near_high = 1 / (anchor - low), 1 / (high - anchor)  # 0 where there is no bound
    odds, nearness = math.exp(coord), near_low + near_high
    inverse = 1 / (odds * near_high + near_low)
    # It is measured from the nearest of the three.
    if coord < -1 and near_low:
        value = low + odds * inverse * nearness / near_low
    elif coord > 1 and near_high:
        value = high - inverse * nearness / near_high
    else:
        value = anchor + math.expm1(coord) * inverse
    slope = (odds * inverse) * (inverse * nearness)
    return min(max(value, low), high), slope, math.log(slope), 1 - 2 * odds * near_high * inverse
