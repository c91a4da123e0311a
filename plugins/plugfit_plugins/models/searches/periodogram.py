"""The search for a wave: a least-squares periodogram, by FFT, for any spacing of x."""

import math

import numpy as np
from numpy.typing import NDArray

from plugfit.kernels import Floats

from ...kit.shapes.curves import Curves, interpolated_argmax

_CELLS = 4  # per usual gap between points, in the grid that they are moved to
_OVERSAMPLING = 5
_MOST_GAPS = 32  # usual gaps across the data, per point
_LARGE = 20_000  # points, above which a coarser search is as sure


class Periodogram:
    """Searches from a fraction of a cycle up to the Nyquist frequency of the median gap in x."""

    def __init__(self, x: Floats) -> None:
        from scipy.fft import next_fast_len

        span, gaps = x[-1] - x[0], np.diff(x)
        gap = max(np.median(gaps[gaps > 0]), span / (_MOST_GAPS * len(x))) if span else 1.0
        steps = span / gap
        gap = span / round(steps) if span else gap  # so that rounding in a gap does not add up
        cells, oversampling = (_CELLS, _OVERSAMPLING) if len(x) < _LARGE else (2, 2)
        places = np.rint((x - x[0]) * (cells / gap)).astype(np.int64)
        self._starts = np.flatnonzero(np.diff(places, prepend=-1))
        self._places = places[self._starts]
        self._count = next_fast_len(math.ceil(max(steps, 2) * oversampling / 2), True)
        self._length = 2 * cells * self._count
        self._resolution = 1 / (2 * self._count * gap)

    def _spectrum(self, values: Floats) -> NDArray[np.complex128]:
        grid = np.zeros((*values.shape[:-1], self._places[-1] + 1))
        grid[..., self._places] = np.add.reduceat(values, self._starts, axis=-1)
        return np.fft.rfft(grid, self._length)

    def strongest(self, curves: Curves) -> tuple[Floats, Floats]:
        """Each row's best frequency and the fall in cost that it gives, both of shape (m, 1)."""
        count, gain = self._count, curves.gain
        # The normal equations for a cosine and a sine, as one real and one complex number.
        weights = self._spectrum(gain * gain)
        total, skew = weights[:, :1].real, weights[:, 2 : 2 * count : 2]
        size = total
        if curves.basis.shape[1]:
            known = self._spectrum(curves.basis * gain[:, None])[..., 1:count]
            size, skew = total - (np.abs(known) ** 2).sum(axis=1), skew - (known**2).sum(axis=1)
        match = self._spectrum(curves.target * gain)[:, 1:count]
        determinant = size**2 - np.abs(skew) ** 2
        power = size * np.abs(match) ** 2 - (skew.conj() * match**2).real
        power *= np.where(determinant > 1e-9 * total**2, 2 / determinant, 0.0)
        return (interpolated_argmax(power) + 1) * self._resolution, power.max(axis=1, keepdims=True)


def phase_of(curves: Curves, angle: Floats) -> Floats:
    """The phase, from -π to π, for which a positive amount of sin(angle + phase) fits best."""
    sine, cosine = curves.coefficients([np.sin(angle), np.cos(angle)]).T[..., None]
    return np.arctan2(cosine, sine)
