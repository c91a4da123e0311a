"""Binomial data and bands in the terms of the model, which gives a probability."""

import numpy as np
from scipy import special

import plugfit as pf


def as_shares(data: pf.Data) -> pf.Data:
    """With the share of successes for y, and for sigma a size that is in proportion to its error.

    A row without trials has a share of 0 that counts for nothing.
    """
    trials = np.maximum(data.trials, 1e-30)
    return data.without("trials").replace(y=data.y / trials, sigma=1 / np.sqrt(trials))


def band_of_probability(band: pf.Estimate, kind: str = "confidence") -> pf.Estimate:
    """A band that stays between 0 and 1.

    That of the probability is taken on the logit scale, where the likelihood is nearer a parabola.
    """
    p, low, high = band.value, np.clip(band.low, 0, 1), np.clip(band.high, 0, 1)
    if kind == "confidence":
        with np.errstate(all="ignore"):
            reach, is_inside = (band.high - p) / (p * (1 - p)), (p > 0) & (p < 1)
            low = np.where(is_inside, special.expit(special.logit(p) - reach), low)[()]
            high = np.where(is_inside, special.expit(special.logit(p) + reach), high)[()]
    return pf.Estimate(p, band.error, low, high, band.level)
