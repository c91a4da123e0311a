"""The loop over the steps of a solution.

It begins with the explicit method, and `stiffness` says when to change. Times before the first
are reached by a second solution, backwards.
"""

import math

from plugfit.kernels import EPSILON, give_back, helper, inlined, kernel

from .... import lanes
from ....lanes import load_one, start_of, word_at
from ....vectors import DOUBLE
from ..base import DEEP_TOLERANCE, Call, call_at, input_at, read_dual, tolerance_of
from ..duals import borrow_vectors, copy
from ..jacobian import write_units
from . import dormand_prince, error_control, outputs, rosenbrock, stiffness, switches
from .outputs import Dense, interpolate, wanted_time
from .system import (
    END_STAGE,
    FIRST_STATE,
    FIRST_TIME,
    LEAST_STEPS,
    LONGEST_STEP,
    STAGES,
    STATE_SWITCHES,
    TIME_SWITCHES,
    System,
    stage,
    system_at,
    write_slopes,
)

# A solution fails after so many attempts, with more for each wanted time and each switch in time.
_MOST_STEPS, _MORE_PER_TIME, _MORE_PER_SWITCH, _MOST_SWITCHES = 20_000, 100, 10, 100_000
_SAFETY, _MOST_GROWTH, _MOST_SHRINKING = 0.8, 6.0, 0.2  # for the next step's length
_SHORTEST = 4 * EPSILON  # of the time
_FIRST_CHANGE = 0.05  # of the state, in the first step
_SHORTEST_FOR_TANGENTS = 1e-6  # of the span. A derivative that needs shorter steps is not smooth
_SHORTEST_FIRST = 1e-6  # of the span. The error control may still ask for less


@kernel
def solve(table: int, directions: int, words: int) -> None:
    """The transform's routine."""
    call = call_at(table, directions)
    memory, first = borrow_vectors(system_at(0, call, words).end)
    system = system_at(first, call, words)
    lanes.clear(first, system.end - first)
    write_units(system.inner, system.units)
    outputs.sort_times(system, call)
    earlier = 0  # how many of the times lie before the first
    for rank in range(system.time_count):
        earlier += wanted_time(system, call, rank) < input_at(call, FIRST_TIME, 0)
    for rank, stop, way in (earlier, system.time_count, 1), (earlier - 1, -1, -1):
        if rank != stop:
            _start(system, call)
            for failed in range(_integrate(system, call, rank, stop, way), stop, way):
                outputs.write_failed(system, call, failed)
    give_back(memory)


@helper
def _start(system: System, call: Call) -> None:
    inner, size = system.inner, system.inner.size
    for i in range(size):
        read_dual(call, FIRST_STATE + i, 0, system.state, size, i)
    for i in range(1, inner.captured_size):
        read_dual(call, FIRST_STATE + size + i - 1, 0, inner.captured, inner.captured_size, i)
    write_slopes(system, input_at(call, FIRST_TIME, 0), system.state, stage(system, 0))
    outputs.add_shift(call, FIRST_TIME, 0, size, stage(system, 0), -1.0, system.state)


@helper
def _first_time(system: System, time: float, way: int) -> float:
    """A jump at the very start, as after a lag of 0, has its derivative only if it is crossed."""
    before = time - way * max(EPSILON * abs(time), error_control.TINY)
    if switches.first_in_time(system, before, time)[0] == time:
        return time
    write_slopes(system, before, system.state, system.slopes)
    for i in range(system.inner.size):
        if not math.isfinite(load_one(system.slopes + DOUBLE * i)):
            return time
    return before


@helper
def _first_step(system: System, scale: float, span: float) -> float:
    fastest = _FIRST_CHANGE / span
    for i in range(system.inner.size):
        size = abs(load_one(system.state + DOUBLE * i)) or scale
        fastest = max(fastest, abs(load_one(stage(system, 0) + DOUBLE * i)) / size)
    return max(_FIRST_CHANGE / fastest, _SHORTEST_FIRST * span)


@inlined
def _growth(error: float, is_stiff: bool) -> float:
    """From a step's length to the next one's."""
    order = rosenbrock.ORDER if is_stiff else dormand_prince.ORDER
    factor = _SAFETY * math.exp(-math.log(error) / order)
    return min(factor, _MOST_GROWTH) if factor > _MOST_SHRINKING else _MOST_SHRINKING


@helper
def _dense_output(system: System, time: float, end: float, is_stiff: bool) -> Dense:
    if is_stiff:
        return Dense(time, end - time, 1.0, start_of(rosenbrock.DENSE_OUTPUT), rosenbrock.COUNT + 1)
    dormand_prince.take_stages(system, time, end, END_STAGE + 1, STAGES)
    return Dense(time, end - time, end - time, start_of(dormand_prince.DENSE_OUTPUT), STAGES)


@helper
def _cross_in_state(system: System, dense: Dense) -> None:
    """Find the switch that the step has crossed, and add its jump to the trial's derivatives."""
    before, after, states = dense.time, dense.time + dense.step, (system.argument, system.beyond)
    for _ in range(switches.BISECTIONS):
        middle = 0.5 * (before + after)
        interpolate(system, dense, middle, system.argument, False)
        if switches.has_crossed(system, STATE_SWITCHES, middle, system.argument, 1):
            after = middle
        else:
            before = middle
    for side, time in enumerate((before, after)):
        interpolate(system, dense, time, states[side], False)
    switches.add_jump(system, STATE_SWITCHES, (before, after), states, system.trial)


