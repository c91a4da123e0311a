"""The search for the rate of an exponential."""

import math

import numpy as np

from plugfit.kernels import Floats

from ...kit.shapes.curves import Curves, interpolated_argmax

_SLOW, _FASTEST = 0.5, 1e12  # e-foldings across the data
_MOST_FOLDS = 280  # between u = 0 and the data, or the square of the amplitude would overflow
_SPACING = 0.4  # between candidates: in units of _SLOW near 0, and in the logarithm far from it


def growth_rate(curves: Curves, u: Floats) -> Floats:
    """The r for which exp(r·u) fits best, never quite 0. u rises, with one value a point."""
    span, near = u[-1] - u[0], min(2, len(u) - 1)
    if not span > 0:
        return np.full((len(curves), 1), math.nan)
    falling, rising = (
        math.ceil(math.asinh((min(span / gap, _FASTEST) if gap else len(u)) / _SLOW) / _SPACING) + 1
        for gap in (u[near] - u[0], u[-1] - u[-1 - near])
    )
    rates = np.sinh(np.arange(0.5 - falling, rising)[:, None] * _SPACING) * (_SLOW / span)
    exponents = np.concatenate([rates[:falling] * (u - u[0]), rates[falling:] * (u - u[-1])])
    scores = curves.scores(np.exp(np.maximum(exponents, -100)))
    tops = np.maximum(rates * u[0], rates * u[-1])[:, 0]
    place = interpolated_argmax(scores * (np.abs(tops) < _MOST_FOLDS)) + (0.5 - falling)
    return np.sinh(np.where(place == 0, 1e-6, place) * _SPACING) * (_SLOW / span)
