"""Skip tracing when a repeat of an earlier fit must record the same thing.

Tracing is a third of a small fit, or most of it where it takes a copy of the code. It is skipped
only if the model can be seen to read nothing that has changed, and any data whose values steered
the earlier trace are the same. The plain call at the solution checks the outcome all the same.
"""

import functools
import operator
import types
import weakref
from collections.abc import Callable, Hashable, Iterable, MutableMapping
from typing import Any, NamedTuple

import attrs
import numpy as np

from plugfit import Model
from plugfit.cost import Terms
from plugfit.inputs import FunctionModel, ModelCapabilities, named_predictors
from plugfit.kernels import Floats
from plugfit.registry import plugins

from .evaluator import CompiledEvaluator, Translation
from .tracing.dependencies import ArrayCopy, Dependencies, parts_of
from .tracing.recorder import Recorder
from .untraceable import Untraceable

_MOST_KEPT = 64  # traces of one model
_MOST_TWINS = 8  # kinds of function that are made anew for each fit
_WORTH_COMPILING = 300  # rows; with fewer, a repeat's time is not in its tapes
_MOST_BYTES = 2**26  # in the arrays that they hold


class _Trace(NamedTuple):
    """A trace without its data.

    Attributes:
        outcome: its evaluator, or the cause of its refusal.
        links: for each of its inputs that is one of the arrays of `Data.layout`, the two places.
            The others the model has brought, or computed from the data.
        seen: the places among the data's arrays of those that it holds only for, with their values.
    """

    outcome: CompiledEvaluator | str
    links: list[tuple[int, int]]
    seen: list[tuple[int, ArrayCopy]]

    def holds_for(self, arrays: list[Floats]) -> bool:
        """Whether a trace on these data would be the same."""
        for place, copy in self.seen:
            if not copy.equals(arrays[place]):
                return False
        return True

    def bound(self, arrays: list[Floats]) -> CompiledEvaluator:
        """Raises `Untraceable` if it was refused."""
        if isinstance(self.outcome, str):
            raise Untraceable(self.outcome)
        return self.outcome.rebound([(own, arrays[place]) for own, place in self.links])


class _Template(NamedTuple):
    """The compiled engine's `Template`."""

    trace: _Trace
    dependencies: Dependencies

    def with_data(self, arrays: list[Floats]) -> CompiledEvaluator | None:
        """None if the function may have changed."""
        if not (self.dependencies.are_unchanged() and self.trace.holds_for(arrays)):
            return None
        evaluator = self.trace.bound(arrays)
        if evaluator.count >= _WORTH_COMPILING:
            evaluator.program.thresholds.note_new_job()
        return evaluator


class _Shelf:
    """Traces by their key, and the bytes in their arrays."""

    def __init__(self) -> None:
        self.traces: dict[tuple[object, ...], _Trace] = {}
        self.bytes = 0


class _ModelTraces(NamedTuple):
    """The traces of one model, which hold while its dependencies are unchanged."""

    dependencies: Dependencies
    shelf: _Shelf

    @classmethod
    def empty(cls) -> "_ModelTraces":
        return cls(Dependencies(), _Shelf())


_by_function: weakref.WeakKeyDictionary[object, _ModelTraces] = weakref.WeakKeyDictionary()
# Objects may have no hash, so for methods and the like: by the object's id, and then by function.
_by_object: dict[int, dict[object, _ModelTraces]] = {}
# For the latest functions, by their code: the ids of their parts; and their traces, once a second
# function has been made of those. Until then nothing is kept alive.
_by_code: dict[types.CodeType, tuple[list[int], _ModelTraces | None]] = {}
_of_declared_models = _ModelTraces.empty()  # those that give an `identity`, as formulas do


def _table_for(function: Any) -> tuple[MutableMapping[object, _ModelTraces], object]:
    """Where a function's traces are kept for as long as it lives, and under which key."""
    if type(function) is types.FunctionType:
        return _by_function, function
    is_method = type(function) is types.MethodType
    owner, key = (function.__self__, function.__func__) if is_method else (function, None)
    if id(owner) not in _by_object:
        try:
            weakref.finalize(owner, _by_object.pop, id(owner), None)
        except TypeError:  # it takes no weak reference
            return {}, key
        if len(_by_object) >= _MOST_KEPT:  # one that refers to itself is kept alive by its traces
            _by_object.clear()
    return _by_object.setdefault(id(owner), {}), key


def _of_twin(function: types.FunctionType) -> _ModelTraces | None:
    """Those of an earlier function that seems to be the same, as a lambda in a loop is."""
    ids = [id(part) for part in parts_of(function)]
    earlier, kept = _by_code.pop(function.__code__, ([], None))
    if ids != earlier:
        kept = None
    elif kept is None:
        kept = _ModelTraces.empty()
    else:
        kept = kept._replace(dependencies=kept.dependencies.for_twin(function))
    _by_code[function.__code__] = ids, kept
    for oldest in list(_by_code)[:-_MOST_TWINS]:
        _by_code.pop(oldest, None)
    return kept


