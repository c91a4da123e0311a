"""Relatives of the gamma function."""

from typing import Any

import numpy as np
from scipy import special as sp

from ...untraceable import Untraceable
from ..arguments import as_array
from ..declare import add_derivatives, traces

add_derivatives(
    sp.poch, lambda f, z, m: f * (sp.psi(z + m) - sp.psi(z)), lambda f, z, m: f * sp.psi(z + m)
)


@traces("scipy.special.zeta")
def _zeta(x: Any, q: Any = None) -> Any:
    return sp._ufuncs._zeta(as_array(x), as_array(1 if q is None else q))


@traces("scipy.special.polygamma")
def _polygamma(n: Any, x: Any) -> Any:
    n, x = as_array(n), as_array(x)
    higher = (2 * (n % 2) - 1) * sp.gamma(n + 1) * _zeta(n + 1, x)
    return np.where(n == 0, sp.psi(x), higher)


@traces("scipy.special.factorial")
def _factorial(n: Any, exact: bool = False) -> Any:
    if exact:
        raise Untraceable("it takes the exact factorial of a parameter")
    n = as_array(n)
    return np.where(n < 0, 0, sp.gamma(n + 1))


@traces("scipy.special.comb")
def _comb(N: Any, k: Any) -> Any:
    n, k = as_array(N), as_array(k)
    ways = np.exp(-sp.betaln(k + 1, n - k + 1)) / (n + 1)
    return np.where((k <= n) & (k >= 0), ways, 0)
