"""The compiled engine: trace a NumPy function, differentiate it, and run it without Python."""

import attrs

import plugfit as pf
from plugfit.cost import LARGE_FIT, Terms, Unsupported, terms_of

from . import operations as operations  # which registers them with the stand-ins
from .evaluator import Compiled
from .screening import model_recording
from .translation import traced
from .untraceable import Untraceable

_LONGEST_CAUSE = 240  # characters in the report


@attrs.frozen
class CompiledEngine:
    """Records the function once, and runs the recording with exact derivatives. The default."""

    def evaluator(self, terms: Terms) -> Compiled:
        evaluator = _translated(terms)
        if evaluator.count >= LARGE_FIT and terms.function is terms_of and not terms.batch:
            evaluator.model_recording = model_recording(terms)
        return evaluator


def _translated(terms: Terms) -> Compiled:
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
