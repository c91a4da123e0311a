"""The limits of detection that a simulation gives to rows whose own are not known.

A censored row shows its limit, but a measured one shows only that its limit lay beyond its value.
So that is drawn from Kaplan and Meier's estimate of the limits' distribution, given as much: the
conditional bootstrap of Davison and Hinkley (1997, section 3.5). If all the rows share one limit,
this gives it to each of them.
"""

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

BELOW, ABOVE = -1.0, 1.0  # as in `Data.censored`


def drawn_limits(data: pf.Data, side: float, rng: np.random.Generator, count: int) -> Floats:
    """Each row's limit on one side, in `count` data sets. It is infinite where there is none."""
    # Mirrored like this, every limit is one that the truth lies above.
    values, is_limit = side * data.y.ravel(), data.censored.ravel() == side
    limits, ties = np.unique(values[is_limit], return_counts=True)
    at_risk = len(values) - np.searchsorted(np.sort(values), limits)
    beyond = np.append(1.0, np.cumprod(1 - ties / at_risk))  # the chance of lying past each limit
    own = beyond[np.searchsorted(limits, values)]
    passed = np.searchsorted(-beyond[1:], -own * (1 - rng.random((count, len(values)))), "right")
    drawn = np.where(is_limit, values, np.append(limits, np.inf)[passed])
    return side * drawn.reshape(count, *data.shape)
