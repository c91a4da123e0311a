"""`brentq` and the other searches within a bracket."""

from typing import Any

from ...solvers.inner import closure_of, placeholder
from ..declare import current_recorder
from ..solving import solves, with_arguments
from .problems import report, roots_of

METHODS = ("brentq", "brenth", "bisect", "ridder", "toms748")
# SciPy's own absolute tolerance of 2e-12 is too coarse for a concentration, say.
REFERENCE_OPTIONS = {"xtol": 1e-300, "rtol": 1e-11, "maxiter": 2000}
_BEFORE_TOLERANCES = 4  # positional arguments


def _reference(search: Any, /, *args: Any, **options: Any) -> Any:
    return search(*args[:_BEFORE_TOLERANCES], **options | REFERENCE_OPTIONS)


@solves(*(f"scipy.optimize.{name}" for name in METHODS), reference=_reference)
def in_bracket(
    f: Any, a: Any, b: Any, args: Any = (), *_: Any, full_output: bool = False, **__: Any
) -> Any:
    """As `brentq`."""
    recorder, function = current_recorder(), with_arguments(f, args)
    x = placeholder(recorder)
    closure = closure_of(lambda: function(x.copy()), [x], others=(a, b))
    root = closure.rows.seen_by_user(roots_of(closure, (a, b), recorder, is_bracketed=True)[0])
    return (root, report(root)) if full_output else root
