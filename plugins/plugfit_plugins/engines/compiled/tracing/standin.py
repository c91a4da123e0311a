"""Stand-ins: objects that behave like arrays and record what is done to them."""

from __future__ import annotations

import functools
import math
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from plugfit.inputs import Symbolic

from ..nodes import BOOLEANS, CHEAP, STACK, WHERE
from ..transforms.picking import looked_up
from ..untraceable import Untraceable
from .handlers import HANDLERS
from .packages import public_name

if TYPE_CHECKING:
    from .recorder import Recorder

Shape = tuple[Any, ...]  # of lengths, of which the first may be a `Selection`
Move = Callable[[Any], Any]  # gives an array's elements moved, repeated or dropped
DOUBLE = np.dtype(float)
_NUMBERS = (float, int, np.float64)
_KEEPING_DOUBLES = CHEAP - BOOLEANS


def _as_method(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: function(self, *args, **kwargs)


class StandIn(Symbolic, NDArrayOperatorsMixin):
    """What real and complex stand-ins share: NumPy's dispatch protocols and array methods."""

    __slots__ = ("recorder",)
    __pandas_priority__ = 10_000
    recorder: Recorder
    is_row = False  # see `rows`

    @property
    def shape(self) -> Shape:
        """That of the array that it stands for."""
        raise NotImplementedError

    @property
    def dtype(self) -> np.dtype[Any]:
        """The one that NumPy would give it. A recording computes only in doubles."""
        raise NotImplementedError

    def joined(self, array: np.ndarray[Any, Any]) -> Any:
        """A plain array as a stand-in of the same recording."""
        return self.recorder.operand(array)

    def value(self) -> Any:
        """The real array, if no parameter went into it."""
        raise NotImplementedError

    def is_variable(self) -> bool:
        """Whether it can change between evaluations: by a parameter, or by the data set."""
        raise NotImplementedError

    def is_same(self, other: StandIn) -> bool:
        """Whether the two are the same computation."""
        raise NotImplementedError

    def rearranged(self, move: Move) -> Any:
        """The result of an operation that only moves, repeats or drops elements."""
        raise NotImplementedError

    def become(self, other: Any) -> None:
        """Take on new values in place, as by `self[...] = other`."""
        raise NotImplementedError

    def __getitem__(self, key: Any) -> Any:
        raise NotImplementedError

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method == "__call__" and not kwargs:
            # The commonest calls take a short way.
            if len(inputs) == 1 and ufunc in _KEEPING_DOUBLES and type(self) is Traced:
                if self.node not in self.recorder.dtypes:
                    return Traced(self.recorder, self.recorder.add((ufunc, self.node)), self.extent)
            if id(ufunc) in HANDLERS:
                return self.recorder.handled(ufunc, inputs, {})
            return self.recorder.call(ufunc, *inputs)
        return HANDLERS[id(np.ufunc)](self.recorder, ufunc, method, inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if id(function) in HANDLERS:
            return self.recorder.handled(function, args, kwargs)
        return on_values(function, args, kwargs)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        try:
            return np.array(self.value(), dtype)
        except Untraceable:
            # In an array of objects, booleans would be summed by `or`, where NumPy counts them.
            if self.dtype == bool or (dtype is not None and dtype != np.dtype(object)):
                raise Untraceable("it copies a parameter into a plain array") from None
            if self.ndim and not self.is_stack():
                self.recorder.flow.note_boxing(sys._getframe(1))
        # Boxed, so that np.array([a, b]) and np.sum([peak1, peak2], axis=0) carry on.
        boxed = np.empty(self.shape if self.is_stack() else (), object)
        for index in np.ndindex(boxed.shape):
            boxed[index] = self[index] if index else self
        return boxed

    def out_of_loop(self) -> Any:
        """For one that `is_row`: what it amounts to once its loop has ended."""
        raise Untraceable("it takes a row out of its loop")

    def is_stack(self) -> bool:
        """Whether it is an array of separate scalars, such as `np.array([a, b])`."""
        return False

    def _plain(self, reason: str) -> Any:
        """Its value, or else `Untraceable` with this reason."""
        try:
            return self.value()
        except Untraceable:
            raise Untraceable(reason) from None

    def __bool__(self) -> bool:
        return self.recorder.flow.decide(self) if self.is_variable() else bool(self.value())

    def __float__(self) -> float:
        return float(self._plain("it takes float() of a parameter"))

    def __int__(self) -> int:
        return int(self._plain("it takes int() of a parameter"))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self._plain(f"it uses .{name} of a parameter"), name)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return self.recorder.flow.elements_of(self)

    @property
    def ndim(self) -> int:
        """As an array's."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """As an array's."""
        return math.prod(self.shape)

    @property
    def T(self) -> Any:
        """As an array's."""
        return self.rearranged(np.transpose)

    def reshape(self, *shape: Any) -> Any:
        """As an array's."""
        return self.rearranged(lambda array: array.reshape(*shape))

    def flatten(self) -> Any:
        """As an array's."""
        return self.reshape(-1).copy()

    def astype(self, dtype: Any, *, copy: bool = True, **_: Any) -> Any:
        """As an array's, for the conversions that doubles can follow."""
        dtype = np.dtype(dtype)
        if dtype == self.dtype:
            return self.copy() if copy else self
        if dtype == np.complex128:
            return self * np.complex128(1)
        if dtype == DOUBLE:
            return self.real * np.float64(1)
        if dtype.kind == "b":
            return self != 0
        if dtype == np.int64 and self.dtype == bool:
            return self * 1
        return self._plain(f"it converts a parameter to {dtype}").astype(dtype)


for _name in ("sum", "mean", "prod", "max", "min", "dot", "clip", "ravel", "squeeze", "conj"):
    setattr(StandIn, _name, _as_method(getattr(np, _name)))
for _name in ("all", "any", "cumsum", "std", "var", "repeat", "swapaxes", "diagonal", "trace"):
    setattr(StandIn, _name, _as_method(getattr(np, _name)))
# np.exp of an array of objects calls each element's method of that name.
for _name in ("exp", "log", "log10", "sqrt", "sin", "cos", "tan", "tanh", "arctan", "conjugate"):
    setattr(StandIn, _name, _as_method(getattr(np, _name)))


def recorder_of(items: Iterable[Any]) -> Recorder:
    """The recorder of a call's arguments, of which at least one is a stand-in."""
    return next(item.recorder for item in items if isinstance(item, StandIn))


def values_of(item: Any) -> Any:
    """The same nest of lists and tuples, with real arrays in place of stand-ins."""
    if isinstance(item, StandIn):
        return item.value()
    return type(item)(map(values_of, item)) if type(item) in (list, tuple) else item


def on_values(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Call a function that cannot be recorded; that is fine when it sees only the data."""
    try:
        args, kwargs = values_of(args), {name: values_of(item) for name, item in kwargs.items()}
    except Untraceable:
        name = public_name(getattr(function, "__module__", None), function.__name__)
        raise Untraceable(f"it passes a parameter to {name}") from None
    return function(*args, **kwargs)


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
        same = self.mask.recorder.same
        return isinstance(other, Selection) and same(self.mask.node, other.mask.node)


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
        return type(other) is Traced and self.recorder.same(self.node, other.node)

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
        if isinstance(index, StandIn) and index.is_row:
            row = _loop_of(index).read(self, index)
            return row[*rest] if rest else row
        if type(key) is Traced and self.ndim == 1 and key.dtype != bool and key.is_variable():
            return looked_up(self, key)
        key = values_of(key)
        return self.rearranged(lambda array: array[key])

    def __setitem__(self, key: Any, new: Any) -> None:
        if isinstance(key, StandIn) and key.is_row:
            _loop_of(key).assign(self, key, new)
            return
        recorder = self.recorder
        new = recorder.operand(recorder.operand(new).astype(self.dtype, copy=False))
        if self._is_mask(key) and new.extent in ((), (Selection(key),)):
            mask, new = key, new.in_place()
        elif (
            recorder.flow.explores
            and (changed := recorder.with_element(self, key, new)) is not None
        ):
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


def _loop_of(index: Any) -> Any:
    if index.turn.loop is None:
        raise Untraceable("it indexes by a row")
    return index.turn.loop
