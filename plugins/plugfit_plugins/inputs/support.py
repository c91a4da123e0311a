"""The keyword `support`: where events were looked for."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import named_predictors

Pair = tuple[float, float]


def as_support(support: Any, x: Any) -> Any:
    """`Data.support`: one (low, high), or the sorted and disjoint ranges of a union.

    For several predictors it is a tuple with one of either for each.
    """
    is_stack = type(x) is np.ndarray and x.ndim == 2
    count = len(x) if is_stack else len(named_predictors(x))
    entries = support
    if isinstance(support, Mapping) and isinstance(x, Mapping) and support.keys() == x.keys():
        entries = [support[name] for name in x]
    try:
        if count <= 1:
            return _union(entries)
        if len(entries) == count:
            return tuple(map(_union, entries))
    except (TypeError, ValueError):
        pass
    if is_stack and count > x.shape[1] > 1:
        raise pf.InputError(
            f"x has shape {x.shape}, which is {count} predictors. If each row is an event, "
            "give x.T."
        )
    wanted = "or a list of such ranges" if count <= 1 else f"for each of the {count} predictors"
    raise pf.InputError(f"support is {support!r:.200}. Give (low, high) with low < high, {wanted}.")


def within(support: Any, ranges: list[Pair]) -> Any:
    """The part of one predictor's support, or of the whole line, that lies in the ranges."""
    own = np.reshape(support or (-math.inf, math.inf), (-1, 2)).tolist()
    overlaps = [(max(a, low), min(b, high)) for a, b in own for low, high in ranges]
    if not (overlaps := [(low, high) for low, high in overlaps if low < high]):
        raise pf.InputError("ranges leaves nothing of the support. Give ranges that overlap it.")
    return _union(overlaps)


def _union(ranges: Any) -> Pair | tuple[Pair, ...]:
    """Ranges that touch or overlap become one."""
    is_one = all(np.ndim(end) == 0 for end in ranges)
    merged, *others = sorted(map(_pair, [ranges] if is_one else ranges))
    found = [merged]
    for low, high in others:
        if low <= found[-1][1]:
            found[-1] = (found[-1][0], max(high, found[-1][1]))
        else:
            found.append((low, high))
    return found[0] if len(found) == 1 else tuple(found)


def _pair(ends: Any) -> Pair:
    low, high = ends
    low = -math.inf if low is None else float(low)
    high = math.inf if high is None else float(high)
    if not low < high:
        raise ValueError("the range is empty")
    return low, high
