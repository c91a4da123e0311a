"""The effective counts of a weighted histogram.

A sum of weights y with the mean ν is treated as a scaled Poisson count (Bohm and Zech 2014):
(y + shift)/scale is Poisson, so that y has the variance scale·(ν + shift).

Bohm and Zech take each bin's own scale, its variance over its y. That is correlated with y, which
biases every bin by a fraction of an event, and an empty bin has none. So a bin's scale comes from
the bins around it, unless it has so many events that its own does no harm, or plainly differs.

The shift is 0 if no weight is negative. Otherwise it carries the variance of weights that cancel,
which remains where ν is 0, and it keeps the effective counts from being negative.
"""

import math
from typing import NamedTuple

import numpy as np

import plugfit as pf
from plugfit.kernels import Bools, Floats, In2, IntsIn1, Out2, kernel

_POOLED_EVENTS = 30.0  # fix a scale to about 20%, which adds some 2% to an error
# A small histogram pools fewer, so that the scale can still follow a trend in the weights.
_LOCAL_SHARE, _FEWEST_POOLED = 0.1, 8.0
_FARTHEST = 100  # bins to each side. What they lack is taken from the whole histogram
_MOST_BIAS = 0.3  # errors: a bound on what the bins' own scales cause, which is seldom half reached
_FEWEST_FOR_OWN = 10.0  # events, below which that bound, being of first order, may fail
_PLAINLY = 4.0  # errors by which a bin's own scale must differ from its neighbours'
_WIDEST_SPREAD = 1.5  # of those errors. Exponential weights give 1, and much more shows a trend
_FEWEST_TO_TELL = 5.0  # events, with fewer of which one large weight looks like another scale
_ROUNDING = 1e-5  # of a variance: sums of weights are often kept in single precision
# Shares of the histogram's variance over its sum: the least that is taken for the scale of the
# weights that do not cancel, and for the size of one weight.
_LEAST_SLOPE, _LEAST_WEIGHT = 0.01, 0.1
_NO_SUM = 1e-9  # of its error: a total that is 0 but for rounding


class Scaling(NamedTuple):
    """Of each bin in each of m histograms, of shape (m, n)."""

    scales: Floats
    shifts: Floats
    typical: Floats  # the y at which the variance is known best; it is not negative


def check_sums(y: Floats, variances: Floats) -> None:
    """Refuse what cannot be the sums of any weights and of their squares, or is no histogram."""
    if (exact := (variances == 0) & (y != 0)).any():
        raise pf.InputError(
            f"variances is 0 in {pf.rows_where(exact)}, where y is not. Give each bin's sum of "
            "squared weights, as np.histogram(events, edges, weights=w**2) does."
        )
    if not (total := y.sum()) > _NO_SUM * math.sqrt(variances.sum()):
        raise pf.InputError(
            f"The weights sum to {total:.3g}, so the histogram holds nothing to fit. Their sum "
            "must be positive: check their signs, and the range of the bins."
        )


@kernel
def _pool(
    y: In2, variances: In2, events: In2, present: In2, shape: IntsIn1, means: Out2, spreads: Out2
) -> None:
    """For each bin, the mean y and variance of the nearest others along each axis that hold
    enough events. A row is one flattened histogram of this shape."""
    for row in range(len(y)):
        all_y = all_variance = all_events = all_bins = 0.0
        for i in range(y.shape[1]):
            all_y += y[row, i]
            all_variance += variances[row, i]
            all_events += events[row, i]
            all_bins += present[row, i]
        wanted = min(max(_LOCAL_SHARE * all_events, _FEWEST_POOLED), _POOLED_EVENTS)
        for i in range(y.shape[1]):
            total = variance = found = bins = 0.0
            for distance in range(1, _FARTHEST + 1):
                stride, is_inside = y.shape[1], False
                for length in shape:
                    stride //= length
                    place = i // stride % length
                    for step in (-distance, distance):
                        if 0 <= place + step < length:
                            j, is_inside = i + step * stride, True
                            total += y[row, j]
                            variance += variances[row, j]
                            found += events[row, j]
                            bins += present[row, j]
                if found >= wanted or not is_inside:
                    break
            lacking = max(wanted - found, 0.0) / max(all_events, 1.0)
            bins = max(bins + lacking * all_bins, 1.0)
            means[row, i] = (total + lacking * all_y) / bins
            spreads[row, i] = (variance + lacking * all_variance) / bins


def _sums(rows: Floats | Bools) -> Floats:
    return rows.sum(axis=1, keepdims=True)


