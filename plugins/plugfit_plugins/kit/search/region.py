"""Where a global search looks: between the bounds or, where those say little, round the start."""

import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.kernels import Floats

_LOOSE = 300  # bounds this many times wider than the start's size were set for safety only
_OFFSET = 1e4  # natural steps from zero, beyond which a value is like a date: multiples are absurd
_ANYWHERE = 0.3  # the share of points that are drawn between loose bounds all the same
_NEGATED = 0.15  # the chance of a change of sign, for a value that is drawn far from its start


def spans_decades(lower: Floats, upper: Floats) -> NDArray[np.bool_]:
    """Whether each range is better divided evenly in its logarithm."""
    return (lower > 0) & (upper > 1000 * lower) & np.isfinite(upper)


class Region:
    """Draws points. `spread` is the greatest factor between an unbounded value and its start."""

    def __init__(self, problem: pf.Problem, spread: float) -> None:
        self._lower, self._upper = problem.lower, problem.upper
        self._start, self._scale, self._spread = problem.start, problem.scale, spread
        size = np.where(self._start == 0, 1000 * self._scale, np.abs(self._start) + self._scale)
        self._is_closed = np.isfinite(self._upper - self._lower)
        self._is_tight = self._upper - self._lower <= _LOOSE * size

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Points within the bounds, of shape (count, k)."""
        k = len(self._start)
        # A Latin hypercube: every parameter's range is covered without gaps.
        strata = rng.permuted(np.tile(np.arange(count), (k, 1)), axis=1).T
        shares = (strata + rng.random((count, k))) / count
        boxed = self._between_bounds(shares)
        if self._is_tight.all():
            return boxed
        near = self._round_start(shares, rng)
        near = np.where(near < self._lower, 2 * self._lower - near, near)
        near = np.where(near > self._upper, 2 * self._upper - near, near)
        is_boxed = (rng.random((count, 1)) < _ANYWHERE) | (near < self._lower) | self._is_tight
        return np.where(is_boxed & self._is_closed, boxed, near)

    def _between_bounds(self, shares: Floats) -> Floats:
        """Evenly spread; every other point in the logarithm, where the bounds span decades."""
        lower, upper = (np.where(self._is_closed, side, 0) for side in (self._lower, self._upper))
        points = lower + shares * (upper - lower)
        wide = np.flatnonzero(spans_decades(lower, upper))
        points[::2, wide] = lower[wide] * (upper[wide] / lower[wide]) ** shares[::2, wide]
        return np.clip(points, self._lower, self._upper)

    def _round_start(self, shares: Floats, rng: np.random.Generator) -> Floats:
        """Some values are multiples of the start, and others some natural steps away from it."""
        start, signed = self._start, 2 * shares - 1
        reach = self._spread ** rng.uniform(0.15, 1, (len(shares), 1))
        flips = (rng.random(shares.shape) < _NEGATED) & (reach**2 > self._spread)
        multiplied = start * reach**signed * np.where(flips, -1, 1)
        stepped = start + self._scale * signed * 3 * reach**2
        steps_from_zero = np.abs(start) / self._scale
        chance = np.select([steps_from_zero < 0.01, steps_from_zero > _OFFSET], [1, 0.8], 0.25)
        return np.where(rng.random(shares.shape) < chance, stepped, multiplied)
