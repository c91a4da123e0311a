"""FITPACK's splines: `splrep` and `splev`, and `UnivariateSpline` with its subclasses."""

import functools
from typing import Any

import numpy as np
from scipy import interpolate

from ...tracing.library_calls import holds_variable
from ...untraceable import Untraceable
from ..arguments import as_array
from ..declare import traces
from .bspline import call_bspline
from .linear import LinearSpline, constant, identity_for
from .pieces import filled

_MODES = ("extrapolate", "zeros", "raise", "const")  # in the order of their numbers


def _beyond_ends(spline: Any, knots: Any, k: int, x: Any, nu: int, ext: Any) -> Any:
    """Call the spline, and do outside its knots what `ext` asks for."""
    x, mode = as_array(x), ext if ext in _MODES else _MODES[ext]
    low, high = knots[k], knots[-k - 1]
    if mode == "const" and not nu:  # FITPACK extrapolates a derivative all the same
        return spline(np.clip(x, low, high), nu)
    if mode in ("zeros", "raise"):
        fill = 0.0 if mode == "zeros" else np.nan  # from which a fit takes a shorter step
        return filled(spline(x, nu), x, low, high, fill, fill)
    return spline(x, nu)


@traces("scipy.interpolate.splev")
def _splev(x: Any, tck: Any, der: int = 0, ext: Any = 0) -> Any:
    knots, coefficients, k = tck.tck if isinstance(tck, interpolate.BSpline) else tck
    knots, coefficients = constant(knots), as_array(coefficients)
    if coefficients.ndim > 1:  # a parametric curve
        return [_splev(x, (knots, row, k), der, ext) for row in coefficients]
    coefficients = coefficients[: len(knots) - k - 1]
    if holds_variable(coefficients):
        basis = interpolate.BSpline(knots, identity_for(coefficients), k)
        return _beyond_ends(LinearSpline(basis, coefficients), knots, k, x, der, ext)
    spline = interpolate.BSpline.construct_fast(knots, constant(coefficients), k)
    return _beyond_ends(functools.partial(call_bspline, spline), knots, k, x, der, ext)


@traces("scipy.interpolate.UnivariateSpline.__call__")
def _call_univariate(spline: Any, x: Any, nu: int = 0, ext: Any = None) -> Any:
    return _splev(x, spline._eval_args, nu, spline.ext if ext is None else ext)


def _through_points(x: Any, y: Any, k: int, s: Any) -> LinearSpline:
    if s != 0:  # its knots are then chosen by the values
        raise Untraceable("it smooths values that depend on parameters with a spline")
    x, y = constant(x), as_array(y)
    knots = interpolate.splrep(x, np.zeros(len(x)), k=k, s=0)[0]
    return LinearSpline(interpolate.make_interp_spline(x, identity_for(y), k, knots), y)


@traces("scipy.interpolate.splrep")
def _splrep(x: Any, y: Any, *, k: int = 3, s: Any = None) -> Any:
    spline = _through_points(x, y, k, s or 0)
    return spline.basis.t, np.pad(spline.basis.c, ((0, k + 1), (0, 0))) @ spline.values, k


@traces("scipy.interpolate.UnivariateSpline")
def _univariate(x: Any, y: Any, *, k: int = 3, s: Any = None, ext: Any = 0) -> Any:
    spline = _through_points(x, y, k, s)
    return lambda x, nu=0, ext=ext: _beyond_ends(spline, spline.basis.t, k, x, nu, ext)


traces("scipy.interpolate.InterpolatedUnivariateSpline")(functools.partial(_univariate, s=0))
