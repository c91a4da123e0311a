"""A coarse test of a density against its events, which only a plain misfit fails."""

import numpy as np
from scipy import special

from plugfit.kernels import Floats

from .panels import Density, integrals

_MOST_BINS, _LEAST_IN_BIN = 16, 10
_MOST_TESTED = 2000  # events: enough to see a lost peak, and too few to object to a good model


def binned_p_value(density: Density, breaks: Floats, events: Floats) -> float:
    """By the deviance of a few bins of about equal counts.

    They end halfway between distinct events, so that rounded events fall where they belong.
    """
    events = np.sort(events[:: len(events) // _MOST_TESTED + 1])
    bins, distinct = min(len(events) // _LEAST_IN_BIN, _MOST_BINS), np.unique(events)
    places = np.searchsorted(distinct, events[np.arange(1, bins) * len(events) // bins])
    if len(places := np.unique(places[places > 0])) < 2:
        return 1.0
    ends = (distinct[places - 1] + distinct[places]) / 2
    breaks = np.union1d(breaks, ends)
    shares = integrals(density, breaks)
    expected = np.add.reduceat(shares, [0, *np.searchsorted(breaks, ends)])
    seen = np.diff([0, *np.searchsorted(events, ends), len(events)])
    deviance = 2 * special.kl_div(seen, expected * (len(events) / shares.sum())).sum()
    return float(special.chdtrc(len(ends), deviance))
