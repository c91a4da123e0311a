"""Find all that a kernel is compiled from, so that its cache goes stale when any of it changes."""

import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

# numba's cache already knows its own version, and none of the others is compiled into a kernel.
_LIBRARIES = {"numba", "llvmlite", "numpy", "scipy", *sys.stdlib_module_names}
_CONSTANTS = (int, float, str, range, np.dtype)


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _read_by(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    """The globals that it names, also in other modules, and the variables of its closure."""
    names, scope = dict.fromkeys(_names_in(function.__code__)), function.__globals__
    modules = [scope[name] for name in names if isinstance(scope.get(name), types.ModuleType)]
    for namespace in scope, *map(vars, modules):
        yield from ((name, namespace[name]) for name in names if name in namespace)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        yield name, cell.cell_contents


def sources_of(kernel: Callable[..., Any]) -> tuple[set[str], set[str]]:
    """The files of the functions and classes that it reaches, and its constants as text."""
    files, constants, seen = set(), set(), set()
    pending: list[tuple[str, Any]] = [("", kernel)]
    for name, item in pending:
        if isinstance(item, _CONSTANTS):
            constants.add(f"{name}={item!r}")
        elif isinstance(item, tuple | dict):
            members = item.items() if isinstance(item, dict) else enumerate(item)
            pending += [(f"{name}[{key}]", member) for key, member in members]
        elif callable(item):
            # numba keeps the source of a helper as py_func, and of an intrinsic as _defn.
            item = getattr(item, "py_func", None) or getattr(item, "_defn", item)
            is_code = isinstance(item, types.FunctionType | type)
            if not is_code or item in seen or str(item.__module__).split(".")[0] in _LIBRARIES:
                continue
            seen.add(item)
            if isinstance(item, type):
                pending += [pair for pair in vars(item).items() if callable(pair[1])]
            elif not item.__code__.co_filename.startswith("<"):  # as a NamedTuple's `__new__` does
                files.add(item.__code__.co_filename)
                pending += _read_by(item)
    return files, constants
