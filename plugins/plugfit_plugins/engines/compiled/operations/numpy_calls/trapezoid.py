"""`np.trapezoid`."""

from typing import Any

import numpy as np

from ...tracing.standin import values_of
from ..arguments import as_stand_ins, is_data
from ..declare import traces


def widths_of(y: Any, x: Any, dx: Any, axis: int) -> Any:
    """Of the intervals between samples along an axis, which comes last in the result."""
    if x is None:
        return dx * np.ones(y.shape[axis] - 1)
    x = np.asarray(values_of(x)) if is_data(x) else as_stand_ins(y, x)[1]
    return np.diff(x if x.ndim == 1 else np.moveaxis(x, axis, -1))


def weighted_sum(y: Any, weights: Any, axis: int) -> Any:
    """Along an axis, which comes last in the weights."""
    return np.sum(np.moveaxis(y, axis, -1) * weights, -1)


def shifted(weights: Any, before: int, after: int) -> Any:
    """With so many zeros at the two ends of the last axis."""
    return np.pad(weights, [(0, 0)] * (weights.ndim - 1) + [(before, after)])


@traces("numpy.trapezoid")
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    """As a weighted sum, which computes each sample once."""
    y, *_ = as_stand_ins(y, *[x] * (x is not None), dx)
    halves = widths_of(y, x, dx, axis) / 2
    return weighted_sum(y, shifted(halves, 0, 1) + shifted(halves, 1, 0), axis)
