"""The arrays of one solution of an ODE."""

from typing import NamedTuple

from plugfit.kernels import helper, inlined

from ....lanes import store, word_at
from ....vectors import BYTES, DOUBLE
from ..base import Call, numbers_of
from ..duals import Inner, blocks_for, dual_bytes, evaluate, value_bytes
from ..elimination import elimination_bytes
from ..jacobian import jacobian_bytes, unit_bytes

# The transform's inputs. After the state's come those that its function has captured.
TIMES, FIRST_TIME, FIRST_STATE = range(3)

# The routine's words. A function is an address, and has its number of switches in the next word.
SIZE, CAPTURED_SIZE, TIME_COUNT, SLOPES, STAGE_TERM = range(5)
TIME_SWITCHES, STATE_SWITCHES = 5, 7
ABSOLUTE_TOLERANCE, LONGEST_STEP, LEAST_STEPS = range(9, 12)  # the first two are doubles

STAGES = 16  # that the explicit method takes, with those for its dense output
END_STAGE = 12  # the slope at a step's end. The first stage is that at its start
SWITCH_READINGS = 5  # within a step
DEGREE = 7  # of the dense output


class System(NamedTuple):
    """All but the first three fields are addresses. Arrays are dual, unless it says otherwise."""

    inner: Inner  # whose first captured value is the time
    length: int  # the bytes of one dual array
    time_count: int
    words: int
    state: int  # at the start of the step
    trial: int  # at its end
    argument: int  # of a stage
    error: int  # an estimate of it; and for the stiff method, the right side of its equations
    beyond: int  # the state just after a switch
    slopes: int  # two arrays, for the right-hand side on either side of one, or at a wanted time
    zeros: int
    weights: int  # the reciprocal of the error that each entry may have
    peaks: int  # the largest size that each has had
    is_unscaled: int  # values only: 1 for those that start at 0
    changes: int  # a vector for each block: how much its parameters change the inputs, relatively
    coefficients: int  # of the stages, at one time; then the powers of that time
    direction: int  # values only, with one more for the time
    order: int  # the places of the wanted times, as they rise
    units: int
    jacobian: int  # also for the switches
    switches: int  # a dual array for each of their readings, and one more
    elimination: int
    stages: int  # `STAGES` arrays
    end: int  # of the memory


@helper
def system_at(memory: int, call: Call, words: int) -> System:
    """Laid out from an address that is a multiple of BYTES."""
    size, captured_size = word_at(words, SIZE), word_at(words, CAPTURED_SIZE)
    blocks, time_count = blocks_for(call.directions), word_at(words, TIME_COUNT)
    inner = Inner(size, captured_size, blocks, memory, numbers_of(call))
    length = dual_bytes(size, blocks)
    switch_outputs = 2 * max(word_at(words, TIME_SWITCHES + 1), word_at(words, STATE_SWITCHES + 1))

    state = memory + dual_bytes(captured_size, blocks)
    trial, argument, error = state + length, state + 2 * length, state + 3 * length
    zeros, weights, peaks = state + 4 * length, state + 5 * length, state + 6 * length
    beyond, slopes, is_unscaled = peaks + length, peaks + 2 * length, peaks + 4 * length
    changes = is_unscaled + value_bytes(size)
    coefficients = changes + BYTES * blocks
    direction = coefficients + DOUBLE * STAGES + value_bytes(DEGREE)
    order = direction + value_bytes(size + 1)
    units = order + value_bytes(time_count)
    jacobian = units + unit_bytes(inner)
    switches = jacobian + jacobian_bytes(inner, max(size, switch_outputs))
    elimination = switches + (SWITCH_READINGS + 1) * dual_bytes(switch_outputs, blocks)
    stages = elimination + elimination_bytes(size)
    return System(
        inner, length, time_count, words, state, trial, argument, error, beyond, slopes, zeros,
        weights, peaks, is_unscaled, changes, coefficients, direction, order, units, jacobian,
        switches, elimination, stages, stages + STAGES * length,
    )  # fmt: skip


@inlined
def stage(system: System, number: int) -> int:
    """The address of one."""
    return system.stages + number * system.length


@helper
def write_slopes(system: System, time: float, state: int, out: int) -> None:
    """The right-hand side, with its derivatives."""
    inner = system.inner
    store(inner.captured, time)
    evaluate(word_at(system.words, SLOPES), inner, state, out, inner.size, inner.blocks)
