"""The Python engine: call the function as it is, and take finite differences."""

import attrs

import plugfit as pf
from plugfit.cost import Terms, Unsupported

from ..compiled.solvers import reference
from ..compiled.solvers.reference import OdeSolver
from ..compiled.tracing.reach import users_code
from .differences import FiniteDifferences
from .residuals import ResidualDifferences
from .sums import SumDifferences


@attrs.frozen
class PythonEngine:
    """Runs any function, with finite differences whose steps check themselves."""

    def evaluator(self, terms: Terms) -> FiniteDifferences:
        """Raises InputError if the function fails at the start."""
        if terms.has_many_sets:
            raise Unsupported("it takes one data set at a time")
        solver = reference.ode_solver_of(users_code(terms))
        if solver is OdeSolver.ADJUSTABLE:
            terms = reference.reference_terms(terms)
        start = terms.parameters.start
        if (at_start := terms(start)) is None:
            raise terms.start_error(start)
        evaluator = (ResidualDifferences if terms.squared else SumDifferences)(terms, at_start)
        evaluator.tolerance = reference.TOLERANCE if solver is OdeSolver.ADJUSTABLE else 0.0
        evaluator.expects_noise = solver is OdeSolver.ROUGH
        return evaluator


@pf.hookimpl
def plugfit_engines() -> dict[str, type]:
    return {"python": PythonEngine}
