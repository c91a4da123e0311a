"""Descend on quadratic models of the cost, for one problem or a million in lockstep.

One compiled step takes each problem from its latest model to its next trial point, and a short
loop joins that to the problem. Far from the minimum the step is limited by a trust region in
column-scaled parameters (Moré 1978), or else shortened along its own direction.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.kernels import (
    EPSILON,
    Floats,
    In1,
    In2,
    In3,
    IntsIn1,
    IntsIn2,
    IntsOut1,
    IntsOut2,
    Out1,
    Out2,
    Out3,
    borrow,
    column_norms,
    copy_factor,
    give_back,
    helper,
    kernel,
    run_tape,
)

from .bounded_step import bounded_step

Routine = Callable[[Any, Floats], tuple[Floats, int]]  # (tape, start) -> best, evaluations or 0
TRUST_REGION, LINE_SEARCH, LINEAR = range(3)
TOLERANCE = 1e-7  # errors; `converged` needs 0.01
_PYTHON_TOLERANCE = 1e-5  # finite differences cannot resolve less

# Under its factor, a problem's state has a row each for the point, the column scales, the times
# in a row that each bound was in the way, and these numbers.
_TRIED, _PHASE, _RADIUS, _NOISE, _MILESTONE, _CHECKED = range(6)
_PREDICTED, _LENGTH, _GAIN, _WAS_FULL, _CRAWLING = range(6, 11)  # of the latest step
_STEPPING, _CORRECTING, _SOLVING_LINEAR = range(3)
_TRY, _STOP, _TAKE_AND_STOP = range(3)
_LEAST_RADIUS = 0.03  # at the start, as a share of the residuals' length
_CORRECTION = 0.07  # its greatest length, as a share of the step that it corrects
_STRETCH = 32  # steps within which the cost must fall noticeably
_NO_TAPE = (0, np.zeros((0, 0), np.int64), np.zeros(0, np.int64), np.zeros(0))
_NO_MODELS = np.zeros((0, 0, 0))


class Lockstep:
    """A base for optimizers that treat one start as a batch of one."""

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        return self.minimize_many(problem, rng)[0]

    def minimize_many(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        raise NotImplementedError


def descend(
    problem: pf.Problem,
    rule: int = TRUST_REGION,
    tolerance: float = TOLERANCE,
    steps: int | None = None,
    exact: bool = False,
    held: Floats | None = None,
) -> Floats:
    """The best point from each of the problem's starts.

    Args:
        rule: how a step that is too long gets shortened.
        tolerance: stop this many errors from the minimum.
        steps: give up after this many trial points.
        exact: use the whole Hessian, and not only JᵀJ.
        held: of the starts' shape, true for entries that must not move.
    """
    count, k = problem.starts.shape
    if held is None:
        limits = problem.limits
    else:
        limits = np.where(held[:, None], problem.starts[:, None], problem.limits)
    if not problem.compiled:
        # Calls are dear, and many points make the errors small: about as many digits are kept.
        tolerance *= min(max(problem.points / 200, 1), 100) * _PYTHON_TOLERANCE / TOLERANCE
    course = rule, tolerance, steps or 300 * (k + 1), problem.unit_rule
    settings = _settings(*course, problem.linear)
    state, queue = _workspace(count, k)
    trials, ceilings, best = problem.starts.copy(), np.empty(count), np.empty((count, k))
    left, models = -1, _NO_MODELS
    while left:
        if loan := None if exact else problem.lend():
            tape, sets, allowed = loan
        else:
            tape, sets, allowed = _NO_TAPE, queue[0], 0
            if left < 0:
                models = problem.quadratics(trials, np.arange(count), None, exact)
                if rule == TRUST_REGION and count == 1 and not (problem.compiled or exact):
                    settings = _settings(*course, _amplitudes(problem, models[0]))
            else:
                models = problem.quadratics(trials[:left], queue[0, :left], ceilings, exact)
        address, code, links, constants = tape
        left, spent = _iterate(
            address,
            code,
            links,
            constants,
            sets,
            allowed,
            models,
            left,
            trials,
            queue,
            ceilings,
            state,
            best,
            limits,
            settings,
            problem.precision,
        )
        if spent:
            problem.settle(spent, best, state[:, k, k])
    return best


def routine(problem: pf.Problem, rule: int, tolerance: float, steps: int | None = None) -> Routine:
    """`descend` for one start, set up once for any compiled fit of the same form."""
    k, limits, precision = len(problem.names), problem.limits, problem.precision
    settings = _settings(rule, tolerance, steps or 300 * (k + 1), problem.unit_rule, problem.linear)

    def solve(loan: Any, start: Floats) -> tuple[Floats, int]:
        ((address, code, links, constants), allowed), best = loan, np.empty((1, k))
        state, queue = _workspace(1, k)
        left, spent = _iterate(
            address, code, links, constants, _NO_TAPE[2], allowed, _NO_MODELS, -1, start.copy(),
            queue, np.empty(1), state, best, limits, settings, precision,
        )  # fmt: skip
        return best, 0 if left else spent

    return solve


def _workspace(count: int, k: int) -> tuple[Floats, Any]:
    return np.zeros((count, k + 5, max(k + 1, 11))), np.empty((2, count), np.int64)


def _amplitudes(problem: pf.Problem, model: Floats) -> tuple[int, ...]:
    """Where the start is far too small, the parameters that the residuals seem linear in.

    No graph shows them in a Python function. But for them a long step lands where it is predicted.
    """
    x, triangle, cost = problem.starts[0], model[:-1, :-1], model[-1, -1]
    squares = np.einsum("ij,ij->j", triangle, triangle)
    if not (problem.has_residuals and squares @ x**2 < _LEAST_RADIUS**2 * cost):
        return ()
    slopes = model[:-1, -1] @ triangle
    falls, moves = slopes**2 / squares, np.nan_to_num(-slopes / squares)
    misses = np.abs(cost - problem.costs(x + np.diag(moves)) - falls)
    return tuple(np.flatnonzero(misses < 0.01 * falls).tolist())


@functools.lru_cache(maxsize=256)
def _settings(
    rule: int, tolerance: float, steps: int, unit_rule: tuple[float, float], linear: tuple[int, ...]
) -> Floats:
    return np.array([rule, tolerance, steps, *unit_rule, *linear], float)


@kernel
def _iterate(
    address: int,
    code: IntsIn2,
    links: IntsIn1,
    constants: In1,
    sets: IntsIn1,
    allowed: int,
    models: Out3,
    left: int,
    trials: Out2,
    queue: IntsOut2,
    ceilings: Out1,
    state: Out3,
    best: Out2,
    limits: In3,
    settings: In1,
    precision: float,
) -> tuple[int, int]:
    """One step from the given models or, with a tape, as many as are allowed.

    Returns the problems left unfinished, and the evaluations made.
    """
    (count, k), rows, spent = trials.shape, queue[0], 0
    if left < 0:
        left = count
        for row in range(count):
            rows[row], state[row, k, k] = row, math.inf
    scratch = borrow((4, k + 6, k + 1))
    if address:
        models = borrow((count, k + 1, k + 1))
    while left and (not address or spent + left <= allowed):
        if address:
            for item in range(left):
                queue[1, item] = sets[rows[item]] if len(sets) else 0
            run_tape(address, code, links, constants, trials, queue[1], models[:left])
            spent += left
        left = _advance(
            models, trials, rows[:left], ceilings, state, limits, settings, precision, scratch
        )
        if not address:
            break
    for row in range(count):
        for j in range(k):
            best[row, j] = state[row, k + 1, j]
    if address:
        give_back(models)
    give_back(scratch)
    return left, spent


@helper
def _nudge(x: Out1, trial: Out1, tried: float, box: In2, nudged: Out1) -> None:
    """A slope can be infinite at a start such as 0, and finite right beside it."""
    for j in range(len(trial)):
        x[j] = x[j] if tried else trial[j]
        nudge = (abs(x[j]) if x[j] else 1.0) * (1e-6 - 2e-6 * (int(tried) >> j % 2 & 1))
        moved = x[j] + nudge if box[0, j] <= x[j] + nudge <= box[1, j] else x[j] - nudge
        nudged[j] = min(max(moved, box[0, j]), box[1, j])


@helper
def _next_radius(ratio: float, memory: Out1) -> float:
    """`ratio` is the share of the predicted fall that the latest step achieved."""
    if ratio > 0.5:
        return max(2 * memory[_LENGTH], memory[_RADIUS] * memory[_WAS_FULL])
    if ratio > 0.25:
        return memory[_RADIUS]
    return memory[_LENGTH] * min(max(1 / (2 - ratio), 0.1), 0.5)


@helper
def _after_full_step(
    predicted: float, length: float, follows: bool, goal: float, unit: float, memory: Out1
) -> int:
    """What to do with a step that nothing cut short. It `follows` another that was accepted."""
    gain = math.sqrt(predicted)
    rate = gain / memory[_GAIN] if follows else 1.0
    if follows and rate >= 1.0 and predicted <= memory[_NOISE]:
        return _STOP
    if gain <= goal or (gain * 2 * rate <= goal and predicted <= 1e-4 * unit):
        # The last step needs no trial, unless it is long for what it gains.
        if length <= 100 * gain or (follows and length <= 0.5 * memory[_LENGTH]):
            return _TAKE_AND_STOP
        if gain <= goal and memory[_TRIED] > 1:
            return _STOP
    return _TRY


@helper
def _first_radius(
    own: Out2, norms: Out1, linear: int, may_solve: bool, k: int
) -> tuple[float, int]:
    """At first, trust the model as far as the start is from zero. Returns the phase too."""
    x, scales, memory = own[k + 1], own[k + 2], own[k + 4]
    radius = memory[_WAS_FULL] = 0.0
    for j in range(k):
        radius, scales[j] = radius + (norms[j] * x[j]) ** 2, 0.0
    radius, least = math.sqrt(radius), _LEAST_RADIUS * math.sqrt(abs(own[k, k]))
    if linear == k or not radius:
        return math.inf, _STEPPING
    if radius < least and linear and may_solve:  # the start is of the wrong size entirely
        return math.inf, _SOLVING_LINEAR
    return max(radius, least), _STEPPING


@helper
def _land(origin: Out1, work: Out2, box: In2, blocked: Out1, k: int) -> bool:
    """Turn the step into its end point, exactly on any bound that it meets. Whether that moves."""
    step, low, high, lands, moves = work[2], work[3], work[4], work[5], False
    for j in range(k):
        blocked[j] = blocked[j] + 1 if lands[j] else 0.0
        target = min(max(origin[j] + step[j], box[0, j]), box[1, j])
        if step[j] != 0.0 and (step[j] == low[j] or step[j] == high[j]):
            target = box[0, j] if step[j] == low[j] else box[1, j]
        moves |= target != origin[j]
        step[j] = target
    return moves


@helper
def _error_to_resolve(x: Out1, target: Out1, predicted: float, error: float, k: int) -> float:
    """Errors that are tiny beside the values would ask for needless digits."""
    change = 1e-300
    for j in range(k):
        change = max(change, abs(target[j] - x[j]) / (abs(x[j]) + 1e-300))
    return min(max(0.01 * math.sqrt(predicted) / change, error), 1e3 * error)


@helper
def _has_stalled(cost: float, unit: float, tried: float, is_full: bool, memory: Out1) -> bool:
    """Whether a whole stretch of steps has gained nothing. Starts the next stretch if it is due."""
    if tried < memory[_CHECKED] + _STRETCH:
        return False
    gain = memory[_MILESTONE] - cost
    memory[_MILESTONE], memory[_CHECKED] = cost, tried
    return gain <= 1e-6 * unit and not is_full


@helper
def _advance(
    models: Out3,
    trials: Out2,
    rows: IntsOut1,
    ceilings: Out1,
    state: Out3,
    limits: In3,
    settings: In1,
    precision: float,
    scratch: Out3,
) -> int:
    """Take in each trial's model and write the next trials, unfinished ones first. Counts those."""
    k, left, work = trials.shape[1], 0, scratch[3]
    rule, tolerance, most = int(settings[0]), settings[1], settings[2]
    cap, freedom, linear = settings[3], settings[4], settings[5:]
    norms, slopes, step, low, high, lands = work[0], work[1], work[2], work[3], work[4], work[5]
    for item in range(len(rows)):
        row, fresh, trial = rows[item], models[item], trials[item]
        own, box = state[row], limits[row if len(limits) > 1 else 0]
        lower, upper = box[0], box[1]
        x, scales, blocked, memory = own[k + 1], own[k + 2], own[k + 3], own[k + 4]
        tried, radius, phase = memory[_TRIED], memory[_RADIUS], memory[_PHASE]
        memory[_TRIED] += 1
        is_finite = column_norms(fresh, norms, slopes, k)

        # Weigh the trial: accept it, correct it, or shrink the region and try again.
        accept, correct = is_finite, False
        if radius == 0.0:
            if not is_finite:
                _nudge(x, trial, tried, box, trials[left])
                if tried < 4 and (tried or math.isfinite(fresh[k, k])):
                    rows[left], ceilings[left] = row, math.inf
                    left += 1
                continue
            radius, memory[_MILESTONE] = math.inf, fresh[k, k]
        else:
            fall, predicted = own[k, k] - fresh[k, k], memory[_PREDICTED]
            ratio = fall / predicted if is_finite or fall < 0.0 else -math.inf
            if predicted <= memory[_NOISE]:
                # The cost can no longer tell, so trust full steps for as long as they shrink.
                if not (is_finite and fall > -memory[_NOISE] * memory[_WAS_FULL]):
                    continue
                ratio = 1.0
            accept = ratio > 1e-4
            correct = is_finite and not accept and phase == _STEPPING and memory[_CRAWLING] == 1.0
            radius = _next_radius(ratio, memory)
        if accept:
            copy_factor(fresh, own, k)
            for j in range(k):
                x[j] = trial[j]

        was_stepping = phase == _STEPPING
        is_first = phase == _SOLVING_LINEAR or not memory[_LENGTH]
        phase = _STEPPING
        if is_first and radius == math.inf and rule == TRUST_REGION:
            radius, phase = _first_radius(own, norms, len(linear), was_stepping, k)
        cost = own[k, k]
        unit = min(cap, cost / freedom) if freedom else cap

        # A rejected trial that only cut a curved valley's corner is brought back to its floor.
        correct &= rule == TRUST_REGION
        while True:
            origin, model, rounding = (trial, fresh, 0.0) if correct else (x, own, 0.0)
            if not accept and not correct:
                column_norms(own, norms, slopes, k)
            for j in range(k):
                scales[j] = scales[j] if correct else max(scales[j], norms[j])
                rounding += EPSILON * abs(x[j]) * norms[j]
                is_held = phase == _SOLVING_LINEAR
                for place in linear:
                    is_held &= place != j
                low[j] = 0.0 if is_held else lower[j] - origin[j]
                high[j] = 0.0 if is_held else upper[j] - origin[j]
                # Landing on a bound often ends all slopes, so come near it a few times first.
                blocked[j] *= accept
                lands[j] = rule == LINEAR or blocked[j] >= 3
            reach = radius if rule == TRUST_REGION else math.inf
            reach = _CORRECTION * memory[_LENGTH] if correct else reach
            predicted, length, is_full = bounded_step(
                model, work, scales, reach, precision, unit, scratch, k
            )
            if not correct or cost - fresh[k, k] + predicted > 0.5 * memory[_PREDICTED]:
                break
            correct = False
        if length > 1.5 * radius and not correct:
            share = radius / length
            predicted, length, is_full = predicted * share * (2 - share), radius, False
            for j in range(k):
                step[j] *= share
        moves = _land(origin, work, box, blocked, k)

        # Stop, or else remember the step and queue its trial.
        if phase == _STEPPING and not correct:
            if not (moves and predicted > 0.0 and tried < most):
                continue
            if is_full:
                follows = accept and memory[_WAS_FULL] == 1.0
                error = math.sqrt(unit)
                if precision < 1e-13:
                    error = _error_to_resolve(x, step, predicted, error, k)
                goal = tolerance * error + 0.1 * rounding
                action = _after_full_step(predicted, length, follows, goal, unit, memory)
                if action == _TAKE_AND_STOP:
                    for j in range(k):
                        x[j] = step[j]
                if action != _TRY:
                    continue
            if _has_stalled(cost, unit, tried, is_full, memory):
                continue
        if correct:
            memory[_PHASE], memory[_WAS_FULL] = _CORRECTING, 0.0
        else:
            memory[_PREDICTED], memory[_LENGTH] = predicted, length
            memory[_GAIN] = math.sqrt(max(predicted, 0.0))
            memory[_PHASE], memory[_WAS_FULL], memory[_RADIUS] = phase, is_full, radius
            scatter = math.sqrt(cost / freedom if freedom else cap)
            memory[_NOISE] = 16 * EPSILON * abs(cost) + 8 * rounding * scatter
        for j in range(k):
            trials[left, j] = step[j]
        memory[_CRAWLING] = may_correct = not (is_full or correct)
        rows[left], ceilings[left] = row, math.inf if may_correct else cost + memory[_NOISE]
        left += 1
    return left
