"""Calls of `PPoly` and `BPoly`, and so of the cubic, PCHIP and Akima splines."""

from typing import Any

from scipy import interpolate

from ..arguments import as_array
from ..declare import traces
from .pieces import at_axis, piecewise


@traces("scipy.interpolate.PPoly.__call__", "scipy.interpolate.BPoly.__call__")
def call_ppoly(spline: Any, x: Any, nu: int = 0, extrapolate: Any = None) -> Any:
    """At an x that depends on parameters."""
    x, extrapolate = as_array(x), spline.extrapolate if extrapolate is None else extrapolate
    if isinstance(spline, interpolate.BPoly):
        spline = interpolate.PPoly.from_bernstein_basis(spline)
    spline = spline.derivative(nu) if nu else spline
    return at_axis(piecewise(x, spline.x, spline.c, extrapolate), x, spline.axis)
