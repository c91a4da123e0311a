"""A piecewise polynomial at an x that depends on parameters. Every spline is brought to this."""

import math
from typing import Any

import numpy as np

from ...tracing.recorder import Array
from ...tracing.traced import Traced
from ...untraceable import Untraceable


def _horner(x: Traced, breaks: Array, coefficients: Array) -> Any:
    """For rising breaks and real coefficients."""
    recorder, curves = x.recorder, coefficients.shape[2:]
    piece = recorder.stairs(x, breaks[1:-1])
    along = x - recorder.take(piece, breaks[:-1])
    if curves:  # each piece's numbers for the several curves lie side by side
        count, wider = math.prod(curves), (..., *[None] * len(curves))
        piece, along = piece[wider] * count + np.arange(1.0 * count).reshape(curves), along[wider]
    y = recorder.take(piece, coefficients[0].ravel())
    for row in coefficients[1:]:
        y = y * along + recorder.take(piece, row.ravel())
    return y


def piecewise(x: Any, breaks: Array, coefficients: Array, extrapolate: Any = True) -> Any:
    """The arguments are those of a `PPoly`. The axes of several curves come after those of x."""
    if type(x) is not Traced:
        raise Untraceable("it evaluates a spline at a complex number")
    if np.iscomplexobj(coefficients):
        real, imag = (
            piecewise(x, breaks, f(coefficients), extrapolate) for f in (np.real, np.imag)
        )
        return real + 1j * imag
    if breaks[0] > breaks[-1]:
        signs = (-1.0) ** np.arange(len(coefficients))[::-1]
        return piecewise(-x, -breaks, (coefficients.T * signs).T, extrapolate)
    low, high = breaks[0], breaks[-1]
    if extrapolate == "periodic":
        x = low + (x - low) % (high - low)
    y = _horner(x, breaks, coefficients)
    return y if extrapolate else filled(y, x, low, high, np.nan, np.nan)


def _axes(array: Any) -> int:
    """Its `ndim`, also if it was picked by a mask whose length is not known."""
    array = array.real
    return len(array.extent if isinstance(array, Traced) else array.shape)


def filled(y: Any, x: Any, low: Any, high: Any, below: Any, above: Any) -> Any:
    """The curves y, with other values where x is outside that range."""
    if several := _axes(y) - _axes(x):
        x = x[(..., *[None] * several)]
    return np.where(x < low, below, np.where(x > high, above, y))


def at_axis(y: Any, x: Any, axis: int) -> Any:
    """Move the axes of x from the front to where the spline's data had their points."""
    return np.moveaxis(y, range(x.ndim), range(axis, axis + x.ndim)) if axis else y
