"""The effective counts of a weighted histogram.

A sum of weights y with the mean ν is treated as a scaled Poisson count (Bohm and Zech 2014):
(y + shift)/scale is Poisson, so that y has the variance scale·(ν + shift).

Bohm and Zech take each bin's own scale, its variance over its y. That is correlated with y, which
biases every bin by a fraction of an event, and an empty bin has none. So a bin's scale comes from
the bins around it, unless it has so many events that its own does no harm, or plainly differs.
Where the weights grow towards a sparse end of the histogram, as they do if they correct for a
falling efficiency, the neighbours all lie to one side. The borrowed scale then follows the trend.

The shift is 0 if no weight is negative. Otherwise it carries the variance of weights that cancel,
which remains where ν is 0, and it keeps the effective counts from being negative.
"""

import math
from typing import NamedTuple

import numpy as np

import plugfit as pf
from plugfit.kernels import (
    Floats,
    In1,
    In2,
    IntsIn1,
    Out1,
    Out2,
    Out3,
    borrow,
    give_back,
    helper,
    inlined,
    kernel,
)

_POOLED_EVENTS = 30.0  # fix a scale to about 20%, which adds some 2% to an error
# A small histogram pools fewer, so that the scale can still follow a trend in the weights.
_LOCAL_SHARE, _FEWEST_POOLED = 0.1, 8.0
_LEAST_POOL = 0.5  # of the sum that so many events of the whole histogram's scale would have
_FARTHEST = 100  # bins to each side. What they lack is taken from the whole histogram
_MOST_BIAS = 0.3  # errors: a bound on what the bins' own scales cause, which is seldom half reached
_FEWEST_FOR_OWN = 10.0  # events, below which that bound, being of first order, may fail
_PLAINLY = 4.0  # errors by which a bin's own scale must differ from its neighbours'
_WIDEST_SPREAD = 1.5  # of those errors. Exponential weights give 1, and much more shows a trend
_FEWEST_TO_TELL = 5.0  # events, with fewer of which one large weight looks like another scale
_LEAST_TREND = 1.0  # errors, by which a trend must exceed 0. A false one only widens intervals
_STEEP = 10.0  # the mean growth of the weights, beyond which their trend matters most
_MOST_GROWTH = 30.0  # of a scale along a trend. A bin then counts for next to nothing
_MOST_EXPONENT = 100.0  # keeps a trend finite
_ROUNDING = 1e-5  # of a variance: sums of weights are often kept in single precision
# Shares of the histogram's variance over its sum: the least that is taken for the scale of the
# weights that do not cancel, and for the size of one weight.
_LEAST_SLOPE, _LEAST_WEIGHT = 0.01, 0.1
_NO_SUM = 1e-9  # of its error: a total that is 0 but for rounding

# The rows that the kernel reads of one histogram, and those that it writes.
_COLUMNS = 5
_Y, _VARIANCE, _PRESENT, _EVENTS, _DETRENDED = range(_COLUMNS)
_SCALE, _SHIFT, _TYPICAL, _SIZE = range(4)


class Scaling(NamedTuple):
    """Of each bin, with the histograms along the first axis."""

    scales: Floats
    shifts: Floats
    typical: Floats  # the y at which the variance is known best; it is not negative
    sizes: Floats  # of one weight: the scale, unless the bin's own negative y has set its shift


def has_positive_sum(total: float, variance: float) -> bool:
    """Whether weights with this sum, and this sum of squares, amount to anything."""
    return total > _NO_SUM * math.sqrt(variance)


def check_sums(y: Floats, variances: Floats) -> None:
    """Refuse what cannot be the sums of any weights and of their squares, or is no histogram."""
    if (exact := (variances == 0) & (y != 0)).any():
        raise pf.InputError(
            f"variances is 0 in {pf.rows_where(exact)}, where y is not. Give each bin's sum of "
            "squared weights, as np.histogram(events, edges, weights=w**2) does."
        )
    if not has_positive_sum(total := y.sum(), variances.sum()):
        raise pf.InputError(
            f"The weights sum to {total:.3g}, so the histogram holds nothing to fit. Their sum "
            "must be positive: check their signs, and the range of the bins."
        )


