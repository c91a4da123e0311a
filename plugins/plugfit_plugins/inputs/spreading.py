"""One value for each row, from one for all or one for each row or column of y."""

import numpy as np

import plugfit as pf
from plugfit.inputs import Shape, repeated
from plugfit.protocols import Array


def for_each_row(data: pf.Data, name: str, array: Array) -> Array:
    """An input in the shape of the data, whose other fields need not have been filled in."""
    if array.dtype.kind == "c":
        raise pf.InputError(f"{name} must be real; for complex y it applies to each part.")
    if array.shape == data.shape:
        return array
    if not array.ndim or array.shape == (1,):
        return repeated(array.item(), data.shape)
    if array.size == len(data) and array.squeeze().ndim == 1:
        return array.reshape(data.shape)
    if name == "sigma" and array.shape == (len(data),) * 2:
        raise pf.InputError("sigma is a square matrix. Pass a covariance as covariance=.")
    if (spread := spread_over(name, array, data.shape)) is None:
        raise data.unequal(name, array.shape)
    return spread


def spread_over(name: str, array: Array, shape: Shape) -> Array | None:
    """Values for each point, from those for each row or each column of a y with several axes."""
    own = array.shape
    if len(own) == 1:
        axes = [axis for axis, length in enumerate(shape) if length == own[0]]
        if len(axes) > 1 and np.any(array != array[0]):
            first, last = (_spelled(name, axis, len(shape)) for axis in (axes[0], axes[-1]))
            raise pf.InputError(
                f"y has shape {shape}, so {name} could run along more than one of its axes. Write "
                f"{first} or {last}."
            )
        own = tuple(own[0] if axes and axis == axes[0] else 1 for axis in range(len(shape)))
    fits = len(own) <= len(shape) and np.prod(own) == array.size
    if fits and all(a in (1, b) for a, b in zip(own[::-1], shape[::-1], strict=False)):
        return np.broadcast_to(array.reshape(own), shape).copy()
    return None


def _spelled(name: str, axis: int, count: int) -> str:
    """'sigma[:, None]', for an array that is to run along that one of `count` axes."""
    return f"{name}[{', '.join(':' if own == axis else 'None' for own in range(count))}]"
