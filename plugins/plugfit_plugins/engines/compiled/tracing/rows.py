"""A stand-in for any one row, so that a loop over the rows is recorded as whole arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..untraceable import Untraceable
from .handlers import HANDLERS
from .standin import Move, Shape, StandIn

if TYPE_CHECKING:
    from .loops import RowLoop

_BROADCASTING: set[Any] = {np.where, np.clip, np.real, np.imag, np.sinc}  # as ufuncs are
_ASKING: set[Any] = {np.ndim, np.shape, np.size, np.isscalar, np.iscomplexobj}
_REDUCING: set[Any] = {np.sum, np.mean, np.prod, np.max, np.min, np.amax, np.amin, np.all, np.any}


class Turn:
    """One run of a loop's body, which stands for all the rows that take its path."""

    condition: Any = True

    def __init__(self, loop: RowLoop | None) -> None:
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


def lifted(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call a function for all the rows at once."""
    rows = [item for item in (*args, *kwargs.values()) if type(item) is Row]
    if not rows or any(row.turn is not rows[0].turn for row in rows):
        raise Untraceable("it carries a value from one row to the next")
    if function in _ASKING:
        return HANDLERS[function](*args, **kwargs)
    (first, *_), count = rows, len(rows[0].array)
    if function in _REDUCING and len(args) == 1 and not kwargs:
        return Row(first.recorder.operand(function(first.array.reshape(count, -1), 1)), first.turn)
    if function in (np.dot, np.matmul) and all(np.ndim(item) == 1 for item in args):
        return lifted(np.sum, [np.multiply(*args)], {})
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
