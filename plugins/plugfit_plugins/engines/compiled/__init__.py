"""The compiled engine: trace a NumPy function, differentiate it, and run it without Python.

In the order of a fit:

    translation   calls the terms with stand-ins (`tracing`), unless `trace_cache` has that trace
    operations    say what each library call records; `nodes` is what a recording is made of
    transforms    are the steps of a recording that mix its rows, such as a convolution
    solvers       are transforms that solve an ODE, an integral or an equation
    derivatives   simplifies the recording, and differentiates it by one table of rules
    codegen       writes tapes of instructions, interprets them, and compiles those that run long
    evaluator     ties the tapes to the data
    arrays        does so where the parameters form long arrays
    screening     finds the points at which the core should compare it with a plain call
"""

import attrs

import plugfit as pf
from plugfit.cost import Terms

from .evaluator import Translation
from .screening import Screening
from .translation import traced


@attrs.frozen
class CompiledEngine:
    """Records the function once, and runs the recording with exact derivatives. The default."""

    def evaluator(self, terms: Terms) -> Translation:
        """Raises `Unsupported` with the reason if the terms cannot be traced."""
        evaluator = traced(terms)
        evaluator.screen = Screening(terms, evaluator.count)
        return evaluator


@pf.hookimpl
def plugfit_engines() -> dict[str, type]:
    return {"compiled": CompiledEngine}
