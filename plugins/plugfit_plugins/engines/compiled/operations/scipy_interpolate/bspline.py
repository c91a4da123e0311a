"""Calls of a `BSpline`."""

import math
from typing import Any

import numpy as np
from scipy import interpolate

from ..arguments import as_array
from ..declare import traces
from .pieces import at_axis, piecewise


@traces("scipy.interpolate.BSpline.__call__")
def call_bspline(spline: Any, x: Any, nu: int = 0, extrapolate: Any = None) -> Any:
    """At an x that depends on parameters. Each piece is the Taylor series at its left end."""
    x, extrapolate = as_array(x), spline.extrapolate if extrapolate is None else extrapolate
    knots, k = spline.t, spline.k
    breaks = np.unique(knots[k : len(knots) - k])
    upright = interpolate.BSpline.construct_fast(knots, spline.c, k)
    powers = range(max(k - nu, 0), -1, -1)
    coefficients = np.array([upright(breaks[:-1], nu + p) / math.factorial(p) for p in powers])
    return at_axis(piecewise(x, breaks, coefficients, extrapolate), x, spline.axis)
