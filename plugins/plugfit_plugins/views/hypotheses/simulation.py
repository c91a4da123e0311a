"""Tail probabilities of the likelihood ratio, from simulated repeats of the experiment.

Data are drawn at several values of the signal, each with the other parameters at their best for the
real data. Where the cost is the very likelihood that the data are drawn from, every data set then
serves for every value, weighted by its likelihood there over that of the whole mixture. This is
importance sampling. It reaches a tail of 5σ, or of 50σ, with the same few thousand data sets.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.inputs import data_of
from plugfit.kernels import Bools, Floats

from . import asymptotic
from .experiments import Experiments
from .signal import Signal

TIE = 1e-3  # of -2 ln L. Equal counts give equal ratios, but for the fits' convergence
_TRUE_LIKELIHOODS = ("binomial", "chi2", "poisson", "unbinned")
FEWEST_IN_TAIL = 10  # data sets, from which a tail's probability is estimated
_ANCHOR = 0.1  # the share of the simulations from which a tail beyond them all is extrapolated
_EXTRAPOLATION_ERROR = 0.07  # of such a significance, as seen in a search among few counts


class Tail(NamedTuple):
    """The logarithm of a probability with its standard error, and the data sets not fitted."""

    log_p: float
    error: float = 0.0
    failures: int = 0
    is_extrapolated: bool = False


def can_reweight(signal: Signal) -> bool:
    """Whether the cost is known to be -2 ln of the density that the data are drawn from."""
    for part in signal.cost.parts:
        if (data := data_of(part.objective)) is not None:
            is_weighted = data.weights is not None or data.variances is not None
            is_known = pf.objectives.label(part.objective) in _TRUE_LIKELIHOODS
            if is_weighted or part.can.unknown_scatter or not is_known:
                return False
    return True


class WeightedRepeats:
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
    if beyond >= min(FEWEST_IN_TAIL, _ANCHOR * count) or not anchor:
        share = (beyond + 1) / (count + 1)
        return Tail(math.log(share), math.sqrt((1 - share) / (beyond + 1)), failures)
    fall = _log_chi2_tail(observed**2, dimensions) - _log_chi2_tail(anchor, dimensions)
    error = math.hypot(1 / math.sqrt(_ANCHOR * count), _EXTRAPOLATION_ERROR * observed)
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
    mixture = WeightedRepeats(signal, points, [draws // len(points)] * len(points), rng, direction)
    repeats = mixture.repeats
    _, least = repeats.minima(repeats.truths)
    rises = np.maximum(repeats.minima(signal.null_point, signal.zero)[1] - least, 0.0)
    rises[~np.isfinite(least)] = math.nan
    if not reweights:
        observed = float(asymptotic.local_z(signal, signal.null_rise))
        return counted_tail(asymptotic.local_z(signal, rises), observed, 1)
    log_p, shares = mixture.tail(0, rises >= signal.null_rise - TIE)
    return Tail(min(log_p, 0.0), mixture.error(shares), int(np.isnan(rises).sum()))
