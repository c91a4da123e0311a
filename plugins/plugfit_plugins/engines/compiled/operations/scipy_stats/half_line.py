"""Continuous distributions with a lower end and no upper one."""

import math
from typing import Any

import numpy as np
from scipy import special as sp

from .family import family
from .whole_line import LOG_ROOT_2PI

_FROM_0, _FROM_1 = (0, math.inf), (1, math.inf)


def _gamma_logpdf(z: Any, a: Any) -> Any:
    return sp.xlogy(a - 1, z) - z - sp.gammaln(a)


def _lognorm_logpdf(z: Any, s: Any) -> Any:
    logarithm = np.log(z)
    return -0.5 * (logarithm / s) ** 2 - logarithm - (np.log(s) + LOG_ROOT_2PI)


def _invgauss_terms(z: Any, mu: Any, side: int) -> tuple[Any, Any]:
    """The logarithms of a tail's two terms: a path that ends past the barrier, and its mirror."""
    root = np.sqrt(z)
    drift, barrier = root / mu, 1 / root
    return sp.log_ndtr(side * (drift - barrier)), 2 / mu + sp.log_ndtr(-drift - barrier)


def _invgauss_logsf(z: Any, mu: Any) -> Any:
    direct, mirrored = _invgauss_terms(z, mu, -1)
    return direct + np.log1p(-np.exp(mirrored - direct))


family(
    "expon",
    _FROM_0,
    logpdf=lambda z: -z,
    cdf=lambda z: -np.expm1(-z),
    logsf=lambda z: -z,
    ppf=lambda q: -np.log1p(-q),
    isf=lambda q: -np.log(q),
)
family(
    "gamma",
    _FROM_0,
    logpdf=_gamma_logpdf,
    cdf=lambda z, a: sp.gammainc(a, z),
    sf=lambda z, a: sp.gammaincc(a, z),
)
family(
    "chi2",
    _FROM_0,
    logpdf=lambda z, df: _gamma_logpdf(z / 2, df / 2) - math.log(2),
    cdf=lambda z, df: sp.gammainc(df / 2, z / 2),
    sf=lambda z, df: sp.gammaincc(df / 2, z / 2),
)
family(
    "invgamma",
    _FROM_0,
    is_open=True,
    logpdf=lambda z, a: -(a + 1) * np.log(z) - 1 / z - sp.gammaln(a),
    cdf=lambda z, a: sp.gammaincc(a, 1 / z),
    sf=lambda z, a: sp.gammainc(a, 1 / z),
)
family(
    "lognorm",
    _FROM_0,
    is_open=True,
    logpdf=_lognorm_logpdf,
    cdf=lambda z, s: sp.ndtr(np.log(z) / s),
    logcdf=lambda z, s: sp.log_ndtr(np.log(z) / s),
    sf=lambda z, s: sp.ndtr(np.log(z) / -s),
    logsf=lambda z, s: sp.log_ndtr(np.log(z) / -s),
    ppf=lambda q, s: np.exp(s * sp.ndtri(q)),
    isf=lambda q, s: np.exp(-s * sp.ndtri(q)),
)
family(
    "weibull_min",
    _FROM_0,
    logpdf=lambda z, c: np.log(c) + sp.xlogy(c - 1, z) - z**c,
    cdf=lambda z, c: -np.expm1(-(z**c)),
    logsf=lambda z, c: -(z**c),
    ppf=lambda q, c: (-np.log1p(-q)) ** (1 / c),
    isf=lambda q, c: (-np.log(q)) ** (1 / c),
)
family(
    "rayleigh",
    _FROM_0,
    pdf=lambda z: z * np.exp(-0.5 * z**2),
    logpdf=lambda z: np.log(z) - 0.5 * z**2,
    cdf=lambda z: -np.expm1(-0.5 * z**2),
    logsf=lambda z: -0.5 * z**2,
    ppf=lambda q: np.sqrt(-2 * np.log1p(-q)),
    isf=lambda q: np.sqrt(-2 * np.log(q)),
)
family(
    "maxwell",
    _FROM_0,
    pdf=lambda z: z**2 * np.exp(-0.5 * z**2) * math.sqrt(2 / math.pi),
    logpdf=lambda z: 2 * np.log(z) - 0.5 * z**2 + (math.log(2) - LOG_ROOT_2PI),
    cdf=lambda z: sp.gammainc(1.5, 0.5 * z**2),
    sf=lambda z: sp.gammaincc(1.5, 0.5 * z**2),
)
family(
    "halfnorm",
    _FROM_0,
    logpdf=lambda z: -0.5 * z**2 + (math.log(2) - LOG_ROOT_2PI),
    cdf=lambda z: sp.erf(z * math.sqrt(0.5)),
    sf=lambda z: sp.erfc(z * math.sqrt(0.5)),
    logsf=lambda z: sp.log_ndtr(-z) + math.log(2),
    ppf=lambda q: sp.erfinv(q) * math.sqrt(2),
    isf=lambda q: sp.erfcinv(q) * math.sqrt(2),
)
family(
    "halfcauchy",
    _FROM_0,
    pdf=lambda z: (2 / math.pi) / (1 + z**2),
    cdf=lambda z: np.arctan(z) * (2 / math.pi),
    sf=lambda z: np.arctan2(1, z) * (2 / math.pi),
)
family(
    "invgauss",
    _FROM_0,
    is_open=True,
    logpdf=lambda z, mu: -0.5 * (z / mu - 1) ** 2 / z - 1.5 * np.log(z) - LOG_ROOT_2PI,
    logcdf=lambda z, mu: np.logaddexp(*_invgauss_terms(z, mu, 1)),
    logsf=_invgauss_logsf,
)
family(
    "pareto",
    _FROM_1,
    logpdf=lambda z, b: np.log(b) - (b + 1) * np.log(z),
    cdf=lambda z, b: -np.expm1(-b * np.log(z)),
    logsf=lambda z, b: -b * np.log(z),
    ppf=lambda q, b: np.exp(-np.log1p(-q) / b),
    isf=lambda q, b: np.exp(-np.log(q) / b),
)
