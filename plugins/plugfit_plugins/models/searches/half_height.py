"""The width of a peak that has no formula for it."""

from collections.abc import Callable
from typing import Any

import numpy as np

_STEPS = 4  # enough for twelve digits, from the starts that the models give
_DIFFERENCE = 1e-6  # of the distance from the mode


def half_height_point(profile: Callable[[Any], Any], mode: Any, start: Any) -> Any:
    """Where a profile is half as high as at its mode, on the side of `start`.

    Newton's method on the logarithm. Its steps are fixed in number, so that it can be traced.
    """
    half, z = profile(mode) / 2, start
    for _ in range(_STEPS):
        step, here = _DIFFERENCE * (z - mode), profile(z)
        z = z - np.log(here / half) * step / np.log(profile(z + step) / here)
    return z
