"""A Jacobian for the verdict on a function whose noise drowns ordinary differences.

Noise that is harmless in one column is magnified where columns nearly cancel. So differences are
taken along the axes of the errors themselves, over whole errors, and again as the axes improve. A
slope counts only if two lengths agree on it. Along an axis where none do, the terms are flat.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np

from plugfit.kernels import EPSILON, Floats, Ints

from .central import difference, norm

_LENGTHS = (0.5, 1.5, 4.5, 13.5)  # of the moves along an axis, in errors
_FARTHEST = 0.4  # of a value: no move is longer
_SHORTEST_SHARE = 3.0**-8  # of that, for one parameter alone
_SAME_SLOPE, _SIMILAR_SLOPE = 0.05, 0.3  # shares by which two lengths differ: at once, and at best
_SPACINGS = (1e-3, 1e-4, 1e-6, 1e-8)  # of the values, at which noise is looked for
_ROUNDING = 1e3 * EPSILON  # of the curve's size. Less is no noise
_ROUNDS, _SETTLED = 4, 0.1  # the axes are right once no slope along them changes by more


class NoisyPoint:
    """The terms round x, within the bounds. `sizes` are the values', or what stands in for a 0."""

    def __init__(
        self,
        call: Callable[[Floats], Floats],
        x: Floats,
        terms: Floats,
        sizes: Floats,
        limits: Floats,
    ) -> None:
        self._call, self._x, self._sizes, self._limits = call, x, sizes, limits
        self._terms = terms
        self._error = norm(self._terms) / math.sqrt(len(self._terms))

    def is_jagged(self) -> bool:
        """Whether the terms are rough on both sides of x over steps of some length. A kink or a
        jump at x leaves both sides smooth."""
        return any(self._is_rough(share) and self._is_rough(-share) for share in _SPACINGS)

    def _is_rough(self, share: float) -> bool:
        """Whether a fourth difference exceeds a second one, as it does for noise alone."""
        (lower, upper), step = self._limits, share * self._sizes * np.linspace(0.5, 1, len(self._x))
        step = np.where((lower <= self._x + 5 * step) & (self._x + 5 * step <= upper), step, 0.0)
        line = np.array([self._call(self._x + count * step) for count in range(1, 6)])
        first, second, fourth = (norm(np.diff(line, order, axis=0)[0]) for order in (1, 2, 4))
        return fourth > max(second, _ROUNDING * (first / abs(share) + norm(self._terms)))

    def rows(self) -> Floats:
        """[J r]ᵀ."""
        lengths = np.geomspace(_SHORTEST_SHARE, 1, 9) * _FARTHEST
        slopes = np.array([self._slope(axis, lengths) for axis in np.diag(self._sizes)])
        slopes /= self._sizes[:, None]
        if len(seen := np.flatnonzero(slopes.any(axis=1))):
            for _ in range(_ROUNDS):
                slopes[seen], is_settled = self._along_axes(slopes[seen], seen)
                if is_settled:
                    break
        return np.vstack([slopes, self._terms])

    def _along_axes(self, slopes: Floats, seen: Ints) -> tuple[Floats, bool]:
        """Better slopes by the parameters that have any effect."""
        # As if each value were known to about its own size, so that a flat axis has a length.
        prior = np.diag(self._error / self._sizes[seen])
        triangle = np.asarray(np.linalg.qr(np.vstack([slopes.T, prior]), mode="r"))
        found, misses = [], []
        for own in np.linalg.inv(triangle).T:
            axis = np.zeros(len(self._x))
            axis[seen] = own
            lengths = self._error * np.array(_LENGTHS)
            lengths *= min(_FARTHEST / np.max(lengths[-1] * np.abs(axis) / self._sizes), 1.0)
            found.append(self._slope(axis, lengths))
            misses.append(norm(found[-1] - own @ slopes))
        return triangle.T @ np.array(found), max(misses) < _SETTLED

    def _slope(self, axis: Floats, lengths: Floats) -> Floats:
        """By the longest two that agree well, or else those that agree best; 0 if none do. Over
        short moves a solver's error may be smooth, and so pass for a slope."""
        best, least_gap = np.zeros(len(self._terms)), _SIMILAR_SLOPE
        for long, short in itertools.pairwise(self._difference(axis, own) for own in lengths[::-1]):
            size = norm(long)
            if norm(long - short) < least_gap * size:
                best, least_gap = (long + short) / 2, norm(long - short) / size
            if least_gap < _SAME_SLOPE:
                break
        return best

    def _difference(self, axis: Floats, length: float) -> Floats:
        """A central one, or a one-sided one beside a bound. NaN if neither fits."""
        slopes = np.full(len(self._terms), math.nan)
        for a, b in (-length, length), (length, 2 * length), (-length, -2 * length):
            ends = self._x + np.outer([a, b], axis)
            if np.all((self._limits[0] <= ends) & (ends <= self._limits[1])):
                at_a, at_b = map(self._call, ends)
                difference(self._terms, at_a, at_b, a, b, slopes)
                break
        return slopes
