"""Where the right-hand side jumps or bends: at the end of an infusion, say, or a table's entry.

A function of switches gives the `step` of each, and then their `level`s. No step of the solver
crosses a switch in time. One in the state is crossed by the short steps that the error control
takes there. If a parameter moves a jump by dτ, the sensitivities jump by (f⁻ − f⁺)·dτ.
"""

import math

from plugfit.kernels import helper, inlined

from .... import lanes
from ....lanes import load, load_one, spread, store, word_at
from ....vectors import BYTES, DOUBLE
from ..duals import dual_bytes, evaluate, value_bytes
from ..jacobian import differentiate, partial
from .system import SLOPES, SWITCH_READINGS, TIME_SWITCHES, System

BISECTIONS = 60  # of a step, which leave neighbouring doubles unless they lie near 0
# The shares of a step at which its switches are read. They are uneven, so that no period fits them.
_READINGS = (0.0, 0.2137, 0.5, 0.8319, 1.0)
_PARABOLIC, _ROUNDING = 0.01, 1e-9  # of a level's change, and of its size: a miss that is allowed
_MOST_SHORTENINGS = 30
_INSTANT = 1e-6  # of the time: a level that changes by more than it would in so long has jumped


@inlined
def count_of(system: System, kind: int) -> int:
    """How many there are of a kind: TIME_SWITCHES or STATE_SWITCHES."""
    return word_at(system.words, kind + 1)


@inlined
def _reading(system: System, kind: int, number: int) -> int:
    """The address of one. The first is the side that the others are compared with."""
    return system.switches + number * dual_bytes(2 * count_of(system, kind), system.inner.blocks)


@helper
def _read(system: System, kind: int, time: float, state: int, number: int, blocks: int) -> None:
    store(system.inner.captured, time)
    function, out = word_at(system.words, kind), _reading(system, kind, number)
    evaluate(function, system.inner, state, out, 2 * count_of(system, kind), blocks)


@inlined
def note_side(system: System, kind: int, time: float, state: int) -> None:
    """For `has_crossed` to compare with."""
    _read(system, kind, time, state, 0, 0)


@inlined
def _differs(system: System, kind: int, reading: int, switch: int) -> bool:
    before = load_one(_reading(system, kind, 0) + DOUBLE * switch)
    return abs(load_one(_reading(system, kind, reading) + DOUBLE * switch) - before) > 0


@helper
def has_crossed(system: System, kind: int, time: float, state: int, reading: int) -> bool:
    """Whether any switch differs here from the side that was noted. That fills this reading."""
    _read(system, kind, time, state, reading, 0)
    is_crossed = False
    for switch in range(count_of(system, kind)):
        is_crossed |= _differs(system, kind, reading, switch)
    return is_crossed


@inlined
def _level(system: System, kind: int, reading: int, switch: int) -> float:
    return load_one(_reading(system, kind, reading) + DOUBLE * (count_of(system, kind) + switch))


@helper
def _turning_point(system: System, switch: int) -> float:
    """Where the parabola through a level's readings turns, as a share of the step. NaN if they
    lie on none, and 0 if they lie on a line."""
    first, middle, last = (
        _level(system, TIME_SWITCHES, 0, switch),
        _level(system, TIME_SWITCHES, 2, switch),
        _level(system, TIME_SWITCHES, 4, switch),
    )
    slope, bend = 4 * middle - 3 * first - last, 2 * (first + last) - 4 * middle
    allowed = _PARABOLIC * (abs(slope) + abs(bend)) + _ROUNDING * abs(first)
    for reading in 1, 3:
        share, level = _READINGS[reading], _level(system, TIME_SWITCHES, reading, switch)
        if abs(first + share * (slope + share * bend) - level) > allowed:
            return math.nan
    return -slope / (2 * bend) if abs(bend) > 0 else 0.0


@helper
def _time_past_switch(system: System, time: float, end: float) -> float:
    """A time in this step at which a switch has changed; `time` if it holds none; or NaN if it is
    too long to tell, as a switch may change and change back."""
    for reading in range(1, SWITCH_READINGS):
        probe = end if _READINGS[reading] == 1 else time + _READINGS[reading] * (end - time)
        if has_crossed(system, TIME_SWITCHES, probe, system.state, reading):
            return probe
    for switch in range(count_of(system, TIME_SWITCHES)):
        share = _turning_point(system, switch)
        if math.isnan(share):
            return math.nan
        if 0 < share < 1:
            probe = time + share * (end - time)
            if has_crossed(system, TIME_SWITCHES, probe, system.state, SWITCH_READINGS):
                return probe
    return time


