"""`np.sinc`."""

from typing import Any

import numpy as np

from ...tracing.standin import StandIn
from ..declare import traces

_SMALL_ANGLE = 1e-2  # below it the derivatives of sin(t)/t cancel, and three Taylor terms are exact


@traces("numpy.sinc")
def _sinc(x: StandIn) -> Any:
    t = np.pi * x
    return np.where(abs(t) < _SMALL_ANGLE, 1 - t**2 / 6 * (1 - t**2 / 20), np.sin(t) / t)
