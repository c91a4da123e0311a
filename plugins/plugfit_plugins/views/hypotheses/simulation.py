"""Tail probabilities of the likelihood ratio, from simulated repeats of the experiment.

Data are drawn at several values of the signal, each with the other parameters at their best for the
real data. Where the cost is the very likelihood that the data are drawn from, every data set then
serves for every value, weighted by its likelihood there over that of the whole mixture. This is
importance sampling. It reaches a tail of 5σ, or of 50σ, with the same few thousand data sets.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.interpolate import PchipInterpolator

import plugfit as pf
from plugfit.inputs import data_of
from plugfit.kernels import Bools, Floats

from . import asymptotic
from .event_counts import rough_error
from .experiments import Experiments
from .signal import Signal

TIE = 1e-3  # of -2 ln L. Equal counts give equal ratios, but for the fits' convergence
_TRUE_LIKELIHOODS = ("binomial", "chi2", "poisson", "unbinned")
_FEWEST_IN_TAIL = 10  # data sets, from which a tail's probability is estimated
_ANCHOR = 0.1  # the share of the simulations from which a tail beyond them all is extrapolated
_EXTRAPOLATION_ERROR = 0.3  # of such a p-value: about the most seen, in a search among few counts
# The simulated values lie where the asymptotic CLs is these multiples of its size at the limit.
_AROUND_LIMIT = np.array([4, 1.5, 0.6, 0.2, 0.03])
_SAME_VALUE = 0.12  # of the distance from 0 or from the fit: nearer values would add nothing
_MOST_WIDENINGS = 6  # of the range of those values, by a factor of two each


class Tail(NamedTuple):
    """The logarithm of a probability with its standard error, and the data sets not fitted."""

    log_p: float
    error: float = 0.0
    failures: int = 0
    is_extrapolated: bool = False


class Limits(NamedTuple):
    """The observed limit with its error, those expected in the `BANDS`, and the failed fits."""

    value: float
    error: float
    expected: Floats
    failures: int = 0
    is_upper_bound: bool = False


def can_reweight(signal: Signal) -> bool:
    """Whether the cost is known to be -2 ln of the density that the data are drawn from."""
    for part in signal.cost.parts:
        if (data := data_of(part.objective)) is not None:
            is_weighted = data.weights is not None or data.variances is not None
            is_known = pf.objectives.label(part.objective) in _TRUE_LIKELIHOODS
            if is_weighted or part.can.unknown_scatter or not is_known:
                return False
    return True


class _Mixture:
    """Data sets from several points.

    Attributes:
        log_weights: for each point a row, whose exponentials sum to a probability under it.
    """

    def __init__(
        self,
        signal: Signal,
        points: Floats,
        counts: Sequence[int],
        rng: np.random.Generator,
        direction: int = 1,
    ) -> None:
        """The signal is fitted only on the side of 0 that the `direction` gives."""
        self.repeats = Experiments.drawn(signal, points, counts, rng, signal.one_side(direction))
        self._sources, self._counts = np.repeat(np.arange(len(points)), counts), np.array(counts)
        log_counts = np.log(self._counts)[:, None]
        if can_reweight(signal):
            logs = np.array([self.repeats.deviances(point) for point in points]) / -2
            self.log_weights = logs - special.logsumexp(logs + log_counts, axis=0)
        else:
            is_own = self._sources == np.arange(len(points))[:, None]
            self.log_weights = np.where(is_own, -log_counts, -math.inf)

    def tail(self, point: int, is_in: Bools) -> tuple[float, Floats]:
        """ln of the probability of these data sets under a point, and each one's share of it."""
        logs = np.nan_to_num(self.log_weights[point], nan=-math.inf, neginf=-math.inf)
        logs = np.where(is_in, logs, -math.inf)
        total = float(np.logaddexp.reduce(logs))
        return total, np.nan_to_num(np.exp(logs - total))

    def error(self, shares: Floats) -> float:
        """The standard error of a sum over the data sets, whose number from each point is fixed."""
        means = np.bincount(self._sources, shares) / self._counts
        return float(np.linalg.norm(shares - means[self._sources]))


def counted_tail(simulated: Floats, observed: float, dimensions: int) -> Tail:
    """The share of the simulated significances that reach the observed one.

    If too few do, the tail is continued from the highest tenth of them as that of χ² with so many
    degrees of freedom, which it approaches up to a factor (Davies, Biometrika 74, 33, 1987).
    """
    failures = int(np.isnan(simulated).sum())
    squares = np.square(simulated[~np.isnan(simulated)])
    count, beyond = len(squares), int(np.count_nonzero(squares >= observed**2 - TIE))
    anchor = float(np.quantile(squares, 1 - _ANCHOR)) if count else 0.0
    if beyond >= min(_FEWEST_IN_TAIL, _ANCHOR * count) or not anchor:
        share = (beyond + 1) / (count + 1)
        return Tail(math.log(share), math.sqrt((1 - share) / (beyond + 1)), failures)
    fall = _log_chi2_tail(observed**2, dimensions) - _log_chi2_tail(anchor, dimensions)
    error = math.hypot(1 / math.sqrt(_ANCHOR * count), _EXTRAPOLATION_ERROR)
    return Tail(math.log(_ANCHOR) + fall, error, failures, True)


