"""Skip tracing when a repeat of an earlier fit must record the same thing.

Tracing is a third of a small fit. It is skipped only if the model can be seen to read nothing that
has changed, and the earlier trace never looked at the data's values. The plain call at the
solution checks the outcome all the same.
"""

import builtins
import opcode
import types
import weakref
from typing import Any, NamedTuple

import numpy as np

from plugfit.cost import Terms
from plugfit.inputs import FunctionModel, ModelCapabilities, options_of, read_capabilities
from plugfit.kernels import Floats

from .evaluator import Compiled
from .tracing.recorder import Recorder

_IMMUTABLE = (int, float, complex, str, bool, type(None), np.float64, np.ufunc, type(np.sum))
_PURE_MODULES = ("numpy", "scipy.special", "scipy.constants", "math")
_IMPURE_NAMES = {"random", "globals", "eval", "exec", "getattr", "hasattr", "vars", "next"}
_IMPURE_NAMES |= {"__import__", "input", "open", "load", "loadtxt", "genfromtxt", "fromfile"}
_IMPORT = opcode.opmap["IMPORT_NAME"]
_MOST_KEPT = 64


class _Memo:
    """The tapes made for one model, valid while the names that it reads hold the same objects."""

    def __init__(self) -> None:
        self.is_read, self.is_pure = False, True
        self.lookups: list[tuple[dict[str, Any], str, Any]] = []
        self.members: list[tuple[Any, str, Any]] = []
        self.tapes: dict[Any, _Tape] = {}

    def watch(self, function: Any, seen: set[Any], is_root: bool = False) -> None:
        seen.add(function)
        holder = weakref.proxy(function) if is_root else function  # the root is the memo's weak key
        self.members += [(holder, a, getattr(function, a)) for a in ("__code__", "__defaults__")]
        self.is_pure &= not function.__kwdefaults__ and not function.__dict__
        codes, found = [function.__code__], list(function.__defaults__ or ())
        for code in codes:
            codes += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]
            self.is_pure &= _IMPURE_NAMES.isdisjoint(code.co_names)
            self.is_pure &= _IMPORT not in code.co_code[::2]
            for name in code.co_names:
                if name in function.__globals__ or hasattr(builtins, name):  # it may get shadowed
                    found.append(value := function.__globals__.get(name))
                    self.lookups.append((function.__globals__, name, value))
        for cell in function.__closure__ or ():
            found.append(value := cell.cell_contents)
            self.members.append((cell, "cell_contents", value))
        for value in found:
            if type(value) is types.FunctionType and not str(value.__module__).startswith("numpy"):
                if value not in seen:
                    self.watch(value, seen)
            elif type(value) is types.ModuleType:
                self.is_pure &= value.__name__ in _PURE_MODULES
            else:
                members = value if type(value) is tuple else (value,)
                self.is_pure &= all(type(member) in _IMMUTABLE for member in members)

    def is_current(self) -> bool:
        for namespace, name, value in self.lookups:
            if namespace.get(name) is not value:
                return False
        for holder, name, value in self.members:
            if getattr(holder, name) is not value:
                return False
        return True


_by_function: weakref.WeakKeyDictionary[Any, _Memo] = weakref.WeakKeyDictionary()
_declared_pure = _Memo()


def _memo_for(model: Any) -> tuple[_Memo | None, Any]:
    """Where the model's tapes are kept, if anywhere, and what tells it from others kept there."""
    if type(model) is not FunctionModel:
        identity = read_capabilities(model, ModelCapabilities).identity
        return (None, None) if identity == () else (_declared_pure, identity)
    if type(function := model.function) is not types.FunctionType:
        return None, None
    memo = _by_function.get(function)
    if memo is None or not memo.is_current():
        _by_function[function] = _Memo()  # a function that is fitted once is not worth reading
        return None, None
    if not memo.is_read:
        try:
            memo.watch(function, set(), is_root=True)
        except ValueError:  # an empty closure cell
            memo.is_pure = False
        if not memo.is_pure:
            memo.lookups, memo.members = [], []
        memo.is_read = True
    return memo if memo.is_pure else None, None


class _Tape(NamedTuple):
    """A trace without its data: the compiled engine's `Template`."""

    evaluator: Compiled
    order: list[int]  # of its inputs among the arrays of `Data.layout`
    memo: _Memo

    def with_data(self, arrays: list[Floats]) -> Compiled | None:
        return self.evaluator.rebound(arrays, self.order) if self.memo.is_current() else None


class CachedTrace:
    """Looks up, and stores, the trace for one objective and layout of parameters."""

    __slots__ = ("_arrays", "_key", "_memo", "evaluator")

    def __init__(self, terms: Terms) -> None:
        self.evaluator: Compiled | None = None
        self._memo: _Memo | None = None
        objective: Any = terms.objective
        parameters, names = terms.parameters, terms.names
        ties = [(name, tie.source) for name, tie in parameters.tied.items()]
        if (ties and terms.label) or not all(type(source) is str for _, source in ties):
            return
        if not type(objective).__dict__.get("is_pure"):
            return
        memo, identity = _memo_for(objective.model)
        if memo is None:
            return
        self._arrays, layout = objective.data.layout()
        roles: tuple[Any, ...] = parameters.names
        if not parameters.is_plain:
            roles = (roles, *parameters.fixed.items(), *ties, *(names or {}).items())
        elif names is not None:  # the data sets of a joint fit then share one trace
            roles = tuple((own, roles.index(name)) for own, name in names.items())
        options = tuple(options_of(objective).values())
        self._key = (
            type(objective),
            terms.function,
            terms.squared,
            options,
            identity,
            layout,
            roles,
        )
        try:
            tape = memo.tapes.get(self._key)
        except TypeError:  # an option that is a list or an array
            return
        self._memo = memo
        if tape is not None:
            self.evaluator = tape.evaluator.rebound(self._arrays, tape.order)
            self.evaluator.reused = tape

    def keep(self, recorder: Recorder, evaluator: Compiled) -> None:
        """Store a new trace, unless it depends on the values of the data."""
        if self._memo is None or recorder.has_looked or type(evaluator) is not Compiled:
            return
        places = {id(array): place for place, array in enumerate(self._arrays)}
        order = [places.get(id(recorder.arrays[index]), -1) for index in evaluator.program.inputs]
        if -1 not in order:
            if len(self._memo.tapes) >= _MOST_KEPT:
                self._memo.tapes.clear()
            without_data = evaluator.rebound([np.zeros(0)], [0] * len(order))
            self._memo.tapes[self._key] = _Tape(without_data, order, self._memo)
