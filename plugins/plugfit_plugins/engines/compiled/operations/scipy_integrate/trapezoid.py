"""`trapezoid` and `cumulative_trapezoid`."""

from typing import Any

import numpy as np

from ..arguments import as_stand_ins
from ..declare import traces
from ..numpy_calls.trapezoid import areas, trapezoid

traces("scipy.integrate.trapezoid")(trapezoid)


@traces("scipy.integrate.cumulative_trapezoid")
def _cumulative(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1, initial: Any = None) -> Any:
    if initial not in (None, 0):
        raise ValueError("`initial` must be `None` or `0`.")
    (y,) = as_stand_ins(y)
    running = np.cumsum(areas(y, x, dx, axis), -1)
    if initial is not None:
        running = np.pad(running, [(0, 0)] * (y.ndim - 1) + [(1, 0)])
    return np.moveaxis(running, -1, axis)