@helper
def _slope(y: In1, variances: In1, present: In1) -> float:
    """The regression of the variance on y, which is what one more unit of y adds to it. It is
    infinite if no weights cancel: positive ones cannot give a variance above y²."""
    total, bins, cancels = 0.0, 0.0, False
    for i in range(len(y)):
        total, bins = total + y[i], bins + present[i]
        cancels |= variances[i] > y[i] * abs(y[i]) * (1 + _ROUNDING)
    if not cancels:
        return math.inf
    products = squares = 0.0
    for i in range(len(y)):
        deviation = (y[i] - total / bins) * present[i]
        products, squares = products + deviation * variances[i], squares + deviation**2
    return products / squares if squares > 0 else 0.0


@helper
def _count_events(y: In1, variances: In1, weight: float, events: Out1) -> float:
    """The effective events in each bin, or if it is more, how many of this weight would give its
    variance. Gives their sum."""
    total = 0.0
    for i in range(len(y)):
        events[i] = 0.0
        if variances[i] > 0:
            events[i] = max(y[i] ** 2 / variances[i], variances[i] / weight**2, 1.0)
        total += events[i]
    return total


@helper
def _log_weights(columns: In2, logs: Out1) -> float:
    """The logarithm of each bin's own size of weight. Gives the largest factor by which one exceeds
    both of the filled bins beside it, which shows how heavy a rare event can be."""
    before = last = math.inf
    spike = 0.0
    for i in range(len(logs)):
        logs[i], variance = 0.0, columns[_VARIANCE, i]
        if variance > 0:
            logs[i] = math.log(variance / max(abs(columns[_Y, i]), math.sqrt(variance)))
            if before < math.inf:
                spike = max(spike, last - max(before, logs[i]))
            before, last = last, logs[i]
    return math.exp(spike)


@helper
def _trend(columns: In2, logs: In1, distances: In1) -> float:
    """The regression of the logarithms on the distances that are positive, weighted by the bins'
    events. It is 0 unless it seems to rise."""
    bins = total = sum_d = sum_l = sum_dd = sum_dl = sum_ll = 0.0
    for i in range(len(logs)):
        events, distance = columns[_EVENTS, i], distances[i]
        if distance > 0 and events > 0:
            bins, total = bins + 1, total + events
            sum_d, sum_l = sum_d + events * distance, sum_l + events * logs[i]
            sum_dd, sum_dl = sum_dd + events * distance**2, sum_dl + events * distance * logs[i]
            sum_ll += events * logs[i] ** 2
    if bins < 3:
        return 0.0
    spread, rise = sum_dd - sum_d**2 / total, sum_dl - sum_d * sum_l / total
    if spread <= _ROUNDING * sum_dd or rise <= 0:
        return 0.0
    explained = rise**2 / spread
    scatter = (sum_ll - sum_l**2 / total - explained) / (bins - 2)
    return rise / spread if explained > _LEAST_TREND**2 * scatter else 0.0


@helper
def _find_growth(columns: In2, shape: IntsIn1, logs: In1, distances: Out1, growth: Out1) -> None:
    """How much larger each bin's weights are than those at the events' centre, by an exponential
    trend from there towards each end of each axis."""
    n = columns.shape[1]
    for i in range(n):
        growth[i] = 0.0
    stride = n
    for length in shape:
        stride //= length
        moment = total = 0.0
        for i in range(n):
            distances[i] = i // stride % length
            moment, total = moment + columns[_EVENTS, i] * distances[i], total + columns[_EVENTS, i]
        for i in range(n):
            distances[i] -= moment / total
        for _ in range(2):
            trend = _trend(columns, logs, distances)
            for i in range(n):
                growth[i] += trend * max(distances[i], 0.0)
                distances[i] = -distances[i]
    for i in range(n):
        growth[i] = math.exp(min(growth[i], _MOST_EXPONENT)) if growth[i] else 1.0


@helper
def _around(
    columns: In2, shape: IntsIn1, i: int, fewest: float, most: float, least_sum: float, sums: Out1
) -> None:
    """Sum each column over the nearest bins to bin i along each axis, but not that one, until they
    hold the `fewest` events and the `least_sum`, or else the `most` events."""
    for column in range(len(columns)):
        sums[column] = 0.0
    for distance in range(1, _FARTHEST + 1):
        stride, is_inside = columns.shape[1], False
        for length in shape:
            stride //= length
            place = i // stride % length
            for step in (-distance, distance):
                if 0 <= place + step < length:
                    is_inside = True
                    for column in range(len(columns)):
                        sums[column] += columns[column, i + step * stride]
        if sums[_EVENTS] >= (fewest if sums[_Y] >= least_sum else most) or not is_inside:
            return


