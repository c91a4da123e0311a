"""CLs from data simulated at a few values of the signal, and where it falls to a given size."""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.interpolate import PchipInterpolator

from plugfit.kernels import Floats

from . import asymptotic
from .event_counts import rough_error
from .experiments import Experiments
from .signal import Signal
from .simulation import FEWEST_IN_TAIL, TIE, Tail, WeightedRepeats

# The observed limit is sought where the asymptotic CLs is these multiples of its size.
_AROUND_LIMIT = np.array([4, 1.4, 0.4, 0.04])
_BEYOND_BANDS = 1.5  # and the expected ones up to this multiple of the highest asymptotic one
_MOST_WIDENINGS = 6  # of either range, by a factor of two each
_NULL_SHARE = 1 / 3  # of the data sets have no signal, since the lowest band rests on 2% of those


class Limits(NamedTuple):
    """The observed limit with its error, those expected in the `BANDS`, and the failed fits."""

    value: float
    error: float
    expected: Floats
    failures: int = 0
    is_upper_bound: bool = False


def limits(signal: Signal, size: float, draws: int, rng: np.random.Generator) -> Limits:
    """The limits at which CLs falls to this size."""
    observed, expected = _values_to_simulate(signal, size)
    typical = Experiments.asimov(signal) or asymptotic.stand_ins(signal)
    for _ in range(_MOST_WIDENINGS):
        found = _limits_among(typical, observed, expected, size, draws, rng)
        counts = len(observed), len(expected)
        if math.isinf(found.value):
            observed = _widened(signal, observed)
        if np.isinf(found.expected).any():
            expected = _widened(signal, expected)
        if (len(observed), len(expected)) == counts:
            break
    return found


def _values_to_simulate(signal: Signal, size: float) -> tuple[Floats, Floats]:
    """Those round the observed limit and round the expected ones, as the formulas foresee them."""
    if (error := rough_error(signal)) is None:
        sensitivity = asymptotic.expected_sensitivity(signal)
    else:
        sensitivity = functools.partial(np.multiply, 1 / error)
    around = asymptotic.observed_limits(signal, sensitivity, np.minimum(size * _AROUND_LIMIT, 0.45))
    bands = asymptotic.expected_limits(signal, sensitivity, size)
    bands = np.append(bands, _BEYOND_BANDS * bands[-1])
    return _allowed(signal, around), _allowed(signal, bands)


def _allowed(signal: Signal, values: Floats) -> Floats:
    """In order and within the bounds. There is always one, even if the formulas found no limit."""
    values = np.minimum(values, signal.upper)
    values = np.unique(values[(values > signal.zero) & (values <= signal.farthest)])
    return (
        values if len(values) else np.array([min(max(signal.value, 0) + signal.step, signal.upper)])
    )


def _widened(signal: Signal, values: Floats) -> Floats:
    return _allowed(signal, np.append(values, values[-1] * np.sqrt([2, 4])))


def _limits_among(
    typical: Experiments,
    observed: Floats,
    expected: Floats,
    size: float,
    draws: int,
    rng: np.random.Generator,
) -> Limits:
    """For the observed limit the other parameters follow the real data's profile. For the expected
    ones they follow that of `typical` data without a signal."""
    signal, values = typical.signal, np.append(observed, expected)
    points, rises = signal.profile(observed)
    for value in expected:
        points = np.vstack([points, np.median(typical.minima(signal.null_point, value)[0], axis=0)])
    counts = [_NULL_SHARE, *[(1 - _NULL_SHARE) / len(values)] * len(values)]
    mixture = WeightedRepeats(
        signal, np.vstack([signal.null_point, points]), [math.ceil(n * draws) for n in counts], rng
    )
    simulated, real = _statistics(mixture, values, points), signal.statistics(rises, observed)

    tails = [_log_cls(mixture, 1 + row, simulated[row], own) for row, own in enumerate(real)]
    limit, slope = _crossing(signal, observed, np.array([tail.log_p for tail in tails]), size)
    error = slope * float(np.interp(limit, observed, [tail.error for tail in tails]))
    nearest = tails[np.abs(observed - min(limit, observed[-1])).argmin()]

    log_cls = []
    for row in range(len(observed), len(values)):
        usual = _quantiles(simulated[row], mixture.tail(0, ~np.isnan(simulated[row]))[1])
        log_cls.append([_log_cls(mixture, 1 + row, simulated[row], own).log_p for own in usual])
    bands = [_crossing(signal, expected, column, size)[0] for column in np.transpose(log_cls)]
    failures = int(np.isnan(simulated).any(axis=0).sum())
    return Limits(limit, error, np.maximum.accumulate(bands), failures, nearest.is_extrapolated)


def _statistics(mixture: WeightedRepeats, values: Floats, points: Floats) -> Floats:
    """q̃ of each data set against each value, with a row for each value."""
    repeats, place = mixture.repeats, mixture.repeats.signal.place
    best, least = repeats.minima(repeats.truths)
    costs, counts = np.tile(least, (len(values), 1)), mixture.log_weights > -math.inf
    for row, value in enumerate(values):
        sets = np.flatnonzero((best[:, place] < value) & (counts[0] | counts[1 + row]))
        if len(sets):
            costs[row, sets] = repeats.minima(points[row], value, sets)[1]
    return np.where(np.isfinite(least), np.maximum(costs - least, 0.0), math.nan)


def _quantiles(statistics: Floats, shares: Floats) -> Floats:
    """The statistics of data without a signal that fluctuate by each of the `BANDS`."""
    order = np.argsort(-statistics)
    places = np.searchsorted(shares[order].cumsum(), special.ndtr(asymptotic.BANDS))
    return statistics[order[np.minimum(places, len(order) - 1)]]


def _log_cls(mixture: WeightedRepeats, point: int, statistics: Floats, observed: float) -> Tail:
    is_in = statistics >= observed - TIE
    (with_signal, shares), (without, null_shares) = (mixture.tail(j, is_in) for j in (point, 0))
    if np.count_nonzero(null_shares) < FEWEST_IN_TAIL or not shares.any():
        # CLs is the mean likelihood ratio over the tail, and so at most the ratio at its edge. It
        # approaches that in a deep deficit, and equals it for no events.
        return Tail(-observed / 2, is_extrapolated=True)
    return Tail(with_signal - without, mixture.error(shares - null_shares))


def _crossing(signal: Signal, values: Floats, log_cls: Floats, size: float) -> tuple[float, float]:
    """Where CLs falls to the size, and how far that moves for a unit of its logarithm."""
    falls, values = np.append(0.0, -log_cls), np.append(signal.zero, values)
    is_new_high = np.append(True, falls[1:] > np.maximum.accumulate(falls)[:-1])
    is_kept = is_new_high & np.isfinite(falls)
    if not falls[is_kept][-1] >= -math.log(size):
        return math.inf, 0.0
    curve = PchipInterpolator(falls[is_kept], values[is_kept])
    return float(curve(-math.log(size))), float(curve(-math.log(size), 1))
