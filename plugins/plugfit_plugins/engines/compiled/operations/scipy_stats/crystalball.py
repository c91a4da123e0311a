"""The Crystal Ball: a normal core, and below -beta a tail that falls as a power m."""

import math
from typing import Any

import numpy as np
from scipy import special as sp

from .family import family, positive

_ROOT_2PI = math.sqrt(2 * math.pi)


def _areas(beta: Any, m: Any) -> tuple[Any, Any]:
    """Of the tail and of the whole, for a peak of height 1."""
    tail = m / (beta * (m - 1)) * np.exp(-0.5 * beta**2)
    return tail, tail + _ROOT_2PI * sp.ndtr(beta)


def _log_distance(z: Any, beta: Any, m: Any) -> Any:
    """From the pole of the power law, in units of the distance to the joint."""
    return np.log(1 - (z + beta) * (beta / m))


def _logpdf(z: Any, beta: Any, m: Any) -> Any:
    in_tail = -0.5 * beta**2 - m * _log_distance(z, beta, m)
    return np.where(z > -beta, -0.5 * z**2, in_tail) - np.log(_areas(beta, m)[1])


def _share_of_tail(z: Any, beta: Any, m: Any) -> Any:
    """That which lies below a z in the tail."""
    return np.exp((1 - m) * _log_distance(z, beta, m))


def _cdf(z: Any, beta: Any, m: Any) -> Any:
    tail, whole = _areas(beta, m)
    in_core = tail + _ROOT_2PI * (sp.ndtr(z) - sp.ndtr(-beta))
    return np.where(z > -beta, in_core, tail * _share_of_tail(z, beta, m)) / whole


def _sf(z: Any, beta: Any, m: Any) -> Any:
    tail, whole = _areas(beta, m)
    in_tail = whole - tail * _share_of_tail(z, beta, m)
    return np.where(z > -beta, _ROOT_2PI * sp.ndtr(-z), in_tail) / whole


family("crystalball", check=lambda beta, m: positive(beta, m - 1), logpdf=_logpdf, cdf=_cdf, sf=_sf)
