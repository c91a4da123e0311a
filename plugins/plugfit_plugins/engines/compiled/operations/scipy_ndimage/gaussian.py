"""Gaussian filters, whose width may be a parameter.

SciPy cuts the kernel off at a radius that follows the width. Here the kernel has a fixed length,
and is 0 beyond that radius, which a convolution skips.
"""

from typing import Any

import numpy as np

from ...tracing.standin import values_of
from ...untraceable import Untraceable
from ..arguments import as_stand_ins, is_data
from ..declare import traces
from .correlate import convolve1d

_LEAST_ROOM = 32  # for the radius of a fitted width; or the length of the axis, if that is more
_NO_WIDTH = 1e-15  # SciPy leaves an axis alone up to this


def _kernel(sigma: Any, order: int, truncate: float, radius: int | None, room: int) -> Any:
    if radius is None and is_data(sigma):
        radius = int(truncate * values_of(sigma) + 0.5)
    offsets = np.arange(-(room := room if radius is None else radius), room + 1.0)
    bell = np.exp(-0.5 / sigma**2 * offsets**2)
    if radius is None:
        bell = np.where(np.abs(offsets) <= truncate * sigma + 0.5, bell, 0.0)
    if order > 2:
        raise Untraceable("it takes more than two derivatives by a Gaussian filter")
    factors = 1.0, -offsets / sigma**2, (offsets**2 / sigma**2 - 1) / sigma**2
    return factors[order] * bell / np.sum(bell)


@traces("scipy.ndimage.gaussian_filter1d")
def _gaussian_filter1d(
    input: Any,
    sigma: Any,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Any:
    (array,) = as_stand_ins(input)
    kernel = _kernel(sigma, order, truncate, radius, max(array.shape[axis], _LEAST_ROOM))
    return convolve1d(array, kernel, axis, output, mode, cval)


@traces("scipy.ndimage.gaussian_filter")
def _gaussian_filter(
    input: Any,
    sigma: Any,
    order: Any = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Any:
    for axis, own_order in enumerate(np.broadcast_to(order, np.ndim(input)).tolist()):
        own = sigma[axis] if isinstance(sigma, list | tuple) or np.ndim(sigma) else sigma
        if not is_data(own) or own > _NO_WIDTH:
            options = own_order, output, mode, cval, truncate
            input = _gaussian_filter1d(input, own, axis, *options, radius=radius)
    return input
