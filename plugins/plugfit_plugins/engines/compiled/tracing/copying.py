"""Copy the user's code, so that the library calls in it can be replaced.

Each function is copied with globals and a closure that give *substitutes*:

    a function of the user's   such a copy
    a library's function       whatever a subclass chooses
    a module or an object      a `Proxy`, whose attributes are substitutes in turn
    a list, tuple or dict      one with substitutes for its members

It does not matter, then, how a name was imported. No module is patched, so other threads see
nothing of this.
"""

import abc
import builtins
import copy
import functools
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from plugfit.cost import Terms
from plugfit.inputs import Expression, Symbolic

from . import handlers
from .packages import LIBRARIES, OURS, package_of
from .proxies import original_of, proxy_for
from .reach import CELL, MISSING, slot_value

_PLAIN = {int, float, complex, str, bytes, bool, type(None), range, slice}
_MOST_MEMBERS = 200  # a longer container holds data, and is not searched for functions
_MODULE_ENTRIES = ("__name__", "__package__", "__spec__")  # which an import statement reads


class _Namespace(dict[str, Any]):
    """The globals of copied functions. What they assign stays here."""

    def __init__(self, real: dict[str, Any], substitute: "Copying") -> None:
        super().__init__({name: real.get(name) for name in _MODULE_ENTRIES})
        self["__builtins__"] = substitute.builtins
        self._real, self._substitute = real, substitute

    def __missing__(self, name: str) -> Any:
        source = self._real if name in self._real else self["__builtins__"]
        return self._substitute(source[name])


class Copying:
    """Call it with anything, for what the copied code sees in its place."""

    def __init__(self) -> None:
        self.builtins = vars(builtins) | {"__import__": self._import, "super": self._super}
        self._made: dict[int, tuple[Any, Any]] = {}  # by id: the original, kept alive, and its own
        for own in self.builtins["__import__"], self.builtins["super"]:
            self._note(own, own)
        handlers.load()

    def __call__(self, item: Any) -> Any:
        if type(item) in _PLAIN or isinstance(item, Symbolic | np.generic):
            return item
        if id(item) not in self._made:
            self._note(item, item)  # for a container that holds itself
            self._note(item, self._substitute(item))
        return self._made[id(item)][1]

    def _note(self, item: Any, substitute: Any) -> Any:
        self._made[id(substitute)] = substitute, substitute
        self._made[id(item)] = item, substitute
        return substitute

    def _substitute(self, item: Any) -> Any:
        kind = type(item)
        if isinstance(item, np.ndarray):
            return item
        if kind in (list, tuple, dict):
            return self._container(item)
        if kind is types.MethodType:
            return types.MethodType(self(item.__func__), self(item.__self__))
        if kind is functools.partial:
            return functools.partial(self(item.func), *self(item.args), **self(item.keywords))
        if id(item) in handlers.HANDLERS:
            return self._library_call(item)
        if package_of(item) == "numba" and hasattr(item, "py_func"):
            return self(item.py_func)
        if kind is types.FunctionType:
            return self._function(item)
        if isinstance(item, types.ModuleType):
            handlers.load()  # it may have been imported just now
            return proxy_for(item, self)
        if self._leads_to_code(item):
            return proxy_for(item, self)
        return self._library_call(item) if callable(item) else item

    def _library_call(self, item: Any) -> Any:
        """The substitute for a library's function or class."""
        raise NotImplementedError

    def _in_place_of(self, function: Any, twin: types.FunctionType) -> Any:
        """The substitute for a function that has this copy."""
        return twin

    def _leads_to_code(self, item: Any) -> bool:
        """Whether an object or a class has methods or attributes that may need substitutes."""
        package = package_of(item)
        if isinstance(item, type):
            is_ordinary = type(item) in (type, abc.ABCMeta) and not issubclass(item, BaseException)
            return is_ordinary and package not in LIBRARIES
        if package in OURS:  # models, objectives and expressions hold the user's functions
            return callable(item) or hasattr(type(item), "terms") or type(item) is Expression
        if package in LIBRARIES:
            return type(item) is types.SimpleNamespace or has_handlers(type(item))
        return not callable(item) or type(type(item).__call__) is types.FunctionType

    def _container(self, item: Any) -> Any:
        if len(item) > _MOST_MEMBERS:
            return item
        members = [*(item.values() if type(item) is dict else item)]
        substitutes = [*map(self, members)]
        if all(new is old for new, old in zip(substitutes, members, strict=True)):
            return item
        return type(item)(
            zip(item, substitutes, strict=True) if type(item) is dict else substitutes
        )

    def _function(self, function: Any) -> Any:
        """Of a library's functions, only a decorator's wrapper and plugfit's closures can hold one
        of the user's."""
        is_users, cells = package_of(function) not in LIBRARIES, function.__closure__ or ()
        may_hold_one = hasattr(function, "__wrapped__") or package_of(function) in OURS
        if not (is_users or (cells and may_hold_one)):
            return self._library_call(function)
        namespace = function.__globals__
        if type(namespace) is _Namespace:  # a copy has made it, so it reads substitutes already
            return self._in_place_of(function, function)
        if is_users:
            namespace = self._twin_of(namespace, lambda: _Namespace(function.__globals__, self))
        new_cells = tuple(self._twin_of(cell, types.CellType) for cell in cells)
        twin = types.FunctionType(function.__code__, namespace, function.__name__, None, new_cells)
        substitute = self._note(function, self._in_place_of(function, twin))  # it may hold itself
        twin.__defaults__ = self(function.__defaults__)
        twin.__kwdefaults__ = self(function.__kwdefaults__)
        for name, old, new in zip(function.__code__.co_freevars, cells, new_cells, strict=True):
            if _is_empty(new) and not _is_empty(old):
                contents = old.cell_contents
                new.cell_contents = contents if name == "__class__" else self(contents)
        return substitute

    def _twin_of(self, shared: Any, make: Callable[[], Any]) -> Any:
        """Functions that share globals or a cell have copies that do."""
        key = ~id(shared)  # apart from the substitutes
        if key not in self._made:
            self._made[key] = shared, make()
        return self._made[key][1]

    def _import(self, *args: Any, **kwargs: Any) -> Any:
        return self(builtins.__import__(*args, **kwargs))

    def _super(self, *args: Any) -> Any:
        if not args:  # as Python finds them
            frame = sys._getframe(1)
            args = frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]]
        return _Super(super(*map(original_of, args)), self)


class _Super:
    """What `super()` gives in a copied method."""

    def __init__(self, parent: Any, substitute: Copying) -> None:
        self._held = parent, substitute

    def __getattribute__(self, name: str) -> Any:
        parent, substitute = object.__getattribute__(self, "_held")
        return substitute(getattr(parent, name))


def _is_empty(cell: types.CellType) -> bool:
    return slot_value(CELL, cell) is MISSING


def has_handlers(cls: type) -> bool:
    """Whether it has a method that has an operation."""
    members = (member for base in cls.__mro__ for member in vars(base).values())
    return any(id(member) in handlers.HANDLERS for member in members)


def with_ties(terms: Terms, substitute: Callable[[Any], Any]) -> Terms:
    """The same terms, with substitutes for the functions that tie parameters."""
    if not terms.parameters.tied:
        return terms
    parameters = copy.copy(terms.parameters)
    ties = parameters.tied.items()
    parameters.tied = {name: tie._replace(function=substitute(tie.function)) for name, tie in ties}
    return terms._replace(parameters=parameters)
