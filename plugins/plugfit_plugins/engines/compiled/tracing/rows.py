"""A stand-in for any one row, so that a loop over the rows is recorded as whole arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..untraceable import Untraceable
from .handlers import HANDLERS
from .standin import Move, Shape, StandIn

if TYPE_CHECKING:
    from .loops import RowLoop

DEPENDENT = "it carries a value from one row to the next"
_BROADCASTING: set[Any] = {np.where, np.clip, np.real, np.imag, np.sinc}  # as ufuncs are
_ASKING: set[Any] = {np.ndim, np.shape, np.size, np.isscalar, np.iscomplexobj}
_MOVING: set[Any] = {np.diag, np.diagonal, np.transpose, np.swapaxes, np.ravel, np.flip}
_REDUCING: set[Any] = {np.sum, np.mean, np.prod, np.max, np.min, np.amax, np.amin, np.all, np.any}


class Turn:
    """One run of a loop's body, which stands for all the rows that take its path."""

    condition: Any = True

    def __init__(self, loop: RowLoop) -> None:
        self.loop = loop


class Row(StandIn):
    """What a loop's body has computed for its row. `array` holds that for every row."""

    __slots__ = ("array", "turn")
    is_row = True

    def __init__(self, array: Any, turn: Turn) -> None:
        self.recorder, self.array, self.turn = array.recorder, array, turn

    @property
    def shape(self) -> Shape:
        return tuple(self.array.shape[1:])

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.array.dtype)

    @property
    def real(self) -> Row:
        """As an array's."""
        return Row(self.array.real, self.turn)

    @property
    def imag(self) -> Row:
        """As an array's."""
        return Row(self.recorder.operand(self.array.imag), self.turn)

    def value(self) -> Any:
        raise Untraceable("it needs the value of a row")

    def is_variable(self) -> bool:
        return True

    def is_same(self, other: StandIn) -> bool:
        return type(other) is Row and self.array.is_same(other.array)

    def copy(self, order: str = "C") -> Row:
        """As an array's. Nothing changes a row in place."""
        return self

    def rearranged(self, move: Move) -> Any:
        places = np.asarray(move(np.arange(self.size).reshape(self.shape)))
        return Row(self.array.reshape(len(self.array), -1)[:, places], self.turn)

    def __getitem__(self, key: Any) -> Any:
        return self.rearranged(lambda array: array[key])

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method != "__call__" or kwargs.keys() - {"out"}:
            raise Untraceable(f"it uses {ufunc.__name__}.{method} in a loop over rows")
        return lifted(ufunc, inputs, {})  # `total += term` takes the result


class Addition(NamedTuple):
    """One step of a running total. `side` is the place of the total among the two operands."""

    ufunc: np.ufunc
    side: int
    term: Any


class RunningTotal(StandIn):
    """What `total += term` makes of a row from an earlier turn.

    `first` is the total after the first turn, and `terms` has what each later turn added.
    """

    __slots__ = ("first", "terms")
    is_row = True

    def __init__(self, first: Row, terms: dict[Turn, list[Addition]]) -> None:
        self.recorder, self.first, self.terms = first.recorder, first, terms

    @property
    def shape(self) -> Shape:
        return self.first.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.first.dtype

    @property
    def turn(self) -> Turn:
        """The one that it began in."""
        return self.first.turn

    def value(self) -> Any:
        return self.first.value()

    def is_variable(self) -> bool:
        return True

    def copy(self, order: str = "C") -> RunningTotal:
        """As an array's. Nothing changes it in place."""
        return self

    def out_of_loop(self) -> Any:
        return self.turn.loop.total(self.first, self.terms)

    def rearranged(self, move: Move) -> Any:
        return self.out_of_loop().rearranged(move)

    def __getitem__(self, key: Any) -> Any:
        return self.out_of_loop()[key]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return Row.__array_ufunc__(self.first, ufunc, method, *inputs, **kwargs)


