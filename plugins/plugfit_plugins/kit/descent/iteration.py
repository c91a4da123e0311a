"""One iteration of Levenberg-Marquardt, from a trial's quadratic model to the next trial.

`next_trial` is the whole of it, and the functions below are its steps in order. With a Hessian's
factor for a model it is Newton's method, and with the rule LINE_SEARCH it is Gauss-Newton.
"""

import math

from plugfit.kernels import Out2, copy_factor, helper, inlined

from . import convergence, trust_region
from .bounded_step import StepSummary, bounded_step, measure_columns
from .state import (
    CORRECTED_STEP,
    LINEAR,
    LINEAR_PARAMETERS_STEP,
    ORDINARY_STEP,
    TRUST_REGION,
    History,
    ParameterStates,
    Settings,
    Workspace,
)

_NUDGE, _MAX_NUDGES = 1e-6, 4  # a share of each value, and tries: one for each pattern of signs
_LONGEST_CORRECTION = 0.07  # as a share of the step that it corrects; more is no second-order term
_CORRECTED_RATIO = 0.5  # the gain ratio that a correction must promise, to be worth an evaluation
_APPROACHES = 3  # steps in a row that stop short of a bound, before one may land on it
_OVERLONG = 1.5  # radii; a damped step is never as long


@inlined
def next_trial(
    history: History,
    parameters: ParameterStates,
    best_model: Out2,
    trial_model: Out2,
    settings: Settings,
    work: Workspace,
) -> bool:
    """Take in the model at the latest trial, and write the next trial. False if there is none."""
    k, precision = len(parameters), settings.precision
    trial_cost, is_finite = trial_model[k, k], measure_columns(trial_model, parameters)
    if history.radius == 0.0 and not is_finite:
        return _nudge_start(history, parameters, trial_cost)

    # 1. Accept the trial or reject it, and resize the trust region.
    outcome, radius = trust_region.judge_trial(history, trial_cost, is_finite)
    if outcome == trust_region.INCONCLUSIVE:
        return False
    is_accepted = outcome == trust_region.ACCEPTED
    if is_accepted:
        copy_factor(trial_model, best_model, k)
        _move_to_trial(parameters)
        convergence.measure_point(history, parameters, trial_cost, settings)
    else:
        # 2. A straight step leaves the floor of a curved valley, so try to lead it back there.
        if is_finite and _may_correct(history, settings):
            _limit_step(parameters, CORRECTED_STEP, False, settings)
            reach = _LONGEST_CORRECTION * history.length
            step = bounded_step(trial_model, parameters, reach, precision, history.unit, work)
            if _adopt_correction(history, parameters, trial_cost, step):
                return True
        for p in parameters:
            p.trial = p.x
        measure_columns(best_model, parameters)

    # 3. Find the best step on the model, within the region and the bounds.
    kind, radius = _plan_step(history, parameters, radius, settings)
    _limit_step(parameters, kind, is_accepted, settings)
    reach = radius if settings.rule == TRUST_REGION else math.inf
    step = bounded_step(best_model, parameters, reach, precision, history.unit, work)
    step = _backtrack(parameters, step, radius)
    has_moved = _take_step(parameters)

    # 4. Stop, or have the end of that step evaluated.
    if kind == ORDINARY_STEP:
        if not has_moved or _is_finished(history, parameters, step, is_accepted, settings):
            return False
    _remember_step(history, step, kind, radius)
    return True


@helper
def _nudge_start(history: History, parameters: ParameterStates, cost: float) -> bool:
    """Try beside the start: a slope can be infinite at a value such as 0, and finite next to it."""
    tries = history.iteration
    if tries >= _MAX_NUDGES or (tries == 0 and not math.isfinite(cost)):
        return False
    for j in range(len(parameters)):
        p = parameters[j]
        nudge = (abs(p.x) if p.x else 1.0) * _NUDGE
        if (tries >> (j % 2)) & 1:  # one bit of the count for even parameters, and one for odd
            nudge = -nudge
        nudged = p.x + nudge if p.lower <= p.x + nudge <= p.upper else p.x - nudge
        p.trial = min(max(nudged, p.lower), p.upper)
    history.ceiling = math.inf
    return True


