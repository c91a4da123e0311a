"""How a module of this folder says what a library call does to stand-ins."""

from collections.abc import Callable
from typing import Any, TypeVar

from ..derivatives.rules import KNOWN, PARTIALS, REWRITES, Rule
from ..nodes import Operation
from ..tracing.library_calls import CURRENT

Handler = TypeVar("Handler", bound=Callable[..., Any])
_DECLARED: dict[str, Callable[..., Any]] = {}


def traces(*names: str) -> Callable[[Handler], Handler]:
    """A decorator: when a function of one of these dotted names is given a stand-in, call this.

    Write it in operations that already trace, and it needs no derivative. Raise `Untraceable`
    for arguments that it cannot take; a keyword that it lacks has the same effect.
    """

    def note(handler: Handler) -> Handler:
        _DECLARED.update(dict.fromkeys(names, handler))
        return handler

    return note


def declared(library: str) -> dict[str, Callable[..., Any]]:
    """What `traces` has noted for a library: the answer to the hook `plugfit_operations`."""
    return {name: item for name, item in _DECLARED.items() if name.startswith(library + ".")}


def takes_every_call(handler: Handler) -> Handler:
    """A decorator: call this handler even if no argument depends on a parameter, as for
    `np.zeros`, whose array may be filled with parameters later."""
    vars(handler)["takes_every_call"] = True
    return handler


def current_recorder() -> Any:
    """For such a handler, which may have no stand-in to ask."""
    return CURRENT.get().recorder


def substitute(function: Any) -> Any:
    """A function that a library holds for the user, as the trace has to call it."""
    return CURRENT.get()(function)


def add_derivatives(ufunc: Operation, *partials: Rule | None) -> None:
    """Trace a smooth ufunc. Its values come from its own C loop for doubles.

    Give a derivative for each argument, as a function of the result and the arguments, in
    operations that trace. None stands for one that has no closed form.
    """
    PARTIALS[ufunc] = partials
    KNOWN.add(ufunc)


def add_rewrite(ufunc: Operation, formula: Rule) -> None:
    """Trace a ufunc as a formula in other operations, which then give its derivatives."""
    REWRITES[ufunc] = formula
    KNOWN.add(ufunc)