def is_in_loop(item: Any) -> bool:
    """Whether it is a row, or a total of rows."""
    return isinstance(item, StandIn) and item.is_row


def all_rows(item: Any) -> Any:
    """The array that a row belongs to. Anything else stays as it is."""
    return item.array if type(item) is Row else item


def _is_carried(item: Any) -> bool:
    """Whether it comes from an earlier turn of a loop that is still running."""
    if not is_in_loop(item):
        return False
    return bool(item.turn.loop.is_running and item.turn is not item.turn.loop.turns[-1])


def _added_to_total(function: Any, args: Sequence[Any]) -> RunningTotal:
    is_sum = function is np.add or (function is np.subtract and _is_carried(args[0]))
    if not is_sum or all(map(_is_carried, args)):
        raise Untraceable(DEPENDENT)
    side = 0 if _is_carried(args[0]) else 1
    total = args[side]
    first, terms = (total, {}) if type(total) is Row else (total.first, total.terms)
    turn, step = total.turn.loop.turns[-1], Addition(function, side, args[1 - side])
    return RunningTotal(first, {**terms, turn: [*terms.get(turn, ()), step]})


def _matrix_product(a: Any, b: Any, turn: Turn) -> Row:
    """As that of two stacks of matrices, in which a vector is one row or column."""
    recorder = a.recorder if type(a) is Row else b.recorder
    left, right = (item.array if type(item) is Row else recorder.operand(item) for item in (a, b))
    left = left[..., None, :] if np.ndim(a) == 1 else left
    right = right[..., None] if np.ndim(b) == 1 else right
    product = recorder.operand(left @ right)
    return Row(product.reshape(len(product), *np.shape(a)[:-1], *np.shape(b)[1:]), turn)


def lifted(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call a function for all the rows at once."""
    if function in _ASKING:
        return HANDLERS[id(function)](*args, **kwargs)
    if any(map(_is_carried, args)):
        return _added_to_total(function, args)
    if any(type(item) is RunningTotal for item in args):
        ended = (item.out_of_loop() if type(item) is RunningTotal else item for item in args)
        return function(*ended, **kwargs)
    rows = [item for item in (*args, *kwargs.values()) if type(item) is Row]
    if not rows or any(row.turn is not rows[0].turn for row in rows):
        raise Untraceable(DEPENDENT)
    (first, *_), count = rows, len(rows[0].array)
    if function in _REDUCING and len(args) == 1 and not kwargs:
        return Row(first.recorder.operand(function(first.array.reshape(count, -1), 1)), first.turn)
    if function in _MOVING and type(args[0]) is Row and (function is not np.diag or first.ndim > 1):
        return first.rearranged(lambda array: function(array, *args[1:], **kwargs))
    if function is np.trace:
        return lifted(np.sum, [lifted(np.diagonal, args, kwargs)], {})
    if function in (np.dot, np.matmul) and all(np.ndim(item) == 1 for item in args):
        return lifted(np.sum, [np.multiply(*args)], {})
    if function in (np.dot, np.matmul) and all(np.ndim(item) in (1, 2) for item in args):
        return _matrix_product(args[0], args[1], first.turn)
    broadcasts = isinstance(function, np.ufunc) or function in _BROADCASTING
    axes = max(map(np.ndim, args)) if broadcasts else 0

    def whole(item: Any) -> Any:
        if type(item) is not Row:
            return item
        padding = (1,) * (axes - item.ndim)
        return item.array.reshape(count, *padding, *item.shape) if padding else item.array.copy()

    result = first.recorder.operand(
        function(*map(whole, args), **{name: whole(item) for name, item in kwargs.items()})
    )
    if not broadcasts and (result.shape != (count,) or any(row.ndim for row in rows)):
        raise Untraceable(f"it calls {function.__name__} in a loop over rows")
    return Row(result, first.turn)
