"""Steps for finite differences that stay within the bounds, and that doubles hold exactly."""

import numpy as np

from plugfit.kernels import Floats, In1, Out1, helper, kernel

_LEAST_SPACINGS = 4  # between neighbouring doubles, that a step must span
_MOST_OF_ROOM = 0.499  # of the way to the further bound, so that two steps fit


def offset_pairs(at: float, step: float, low: float, high: float) -> list[tuple[float, float]]:
    """For a difference of second order: the centred pair if it fits, then the one-sided ones."""
    step = max(step, _LEAST_SPACINGS * np.spacing(abs(at)))
    step = min(step, _MOST_OF_ROOM * max(high - at, at - low))
    pairs = ((-step, step), (step, 2 * step), (-step, -2 * step))
    inside = (pair for pair in pairs if low <= at + min(pair) and at + max(pair) <= high)
    return [((at + a) - at, (at + b) - at) for a, b in inside]


@helper
def forward_offset(at: float, step: float, low: float, high: float) -> float:
    """For a difference of first order: about that step, towards the side with room."""
    step = max(step, _LEAST_SPACINGS * np.spacing(abs(at)))
    step = min(step, _MOST_OF_ROOM * max(high - at, at - low))
    return (at + (step if at + 2 * step <= high else -step)) - at


def forward_offsets(x: Floats, steps: Floats, lower: Floats, upper: Floats) -> Floats:
    """The same for each parameter."""
    offsets = np.empty(len(x))
    _write_offsets(x, steps, lower, upper, offsets)
    return offsets


@kernel
def _write_offsets(x: In1, steps: In1, lower: In1, upper: In1, offsets: Out1) -> None:
    for j in range(len(x)):
        offsets[j] = forward_offset(x[j], steps[j], lower[j], upper[j])
