"""The Python engine: call the function as it is, and take finite differences."""

import attrs

import plugfit as pf
from plugfit.cost import Terms, Unsupported

from .differences import Plain
from .residuals import PlainRows
from .sums import PlainSum


@attrs.frozen
class PythonEngine:
    """Runs any function, with finite differences whose steps check themselves."""

    def evaluator(self, terms: Terms) -> Plain:
        if terms.has_many_sets:
            raise Unsupported("it takes one data set at a time")
        start = terms.parameters.start
        if (first := terms(start)) is None:
            raise terms.start_error(start)
        evaluator = (PlainRows if terms.squared else PlainSum)(terms, len(first))
        evaluator.remember(start, first)
        if isinstance(evaluator, PlainSum) and terms.objective.kind == "cost":
            evaluator.unit = 0.0
        return evaluator


@pf.hookimpl
def plugfit_engines() -> dict[str, type]:
    return {"python": PythonEngine}
