"""Continuous distributions with two ends."""

from typing import Any

import numpy as np
from scipy import special as sp

from .family import family, positive
from .whole_line import LOG_ROOT_2PI


def _log_normal_mass(low: Any, high: Any) -> Any:
    """ln(Φ(high) - Φ(low)). An interval in the upper tail is mirrored, or it would cancel."""
    is_upper = low > 0
    outer = sp.log_ndtr(np.where(is_upper, -high, low))
    inner = sp.log_ndtr(np.where(is_upper, -low, high))
    return inner + np.log(-np.expm1(outer - inner))


def _argus_mass(z: Any, chi: Any) -> Any:
    """Above z, up to a factor."""
    return sp.gammainc(1.5, 0.5 * chi**2 * (1 - z) * (1 + z))


def _argus_logpdf(z: Any, chi: Any) -> Any:
    rest = (1 - z) * (1 + z)
    normalisation = np.log(2 * chi**3 / _argus_mass(0, chi)) - LOG_ROOT_2PI
    return np.log(z) + 0.5 * np.log(rest) - 0.5 * chi**2 * rest + normalisation


family(
    "uniform",
    (0, 1),
    pdf=lambda z: 1 + 0 * z,  # with the shape of z, and its NaNs
    cdf=lambda z: z,
    sf=lambda z: 1 - z,
    ppf=lambda q: q,
    isf=lambda q: 1 - q,
)
family(
    "beta",
    (0, 1),
    logpdf=lambda z, a, b: sp.xlogy(a - 1, z) + sp.xlog1py(b - 1, -z) - sp.betaln(a, b),
    cdf=lambda z, a, b: sp.betainc(a, b, z),
    sf=lambda z, a, b: sp.betaincc(a, b, z),
)
family(
    "argus",
    (0, 1),
    logpdf=_argus_logpdf,
    cdf=lambda z, chi: 1 - _argus_mass(z, chi) / _argus_mass(0, chi),
    sf=lambda z, chi: _argus_mass(z, chi) / _argus_mass(0, chi),
)
family(
    "truncexpon",
    lambda b: (0, b),
    logpdf=lambda z, b: -z - np.log(-np.expm1(-b)),
    cdf=lambda z, b: np.expm1(-z) / np.expm1(-b),
    sf=lambda z, b: np.exp(-z) * np.expm1(z - b) / np.expm1(-b),
    ppf=lambda q, b: -np.log1p(q * np.expm1(-b)),
    isf=lambda q, b: -np.log(np.exp(-b) - q * np.expm1(-b)),
)
family(
    "truncnorm",
    lambda a, b: (a, b),
    check=lambda a, b: positive(b - a),
    logpdf=lambda z, a, b: -0.5 * z**2 - (_log_normal_mass(a, b) + LOG_ROOT_2PI),
    logcdf=lambda z, a, b: _log_normal_mass(a, z) - _log_normal_mass(a, b),
    logsf=lambda z, a, b: _log_normal_mass(z, b) - _log_normal_mass(a, b),
)
