"""When a descent stops.

Distances are in standard errors, so that units do not matter: a step that is predicted to lower χ²
by Δ is √Δ errors long.
"""

import math

from plugfit.kernels import EPSILON, helper

from .bounded_step import StepSummary
from .state import History, ParameterStates, Settings

CONTINUE, STOP, STEP_AND_STOP = range(3)

_EXACT_DERIVATIVES = 1e-13  # a precision that finite differences never have
_NEAR, _NEAR_GOALS = (
    0.01,
    300,
)  # errors, and goals: within either, a rate of convergence is believed
_LONG_STEP = 100  # times its distance: such a step follows a valley, which may curve
_SHARE_OF_VALUE, _MOST_LOOSENING = 0.01, 1e3  # see `_error_to_resolve`
_TINY = 1e-300  # stands in for a divisor of 0
_STALL_STEPS, _STALL_FALL = 32, 1e-6  # so many steps must lower the cost by so many units


@helper
def measure_point(
    history: History, parameters: ParameterStates, cost: float, settings: Settings
) -> None:
    """Record a new best point's cost, what one standard error is worth there, and its rounding."""
    variance = cost / settings.dof if settings.dof else settings.unit_cap
    rounding = 0.0
    for p in parameters:
        rounding += EPSILON * abs(p.x) * p.norm
    history.cost, history.unit, history.rounding = cost, min(settings.unit_cap, variance), rounding
    history.last_noise = history.cost_noise
    # A generous limit on the cost's rounding error: from its sum, and from its residuals.
    history.cost_noise = 16 * EPSILON * abs(cost) + 8 * rounding * math.sqrt(variance)


@helper
def check_convergence(
    history: History,
    parameters: ParameterStates,
    step: StepSummary,
    was_accepted: bool,
    settings: Settings,
) -> int:
    """CONTINUE, STOP or STEP_AND_STOP, for a full step from the best point to the next trial."""
    distance, error = math.sqrt(step.predicted), math.sqrt(history.unit)
    if settings.precision < _EXACT_DERIVATIVES:
        error = _error_to_resolve(parameters, distance, error)
    goal = settings.tolerance * error + 0.1 * history.rounding  # no step can be placed better

    # Two full steps in a row show the rate of convergence, and so what this one will leave.
    has_rate = was_accepted and history.was_full
    rate = distance / math.sqrt(max(history.predicted, 0.0)) if has_rate else 1.0
    if has_rate and rate >= 1.0 and step.predicted <= history.last_noise:
        return STOP
    is_near = distance <= max(_NEAR * math.sqrt(history.unit), _NEAR_GOALS * goal)
    will_leave = 2 * distance * (rate * rate if settings.is_newton else rate)
    will_arrive = is_near and will_leave <= goal
    if not (distance <= goal or will_arrive):
        return CONTINUE

    # The last step needs no trial, unless it is long for what it gains.
    is_shrinking = has_rate and step.length <= 0.5 * history.length
    if step.length <= _LONG_STEP * distance or is_shrinking:
        return STEP_AND_STOP
    return STOP if distance <= goal and history.iteration > 0 else CONTINUE


@helper
def _error_to_resolve(parameters: ParameterStates, distance: float, error: float) -> float:
    """Errors that are tiny beside the values would ask for needless digits.

    So the tolerance is measured by a move that changes some value by 1%, if that is longer.
    """
    relative_change = _TINY
    for p in parameters:
        relative_change = max(relative_change, abs(p.trial - p.x) / (abs(p.x) + _TINY))
    loosened = _SHARE_OF_VALUE * distance / relative_change
    return min(max(loosened, error), _MOST_LOOSENING * error)


@helper
def has_stalled(history: History, is_full: bool) -> bool:
    """Whether many steps have gained nothing. Moves the checkpoint on if a check was due."""
    if history.iteration < history.checkpoint + _STALL_STEPS:
        return False
    fall = history.checkpoint_cost - history.cost
    history.checkpoint, history.checkpoint_cost = history.iteration, history.cost
    return fall <= _STALL_FALL * history.unit and not is_full
