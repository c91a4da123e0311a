"""Steps for finite differences that stay within the bounds, and that doubles hold exactly."""

import numpy as np

from plugfit.kernels import Floats

_LEAST_SPACINGS = 4  # between neighbouring doubles, that a step must span
_MOST_OF_ROOM = 0.499  # of the way to the further bound, so that two steps fit


def offset_pairs(at: float, step: float, low: float, high: float) -> list[tuple[float, float]]:
    """For a difference of second order: the centred pair if it fits, then the one-sided ones."""
    step = max(step, _LEAST_SPACINGS * np.spacing(abs(at)))
    step = min(step, _MOST_OF_ROOM * max(high - at, at - low))
    pairs = ((-step, step), (step, 2 * step), (-step, -2 * step))
    inside = (pair for pair in pairs if low <= at + min(pair) and at + max(pair) <= high)
    return [((at + a) - at, (at + b) - at) for a, b in inside]


def forward_offsets(x: Floats, steps: Floats, lower: Floats, upper: Floats) -> Floats:
    """For differences of first order: about those steps, each towards the side with room."""
    steps = np.maximum(steps, _LEAST_SPACINGS * np.spacing(np.abs(x)))
    steps = np.minimum(steps, _MOST_OF_ROOM * np.maximum(upper - x, x - lower))
    return (x + np.where(x + 2 * steps <= upper, steps, -steps)) - x
