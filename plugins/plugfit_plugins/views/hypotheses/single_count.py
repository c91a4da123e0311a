"""One Poisson count with a known background, for which the tails are sums in closed form."""

import math

import numpy as np
from scipy import special, stats

from plugfit.kernels import Floats

from ...objectives.poisson import Poisson
from .asymptotic import BANDS, cls_height
from .roots import reaching
from .signal import Signal

_MOST_TERMS = 100_000  # of a tail that is summed; so far out they fall quickly


def applies(signal: Signal) -> bool:
    """Whether the data are one count whose mean rises with the signal and with nothing else."""
    cost, objective = signal.cost, signal.fit.objective
    if not (type(objective) is Poisson and cost.k == cost.count == 1 and cost.is_one_part):
        return False
    if objective.data.variances is not None or objective.data.y.item() % 1:
        return False
    return _mean(signal, signal.zero + signal.step) > _mean(signal, signal.zero)


def _mean(signal: Signal, value: float) -> float:
    values = signal.cost.parameters.values(np.array([value]))
    return max(float(signal.fit.objective.expected(values).item()), 0.0)


def _log_tail(count: float, mean: float, direction: int) -> float:
    """ln of the chance of this count or a more extreme one, even below the least double."""
    if direction > 0:
        tail = special.gammainc(count, mean) if count else 1.0
    else:
        tail = special.gammaincc(count + 1, mean)
    if tail > 1e-290:
        return math.log(tail)
    counts = count + direction * np.arange(_MOST_TERMS)
    return float(special.logsumexp(stats.poisson.logpmf(counts[counts >= 0], mean)))


def log_tail(signal: Signal, direction: int) -> float:
    """Of at least the observed count without a signal; for the direction -1, of at most that."""
    return _log_tail(signal.fit.objective.data.y.item(), _mean(signal, signal.zero), direction)


def limits(signal: Signal, size: float) -> tuple[float, Floats]:
    """The observed limit, and those that are expected in each of the `BANDS`."""
    background = _mean(signal, signal.zero)

    def limit(count: float) -> float:
        without = _log_tail(count, background, -1)

        def heights(values: Floats) -> Floats:
            tails = [_log_tail(count, _mean(signal, value), -1) for value in values]
            return cls_height(np.array(tails) - without)

        wanted = [cls_height(math.log(size))]
        return float(reaching(heights, wanted, signal.zero, signal.step, signal.farthest, 1e-9)[0])

    counts = stats.poisson.ppf(special.ndtr(BANDS), background).tolist()
    observed = signal.fit.objective.data.y.item()
    found = {count: limit(count) for count in {observed, *counts}}
    return found[observed], np.array([found[count] for count in counts])
