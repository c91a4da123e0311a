"""The tail of a goodness-of-fit statistic at few counts, summed over all possible data.

The statistic is a sum over independent bins, so its distribution is the convolution of theirs. Each
bin's term is rounded to a grid, the observed one too, which keeps the sum exact and ties equal. The
data are not fitted again, which could only lower their statistic, so the p-value errs on the high
side.
"""

import math

import numpy as np

from plugfit.kernels import Floats, In1, In2, Out1, borrow, give_back, helper, kernel

_CELLS = 256  # of the grid, from the lowest statistic to the observed one
_NEGLIGIBLE = 1e-30  # the chance of a count
_WIDEST = 12.0  # standard deviations, beyond which a count of a large mean is negligible
_STEPS = 25.0  # to a standard deviation: of a large mean, not every count needs a term
_MOST_COUNTS = 2048  # that those leave to one bin


@helper
def _term(count: float, mean: float, slope: float, is_pearson: bool) -> float:
    """One bin's part of the statistic."""
    excess = count - mean
    if is_pearson:
        return excess * excess / mean
    return 2 * ((count * math.log(count / mean) if count > 0 else 0.0) - excess) - slope * excess


@helper
def _lowest_term(mean: float, slope: float, is_pearson: bool) -> float:
    """The least that any count gives. It is one of the two round the continuous minimum."""
    below = np.floor(mean * math.exp(slope / 2))
    return min(_term(below, mean, slope, is_pearson), _term(below + 1, mean, slope, is_pearson))


@helper
def _bin_chances(mean: float, slope: float, is_pearson: bool, cell: float, chances: Out1) -> None:
    """The chance that one bin's term is in each cell. The last takes all that lie higher."""
    for place in range(len(chances)):
        chances[place] = 0.0
    step = np.floor(math.sqrt(mean) / _STEPS) + 1
    count = max(np.floor(mean - _WIDEST * math.sqrt(mean)), 0.0)
    lowest, log_mean = _lowest_term(mean, slope, is_pearson), math.log(mean)
    for _ in range(_MOST_COUNTS):
        chance = step * math.exp(count * log_mean - mean - math.lgamma(count + 1))
        if count > mean and chance < _NEGLIGIBLE:
            break
        cells = np.rint((_term(count, mean, slope, is_pearson) - lowest) / cell)
        chances[int(min(max(cells, 0.0), len(chances) - 1))] += chance
        count += step


@helper
def _add_bin(chances: In1, below: In1, then_below: Out1) -> float:
    """`below` has the chances of the sums that are lower than the observed one. Gives the chance
    that this bin takes the sum up to that."""
    size, tail, top = len(below), 0.0, 0.0
    for place in range(size):
        then_below[place] = 0.0
    for cells in range(size + 1):
        if cells:
            top += below[size - cells]
        chance = chances[cells]
        if chance > 0:
            tail += chance * top
            shifted = then_below[cells:]
            for place in range(size - cells):
                shifted[place] += chance * below[place]
    return tail


@helper
def _excesses(y: In1, means: In1, slopes: In1, is_pearson: bool, excesses: Out1) -> float:
    """How far each bin's observed term lies above its lowest possible one. Gives their sum."""
    total = 0.0
    for i in range(len(y)):
        excesses[i] = 0.0
        if means[i] > 0:
            observed = _term(y[i], means[i], slopes[i], is_pearson)
            excesses[i] = max(observed - _lowest_term(means[i], slopes[i], is_pearson), 0.0)
        total += excesses[i]
    return total


@kernel
def _tails(y: In2, means: In2, slopes: In2, is_pearson: bool, out: Out1) -> None:
    """For each row, convolve the bins' distributions one by one, and collect the tail."""
    n = y.shape[1]
    work = borrow((4, max(n, 2 * _CELLS + 1)))
    below, then_below, chances, excesses = work[0], work[1], work[2], work[3]
    for item in range(len(y)):
        total = _excesses(y[item], means[item], slopes[item], is_pearson, excesses)
        if not 0 < total < math.inf:
            out[item] = 1.0 if total == 0 else math.nan
            continue
        cell, size = total / _CELLS, 0
        for i in range(n):
            size += int(np.rint(excesses[i] / cell))  # rounding can at most double a term
        for place in range(size):
            below[place] = place == 0
        out[item] = size == 0
        for i in range(n):
            if means[item, i] > 0:
                _bin_chances(means[item, i], slopes[item, i], is_pearson, cell, chances[: size + 1])
                out[item] += _add_bin(chances, below[:size], then_below[:size])
                below, then_below = then_below, below
    give_back(work)


def deviance_tails(y: Floats, means: Floats, slopes: Floats) -> Floats:
    """For each row, the chance of so high a deviance less Σ slope·(y - mean), which is the part
    that the fit takes up. A bin with a mean of 0 is left out."""
    out = np.empty(len(y))
    _tails(y, means, slopes, False, out)
    return out


def pearson_tails(y: Floats, means: Floats) -> Floats:
    """The same for Pearson's χ²."""
    out = np.empty(len(y))
    _tails(y, means, np.zeros_like(means), True, out)
    return out
