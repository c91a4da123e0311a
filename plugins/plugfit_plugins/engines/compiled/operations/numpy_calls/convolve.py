"""`np.convolve` and `np.correlate`."""

import functools
from typing import Any

import numpy as np

from ...tracing.standin import on_values
from ...transforms.convolution import Convolution
from ...transforms.picking import picked
from ..arguments import as_stand_ins, is_data
from ..declare import traces
from ..linear_maps import by_parts


def convolved(a: Any, b: Any, mode: str, same_as: tuple[int, ...] | None = None) -> Any:
    """Of two stand-ins with as many axes. The mode "same" gives the shape `same_as`, or a's."""
    full = np.add(a.shape, b.shape) - 1
    valid = np.abs(np.subtract(a.shape, b.shape)) + 1
    shape = {"full": full, "valid": valid, "same": np.array(same_as or a.shape)}[mode]
    first = (full - shape) // 2
    if a.ndim == 1:
        return by_parts(Convolution((a.shape, b.shape), (shape.item(),), first.item()), a, b)
    # Laid out with the same strides, the arrays convolve as vectors do.
    room = np.maximum.reduce([full - first, first + shape, a.shape, b.shape])
    places: Any = np.ravel_multi_index(np.indices(shape.tolist()), room)
    a, b = (_laid_out(array, room) for array in (a, b))
    start = int(np.ravel_multi_index(first, room))
    transform = Convolution((a.shape, b.shape), (int(places.max()) + 1,), start)
    return by_parts(lambda *parts: picked(transform(*parts), places), a, b)


def _laid_out(array: Any, room: Any) -> Any:
    """As a vector, with zeros to fill the room along every axis but the first."""
    places = np.ravel_multi_index(np.indices(array.shape), room).ravel()
    sources = np.full(places[-1] + 1, -1)
    sources[places] = np.arange(array.size)
    if is_data(array):
        return np.where(sources >= 0, array.value().ravel()[sources], 0)
    return by_parts(functools.partial(picked, places=sources), array)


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
