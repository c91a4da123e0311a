"""Where the rows of the data lie in each column, and which of them are unfit to use."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import InputError, rows_where
from ..kernels import Ints
from ..protocols import Array, Bools
from .arrays import are_sound, mask_of

Shape = tuple[int, ...]  # of y, whose elements are the rows

_RULES: dict[str, tuple[Any, str]] = {
    "sigma": (
        lambda v: v > 0,
        "is zero or negative in {}. Give each point a positive standard deviation",
    ),
    "sigma_x": (
        lambda v: v >= 0,
        "is negative in {}. Give standard deviations, or 0 for an exact x",
    ),
    "rho": (lambda v: abs(v) <= 1, "is outside [-1, 1] in {}. Give correlation coefficients"),
}


def row_axis(array: Array, shape: Shape) -> int | None:
    """Where the rows lie in a predictor: -1 at its end (or all through), 0 at its start."""
    own = array.shape
    tail = own[-len(shape) :]
    if own == (math.prod(shape),) or tail == shape:
        return -1
    if own[: len(shape)] == shape:
        return 0
    if len(shape) > 1 and all(a in (1, b) for a, b in zip(tail[::-1], shape[::-1], strict=False)):
        return -1
    return 0 if own and own == shape[: len(own)] else None  # one x for several quantities


def _rows_last(name: str, array: Array, shape: Shape) -> Array:
    """A predictor with all its rows along one last axis."""
    axis, dims, count = row_axis(array, shape), len(shape), math.prod(shape)
    if axis is None:
        raise InputError(f"Rows cannot be dropped: {name} does not have one value for each.")
    if axis == 0 and array.ndim < dims:
        return np.repeat(array.ravel(), count // array.size)
    if axis == 0:
        return np.moveaxis(array.reshape(count, *array.shape[dims:]), 0, -1)
    if array.shape == (count,):
        return array
    leading = array.shape[:-dims]
    return np.broadcast_to(array, leading + shape).reshape(*leading, -1)


def take_rows(array: Array, shape: Shape, rows: Ints) -> Array:
    """A predictor's values for these rows; all of it, if it has none for each row."""
    if not array.ndim or row_axis(array, shape) is None:
        return array
    taken = _rows_last("x", array, shape)[..., rows]
    return np.ascontiguousarray(np.moveaxis(taken, -1, 0) if row_axis(array, shape) == 0 else taken)


def by_row(name: str, flags: Any, shape: Shape) -> Any:
    """From flags for a column's values: in y's shape, the rows that have any."""
    if len(shape) == 2 and flags.shape == (shape[0],) == (shape[1],):
        raise InputError(
            f"y is square, so {name} could run along either of its axes. Leave the points out by "
            "mask=, in y's shape."
        )
    return _rows_last(name, flags, shape).reshape(-1, *shape).any(axis=0)


def rows_to_drop(
    columns: Mapping[str, Any], originals: Mapping[str, Any], left_out: Bools, omit: bool
) -> Bools:
    """Flags for the rows `left_out`, the masked ones and, if `omit`, those that are not finite.
    Refuses other faults.

    `originals` are the columns as the user gave them, masks and all.
    """
    drop, shape, unfinite = left_out.copy(), left_out.shape, {}
    for name, array in columns.items():
        if array.dtype.kind in "fc" and not are_sound(array.ravel().view(float)[None]):
            bad = ~np.isfinite(array)
            if not array.ndim or row_axis(array, shape) is None:
                raise InputError(f"{name} is NaN or infinite in {rows_where(bad)}.")
            unfinite[name] = by_row(name, bad, shape)
            if omit:
                drop |= unfinite[name]
            elif (mask := mask_of(originals.get(name))) is not None:
                is_whole = mask.size == array.size
                mask = mask.reshape(array.shape) if is_whole else spread_over(name, mask, shape)
                drop |= by_row(name, mask, shape)
    for name, bad in unfinite.items():
        if np.any(bad & ~drop):
            raise InputError(
                f"{name} is NaN or infinite in {rows_where(bad & ~drop)}. "
                'Correct the values, or pass nan_policy="omit" to leave those rows out.'
            )
    for name, (is_valid, fault) in _RULES.items():
        if name in columns and np.any(bad := ~(is_valid(columns[name]) | drop)):
            raise InputError(f"{name} {fault.format(rows_where(bad))}.")
    if drop.all():
        raise InputError("No rows are left: each is masked, outside the ranges or not finite.")
    return drop


def spread_over(name: str, array: Array, shape: Shape) -> Array | None:
    """Values for each point, from those for each row or each column of a y with several axes."""
    own = array.shape
    if len(own) == 1:
        axes = [axis for axis, length in enumerate(shape) if length == own[0]]
        if len(axes) > 1 and np.any(array != array[0]):
            first, last = (_spelled(name, axis, len(shape)) for axis in (axes[0], axes[-1]))
            raise InputError(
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