@helper
def _move_to_trial(parameters: ParameterStates) -> None:
    for p in parameters:
        p.x = p.trial


@helper
def _may_correct(history: History, settings: Settings) -> bool:
    """Only a damped step is the sign of a curved valley, and it is corrected only once."""
    return settings.rule == TRUST_REGION and history.kind == ORDINARY_STEP and not history.was_full


@helper
def _adopt_correction(
    history: History, parameters: ParameterStates, trial_cost: float, correction: StepSummary
) -> bool:
    """Make the second-order correction of a rejected trial, if it promises enough."""
    promised = history.cost - trial_cost + correction.predicted
    if not promised > _CORRECTED_RATIO * history.predicted:
        return False
    _take_step(parameters)
    # The new trial is judged by the prediction and the length of the step that it corrects.
    history.kind, history.ceiling = CORRECTED_STEP, history.cost + history.cost_noise
    return True


@inlined
def _plan_step(
    history: History, parameters: ParameterStates, radius: float, settings: Settings
) -> tuple[int, float]:
    """Choose the kind of step and its radius, and scale each parameter by its greatest effect."""
    kind = ORDINARY_STEP
    is_first = history.kind == LINEAR_PARAMETERS_STEP or not history.length
    starts_afresh = is_first and radius == math.inf and settings.rule == TRUST_REGION
    if starts_afresh:
        radius, kind = trust_region.first_radius(history, parameters)
        history.was_full = False
    for p in parameters:
        p.scale = p.norm if starts_afresh else max(p.scale, p.norm)
    return kind, radius


@helper
def _limit_step(
    parameters: ParameterStates, kind: int, was_accepted: bool, settings: Settings
) -> None:
    """Write how far each parameter may move."""
    for p in parameters:
        is_fixed = kind == LINEAR_PARAMETERS_STEP and not p.is_linear
        p.low = 0.0 if is_fixed else p.lower - p.trial
        p.high = 0.0 if is_fixed else p.upper - p.trial
        # Landing on a bound often ends all slopes, so come near it a few times first.
        if not was_accepted:
            p.times_blocked = 0
        p.may_land = settings.rule == LINEAR or p.times_blocked >= _APPROACHES


@helper
def _backtrack(parameters: ParameterStates, step: StepSummary, radius: float) -> StepSummary:
    """The line search: shorten a step to the radius along its own direction."""
    if not step.length > _OVERLONG * radius:
        return step
    share = radius / step.length
    for p in parameters:
        p.step *= share
    return StepSummary(step.predicted * share * (2 - share), radius, False)


@helper
def _take_step(parameters: ParameterStates) -> bool:
    """Move the trial by the step, exactly onto any bound that it meets. Whether it has moved."""
    has_moved = False
    for p in parameters:
        p.times_blocked = p.times_blocked + 1 if p.met_bound else 0
        origin = p.trial
        if p.step != 0.0 and p.step == p.low:
            p.trial = p.lower
        elif p.step != 0.0 and p.step == p.high:
            p.trial = p.upper
        else:
            p.trial = min(max(origin + p.step, p.lower), p.upper)
        has_moved |= p.trial != origin
    return has_moved


@inlined
def _is_finished(
    history: History,
    parameters: ParameterStates,
    step: StepSummary,
    was_accepted: bool,
    settings: Settings,
) -> bool:
    """Whether the descent is over. It may take this last step without evaluating it."""
    if not (step.predicted > 0.0 and history.iteration < settings.max_steps):
        return True
    if step.is_full:
        action = convergence.check_convergence(history, parameters, step, was_accepted, settings)
        if action == convergence.STEP_AND_STOP:
            _move_to_trial(parameters)
        if action != convergence.CONTINUE:
            return True
    return convergence.has_stalled(history, step.is_full)


@helper
def _remember_step(history: History, step: StepSummary, kind: int, radius: float) -> None:
    """Record the step, for its trial to be judged by."""
    history.kind, history.radius = kind, radius
    history.predicted, history.length, history.was_full = step.predicted, step.length, step.is_full
    # A correction needs the derivatives even of a trial that is rejected.
    history.ceiling = history.cost + history.cost_noise if step.is_full else math.inf
