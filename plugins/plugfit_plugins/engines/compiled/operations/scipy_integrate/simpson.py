"""`simpson`, as a weighted sum: a parabola through each three samples, and for an odd interval at
the end, the one through the last three (Cartwright 2017)."""

from typing import Any

import numpy as np

from ..arguments import as_stand_ins
from ..declare import traces
from ..numpy_calls.trapezoid import shifted, trapezoid, weighted_sum, widths_of


@traces("scipy.integrate.simpson")
def _simpson(y: Any, x: Any = None, *, dx: Any = 1.0, axis: int = -1) -> Any:
    (y,) = as_stand_ins(y)
    if (count := y.shape[axis]) < 3:
        return trapezoid(y, x, dx, axis)
    widths, pairs = widths_of(y, x, dx, axis), (count - 1) // 2
    left, right = widths[..., 0 : 2 * pairs : 2], widths[..., 1 : 2 * pairs : 2]
    span = left + right
    shares = 2 - right / left, span**2 / (left * right), 2 - left / right
    weights: Any = 0.0
    for offset, share in enumerate(shares):
        places = np.arange(count) - offset
        is_own = (places % 2 == 0) & (places >= 0) & (places < 2 * pairs)
        weights = weights + (span / 6 * share)[..., np.clip(places // 2, 0, pairs - 1)] * is_own
    if count % 2 == 0:
        before, last = widths[..., -2:-1], widths[..., -1:]
        ends = (
            -(last**3) / (6 * before * (before + last)),
            (last**2 + 3 * before * last) / (6 * before),
            (2 * last**2 + 3 * before * last) / (6 * (before + last)),
        )
        weights = weights + shifted(np.concatenate(ends, -1), count - 3, 0)
    return weighted_sum(y, weights, axis)
