"""Where the rows of the data lie in each column, and what the columns are called."""

import math
from typing import Any

import numpy as np

from ..errors import InputError
from ..kernels import Ints
from ..protocols import Array

Shape = tuple[int, ...]  # of y, whose elements are the rows

PER_ROW = ("y", "sigma", "sigma_x", "rho", "weights", "variances", "trials", "censored")
DERIVED = "derived_"  # begins the key of an array that an objective has added to its data
_COLUMN = "columns['"


def column_key(name: str) -> str:
    """What one of the user's `columns` is called among the other inputs, and in messages."""
    return f"{_COLUMN}{name}']"


def user_columns(inputs: dict[str, Any]) -> dict[str, Any]:
    """Those of the inputs that have such a key, by the user's names."""
    return {k[len(_COLUMN) : -2]: v for k, v in inputs.items() if k.startswith(_COLUMN)}


def per_row_of(inputs: dict[str, Any]) -> dict[str, Any]:
    """Those of the inputs, beside x, that were given and have a value for each row."""
    named = {name: inputs[name] for name in PER_ROW if inputs.get(name) is not None}
    return named | {k: value for k, value in inputs.items() if k.startswith((_COLUMN, DERIVED))}


def batch_key(name: str) -> str:
    """An input's key in a batch, where "weights" says how often each row counts."""
    return "event_weights" if name == "weights" else name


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
