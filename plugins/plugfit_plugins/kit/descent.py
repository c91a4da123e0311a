"""Descend on quadratic models of the cost, for one problem or a million in lockstep.

One compiled step takes each problem from its latest model to its next trial point, and a short
loop joins that to the problem. Far from the minimum the step is limited by a trust region in
column-scaled parameters (Moré 1978), or else shortened along its own direction.
"""

import math
from typing import ClassVar

import numpy as np

import plugfit as pf
from plugfit.kernels import (
    EPSILON,
    Floats,
    In1,
    In2,
    In3,
    IntsOut1,
    Out1,
    Out2,
    Out3,
    column_norms,
    copy_factor,
    helper,
    kernel,
)

from .bounded_step import bounded_step

TRUST_REGION, LINE_SEARCH, LINEAR = range(3)
TOLERANCE = 1e-7  # errors; `converged` needs 0.01
_PYTHON_TOLERANCE = 1e-5  # finite differences cannot resolve less

# Under its factor, a problem's state has a row each for the point, the column scales, the times
# in a row that each bound was in the way, and these numbers.
(_TRIED, _RADIUS, _PREDICTED, _LENGTH, _GAIN, _WAS_FULL, _MILESTONE, _FOCUS) = range(8)
_STRETCH = 32  # steps within which the cost must fall noticeably


class Lockstep:
    """A base for optimizers that draw no random numbers and treat one start as a batch of one."""

    deterministic: ClassVar = True

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        return self.minimize_many(problem, rng)[0]  # type: ignore[no-any-return]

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
    trials = problem.starts.copy()
    count, k = trials.shape
    lower, upper = problem.lower[None], problem.upper[None]
    if held is not None:
        lower, upper = np.where(held, trials, lower), np.where(held, trials, upper)
    if not problem.compiled:
        tolerance *= _PYTHON_TOLERANCE / TOLERANCE
    settings = np.array([rule, tolerance, steps or 300 * (k + 1), *problem.unit_rule, *problem.linear], float)
    state, rows = np.zeros((count, k + 5, max(k + 1, 8))), np.arange(count)
    ceilings = np.full(count, math.inf)
    while True:
        models = problem.quadratics(trials, rows, ceilings, exact)
        left = _advance(models, trials, rows, ceilings, state, lower, upper, settings, problem.precision)
        if not left:
            return state[:, k + 1, :k].copy()
        if left < len(rows):
            trials, rows = trials[:left], rows[:left]


@helper
def _weigh(fresh: In2, own: Out2, noise: float, work: Out2, k: int) -> int:
    """Update the trust region for the latest trial. 1 to accept it, 0 to try again, -1 to stop."""
    memory = own[k + 4]
    fall, predicted, length = own[k, k] - fresh[k, k], memory[_PREDICTED], memory[_LENGTH]
    is_finite = column_norms(fresh, work[0], work[1], k)
    if predicted <= noise:
        # The cost can no longer tell, so trust full steps for as long as they shrink.
        if is_finite and fall >= -noise and memory[_WAS_FULL]:
            return 1
        if not (is_finite and fall > 0.0):
            return -1
    ratio = fall / predicted if is_finite or fall < 0.0 else -math.inf
    if ratio > 0.75 or (ratio > 0.25 and memory[_WAS_FULL]):
        memory[_RADIUS] = 2 * length if memory[_RADIUS] < math.inf else math.inf
    elif ratio <= 0.25:
        memory[_RADIUS] = length * min(max(1 / (2 - ratio), 0.1), 0.5)
    return 1 if ratio > 1e-4 else 0


