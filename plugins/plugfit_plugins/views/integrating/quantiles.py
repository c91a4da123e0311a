"""Between a standard normal number and a parameter, by their quantiles."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

import plugfit as pf
from plugfit.kernels import Floats

from ...priors.independent import Independent

FARTHEST = 37.0  # standard deviations, beyond which a tail's probability underflows
# The older distributions of scipy.stats have the first of each pair, and the newer the second.
_METHODS = (("cdf", "cdf"), ("sf", "ccdf"), ("ppf", "icdf"), ("isf", "iccdf"))


class Linear:
    """For a normal prior that its bounds do not cut."""

    def __init__(self, mean: float, sigma: float) -> None:
        self._mean, self._sigma = mean, sigma

    def values(self, scores: Floats) -> Floats:
        """The parameter's values at these standard normal scores."""
        return self._mean + self._sigma * scores

    def scores(self, values: Floats) -> Floats:
        """The inverse."""
        return (values - self._mean) / self._sigma


class Uniform:
    """Between two bounds. Each half is measured from its own, so that no digits are lost there."""

    def __init__(self, low: float, high: float) -> None:
        self._low, self._high = low, high

    def values(self, scores: Floats) -> Floats:
        """As for `Linear`."""
        offsets = ndtr(-np.abs(scores)) * (self._high - self._low)
        return np.where(scores < 0, self._low + offsets, self._high - offsets)

    def scores(self, values: Floats) -> Floats:
        """The inverse."""
        width = self._high - self._low
        return _scores((values - self._low) / width, (self._high - values) / width)


class Truncated:
    """Any distribution, renormalised between the bounds."""

    def __init__(self, name: str, distribution: Any, low: float, high: float) -> None:
        methods = [getattr(distribution, a, getattr(distribution, b, None)) for a, b in _METHODS]
        if not all(methods):
            raise pf.InputError(
                f"The evidence needs the quantiles of the prior on {name}. Give a frozen "
                "scipy.stats distribution, which has cdf, sf, ppf and isf."
            )
        self._cdf: Any
        self._sf: Any
        self._ppf: Any
        self._isf: Any
        self._cdf, self._sf, self._ppf, self._isf = methods
        self._low, self._high = low, high
        self._below, self._above = float(self._cdf(low)), float(self._sf(high))
        self._mass = float(self._between(low, high))
        if not self._mass > 0:
            raise pf.InputError(f"The prior on {name} has no weight inside its bounds.")

    def _between(self, low: Any, high: Any) -> Any:
        """The probability, from whichever tail keeps its digits."""
        below = self._cdf(low)
        return np.where(below < 0.5, self._cdf(high) - below, self._sf(low) - self._sf(high))

    def values(self, scores: Floats) -> Floats:
        """As for `Linear`."""
        below = self._below + self._mass * ndtr(scores)
        above = self._above + self._mass * ndtr(-scores)
        is_low, values = below < above, np.empty_like(scores)
        values[is_low], values[~is_low] = self._ppf(below[is_low]), self._isf(above[~is_low])
        return values.clip(self._low, self._high)

    def scores(self, values: Floats) -> Floats:
        """The inverse."""
        below, above = self._between(self._low, values), self._between(values, self._high)
        return _scores(below / self._mass, above / self._mass)


Quantiles = Linear | Uniform | Truncated


def _scores(below: Floats, above: Floats) -> Floats:
    scores = ndtri(np.minimum(below, above).clip(0)).clip(-FARTHEST)
    return np.where(below < above, scores, -scores)


def quantiles_of(name: str, distribution: Any, low: float, high: float) -> Quantiles:
    """For a parameter's prior, or None if it is flat, and its bounds."""
    if distribution is None:
        return Uniform(low, high)
    prior = Independent(distribution)
    if prior.family == "uniform":  # its support has narrowed the bounds
        return Uniform(low, high)
    if prior.family == "norm" and (low, high) == (-math.inf, math.inf):
        return Linear(float(prior.loc), float(prior.scale))
    return Truncated(name, distribution, low, high)
