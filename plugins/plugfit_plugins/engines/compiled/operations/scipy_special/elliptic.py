"""The complete elliptic integrals."""

from typing import Any

import numpy as np
from scipy import special as sp

from ..declare import add_derivatives

_SMALL = 0.03  # below it the closed derivatives cancel by two digits and more
_TERMS = 12  # of the series, whose rest is then below the last digit
# K = Σ c·mⁿ and E = Σ c·mⁿ/(1 - 2n), where c = π/2·(binom(2n, n)/4ⁿ)².
_N = np.arange(_TERMS, 0, -1)
_K_SLOPE = _N * np.pi / 2 * (sp.binom(2 * _N, _N) / 4.0**_N) ** 2
_E_SLOPE = _K_SLOPE / (1 - 2 * _N)


def _k_slope(k: Any, m: Any, complement: Any) -> Any:
    closed = (sp.ellipe(m) / complement - k) / (2 * m)
    return np.where(abs(m) < _SMALL, np.polyval(_K_SLOPE.tolist(), m), closed)


def _e_slope(e: Any, m: Any) -> Any:
    closed = (e - sp.ellipk(m)) / (2 * m)
    return np.where(abs(m) < _SMALL, np.polyval(_E_SLOPE.tolist(), m), closed)


add_derivatives(sp.ellipk, lambda f, m: _k_slope(f, m, 1 - m))
add_derivatives(sp.ellipkm1, lambda f, p: -_k_slope(f, 1 - p, p))
add_derivatives(sp.ellipe, _e_slope)
