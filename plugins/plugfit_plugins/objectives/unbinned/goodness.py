"""Test a density against its events, by the counts in bins that hold about equally many."""

from collections.abc import Callable

import numpy as np
from scipy import special

from plugfit.kernels import Floats

_FEWEST_BINS, _LEAST_IN_BIN = 3, 10
_LEAST_WEIGHTED = 40  # events in a bin, for the sum of their weights to be about Gaussian

Expect = Callable[[list[Floats]], Floats]  # the shares of the bins that have these edges


def binned_p_value(expect: Expect, events: Floats, weights: Floats | None, bins: int) -> float:
    """From up to so many bins; NaN if the events are too few.

    The fitted parameters are not taken off the degrees of freedom, as they were not fitted to
    these bins (Chernoff and Lehmann 1954). So the p-value errs on the high side.
    """
    dimensions, count = events.shape
    least = _LEAST_IN_BIN if weights is None else _LEAST_WEIGHTED
    if (bins := min(bins, count // least)) < _FEWEST_BINS:
        return np.nan
    if dimensions == 1 and weights is None:
        events = np.sort(events)  # whose bins are found several times as quickly
    along_axis = int(bins ** (1 / dimensions) + 1e-9)
    edges = [_equal_counts(axis, along_axis) for axis in events]
    shares = expect(edges).ravel()
    places = [own[1:-1].searchsorted(axis) for own, axis in zip(edges, events, strict=True)]
    held = places[0]
    if dimensions > 1:  # correlated events leave some bins nearly empty, so those become one
        held = np.ravel_multi_index(places, [len(own) - 1 for own in edges])
        is_sparse = shares * count < least / 2
        _, pooled = np.unique(np.where(is_sparse, -1, np.arange(len(shares))), return_inverse=True)
        shares, held = np.bincount(pooled, shares).astype(float), pooled[held]
    if len(shares) < _FEWEST_BINS:
        return np.nan
    dof = len(shares) - 1
    seen = np.bincount(held, weights, len(shares))
    expected = shares * (seen.sum() / shares.sum())
    if weights is None:
        return float(special.chdtrc(dof, 2 * special.kl_div(seen, expected).sum()))
    # A bin's own variance is too small just when it has missed its heavy events.
    variances = np.bincount(held, weights**2, len(shares))
    variances = np.maximum(variances, variances.sum() * np.maximum(shares, 1 / len(shares)))
    return float(special.chdtrc(dof, np.sum((seen - expected) ** 2 / variances)))


def _equal_counts(axis: Floats, bins: int) -> Floats:
    """Edges halfway between distinct events, so that rounded events fall where they belong."""
    events = np.sort(axis)
    firsts = events.searchsorted(events[np.arange(bins) * len(events) // bins])
    firsts = firsts[1:][firsts[1:] > firsts[:-1]]
    return np.concatenate([[-np.inf], (events[firsts - 1] + events[firsts]) / 2, [np.inf]])