@helper
def _match(mean: float, variance: float, slope: float, y: float, i: int, out: Out2) -> None:
    """Give bin i, which holds y, the scaling that has this variance at this mean."""
    mean = max(mean, 0.0)
    shift = max(variance / slope - mean, -y, 0.0)
    out[_SCALE, i], out[_SHIFT, i], out[_TYPICAL, i] = variance / (mean + shift), shift, mean
    out[_SIZE, i] = min(variance / mean, slope)


@inlined
def _borrow(
    columns: In2,
    totals: In1,
    shape: IntsIn1,
    slope: float,
    spike: float,
    growth: In1,
    sums: Out1,
    out: Out2,
) -> None:
    """Give each bin the scaling of its neighbours, raised if their weights grow towards it."""
    wanted = min(max(_LOCAL_SHARE * totals[_EVENTS], _FEWEST_POOLED), _POOLED_EVENTS)
    # Many light events do not show that there are no heavy ones, so a pool must also weigh enough.
    least_sum = _LEAST_POOL * wanted * totals[_VARIANCE] / totals[_Y]
    most = wanted * spike if slope == math.inf else wanted
    for i in range(columns.shape[1]):
        _around(columns, shape, i, wanted, most, least_sum, sums)
        lacking = max(wanted - sums[_EVENTS], 0.0) / max(totals[_EVENTS], 1.0)
        for column in range(len(columns)):
            sums[column] += lacking * totals[column]
        bins = sums[_PRESENT]
        _match(sums[_Y] / bins, sums[_VARIANCE] / bins, slope, columns[_Y, i], i, out)
        rise = min(max(growth[i] * sums[_DETRENDED] / sums[_VARIANCE], 1.0), _MOST_GROWTH)
        out[_SCALE, i] *= rise
        out[_SIZE, i] *= rise


@helper
def _variance_at(y: float, scaling: In2, i: int) -> float:
    """What bin i's scaling gives for the summed squared weights that go with this sum."""
    typical = scaling[_TYPICAL, i]
    return scaling[_SCALE, i] * (typical + scaling[_SHIFT, i]) + scaling[_SIZE, i] * (y - typical)


@inlined
def _measure_misses(columns: Out2, scaling: In2, spike: float, misses: Out1) -> float:
    """By how many errors each bin's variance misses the borrowed one. Gives their spread, which for
    one kind of weights is the same in every bin, and grows as the weights get uneven.

    A bin of light events may just lack the rare heavy ones. So from here on it counts for no more
    events than its neighbours' weights would need to give its sum, if the `spike` allows for those.
    """
    squares = filled = 0.0
    for i in range(len(misses)):
        misses[i] = 0.0
        if columns[_EVENTS, i] > 0:
            ratio = columns[_VARIANCE, i] / _variance_at(abs(columns[_Y, i]), scaling, i)
            columns[_EVENTS, i] *= min(max(ratio, 1 / spike), 1.0)
            misses[i] = abs(math.log(ratio)) * math.sqrt(columns[_EVENTS, i])
            squares, filled = squares + min(misses[i], _PLAINLY) ** 2, filled + 1
    return min(math.sqrt(squares / filled), _WIDEST_SPREAD)


@inlined
def _allow_for_dispersion(columns: In2, scaling: Out2) -> None:
    """Borrowed scales are noisy, and miss a rare large weight. A common factor, which moves no
    estimate, makes the effective counts vary no more than Poisson counts do."""
    variance = counts = 0.0
    for i in range(columns.shape[1]):
        if columns[_PRESENT, i]:
            variance += columns[_VARIANCE, i] / scaling[_SIZE, i] ** 2
            counts += _variance_at(columns[_Y, i], scaling, i) / scaling[_SIZE, i] ** 2
    for i in range(columns.shape[1]):
        scaling[_SCALE, i] *= max(variance / counts, 1.0)
        scaling[_SIZE, i] *= max(variance / counts, 1.0)


