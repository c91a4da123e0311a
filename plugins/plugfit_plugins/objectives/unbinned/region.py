"""Where events were looked for, and the events as coordinates in that region.

Here points are an array with a row for each predictor, whatever form the model takes them in.
"""

import functools
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import each_predictor, named_predictors
from plugfit.kernels import Floats
from plugfit.protocols import Bools

Ranges = tuple[tuple[float, float], ...]  # sorted and disjoint: their union is meant
Region = tuple[Ranges, ...]  # one for each predictor

MOST_PREDICTORS = 3  # each takes the integration some twenty times as many nodes


def axes_of(x: Any) -> list[Any]:
    """The values of each predictor, from an array, a stack of rows, a tuple or a dict."""
    return list(x) if getattr(x, "ndim", 1) == 2 else [*named_predictors(x).values()]


def in_form_of(x: Any, points: Floats) -> Any:
    """Points in the form that x has, which is how the model takes them."""
    if isinstance(x, tuple | dict):
        rows = iter(points)
        return each_predictor(x, lambda _: next(rows))
    # In a stack of predictors, their axis comes after any that counts data sets.
    return np.ascontiguousarray(np.moveaxis(points, 0, -2)) if x.ndim == 2 else points[0]


def as_points(x: Any, like: Any) -> Floats:
    """From new x of any shape, in the form of `like` or as a dict, the points that it holds."""
    if isinstance(x, Mapping):
        x = [x[name] for name in like] if isinstance(like, dict) else as_points(x["x"], like)
    elif len(axes_of(like)) == 1 and not isinstance(x, tuple):
        x = [x]
    return np.array(np.broadcast_arrays(*x), float)


def region_of(data: pf.Data) -> Region:
    """The support, as a union of ranges for each predictor."""
    is_one = len(axes_of(data.x)) == 1
    entries = [data.support] if is_one else data.support
    return tuple(entry if isinstance(entry[0], tuple | list) else (entry,) for entry in entries)


def is_within(ranges: Ranges, x: Floats) -> Bools:
    """Whether each x lies in one of the ranges, whose ends belong to them."""
    return functools.reduce(operator.or_, [(low <= x) & (x <= high) for low, high in ranges])


def checked_region(data: pf.Data) -> Region:
    """Raises InputError unless x holds real events that all lie in the support."""
    axes = axes_of(data.x)
    if not all(axis.shape == data.shape and axis.dtype == float for axis in axes):
        raise pf.InputError(
            "For an unbinned fit, x must be one array of real events, or a tuple of such arrays."
        )
    if len(axes) > MOST_PREDICTORS:
        raise pf.InputError(
            f"An unbinned fit can normalise a density of up to {MOST_PREDICTORS} predictors, and x "
            f"has {len(axes)}. Give those that the density is only conditional on as columns=."
        )
    region = region_of(data)
    names = [*named_predictors(data.x)]
    names = names if len(names) == len(axes) else [f"x[{place}]" for place in range(len(axes))]
    for name, axis, ranges in zip(names, axes, region, strict=True):
        if not (inside := is_within(ranges, axis)).all():
            shown = " and ".join(f"({low:g}, {high:g})" for low, high in ranges)
            hint = (
                "" if data.sigma_x is None else " With sigma_x it is the range of the measured x."
            )
            raise pf.InputError(
                f"{name} is outside the support {shown} in {pf.rows_where(~inside)}. "
                f"Drop those events, or widen the support.{hint}"
            )
    return region
