"""Scaled and spherical Bessel functions of a constant order."""

import math
from typing import Any

import numpy as np
from scipy import special as sp

from ...tracing.library_calls import holds_variable
from ...tracing.standin import values_of
from ...untraceable import Untraceable
from ..arguments import as_array
from ..declare import add_derivatives, traces

_HIGHEST_ORDER = 12  # above it the series for j cancels by more than three digits
_TERMS_AT_ORDER_0 = 10  # for the last digit at z = 1; each order takes z further, and two more

add_derivatives(sp.k0e, lambda f, a: f - sp.k1e(a))
add_derivatives(sp.k1e, lambda f, a: f - sp.k0e(a) - f / a)
add_derivatives(sp.kve, None, lambda f, v, a: f - 0.5 * (sp.kve(v - 1, a) + sp.kve(v + 1, a)))
add_derivatives(
    sp.ive,
    None,
    lambda f, v, a: 0.5 * (sp.ive(v - 1, a) + sp.ive(v + 1, a)) - np.where(a < 0, -f, f),
)


def _raised(n: int, z: Any, before: Any, first: Any) -> Any:
    """Order n from the orders -1 and 0, by the recurrence that both kinds share."""
    for order in range(n):
        before, first = first, (2 * order + 1) * first / z - before
    return first


def _j(n: int, z: Any) -> Any:
    """The recurrence is unstable where z is below the order, and there the series is short."""
    square, series = z**2, 1.0
    for term in range(_TERMS_AT_ORDER_0 + 2 * n, 0, -1):
        series = 1 - series * square * (1 / (2 * term * (2 * (n + term) + 1)))
    series = series * z**n / math.prod(range(1, 2 * n + 2, 2))
    return np.where(abs(z) < n + 1, series, _raised(n, z, np.cos(z) / z, np.sin(z) / z))


def _y(n: int, z: Any) -> Any:
    return _raised(n, z, np.sin(z) / z, -np.cos(z) / z)


def _spherical(function: Any, n: Any, z: Any, derivative: bool) -> Any:
    if holds_variable(n) or np.ndim(n) or not 0 <= values_of(n) <= _HIGHEST_ORDER:
        raise Untraceable(f"its spherical Bessel order is not one number up to {_HIGHEST_ORDER}")
    n, z = int(n), as_array(z)
    if not derivative:
        return function(n, z)
    lower = n * function(n - 1, z) if n else 0
    return (lower - (n + 1) * function(n + 1, z)) / (2 * n + 1)


@traces("scipy.special.spherical_jn")
def _spherical_jn(n: Any, z: Any, derivative: bool = False) -> Any:
    return _spherical(_j, n, z, derivative)


@traces("scipy.special.spherical_yn")
def _spherical_yn(n: Any, z: Any, derivative: bool = False) -> Any:
    return _spherical(_y, n, z, derivative)
