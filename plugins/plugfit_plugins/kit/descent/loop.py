"""The compiled loop that takes every unfinished descent through `next_trial`, in lockstep."""

import math

from plugfit.kernels import (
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
    factorize,
    give_back,
    helper,
    kernel,
    run_tape,
)

from ..narrowness import DOUBTFUL, least_narrowness, may_be_narrow
from .iteration import next_trial
from .records import as_records
from .state import (
    FIRST_LINEAR,
    HISTORY,
    HISTORY_SIZE,
    PARAMETER,
    ParameterStates,
    unpack_settings,
    workspace_in,
)

NOT_STARTED = -1  # in place of the number of unfinished descents
# With a tape, so many descents go to their end together. Their data then stay in the cache.
_AT_ONCE = 64
_LEAST_PIVOT = 10  # times the precision, as `Cost.pivot_floor` is
ROWS, DATA_SETS = range(2)  # the queue has, for each trial, its start's row and its data set


@kernel
def iterate(
    address: int,
    code: IntsIn2,
    links: IntsIn1,
    constants: In1,
    sets: IntsIn1,
    allowed: int,
    models: Out3,
    unfinished: int,
    trials: Out2,
    queue: IntsOut2,
    ceilings: Out1,
    records: Out1,
    best_models: Out3,
    best: Out2,
    limits: In3,
    packed_settings: In1,
    precision: float,
) -> tuple[int, int]:
    """Make one iteration from the given `models` or, with a tape, as many as are `allowed`.

    The first six arguments are what `Problem.lend` gives, and an address of 0 means no tape. For
    Newton's method it gives expansions, and the loop stops at a trial that may lie in a valley.
    `trials`, `queue` and `ceilings` list the unfinished descents first; the rest are in the order
    of the starts. Returns the number still unfinished, and the evaluations made.
    """
    (count, k), rows, spent = trials.shape, queue[ROWS], 0
    histories = as_records(records[: count * HISTORY_SIZE], HISTORY)
    all_parameters = as_records(records[count * HISTORY_SIZE :], PARAMETER)
    if unfinished == NOT_STARTED:
        for index in range(len(records)):
            records[index] = 0.0
        linear = packed_settings[FIRST_LINEAR:]
        unfinished = _start(trials, limits, linear, all_parameters, best_models, rows, best)
    memory = borrow((3, k + 1, k + 1))
    work, settings = workspace_in(memory), unpack_settings(packed_settings, precision)
    if address:
        models = borrow((min(count, _AT_ONCE), (2 * k if settings.is_newton else k) + 1, k + 1))
    while unfinished:
        first, end = (unfinished - 1) // _AT_ONCE * _AT_ONCE if address else 0, unfinished
        if address:
            if spent + end - first > allowed:
                break
            for item in range(first, end):
                queue[DATA_SETS, item] = sets[rows[item]] if len(sets) else 0
            own_trials, own_sets = trials[first:end], queue[DATA_SETS, first:end]
            run_tape(address, code, links, constants, own_trials, own_sets, models[: end - first])
            if settings.is_newton and not _made_convex(models, own_trials, precision):
                break
            spent += end - first
        unfinished = first
        for item in range(first, end):
            row = rows[item]
            history, parameters = histories[row], all_parameters[row * k : (row + 1) * k]
            model = models[item - first][: k + 1]
            goes_on = next_trial(history, parameters, best_models[row], model, settings, work)
            # If the descent has ended, the next one takes this place in the queue.
            _write_points(parameters, best[row], trials[unfinished])
            if goes_on:
                history.iteration += 1
                rows[unfinished] = row
                if not address:
                    ceilings[unfinished] = history.ceiling
                unfinished += 1
        if not address:
            break
    if address:
        give_back(models)
    give_back(memory)
    return unfinished, spent


@helper
def _made_convex(expansions: Out3, trials: In2, precision: float) -> bool:
    """Factorise the Hessians at the trials. False if one must be measured by differences."""
    factorize(expansions[: len(trials)], _LEAST_PIVOT * precision)
    for item in range(len(trials)):
        factor = expansions[item]
        if may_be_narrow(factor, trials[item], 0.0) and not least_narrowness(factor) > DOUBTFUL:
            return False
    return True


@helper
def _start(
    starts: In2,
    limits: In3,
    linear: In1,
    all_parameters: ParameterStates,
    best_models: Out3,
    rows: IntsOut1,
    best: Out2,
) -> int:
    """Queue every start, and return their number. `limits` has bounds for each, or one for all."""
    count, k = starts.shape
    for row in range(count):
        own = row if len(limits) > 1 else 0
        rows[row], best_models[row, k, k] = row, math.inf  # no cost is known yet
        for j in range(k):
            p = all_parameters[row * k + j]
            best[row, j] = p.x = p.trial = starts[row, j]
            p.lower, p.upper = limits[own, 0, j], limits[own, 1, j]
        for index in linear:
            all_parameters[row * k + int(index)].is_linear = True
    return count


@helper
def _write_points(parameters: ParameterStates, best: Out1, trial: Out1) -> None:
    for j in range(len(parameters)):
        best[j], trial[j] = parameters[j].x, parameters[j].trial
