"""Splines whose values depend on parameters, and which are linear in those values.

SciPy interpolates the identity matrix in their place. That gives a curve for each value, and the
spline is the sum of those curves, weighted by the values.
"""

from typing import Any

import numpy as np
from scipy import interpolate

from ...tracing.library_calls import holds_variable
from ...tracing.recorder import Array
from ...tracing.rows import Row, lifted
from ...tracing.standin import values_of
from ...untraceable import Untraceable
from ..arguments import as_array
from ..declare import traces
from .bspline import call_bspline
from .ppoly import call_ppoly

# The curves cost the square of their number. For more, the Python engine has finished its fit
# before they are made.
_MOST_VALUES = 256


def constant(item: Any) -> Array:
    """Knots, as a plain array."""
    if holds_variable(array := as_array(item)):
        raise Untraceable("it makes a spline whose knots depend on parameters")
    return np.asarray(values_of(array))


def identity_for(values: Any) -> Array:
    """What is interpolated in place of these values."""
    if values.ndim != 1 or len(values) > _MOST_VALUES:
        raise Untraceable(f"it makes a spline of fitted values of shape {values.shape}")
    return np.eye(len(values))


class LinearSpline:
    """`basis` is a `PPoly` or `BSpline` that has a curve for each of the `values`."""

    def __init__(self, basis: Any, values: Any) -> None:
        self.basis, self.values = basis, values

    def __call__(self, x: Any, nu: int = 0, extrapolate: Any = None) -> Any:
        """As SciPy's."""
        if type(x) is Row:
            return lifted(self.__call__, (x, nu, extrapolate), {})
        if not holds_variable(x := as_array(x)):
            return self._weighted(self.basis(values_of(x), nu, extrapolate))
        call = call_bspline if isinstance(self.basis, interpolate.BSpline) else call_ppoly
        return np.sum(call(self.basis, x, nu, extrapolate) * self.values, -1)

    def _weighted(self, curves: Array) -> Any:
        if curves.ndim <= 2:
            return curves @ self.values
        return (curves.reshape(-1, len(self.values)) @ self.values).reshape(curves.shape[:-1])

    def derivative(self, nu: int = 1) -> "LinearSpline":
        """As SciPy's."""
        return LinearSpline(self.basis.derivative(nu), self.values)

    def antiderivative(self, nu: int = 1) -> "LinearSpline":
        """As SciPy's."""
        return LinearSpline(self.basis.antiderivative(nu), self.values)

    def integrate(self, a: float, b: float, extrapolate: Any = None) -> Any:
        """As SciPy's, between constant limits."""
        return self._weighted(self.basis.integrate(float(a), float(b), extrapolate))


def _with_ends(y: Any, bc_type: Any) -> tuple[Array, Any]:
    """The identity and the conditions at the ends, for every curve."""
    identity = identity_for(y)
    if isinstance(bc_type, str) or bc_type is None:
        if bc_type == "periodic":  # the last value has to be the first
            identity[-1] = identity[0]
        return identity, bc_type
    return identity, tuple(_for_every_curve(end, len(y)) for end in bc_type)


def _for_every_curve(end: Any, count: int) -> Any:
    """An end's condition: a name, a pair of an order and a derivative, or a list of such pairs."""
    if isinstance(end, str) or end is None:
        return end
    if not np.isscalar(end[0]):
        return [_for_every_curve(pair, count) for pair in end]
    order, derivative = end
    if holds_variable(derivative) or derivative != 0:
        raise Untraceable("it gives a spline of fitted values a derivative at its end")
    return order, np.zeros(count)


@traces("scipy.interpolate.CubicSpline")
def _cubic(x: Any, y: Any, axis: int = 0, bc_type: Any = "not-a-knot", **options: Any) -> Any:
    x, y = constant(x), as_array(y)
    identity, ends = _with_ends(y, bc_type)
    return LinearSpline(interpolate.CubicSpline(x, identity, axis=0, bc_type=ends, **options), y)


@traces("scipy.interpolate.make_interp_spline")
def through_points(
    x: Any, y: Any, k: int = 3, t: Any = None, bc_type: Any = None, **_: Any
) -> LinearSpline:
    """`make_interp_spline`."""
    x, y, t = constant(x), as_array(y), None if t is None else constant(t)
    identity, ends = _with_ends(y, bc_type)
    return LinearSpline(interpolate.make_interp_spline(x, identity, k, t, ends), y)


@traces("scipy.interpolate.BSpline")
def _bspline(t: Any, c: Any, k: int, extrapolate: Any = True, axis: int = 0) -> Any:
    t, c = constant(t), as_array(c)
    return LinearSpline(interpolate.BSpline(t, identity_for(c), k, extrapolate), c)


@traces("scipy.interpolate.PchipInterpolator", "scipy.interpolate.Akima1DInterpolator")
def _not_linear(*_: Any, **__: Any) -> Any:
    raise Untraceable("it passes a parameter to a spline that is not linear in its values")
