"""What a trace does when the code branches on a parameter, or loops over the rows."""

from __future__ import annotations

import math
import sys
import traceback
from collections.abc import Callable, Collection, Iterator
from types import FrameType
from typing import TYPE_CHECKING, Any

from ..untraceable import Untraceable
from . import bytecode
from .branches import Branches, merged
from .iterations import Iterations
from .loops import RowLoop
from .packages import LIBRARIES, package_of
from .rows import Row

if TYPE_CHECKING:
    from .recorder import Recorder
    from .standin import StandIn
    from .traced import Traced

FEWEST_ROWS = 16  # a shorter loop is just Python, and is unrolled


class Flow:
    """Refuses branches and unrolls loops, which needs no copy of the code.

    Attributes:
        has_rows: a loop over rows has been recorded as arrays.
        is_approximate: an iteration has been recorded for a fixed number of turns.
    """

    is_approximate = has_rows = explores = False

    def decide(self, condition: StandIn) -> bool:
        """The truth of a condition that depends on a parameter."""
        raise Untraceable("it branches on a parameter")

    def elements_of(self, array: StandIn) -> Iterator[Any]:
        """What a loop over the array gets."""
        return (array[index] for index in range(len(array)))

    def note_row_read(self) -> None:
        """A single element has been read from an array of rows."""

    def note_boxing(self, caller: FrameType) -> None:
        """An array is about to go into a NumPy array as one object, which hides its shape. That
        misleads SciPy, but for its sparse matrices, which then leave the product to it."""
        module = caller.f_globals.get("__name__", "")
        if package_of(caller) == "scipy" and not module.startswith("scipy.sparse"):
            raise Untraceable("it copies a parameter into a plain array")

    def note_write(self, array: Traced) -> None:
        """An array is about to be changed in place."""

    def collected(self, item: Any) -> Any:
        """The array for a list that a loop over rows has filled. Anything else stays as it is."""
        return item

    def along_every_path(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Call a function."""
        return function(*args, **kwargs)

    def finish(self) -> None:
        """Raise `Untraceable` if the trace has left a loop in doubt."""


class Cautious(Flow):
    """Gives up at once on what a copy of the code records better: loops over rows, and boxing."""

    _rows_read = 0

    def note_boxing(self, caller: FrameType) -> None:
        raise Untraceable("it copies a parameter into a plain array")

    def note_row_read(self) -> None:
        self._rows_read += 1
        if self._rows_read > 2 * FEWEST_ROWS:
            raise Untraceable("it loops over the rows")


class Exploring(Flow):
    """Follows every branch. If `row_counts` has any, it records loops over rows as arrays.

    Args:
        at_start: gives a stand-in's values at the start of the fit.
        row_counts: the lengths of the data, by which `range(len(x))` is known for such a loop.
    """

    explores = True

    def __init__(
        self, recorder: Recorder, at_start: Callable[[Any], Any], row_counts: Collection[int]
    ) -> None:
        self._recorder, self._row_counts = recorder, set(row_counts)
        self._iterations = Iterations(at_start)
        self._scopes: list[Branches] = []  # the innermost takes the decisions
        self._writes: list[tuple[Traced, int]] = []  # each array, with the node that it was before
        self._loops: list[RowLoop] = []
        self._running: RowLoop | None = None

    def decide(self, condition: StandIn) -> bool:
        if condition.size != 1 or not self._scopes:
            raise Untraceable("it branches on an array that depends on a parameter")
        condition = condition.reshape(()) if condition.ndim else condition
        condition = condition if condition.dtype == bool else condition != 0
        answer = self._iterations.decide(condition, _users_frame())
        self.is_approximate |= answer is not None
        return self._scopes[-1].decide(condition) if answer is None else answer

    def note_write(self, array: Traced) -> None:
        self._writes.append((array, array.node))

    def along_every_path(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        branches, first_write, depth = Branches(), len(self._writes), len(self._scopes)
        conditions, results, changes = [], [], []
        self._scopes.append(branches)
        try:
            for number in branches.paths():
                if number:
                    changes.append(self._undo(first_write))
                results.append(self._one_path(function, args, kwargs, branches, number))
                conditions.append(branches.condition())
                if self._scopes[-1] is not branches:
                    raise Untraceable("it leaves a loop over rows early")
        finally:
            del self._scopes[depth:]
        if len(results) == 1:
            return results[0]
        changes.append(self._undo(first_write))
        for key, (array, _) in {
            key: pair for path in changes for key, pair in path.items()
        }.items():
            states = [path[key][1] if key in path else array.copy() for path in changes]
            array.become(merged(conditions, states))
        return merged(conditions, results)

    def _one_path(
        self, function: Any, args: Any, kwargs: Any, branches: Branches, number: int
    ) -> Any:
        """A path that ends in `raise`, as for a negative width, is one where the model fails."""
        try:
            result = self.collected(function(*args, **kwargs))
        except Exception as error:
            has_branched = number or branches.condition() is not True
            if has_branched and _was_raised_by_user(error):
                return math.nan
            raise
        # The next path must not change it in place.
        return _copied(result) if number or branches.condition() is not True else result

    def _undo(self, first: int) -> dict[int, tuple[Traced, Traced]]:
        """Take back the latest writes. Gives, by its id, each array with what it had become."""
        writes, self._writes[first:] = self._writes[first:], []
        changed = {id(array): (array, array.copy()) for array, _ in writes}
        for array, node in reversed(writes):
            array.node = node
        return changed

    def takes_as_rows(self, count: int) -> bool:
        """Whether a loop of so many turns is to be recorded as arrays. One inside it is not."""
        return bool(self._row_counts) and count >= FEWEST_ROWS and self._running is None

    def counts_as_rows(self, count: int) -> bool:
        """The same for the length of an array that the code holds, which is noted as a count."""
        if is_long := bool(self._row_counts) and count >= FEWEST_ROWS:
            self._row_counts.add(count)
        return is_long

    def is_row_count(self, places: range) -> bool:
        """Whether these are the places of the data's rows, but for one or two at the ends."""
        is_near = any(abs(len(places) - count) <= 2 for count in self._row_counts)
        return is_near and self.takes_as_rows(len(places))

    def indices(self, places: range) -> Iterator[Row]:
        """What a loop over these places gets."""
        self.has_rows = True
        self._running = loop = RowLoop(self._recorder, places)
        self._loops.append(loop)
        self._scopes.append(loop.branches)
        yield from loop.indices()
        self._scopes.pop()
        self._running = None
        loop.finish()

    def elements_of(self, array: StandIn) -> Iterator[Any]:
        if type(array) is Row or array.is_stack() or not self.takes_as_rows(len(array)):
            return super().elements_of(array)
        return (array[index] for index in self.indices(range(len(array))))

    def collected(self, item: Any) -> Any:
        if type(item) not in (list, tuple) or not self._loops:
            return item
        loop = next((member.turn.loop for member in item if type(member) is Row), None)
        if loop is None and not self._loops[-1].is_used and type(item) is list:
            loop = self._loops[-1]  # its rows may have done no more than choose among constants
        if loop is None or loop is self._running or len(item) != len(loop.turns):
            return item
        return loop.joined(item)

    def finish(self) -> None:
        self._row_counts.clear()  # for any `RowArray` that outlasts the trace
        if not all(loop.is_used for loop in self._loops):
            raise Untraceable("it has a loop as long as the data that gives no rows")


def _copied(result: Any) -> Any:
    if type(result) in (list, tuple):
        return type(result)(map(_copied, result))
    return result.copy() if hasattr(result, "recorder") else result


def _users_frame() -> FrameType:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return next((frame for frame in frames if package_of(frame) not in LIBRARIES), sys._getframe())


def _was_raised_by_user(error: Exception) -> bool:
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last is None or package_of(last.tb_frame) in LIBRARIES:
        return False
    return bytecode.is_raise_statement(last.tb_frame.f_code, last.tb_lasti)
