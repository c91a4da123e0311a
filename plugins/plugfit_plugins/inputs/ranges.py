"""The keyword `ranges`: the parts of x to keep."""

from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import as_numbers, bin_centres, named_predictors
from plugfit.kernels import Floats
from plugfit.protocols import Bools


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
