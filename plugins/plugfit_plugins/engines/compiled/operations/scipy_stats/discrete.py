"""Distributions of counts. Their formulas are given whole numbers."""

import math
from typing import Any

import numpy as np
from scipy import special as sp

from .family import family, not_negative, positive


def _log_trials(successes: Any, failures: Any, p: Any) -> Any:
    """The probability of one sequence."""
    return sp.xlogy(successes, p) + sp.xlog1py(failures, -p)


family(
    "poisson",
    (0, math.inf),
    check=not_negative,
    logpmf=lambda k, mu: sp.xlogy(k, mu) - mu - sp.gammaln(k + 1),
    cdf=lambda k, mu: sp.gammaincc(k + 1, mu),
    sf=lambda k, mu: sp.gammainc(k + 1, mu),
)
family(
    "binom",
    lambda n, p: (0, n),
    check=lambda n, p: not_negative(n, np.floor(n) - n, p, 1 - p),
    logpmf=lambda k, n, p: _log_trials(k, n - k, p) - (sp.betaln(k + 1, n - k + 1) + np.log1p(n)),
    cdf=lambda k, n, p: sp.betaincc(k + 1, n - k, p),
    sf=lambda k, n, p: sp.betainc(k + 1, n - k, p),
)
family(
    "nbinom",
    (0, math.inf),
    check=lambda n, p: positive(n, p) + not_negative(1 - p),
    logpmf=lambda k, n, p: _log_trials(n, k, p) - sp.betaln(n, k + 1) - np.log(n + k),
    cdf=lambda k, n, p: sp.betainc(n, k + 1, p),
    sf=lambda k, n, p: sp.betaincc(n, k + 1, p),
)
family(
    "geom",
    (1, math.inf),
    check=lambda p: positive(p) + not_negative(1 - p),
    logpmf=lambda k, p: _log_trials(1, k - 1, p),
    cdf=lambda k, p: -np.expm1(k * np.log1p(-p)),
    logsf=lambda k, p: k * np.log1p(-p),
)
family(
    "bernoulli",
    (0, 1),
    check=lambda p: not_negative(p, 1 - p),
    pmf=lambda k, p: k * p + (1 - k) * (1 - p),
    logpmf=lambda k, p: _log_trials(k, 1 - k, p),
    cdf=lambda k, p: 1 - p + 0 * k,  # only k = 0 lies below the upper end
    sf=lambda k, p: p + 0 * k,
)