def _log_chi2_tail(square: float, dimensions: int) -> float:
    if (tail := special.chdtrc(dimensions, square)) > 0 or math.isinf(square):
        return float(np.log(tail))
    half = dimensions / 2
    return (half - 1) * math.log(square / 2) - square / 2 - math.lgamma(half)


def log_tail(signal: Signal, direction: int, draws: int, rng: np.random.Generator) -> Tail:
    """Of a fit at least as far in this direction as the real one, if there is no signal."""
    reweights = can_reweight(signal)
    points = np.array([signal.null_point, signal.fit.x][: 1 + reweights])
    mixture = _Mixture(signal, points, [draws // len(points)] * len(points), rng, direction)
    repeats = mixture.repeats
    _, least = repeats.minima(repeats.truths)
    rises = np.maximum(repeats.minima(signal.null_point, signal.zero)[1] - least, 0.0)
    rises[~np.isfinite(least)] = math.nan
    if not reweights:
        observed = float(asymptotic.local_z(signal, signal.null_rise))
        return counted_tail(asymptotic.local_z(signal, rises), observed, 1)
    log_p, shares = mixture.tail(0, rises >= signal.null_rise - TIE)
    return Tail(min(log_p, 0.0), mixture.error(shares), int(np.isnan(rises).sum()))


def limits(signal: Signal, size: float, draws: int, rng: np.random.Generator) -> Limits:
    """The limits at which CLs falls to this size."""
    values = _values_to_simulate(signal, size)
    for _ in range(_MOST_WIDENINGS):
        found = _limits_among(signal, values, size, draws, rng)
        if np.isfinite([found.value, *found.expected]).all() or values[-1] >= signal.farthest:
            break
        values = np.unique(
            np.minimum(np.append(values, values[-1] * np.sqrt([2, 4])), signal.farthest)
        )
    return found


def _values_to_simulate(signal: Signal, size: float) -> Floats:
    """They surround the observed limit and the expected ones, as the formulas foresee them."""
    if (error := rough_error(signal)) is None:
        sensitivity = asymptotic.expected_sensitivity(signal)
    else:
        sensitivity = functools.partial(np.multiply, 1 / error)
    around = asymptotic.observed_limits(signal, sensitivity, np.minimum(size * _AROUND_LIMIT, 0.45))
    expected = asymptotic.expected_limits(signal, sensitivity, size)
    wanted = np.minimum([*around, *expected, 1.5 * expected[-1]], signal.farthest)
    values = list[float]()
    for value in np.sort(wanted[np.isfinite(wanted)]).tolist():
        reach = min(value, abs(value - max(signal.value, 0.0)))
        if value > signal.zero and (not values or value - values[-1] > _SAME_VALUE * reach):
            values.append(value)
    return np.array(values)


def _limits_among(
    signal: Signal, values: Floats, size: float, draws: int, rng: np.random.Generator
) -> Limits:
    if not len(values):
        return Limits(math.inf, 0.0, np.full(len(asymptotic.BANDS), math.inf))
    points, rises = signal.profile(values)
    observed = signal.statistics(rises, values)
    # The lowest band rests on 2% of the data sets without a signal, so those are the most.
    counts = [max(draws // 3, 1), *[max(2 * draws // (3 * len(values)), 1)] * len(values)]
    mixture = _Mixture(signal, np.vstack([signal.null_point, points]), counts, rng)
    simulated = _statistics(mixture, values, points)
    log_cls, errors, is_bound = np.empty((len(values), 1 + len(asymptotic.BANDS))), [], []
    for row, statistics in enumerate(simulated):
        typical = _quantiles(statistics, mixture.tail(0, ~np.isnan(statistics))[1])
        for column, statistic in enumerate([observed[row], *typical]):
            found = _log_cls(mixture, 1 + row, statistics, statistic)
            log_cls[row, column] = found.log_p
            if not column:
                errors.append(found.error)
                is_bound.append(found.is_extrapolated)
    crossings = [_crossing(signal, values, column, size) for column in log_cls.T]
    value, slope = crossings[0]
    nearest = int(np.abs(values - min(value, values[-1])).argmin())
    expected = np.maximum.accumulate([place for place, _ in crossings[1:]])
    failures = int(np.isnan(simulated).any(axis=0).sum())
    error = float(np.interp(value, values, errors)) * slope
    return Limits(value, error, expected, failures, is_bound[nearest])


def _statistics(mixture: _Mixture, values: Floats, points: Floats) -> Floats:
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


def _log_cls(mixture: _Mixture, point: int, statistics: Floats, observed: float) -> Tail:
    is_in = statistics >= observed - TIE
    (with_signal, shares), (without, null_shares) = (mixture.tail(j, is_in) for j in (point, 0))
    if np.count_nonzero(null_shares) < _FEWEST_IN_TAIL or not shares.any():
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
