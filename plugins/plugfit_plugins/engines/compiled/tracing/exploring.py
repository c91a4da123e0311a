"""Follow every branch of a copy of the code, and record its loops over rows as arrays."""

from __future__ import annotations

import contextlib
import math
import sys
import traceback
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from ..untraceable import Untraceable
from . import bytecode
from .branches import Branches, merged
from .flow import FEWEST_ROWS, Flow
from .iterations import Iterations
from .loops import RowLoop
from .packages import LIBRARIES, package_of
from .proxies import Proxy
from .rows import DEPENDENT, Row, is_in_loop
from .standin import StandIn

if TYPE_CHECKING:
    from .recorder import Recorder
    from .traced import Traced

_MOST_WRITTEN = 2**23  # elements, over all assignments: each keeps a table as long as its array


class HasEffects(Untraceable):
    """A helper that branches may have changed more than its result, so its paths cannot be joined
    where it returns. Trace again, with its code among those that branch `in_caller`."""

    def __init__(self, code: CodeType) -> None:
        super().__init__(f"its function {code.co_name} branches, and changes what it is given")
        self.code = code


class Exploring(Flow):
    """The flow of one trace of a copy.

    Args:
        at_start: gives a stand-in's values at the start of the fit.
        unrolls: whether loops over rows are unrolled too.
        in_caller: the functions whose branches count among their caller's.
    """

    explores = True

    def __init__(
        self,
        recorder: Recorder,
        at_start: Callable[[Any], Any],
        unrolls: bool,
        in_caller: set[CodeType],
    ) -> None:
        self._recorder, self._unrolls, self._in_caller = recorder, unrolls, in_caller
        self._iterations = Iterations(at_start)
        self._scopes: list[Branches] = []  # the innermost takes the decisions
        self._writes: list[tuple[Traced, int]] = []  # each array, with the node that it was before
        self._written = self._calls_with_effects = 0
        self._lengths: set[int] = set()  # of the arrays that the code has got
        self._loops: list[RowLoop] = []
        self._running: RowLoop | None = None

    # Branches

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
        self._written += math.prod(array.extent) if array.is_stack() else 0
        if self._written > _MOST_WRITTEN:
            raise Untraceable("it assigns too many elements one by one, as loops over rows do")

    def along_every_path(
        self, function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Call a function once for each of its paths, and join what they return."""
        effects_before, depth = self._calls_with_effects, len(self._scopes)
        self._calls_with_effects += _may_have_effects(function, [*args, *kwargs.values()])
        if depth and function.__code__ in self._in_caller:
            return self.collected(function(*args, **kwargs))
        branches, first_write, conditions, results = Branches(), len(self._writes), [], []
        self._scopes.append(branches)
        try:
            for _ in branches.paths():
                results.append(self._one_path(function, args, kwargs, branches))
                conditions.append(branches.condition())
                if self._scopes[-1] is not branches:
                    raise Untraceable("it leaves a loop over rows early")
                if branches.has_decided:
                    if depth and self._calls_with_effects > effects_before:
                        raise HasEffects(function.__code__)
                    self._undo(first_write)
        finally:
            del self._scopes[depth:]
        return merged(conditions, results)

    def _one_path(self, function: Any, args: Any, kwargs: Any, branches: Branches) -> Any:
        """A path that ends in `raise`, as for a negative width, is one where the model fails."""
        try:
            result = self.collected(function(*args, **kwargs))
        except Exception as error:
            if branches.has_decided and _was_raised_by_user(error):
                return math.nan
            raise
        return _copied(result) if branches.has_decided else result  # which `_undo` must not touch

    def _undo(self, first: int) -> None:
        """Take back the latest writes, so that the next path finds the arrays as this one did."""
        while len(self._writes) > first:
            array, node = self._writes.pop()
            array.node = node

    @contextlib.contextmanager
    def apart(self) -> Iterator[None]:
        """Its paths are joined where it returns, whatever it changes. Its loops are unrolled."""
        before = self._scopes, self._unrolls, self._calls_with_effects
        self._scopes, self._unrolls = [], True
        try:
            yield
        finally:
            self._scopes, self._unrolls, self._calls_with_effects = before

    # Loops

    def takes_as_rows(self, count: int) -> bool:
        """Whether a loop of so many turns is to be recorded as arrays. One inside it is not."""
        return not self._unrolls and count >= FEWEST_ROWS and self._running is None

    def note_lengths(self, shape: tuple[int, ...]) -> None:
        """The code has got an array of this shape, so it may loop over `range(len(array))`."""
        self._lengths.update(shape)

    def is_row_count(self, places: range) -> bool:
        """Whether these are the places of such an array, but for one or two at the ends."""
        is_near = any(abs(len(places) - length) <= 2 for length in self._lengths)
        return is_near and self.takes_as_rows(len(places))

    def indices(self, places: range) -> Iterator[Row]:
        """What a loop over these places gets."""
        self.has_rows = True
        self._running = loop = RowLoop(self._recorder, places)
        self._loops.append(loop)
        self._scopes.append(loop.branches)
        before = dict((frame := _users_frame()).f_locals)
        for index in loop.indices():
            yield index
            _refuse_carried(before, frame.f_locals)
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
        self._unrolls = True  # for any `RowArray` that outlasts the trace
        if not all(loop.is_used for loop in self._loops):
            raise Untraceable("it has a loop as long as the data that gives no rows")


def _may_have_effects(function: FunctionType, arguments: list[Any]) -> bool:
    """Whether its own code may change anything but its variables."""
    code = bytecode.read(function.__code__)

    def is_changed_in_place(item: Any) -> bool:  # as by `item += 1`
        if issubclass(type(item), np.ndarray | list | dict | set | Proxy):
            return True
        return isinstance(item, StandIn) and not item.is_row and bool(item.real.extent)

    reaches_arrays = bool(function.__closure__) or any(map(is_changed_in_place, arguments))
    return code.assigns or code.mutates or (code.augments and reaches_arrays)


def _refuse_carried(before: dict[str, Any], now: dict[str, Any]) -> None:
    """A variable from before a loop that has changed, as a flag or a count does, would hold what a
    few turns made of it. A row in it shows by itself if another turn uses it."""
    for name, old in before.items():
        new = now.get(name, old)
        is_number = type(old) in (bool, int, float) and type(new) is type(old)
        if not (new is old or is_in_loop(new) or (is_number and new == old)):
            raise Untraceable(DEPENDENT)


def _copied(result: Any) -> Any:
    if type(result) in (list, tuple):
        return type(result)(map(_copied, result))
    return result.copy() if isinstance(result, StandIn) else result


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
