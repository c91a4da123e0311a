"""From an objective's terms to a compiled evaluator."""

import functools
from collections.abc import Callable
from types import CodeType
from typing import Any

import attrs
import numpy as np

from plugfit.cost import Terms
from plugfit.inputs import data_of, offers, rebuilt
from plugfit.kernels import Floats

from .arrays.evaluator import ArrayEvaluator
from .causes import cause_of
from .codegen.program import Structure
from .evaluator import CompiledEvaluator, Translation
from .nodes import LINEAR, read_by
from .reverse import ReverseEvaluator
from .solvers.evaluator import SolverEvaluator, solvers_in
from .staircases import slopes_hold
from .trace_cache import CachedTrace
from .tracing import handlers
from .tracing.complex import TracedComplex
from .tracing.copying import with_ties
from .tracing.data import traced_data
from .tracing.exploring import Exploring, HasEffects
from .tracing.flow import Cautious
from .tracing.packages import SOLVERS
from .tracing.reach import Reach, users_code
from .tracing.recorder import Recorder
from .tracing.snapshot import Snapshot
from .tracing.substitution import substituting
from .untraceable import RowsTooCostly, Untraceable

_LEAST_FOR_REVERSE_MODE = 6  # parameters. With fewer, differences take less time than tracing


def traced(terms: Terms) -> Translation:
    """Raises `Untraceable`, with the cause and its place in the user's code."""
    evaluator = _cached_or_new(terms)
    evaluator.prepare(terms)
    return evaluator


def _cached_or_new(terms: Terms) -> Translation:
    cached = CachedTrace(terms)
    if cached.evaluator:
        return cached.evaluator
    try:
        recorder, evaluator = _by_the_first_way_that_works(terms)
    except Exception as error:  # if it is the function's own fault, a plain call shows it
        cause = cause_of(error)
    else:
        cached.keep(recorder, evaluator)
        return evaluator
    cached.keep_refusal(cause)
    raise Untraceable(cause)


def _by_the_first_way_that_works(terms: Terms) -> tuple[Recorder, Translation]:
    """The function itself, which is quickest; then a copy of it that can meet more; and if that
    had a loop whose rows depend on each other, the copy again with the loop unrolled."""
    handlers.load("numpy")
    recorder = Recorder()
    recorder.flow = Cautious()
    try:
        recorded = _recorded(terms, recorder, lambda item: item)
    except Exception:
        return _by_a_copy(terms, unrolls=False, in_caller=set())
    return recorder, _compiled(terms, recorder, recorded)


def _by_a_copy(
    terms: Terms, unrolls: bool, in_caller: set[CodeType]
) -> tuple[Recorder, Translation]:
    recorder = Recorder()
    flow = Exploring(recorder, functools.partial(_at_start, terms), unrolls, in_caller)
    flow.note_lengths(getattr(data_of(terms.objective), "shape", ()))
    try:
        with substituting(recorder, flow) as substitute:
            recorded = _recorded(terms, recorder, substitute)
        return recorder, _compiled(terms, recorder, recorded)
    except HasEffects as helper:
        in_caller.add(helper.code)
    except Exception:
        if not flow.has_rows:
            raise
        unrolls = True
    return _by_a_copy(terms, unrolls, in_caller)


def _at_start(terms: Terms, array: Any) -> Floats:
    start = terms.parameters.start
    return compile_terms(array.recorder, array, len(start), True).terms(start[None])[0]


def _recorded(terms: Terms, recorder: Recorder, substitute: Callable[[Any], Any]) -> Any:
    """The terms, as a stand-in."""
    k, objective, data = len(terms.parameters.names), terms.objective, data_of(terms.objective)
    with Snapshot(*users_code(terms)) as snapshot:
        if not recorder.flow.explores and snapshot.reach.uses_any(SOLVERS):
            raise Untraceable("it calls a solver, which only a copy of its code can meet")
        vector, varying = recorder.parameters(k), _varying(terms, recorder)
        values = with_ties(terms, substitute).values(vector, varying)
        if data is not None and (terms.batch or attrs.has(type(objective))):
            objective = rebuilt(objective, traced_data(data, recorder, terms.batch))
        recorded = recorder.operand(substitute(terms.function)(substitute(objective), values))
        recorder.flow.finish()
    if recorder.has_transforms and not (recorder.flow.explores or snapshot.reach.is_blind):
        raise Untraceable("it may catch an exception, which a copy of its code will show")
    if snapshot.kept_stand_ins and terms.has_many_sets:  # whose chunks would share that state
        raise Untraceable("it keeps what it computes")
    if (weights := terms.batch.get("weights")) is not None:
        recorded = terms.weighted(recorded, recorder.load(weights[0], weights))
    return recorded


def _compiled(terms: Terms, recorder: Recorder, recorded: Any) -> Translation:
    evaluator = compile_terms(recorder, recorded, len(terms.parameters.names), terms.squared)
    if recorder.has_rounded and not slopes_hold(evaluator, terms.parameters.start):
        raise Untraceable("it rounds a parameter, and so moves in steps that have no slope")
    if isinstance(evaluator, SolverEvaluator):
        evaluator.is_blind = Reach(users_code(terms)).is_blind
    if recorder.flow.is_approximate:
        evaluator.is_local, evaluator.is_analytic = True, False  # every fit of a batch is checked
    return evaluator


def compile_terms(recorder: Recorder, terms: Any, k: int, squared: bool) -> Translation:
    """An evaluator for what a function of k parameters returned when called with stand-ins."""
    terms = recorder.operand(terms)
    parts = (terms.real, terms.imag) if type(terms) is TracedComplex else (terms.gathered(),)
    outputs, size = [part.node for part in parts], parts[0].size
    if recorder.stacks:
        outputs = [recorder.without_stacks(node) for node in outputs]
    domain = recorder.domain(size)
    sizes = tuple(recorder.sizes) if recorder.has_transforms else ()
    nodes, varying = tuple(recorder.nodes), tuple(recorder.batches)
    structure = Structure(nodes, tuple(outputs), domain, k, squared, varying, sizes)
    has_solvers = recorder.has_transforms and solvers_in(structure)
    try:
        if _reads_long_arrays(recorder, outputs):
            return ArrayEvaluator(structure, recorder, size)
        return (SolverEvaluator if has_solvers else CompiledEvaluator)(structure, recorder, size)
    except RowsTooCostly:
        # A least-squares fit needs the derivatives of each row.
        if squared or has_solvers or k < _LEAST_FOR_REVERSE_MODE:
            raise
    return ReverseEvaluator(structure, recorder, size)


def _reads_long_arrays(recorder: Recorder, outputs: list[int]) -> bool:
    """One that went only into an inner function has been taken apart."""
    nodes = recorder.nodes
    needed = read_by(nodes, outputs, whole=True) if recorder.linear_maps else ()
    return any(nodes[node][0] is LINEAR for node in needed)


def _varying(terms: Terms, recorder: Recorder) -> dict[str, Any]:
    """Only whole columns can vary between data sets, so each such fixed value becomes one."""
    if not (varying := terms.parameters.varying):
        return {}
    data = data_of(terms.objective)
    if terms.parameters.tied or data is None or data.y is None or offers(terms.objective).penalty:
        raise Untraceable("a fixed value that varies is used outside the rows")
    columns = {n: np.repeat(v, len(data)).reshape(-1, *data.shape) for n, v in varying.items()}
    return {name: recorder.load(column[0], column) for name, column in columns.items()}
