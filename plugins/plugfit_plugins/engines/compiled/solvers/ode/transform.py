"""The solution of an initial value problem, as a step of a recording."""

import functools
import math
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import attrs
import numpy as np

from plugfit.kernels import machine_code_of

from ...tracing.complex import is_complex
from ...tracing.recorder import Recorder
from ...transforms.base import Routine
from ...untraceable import Untraceable
from ..base import Solver
from ..generated import InnerCode, values_code
from ..inner import InnerFunction, as_vector, closure_of, numbers_in, placeholder
from ..inner_graph import CAPTURED, STATE, InnerGraph, Switch, graph_of
from . import integration

_USUAL_EVALUATIONS = 2000  # of the right-hand side, in one solution
_STAGE_WORK = 10  # multiplications for each state, in each of those
# A step can miss a pulse that falls between its stages. So a forced system takes a step for every
# few wanted times, within these limits.
_TIMES_PER_STEP, _LEAST_FORCED_STEPS, _MOST_FORCED_STEPS = 4, 16, 100


class Accuracy(NamedTuple):
    """What the user has asked of the solver."""

    relative: float
    absolute: float
    longest_step: float


class _Code(NamedTuple):
    """The generated functions of a right-hand side, and the words that point to them."""

    held: list[InnerCode]
    words: list[int]
    is_forced: bool  # it reads the time
    has_kinks: bool


@functools.lru_cache(maxsize=256)
def _code_for(function: InnerFunction) -> _Code:
    graph = graph_of(function)
    time = graph.numbers_of(CAPTURED).start

    def reads_state(switch: Switch) -> bool:
        return graph.reads(switch.step, graph.numbers_of(STATE))

    def reads_time(node: int) -> bool:
        return graph.reads(node, range(time, time + 1))

    in_time = [own for own in graph.switches if reads_time(own.step) and not reads_state(own)]
    in_time.sort(key=lambda own: not own.is_jump)  # a corner is never the cause of a jump
    in_state = [own for own in graph.switches if reads_state(own) and own.is_jump]
    held = [values_code(function), InnerCode(graph, graph.along_direction(graph.outputs))]
    words = [code.address for code in held]
    for switches in in_time, in_state:
        held += [_of_switches(graph, switches)] if switches else []
        words += [held[-1].address if switches else 0, len(switches)]
    is_forced = any(map(reads_time, graph.outputs))
    has_kinks = any(graph.depends[own.step] != 1 << time for own in graph.switches)
    return _Code(held, words, is_forced, has_kinks)


def _of_switches(graph: InnerGraph, switches: list[Switch]) -> InnerCode:
    return InnerCode(graph, [*(own.step for own in switches), *(own.level for own in switches)])


@attrs.frozen(cache_hash=True)
class InitialValueProblem(Solver):
    """Its inputs are listed in `system`. It has a row for each state, a column for each time."""

    function: InnerFunction
    absolute_tolerance: float
    longest_step: float

    @property
    def has_kinks(self) -> bool:
        return _code_for(self.function).has_kinks

    @property
    def work(self) -> int:
        function = self.function
        return _USUAL_EVALUATIONS * (len(function.nodes) + _STAGE_WORK * function.state_size)

    def own_routine(self) -> Routine:
        code, (size, times) = _code_for(self.function), self.shape
        limits = struct.unpack("2q", struct.pack("2d", self.absolute_tolerance, self.longest_step))
        steps = min(max(times // _TIMES_PER_STEP, _LEAST_FORCED_STEPS), _MOST_FORCED_STEPS)
        sizes = size, self.function.captured_size, times
        words = [*sizes, *code.words, *limits, steps if code.is_forced else 1]
        return Routine(machine_code_of(integration.solve), words, code)


class Problem:
    """A right-hand side `slopes(t, y)` with its initial state. Call it with any times, for an
    array that has the states along its first axis. A complex state is solved as its two parts."""

    def __init__(
        self,
        recorder: Recorder,
        slopes: Callable[[Any, Any], Any],
        first_time: Any,
        first_state: Any,
        accuracy: Accuracy,
    ) -> None:
        members = numbers_in(recorder, first_state)
        self._is_complex = any(map(is_complex, members))
        self._first_state = _real_parts(members) if self._is_complex else members
        self._recorder, self._first_time, self._accuracy = recorder, first_time, accuracy
        time, state = placeholder(recorder), [placeholder(recorder) for _ in self._first_state]

        def real_slopes() -> Any:
            if not self._is_complex:
                return slopes(time.copy(), as_vector(state))
            found = slopes(
                time.copy(),
                as_vector(state[: len(members)]) + 1j * as_vector(state[len(members) :]),
            )
            return _real_parts(numbers_in(recorder, found))

        self._closure = closure = closure_of(real_slopes, state, time, [first_time, *members])
        if closure.rows.turn:
            raise Untraceable("it solves an ODE in a loop over rows")
        if len(closure.function.outputs) != len(state):
            raise Untraceable("its right-hand side has not as many values as its state")
        _code_for(closure.function)  # now is the time to refuse

    def __call__(self, times: Any) -> Any:
        closure, (relative, absolute, longest_step) = self._closure, self._accuracy
        times = self._recorder.operand(times).gathered()
        size, shape = len(self._first_state), times.shape
        if not math.prod(shape):
            return np.zeros((size // (1 + self._is_complex), *shape))
        scalars = (
            closure.rows.spread(self._recorder, own)
            for own in (self._first_time, *self._first_state)
        )
        inputs = [times.astype(float, copy=False).reshape(-1), *scalars, *closure.captured]
        fields = closure.function, absolute, longest_step
        states = InitialValueProblem.record(
            inputs, (size, times.size), *fields, numbers=closure.numbers, tolerance=relative
        ).reshape(size, *shape)
        return states[: size // 2] + 1j * states[size // 2 :] if self._is_complex else states


def _real_parts(numbers: list[Any]) -> list[Any]:
    return [*(number.real for number in numbers), *(number.imag for number in numbers)]
