"""The skew normal distribution."""

import math
from typing import Any

import numpy as np
from scipy import special as sp

from .family import family
from .whole_line import LOG_ROOT_2PI

# Beyond this value of -a·z, Owen's formula loses more digits by cancelling than the twelve points
# of the quadrature do. Each is right to about eleven there.
_SHORT_TAIL = 3.5
_QUADRATURE = np.transpose(np.polynomial.laguerre.laggauss(12)).tolist()


def _short_tail(z: Any, a: Any) -> Any:
    """∫ exp(-z²(1 + t²)/2) / (1 + t²) dt / π from a up, with u = z²(t² - a²)/2."""
    a_squared, stretch, total = a**2, 2 / z**2, 0.0
    for u, weight in _QUADRATURE:
        t_squared = a_squared + u * stretch
        total = total + weight / (np.sqrt(t_squared) * (1 + t_squared))
    return np.exp(-(1 + a_squared) / stretch) * stretch * total / (2 * math.pi)


def _cdf(z: Any, a: Any) -> Any:
    is_short = (a > 0) & (-a * z > _SHORT_TAIL)
    return np.where(is_short, _short_tail(z, a), sp.ndtr(z) - 2 * sp.owens_t(z, a))


family(
    "skewnorm",
    check=lambda a: 0 * a,
    pdf=lambda z, a: np.exp(-0.5 * z**2) * sp.ndtr(a * z) * math.sqrt(2 / math.pi),
    logpdf=lambda z, a: sp.log_ndtr(a * z) - 0.5 * z**2 + (math.log(2) - LOG_ROOT_2PI),
    cdf=_cdf,
    sf=lambda z, a: _cdf(-z, -a),
)