@helper
def _bisected(system: System, before: float, after: float) -> tuple[float, float]:
    for _ in range(BISECTIONS):
        middle = 0.5 * (before + after)
        if middle == before or middle == after:
            break
        if has_crossed(system, TIME_SWITCHES, middle, system.state, 1):
            after = middle
        else:
            before = middle
    return before, after


@helper
def first_in_time(system: System, time: float, end: float) -> tuple[float, float]:
    """The times on either side of the first switch in this step. If it has none they are equal:
    its end, or as far as it is sure to have none."""
    before = after = end
    if count_of(system, TIME_SWITCHES) > 0:
        note_side(system, TIME_SWITCHES, time, system.state)
        for _ in range(_MOST_SHORTENINGS):
            found = _time_past_switch(system, time, before)
            if found == time:
                break
            if math.isnan(found):
                before = after = 0.5 * (time + before)
            else:
                before, after = _bisected(system, time, found)
    return before, after


@helper
def _rate(system: System, kind: int, switch: int, slopes: int) -> float:
    """Of a switch's level, along the solution."""
    size, outputs = system.inner.size, 2 * count_of(system, kind)
    level = outputs // 2 + switch
    rate = partial(system.jacobian, outputs, level, size)
    for j in range(size):
        by_state = partial(system.jacobian, outputs, level, j)
        rate += by_state * load_one(slopes + DOUBLE * j) if by_state else 0.0
    return rate


@inlined
def _level_slopes(system: System, kind: int, switch: int, block: int) -> int:
    """The address of a level's derivatives by one block of parameters, in the first reading."""
    count = count_of(system, kind)
    place = 2 * count * block + count + switch
    return _reading(system, kind, 0) + value_bytes(2 * count) + BYTES * place


@helper
def _is_fitted(system: System, kind: int, switch: int) -> bool:
    is_moved = False
    for block in range(system.inner.blocks):
        slopes = _level_slopes(system, kind, switch, block)
        for offset in range(0, BYTES, DOUBLE):
            is_moved |= load_one(slopes + offset) != 0
    return is_moved


@helper
def _fitted_cause(system: System, kind: int, time: float, slopes: int) -> int:
    """The first switch that has changed and that a parameter moves, or -1. One whose level was made
    to jump by an earlier switch does not count, as `t % 2 < a` does not at t = 2."""
    has_earlier = False
    for switch in range(count_of(system, kind)):
        if _differs(system, kind, 1, switch):
            rate = abs(_rate(system, kind, switch, slopes))
            change = abs(_level(system, kind, 1, switch) - _level(system, kind, 0, switch))
            is_effect = has_earlier and change > _INSTANT * abs(time) * rate
            if 0 < rate < math.inf and not is_effect and _is_fitted(system, kind, switch):
                return switch
            has_earlier = True
    return -1


@helper
def add_jump(
    system: System, kind: int, times: tuple[float, float], states: tuple[int, int], target: int
) -> None:
    """To the derivatives in `target`, from the times and states just before and after a switch."""
    inner, size, count = system.inner, system.inner.size, count_of(system, kind)
    before, after = system.slopes, system.slopes + system.length
    for side, out in enumerate((before, after)):
        store(inner.captured, times[side])
        evaluate(word_at(system.words, SLOPES), inner, states[side], out, size, 0)
    _read(system, kind, times[1], states[1], 1, 0)
    _read(system, kind, times[0], states[0], 0, inner.blocks)
    function = word_at(system.words, kind)
    differentiate(function, inner, system.units, states[0], system.jacobian, 2 * count)
    switch = _fitted_cause(system, kind, times[0], before)
    if switch < 0:
        return
    rate = _rate(system, kind, switch, before)
    for block in range(inner.blocks):
        delay = load(_level_slopes(system, kind, switch, block)) * spread(-1 / rate)
        for i in range(size):
            jump = load_one(before + DOUBLE * i) - load_one(after + DOUBLE * i)
            at = target + value_bytes(size) + BYTES * (size * block + i)
            store(at, lanes.times_plus(spread(jump), delay, load(at)))
