"""Continuous distributions over all the real numbers, whose formulas are short."""

import math
from typing import Any

import numpy as np
from scipy import special as sp

from .family import family, not_negative

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
# Where |z|**beta is below this, a generalised normal density is flat to the last digit. The chain
# rule through that power would give infinity times 0 at the centre.
_FLAT = 1e-17


def _gennorm_log_peak(beta: Any) -> Any:
    return np.log(beta / 2) - sp.gammaln(1 / beta)


def _gennorm_cdf(z: Any, beta: Any) -> Any:
    power = abs(z) ** beta
    tail = 0.5 * sp.gammaincc(1 / beta, power)
    central = 0.5 + z * np.exp(_gennorm_log_peak(beta))
    return np.where(power < _FLAT, central, np.where(z < 0, tail, 1 - tail))


def _exponnorm_lag(z: Any, k: Any) -> Any:
    """The logarithm of how far the CDF lies below the normal one, which is k times the density."""
    return (0.5 / k - z) / k + sp.log_ndtr(z - 1 / k)


family(
    "norm",
    is_symmetric=True,
    pdf=lambda z: np.exp(-0.5 * z**2) * math.exp(-LOG_ROOT_2PI),
    logpdf=lambda z: -0.5 * z**2 - LOG_ROOT_2PI,
    cdf=sp.ndtr,
    logcdf=sp.log_ndtr,
    ppf=sp.ndtri,
)
family(
    "t",
    is_symmetric=True,
    logpdf=lambda z, df: (
        -(df + 1) / 2 * np.log1p(z**2 / df) - (sp.betaln(df / 2, 0.5) + 0.5 * np.log(df))
    ),
    cdf=lambda z, df: sp.stdtr(df, z),
)
family(
    "cauchy",
    is_symmetric=True,
    pdf=lambda z: (1 / math.pi) / (1 + z**2),
    cdf=lambda z: np.arctan2(1, -z) / math.pi,
    ppf=lambda q: -1 / np.tan(math.pi * q),
)
family(
    "laplace",
    is_symmetric=True,
    logpdf=lambda z: -abs(z) - math.log(2),
    logcdf=lambda z: np.where(z < 0, z - math.log(2), np.log1p(-0.5 * np.exp(-z))),
    ppf=lambda q: np.where(q < 0.5, np.log(2 * q), -np.log(2 * (1 - q))),
)
family(
    "logistic",
    is_symmetric=True,
    logpdf=lambda z: sp.log_expit(z) + sp.log_expit(-z),
    logcdf=sp.log_expit,
    ppf=sp.logit,
)
family(
    "gennorm",
    is_symmetric=True,
    logpdf=lambda z, beta: _gennorm_log_peak(beta) - abs(z) ** beta,
    cdf=_gennorm_cdf,
)
family(
    "exponnorm",
    logpdf=lambda z, k: _exponnorm_lag(z, k) - np.log(k),
    cdf=lambda z, k: sp.ndtr(z) - np.exp(_exponnorm_lag(z, k)),
    sf=lambda z, k: sp.ndtr(-z) + np.exp(_exponnorm_lag(z, k)),
)
family(
    "moyal",
    logpdf=lambda z: -0.5 * (z + np.exp(-z)) - LOG_ROOT_2PI,
    cdf=lambda z: sp.erfc(np.exp(-0.5 * z) * math.sqrt(0.5)),
    sf=lambda z: sp.erf(np.exp(-0.5 * z) * math.sqrt(0.5)),
    ppf=lambda q: -np.log(2 * sp.erfcinv(q) ** 2),
    isf=lambda q: -np.log(2 * sp.erfinv(q) ** 2),
)
family(
    "gumbel_r",
    logpdf=lambda z: -z - np.exp(-z),
    logcdf=lambda z: -np.exp(-z),
    sf=lambda z: -np.expm1(-np.exp(-z)),
    ppf=lambda q: -np.log(-np.log(q)),
    isf=lambda q: -np.log(-np.log1p(-q)),
)
family(
    "gumbel_l",
    logpdf=lambda z: z - np.exp(z),
    cdf=lambda z: -np.expm1(-np.exp(z)),
    logsf=lambda z: -np.exp(z),
    ppf=lambda q: np.log(-np.log1p(-q)),
    isf=lambda q: np.log(-np.log(q)),
)
family(
    "vonmises",
    check=not_negative,
    logpdf=lambda z, kappa: -2 * kappa * np.sin(z / 2) ** 2 - np.log(2 * math.pi * sp.i0e(kappa)),
)
