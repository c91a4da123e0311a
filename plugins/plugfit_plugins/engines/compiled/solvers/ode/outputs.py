"""The solution within a step, and at the wanted times. The result has a row for each state."""

from typing import NamedTuple

from plugfit.kernels import helper, inlined

from ....lanes import load_one, store, word_at
from ....vectors import DOUBLE
from ..base import Call, input_at, seed_at, write_dual, write_failure
from ..duals import combine, lane_offset, value_bytes
from .system import DEGREE, STAGES, TIMES, System


class Dense(NamedTuple):
    """A step's dense output: the state, plus `scale` times a weighted sum of the first stages."""

    time: float
    step: float
    scale: float
    table: int  # the address of the method's DENSE_OUTPUT
    stages: int


@inlined
def wanted_time(system: System, call: Call, rank: int) -> float:
    """The one of this rank, counted from the least."""
    return input_at(call, TIMES, word_at(system.order, rank))


@helper
def sort_times(system: System, call: Call) -> None:
    """Write the `order`, by Shell's method. Mostly they are in order already."""
    order, count, gap = system.order, system.time_count, 0
    for place in range(count):
        store(order + DOUBLE * place, place)
        if place and input_at(call, TIMES, place) < input_at(call, TIMES, place - 1):
            gap = count
    while gap > 1:
        gap = gap // 3 + 1
        for rank in range(gap, count):
            place, time, free = word_at(order, rank), wanted_time(system, call, rank), rank
            while free >= gap and wanted_time(system, call, free - gap) > time:
                store(order + DOUBLE * free, word_at(order, free - gap))
                free -= gap
            store(order + DOUBLE * free, place)


@helper
def interpolate(system: System, dense: Dense, time: float, out: int, is_slope: bool) -> None:
    """The state at this time, or its slope."""
    share, power = (time - dense.time) / dense.step, 1.0
    weights, powers = system.coefficients, system.coefficients + DOUBLE * STAGES
    for degree in range(DEGREE):
        store(powers + DOUBLE * degree, power * ((degree + 1) / dense.step if is_slope else share))
        power *= share
    for place in range(STAGES):
        store(weights + DOUBLE * place, 0.0)
    combine(weights, weights, 1.0, powers, DEGREE, dense.table, DOUBLE * STAGES)
    base = system.zeros if is_slope else system.state
    combine(out, base, dense.scale, weights, dense.stages, system.stages, system.length)


@helper
def add_shift(
    call: Call, number: int, element: int, size: int, slopes: int, sign: float, state: int
) -> None:
    """To a state's derivatives, the slopes times those of a time that is this input's element."""
    for direction in range(call.directions):
        shift = sign * seed_at(call, direction, number, element)
        if shift != 0:
            for i in range(size):
                at = state + value_bytes(size) + lane_offset(size, i, direction)
                store(at, load_one(at) + shift * load_one(slopes + DOUBLE * i))


@inlined
def is_fitted_time(system: System, call: Call, rank: int) -> bool:
    """Whether a parameter moves it."""
    is_moved = False
    for direction in range(call.directions):
        is_moved |= seed_at(call, direction, TIMES, word_at(system.order, rank)) != 0
    return is_moved


@helper
def write_state(system: System, call: Call, rank: int, state: int, slopes: int) -> None:
    """To the result. The slopes are read only for a fitted time, and the state is then changed."""
    place, size = word_at(system.order, rank), system.inner.size
    add_shift(call, TIMES, place, size, slopes, 1.0, state)
    for i in range(size):
        write_dual(call, i * system.time_count + place, state, size, i)


@helper
def write_failed(system: System, call: Call, rank: int) -> None:
    """For a time that was not reached."""
    for i in range(system.inner.size):
        write_failure(call, i * system.time_count + word_at(system.order, rank))