@kernel
def _advance(
    models: In3,
    trials: Out2,
    rows: IntsOut1,
    ceilings: Out1,
    state: Out3,
    lower: In2,
    upper: In2,
    settings: In1,
    precision: float,
) -> int:
    """Take in each trial's model and write the next trials, unfinished ones first. Counts those."""
    k, left = trials.shape[1], 0
    rule, tolerance, most, cap, freedom = int(settings[0]), settings[1], settings[2], settings[3], settings[4]
    work, scratch = np.empty((6, k + 1)), np.empty((3, k + 8, k + 1))
    norms, slopes, step, low, high = work[0], work[1], work[2], work[3], work[4]
    for item in range(len(rows)):
        row = rows[item]
        own, limits = state[row], row if len(lower) > 1 else 0
        x, scales, blocked, memory = own[k + 1], own[k + 2], own[k + 3], own[k + 4]
        is_first, tried = memory[_RADIUS] == 0.0, memory[_TRIED]
        memory[_TRIED] += 1

        if is_first:
            outcome = int(column_norms(models[item], norms, slopes, k))  # type: ignore[arg-type]
            if not tried:
                for j in range(k):
                    x[j] = trials[item, j]
            if not outcome:
                if tried >= 4 or not math.isfinite(models[item, k, k]) and not tried:
                    continue
                # A slope can be infinite at a start such as 0 and finite right beside it.
                for j in range(k):
                    nudge = (abs(x[j]) if x[j] else 1.0) * 1e-6 * (1 if (int(tried) >> j % 2) % 2 == 0 else -1)
                    inside = lower[limits, j] <= x[j] + nudge <= upper[limits, j]
                    moved = x[j] + nudge if inside else x[j] - nudge
                    trials[left, j] = min(max(moved, lower[limits, j]), upper[limits, j])
                rows[left], ceilings[left] = row, math.inf
                left += 1
                continue
            memory[_RADIUS], memory[_MILESTONE] = math.inf, models[item, k, k]
        else:
            outcome = _weigh(models[item], own, ceilings[item] - own[k, k], work, k)
            if outcome < 0:
                continue
        if outcome:
            copy_factor(models[item], own, k)  # type: ignore[arg-type]
            for j in range(k):
                x[j] = trials[item, j]
        else:
            column_norms(own, norms, slopes, k)

        cost, rounding = own[k, k], 0.0
        unit = min(cap, cost / freedom) if freedom else cap
        if memory[_FOCUS] == 1.0:  # the linear parameters are settled, so start afresh
            memory[_FOCUS], memory[_RADIUS], memory[_WAS_FULL] = 2.0, math.inf, 0.0
            for j in range(k):
                scales[j] = 0.0
        elif not outcome and tried == 1 and 0 < len(settings) - 5 < k:
            memory[_FOCUS], memory[_RADIUS] = 1.0, math.inf
        for j in range(k):
            scales[j] = max(scales[j], norms[j])
            rounding += EPSILON * abs(x[j]) * norms[j]
            low[j], high[j] = lower[limits, j] - x[j], upper[limits, j] - x[j]
            if memory[_FOCUS] == 1.0:
                is_linear = False
                for place in range(5, len(settings)):
                    is_linear |= settings[place] == j
                if not is_linear:
                    low[j] = high[j] = 0.0
            # Landing on a bound often ends all slopes, so come near it a few times first.
            if not outcome:
                blocked[j] = 0.0
            work[5, j] = rule == LINEAR or blocked[j] >= 3
        noise = 16 * EPSILON * abs(cost) + 8 * rounding * math.sqrt(cost / freedom if freedom else 1.0)

        radius = memory[_RADIUS]
        predicted, length, is_full = bounded_step(
            own, work, scales, radius if rule == TRUST_REGION else math.inf, precision, unit, scratch, k
        )
        if length > 1.5 * radius:
            share = radius / length
            predicted, length, is_full = predicted * share * (2 - share), radius, False
            for j in range(k):
                step[j] *= share
        moves = False
        for j in range(k):
            blocked[j] = blocked[j] + 1 if work[5, j] else 0.0
            target = min(max(x[j] + step[j], lower[limits, j]), upper[limits, j])
            if step[j] == low[j] != 0.0 or step[j] == high[j] != 0.0:
                target = lower[limits, j] if step[j] == low[j] else upper[limits, j]
            moves |= target != x[j]
            step[j] = target
        gain, is_focused = math.sqrt(max(predicted, 0.0)), memory[_FOCUS] == 1.0
        if not is_focused and not (moves and predicted > 0.0 and tried < most):
            continue

        if is_full and not is_focused:
            follows = outcome == 1 and memory[_WAS_FULL] == 1.0
            rate = gain / memory[_GAIN] if follows else 1.0
            if follows and rate >= 1.0 and predicted <= noise:
                continue
            goal = tolerance * math.sqrt(unit) + 0.1 * rounding
            if gain <= goal or (gain * min(2 * rate, 1.0) <= goal and predicted <= 1e-4 * unit):
                # The last step needs no trial, unless it is long for what it gains.
                if length <= 100 * gain or (follows and length <= 0.5 * memory[_LENGTH]):
                    for j in range(k):
                        x[j] = step[j]
                    continue
                if gain <= goal and tried:
                    continue
        if tried and tried % _STRETCH == 0:
            if memory[_MILESTONE] - cost <= 1e-6 * unit and not is_full:
                continue
            memory[_MILESTONE] = cost
        memory[_PREDICTED], memory[_LENGTH], memory[_GAIN] = predicted, length, gain
        memory[_WAS_FULL] = is_full
        for j in range(k):
            trials[left, j] = step[j]
        rows[left], ceilings[left] = row, cost + noise
        left += 1
    return left
