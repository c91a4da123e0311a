"""What the operations that mix rows share: complex parts, padding, and probing for a matrix."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from plugfit.kernels import Floats

from ..tracing.complex import is_complex
from ..tracing.standin import values_of
from ..transforms.matrices import band_product
from ..transforms.picking import picked
from .arguments import is_data


def by_parts(function: Callable[..., Any], *arrays: Any) -> Any:
    """A real function that is linear in each array, for arrays that may be complex."""
    for place, array in enumerate(arrays):
        if is_complex(array):
            before, after = arrays[:place], arrays[place + 1 :]
            real, imag = (by_parts(function, *before, p, *after) for p in (array.real, array.imag))
            return real + 1j * imag
    return function(*arrays)


def padded(array: Any, widths: Any, mode: str, constant: Any = 0) -> Any:
    """As `np.pad`, for the modes that copy elements or fill with one number."""
    if is_data(array, constant):
        options = {"constant_values": values_of(constant)} if mode == "constant" else {}
        return array.recorder.operand(np.pad(array.value(), widths, mode, **options))  # type: ignore[call-overload]
    numbered = 1 + np.arange(array.size).reshape(array.shape)
    places = np.pad(numbered, widths, mode) - 1  # type: ignore[call-overload]
    result = by_parts(functools.partial(picked, places=places), array)
    is_zero = mode != "constant" or (is_data(constant) and constant == 0)
    return result if is_zero else np.where(places >= 0, result, constant)


def banded_along(function: Callable[[Floats], Floats], reach: int, array: Any, axis: int) -> Any:
    """Apply a linear function along an axis. Each element of its result must depend only on the
    2·reach + 1 nearest to it, and it must work along the last axis of plain arrays.

    Its matrix is read from what it makes of a few combs, whose teeth are too far apart to meet.
    """
    lines = np.moveaxis(array, axis, -1)
    length = lines.shape[-1]
    width, places = min(2 * reach + 1, length), np.arange(length)
    combs = np.tile(np.eye(width), -(-length // width))[:, :length]
    firsts = np.clip(places - reach, 0, length - width)
    entries = np.take_along_axis(function(combs).T, (firsts[:, None] + np.arange(width)) % width, 1)
    return np.moveaxis(by_parts(functools.partial(band_product, entries, firsts), lines), -1, axis)
