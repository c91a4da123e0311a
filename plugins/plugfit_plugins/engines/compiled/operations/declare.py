"""How a module of this folder says what a library call does to stand-ins."""

from collections.abc import Callable
from typing import Any, TypeVar

from ..derivatives.rules import KNOWN, PARTIALS, REWRITES, Rule
from ..nodes import Operation
from ..tracing.standin import HANDLERS

Handler = TypeVar("Handler", bound=Callable[..., Any])


def traces(*functions: Callable[..., Any]) -> Callable[[Handler], Handler]:
    """A decorator: when one of these NumPy functions is given a stand-in, call this in its place.

    Write it in operations that already trace, and it needs no derivative. Raise `Untraceable`
    for arguments that it cannot take; a keyword that it lacks has the same effect.
    """

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(functions, handler))
        return handler

    return register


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