@kernel
def _scale(histograms: Out3, shape: IntsIn1, is_plain: bool, scalings: Out3) -> None:
    """Each histogram has the columns from `_Y` on. Those from `_EVENTS` on are filled in."""
    n = histograms.shape[2]
    work = borrow((6, max(n, _COLUMNS)))
    misses, logs, distances, growth = work[0, :n], work[1, :n], work[2, :n], work[3, :n]
    totals, sums = work[4], work[5]
    for item in range(len(histograms)):
        columns, scaling = histograms[item], scalings[item]
        y, variances, events = columns[_Y], columns[_VARIANCE], columns[_EVENTS]
        for column in _Y, _VARIANCE, _PRESENT:
            totals[column] = 0.0
            for i in range(n):
                totals[column] += columns[column, i]
        slope, overall = _slope(y, variances, columns[_PRESENT]), totals[_VARIANCE] / totals[_Y]
        totals[_EVENTS] = _count_events(y, variances, max(slope, _LEAST_WEIGHT * overall), events)
        slope = max(slope, _LEAST_SLOPE * overall)
        spike = _log_weights(columns, logs)
        _find_growth(columns, shape, logs, distances, growth)
        totals[_DETRENDED] = 0.0
        for i in range(n):
            columns[_DETRENDED, i] = variances[i] / growth[i]
            totals[_DETRENDED] += columns[_DETRENDED, i]
        if totals[_VARIANCE] > _STEEP * totals[_DETRENDED]:
            spike = 1.0  # the heavy events have a region of their own, which no pool should reach
        _borrow(columns, totals, shape, slope, spike, growth, sums, scaling)

        # A bin's bias in events is at most the spread. Bins of n events, with N in all, then bias
        # the fit by at most √N/n times as many errors.
        spread = _measure_misses(columns, scaling, spike, misses)
        enough = max(spread * math.sqrt(totals[_EVENTS]) / _MOST_BIAS, _FEWEST_FOR_OWN)
        for i in range(n):
            differs = events[i] >= _FEWEST_TO_TELL and misses[i] > _PLAINLY * max(spread, 1.0)
            if events[i] >= enough or differs or (is_plain and events[i] > 0):
                _match(y[i], variances[i], slope, y[i], i, scaling)
        if not is_plain:
            _allow_for_dispersion(columns, scaling)
    give_back(work)


def scaling_of(
    sums: Floats, variances: Floats, present: Floats, shape: tuple[int, ...], is_plain: bool
) -> Scaling:
    """For flattened histograms of this shape, one to a row, which hold 0 where `present` does.

    If `is_plain`, every bin that is not empty keeps its own scale.
    """
    count = max(len(sums), len(variances), len(present))
    histograms = np.empty((count, _COLUMNS, sums.shape[1]))
    histograms[:, _Y], histograms[:, _VARIANCE], histograms[:, _PRESENT] = sums, variances, present
    scalings = np.empty((count, len(Scaling._fields), sums.shape[1]))
    _scale(histograms, np.array(shape), is_plain, scalings)
    return Scaling(*scalings.swapaxes(0, 1))


def scaling_in(
    data: pf.Data, sums: Floats, variances: Floats, present: Floats | None, is_plain: bool
) -> Scaling:
    """The same in the bins that these data fit, with the histograms along the first axis. Each may
    leave out more bins, where `present` is 0."""
    if present is None:
        present = np.ones((1, *data.shape))
    else:
        sums, variances = np.where(present, sums, 0.0), np.where(present, variances, 0.0)
    if (whole := data.whole) is None:
        y, squares, counted = (own.reshape(len(own), -1) for own in (sums, variances, present))
        found = scaling_of(y, squares, counted, data.shape, is_plain)
        return Scaling(*(own.reshape(-1, *data.shape) for own in found))
    # Among all the bins, each has its true neighbours.
    y, squares, counted = (
        np.nan_to_num(whole.spread(own)).reshape(len(own), -1) for own in (sums, variances, present)
    )
    found = scaling_of(y, squares, counted, whole.shape, is_plain)
    return Scaling(*(own[:, whole.rows] for own in found))


def drawn(
    means: Floats, variances: Floats, sizes: Floats, rng: np.random.Generator, count: int
) -> tuple[Floats, Floats]:
    """The sums of weights and of their squares, for so many new histograms with these on average.

    The weights in a bin have one size, and are negative as often as the variance requires.
    """
    events, surplus = variances / sizes**2, means / sizes
    positive, negative = (
        rng.poisson(np.maximum(events + sign * surplus, 0) / 2, (count, *means.shape))
        for sign in (1, -1)
    )
    return sizes * (positive - negative), sizes**2 * (positive + negative)


def resampled(
    y: Floats, variances: Floats, rng: np.random.Generator, count: int
) -> tuple[Floats, Floats]:
    """The same for a bootstrap, with each bin's own sums. One with no variance stays as it is."""
    is_random = variances > 0
    with np.errstate(all="ignore"):
        sizes = np.where(is_random, np.minimum(variances / abs(y), np.sqrt(variances)), 1.0)
    sums, squares = drawn(y * is_random, variances, sizes, rng, count)
    return np.where(is_random, sums, y), squares
