"""A library's function as the traced code sees it."""

from __future__ import annotations

import contextvars
from typing import TYPE_CHECKING, Any

import numpy as np

from ..untraceable import Untraceable
from .handlers import Handler
from .packages import package_of, public_name
from .proxies import Proxy, Substituted, original_of
from .row_arrays import RowArray
from .rows import is_in_loop, lifted
from .standin import StandIn, values_of

if TYPE_CHECKING:
    from .substitution import Substitution

CURRENT: contextvars.ContextVar[Substitution] = contextvars.ContextVar("substitution")
_DISPATCHING = (np.ufunc, type(np.sum))  # these hand a stand-in over by themselves


def holds_variable(item: Any) -> bool:
    """Whether a parameter has gone into it, or into any member of a list or the like."""
    if isinstance(item, StandIn):
        return item.is_variable()
    if type(item) is np.ndarray and item.dtype == object:
        item = item.ravel().tolist()
    return type(item) in (list, tuple) and any(map(holds_variable, item))


def _is_of_scalars(item: Any) -> bool:
    if type(item) is list:
        return all(map(_is_of_scalars, item))
    return isinstance(item, float | int | complex | StandIn) and not np.ndim(item)


def _is_array_of_parameters(item: Any) -> bool:
    return type(item) is list and holds_variable(item) and _is_of_scalars(item)


class LibraryCall(Substituted):
    """Calls the handler if an argument depends on a parameter, and otherwise the function."""

    def __init__(self, function: Any, handler: Handler | None, substitute: Substitution) -> None:
        self._original = function
        self._handler, self._substitute = handler, substitute

    def __getattr__(self, name: str) -> Any:
        if name == "dtype" and isinstance(self._original, type):  # so that `dtype=float` works
            return np.dtype(self._original)
        return self._substitute(getattr(self._original, name))

    def __or__(self, other: Any) -> Any:  # as in `isinstance(a, int | float)`
        return self._original | original_of(other)

    def __ror__(self, other: Any) -> Any:
        return other | self._original

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        function, handler = self._original, self._handler
        if CURRENT.get(None) is not self._substitute:  # it has outlasted its trace
            return function(*args, **kwargs)
        args = tuple(map(self._argument, args))
        kwargs = {name: self._argument(item) for name, item in kwargs.items()}
        if handler and getattr(handler, "takes_every_call", False):
            return handler(*args, **kwargs)
        if isinstance(function, _DISPATCHING):
            return self._by_numpy(args, kwargs)
        everything = [*args, *kwargs.values()]
        if not holds_variable(everything):
            if package_of(function) != "numpy":
                args, kwargs = values_of(args), {k: values_of(item) for k, item in kwargs.items()}
            return self._substitute(function(*args, **kwargs))
        if handler and any(map(is_in_loop, everything)):
            return lifted(handler, args, kwargs)
        return handler(*args, **kwargs) if handler else self._without_handler(args, kwargs)

    def _argument(self, item: Any) -> Any:
        """A library needs the real object or class. A list that a loop has filled is an array."""
        if type(item) is RowArray:
            return item.view(np.ndarray)
        original = original_of(item)
        if issubclass(type(item), Proxy) or isinstance(original, type):
            return original
        return self._substitute.recorder.flow.collected(item)

    def _by_numpy(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """NumPy looks for stand-ins only among the arguments that are arrays, and not in lists."""
        recorder = self._substitute.recorder
        args = tuple(recorder.operand(a) if _is_array_of_parameters(a) else a for a in args)
        stand_ins = [item for item in (*args, *kwargs.values()) if isinstance(item, StandIn)]
        if self._handler and holds_variable(stand_ins):
            return recorder.handled(self._original, args, kwargs)
        return self._original(*args, **kwargs)

    def _without_handler(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Its own code may do only what traces."""
        function = self._original
        try:
            return function(*args, **kwargs)
        except Exception as error:
            name = getattr(function, "__qualname__", type(function).__name__)
            name = public_name(getattr(function, "__module__", None), name)
            raise Untraceable(f"it passes a parameter to {name}") from error
