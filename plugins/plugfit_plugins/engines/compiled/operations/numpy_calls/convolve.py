"""`np.convolve` and `np.correlate`."""

from typing import Any

import numpy as np

from ...tracing.standin import on_values
from ...transforms.convolution import Convolution
from ..declare import traces
from ..linear_maps import as_stand_ins, by_parts, is_data


def convolved(a: Any, b: Any, mode: str, same_as: tuple[int, ...] | None = None) -> Any:
    """Of two stand-ins with as many axes. The mode "same" gives the shape `same_as`, or a's."""
    full = np.add(a.shape, b.shape) - 1
    valid = np.abs(np.subtract(a.shape, b.shape)) + 1
    shape = {"full": full, "valid": valid, "same": np.array(same_as or a.shape)}[mode]
    first = (full - shape) // 2
    transform = Convolution((a.shape, b.shape), tuple(shape.tolist()), tuple(first.tolist()))
    return by_parts(transform, a, b)


@traces("numpy.convolve")
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    if is_data(a, v):
        return on_values(np.convolve, (a, v, mode), {})
    a, v = map(np.atleast_1d, as_stand_ins(a, v))
    return convolved(a, v, mode, max(a.shape, v.shape))


@traces("numpy.correlate")
def _correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    a, v = as_stand_ins(a, v)
    if len(a) < len(v):  # NumPy swaps them, which moves the middle of an even length
        return np.conj(_correlate(v, a, mode))[::-1]
    return _convolve(a, np.conj(v)[::-1], mode)
