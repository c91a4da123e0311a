"""What a function's answer depends on beside its arguments, to tell quickly if that has changed.

`reach` searches all that a function might touch, for whatever could harm one trace. This asks for
more: that the function reads nothing that can change in place. Then it is the same function for as
long as a few names hold the same objects.
"""

import builtins
import types
import weakref
from typing import Any

import numpy as np

from . import bytecode

_IMMUTABLE = (int, float, complex, str, bool, type(None), np.float64, np.ufunc, type(np.sum))
_STATELESS_MODULES = ("numpy", "scipy.special", "scipy.constants", "math")
# By these, code can read what it does not name.
_OPEN_ENDED = {"random", "globals", "eval", "exec", "getattr", "hasattr", "vars", "next"}
_OPEN_ENDED |= {"__import__", "input", "open"} | bytecode.FILE_READERS


class Dependencies:
    """Of one function and the helpers that it calls. There are none until `read` has been called.

    Attributes:
        are_complete: nothing else can change the function's answer.
    """

    def __init__(self) -> None:
        self.are_read, self.are_complete = False, True
        # Each has a holder, a name, and the object that was found there.
        self._globals: list[tuple[dict[str, Any], str, object]] = []
        self._attributes: list[tuple[object, str, object]] = []

    def read(self, function: types.FunctionType) -> None:
        """Find them. No strong reference to the function is kept."""
        try:
            self._watch(function, weakref.proxy(function), set())
        except ValueError:  # an empty closure cell
            self.are_complete = False
        if not self.are_complete:
            self._globals, self._attributes = [], []
        self.are_read = True

    def are_unchanged(self) -> bool:
        """Whether every name still holds the object that it held."""
        for namespace, name, value in self._globals:
            if namespace.get(name) is not value:
                return False
        for holder, name, value in self._attributes:
            if getattr(holder, name) is not value:
                return False
        return True

    def _watch(self, function: types.FunctionType, holder: object, seen: set[object]) -> None:
        seen.add(function)
        for value in self._values_read(function, holder):
            if type(value) is types.FunctionType and not str(value.__module__).startswith("numpy"):
                if value not in seen:
                    self._watch(value, value, seen)
            elif type(value) is types.ModuleType:
                self.are_complete &= value.__name__ in _STATELESS_MODULES
            else:
                members = value if type(value) is tuple else (value,)
                self.are_complete &= all(type(member) in _IMMUTABLE for member in members)

    def _values_read(self, function: types.FunctionType, holder: object) -> list[object]:
        """Its defaults, globals and closure. Notes where each was found."""
        code, namespace = bytecode.read(function.__code__), function.__globals__
        self.are_complete &= not (function.__kwdefaults__ or function.__dict__ or code.imports)
        self.are_complete &= _OPEN_ENDED.isdisjoint(code.identifiers)
        self._attributes.append((holder, "__code__", function.__code__))
        self._attributes.append((holder, "__defaults__", function.__defaults__))
        values = list(function.__defaults__ or ())
        for name in code.identifiers:
            if name in namespace or hasattr(builtins, name):  # a built-in may get shadowed
                values.append(value := namespace.get(name))
                self._globals.append((namespace, name, value))
        for cell in function.__closure__ or ():
            values.append(value := cell.cell_contents)
            self._attributes.append((cell, "cell_contents", value))
        return values
