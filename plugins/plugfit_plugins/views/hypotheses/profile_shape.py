"""What the real data's profile shows about the asymptotic formulas, where nothing else can.

The formulas take the signal's error to be the same whatever the data and the signal, so that the
profile is a parabola. Its drift is the share by which the error that its curvature gives changes
over one error. That is 0 for a linear model with Gaussian noise, and 1/√n for a count of n.
"""

import math
from typing import NamedTuple

import numpy as np

from .signal import Signal

_POINTS = 5  # along a range, which give the curvature at three places
_STRAIGHT = 1e-3  # of the profile's rise: a smaller bend is none
_ON_BOUND = 1e-3  # errors: how far from the bound 0 a fit that ended on it may lie
# For a count, an expected limit is off by half the drift, since counts are whole numbers, and by
# these shares of it for each error between the fit and 0. They follow from the Poisson deviance.
_OFF_AT_ZERO, _OFF_PER_DEFICIT, _OFF_PER_EXCESS = 1 / 2, 1 / 2, 1 / 6
_MOST_OFF = 0.1  # of an expected limit


class Shape(NamedTuple):
    """The profile over a range.

    Attributes:
        drift: inf unless the profile is finite and curves upward throughout.
        to_minimum: the number of errors from the start of the range to the parabola's minimum.
        is_straight: whether it rises without any curvature, as it does for no events.
    """

    drift: float
    to_minimum: float = math.inf
    is_straight: bool = False


def between(signal: Signal, low: float, high: float) -> Shape:
    """Over this range of the signal, as far as its bounds allow."""
    values = np.linspace(max(low, signal.lower), min(high, signal.farthest), _POINTS)
    squares = signal.threshold.squared_distance(signal.profile(values)[1])
    if not np.isfinite(squares).all():
        return Shape(math.inf)
    bends = np.diff(squares, 2)
    is_straight = bool(np.abs(bends).max() < _STRAIGHT * (squares[-1] - squares[0]))
    if bends.min() <= 0:
        return Shape(math.inf, is_straight=is_straight)
    spacings = np.sqrt(bends / 2)  # between two of the values, in errors
    drift = math.log(spacings.max() / spacings.min()) / np.trapezoid(spacings)
    to_minimum = (spacings[0] - (squares[1] - squares[0]) / spacings[0]) / 2
    if signal.is_absent and to_minimum > _ON_BOUND:
        # The profile starts flat and then steepens. A signal that enters as its square does so
        # after a deficit, and its curvature then measures the deficit and not the error.
        return Shape(math.inf)
    return Shape(float(drift), float(to_minimum), is_straight)


def around_fit(signal: Signal, reach: float) -> Shape:
    """So far to each side of the fit, but not across 0. A deficit counts as a fit at 0."""
    centre = max(signal.value, signal.zero)
    return between(signal, max(centre - reach, signal.zero), centre + reach)


def _change_up_to_fit(signal: Signal, highest: float) -> float:
    """The share by which the error below `highest` differs from that beside a fit far above it."""
    values = np.array([signal.zero, highest, signal.value - signal.step, signal.value])
    distances = np.sqrt(signal.threshold.squared_distance(signal.profile(values)[1]))
    near_zero, near_fit = np.diff(distances)[::2] / np.diff(values)[::2]
    return float(abs(near_zero / near_fit - 1))


def holds_without_signal(signal: Signal, highest: float) -> bool:
    """Whether data without a signal would have the same error, up to this value of the signal."""
    if math.isinf(signal.null_rise):
        return False
    if signal.value > highest and _change_up_to_fit(signal, highest) > _MOST_OFF:
        return False
    shape = between(signal, signal.zero, highest)
    per_error = _OFF_PER_EXCESS if signal.is_positive else _OFF_PER_DEFICIT
    return shape.drift * (_OFF_AT_ZERO + per_error * abs(shape.to_minimum)) <= _MOST_OFF
