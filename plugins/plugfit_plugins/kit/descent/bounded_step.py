"""The best step on a quadratic model, inside a box and a trust region, by an active-set method.

Parameters that press against a bound are held, and the others take a damped step. If that crosses
a bound, the first parameter to reach one is held there, and the rest are solved for again.
"""

import math
from typing import NamedTuple

from plugfit.kernels import Out2, column_norms, copy_factor, drop_column, helper, inlined

from .damping import damped_step
from .state import ParameterState, ParameterStates, Workspace

_MAX_RETRIES, _RETRY_SHARE = 30, 0.25  # each retry has this share of the last one's length
_NO_EFFECT = 1e-140  # a column norm whose square is close to underflow
_SINGULAR = 10  # times the derivatives' precision: a relative pivot that rounding could explain
_SINGULAR_DAMPING = 100  # times that precision
_SHARE_OF_WAY = 0.9  # to a bound on which a step may not land yet


class StepSummary(NamedTuple):
    """What is known of a step. Its entries are the parameters' `step`."""

    predicted: float  # the fall in cost
    length: float  # in scaled parameters
    is_full: bool  # it reaches the model's minimum within the bounds


@helper
def measure_columns(model: Out2, parameters: ParameterStates) -> bool:
    """Write each parameter's `norm` and `slope`. Returns whether the model is finite."""
    return column_norms(model, parameters.norm, parameters.slope, len(parameters))


@helper
def bounded_step(
    model: Out2,
    parameters: ParameterStates,
    radius: float,
    precision: float,
    unit: float,
    work: Workspace,
) -> StepSummary:
    """Write each parameter's `step`. `ParameterState` lists what must be filled in first.

    Args:
        model: [[R, q], [0, cost]], as from `Problem.quadratics`.
        radius: about the greatest scaled length.
        precision: the relative precision of the derivatives.
        unit: the rise in cost that one standard error is worth.
    """
    k, predicted, length, is_full = len(parameters), 0.0, 0.0, True
    for _ in range(_MAX_RETRIES):
        copy_factor(model, work.factor, k)
        for j in range(k):
            p = parameters[j]
            p.step, p.met_bound, p.is_held = 0.0, False, _cannot_move(p)
            if p.is_held:
                _hold(work, j, k)
        for _ in range(k + 1):
            least_damping = _least_damping(work.factor, parameters, precision)
            is_full &= damped_step(parameters, radius, least_damping, work)
            first = _first_to_cross(parameters)
            if first < 0:
                break
            is_full &= _move_to_bound(parameters[first], unit)
            for i in range(first + 1):  # the others are solved for given that move
                work.factor[i, k] += work.factor[i, first] * parameters[first].step
            _hold(work, first, k)
        predicted, length = _complete_step(model, parameters)
        if predicted > 0.0 or not length > 0.0:
            break
        radius, is_full = _RETRY_SHARE * length, False  # the bounds bent the step uphill
    return StepSummary(predicted, length, is_full)


@helper
def _cannot_move(p: ParameterState) -> bool:
    """Whether it presses against a bound, or has no effect."""
    presses_lower = p.low == 0.0 and p.slope >= 0.0
    presses_upper = p.high == 0.0 and p.slope <= 0.0
    return presses_lower or presses_upper or p.norm < _NO_EFFECT


@inlined
def _hold(work: Workspace, j: int, k: int) -> None:
    """Take parameter j out of the factor."""
    drop_column(work.factor, work.row, j, k)
    work.factor[j, k] = 0.0


@helper
def _least_damping(factor: Out2, parameters: ParameterStates, precision: float) -> float:
    """0 unless the factor is singular: rounding must not drive a direction that has no effect."""
    for j in range(len(parameters)):
        p = parameters[j]
        if not p.is_held and abs(factor[j, j]) <= _SINGULAR * precision * p.norm:
            return _SINGULAR_DAMPING * precision
    return 0.0


@helper
def _first_to_cross(parameters: ParameterStates) -> int:
    """The parameter that reaches its bound first along the free step, or −1 if none does."""
    first, least_share = -1, 1.0
    for j in range(len(parameters)):
        p = parameters[j]
        if not p.is_held and p.free_step != 0.0:
            share = (p.low if p.free_step < 0.0 else p.high) / p.free_step
            if share < least_share:
                first, least_share = j, share
    return first


@helper
def _move_to_bound(p: ParameterState, unit: float) -> bool:
    """Step to the bound that is in the way, or near it. Returns whether it got there."""
    p.step = p.low if p.free_step < 0.0 else p.high
    p.met_bound = p.is_held = True
    is_far = (p.step * p.norm) ** 2 > unit
    if is_far and not p.may_land:
        p.step *= _SHARE_OF_WAY
        return False
    return True


@helper
def _complete_step(model: Out2, parameters: ParameterStates) -> tuple[float, float]:
    """Give the others their free step. Returns the predicted fall |q|² − |q + R d|², and |D d|."""
    k, fall, squares = len(parameters), 0.0, 0.0
    for j in range(k - 1, -1, -1):
        p, change = parameters[j], 0.0
        if not p.is_held:
            p.step = p.free_step
        for m in range(j, k):
            change += model[j, m] * parameters[m].step
        fall -= change * (2 * model[j, k] + change)
        squares += (p.scale * p.step) ** 2
    return fall, math.sqrt(squares)
