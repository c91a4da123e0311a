"""Stand-ins: objects that behave like arrays and record what is done to them."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from plugfit.inputs import Symbolic

from ..untraceable import Untraceable
from .handlers import HANDLERS
from .packages import public_name

if TYPE_CHECKING:
    from .recorder import Recorder

Shape = tuple[Any, ...]  # of lengths, of which the first may be a `Selection`
Move = Callable[[Any], Any]  # gives an array's elements moved, repeated or dropped
DOUBLE = np.dtype(float)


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

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, _: Any) -> Any:
        return self.copy()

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

    def clip(self, min: Any = None, max: Any = None) -> Any:
        """As an array's."""
        return np.clip(self, min, max)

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


for _name in ("sum", "mean", "prod", "max", "min", "dot", "ravel", "squeeze", "conj"):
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
