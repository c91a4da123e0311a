"""What a function's answer depends on beside its arguments, to tell quickly if that has changed.

`reach` searches all that a function might touch, for whatever could harm one trace. This asks for
more: that everything it reads can be watched. Then it is the same function for as long as a few
names hold the same objects, and its arrays the same numbers.
"""

import builtins
import copy
import functools
import operator
import types
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from plugfit.kernels import IntsIn1, kernel

from . import bytecode
from .packages import LIBRARIES, package_of
from .reach import CELL, MISSING, contents_of, slot_value, slots_of

_IMMUTABLE = (
    int,
    float,
    complex,
    str,
    bytes,
    slice,
    range,
    type(None),
    np.number,
    np.bool_,
    np.dtype,
)
_STATELESS = {"numpy", "scipy", "math", "cmath"}  # whose functions read only their arguments
# By these, code can read what it does not name.
_OPEN_ENDED = {"random", "rvs", "globals", "eval", "exec", "getattr", "hasattr", "vars", "next"}
_OPEN_ENDED |= {"__import__", "__getattr__", "input", "open"} | bytecode.FILE_READERS
_MOST_OBJECTS = 500  # to watch more would take as long as tracing
_MOST_BYTES = 2**26  # of the arrays, of which it keeps copies
_HELD = 2  # the place in `parts_of` from which they have to be watched in turn
_DESCRIPTORS = (types.MemberDescriptorType, types.GetSetDescriptorType)


@kernel
def _are_equal_words(a: IntsIn1, b: IntsIn1) -> bool:
    differences = 0
    for place in range(len(a)):
        differences |= a[place] ^ b[place]
    return differences == 0


class ArrayCopy:
    """An array's numbers as they were, bit for bit."""

    def __init__(self, array: np.ndarray[Any, Any]) -> None:
        self._form = array.shape, array.dtype
        self._is_words = array.itemsize == 8
        self._contents: Any = array.flatten().view(np.int64) if self._is_words else array.tobytes()

    def equals(self, array: np.ndarray[Any, Any]) -> bool:
        """Whether an array holds just these."""
        if (array.shape, array.dtype) != self._form:
            return False
        if self._is_words:  # which needs no copy
            return _are_equal_words(array.ravel().view(np.int64), self._contents)
        return bool(array.tobytes() == self._contents)


def parts_of(function: types.FunctionType) -> list[Any]:
    """Its code and globals, and then what it holds. A lambda made anew may have the same."""
    parts = [function.__code__, function.__globals__, *(function.__defaults__ or ())]
    if function.__closure__:
        parts += [slot_value(CELL, cell) for cell in function.__closure__]
    if function.__kwdefaults__ or function.__dict__:
        parts += contents_of(function.__kwdefaults__ or {}) + contents_of(function.__dict__)
    return parts


def _are_identical(these: list[Any], those: list[Any]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))