def _traces_of(model: Model) -> tuple[_ModelTraces | None, Hashable]:
    """Where the model's traces are kept, if anywhere, and what tells it from others kept there."""
    if type(model) is not FunctionModel:
        identity = ModelCapabilities(model).identity
        return (None, None) if identity == () else (_of_declared_models, identity)
    function: Any = model.function
    table, key = _table_for(function)
    is_plain = type(function) is types.FunctionType
    kept = table.get(key)
    if kept is None and is_plain and (kept := _of_twin(function)):
        table[key] = kept
    if kept is None or not kept.dependencies.are_unchanged():
        table[key] = _ModelTraces.empty()  # one that is fitted once is not worth reading
        if kept and is_plain:
            _by_code.pop(function.__code__, None)
        return None, None
    if not kept.dependencies.are_read:
        kept.dependencies.read(model.function)
    return kept if kept.dependencies.are_complete else None, None


def _roles(terms: Terms, ties: list[tuple[str, Any]]) -> Hashable:
    """How the model's parameters follow from the free ones."""
    parameters, names = terms.parameters, terms.names
    if not parameters.is_plain:
        return (parameters.names, *parameters.fixed.items(), *ties, *(names or {}).items())
    if names is None:
        return parameters.names
    # By place and not by name, so that the data sets of a joint fit share one trace.
    return tuple((own, parameters.names.index(name)) for own, name in names.items())


@functools.cache
def _option_reader(cls: type) -> Callable[[Any], Any]:
    """Gives the values of `options_of`, in a fraction of its time."""
    options = [field.name for field in attrs.fields(cls) if field.init][2:]  # after model and data
    return operator.attrgetter("kind", *options)


def _can_be_rebound(column: object) -> bool:
    return type(column) is np.ndarray and column.dtype == float and column.flags.c_contiguous


class CachedTrace:
    """Looks up, and stores, the trace for one objective and layout of parameters.

    `evaluator` is an earlier trace on these data, or None. Raises `Untraceable` if the earlier one
    was refused.
    """

    __slots__ = ("_arrays", "_data", "_kept", "_key", "evaluator")

    def __init__(self, terms: Terms) -> None:
        self.evaluator: CompiledEvaluator | None = None
        self._kept: _ModelTraces | None = None
        objective: Any = terms.objective
        cls: Any = type(objective)
        tied = terms.parameters.tied
        ties = [(name, tie.source) for name, tie in tied.items()] if tied else []
        if ties and (terms.label or not all(type(source) is str for _, source in ties)):
            return
        if not cls.__dict__.get("is_pure") or terms.parameters.varying:
            return
        kept, identity = _traces_of(objective.model)
        if kept is None:
            return
        self._arrays, layout = objective.data.layout()
        if object in map(type, layout):  # no other data will have this one
            return
        self._data = objective.data
        if batch := terms.batch:
            if not all(map(_can_be_rebound, batch.values())):
                return
            self._arrays = [*self._arrays, *batch.values()]
            layout += tuple((name, column.shape[1:]) for name, column in batch.items())
        options = _option_reader(cls)(objective)
        computation = (cls, terms.function, terms.squared, options, plugins.changes)
        self._key = (computation, identity, layout, _roles(terms, ties))
        try:
            trace = kept.shelf.traces.get(self._key)
        except TypeError:  # an option that is a list or an array
            return
        self._kept = kept
        if trace is not None and trace.holds_for(self._arrays):
            self.evaluator = trace.bound(self._arrays)
            self.evaluator.reused = _Template(trace, kept.dependencies)
            self.evaluator.program.thresholds.note_new_job()
            self.evaluator.data_sets = max(map(len, batch.values())) if batch else 1

    def keep(self, recorder: Recorder, evaluator: Translation) -> None:
        """Store a new trace."""
        if self._kept is None or not isinstance(evaluator, CompiledEvaluator):
            return
        if evaluator.program.structure.is_reverse:  # it has tables that this recorder lacks
            return
        places = {id(array): place for place, array in enumerate(self._arrays)}
        numbers = evaluator.program.inputs
        inputs = [places.get(id(recorder.batches.get(i, recorder.arrays[i]))) for i in numbers]
        if any(p is None and i in recorder.batches for p, i in zip(inputs, numbers, strict=True)):
            return
        links = [(own, place) for own, place in enumerate(inputs) if place is not None]
        seen = {places.get(id(recorder.arrays[number])) for number in recorder.looked_at}
        if None in inputs or recorder.has_looked:
            seen |= self._shaping()
        without_data = evaluator.rebound((own, np.zeros(0)) for own, _ in links)
        self._store(without_data, links, [place for place in seen if place is not None])

    def _shaping(self) -> set[int]:
        """The places of the arrays that a trace's own may have been computed from unseen."""
        shaping = {*map(id, named_predictors(self._data.x).values()), id(self._data.cholesky)}
        return {place for place, array in enumerate(self._arrays) if id(array) in shaping}

    def keep_refusal(self, cause: str) -> None:
        """Store that the trace failed, which can take longer than the fit that follows."""
        if self._kept is not None:
            self._store(cause, [], self._shaping())

    def _store(
        self, outcome: CompiledEvaluator | str, links: list[tuple[int, int]], seen: Iterable[int]
    ) -> None:
        assert self._kept is not None
        kept = self._kept.shelf
        looked = {place: self._arrays[place] for place in seen}
        own = [] if isinstance(outcome, str) else outcome.arrays
        size = sum(array.nbytes for array in (*own, *looked.values()))
        if len(kept.traces) >= _MOST_KEPT or kept.bytes + size > _MOST_BYTES:
            kept.traces, kept.bytes = {}, 0
        if size <= _MOST_BYTES:
            copies = [(place, ArrayCopy(array)) for place, array in looked.items()]
            kept.traces[self._key] = _Trace(outcome, links, copies)
            kept.bytes += size
