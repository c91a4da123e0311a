"""`np.gradient`."""

import functools
from typing import Any

import numpy as np

from ...tracing.standin import on_values, values_of
from ..arguments import as_stand_ins, is_data
from ..declare import traces
from ..linear_maps import banded_along


@traces("numpy.gradient")
def _gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    if is_data(f, *spacings):
        return on_values(np.gradient, (f, *spacings), {"axis": axis, "edge_order": edge_order})
    (f,) = as_stand_ins(f)
    axes = range(f.ndim) if axis is None else np.atleast_1d(axis).tolist()
    spacings = spacings if len(spacings) == len(axes) else (*spacings, 1.0)[:1] * len(axes)
    slopes = []
    for own_axis, spacing in zip(axes, spacings, strict=True):
        scale, places = (1.0, [values_of(spacing)]) if np.ndim(spacing) else (spacing, [])
        function = functools.partial(_along_last_axis, places, edge_order)
        slopes.append(banded_along(function, 1, f, own_axis) / scale)
    return tuple(slopes) if len(slopes) > 1 else slopes[0]


def _along_last_axis(places: list[Any], edge_order: Any, array: Any) -> Any:
    return np.gradient(array, *places, axis=-1, edge_order=edge_order)
