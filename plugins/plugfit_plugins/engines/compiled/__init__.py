"""The compiled engine: trace a NumPy function, differentiate it, and run it without Python.

In the order of a fit:

    translation   calls the terms with stand-ins (`tracing`), unless `trace_cache` has that trace
    operations    say what each library call records; `nodes` is what a recording is made of
    derivatives   simplifies the recording, and differentiates it by one table of rules
    codegen       writes tapes of instructions, interprets them, and compiles those that run long
    evaluator     ties the tapes to the data; `whitened` does so for correlated errors
    arrays        does so where the parameters form long arrays
    screening     finds the points at which the core should compare it with a plain call
"""

import attrs

import plugfit as pf
from plugfit.cost import Terms, Unsupported

from . import operations as operations  # which registers them with the stand-ins
from .evaluator import Translation
from .screening import Screening
from .translation import traced
from .untraceable import Untraceable

_LONGEST_CAUSE = 240  # characters in the report


@attrs.frozen
class CompiledEngine:
    """Records the function once, and runs the recording with exact derivatives. The default."""

    def evaluator(self, terms: Terms) -> Translation:
        """Raises `Unsupported` with the reason if the terms cannot be traced."""
        evaluator = _translated(terms)
        evaluator.screen = Screening(terms, evaluator.count)
        return evaluator


def _translated(terms: Terms) -> Translation:
    try:
        return traced(terms)
    except Untraceable as error:
        cause = str(error)
    except Exception as error:  # if it is the function's own fault, a plain call shows it
        cause = f"tracing it raised {type(error).__name__}: {error}"
    raise Unsupported(cause.partition("\n")[0][:_LONGEST_CAUSE])


@pf.hookimpl
def plugfit_engines() -> dict[str, type]:
    return {"compiled": CompiledEngine}
