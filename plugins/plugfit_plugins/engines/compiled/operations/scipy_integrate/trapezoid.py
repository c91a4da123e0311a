"""`trapezoid` and `cumulative_trapezoid`."""

from typing import Any

import numpy as np

from ..arguments import as_stand_ins
from ..declare import traces
from ..numpy_calls.trapezoid import shifted, trapezoid, widths_of

traces("scipy.integrate.trapezoid")(trapezoid)


@traces("scipy.integrate.cumulative_trapezoid")
def _cumulative(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1, initial: Any = None) -> Any:
    if initial not in (None, 0):
        raise ValueError("`initial` must be `None` or `0`.")
    (y,) = as_stand_ins(y)
    # Each sample counts for half an interval on either side, but the last so far only for one.
    last, halves = np.moveaxis(y, axis, -1), widths_of(y, x, dx, axis) / 2
    before, after = shifted(halves, 1, 0), shifted(halves, 0, 1)
    running = np.cumsum(last * (before + after), -1) - last * after
    running = running[..., 1:] if initial is None else running
    return np.moveaxis(running, -1, axis)
