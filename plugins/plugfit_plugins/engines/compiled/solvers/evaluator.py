"""The evaluator for a recording that holds a solver.

Its values are right only to a tolerance, which it can tighten. Its first derivatives are exact. The
second would need a solution for every pair of parameters, so they are differences of the first.
"""

from collections.abc import Sequence

import numpy as np

from plugfit.cost import NO_BATCH, Tape, Template, Terms
from plugfit.kernels import Floats, Ints

from ....kit.evaluators import expansions_by_differences
from ...borne_out import are_borne_out
from ..codegen.program import Structure
from ..evaluator import CompiledEvaluator, extremes
from ..nodes import read_by
from ..tracing.recorder import Recorder
from .base import DEEP_TOLERANCE, LEAST_TOLERANCE, Solver
from .reference import reference_terms

_TO_ROUNDING = 1e-13  # the tolerance of a root or a matrix function
_TIGHTER = 0.04  # from one tolerance to the next
_NEGLIGIBLE = 1e-3  # of an error: what the solver's own may move a fit by
_SHORT_REACH = 0.1  # of an error, over which the cost is compared with a parabola
_LOGARITHMS = (np.log, np.log10, np.log2)
_DERIVATIVES_ERROR = 10  # times the tolerance


def solvers_in(structure: Structure) -> list[Solver]:
    """Those that its terms need."""
    nodes = structure.nodes
    needed = (nodes[node][0] for node in read_by(nodes, structure.outputs, whole=True))
    return [operation for operation in needed if isinstance(operation, Solver)]


def _takes_logarithm_of_solution(structure: Structure) -> bool:
    nodes = structure.nodes
    arguments = [node[-1] for node in nodes if node[0] in _LOGARITHMS]
    return any(isinstance(nodes[node][0], Solver) for node in read_by(nodes, arguments, whole=True))


class SolverEvaluator(CompiledEvaluator):
    """`is_blind` says that the model's code cannot tell stand-ins from numbers."""

    is_blind = False
    _latest: tuple[object, Floats] = None, np.zeros(0)

    def __init__(self, structure: Structure, recorder: Recorder, size: int) -> None:
        super().__init__(structure, recorder, size)
        self._tolerances = recorder.tolerances
        self._is_ambiguous = any(solver.is_ambiguous for solver in solvers_in(structure))
        if _takes_logarithm_of_solution(structure):  # which must then not dip below 0
            self._constants[self._tolerances] = np.minimum(
                self._constants[self._tolerances], DEEP_TOLERANCE
            )
        self._note_tolerance()

    def _note_tolerance(self) -> None:
        self.tolerance = max(self._constants[self._tolerances].tolist(), default=_TO_ROUNDING)
        self.precision = _DERIVATIVES_ERROR * self.tolerance

    def prepare(self, terms: Terms) -> None:
        self._limits, self._is_repeat = terms.parameters.limits, self.is_verified

    def template(self) -> Template | None:
        return None

    def reference(self, terms: Terms) -> Terms:
        return reference_terms(terms)

    def suspects(self, terms: Terms, points: Floats, sets: Ints) -> Sequence[int]:
        """One plain call takes longer than a whole fit. So a blind model is compared with it in
        its first fit only, unless SciPy might find another solution."""
        if not self.is_blind or self.is_local:
            return range(len(points))
        if self._is_ambiguous:
            return extremes(points).tolist()
        return [] if self._is_repeat else [0]

    def extremes_suffice(self, terms: Terms) -> bool:
        return False

    def tighten(self, points: Floats, sets: Ints, knows_scatter: bool) -> bool:
        if not self._tolerances or self.tolerance <= LEAST_TOLERANCE:
            return False
        chosen = extremes(points)
        points, sets = points[chosen], sets[chosen] if len(sets) else sets
        rough, constants = self._terms_once(points, sets), self._constants
        self._constants = tighter = constants.copy()  # others may share the array
        tighter[self._tolerances] = np.maximum(
            _TIGHTER * constants[self._tolerances], LEAST_TOLERANCE
        )
        gaps = self.terms(points, sets) - rough
        if self.squared:
            errors = 1.0 if knows_scatter else np.sqrt(np.mean(rough**2, axis=1))
            moves = np.sqrt(np.sum(gaps**2, axis=1)) / errors
        else:
            moves = np.sum(np.abs(gaps), axis=1)
        if is_needed := bool((moves > _NEGLIGIBLE).any()):
            self._note_tolerance()
        else:
            self._constants = constants
        return is_needed

    def tape(self, name: str) -> Tape | None:
        return None if name == "expansions" else super().tape(name)

    def expansions(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        """A sum of squares mostly needs no second derivatives, which a few values show."""
        if not self.squared:
            return expansions_by_differences(self, points, sets, self._limits)
        count, k = points.shape
        out = np.zeros((count, 2 * k + 1, k + 1))
        out[:, : k + 1] = factors = self.factors(points, sets)

        def terms_of_some(own: Floats, fits: Ints) -> Floats:
            return self.terms(own, sets[fits] if len(sets) else sets)

        terms = self._terms_once(points, sets)
        is_parabola = are_borne_out(
            terms_of_some, points, terms, factors, self._limits, _SHORT_REACH
        )
        if not is_parabola.all():
            fits = np.flatnonzero(~is_parabola & np.isfinite(factors[:, k, k]))
            own_sets = sets[fits] if len(sets) else sets
            out[fits] = expansions_by_differences(self, points[fits], own_sets, self._limits)
        return out

    def _terms_once(self, points: Floats, sets: Ints) -> Floats:
        """The verdict and `tighten` both ask at a fit's end."""
        key, (known, terms) = (points.tobytes(), sets.tobytes(), self.tolerance), self._latest
        if key != known:
            terms = self.terms(points, sets)
            self._latest = key, terms
        return terms
