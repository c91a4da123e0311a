"""A goodness of fit for sums of weights, which needs no knowledge of how the weights are spread.

In a sparse bin the deviance of such a sum depends on that spread. But whatever it is, the squared
residual less the sum of squared weights has the mean 0 and the variance 2σ⁴, since only products of
different events' weights remain. For plain counts this is Zelterman's statistic, and with many
events it is χ² less its mean. Its first three cumulants are matched by a shifted gamma
distribution.
"""

import numpy as np
from scipy import special

from plugfit.kernels import Floats

from .fitted import TOO_GOOD

_SKEW = 2.25  # of a sum of weights over that of a count, squared. It is that of exponential weights
_FAR_TOO_GOOD = -5.0  # standard deviations. With few events a lesser shortfall is not rare


def gamma_tails(statistics: Floats, mean: Floats, variance: Floats, third: Floats) -> Floats:
    """The chance of a higher value, under the shifted gamma distribution with these cumulants."""
    shape = 4 / np.maximum(third / variance**1.5, 1e-3) ** 2
    places = shape + (statistics - mean) * np.sqrt(shape / variance)
    return special.gammaincc(shape, np.maximum(places, 0))


def dispersion_p_values(
    excesses: Floats, events: Floats, leverages: Floats, pairs: Floats | float = 1.0
) -> Floats:
    """For m fits to n bins. A bin that is left out has no events.

    Args:
        excesses: each bin's squared residual less its summed squared weights, over its variance.
        events: the effective number that each bin expects.
        leverages: the share of each bin's variance that the fit takes up.
        pairs: the variance of an excess over 2. It is 1 - 1/N if the bin's N events are given.
    """
    weights = events / (events + 1)  # or two events in a bin that expects none would decide
    left = np.clip(1 - leverages, 0, 1)
    statistics = np.sum(weights * (excesses + pairs * (1 - left)), axis=1)
    variance = 2 * np.sum(weights**2 * pairs * left, axis=1)
    third = np.sum(weights**2 * pairs * left * (8 * weights + 4 * _SKEW * left / (events + 1)), 1)
    p_values = gamma_tails(statistics, np.zeros_like(variance), variance, third)
    is_far_too_good = statistics < _FAR_TOO_GOOD * np.sqrt(variance)
    return np.where(is_far_too_good, p_values, np.minimum(p_values, 1 - TOO_GOOD))
