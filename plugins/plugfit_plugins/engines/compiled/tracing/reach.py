"""Find what a user's function can reach: its closure, globals, helpers and objects.

That shows where a call could leave something behind, and whether the function could tell stand-ins
from numbers. Only the attributes that its code names are followed, so a method of a large
application leads to little of that application.
"""

import builtins
import collections
import functools
import gc
import itertools
import sys
import types
from collections.abc import Iterable, Set
from typing import Any

import numpy as np

from plugfit.cost import Terms, terms_of
from plugfit.inputs import FunctionModel, Symbolic, data_of

from . import bytecode
from .packages import package_of
from .row_arrays import RowArray

CONTAINERS = (dict, list, set, collections.deque)
MISSING: Any = object()
CELL = vars(types.CellType)["cell_contents"]
_CACHE = type(functools.cache(abs))
_ATOMS = {int, float, complex, str, bytes, bool, type(None), range, slice, object}
_ATOMS |= {np.float64, np.int64, np.bool_, np.ufunc, type(np.sum)}
# These keep no argument. Their code is not read, but the functions that they hold are.
_LIBRARIES = {"numpy", "scipy", "pandas", "math", "cmath", "plugfit", "plugfit_plugins"}
_LIBRARIES |= {"operator", "_operator", "itertools", "attr", "attrs"}
# These parts of the standard library only hold things, for the user's code to work on.
_HOLDERS = {"builtins", "functools", "_functools", "collections", "types", "abc", "typing", "enum"}
_BLIND_BUILTINS = {"abs", "all", "any", "bool", "complex", "dict", "divmod", "enumerate", "float"}
_BLIND_BUILTINS |= {"int", "len", "list", "map", "max", "min", "pow", "range", "reversed", "round"}
_BLIND_BUILTINS |= {"slice", "sorted", "sum", "super", "tuple", "zip", "ValueError", "TypeError"}
# Python uses these without their being named.
_IMPLICIT = {"__call__", "__wrapped__", "__getattr__"}
_IMPLICIT |= {"__getitem__", "__setitem__", "__iter__", "__enter__", "__exit__", "__get__"}
_IMPLICIT |= {"__add__", "__radd__", "__sub__", "__mul__", "__rmul__", "__truediv__"}
_NEVER_TRACED = {"check", "notes", "doubts", "explain", "guess", "draw", "simulate", "data"}
_MOST_OBJECTS, _MOST_MEMBERS = 1000, 200  # beyond them the search would outlast a small fit


def users_code(terms: Terms) -> list[Any]:
    """What may hold the user's code: the objective with its model, the function and the ties."""
    holder: Any = terms.objective
    noise = getattr(data_of(holder), "sigma_formula", None)
    if vars(type(holder)).get("is_pure") and type(holder.model) is FunctionModel:
        holder = holder.model.function  # which saves a tenth of a small fit's time
    found = [holder] if terms.function is terms_of else [holder, terms.function]
    if callable(noise):
        found.append(noise)
    for tie in terms.parameters.tied.values():
        found.append(tie.function)
    return found


def slots_of(item: Any) -> tuple[Any, ...]:
    """The descriptors of an object's slots."""
    kind: Any = type(item)
    return _slots(kind)


@functools.lru_cache(maxsize=256)
def _slots(kind: Any) -> tuple[Any, ...]:
    bases = (vars(base) for base in kind.__mro__ if "__slots__" in vars(base))
    members = (member for base in bases for member in base.values())
    return tuple(member for member in members if type(member) is types.MemberDescriptorType)


def contents_of(container: Any) -> list[Any]:
    """The objects that a container holds; of a dict, its keys and then its values."""
    if isinstance(container, dict | types.MappingProxyType):
        return [*container, *container.values()]
    return container.ravel().tolist() if isinstance(container, np.ndarray) else list(container)


def slot_value(slot: Any, owner: Any) -> Any:
    """What a slot or a closure's cell holds, or MISSING."""
    try:
        return slot.__get__(owner)
    except (AttributeError, ValueError):  # an empty slot, or an empty cell
        return MISSING


