"""Record a loop over rows in a few turns, however many rows there are.

The loop's body gets a `Row`, and runs once for each path through its branches. Then it runs once
more: if that records the same again, no turn has depended on the one before.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..untraceable import Untraceable
from .branches import Branches, merged
from .rows import Row, Turn

if TYPE_CHECKING:
    from .recorder import Recorder
    from .standin import Traced

_DEPENDENT = "it carries a value from one row to the next"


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
        self._assigned: dict[int, tuple[Traced, dict[Turn, Any]]] = {}  # by the array's id
        self.is_used = False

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
        is_own = index.array is self._index
        if id(array) in self._assigned:
            if not is_own:
                raise Untraceable(_DEPENDENT)
            if index.turn in (values := self._assigned[id(array)][1]):
                return values[index.turn]
        return Row(self._at(array, self._places if is_own else index.array.value()), index.turn)

    def assign(self, array: Traced, index: Row, value: Any) -> None:
        """array[index] = value, which takes effect when the loop has ended."""
        if index.array is not self._index:
            raise Untraceable(_DEPENDENT)
        self._assigned.setdefault(id(array), (array, {}))[1][index.turn] = value

    def finish(self) -> None:
        """Carry out the assignments."""
        for array, values in self._assigned.values():
            before = self._at(array, self._places)
            new = self.joined([values.get(turn, Row(before, turn)) for turn in self.turns])
            if np.array_equal(self._places, np.arange(len(array))):
                array.become(new)
            else:
                array[self._places] = new
        self._assigned.clear()

    def joined(self, values: Sequence[Any]) -> Any:
        """From what each turn gave, the array of what every row would have given."""
        self.is_used = True
        pairs = list(zip(values, self.turns, strict=True))
        *arrays, repeated = (self._whole(value, turn) for value, turn in pairs)
        *conditions, again = (self._whole(turn.condition, turn) for turn in self.turns)
        if not (repeated.is_same(arrays[0]) and again.is_same(conditions[0])):
            raise Untraceable(_DEPENDENT)
        trailing = (1,) * (arrays[0].ndim - 1)
        return merged([condition.reshape(-1, *trailing) for condition in conditions], arrays)

    def _whole(self, value: Any, turn: Turn) -> Any:
        if type(value) is Row:
            if value.turn is not turn:
                raise Untraceable(_DEPENDENT)
            return value.array
        value = self._recorder.operand(value)
        return self._recorder.operand(np.broadcast_to(value, (len(self._places), *value.shape)))