class Dependencies:
    """Those of a function, once `read`; none before.

    Attributes:
        are_complete: it reads only the names, containers and arrays that are watched here.
    """

    def __init__(self) -> None:
        self.are_read, self.are_complete = False, True
        self._forget()

    def _forget(self) -> None:
        self._globals: list[tuple[Any, str, object]] = []
        self._attributes: list[tuple[object, str, object]] = []
        self._functions: list[tuple[Callable[[], Any], list[Any]]] = []  # the first is the model
        self._containers: list[tuple[Any, list[Any]]] = []
        self._arrays: list[tuple[Any, ArrayCopy]] = []

    def read(self, function: Any) -> None:
        """Find them. They do not keep the function, or the object of a method, alive."""
        self._owner, self._pending = getattr(function, "__self__", function), [function]
        self._names: set[str] = set()  # that any of the code spells out
        self._modules: list[types.ModuleType] = []  # the user's own, of which only those are read
        seen: set[int] = set()
        for item in self._pending:
            if id(item) not in seen and not isinstance(item, _IMMUTABLE):
                seen.add(id(item))
                self._watch(item)
                self.are_complete &= len(seen) <= _MOST_OBJECTS
            if not self.are_complete:
                self._forget()
                break
        del self._owner, self._pending
        self.are_read = True

    def are_unchanged(self) -> bool:
        """Whether every name still holds the object that it held, and that its contents."""
        for namespace, name, value in self._globals:
            if namespace.get(name) is not value:
                return False
        for holder, name, value in self._attributes:
            if getattr(holder, name, MISSING) is not value:
                return False
        for reference, parts in self._functions:
            if not (function := reference()) or not _are_identical(parts_of(function), parts):
                return False
        for container, members in self._containers:
            if not _are_identical(contents_of(container), members):
                return False
        for array, numbers in self._arrays:
            if not numbers.equals(array):
                return False
        return True

    def for_twin(self, function: types.FunctionType) -> "Dependencies":
        """The same, for a function that should have the same parts as the one that was read."""
        twin = copy.copy(self)
        if self._functions:
            (_, parts), *helpers = self._functions
            twin._functions = [(weakref.ref(function), parts), *helpers]
        return twin

    def _watch(self, item: Any) -> None:
        kind, package = type(item), package_of(item)
        if kind is np.ndarray:
            held = item.nbytes + sum(array.nbytes for array, _ in self._arrays)
            self.are_complete &= item.dtype != object and held <= _MOST_BYTES
            if self.are_complete:
                self._arrays.append((item, ArrayCopy(item)))
        elif kind in (tuple, frozenset):
            self._pending += item
        elif kind in (list, dict):
            self._container(item)
        elif kind is types.MethodType:
            self._pending += item.__func__, item.__self__
        elif kind is functools.partial:
            self._pending += item.func, item.args, item.keywords
        elif package in _STATELESS:
            self._of_library(item)
        elif kind is types.SimpleNamespace:
            self._container(vars(item))
        elif package in LIBRARIES:
            self.are_complete &= kind is type and package == "builtins"
        elif kind is types.FunctionType:
            self._function(item)
        elif kind is types.ModuleType:
            self._modules.append(item)
            self._named(vars(item), self._names)
        elif isinstance(item, type):
            self._class(item)
        else:
            self._instance(item)

    def _container(self, container: Any) -> None:
        self._containers.append((container, members := contents_of(container)))
        self._pending += members

    def _named(self, namespace: Any, names: set[str] | frozenset[str]) -> None:
        for name in names:
            if name in namespace or hasattr(builtins, name):  # a built-in may get shadowed
                self._pending.append(value := namespace.get(name))
                self._globals.append((namespace, name, value))

    def _attribute(self, holder: object, name: str, value: object) -> None:
        self._attributes.append((holder, name, value))
        self._pending.append(value)

    def _function(self, function: types.FunctionType) -> None:
        code = bytecode.read(function.__code__)
        self.are_complete &= _OPEN_ENDED.isdisjoint(code.identifiers)
        self.are_complete &= {name.partition(".")[0] for name in code.imports} <= _STATELESS
        self._functions.append((weakref.ref(function), parts := parts_of(function)))
        self._pending += parts[_HELD:]
        self._named(function.__globals__, code.globals)
        for module in self._modules:
            self._named(vars(module), code.identifiers - self._names)
        self._names |= code.identifiers

    def _class(self, cls: type) -> None:
        """Of its special members, only the methods that were written for it."""
        self._pending += (base for base in cls.__bases__ if package_of(base) not in LIBRARIES)
        self._containers.append((vars(cls), contents_of(vars(cls))))
        for name, member in vars(cls).items():
            is_method = type(member) is types.FunctionType and package_of(member) not in LIBRARIES
            is_written = is_method and member.__code__.co_filename != "<string>"
            if is_written or not (name.startswith(("__", "_abc_")) or type(member) in _DESCRIPTORS):
                self._pending.append(getattr(member, "fget", getattr(member, "__func__", member)))

    def _instance(self, item: Any) -> None:
        """Of a class that is written in Python throughout."""
        bases = type(item).__mro__[1:]
        self.are_complete &= all(
            b is object or package_of(b) not in ("builtins", "numpy") for b in bases
        )
        self.are_complete &= hasattr(item, "__dict__") or bool(slots_of(item))
        self._attribute(
            weakref.proxy(item) if item is self._owner else item, "__class__", type(item)
        )
        self._state(item)

    def _state(self, item: Any) -> None:
        if type(attributes := getattr(item, "__dict__", None)) is dict:
            self._container(attributes)
        for slot in slots_of(item):
            self._attribute(item, slot.__name__, slot_value(slot, item))

    def _of_library(self, item: Any) -> None:
        """Its code is taken to be the same, but an interpolator or a sparse matrix has state."""
        module = getattr(item, "__name__", "") if isinstance(item, types.ModuleType) else ""
        self.are_complete &= "random" not in module + type(item).__module__
        if isinstance(item, np.vectorize):
            self._attribute(item, "pyfunc", item.pyfunc)
        elif isinstance(item, np.ndarray | np.generic):  # a masked array, or a record of one
            self.are_complete = False
        elif not (_is_code(item) or hasattr(item, "_parse_args")):  # as a distribution has
            self._state(item)


def _is_code(item: Any) -> bool:
    kinds = type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType
    return isinstance(item, (*kinds, np.ufunc, type(np.sum)))
