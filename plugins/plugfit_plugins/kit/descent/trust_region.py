"""Whether to accept a trial, and how far to trust the model next.

Both follow from the gain ratio: the fall in cost that a step achieved, over the fall that the
quadratic model predicted.
"""

import math

from plugfit.kernels import helper, inlined

from .state import LINEAR_PARAMETERS_STEP, ORDINARY_STEP, History, ParameterStates

ACCEPTED, REJECTED, INCONCLUSIVE = range(3)

_ACCEPTABLE_RATIO = 1e-4  # as in MINPACK: almost any fall is worth keeping
_GOOD_RATIO, _FAIR_RATIO = 0.5, 0.25  # the region grows above the first, shrinks below the second
_LEAST_SHARE, _GREATEST_SHARE = 0.1, 0.5  # of a poor step's length, for the next radius
LEAST_FIRST_RADIUS = 0.03  # as a share of the residuals' length, so a start near 0 can move


@inlined
def judge_trial(history: History, trial_cost: float, is_finite: bool) -> tuple[int, float]:
    """ACCEPTED, REJECTED or INCONCLUSIVE (which ends the descent), and the next trust radius."""
    if history.radius == 0.0:  # the start, which has nothing to be compared with
        history.checkpoint_cost = trial_cost
        return ACCEPTED, math.inf
    fall = history.cost - trial_cost
    ratio = fall / history.predicted if is_finite or fall < 0.0 else -math.inf
    if history.predicted <= history.cost_noise:
        # The cost can no longer confirm a step. A full one is believed unless the cost rises by
        # more than the noise, and any other must still lower it.
        allowed_rise = history.cost_noise * history.was_full
        if not (is_finite and fall > -allowed_rise):
            return INCONCLUSIVE, history.radius
        ratio = 1.0
    return ACCEPTED if ratio > _ACCEPTABLE_RATIO else REJECTED, _next_radius(history, ratio)


@helper
def _next_radius(history: History, ratio: float) -> float:
    """The trust radius after a step with this gain ratio."""
    if ratio > _GOOD_RATIO:
        doubled = 2 * history.length
        return max(doubled, history.radius) if history.was_full else doubled
    if ratio > _FAIR_RATIO:
        return history.radius
    # Where a parabola through the two costs, with the predicted slope, has its minimum.
    share = 1 / (2 - ratio)
    return history.length * min(max(share, _LEAST_SHARE), _GREATEST_SHARE)


@helper
def first_radius(history: History, parameters: ParameterStates) -> tuple[float, int]:
    """At first, trust the model as far as the start is from zero. Returns the kind of step too."""
    squares, linear_count = 0.0, 0
    for p in parameters:
        squares += (p.norm * p.x) ** 2
        linear_count += p.is_linear
    radius = math.sqrt(squares)
    if linear_count == len(parameters) or not radius:
        return math.inf, ORDINARY_STEP
    least = LEAST_FIRST_RADIUS * math.sqrt(abs(history.cost))
    if radius < least and linear_count and history.kind == ORDINARY_STEP:
        # The start is of the wrong size entirely, which solving for the amplitudes mends.
        return math.inf, LINEAR_PARAMETERS_STEP
    return max(radius, least), ORDINARY_STEP