def _slopes(y: Floats, variances: Floats, present: Floats) -> Floats:
    """The regression of the variance on y: what one more unit of y adds to it."""
    deviations = (y - _sums(y) / _sums(present)) * present
    return np.nan_to_num(_sums(deviations * variances) / _sums(deviations**2))


def _matching(means: Floats, spreads: Floats, slopes: Floats | None, y: Floats) -> Scaling:
    """The scaling that gives these variances at these means. `slopes` is infinite for a histogram
    with no negative weights, and None if none has any."""
    if slopes is None:
        return Scaling(spreads / means, np.zeros_like(y), means)
    means = np.maximum(means, 0)
    shifts = np.maximum(np.maximum(spreads / slopes - means, -y), 0)
    return Scaling(spreads / (means + shifts), shifts, means)


@np.errstate(all="ignore")
def scaling_of(
    y: Floats, variances: Floats, present: Floats, shape: tuple[int, ...], is_plain: bool
) -> Scaling:
    """For m flattened histograms of this shape, which hold 0 where `present` does.

    If `is_plain`, every bin that is not empty keeps its own scale.
    """
    is_filled: Bools = variances > 0
    events = np.where(is_filled, np.maximum(y * y / variances, 1), 0)
    # Positive weights cannot give a variance above y².
    cancels = np.any(variances > y * abs(y) * (1 + _ROUNDING), axis=1, keepdims=True)
    slopes = None
    if cancels.any():
        overall = _sums(variances) / _sums(y)
        slopes = np.where(cancels, _slopes(y, variances, present), np.inf)
        events = np.maximum(events, variances / np.maximum(slopes, _LEAST_WEIGHT * overall) ** 2)
        slopes = np.maximum(slopes, _LEAST_SLOPE * overall)

    means, spreads = np.empty((2, *y.shape))
    _pool(y, variances, events, present, np.array(shape), means, spreads)
    is_own = is_filled
    if not is_plain:
        is_own = _may_use_own(y, variances, events, _matching(means, spreads, slopes, y))
    scaling = _matching(np.where(is_own, y, means), np.where(is_own, variances, spreads), slopes, y)
    if is_plain:
        return scaling
    # Borrowed scales are noisy, and miss a rare large weight. A common factor, which moves no
    # estimate, makes the effective counts vary no more than Poisson counts do.
    scales, counts = scaling.scales, (y + scaling.shifts) / scaling.scales
    dispersions = _sums(variances / scales**2) / _sums(counts * present)
    return scaling._replace(scales=scales * np.maximum(dispersions, 1))


def _may_use_own(y: Floats, variances: Floats, events: Floats, pooled: Scaling) -> Bools:
    """The bins that have so many events that their own scales do no harm, or plainly differ."""
    # For one kind of weights these have one spread in every bin, which grows as they get uneven.
    misses = abs(np.log(variances / (pooled.scales * (y + pooled.shifts)))) * np.sqrt(events)
    squares = np.where(events > 0, np.fmin(misses, _PLAINLY) ** 2, 0)
    spread = np.minimum(np.sqrt(_sums(squares) / _sums(events > 0)), _WIDEST_SPREAD)
    # A bin's bias in events is at most that spread. Bins of n events, with N in all, then bias the
    # fit by at most √N/n times as many errors.
    enough = np.maximum(spread * np.sqrt(_sums(events)) / _MOST_BIAS, _FEWEST_FOR_OWN)
    differs = (events >= _FEWEST_TO_TELL) & (misses > _PLAINLY * np.maximum(spread, 1))
    return (events >= enough) | differs


def redrawn(
    means: Floats, scales: Floats, shifts: Floats, rng: np.random.Generator, count: int
) -> tuple[Floats, Floats]:
    """The sums and the variances of so many new histograms with these means."""
    counts = rng.poisson(np.maximum(means + shifts, 0) / scales, (count, *means.shape))
    return scales * counts - shifts, scales**2 * counts


@np.errstate(all="ignore")
def resampled(
    y: Floats, variances: Floats, rng: np.random.Generator, count: int
) -> tuple[Floats, Floats]:
    """The same for a bootstrap. Each bin is taken to hold events whose weights have one size, and
    either sign where they must: they keep its sum and its variance on average. A bin with no
    variance stays as it is."""
    sizes = np.where(variances > 0, np.minimum(variances / abs(y), np.sqrt(variances)), 1.0)
    events, surplus = variances / sizes**2, np.where(variances > 0, y / sizes, 0.0)
    positive, negative = (
        rng.poisson(np.maximum(events + sign * surplus, 0) / 2, (count, *y.shape))
        for sign in (1, -1)
    )
    sums = np.where(variances > 0, sizes * (positive - negative), y)
    return sums, sizes**2 * (positive + negative)
