"""Points that are left out of the cost. The model still gets the whole of x."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..kernels import Ints
from ..protocols import Array, Bools
from .arrays import each_predictor, frozen, named_predictors
from .rows import Shape, by_row, row_axis

Edges = tuple[Any, Any]  # each bin's lower and upper edge: arrays, or tuples with one for each axis


class Whole(NamedTuple):
    """All the rows that the user gave, of which only some count.

    Attributes:
        x: as the model gets it. Where it was missing, a neighbour's value stands in.
        edges: each bin's lower and upper edge, or None.
        shape: of the y that was given.
        rows: the places of those that count, in the flattened y.
        missing: in that shape, where x was missing; or None if it is complete.
        measured: y and its errors by name, in that shape, for a plot; or None if they are gone.
        columns: the user's, in that shape, with gaps filled like those of x.
    """

    x: Any
    edges: Edges | None
    shape: Shape
    rows: Ints
    missing: Bools | None = None
    measured: dict[str, Array] | None = None
    columns: Mapping[str, Array] = {}

    def counted(self, array: Any) -> Any:
        """From a value for every row, those of the rows that count."""
        return array.reshape(-1)[self.rows]

    def spread(self, array: Array) -> Array:
        """From values for the rows that count, along a last axis: all the rows, with NaN."""
        leading = array.shape[:-1]
        whole = np.full((*leading, np.prod(self.shape)), np.nan, np.result_type(array, float))
        whole[..., self.rows] = array
        return whole.reshape(*leading, *self.shape)

    def x_with(self, moved: Any) -> Any:
        """The whole x, with other values for the rows that count."""
        own = self.x if self.edges is None else bin_centres(*self.edges)
        if not isinstance(own, np.ndarray) or own.size != np.prod(self.shape):
            raise InputError("With points left out, this needs x to be one array of y's shape.")
        source = np.full(own.size, -1)
        source[self.rows] = np.arange(len(self.rows))
        places = source.reshape(own.shape)
        return np.where(places >= 0, moved[places], own)


def whole_of(x: Any, edges: Edges | None, shape: Shape, rows: Ints, columns: Any) -> Whole:
    """The record for data of which only these rows count."""
    missing, columns = np.zeros(shape, bool), dict(columns)
    for name, array in [*named_predictors(x).items(), *columns.items()]:
        if array.dtype.kind in "fc" and not np.isfinite(array).all():
            missing |= by_row(name, ~np.isfinite(array), shape)
    if not missing.any():
        return Whole(x, edges, shape, frozen(rows), columns=columns)
    x, columns = (
        each_predictor(own, lambda array: frozen(with_gaps_filled(array, shape)))
        for own in (x, columns)
    )
    return Whole(x, edges, shape, frozen(rows), frozen(missing), columns=columns)


def with_gaps_filled(array: Array, shape: Shape) -> Array:
    """A predictor in which each missing value is the last one before it, or else the first."""
    if array.dtype.kind not in "fc" or (is_there := np.isfinite(array)).all():
        return array
    axis = 0 if row_axis(array, shape) == 0 else -1
    places = np.where(is_there, np.indices(array.shape)[axis], -1)
    places = np.maximum.accumulate(places, axis=axis)
    first = is_there.argmax(axis=axis, keepdims=True)
    filled = np.take_along_axis(array, np.where(places < 0, first, places), axis)
    return np.where(np.isfinite(filled), filled, array.flat[is_there.argmax()])


def as_mask(mask: Any) -> Bools:
    """The user's mask, checked. An entry that is itself masked is true."""
    flags = np.ma.filled(mask, True) if np.ma.isMaskedArray(mask) else np.asarray(mask)
    if flags.dtype.kind != "b" and not (flags.dtype.kind in "iuf" and np.isin(flags, (0, 1)).all()):
        raise InputError("mask must be true or false for each point, and true to leave it out.")
    return flags.astype(bool, copy=False)


def bin_centres(lower: Any, upper: Any) -> Any:
    """The middle of each bin; a tuple for a histogram with several axes."""
    return tuple(map(bin_centres, lower, upper)) if type(lower) is tuple else (lower + upper) / 2
