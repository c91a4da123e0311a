"""The stand-in for a real array or number."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..nodes import BOOLEANS, CHEAP, STACK, WHERE
from ..transforms.picking import looked_up
from .rows import Row
from .sameness import are_same
from .standin import DOUBLE, Move, Shape, StandIn, values_of

if TYPE_CHECKING:
    from .recorder import Recorder

_NUMBERS = (float, int, np.float64)
_KEEPING_DOUBLES = CHEAP - BOOLEANS


def _binary(ufunc: np.ufunc, reflected: bool = False) -> Callable[[Traced, Any], Any]:
    """An operator that records doubles of matching shapes directly, past NumPy's dispatch."""

    def method(self: Traced, other: Any) -> Any:
        recorder, extent, kind = self.recorder, self.extent, type(other)
        is_double = self.node not in recorder.dtypes
        if (
            is_double
            and kind is Traced
            and (extent == other.extent or not (extent and other.extent))
        ):
            node, extent = other.node, extent or other.extent
        elif is_double and kind in _NUMBERS:
            node = recorder.constant(other)
        elif reflected:
            return recorder.call(ufunc, other, self)
        else:
            return recorder.call(ufunc, self, other)
        node = recorder.add((ufunc, node, self.node) if reflected else (ufunc, self.node, node))
        return Traced(recorder, node, extent)

    return method


def _in_turn(first: Move, second: Move, array: Any) -> Any:
    return second(first(array))


class Selection:
    """The length of `x[mask]`, which may not be known. Such rows stay in their places."""

    def __init__(self, mask: Traced) -> None:
        self.mask = mask.copy()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Selection) and self.mask.is_same(other.mask)


class _Origin(NamedTuple):
    base: Traced
    move: Move


