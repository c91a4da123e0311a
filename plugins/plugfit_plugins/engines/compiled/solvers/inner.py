"""Record a function that a solver calls, such as an integrand or a right-hand side.

It is called once, with placeholders for what the solver will give it. Whatever it computes from
those makes up the inner function. All else that it reads, from its arguments or its closure, is
*captured*: the model computes that once for each solution, and hands it to the solver.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from plugfit.kernels import Floats

from ..nodes import MARK, PLACEHOLDER, Node
from ..tracing.complex import is_complex
from ..tracing.recorder import Recorder
from ..tracing.rows import DEPENDENT, Row, Turn, all_rows, is_in_loop
from ..tracing.traced import Traced
from ..transforms.base import Shape
from ..untraceable import Untraceable
from .elements import Elements


class InnerFunction(NamedTuple):
    """A recording of scalars. Equal ones share their machine code.

    Its parameters are the state, which is what the solver varies, and then the captured values. An
    ODE's time counts as the first of those. Its constants are followed by its tables.
    """

    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]
    state_size: int
    captured_size: int
    constant_count: int


class Rows(NamedTuple):
    """The shape of an array of separate problems, and their loop's turn if they come from one."""

    shape: Shape = ()
    turn: Turn | None = None

    @classmethod
    def of(cls, items: Iterable[Any], shape: Shape = ()) -> "Rows":
        """Those of a running loop, if any of these items belongs to it."""
        rows = [item for item in items if is_in_loop(item)]
        if not rows:
            return cls(shape)
        if any(type(row) is not Row or row.turn is not row.turn.loop.turns[-1] for row in rows):
            raise Untraceable(DEPENDENT)
        if shape:
            raise Untraceable("it solves an array of problems in a loop over rows")
        return cls((len(rows[0].array),), rows[0].turn)

    def spread(self, recorder: Recorder, item: Any) -> Traced:
        """A value for each problem."""
        array = recorder.operand(all_rows(item))
        return recorder.operand(array.astype(float, copy=False)).gathered().spread(self.shape)

    def seen_by_user(self, array: Any) -> Any:
        """An array whose first axes are the problems', as the loop has to get it."""
        return Row(array, self.turn) if self.turn else array


class Closure(NamedTuple):
    """An inner function with what it has captured, for each of some rows."""

    function: InnerFunction
    captured: list[Traced]
    numbers: Floats  # its constants and tables
    rows: Rows


def require_fitted(inputs: Iterable[Any]) -> None:
    """Leave a problem that no parameter goes into to SciPy, whose answer is then a constant."""
    if not any(each.is_variable() for each in inputs):
        raise Untraceable("it solves a problem that holds no parameter")


def placeholder(recorder: Recorder) -> Traced:
    """A number that the solver will supply."""
    return Traced(recorder, recorder.add((PLACEHOLDER, len(recorder.nodes))))


def as_vector(placeholders: Sequence[Traced]) -> Traced:
    """An array of them."""
    return placeholders[0].recorder.stack(np.array([each.node for each in placeholders]))


def for_each_row(own: Traced, shape: Shape) -> Traced:
    """One placeholder as an array that cannot be rearranged, so its rows stay separate problems."""
    return own.recorder.apply(MARK, own, np.zeros(shape))


def members_of(result: Any) -> list[Any]:
    """The numbers in what a function has returned, or arrays of them."""
    if isinstance(result, np.ndarray) and result.dtype == object:
        result = result.ravel().tolist()
    if isinstance(result, list | tuple):
        return [member for item in result for member in members_of(item)]
    return list(result.reshape(-1)) if type(result) is Row and result.ndim else [result]


def numbers_in(recorder: Recorder, item: Any) -> list[Any]:
    """A stand-in for each number in an initial state or a guess."""
    numbers = []
    for member in members_of(item):
        array = [member] if is_in_loop(member) else recorder.operand(member).reshape(-1)
        numbers += [array[place] for place in range(len(array))]
    return numbers


def closure_of(
    call: Callable[[], Any],
    state: Sequence[Traced],
    time: Traced | None = None,
    others: Iterable[Any] = (),
    is_elementwise: bool = False,
) -> Closure:
    """Record a call that reads these placeholders.

    Args:
        others: the solver's further inputs, which may differ from row to row.
        is_elementwise: an array that it returns holds separate problems, and not several outputs.
    """
    recorder = state[0].recorder
    first = len(recorder.nodes)
    with recorder.flow.apart():
        members = members_of(call())
    if any(map(is_complex, members)):
        raise Untraceable("it hands a function with complex values to a solver")
    shape = np.shape(members[0]) if is_elementwise else ()
    rows = Rows.of([*members, *others], shape)
    elements = Elements(recorder, [*state, *([] if time is None else [time])], rows.shape)
    outputs = []
    for member in members:
        if type(member) is Row or is_elementwise:
            outputs.append(elements.whole(rows.spread(recorder, member).node))
        else:
            outputs += elements.all_of(recorder.operand(member).gathered())
    recorder.most_nodes += len(recorder.nodes) - first  # these will be in no tape
    inner = elements.inner
    nodes = tuple(inner.operand(output).node for output in outputs)
    captured_size = elements.parameter_count - len(state)
    sizes = len(state), captured_size, len(inner.constants)
    numbers = np.array([*inner.constants, *elements.tables, 0.0], float)
    return Closure(
        InnerFunction(tuple(inner.nodes), nodes, *sizes), elements.captured, numbers, rows
    )
