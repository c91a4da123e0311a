"""From an objective's terms to a compiled evaluator."""

from typing import Any

import attrs
import numpy as np

from plugfit.cost import Terms, terms_of
from plugfit.inputs import FunctionModel, data_of, offers, rebuilt
from plugfit.kernels import Floats

from .arrays.evaluator import ArrayEvaluator
from .codegen.program import Structure
from .evaluator import CompiledEvaluator, Translation
from .nodes import MATVEC
from .trace_cache import CachedTrace
from .tracing.complex import TracedComplex
from .tracing.data import traced_data
from .tracing.recorder import Recorder
from .tracing.snapshot import Snapshot
from .untraceable import Untraceable
from .whitened import WhitenedEvaluator


def users_code(terms: Terms) -> list[Any]:
    """What may hold the user's code: the objective with its model, the function and the ties."""
    holder: Any = terms.objective
    if vars(type(holder)).get("is_pure") and type(holder.model) is FunctionModel:
        holder = holder.model.function  # which saves a tenth of a small fit's time
    found = [holder] if terms.function is terms_of else [holder, terms.function]
    for tie in terms.parameters.tied.values():
        found.append(tie.function)
    return found


def traced(terms: Terms) -> Translation:
    """Raises `Untraceable`, or whatever the function raises when it is given stand-ins."""
    cached = CachedTrace(terms)
    if cached.evaluator:
        return cached.evaluator
    recorder, k = Recorder(), len(terms.parameters.names)
    objective, data = terms.objective, data_of(terms.objective)
    with Snapshot(*users_code(terms)) as snapshot:
        values = terms.values(recorder.parameters(k), _varying(terms, recorder))
        if data is not None and (terms.batch or attrs.has(type(objective))):
            objective = rebuilt(objective, traced_data(data, recorder, terms.batch))
        recorded = terms.function(objective, values)
    if snapshot.kept_stand_ins and terms.has_many_sets:  # whose chunks would share that state
        raise Untraceable("it keeps what it computes")
    if (weights := terms.batch.get("weights")) is not None:
        recorded = terms.weighted(recorder.operand(recorded), recorder.load(weights[0], weights))
    evaluator = compile_terms(recorder, recorded, k, terms.squared)
    cached.keep(recorder, evaluator)
    return evaluator


def compile_terms(recorder: Recorder, terms: Any, k: int, squared: bool) -> Translation:
    """An evaluator for what a function of k parameters returned when called with stand-ins."""
    terms = recorder.operand(terms)
    parts = (terms.real, terms.imag) if type(terms) is TracedComplex else (terms.gathered(),)
    outputs, size, matrix = [part.node for part in parts], parts[0].size, None
    if squared and all(recorder.nodes[node][0] is MATVEC for node in outputs):
        outputs, matrix = _before_product(recorder, outputs)
        if matrix.shape[0] != (size := matrix.shape[1]):
            raise Untraceable("it ends in a product with a matrix that is not square")
    if recorder.stacks:
        outputs = [recorder.without_stacks(node) for node in outputs]
    domain = recorder.domain(size)
    nodes, varying = tuple(recorder.nodes), tuple(recorder.batches)
    structure = Structure(nodes, tuple(outputs), domain, k, squared, matrix is not None, varying)
    if recorder.linear_maps:
        return ArrayEvaluator(structure, recorder, matrix)
    if matrix is None:
        return CompiledEvaluator(structure, recorder, size)
    return WhitenedEvaluator(structure, recorder, matrix)


def _before_product(recorder: Recorder, products: list[int]) -> tuple[list[int], Floats]:
    """The vectors of some MATVEC nodes, and the matrix that they share."""
    _, vectors, matrices = zip(*(recorder.nodes[node] for node in products), strict=True)
    _, number = recorder.nodes[matrices[0]]
    return list(vectors), recorder.arrays[number]


def _varying(terms: Terms, recorder: Recorder) -> dict[str, Any]:
    """Only whole columns can vary between data sets, so each such fixed value becomes one."""
    if not (varying := terms.parameters.varying):
        return {}
    data = data_of(terms.objective)
    if terms.parameters.tied or data is None or data.y is None or offers(terms.objective).penalty:
        raise Untraceable("a fixed value that varies is used outside the rows")
    columns = {n: np.repeat(v, len(data)).reshape(-1, *data.shape) for n, v in varying.items()}
    return {name: recorder.load(column[0], column) for name, column in columns.items()}
