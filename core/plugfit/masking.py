"""Points that are left out of the cost. The model still gets the whole of x."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .arrays import as_numbers, each_predictor, frozen, named_predictors
from .engine.jit import Ints
from .errors import InputError
from .rows import Shape, by_row, row_axis

_MOVE = 0.37  # of the way to a neighbouring x, for the test of a pointwise model
_UNMOVED = 1e-9  # of the curve's size


class Whole(NamedTuple):
    """All the rows that the user gave, of which only some count.

    Attributes:
        x: as the model gets it. Where it was missing, a neighbour's value stands in.
        edges: each bin's lower and upper edge, or None.
        shape: of the y that was given.
        rows: the places of those that count, in the flattened y.
        missing: in that shape, where x was missing; or None if it is complete.
    """

    x: Any
    edges: tuple[Any, Any] | None
    shape: Shape
    rows: Ints
    missing: Any = None

    def counted(self, array: Any) -> Any:
        """From a value for every row, those of the rows that count."""
        return array.reshape(-1)[self.rows]

    def spread(self, array: Any) -> Any:
        """From values for the rows that count, along a last axis: all the rows, with NaN."""
        leading = array.shape[:-1]
        whole = np.full((*leading, np.prod(self.shape)), np.nan, np.result_type(array, float))
        whole[..., self.rows] = array
        return whole.reshape(*leading, *self.shape)

    def x_with(self, moved: Any) -> Any:
        """The whole x, with other values for the rows that count."""
        own = self.x if self.edges is None else bin_centres(*self.edges)
        if getattr(own, "size", None) != np.prod(self.shape):
            raise InputError("With points left out, this needs x to be one array of y's shape.")
        source = np.full(own.size, -1)
        source[self.rows] = np.arange(len(self.rows))
        source = source.reshape(own.shape)
        return np.where(source >= 0, moved[source], own)


def whole_of(x: Any, edges: Any, shape: Shape, rows: Ints) -> Whole:
    missing = np.zeros(shape, bool)
    for name, array in named_predictors(x).items():
        if array.dtype.kind in "fc" and not np.isfinite(array).all():
            missing |= by_row(name, ~np.isfinite(array), shape)
    if not missing.any():
        return Whole(x, edges, shape, frozen(rows))
    filled = each_predictor(x, lambda array: frozen(with_gaps_filled(array, shape)))
    return Whole(filled, edges, shape, frozen(rows), frozen(missing))


def with_gaps_filled(array: Any, shape: Shape) -> Any:
    """A predictor in which each missing value is the last one before it, or else the first."""
    if array.dtype.kind not in "fc" or (is_there := np.isfinite(array)).all():
        return array
    axis = 0 if row_axis(array, shape) == 0 else -1
    places = np.where(is_there, np.indices(array.shape)[axis], -1)
    places = np.maximum.accumulate(places, axis=axis)
    first = is_there.argmax(axis=axis, keepdims=True)
    filled = np.take_along_axis(array, np.where(places < 0, first, places), axis)
    return np.where(np.isfinite(filled), filled, array.flat[is_there.argmax()])


def as_mask(mask: Any) -> Any:
    flags = np.ma.filled(mask, True) if np.ma.isMaskedArray(mask) else np.asarray(mask)
    if flags.dtype.kind != "b" and not (flags.dtype.kind in "iuf" and np.isin(flags, (0, 1)).all()):
        raise InputError("mask must be true or false for each point, and true to leave it out.")
    return flags.astype(bool, copy=False)


def as_ranges(ranges: Any) -> list[tuple[float, float]]:
    """A list of (low, high), from such a list or from one pair."""
    try:
        pairs = [ranges] if all(np.ndim(end) == 0 for end in ranges) else list(ranges)
        found = [(_end(low, -np.inf), _end(high, np.inf)) for low, high in pairs]
    except InputError:
        raise
    except (TypeError, ValueError):
        found = []
    if not found or not all(low <= high for low, high in found):
        raise InputError(
            f"ranges is {ranges!r:.200}. Give a list of (low, high) with low ≤ high, and None for "
            "an open end."
        )
    return found


def _end(value: Any, default: float) -> float:
    return default if value is None else float(as_numbers("ranges", np.array(value)))


def outside(ranges: list[tuple[float, float]], x: Any) -> Any:
    """Where x lies in none of the ranges, whose ends belong to them. A missing x is not judged."""
    return np.all([(x < low) | (x > high) for low, high in ranges], axis=0)


def bin_centres(lower: Any, upper: Any) -> Any:
    return (lower + upper) / 2


def one_predictor(x: Any) -> Any:
    first, *others = named_predictors(x).values() or [None]
    if first is None or others or first.dtype.kind not in "iuf":
        raise InputError("ranges needs x to be one real predictor. For others, give mask=.")
    return first


def require_pointwise(curve: Callable[[Any], Any], x: Any, shape: Shape, message: str) -> None:
    """Refuse a model whose value at one point changes when other points' x are moved."""
    before = curve(x)
    size = np.abs(before[np.isfinite(before)]).max(initial=0)
    for parity in 0, 1:
        is_moved = np.zeros(shape, bool)

        def move(array: Any, parity: int = parity, is_moved: Any = is_moved) -> Any:
            if array.dtype.kind not in "fc" or array.size < 2 or row_axis(array, shape) is None:
                return array
            axis = 0 if row_axis(array, shape) == 0 else -1
            if (length := array.shape[axis]) < 2:
                return array
            is_chosen = np.indices(array.shape)[axis] % 2 == parity
            neighbours = array.take(np.append(np.arange(1, length), length - 2), axis)
            is_moved |= by_row("x", is_chosen, shape)
            return np.where(is_chosen, array + _MOVE * (neighbours - array), array)

        after = curve(each_predictor(x, move))
        if np.any(np.abs(after - before)[~is_moved] > _UNMOVED * size):
            fault = (
                "the model's value at one point depends on the x of others, as in a convolution or "
                "x - x[0]"
            )
            raise InputError(message.format(fault))
