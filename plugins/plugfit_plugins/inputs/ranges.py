"""The keywords `mask` and `ranges`: the rows to leave out, and the parts of x to keep."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import (
    as_mask,
    as_numbers,
    bin_centres,
    by_row,
    each_predictor,
    named_predictors,
    row_axis,
    take_rows,
)
from plugfit.kernels import Floats
from plugfit.protocols import Bools

from .spreading import for_each_row
from .support import as_support, within


def left_out_rows(data: pf.Data, given: Mapping[str, Any]) -> tuple[Bools, dict[str, Any]]:
    """Flags for the rows of new data that the user leaves out; and any `support` and `masked_x`.

    Events outside the ranges might as well not have been looked for, so those narrow the support.
    """
    x, shape, ranges, are_events = data.x, data.shape, given["ranges"], data.y is None
    mask = None if given["mask"] is None else for_each_row(data, "mask", as_mask(given["mask"]))
    found = {} if given["support"] is None else {"support": as_support(given["support"], x)}
    is_outside = np.zeros(shape, bool)
    if ranges is not None:
        has_one_predictor = type(x) is np.ndarray and x.shape == shape
        flags = outside_ranges(ranges, x, shape[-1], are_events and not has_one_predictor)
        if flags.size > len(data) or row_axis(flags, shape) is None:
            raise pf.InputError("ranges needs one x for each point. Give mask= instead.")
        is_outside = by_row("x", flags, shape)
        if are_events:
            found["support"] = within(found.get("support"), _as_pairs(ranges))
    is_masked = np.zeros(shape, bool) if mask is None else mask != 0
    if are_events:
        found |= _masked_events(data, given["x"], is_masked, is_outside)
    return is_masked | is_outside, found


def _masked_events(data: pf.Data, x: Any, mask: Bools, is_outside: Bools) -> dict[str, Any]:
    """The field `masked_x`, if there are any. In `data`, what a masked array hides is NaN."""
    hidden = {
        name: own
        for name, own in named_predictors(x).items()
        if np.ma.is_masked(own) and own.shape == data.shape and own.dtype.kind in "iuf"
    }
    for own in hidden.values():
        mask = mask | own.mask
    if not len(rows := np.flatnonzero(mask & ~is_outside)):
        return {}
    axes = (np.ma.getdata(hidden.get(n, own)) for n, own in named_predictors(data.x).items())
    return {"masked_x": each_predictor(data.x, lambda _: take_rows(next(axes), data.shape, rows))}


def outside_ranges(ranges: Any, x: Any, count: int, are_events: bool) -> Bools:
    """Where x lies in none of the ranges, whose ends belong to them. A missing x is not judged.

    An x that is one longer than the `count` of points holds bin edges; then their centres decide.
    """
    if are_events:
        raise pf.InputError("For events, give those in the range, and that range as support=.")
    pairs, x = _as_pairs(ranges), np.ma.getdata(_one_predictor(x))
    if x.shape == (count + 1,):
        x = bin_centres(x[:-1], x[1:])
    return np.all([(x < low) | (x > high) for low, high in pairs], axis=0)


def _as_pairs(ranges: Any) -> list[tuple[float, float]]:
    """A list of (low, high), from such a list or from one pair."""
    try:
        pairs = [ranges] if all(np.ndim(end) == 0 for end in ranges) else list(ranges)
        found = [(_end(low, -np.inf), _end(high, np.inf)) for low, high in pairs]
    except pf.InputError:
        raise
    except (TypeError, ValueError):
        found = []
    if not found or not all(low <= high for low, high in found):
        raise pf.InputError(
            f"ranges is {ranges!r:.200}. Give a list of (low, high) with low ≤ high, and None for "
            "an open end."
        )
    return found


def _end(value: Any, default: float) -> float:
    return default if value is None else float(as_numbers("ranges", np.array(value)))


def _one_predictor(x: Any) -> Floats:
    """The array that `ranges` refer to."""
    first, *others = named_predictors(x).values() or [None]
    if first is None or others or first.dtype.kind not in "iuf":
        raise pf.InputError("ranges needs x to be one real predictor. For others, give mask=.")
    return first
