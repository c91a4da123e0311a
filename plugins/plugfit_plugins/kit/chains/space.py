"""Coordinates for moves, in which a parameter that piles up against a bound is spread out."""

import math
from typing import Any

import numpy as np

from plugfit.kernels import Floats

from .posterior import Posterior, Walkers

_WORTHWHILE = 0.1  # gain in log-likelihood per draw


def axes_of(offsets: Floats) -> Floats:
    """A triangular root of Σ offset·offsetᵀ, as columns. QR keeps narrow directions exact."""
    return np.transpose(np.linalg.qr(offsets, mode="r"))


class Space:
    """The parameters themselves, but the `logged` ones as the logarithm of the odds between their
    bounds (with one bound, of the distance from it). That is 0 at `anchor`, where no digit is lost.
    """

    is_funnel = False

    def __init__(self, posterior: Posterior, anchor: Floats, logged: Any = ()) -> None:
        self.posterior, self._logged = posterior, np.array(logged, int)
        self._whole_anchor, self._anchor = anchor, anchor[self._logged]
        self._low, self._high = posterior.lower[self._logged], posterior.upper[self._logged]
        self._near_low, self._near_high = (
            1 / (self._anchor - self._low),
            1 / (self._high - self._anchor),
        )
        self.lower, self.upper = posterior.lower.copy(), posterior.upper.copy()
        self.lower[self._logged], self.upper[self._logged] = -math.inf, math.inf

    @classmethod
    def suiting(cls, posterior: Posterior, points: Floats) -> "Space":
        """The space in which these draws are most nearly Gaussian.

        A logarithm suits a scale, but would bend the straight valley of two correlated amplitudes.
        """
        best = cls(posterior, np.median(points, axis=0))
        for j in range(posterior.k):
            other = best.logging(j, points)
            if other is not best and other._misfit(points) < best._misfit(points) - _WORTHWHILE:
                best = other
        return best

    def logging(self, j: int, points: Floats) -> "Space":
        """This space with parameter j logged too, if these draws come near a bound of it."""
        at = self._whole_anchor[j]
        if not 0 < min(at - self.lower[j], self.upper[j] - at) < 5 * points[:, j].std():
            return self
        return Space(self.posterior, self._whole_anchor, [*self._logged, j])

    def is_like(self, other: "Space") -> bool:
        """Whether a shape in the one means about the same in the other."""
        return type(other) is Space and np.array_equal(self._logged, other._logged)

    def _misfit(self, points: Floats) -> float:
        places = self.places(points)
        widths = axes_of(places - places.mean(axis=0)).diagonal()
        return np.log(np.abs(widths)).sum() + np.mean(self.stretch(points))

    def places(self, points: Floats) -> Floats:
        if not len(self._logged):
            return points
        places, offsets = points.copy(), points[..., self._logged] - self._anchor
        odds = np.log1p(offsets * self._near_low) - np.log1p(-offsets * self._near_high)
        places[..., self._logged] = np.clip(odds, -700, 700)
        return places

    def points(self, places: Floats) -> Floats:
        if not len(self._logged):
            return places
        points, grown = places.copy(), np.expm1(np.minimum(places[..., self._logged], 700))
        moved = self._anchor + grown / ((grown + 1) * self._near_high + self._near_low)
        points[..., self._logged] = np.fmin(np.fmax(moved, self._low), self._high)
        return points

    def _rooms(self, points: Floats) -> tuple[Floats, Floats]:
        """The distances from the bounds, as shares of the anchor's."""
        offsets = points[..., self._logged] - self._anchor
        return 1 + offsets * self._near_low, 1 - offsets * self._near_high

    def stretch(self, points: Floats) -> Any:
        """The logarithm of the Jacobian, d point / d place."""
        if not len(self._logged):
            return 0.0
        below, above = self._rooms(points)
        return np.log(below * above / (self._near_low + self._near_high)).sum(axis=-1)

    def heights(self, walkers: Walkers) -> Floats:
        """The logarithm of the density of places."""
        return self.posterior.heights(walkers.costs) + self.stretch(walkers.points)

    def at(self, places: Floats) -> Walkers:
        return self.posterior.at(self.points(places))

    def with_gradients(self, places: Floats) -> tuple[Walkers, Floats]:
        """As `at`, with the gradients of the heights."""
        costs, gradients = self.posterior.with_gradients(points := self.points(places))
        if len(self._logged):
            below, above = self._rooms(points)
            slopes = gradients[:, self._logged] * below * above
            slopes += self._near_low * above - self._near_high * below
            gradients[:, self._logged] = slopes / (self._near_low + self._near_high)
        return Walkers(points, costs), gradients
