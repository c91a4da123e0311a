"""`np.fft`. NumPy imports it only when it is used, which is after its names have been looked up
for a plain trace; so this module imports it."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.fft

from ...tracing.complex import TracedComplex, is_complex
from ...tracing.standin import on_values
from ...transforms.fourier import Fourier
from ..arguments import as_stand_ins, is_data
from ..declare import traces
from .rearranging import rearrange


def _transformed(name: str, array: Any, lengths: Any, axes: Any, norm: Any) -> Any:
    """`name` is that of the function for one axis."""
    if is_data(array):
        options = {"s": lengths, "axes": axes, "norm": norm}
        return on_values(getattr(np.fft, name + "n"), (array,), options)
    (array,) = as_stand_ins(array)
    axes = tuple(axis % array.ndim - array.ndim for axis in axes)
    if lengths is None:
        lengths = [array.shape[axis] for axis in axes]
        lengths[-1] = 2 * (lengths[-1] - 1) if name == "irfft" else lengths[-1]
    shape = [*array.shape]
    for axis, length in zip(axes, lengths, strict=True):
        shape[axis] = int(length) // 2 + 1 if (name, axis) == ("rfft", axes[-1]) else int(length)
    parts = (array.real, array.imag) if is_complex(array) else (array,)
    whole = tuple(shape if name == "irfft" else [2, *shape])
    result = Fourier((array.shape,) * len(parts), whole, name, (*map(int, lengths),), axes, norm)
    both = result(*parts)
    return both if name == "irfft" else TracedComplex(array.recorder, both[0], both[1])


def _one_axis(name: str, a: Any, n: Any = None, axis: int = -1, norm: Any = None, **_: Any) -> Any:
    return _transformed(name, a, None if n is None else [n], [axis], norm)


def _two_axes(
    name: str, a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None, **_: Any
) -> Any:
    return _transformed(name, a, s, axes, norm)


def _all_axes(
    name: str, a: Any, s: Any = None, axes: Any = None, norm: Any = None, **_: Any
) -> Any:
    last = range(-(np.ndim(a) if s is None else len(s)), 0)
    return _transformed(name, a, s, last if axes is None else axes, norm)


def declare_for(library: str) -> None:
    """SciPy's functions take the same arguments, and others that only steer their speed."""
    forms: dict[str, Callable[..., Any]] = {"": _one_axis, "2": _two_axes, "n": _all_axes}
    for name in "fft", "ifft", "rfft", "irfft":
        for suffix, form in forms.items():
            traces(f"{library}.{name}{suffix}")(functools.partial(form, name))
    for shift in np.fft.fftshift, np.fft.ifftshift:
        traces(f"{library}.{shift.__name__}")(functools.partial(rearrange, shift))


declare_for("numpy.fft")
