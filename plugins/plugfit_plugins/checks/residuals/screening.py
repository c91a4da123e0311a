"""One quick pass over the residuals of many fits, for symptoms that call for a closer look."""

import numpy as np

from plugfit.cost import CostPart
from plugfit.kernels import Floats, In1, In2, Ints, IntsIn1, IntsOut1, summing_kernel

# The symptoms, as bits. A faint curve is hardly nearer the data than a constant.
CORRELATED, PLAINLY_CORRELATED, WEAKLY_CORRELATED, UNEQUAL, FAINT, _UNSORTED = 1, 2, 4, 8, 16, 32
_CORRELATION = 0.5  # of neighbours: more than a slightly imperfect model or a filter leaves
_SIGNIFICANT = 3.5  # standard deviations of that correlation, so one false alarm in 4,000
# A weaker pattern flags nothing, but is worth a search: noise shows one in 7,000 fits at most.
_WEAK_CORRELATION, _WEAKLY_SIGNIFICANT = 0.25, 3.25
_KURTOSIS = 4.0  # noise has 3, and scatter uneven enough to double an error has 6 or more
_FAINT_GAIN = 25.0  # a χ² below a constant's that a search can find in pure noise
_LONGEST_SORT = 20_000  # rows; past it, sorting takes longer than the fit
_NO_X, _NO_Y, _NO_COUNTS = np.zeros(0), np.zeros((0, 0)), np.zeros(0, np.int64)


@summing_kernel
def _screen(residuals: In2, x: In1, y: In2, counts: IntsIn1, symptoms: IntsOut1) -> int:
    """Note what is odd about each row of residuals. Returns all the symptoms together.

    `y` has one row for all, one for each, or none. `counts` are the rows' lengths, if they vary.
    """
    rises = falls = together = 0
    for i in range(len(x) - 1):
        rises += x[i + 1] > x[i]
        falls += x[i + 1] < x[i]
    for item in range(len(residuals)):
        r, count = residuals[item], counts[item] if len(counts) else residuals.shape[1]
        squares = neighbours = fourths = 0.0
        for i in range(count):
            squares += r[i] * r[i]
        inverse = 1 / (squares + 1e-300)
        for i in range(count):
            fourths += (r[i] * r[i] * inverse) ** 2
        for i in range(count - 1):
            neighbours += r[i] * r[i + 1]
        correlation = neighbours * inverse
        significance = correlation * np.sqrt(count)
        found = UNEQUAL if count * fourths > _KURTOSIS else 0
        if correlation > _CORRELATION:
            found |= CORRELATED | (PLAINLY_CORRELATED if significance > _SIGNIFICANT else 0)
        if correlation > _WEAK_CORRELATION and significance > _WEAKLY_SIGNIFICANT:
            found |= WEAKLY_CORRELATED
        if len(y):
            own, total, spread = y[item if len(y) > 1 else 0], 0.0, 0.0
            for i in range(count):
                total += own[i] - own[0]
                spread += (own[i] - own[0]) ** 2
            if (spread - total * total / count - squares) * inverse * count < _FAINT_GAIN:
                found |= FAINT
        symptoms[item] = found
        together |= found
    return together | (_UNSORTED if rises and falls else 0)


def screen(part: CostPart, residuals: Floats, sets: Ints, compares_y: bool) -> Ints | None:
    """For each fit, what is odd about its residuals in the order of x. None if nothing is."""
    data, batches, (fits, count) = part.objective.data, part.terms.batch, residuals.shape
    symptoms, y, counts = np.empty(fits, np.int64), _NO_Y, _NO_COUNTS
    is_vector = type(data.x) is np.ndarray and data.x.shape == (count,) and data.x.dtype == float
    x = data.x if is_vector and count <= _LONGEST_SORT else _NO_X
    if not batches and data.y.shape == (count,):  # the common case, quickly
        y = data.y[None] if compares_y else y
    elif compares_y or "weights" in batches:
        observed = observed_y(part, sets, fits)
        y = observed if compares_y else y
    if "weights" in batches or (len(x) and "x" in batches):  # each fit has an order of its own
        places = _x_of_each(part, sets, fits) if len(x) else np.arange(count)
        if "weights" in batches:  # close the gaps, as a single fit does
            is_absent = np.isnan(observed)
            places, counts = np.where(is_absent, np.inf, places), count - is_absent.sum(axis=1)
        x = _NO_X
        if np.any(places[:, 1:] < places[:, :-1]):
            order = np.argsort(places, axis=1) + count * np.arange(fits)[:, None]
            residuals, y = residuals.take(order), y.take(order) if compares_y else y
    together = _screen(residuals, x, y, counts, symptoms)
    if together & _UNSORTED:
        together = _screen(residuals.take(x.argsort(), axis=1), _NO_X, y, counts, symptoms)
    return symptoms if together else None


def _x_of_each(part: CostPart, sets: Ints, count: int) -> Floats:
    """The x of so many fits, which is one for all unless the batch has its own."""
    if "x" not in part.terms.batch:
        return np.asarray(part.objective.data.x)
    return np.asarray(part.terms.batch["x"].take(_chosen(sets, count), 0))


def _chosen(sets: Ints, count: int) -> Ints:
    return sets if len(sets) else np.zeros(count, int)


def observed_y(part: CostPart, sets: Ints, count: int) -> Floats:
    """Each fit's y, laid out as its residuals are, with NaN for the points that it lacks."""
    batches, data = part.terms.batch, part.objective.data
    chosen = _chosen(sets, count)
    y = batches["y"].take(chosen, 0) if "y" in batches else np.tile(data.y.ravel(), (count, 1))
    y = y.reshape(count, len(data))
    y = np.hstack([y.real, y.imag]) if y.dtype.kind == "c" else y
    if "weights" not in batches:
        return y
    is_present = batches["weights"].take(chosen, 0).reshape(count, len(data)) > 0
    return np.where(np.tile(is_present, y.shape[1] // len(data)), y, np.nan)
