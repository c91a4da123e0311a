"""Skip tracing when a repeat of an earlier fit must record the same thing.

Tracing is a third of a small fit. It is skipped only if the model can be seen to read nothing that
has changed, and the earlier trace never looked at the data's values. The plain call at the
solution checks the outcome all the same.
"""

import functools
import operator
import types
import weakref
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import attrs
import numpy as np

from plugfit import Model
from plugfit.cost import Terms
from plugfit.inputs import FunctionModel, ModelCapabilities
from plugfit.kernels import Floats

from .evaluator import CompiledEvaluator, Translation
from .tracing.dependencies import Dependencies
from .tracing.recorder import Recorder

_MOST_KEPT = 64  # traces of one model


class _Trace(NamedTuple):
    """A trace without its data: the compiled engine's `Template`."""

    evaluator: CompiledEvaluator
    order: list[int]  # of its inputs among the arrays of `Data.layout`
    dependencies: Dependencies

    def with_data(self, arrays: list[Floats]) -> CompiledEvaluator | None:
        """None if the function may have changed."""
        if not self.dependencies.are_unchanged():
            return None
        return self.evaluator.rebound(arrays, self.order)


class _ModelTraces:
    """The traces of one model, which hold while its dependencies are unchanged."""

    def __init__(self) -> None:
        self.dependencies = Dependencies()
        self.traces: dict[tuple[object, ...], _Trace] = {}


_by_function: weakref.WeakKeyDictionary[object, _ModelTraces] = weakref.WeakKeyDictionary()
_of_declared_models = _ModelTraces()  # those that give an `identity`, as formulas do


def _traces_of(model: Model) -> tuple[_ModelTraces | None, Hashable]:
    """Where the model's traces are kept, if anywhere, and what tells it from others kept there."""
    if type(model) is not FunctionModel:
        identity = ModelCapabilities(model).identity
        return (None, None) if identity == () else (_of_declared_models, identity)
    if type(function := model.function) is not types.FunctionType:
        return None, None
    kept = _by_function.get(function)
    if kept is None or not kept.dependencies.are_unchanged():
        _by_function[function] = _ModelTraces()  # one that is fitted once is not worth reading
        return None, None
    if not kept.dependencies.are_read:
        kept.dependencies.read(function)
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

    `evaluator` is an earlier trace on these data, or None.
    """

    __slots__ = ("_arrays", "_kept", "_key", "evaluator")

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
        if batch := terms.batch:
            if not all(map(_can_be_rebound, batch.values())):
                return
            self._arrays = [*self._arrays, *batch.values()]
            layout += tuple((name, column.shape[1:]) for name, column in batch.items())
        options = _option_reader(cls)(objective)
        computation = (cls, terms.function, terms.squared, options)
        self._key = (computation, identity, layout, _roles(terms, ties))
        try:
            trace = kept.traces.get(self._key)
        except TypeError:  # an option that is a list or an array
            return
        self._kept = kept
        if trace is not None:
            self.evaluator = trace.evaluator.rebound(self._arrays, trace.order)
            self.evaluator.reused = trace
            self.evaluator.program.thresholds.note_new_job()
            self.evaluator.data_sets = max(map(len, batch.values())) if batch else 1

    def keep_refusal(self, cause: str) -> None:
        pass

    def keep(self, recorder: Recorder, evaluator: Translation) -> None:
        """Store a new trace, unless it depends on the values of the data."""
        if self._kept is None or recorder.has_looked or type(evaluator) is not CompiledEvaluator:
            return
        places = {id(array): place for place, array in enumerate(self._arrays)}
        inputs = [id(recorder.batches.get(i, recorder.arrays[i])) for i in evaluator.program.inputs]
        if places.keys() >= set(inputs):  # it reads no array of the model's own
            if len(self._kept.traces) >= _MOST_KEPT:
                self._kept.traces.clear()
            order = [places[array] for array in inputs]
            without_data = evaluator.rebound([np.zeros(0)], [0] * len(order))
            self._kept.traces[self._key] = _Trace(without_data, order, self._kept.dependencies)
