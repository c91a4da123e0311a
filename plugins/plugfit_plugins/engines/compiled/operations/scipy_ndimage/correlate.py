"""Filters with given weights, and with equal ones."""

from typing import Any

import numpy as np

from ...untraceable import Untraceable
from ..arguments import as_stand_ins
from ..declare import traces
from ..linear_maps import padded
from ..numpy_calls.convolve import convolved

# As np.pad names them.
_MODES = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap"}
_MODES |= {"constant": "constant", "grid-constant": "constant"}
_MODES |= {"grid-mirror": "symmetric", "grid-wrap": "wrap"}


def _filtered(array: Any, kernel: Any, behind: Any, output: Any, mode: str, cval: Any) -> Any:
    """A convolution in which each result reads so many elements behind its own, along each axis."""
    if output is not None:
        raise Untraceable("it gives an output to a filter of scipy.ndimage")
    widths = np.column_stack([behind, np.subtract(kernel.shape, 1) - behind])
    return convolved(padded(array, widths, _MODES[mode], cval), kernel, "valid")


@traces("scipy.ndimage.correlate")
def _correlate(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Any:
    array, weights = as_stand_ins(input, weights)
    behind = np.array(weights.shape) // 2 + origin
    return _filtered(array, np.flip(np.conj(weights)), behind, output, mode, cval)


@traces("scipy.ndimage.convolve")
def _convolve(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Any:
    array, weights = as_stand_ins(input, weights)
    return _filtered(
        array, weights, (np.array(weights.shape) - 1) // 2 - origin, output, mode, cval
    )


def _along(
    function: Any,
    input: Any,
    weights: Any,
    axis: int,
    output: Any,
    mode: str,
    cval: Any,
    origin: int,
) -> Any:
    array, weights = as_stand_ins(input, weights)
    is_own = np.arange(array.ndim) == axis % array.ndim
    weights = weights.reshape(np.where(is_own, -1, 1).tolist())
    return function(array, weights, output, mode, cval, is_own * origin)


@traces("scipy.ndimage.correlate1d")
def _correlate1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    return _along(_correlate, input, weights, axis, output, mode, cval, origin)


@traces("scipy.ndimage.convolve1d")
def convolve1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    """As SciPy's."""
    return _along(_convolve, input, weights, axis, output, mode, cval, origin)


@traces("scipy.ndimage.uniform_filter1d")
def _uniform_filter1d(input: Any, size: int, *args: Any, **kwargs: Any) -> Any:
    return _correlate1d(input, np.full(size, 1 / size), *args, **kwargs)


@traces("scipy.ndimage.uniform_filter")
def _uniform_filter(
    input: Any, size: Any = 3, output: Any = None, mode: str = "reflect", cval: Any = 0.0
) -> Any:
    for axis, own in enumerate(np.broadcast_to(size, np.ndim(input)).tolist()):
        input = _uniform_filter1d(input, own, axis, output, mode, cval)
    return input
