"""`root_scalar`, which chooses among the other root finders."""

from typing import Any

from ..solving import solves, with_arguments
from .from_guess import newton
from .in_bracket import METHODS, REFERENCE_OPTIONS, in_bracket
from .problems import report


def _uses_bracket(method: str | None, bracket: Any) -> bool:
    return bracket is not None and (method is None or method.lower() in METHODS)


def _reference(
    root_scalar: Any,
    /,
    f: Any,
    args: Any = (),
    method: str | None = None,
    bracket: Any = None,
    *others: Any,
    **options: Any,
) -> Any:
    options |= REFERENCE_OPTIONS if _uses_bracket(method, bracket) else {}
    return root_scalar(f, args, method, bracket, *others, **options)


@solves("scipy.optimize.root_scalar", reference=_reference)
def _root_scalar(
    f: Any,
    args: Any = (),
    method: str | None = None,
    bracket: Any = None,
    fprime: Any = None,
    fprime2: Any = None,
    x0: Any = None,
    *_: Any,
    **__: Any,
) -> Any:
    whole = with_arguments(f, args)
    function = (lambda x: whole(x)[0]) if True in (fprime, fprime2) else whole
    if _uses_bracket(method, bracket):
        return report(in_bracket(function, bracket[0], bracket[1]))
    return report(newton(function, x0))