@helper
def _conclude_step(
    system: System,
    call: Call,
    times: tuple[float, float],
    is_stiff: bool,
    rank: int,
    stop: int,
    way: int,
) -> int:
    """Write the wanted times within an accepted step, and move to its end. Gives the next rank."""
    time, end = times
    has_switched = system.inner.blocks > 0 and switches.count_of(system, STATE_SWITCHES) > 0
    if has_switched:
        switches.note_side(system, STATE_SWITCHES, time, system.state)
        has_switched = switches.has_crossed(system, STATE_SWITCHES, end, system.trial, 1)
    if has_switched or way * (end - wanted_time(system, call, rank)) > 0:
        dense = _dense_output(system, time, end, is_stiff)
        while rank != stop and way * (end - wanted_time(system, call, rank)) > 0:
            interpolate(system, dense, wanted_time(system, call, rank), system.argument, False)
            if outputs.is_fitted_time(system, call, rank):
                interpolate(system, dense, wanted_time(system, call, rank), system.slopes, True)
            outputs.write_state(system, call, rank, system.argument, system.slopes)
            rank += way
        if has_switched:
            _cross_in_state(system, dense)
            write_slopes(system, end, system.trial, stage(system, END_STAGE))
    copy(system.trial, system.state, system.length)
    copy(stage(system, END_STAGE), stage(system, 0), system.length)
    return rank


@helper
def _write_those_at(system: System, call: Call, time: float, rank: int, stop: int, way: int) -> int:
    """The wanted times that the state has just reached. Gives the next rank."""
    while rank != stop and way * (time - wanted_time(system, call, rank)) >= 0:
        copy(system.state, system.argument, system.length)
        outputs.write_state(system, call, rank, system.argument, stage(system, 0))
        rank += way
    return rank


@helper
def _last_wanted_before(
    system: System, call: Call, end: float, rank: int, stop: int, way: int
) -> float:
    """Where a stiff step should end: its dense output is less accurate for the fast states."""
    found = end
    while rank != stop and way * (end - wanted_time(system, call, rank)) > 0:
        found, rank = wanted_time(system, call, rank), rank + way
    return found


@helper
def _attempt(
    system: System,
    call: Call,
    times: tuple[float, float],
    is_stiff: bool,
    scale: float,
    span: float,
) -> tuple[float, bool]:
    """Write the trial. Gives its error, as a share of what is allowed, and whether that is the
    derivatives'."""
    (time, end), tolerance = times, tolerance_of(call)
    if is_stiff:
        rosenbrock.attempt(system, time, end)
    else:
        dormand_prince.attempt(system, time, end)
    allowed = tolerance * (rosenbrock.LOOSER if is_stiff else 1.0)
    error_control.weigh(system, allowed, scale, span, tolerance <= DEEP_TOLERANCE)
    errors = rosenbrock.errors(system) if is_stiff else dormand_prince.errors(system, end - time)
    if errors.tangents > errors.values and abs(end - time) > _SHORTEST_FOR_TANGENTS * span:
        return errors.tangents, True
    return errors.values, False


@helper
def _cross_in_time(system: System, before: float, after: float) -> None:
    if system.inner.blocks:
        states = system.state, system.state
        switches.add_jump(system, TIME_SWITCHES, (before, after), states, system.state)
    write_slopes(system, after, system.state, stage(system, 0))


@inlined
def _integrate(system: System, call: Call, rank: int, stop: int, way: int) -> int:
    """Write the wanted times from this rank on. Gives the rank at which it failed, or `stop`."""
    last_time = wanted_time(system, call, stop - way)
    time = _first_time(system, input_at(call, FIRST_TIME, 0), way)
    write_slopes(system, time, system.state, stage(system, 0))
    span, scale = abs(last_time - time), error_control.begin(system)
    longest = load_one(system.words + DOUBLE * LONGEST_STEP)
    longest = min(longest, span / word_at(system.words, LEAST_STEPS))
    step, method = _first_step(system, scale, span), stiffness.at_first()
    attempts_left = _MOST_STEPS + _MORE_PER_TIME * system.time_count + span / longest
    crossings = 0
    while True:
        rank = _write_those_at(system, call, time, rank, stop, way)
        step, attempts_left = min(step, longest), attempts_left - 1
        is_last = step >= way * (last_time - time)
        if rank == stop or not (attempts_left > 0 and (is_last or step > _SHORTEST * abs(time))):
            return rank

        # The step may end sooner than it could. After a switch, the next begins just past it.
        end = full_end = last_time if is_last else time + way * step
        if method.is_stiff:
            end = _last_wanted_before(system, call, end, rank, stop, way)
        end, next_time = switches.first_in_time(system, time, end)
        if end != time:
            error, is_of_tangents = _attempt(
                system, call, (time, end), method.is_stiff, scale, span
            )
            taken = abs(end - time)
            advised = taken * _growth(error, method.is_stiff)
            step = advised if end == full_end or not error <= 1 else max(advised, step)
            if not error <= 1:
                continue
            scale = error_control.note_peaks(system, scale)
            write_slopes(system, end, system.trial, stage(system, END_STAGE))
            left = abs(last_time - end)
            following = stiffness.after_step(system, method, taken, step, left, is_of_tangents)
            rank = _conclude_step(system, call, (time, end), method.is_stiff, rank, stop, way)
            method = following
        if next_time != end:
            _cross_in_time(system, end, next_time)
            crossings += 1
            attempts_left += _MORE_PER_SWITCH * (crossings < _MOST_SWITCHES)
        time = next_time
