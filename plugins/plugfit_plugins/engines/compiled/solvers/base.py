"""What a solver's transform is, and how its kernel finds its arguments.

Its derivative by a parameter is the same transform, given the inputs' derivatives as *seeds*. A
tape makes all the applications of a transform in one call, so the values and all their derivatives
come from one solution.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from plugfit.kernels import borrow, give_back, helper, inlined, kernel, machine_code_of

from ... import lanes
from ...lanes import load_one, start_of, store, word_at
from ...vectors import DOUBLE
from ..nodes import LITERAL
from ..tracing.recorder import Recorder
from ..tracing.traced import Traced
from ..transforms.base import Routine, Shape, Transform, entry, or_zero
from .duals import lane_offset, value_bytes

LOOSEST_TOLERANCE = 1e-7  # relative; `evaluator` lowers it for data that need more
DEEP_TOLERANCE = 5e-9  # and from this on, a decay is followed over fifty decades
LEAST_TOLERANCE = 1e-14  # below it rounding takes over

# The columns of a solver's table. After the inputs come as many seeds.
_RESULT, _IS_DERIVATIVE, _TOLERANCE, _NUMBERS, _INPUTS = range(5)
_KERNEL, _INPUT_COUNT, _RESULT_SIZE, _OWN_WORDS = range(4)  # the words of its routine


@attrs.frozen(cache_hash=True)
class Solver(Transform):
    """Subclasses write `own_routine`. That is a kernel of (table, directions, words), and reads its
    table by `call_at`."""

    is_solver = True

    @classmethod
    def record(
        cls,
        inputs: Sequence[Traced],
        shape: Shape,
        *fields: Any,
        numbers: Any = 0.0,
        tolerance: float = 0.0,
    ) -> Traced:
        """The solution. `numbers` are an inner function's; `fields` are the subclass's own."""
        recorder: Recorder = inputs[0].recorder
        zero, accuracy = Traced(recorder, recorder.add((LITERAL, 0.0))), recorder.operand(0.0)
        if tolerance:
            accuracy = recorder.operand(max(min(tolerance, LOOSEST_TOLERANCE), LEAST_TOLERANCE))
            recorder.tolerances.append(len(recorder.constants) - 1)
        shapes = ((), (), np.shape(numbers), *[each.shape for each in inputs] * 2)
        arguments = zero, accuracy, numbers, *inputs, *[zero] * len(inputs)
        return recorder.transformed(cls(shapes, shape, *fields), arguments)

    @property
    def is_ambiguous(self) -> bool:
        """Whether there are several solutions, so that SciPy may find another at some point."""
        return False

    @property
    def input_count(self) -> int:
        """How many arrays it is solved for."""
        return (1 + len(self.shapes) - _INPUTS) // 2

    def derivative(self, result: Any, arguments: Sequence[Any], slopes: Sequence[Any]) -> Any:
        _, *unseeded = arguments[: -self.input_count]
        seeds = map(or_zero, slopes[-2 * self.input_count : -self.input_count])
        return self(1.0, *unseeded, *seeds)

    def own_routine(self) -> Routine:
        """The kernel for one set of inputs."""
        raise NotImplementedError

    def routine(self) -> Routine:
        own = self.own_routine()
        words = [own.address, self.input_count, math.prod(self.shape), *own.words]
        return Routine(machine_code_of(_by_inputs), words, own.held)


@kernel
def _by_inputs(table: int, count: int, words: int) -> None:
    """Call the solver once for each set of inputs. The table that it gets has a row for the values,
    and then one for each direction."""
    inputs = word_at(words, _INPUT_COUNT)
    width = _INPUTS + 2 * inputs
    memory = borrow((1 + (count + 1) * width + word_at(words, _RESULT_SIZE),))
    own, unwanted_values = start_of(memory) + DOUBLE, start_of(memory[1 + (count + 1) * width :])
    store(start_of(memory), inputs)
    for leader in range(count):
        if _first_with_same_inputs(table, width, leader) < leader:
            continue
        lanes.copy_rows(table + DOUBLE * width * leader, own, width)
        store(own + DOUBLE * _RESULT, unwanted_values)
        directions = 0
        for item in range(leader, count):
            if _first_with_same_inputs(table, width, item) == leader:
                is_derivative = load_one(entry(table, width, item, _IS_DERIVATIVE)) != 0
                directions += is_derivative
                row = own + DOUBLE * width * directions * is_derivative
                lanes.copy_rows(table + DOUBLE * width * item, row, width)
        lanes.call_kernel(word_at(words, _KERNEL), (own, directions, words + DOUBLE * _OWN_WORDS))
    give_back(memory)


@helper
def _first_with_same_inputs(table: int, width: int, item: int) -> int:
    last_input = (width + _INPUTS) // 2
    for other in range(item):
        column = _TOLERANCE
        while column < last_input:
            if word_at(table, width * other + column) != word_at(table, width * item + column):
                break
            column += 1
        if column == last_input:
            return other
    return item


class Call(NamedTuple):
    """The arguments of one solution."""

    table: int
    inputs: int  # how many there are
    directions: int  # how many derivatives are wanted


@helper
def call_at(table: int, directions: int) -> Call:
    """From the arguments of a solver's kernel."""
    return Call(table, word_at(table, -1), directions)


@helper
def _address(call: Call, row: int, column: int) -> int:
    return lanes.load_integer(call.table + DOUBLE * (row * (_INPUTS + 2 * call.inputs) + column))


@inlined
def tolerance_of(call: Call) -> float:
    """The relative error that is allowed."""
    return load_one(_address(call, 0, _TOLERANCE))


@inlined
def numbers_of(call: Call) -> int:
    """The address of the inner function's constants."""
    return _address(call, 0, _NUMBERS)


@inlined
def input_at(call: Call, number: int, element: int) -> float:
    """An element of one of the inputs."""
    return load_one(_address(call, 0, _INPUTS + number) + DOUBLE * element)


@inlined
def seed_at(call: Call, direction: int, number: int, element: int) -> float:
    """Its derivative in one direction."""
    column = _INPUTS + call.inputs + number
    return load_one(_address(call, 1 + direction, column) + DOUBLE * element)


@helper
def read_dual(call: Call, number: int, element: int, dual: int, size: int, place: int) -> None:
    """Put both at one place of a dual array of this size."""
    store(dual + DOUBLE * place, input_at(call, number, element))
    for direction in range(call.directions):
        lane = dual + value_bytes(size) + lane_offset(size, place, direction)
        store(lane, seed_at(call, direction, number, element))


@helper
def write_dual(call: Call, element: int, dual: int, size: int, place: int) -> None:
    """The other way, to an element of the result."""
    store(_address(call, 0, _RESULT) + DOUBLE * element, load_one(dual + DOUBLE * place))
    for direction in range(call.directions):
        lane = dual + value_bytes(size) + lane_offset(size, place, direction)
        store(_address(call, 1 + direction, _RESULT) + DOUBLE * element, load_one(lane))


@helper
def write_failure(call: Call, element: int) -> None:
    """NaN for an element of the result and its derivatives. A fit steps back from there."""
    for row in range(1 + call.directions):
        store(_address(call, row, _RESULT) + DOUBLE * element, math.nan)