class Reach:
    """All that can be reached from some roots.

    Attributes:
        containers: dicts, lists, sets and arrays of objects; also instances' attribute dicts.
        slots: pairs of a descriptor and its object, such as the cell of a closure.
        namespaces: pairs of a module's dict or a class, and the names that are used in it.
        is_blind: the code cannot tell stand-ins from numbers, by type or by catching exceptions.
        tables: pandas' frames and series.
        caches: the functions under `functools.lru_cache`.
        rebinds: the code assigns to a global, or to a variable of a closure.
        has_unknown_code: some of it was not read, or there was too much to search.

    The search does not enter `without`. If `thorough`, it follows every attribute of an object,
    and no code: that finds what the roots hold, and not what they can use.
    """

    def __init__(self, roots: Iterable[Any], without: Any = None, thorough: bool = False) -> None:
        self._is_thorough = thorough
        self.tables: list[Any] = []
        self.caches: list[Any] = []
        self.containers: list[Any] = []
        self.slots: list[tuple[Any, Any]] = []
        self.namespaces: list[tuple[Any, Iterable[str]]] = []
        self.is_blind, self.has_unknown_code, self.has_stand_ins = True, False, False
        self.rebinds = self._assigns = self._mutates = False
        self._has_containers = self._has_arrays = False
        self._names, self._library_names = set(_IMPLICIT), set[str]()
        self._unnamed: dict[str, list[Any]] = {}  # attributes that no code has named so far
        self._pending, seen = list(roots), {id(without)}
        for item in self._pending:
            if type(item) not in _ATOMS and item is not np and id(item) not in seen:
                seen.add(id(item))
                self._visit(item)
                if len(seen) > _MOST_OBJECTS:
                    self._meet_unknown_code()
                    break

    @property
    def may_keep(self) -> bool:
        """Whether a call could store an argument anywhere."""
        return self._assigns or self._has_containers

    @property
    def tables_at_risk(self) -> list[Any]:
        """Those that the code may assign to."""
        return self.tables if self._mutates else []

    @property
    def may_write(self) -> bool:
        """Whether the code seems to change something that outlasts a call."""
        return self._assigns or (self._mutates and (self._has_containers or self._has_arrays))

    @property
    def is_pure(self) -> bool:
        """Whether it can be called with anything, on any thread, and no one be the wiser."""
        return self.is_blind and not self.may_write

    def uses_any(self, names: Set[str]) -> bool:
        """Whether the code spells out one of these, or reaches a library's function so named."""
        return not (self._names.isdisjoint(names) and self._library_names.isdisjoint(names))

    def _meet_unknown_code(self) -> None:
        self.is_blind, self._assigns, self.has_unknown_code = False, True, True

    def _visit(self, item: Any) -> None:
        kind = type(item)
        if kind is types.FunctionType:
            self._function(item)
        elif issubclass(kind, types.ModuleType | type):
            if not self._is_thorough:
                self._namespace(item)
        elif issubclass(kind, Symbolic | RowArray):
            self.has_stand_ins = True
        elif issubclass(kind, np.ndarray):
            self._has_arrays = True
            if item.dtype == object:
                self._has_containers = True
                self.containers.append(item)
                self._members(item.ravel().tolist())
        elif package_of(kind) in _LIBRARIES:
            self._library_object(item)
        else:
            self._object(item)

    def _function(self, function: Any) -> None:
        cells = function.__closure__ or ()
        package = package_of(function)
        if package in _LIBRARIES:
            self._library_names.add(function.__name__)
            if cells:
                self._callables(slot_value(CELL, cell) for cell in cells)
            return
        for cell in cells:
            self._slot(CELL, cell)
        self._pending += function.__defaults__ or ()
        self._pending += (function.__kwdefaults__ or {}).values()
        self._attributes(function.__dict__)
        if package in sys.stdlib_module_names:
            self._meet_unknown_code()
        elif not self._is_thorough:
            self._code(bytecode.read(function.__code__), function.__globals__)

    def _code(self, code: bytecode.Reading, namespace: dict[str, Any]) -> None:
        self.is_blind &= not code.inspects
        self._assigns |= code.assigns
        self.rebinds |= code.rebinds
        self._mutates |= code.mutates
        self.namespaces.append((namespace, code.globals))
        for name in code.globals:
            if name in namespace:
                self._pending.append(namespace[name])
            elif hasattr(builtins, name) and name not in _BLIND_BUILTINS:
                self.is_blind = False
                self._assigns |= name in ("setattr", "print", "open", "next", "globals", "vars")
        self._pending += map(sys.modules.get, code.imports)
        self._follow(code.names | {"__setattr__"} if code.assigns else code.names)

    def _follow(self, names: Set[str]) -> None:
        self._names |= names
        for name in self._unnamed.keys() & names if self._unnamed else ():
            self._pending += self._unnamed.pop(name)

    def _namespace(self, owner: Any) -> None:
        """A module or a class."""
        package = package_of(owner)
        if package in _LIBRARIES or package in _HOLDERS:
            self.is_blind &= "random" not in getattr(owner, "__name__", "")
        elif package in sys.stdlib_module_names:
            self._meet_unknown_code()
        elif isinstance(owner, type):
            self.namespaces.append((owner, self._names))
            self._named(vars(owner))
            self._pending += owner.__bases__
        else:
            self.namespaces.append((vars(owner), self._names))
            self._named(vars(owner))

    def _object(self, item: Any) -> None:
        kind: Any = type(item)
        if isinstance(item, CONTAINERS):
            self._has_containers = True
            self.containers.append(item)
        if isinstance(item, (*CONTAINERS, tuple, frozenset)):
            self._members(item.values() if isinstance(item, dict) else item)
        elif kind is types.BuiltinFunctionType:
            self._assigns |= isinstance(item.__self__, CONTAINERS)  # such as a list's `append`
            self.is_blind &= item.__self__ is not builtins or item.__name__ in _BLIND_BUILTINS
            self._pending.append(item.__self__)
        elif package_of(kind) in sys.stdlib_module_names:
            # No code of its own will be read, to say which of its attributes matter.
            self._members(gc.get_referents(item))
        elif callable(item) and not hasattr(kind.__call__, "__code__"):
            self._meet_unknown_code()  # it is compiled
        if hasattr(kind, "terms") or hasattr(kind, "parameters"):
            # plugfit's own code, which is not read, calls the members of an objective or a model.
            self._follow({name for name in dir(kind) if not name.startswith("__")} - _NEVER_TRACED)
            self._library_object(item)
        if kind is _CACHE:
            self.caches.append(item)
        self._pending.append(kind)
        self._attributes(getattr(item, "__dict__", None))
        for slot in slots_of(item):
            self._slot(slot, item)

    def _library_object(self, item: Any) -> None:
        kind: Any = type(item)
        self.is_blind &= "random" not in kind.__module__
        if hasattr(kind, "_update_inplace"):
            self.tables.append(item)
        self._callables(getattr(item, "__dict__", {}).values())
        self._callables(item if isinstance(item, tuple) else ())
        self._callables(slot_value(slot, item) for slot in slots_of(item))

    def _callables(self, items: Iterable[Any]) -> None:
        """Of what a library holds, the functions, models and objectives may be the user's."""
        for item in items:
            if isinstance(item, tuple):
                self._callables(item[:_MOST_MEMBERS])
            elif callable(item) or hasattr(type(item), "terms"):
                self._pending.append(item)

    def _members(self, members: Any) -> None:
        if len(members) > _MOST_MEMBERS and not _ATOMS.issuperset(map(type, members)):
            self._meet_unknown_code()
        self._pending += itertools.islice(members, None if self._is_thorough else _MOST_MEMBERS)

    def _slot(self, slot: Any, owner: Any) -> None:
        self.slots.append((slot, owner))
        self._pending.append(slot_value(slot, owner))

    def _attributes(self, attributes: Any) -> None:
        if type(attributes) is dict:
            self.containers.append(attributes)
            if attributes:
                self._named(attributes)

    def _named(self, attributes: Any) -> None:
        for name, value in list(attributes.items()):
            if name in self._names or self._is_thorough:
                self._pending.append(value)
            elif type(value) not in _ATOMS:
                self._unnamed.setdefault(name, []).append(value)