class Traced(StandIn):
    """A real array or number: one node of a recording, and the shape that it stands for.

    `extent` is that shape, except that for `x[mask]` it holds a `Selection`.
    """

    __slots__ = ("__weakref__", "_origin", "_rearrangements", "extent", "node")
    _origin: _Origin  # only if it was made by rearranging another
    _rearrangements: list[weakref.ref[Traced]]  # those whose origin this is

    def __init__(self, recorder: Recorder, node: int, extent: Shape = ()) -> None:
        self.recorder = recorder
        self.node = node
        self.extent = extent

    __add__, __radd__ = _binary(np.add), _binary(np.add, True)
    __sub__, __rsub__ = _binary(np.subtract), _binary(np.subtract, True)
    __mul__, __rmul__ = _binary(np.multiply), _binary(np.multiply, True)
    __truediv__, __rtruediv__ = _binary(np.divide), _binary(np.divide, True)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        # The commonest calls take a short way.
        if method == "__call__" and len(inputs) == 1 and ufunc in _KEEPING_DOUBLES and not kwargs:
            if self.node not in self.recorder.dtypes:
                return Traced(self.recorder, self.recorder.add((ufunc, self.node)), self.extent)
        return super().__array_ufunc__(ufunc, method, *inputs, **kwargs)

    def __neg__(self) -> Any:
        if self.node in self.recorder.dtypes:
            return self.recorder.call(np.negative, self)
        return Traced(self.recorder, self.recorder.add((np.negative, self.node)), self.extent)

    def __pow__(self, exponent: Any) -> Any:
        if type(exponent) in _NUMBERS and exponent == 2 and self.node not in self.recorder.dtypes:
            return Traced(self.recorder, self.recorder.add((np.square, self.node)), self.extent)
        return self.recorder.call(np.power, self, exponent)

    def __repr__(self) -> str:
        return f"<stand-in of shape {self.extent}>"

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.recorder.dtypes.get(self.node, DOUBLE)

    @property
    def selection(self) -> Selection | None:
        """The mask that picked it, if it is `x[mask]`."""
        return self.extent[0] if self.extent and type(self.extent[0]) is Selection else None

    def in_place(self) -> Traced:
        """The values of a selection, among all the rows that they were selected from."""
        selection = self.selection
        return Traced(self.recorder, self.node, selection.mask.extent) if selection else self

    def gathered(self) -> Traced:
        """A selection as an ordinary array, which needs a mask that no parameter went into."""
        if self.selection is None:
            return self
        mask = self.selection.mask.value()
        return self.in_place().rearranged(lambda array: array[mask])

    @property
    def shape(self) -> Shape:
        return self.gathered().extent if self.extent else ()

    @property
    def real(self) -> Traced:
        """Itself."""
        return self

    @property
    def imag(self) -> Any:
        """Zeros."""
        return np.zeros_like(self)

    def value(self) -> Any:
        array = self.gathered()
        return self.recorder.value(array.node, array.extent)

    def is_variable(self) -> bool:
        return self.recorder.is_variable(self)

    def is_same(self, other: StandIn) -> bool:
        return type(other) is Traced and are_same(self.recorder, self.node, other.node)

    def copy(self, order: str = "C") -> Traced:
        """One that later assignments to this do not change."""
        return Traced(self.recorder, self.node, self.extent)

    def become(self, other: Any) -> None:
        """Take on new values in place. So does whatever NumPy would keep in the same memory."""
        other = self.recorder.operand(self.recorder.operand(other).astype(self.dtype, copy=False))
        if other.extent != self.extent:
            other = other.spread(self.shape)
        self.recorder.flow.note_write(self)
        self.node, self.extent = other.node, other.extent
        if (places := self._places_in_base()) is not None:
            base = self._origin.base
            base[np.unravel_index(places, base.shape)] = self
        else:
            self._refresh_views()

    def _places_in_base(self) -> Any:
        """Where its elements lie in its origin, if NumPy would have given a view of that."""
        if not hasattr(self, "_origin"):
            return None
        base, move = self._origin
        places = np.arange(base.size).reshape(base.shape)
        return picked if np.may_share_memory(picked := move(places), places) else None

    def _refresh_views(self) -> None:
        for reference in getattr(self, "_rearrangements", ()):
            if (view := reference()) is not None and view._places_in_base() is not None:
                self.recorder.flow.note_write(view)
                view.node = self.recorder.rearranged(self.gathered(), view._origin.move).node

    def is_stack(self) -> bool:
        return bool(self.recorder.nodes[self.node][0] is STACK)

    def spread(self, shape: Shape) -> Traced:
        """Broadcast to a shape."""
        if not self.extent or self.extent == shape:
            return Traced(self.recorder, self.node, shape)
        return self.recorder.rearranged(self.gathered(), lambda a: np.broadcast_to(a, shape))

    def rearranged(self, move: Move) -> Any:
        moved = self.recorder.rearranged(self.gathered(), move)
        if type(moved) is Traced and moved.extent:
            base, whole_move = self, move
            if self._places_in_base() is not None:  # a view of a view has the same base
                base, first = self._origin
                whole_move = functools.partial(_in_turn, first, move)
            moved._origin = _Origin(base, whole_move)
            if not hasattr(base, "_rearrangements"):
                base._rearrangements = []
            base._rearrangements.append(weakref.ref(moved))
        return moved

    def _is_mask(self, key: Any) -> bool:
        if type(key) is not Traced or key.extent != self.extent or self.selection:
            return False
        return bool(key.dtype == bool)

    def __getitem__(self, key: Any) -> Any:
        if self._is_mask(key):
            return Traced(self.recorder, self.node, (Selection(key),))
        index, *rest = key if type(key) is tuple and key else (key,)
        if type(index) is Row:
            row = index.turn.loop.read(self, index)
            return row[*rest] if rest else row
        if type(key) is Traced and self.ndim == 1 and key.dtype != bool and key.is_variable():
            return looked_up(self, key)
        key = values_of(key)
        return self.rearranged(lambda array: array[key])

    def __setitem__(self, key: Any, new: Any) -> None:
        if type(key) is Row:
            key.turn.loop.assign(self, key, new)
            return
        recorder = self.recorder
        new = recorder.operand(recorder.operand(new).astype(self.dtype, copy=False))
        if self._is_mask(key) and new.extent in ((), (Selection(key),)):
            mask, new = key, new.in_place()
        elif recorder.flow.explores and (changed := _with_element(self, key, new)) is not None:
            self.become(changed)
            return
        else:
            key, mask = values_of(key), np.zeros(self.shape, bool)
            mask[key] = True
            if new.extent:
                source = np.zeros(self.shape, int)
                source[key] = np.arange(new.size).reshape(new.shape)
                new = new.rearranged(lambda array: array.reshape(-1)[source])
        self.become(recorder.typed(recorder.apply(WHERE, mask, new, self), self.dtype))


def _with_element(array: Traced, key: Any, new: Traced) -> Traced | None:
    """The array after `array[key] = new`, where that needs no pass over its rows: if both
    are data, or if one scalar goes into an array of scalars. Otherwise None."""
    recorder = array.recorder
    if array.selection or array.dtype != DOUBLE:
        return None
    key, is_data = values_of(key), not recorder.is_variable(array)
    if is_data and not recorder.is_variable(new):
        numbers = np.array(array.value())
        numbers[key] = new.value()
        return recorder.load(numbers)
    if new.extent or np.ndim(np.broadcast_to(np.False_, array.extent)[key]):
        return None
    if array.is_stack():
        nodes = recorder.stacks[recorder.nodes[array.node][1]].reshape(array.extent).copy()
    elif is_data:
        numbers, places = np.unique(array.value(), return_inverse=True)
        nodes = np.array([*map(recorder.constant, numbers.tolist())])[places].reshape(array.extent)
    else:
        return None
    nodes[key] = new.node
    return recorder.stack(nodes)
