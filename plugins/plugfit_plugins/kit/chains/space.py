"""Coordinates for moves, in which a parameter that piles up against a bound is spread out.

Throughout the chains, `points` are parameter values and `coords` are the same in a `Space`.
"""

import math
from collections.abc import Sequence

import numpy as np

from plugfit.kernels import Floats

from .posterior import Posterior, Walkers

_WORTHWHILE = 0.1  # gain in log-likelihood per draw
_NEAR_BOUND = 5  # standard deviations; farther off, a logarithm would change nothing
_MOST_EXPONENT = 700  # so that exp does not overflow


def axes_of(offsets: Floats) -> Floats:
    """A triangular root of Σ offset·offsetᵀ, as columns. QR keeps narrow directions exact."""
    return np.transpose(np.linalg.qr(offsets, mode="r"))


class Space:
    """The parameters themselves, but the `logged` ones as the logarithm of the odds between their
    bounds (with one bound, of the distance from it). That is 0 at `anchor`, where no digit is lost.

    Attributes:
        lower, upper: the bounds, in these coordinates.
        is_funnel: some widths depend strongly on another parameter.
    """

    is_funnel = False

    def __init__(self, posterior: Posterior, anchor: Floats, logged: Sequence[int] = ()) -> None:
        self.posterior, self._logged = posterior, np.array(logged, int)
        self._whole_anchor, self._anchor = anchor, anchor[self._logged]
        self._low, self._high = posterior.lower[self._logged], posterior.upper[self._logged]
        # The inverses of the anchor's distances from the bounds: 0 where there is no bound.
        self._near_low = 1 / (self._anchor - self._low)
        self._near_high = 1 / (self._high - self._anchor)
        self.lower, self.upper = posterior.lower.copy(), posterior.upper.copy()
        self.lower[self._logged], self.upper[self._logged] = -math.inf, math.inf

    @classmethod
    def most_gaussian(cls, posterior: Posterior, points: Floats) -> "Space":
        """The space in which these draws are most nearly Gaussian.

        A logarithm suits a scale, but would bend the straight valley of two correlated amplitudes.
        """
        best = cls(posterior, np.median(points, axis=0))
        for j in range(posterior.k):
            other = best.with_logged(j, points)
            if other is not best and other._misfit(points) < best._misfit(points) - _WORTHWHILE:
                best = other
        return best

    def with_logged(self, j: int, points: Floats) -> "Space":
        """This space with parameter j logged too, if these draws come near a bound of it."""
        at = self._whole_anchor[j]
        if not 0 < min(at - self.lower[j], self.upper[j] - at) < _NEAR_BOUND * points[:, j].std():
            return self
        return Space(self.posterior, self._whole_anchor, [*self._logged, j])

    def is_like(self, other: "Space") -> bool:
        """Whether a covariance in the one means about the same in the other."""
        return type(other) is Space and np.array_equal(self._logged, other._logged)

    def _misfit(self, points: Floats) -> float:
        """The draws' mean negative log-likelihood under a Gaussian here, up to a constant."""
        coords = self.to_coords(points)
        widths = axes_of(coords - coords.mean(axis=0)).diagonal()
        return np.log(np.abs(widths)).sum() + np.mean(self.log_jacobian(points))

    def to_coords(self, points: Floats) -> Floats:
        """From parameter values. It may give the same array."""
        if not len(self._logged):
            return points
        coords, offsets = points.copy(), points[..., self._logged] - self._anchor
        odds = np.log1p(offsets * self._near_low) - np.log1p(-offsets * self._near_high)
        coords[..., self._logged] = np.clip(odds, -_MOST_EXPONENT, _MOST_EXPONENT)
        return coords

    def to_points(self, coords: Floats) -> Floats:
        """The inverse of `to_coords`."""
        if not len(self._logged):
            return coords
        points = coords.copy()
        grown = np.expm1(np.minimum(coords[..., self._logged], _MOST_EXPONENT))
        moved = self._anchor + grown / ((grown + 1) * self._near_high + self._near_low)
        points[..., self._logged] = np.fmin(np.fmax(moved, self._low), self._high)
        return points

    def _relative_distances(self, points: Floats) -> tuple[Floats, Floats]:
        """The distances from the lower and the upper bounds, as shares of the anchor's."""
        offsets = points[..., self._logged] - self._anchor
        return 1 + offsets * self._near_low, 1 - offsets * self._near_high

    def log_jacobian(self, points: Floats) -> Floats | float:
        """ln |d points / d coords|, up to a constant."""
        if not len(self._logged):
            return 0.0
        below, above = self._relative_distances(points)
        return np.log(below * above / (self._near_low + self._near_high)).sum(axis=-1)

    def log_density(self, walkers: Walkers) -> Floats:
        """The posterior's, as a density of these coordinates."""
        return self.posterior.log_density(walkers.costs) + self.log_jacobian(walkers.points)

    def at(self, coords: Floats) -> Walkers:
        """Evaluate the points that have these coordinates."""
        return self.posterior.at(self.to_points(coords))

    def with_gradients(self, coords: Floats) -> tuple[Walkers, Floats]:
        """As `at`, with the gradients of the log density."""
        points = self.to_points(coords)
        costs, gradients = self.posterior.with_gradients(points)
        if len(self._logged):
            below, above = self._relative_distances(points)
            slopes = gradients[:, self._logged] * below * above
            slopes += self._near_low * above - self._near_high * below
            gradients[:, self._logged] = slopes / (self._near_low + self._near_high)
        return Walkers(points, costs), gradients
