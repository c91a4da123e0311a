"""How many events a test rests on, which decides whether the asymptotic formulas hold.

A signal of two errors changes the expected number ν in each bin by the share u. The test then rests
on (Σ ν u²)²/Σ ν u⁴ events: the inverse of the excess kurtosis of its score. For one bin that is ν
itself, and for a peak it is about the number under the peak, however full the sidebands are.
"""

import math
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import Member, data_of, members_of, offers, rebuilt
from plugfit.kernels import Floats

from ...objectives.counting.base import Counts
from .asymptotic import observed_sensitivity
from .experiments import check_size
from .signal import Signal

_ERRORS = 2.0  # the size of that signal, which is about that of a limit
_NEAR_ENOUGH, _MOST_TRIES, _MOST_GROWTH = 0.2, 12, 30  # in the search for it, as factors
_NEGLIGIBLE = 0.01  # of the information: counts that give less than this do not matter
_LISTS, _LISTED_EVENTS = 8, 100_000  # at most so many lists of events are drawn, of so many in all


def effective_events(signal: Signal) -> float:
    """That number, or the number seen in all if it is less. It is inf where the data are neither
    counts nor events."""
    if not (members := _counted_members(signal)):
        return math.inf
    if math.isinf(signal.null_rise):  # no event at all is expected where some were seen
        return 0.0
    value, means, shares = _signal_of_two_errors(signal, members)
    information = means @ shares**2
    if len(members) < len(signal.cost.parts):
        whole = observed_sensitivity(signal)(np.array([value]))[0] ** 2
        if information <= _NEGLIGIBLE * whole:
            return math.inf
    seen = sum(_seen(member.objective) for member in members)
    return min(float(np.nan_to_num(information**2 / (means @ shares**4))), seen)


def rough_error(signal: Signal) -> float | None:
    """The signal's error if there is none of it, from the expected numbers of events. Unlike the
    likelihood's curvature this exists without any event. None unless all the data are counted."""
    members = _counted_members(signal)
    if len(members) < len(signal.cost.parts):
        return None
    return (_signal_of_two_errors(signal, members)[0] - signal.zero) / _ERRORS


def _signal_of_two_errors(signal: Signal, members: list[Member]) -> tuple[float, Floats, Floats]:
    """Its value, with ν and u. The other parameters follow the profile, and absorb a part."""
    named, size = signal.cost.parameters.values, _ERRORS * signal.step
    null = named(signal.null_point)
    for _ in range(_MOST_TRIES):
        value = min(signal.zero + size, signal.farthest)
        other = named(signal.profile(np.array([value]))[0][0])
        found = [_changes(own.objective, own.own(null), own.own(other)) for own in members]
        means, shares = np.concatenate(found, axis=1)
        factor = _ERRORS / max(math.sqrt(means @ shares**2), _ERRORS / _MOST_GROWTH)
        if abs(factor - 1) < _NEAR_ENOUGH or (factor > 1 and value == signal.farthest):
            break
        size *= factor
    return value, means, shares


def _seen(objective: Any) -> float:
    data = objective.data
    if isinstance(objective, Counts):
        return float(objective.counts.sum())
    return len(data) if data.y is None else float(min(data.y.sum(), (data.trials - data.y).sum()))


def has_counts(signal: Signal) -> bool:
    """Whether any of the data are counts or events."""
    return bool(_counted_members(signal))


def _counted_members(signal: Signal) -> list[Member]:
    return [member for member in members_of(signal.fit.objective) if _is_counted(member.objective)]


def _is_counted(objective: Any) -> bool:
    data = data_of(objective)
    if data is None:
        return False
    return data.y is None or data.trials is not None or isinstance(objective, Counts)


def _changes(objective: Any, null: pf.Values, other: pf.Values) -> Floats:
    """Two rows: the expected numbers with the signal, and the shares of them that it changes."""
    if objective.data.y is None:
        return _changes_of_events(objective, null, other)
    before, after = _means(objective, null), _means(objective, other)
    larger = np.maximum(before, after)
    return np.array([larger, np.where(larger > 0, (after - before) / larger, 0.0)])


def _means(objective: Any, values: pf.Values) -> Floats:
    """The expected number of entries in each bin, whatever their weights."""
    if isinstance(objective, Counts):
        return np.maximum(objective.mean_counts(values), 0.0).ravel()
    # Few failures are as coarse as few successes.
    chances, trials = np.clip(objective.predict(values), 0, 1), objective.data.trials
    return np.append(trials * chances, trials * (1 - chances))


def _changes_of_events(objective: Any, null: pf.Values, other: pf.Values) -> Floats:
    """Events that are drawn with the signal take the place of bins."""
    if not offers(objective).simulate:
        lists = [objective]
    else:
        check_size(objective, other)
        rng = np.random.default_rng(0)  # the choice of a method should be the same each time
        count = min(_LISTED_EVENTS // (len(objective.data) + 1) + 1, _LISTS)
        drawn = [objective.simulate(other, rng) for _ in range(count)]
        lists = [rebuilt(objective, data) for data in drawn if len(data)]
    logs = [np.zeros(0)]
    for own in lists:
        weights = 1.0 if own.data.weights is None else own.data.weights
        logs.append(np.ravel((own.terms(null) - own.terms(other)) / (2 * weights)))
    shares = -np.expm1(-np.abs(np.nan_to_num(np.concatenate(logs))))
    return np.array([np.full(len(shares), 1 / max(len(lists), 1)), shares])
