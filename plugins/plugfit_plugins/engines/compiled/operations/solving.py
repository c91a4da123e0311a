"""How a module of this folder declares a call that solves a problem, such as `odeint`."""

import contextlib
import functools
import pkgutil
from collections.abc import Callable
from typing import Any

from ..tracing.library_calls import holds_variable
from ..tracing.standin import values_of
from .declare import substitute, takes_every_call, traces

Function = Callable[..., Any]


def solves(*names: str, reference: Function | None = None) -> Callable[[Function], Function]:
    """As `traces`, for a call that is given a function, whose closure may hold the parameters.

    `reference(original, *args, **kwargs)` makes the library's own call so accurately that a
    recording can be compared with it. Leave it out if the call is that accurate as it stands.
    """

    def note(record: Function) -> Function:
        for name in names:
            original = pkgutil.resolve_name(name)
            handler: Any = functools.partial(_recorded_or_plain, record, original)
            handler.reference = functools.partial(reference, original) if reference else original
            traces(name)(takes_every_call(handler))
        return record

    return note


def with_arguments(function: Any, args: Any) -> Callable[[Any], Any]:
    """The user's function, of its first argument alone."""
    traced, args = substitute(function), args if isinstance(args, tuple) else (args,)
    return lambda x: traced(x, *args)


def _recorded_or_plain(record: Function, original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A call that cannot be recorded may hold no parameter, and then gives a constant."""
    try:
        return record(*args, **kwargs)
    except Exception:
        if not holds_variable([*args, *kwargs.values()]):
            with contextlib.suppress(Exception):
                return original(*values_of(args), **{k: values_of(v) for k, v in kwargs.items()})
        raise
