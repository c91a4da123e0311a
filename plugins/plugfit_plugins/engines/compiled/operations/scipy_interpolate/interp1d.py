"""`interp1d`: called at an x that depends on parameters, or made from a table that does."""

import functools
from typing import Any

import numpy as np
from scipy import interpolate

from ...nodes import PLACEHOLDER, read_by
from ...tracing.library_calls import holds_variable
from ...tracing.standin import values_of
from ...untraceable import Untraceable
from ..arguments import as_array
from ..declare import traces
from .bspline import call_bspline
from .linear import through_points
from .pieces import at_axis, filled, piecewise

_DEGREES = {"zero": 0, "slinear": 1, "quadratic": 2, "cubic": 3}
_STEPPING = ("previous", "next", "nearest")


def _is_a_solvers(x: Any) -> bool:
    """Whether it comes from a solver, as an ODE's time does. That takes care of the jumps."""
    nodes = x.recorder.nodes
    return any(nodes[node][0] is PLACEHOLDER for node in read_by(nodes, [x.node]))


def _beyond_ends(y: Any, x: Any, knots: Any, bounds_error: Any, fill_value: Any) -> Any:
    if isinstance(fill_value, str):  # "extrapolate"
        return y
    if bounds_error or bounds_error is None:
        fill_value = np.nan  # from which a fit takes a shorter step
    is_pair = isinstance(fill_value, tuple) and len(fill_value) == 2
    below, above = map(as_array, fill_value if is_pair else (fill_value, fill_value))
    return filled(y, x, knots[0], knots[-1], below, above)


# The interpolating polynomials inherit this method too.
@traces("scipy.interpolate.interp1d.__call__")
def _call(table: Any, x: Any) -> Any:
    if not isinstance(table, interpolate.interp1d):
        raise Untraceable(f"it passes a parameter to a {type(table).__name__}")
    x, knots, values = as_array(x), 1.0 * table.x, np.moveaxis(table.y, table.axis, 0)
    if table._kind == "linear":
        slopes = (np.diff(values, axis=0).T / np.diff(knots)).T
        y = piecewise(x, knots, np.array([slopes, values[:-1]]))
    elif table._kind == "spline":
        t, c, k = table._spline.tck
        y = call_bspline(interpolate.BSpline(t, c.reshape(-1, *values.shape[1:]), k), x)
    elif table._kind in _STEPPING and values.ndim == 1 and _is_a_solvers(x):
        edges = {"previous": knots[1:], "next": knots[:-1], "nearest": (knots[1:] + knots[:-1]) / 2}
        y = x.recorder.take(np.floor(x.recorder.stairs(x, edges[table._kind])), 1.0 * values)
    else:
        raise Untraceable(f"it looks up the {table._kind} entry to a parameter, which has no slope")
    return at_axis(_beyond_ends(y, x, knots, table.bounds_error, table.fill_value), x, table.axis)


def _broken_line(knots: Any, values: Any, extrapolates: bool, x: Any) -> Any:
    if holds_variable(x) and holds_variable(values):
        return through_points(knots, values, 1)(x)
    y = np.interp(x, knots, values)
    if extrapolates:
        for end, inner, clip in (0, 1, np.minimum), (-1, -2, np.maximum):
            slope = (values[end] - values[inner]) / (knots[end] - knots[inner])
            y = y + slope * clip(x - knots[end], 0)
    return y


@traces("scipy.interpolate.interp1d")
def _interp1d(
    x: Any,
    y: Any,
    kind: str | int = "linear",
    axis: int = -1,
    copy: bool = True,
    bounds_error: bool | None = None,
    fill_value: Any = np.nan,
    assume_sorted: bool = False,
) -> Any:
    knots, values = as_array(x), as_array(y)
    if not holds_variable(knots):
        knots = values_of(knots)
        if np.any(knots[1:] < knots[:-1]):
            order = np.argsort(knots, kind="stable")
            knots, values = knots[order], values[order]
    if values.ndim != 1 or not (kind == "linear" or kind in _DEGREES or isinstance(kind, int)):
        raise Untraceable(f"it makes a {kind} interp1d of fitted values of shape {values.shape}")
    curve: Any = functools.partial(_broken_line, knots, values, isinstance(fill_value, str))
    if kind != "linear":
        curve = through_points(knots, values, kind if isinstance(kind, int) else _DEGREES[kind])

    def call(x: Any) -> Any:
        x = as_array(x)
        return _beyond_ends(curve(x), x, knots, bounds_error, fill_value)

    return call
