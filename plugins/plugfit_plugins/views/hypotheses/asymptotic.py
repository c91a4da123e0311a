"""The distributions of the likelihood ratio for many events, or for Gaussian noise.

Student's t takes the place of the normal distribution where the noise was estimated. That is exact
for a linear model.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from plugfit.kernels import Floats

from .experiments import Experiments, why_not_repeatable
from .roots import reaching
from .signal import Signal

# From values of the signal to their distance from 0 in errors, in data that have no signal.
# It is the root of the paper's Asimov statistic.
Sensitivity = Callable[[Floats], Floats]

BANDS = (-2, -1, 0, 1, 2)  # standard deviations of the data, for which a limit is expected
# Simulated data sets that stand in for the Asimov one, and their rows in all. Each gives the
# sensitivity to first order whatever its noise, so their median is good to about 1%.
_STAND_INS, _STAND_IN_ROWS = 31, 300_000


def as_gaussian(t: Any, dof: float) -> Any:
    """The normal deviate that has the same tail as Student's t."""
    if math.isinf(dof):
        return t
    size = -special.ndtri(special.stdtr(dof, -np.abs(t)))
    beyond_doubles = np.sqrt((dof - 0.5) * np.log1p(np.square(t) / dof))
    return np.copysign(np.where(np.isfinite(size), size, beyond_doubles), t)


def local_z(signal: Signal, rises: Any) -> Any:
    """The significance of a fit whose cost lies so far below that without a signal."""
    return as_gaussian(np.sqrt(signal.threshold.squared_distance(rises)), signal.threshold.dof)


def _from_profiles(
    fitted: Any, at_zero: Any, halfway: Floats, at_values: Floats, are_above: Any
) -> Floats:
    """The sensitivity that a data set's own profile shows, from its squared distances in errors.

    It is the distance from 0 to the fit and on to the value. A fit at or below 0 may have been
    stopped short of its minimum, and there it is the curvature of a parabola through three points.
    """
    across = np.sqrt(at_zero) + np.where(are_above, 1, -1) * np.sqrt(at_values)
    bend = np.sqrt(np.maximum(2 * (at_values - 2 * halfway + at_zero), 0.0))
    return np.where(fitted, across, bend)


def observed_sensitivity(signal: Signal) -> Sensitivity:
    """From the real data's profile, which needs no model of how data arise."""
    squared, is_positive = signal.threshold.squared_distance, signal.is_positive
    at_zero = squared(signal.null_rise)

    def sensitivity(values: Floats) -> Floats:
        at_values = squared(signal.profile(values)[1])
        halfway = at_values if is_positive else squared(signal.profile(values / 2)[1])
        return _from_profiles(is_positive, at_zero, halfway, at_values, values > signal.value)

    return sensitivity


def _asimov_sensitivity(asimov: Experiments) -> Sensitivity:
    signal = asimov.signal
    _, least = asimov.minima(signal.null_point, signal.zero)

    def sensitivity(values: Floats) -> Floats:
        _, costs = asimov.minima(signal.null_point, values, np.zeros(len(values), np.int64))
        return np.sqrt(signal.threshold.squared_distance(costs - least))

    return sensitivity


def stand_ins(signal: Signal) -> Experiments:
    """A few data sets without a signal, where there is no Asimov one."""
    count = min(_STAND_IN_ROWS // (signal.cost.count + 1) + 1, _STAND_INS)
    # The seed is fixed, since an asymptotic answer should be the same each time.
    return Experiments.drawn(signal, signal.null_point[None], [count], np.random.default_rng(0))


def _simulated_sensitivity(repeats: Experiments) -> Sensitivity:
    signal, count = repeats.signal, repeats.count
    best, least = repeats.minima(signal.null_point)
    fitted = best[:, signal.place]

    def squared(values: Floats) -> Floats:
        sets = np.tile(np.arange(count), len(values))
        _, costs = repeats.minima(best[sets], values.repeat(count), sets)
        return signal.threshold.squared_distance(costs.reshape(-1, count) - least)

    at_zero = squared(np.array([signal.zero]))

    def sensitivity(values: Floats) -> Floats:
        halfway, at_values = np.split(squared(np.append(values / 2, values)), 2)
        are_above = values[:, None] > fitted
        found = _from_profiles(fitted > signal.zero, at_zero, halfway, at_values, are_above)
        return np.nanmedian(found, axis=1)

    return sensitivity


def has_only_profile(signal: Signal) -> bool:
    """Whether there is no known noise from which to make data without a signal."""
    is_unknown = signal.fit.scatter_is_estimated or signal.cost.is_robust
    return bool(is_unknown or why_not_repeatable(signal))


def expected_sensitivity(signal: Signal) -> Sensitivity:
    """From the Asimov data set where there is one. Lists of events have none, and simulated ones
    stand in. Without a known noise to draw from, it is the observed one."""
    if has_only_profile(signal):
        return observed_sensitivity(signal)
    asimov = Experiments.asimov(signal)
    return _asimov_sensitivity(asimov) if asimov else _simulated_sensitivity(stand_ins(signal))


def cls_height(log_cls: Any) -> Any:
    """CLs as a number of errors, which rises from 0 nearly in proportion to the signal."""
    return -special.ndtri_exp(np.minimum(log_cls, 0.0) - math.log(2))


def observed_limits(signal: Signal, sensitivity: Sensitivity, sizes: Floats) -> Floats:
    """The values of the signal at which CLs falls to each of these sizes."""
    squared, dof = signal.threshold.squared_distance, signal.threshold.dof
    floor = squared(signal.null_rise) if signal.value < signal.zero else 0.0

    def heights(values: Floats) -> Floats:
        q, apart = np.maximum(squared(signal.profile(values)[1]) - floor, 0.0), sensitivity(values)
        # How many errors the data lie below the value, by the paper's equation 65.
        below = np.where(q <= apart**2, np.sqrt(q), (q + apart**2) / (2 * apart))
        tails = special.log_ndtr(as_gaussian(np.array([-below, apart - below]), dof))
        # Without any curvature the ratio of the two tails is that of the likelihoods.
        return cls_height(np.where(apart > 1e-3 * np.sqrt(q), tails[0] - tails[1], -q / 2))

    origin = max(signal.value, signal.zero)
    return reaching(heights, cls_height(np.log(sizes)), origin, signal.step, signal.farthest)


def expected_limits(signal: Signal, sensitivity: Sensitivity, size: float) -> Floats:
    """The limits from data without a signal that fluctuate by each of the `BANDS`."""
    shares, dof = special.ndtr(BANDS), signal.threshold.dof
    quantile = special.ndtri if math.isinf(dof) else lambda p: special.stdtrit(dof, p)
    needed = quantile(shares) - quantile(size * shares)
    if math.isinf(signal.null_rise) and not np.isfinite(sensitivity(np.array([signal.step]))[0]):
        return np.full(len(BANDS), math.nan)  # the observed profile says nothing of other data
    return reaching(sensitivity, needed, signal.zero, signal.step, signal.farthest)
