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
from .system import SLOPES, TIME_SWITCHES, System

BISECTIONS = 60  # of a step, which leave neighbouring doubles unless they lie near 0


@inlined
def count_of(system: System, kind: int) -> int:
    """How many there are of a kind: TIME_SWITCHES or STATE_SWITCHES."""
    return word_at(system.words, kind + 1)


@inlined
def _other_side(system: System, kind: int) -> int:
    return system.switches + dual_bytes(2 * count_of(system, kind), system.inner.blocks)


@helper
def _read(system: System, kind: int, time: float, state: int, out: int, blocks: int) -> None:
    store(system.inner.captured, time)
    function = word_at(system.words, kind)
    evaluate(function, system.inner, state, out, 2 * count_of(system, kind), blocks)


@inlined
def note_side(system: System, kind: int, time: float, state: int) -> None:
    """For `has_crossed` to compare with."""
    _read(system, kind, time, state, system.switches, 0)


@inlined
def _differs(system: System, kind: int, number: int) -> bool:
    before = load_one(system.switches + DOUBLE * number)
    return abs(load_one(_other_side(system, kind) + DOUBLE * number) - before) > 0


@helper
def has_crossed(system: System, kind: int, time: float, state: int) -> bool:
    """Whether a switch lies between here and the side that was noted."""
    _read(system, kind, time, state, _other_side(system, kind), 0)
    is_crossed = False
    for number in range(count_of(system, kind)):
        is_crossed |= _differs(system, kind, number)
    return is_crossed


@helper
def first_in_time(system: System, time: float, end: float) -> tuple[float, float]:
    """The times on either side of the first one in this step. Both are `end` if it has none."""
    if count_of(system, TIME_SWITCHES) == 0:
        return end, end
    note_side(system, TIME_SWITCHES, time, system.state)
    before, after, probe = time, end, end
    for _ in range(BISECTIONS):
        if has_crossed(system, TIME_SWITCHES, probe, system.state):
            after = probe
        else:
            before = probe
        probe = 0.5 * (before + after)
        if probe == before or probe == after:
            break
    return before, after


@helper
def add_jump(
    system: System, kind: int, times: tuple[float, float], states: tuple[int, int], target: int
) -> None:
    """To the derivatives in `target`, from the times and states just before and after a switch."""
    inner, size, count = system.inner, system.inner.size, count_of(system, kind)
    slopes_before, slopes_after = system.error, system.direction
    for side, out in enumerate((slopes_before, slopes_after)):
        store(inner.captured, times[side])
        evaluate(word_at(system.words, SLOPES), inner, states[side], out, size, 0)
    _read(system, kind, times[1], states[1], _other_side(system, kind), 0)
    _read(system, kind, times[0], states[0], system.switches, inner.blocks)
    function = word_at(system.words, kind)
    differentiate(function, inner, system.units, states[0], system.jacobian, 2 * count)
    for number in range(count):
        rate = partial(system.jacobian, 2 * count, count + number, size)  # of its level, in time
        for j in range(size):
            by_state = partial(system.jacobian, 2 * count, count + number, j)
            rate += by_state * load_one(slopes_before + DOUBLE * j) if by_state else 0.0
        if not (_differs(system, kind, number) and 0 < abs(rate) < math.inf):
            continue  # it has not changed, or only follows from another that has
        for block in range(inner.blocks):
            level = value_bytes(2 * count) + BYTES * (2 * count * block + count + number)
            delay = load(system.switches + level) * spread(-1 / rate)
            for i in range(size):
                jump = load_one(slopes_before + DOUBLE * i) - load_one(slopes_after + DOUBLE * i)
                at = target + value_bytes(size) + BYTES * (size * block + i)
                store(at, lanes.times_plus(spread(jump), delay, load(at)))
        return
