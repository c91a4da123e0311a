"""Record a loop over rows in a few turns, however many rows there are.

The loop's body gets a `Row`, and runs once for each path through its branches. Then it runs once
more: if that records the same again, no turn has depended on the one before.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..nodes import UNFINISHED
from ..untraceable import Untraceable
from .branches import Branches, merged
from .rows import DEPENDENT, Addition, Row, Turn, is_in_loop
from .traced import Traced

if TYPE_CHECKING:
    from .recorder import Recorder


class _Filling(NamedTuple):
    """An array that a loop assigns to, what it held before, and each turn's value for it."""

    array: Traced
    before: Traced
    values: dict[Turn, Any]


def _sum_of(steps: list[Addition], zero: Any) -> Any:
    return functools.reduce(lambda total, step: step.ufunc(total, step.term), steps, zero)


class RowLoop:
    """One loop over these places.

    Attributes:
        is_used: its turns have been joined into an array. If not, it was no loop over rows.
    """

    def __init__(self, recorder: Recorder, places: range) -> None:
        self._recorder, self._places = recorder, np.arange(places.start, places.stop, places.step)
        self._index = recorder.operand(self._places)
        self.branches = Branches()
        self.turns: list[Turn] = []
        self._fillings: dict[int, _Filling] = {}  # by the array's id
        self.is_used, self.is_running = False, True

    def indices(self) -> Iterator[Row]:
        """The index for each turn."""
        for _ in self.branches.paths():
            yield from self._turn()
        self.branches.repeat_first_path()
        yield from self._turn()

    def _turn(self) -> Iterator[Row]:
        self.turns.append(turn := Turn(self))
        yield Row(self._index, turn)
        turn.condition = self.branches.condition()

    def _at(self, array: Any, places: np.ndarray[Any, Any]) -> Any:
        is_whole = np.array_equal(places, np.arange(len(array)))
        return array.copy() if is_whole else array[places]

    def read(self, array: Any, index: Row) -> Any:
        """array[index]."""
        if filling := self._fillings.get(id(array)):
            if index.array is not self._index:
                raise Untraceable(DEPENDENT)
            return filling.values.get(
                index.turn, Row(self._at(filling.before, self._places), index.turn)
            )
        places = self._places if index.array is self._index else index.array.value()
        return Row(self._at(array, places), index.turn)

    def assign(self, array: Traced, index: Row, value: Any) -> None:
        """array[index] = value, which takes effect when the loop has ended."""
        if index.array is not self._index:
            raise Untraceable(DEPENDENT)
        if id(array) not in self._fillings:
            self._fillings[id(array)] = _Filling(array, array.copy(), {})
            array.become(self._recorder.typed(self._recorder.apply(UNFINISHED, array), array.dtype))
        self._fillings[id(array)].values[index.turn] = value

    def finish(self) -> None:
        """Carry out the assignments."""
        self.is_running = False
        for array, before, values in self._fillings.values():
            old = self._at(before, self._places)
            new = self.joined([values.get(turn, Row(old, turn)) for turn in self.turns])
            if not np.array_equal(self._places, np.arange(len(array))):
                before[self._places] = new
                new = before
            array.become(new)
        self._fillings.clear()

    def joined(self, values: Sequence[Any]) -> Any:
        """From what each turn gave, the array of what every row would have given."""
        self.is_used = True
        pairs = list(zip(values, self.turns, strict=True))
        *arrays, repeated = (self._whole(value, turn) for value, turn in pairs)
        *conditions, again = (self._whole(turn.condition, turn) for turn in self.turns)
        if not (repeated.is_same(arrays[0]) and again.is_same(conditions[0])):
            raise Untraceable(DEPENDENT)
        trailing = (1,) * (arrays[0].ndim - 1)
        return merged([condition.reshape(-1, *trailing) for condition in conditions], arrays)

    def total(self, first: Row, terms: dict[Turn, list[Addition]]) -> Any:
        """A running total at the end. The last turn has repeated the first, so its steps show what
        the first one added."""
        if self.is_running or first.turn is not self.turns[0] or self.turns[-1] not in terms:
            raise Untraceable(DEPENDENT)
        zero = np.zeros(first.shape)
        values = [_sum_of(terms.get(turn, []), zero) for turn in self.turns[1:]]
        values.insert(0, Row(self._whole(values[-1], self.turns[-1]), first.turn))
        return self._before(first.array, terms[self.turns[-1]]) + np.sum(self.joined(values), 0)

    def _before(self, total: Traced, steps: list[Addition]) -> Any:
        """What a total was before these steps. Those that added rows are undone in the recording,
        since a row that does not take their path may hold NaN."""
        nodes, node, steps = self._recorder.nodes, total.node, [*steps]
        while any(is_in_loop(step.term) for step in steps):
            (operation, *operands), step = nodes[node], steps.pop()
            if operation is not step.ufunc:
                raise Untraceable(DEPENDENT)
            node = operands[step.side]
        return Traced(self._recorder, node, total.extent)[0] - _sum_of(steps, 0.0)

    def _whole(self, value: Any, turn: Turn) -> Any:
        if is_in_loop(value):
            if type(value) is not Row or value.turn is not turn:
                raise Untraceable(DEPENDENT)
            return value.array
        value = self._recorder.operand(value)
        return self._recorder.operand(np.broadcast_to(value, (len(self._places), *value.shape)))
