"""Read the names of parameters from the arguments of a function."""

import functools
import inspect
import math
import numbers
import types
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from ..errors import InputError


class Signature:
    """What a function's arguments mean for a fit, after the first `skip` of them."""

    def __init__(self, function: Callable[..., Any], skip: int) -> None:
        try:
            source = function.pyfunc if isinstance(function, np.vectorize) else function
            arguments = list(inspect.signature(source).parameters.values())
        except (TypeError, ValueError):
            raise InputError(
                f"The arguments of {function!r} cannot be read. "
                "Wrap it in a function that names them."
            ) from None
        if skip and (not arguments or arguments[0].kind > arguments[0].VAR_POSITIONAL):
            raise InputError("The model must take x as its first argument, then its parameters.")
        bound = function.keywords if isinstance(function, functools.partial) else {}
        self.parameters: list[str] = []
        self.constants: list[str] = []  # parameters only if the user names them
        self.defaults: dict[str, Any] = {}
        self.positional: list[str] = []  # those that cannot be passed by keyword
        self.starred: str | None = None
        self.is_open = False
        if skip and arguments[0].kind is arguments[0].VAR_POSITIONAL:
            raise InputError(
                "The model hides its parameters behind *args. Name them, or if a decorator did "
                "this, give it functools.wraps."
            )
        for argument in arguments[skip:]:
            name, default = argument.name, argument.default
            if argument.kind is argument.VAR_KEYWORD:
                self.is_open = True
                continue
            if argument.kind is argument.VAR_POSITIONAL:
                self.starred, self.positional = name, [*self.parameters, *self.constants]
                self.positional.sort(key=[a.name for a in arguments].index)
            elif argument.kind is argument.POSITIONAL_ONLY:
                self.positional.append(name)
            is_real = isinstance(default, numbers.Real) and not isinstance(default, bool)
            is_start = is_real and math.isfinite(default) and name not in bound
            is_free = default is argument.empty or is_start
            (self.parameters if is_free else self.constants).append(name)
            if default is not argument.empty:
                self.defaults[name] = default
        self.is_simple = not self.positional and not self.starred
        self.names = tuple(self.parameters)

    def call(
        self, function: Callable[..., Any], first: tuple[Any, ...], values: Mapping[str, Any]
    ) -> Any:
        """Call it with the `first` arguments, and then each value as it takes it."""
        if self.is_simple:
            return function(*first, **values)
        rest = dict(values)
        leading = [rest.pop(name, self.defaults.get(name)) for name in self.positional]
        starred = rest.pop(self.starred) if self.starred else ()
        if self.starred and not getattr(starred, "ndim", 0):
            raise InputError(
                f"The function takes *{self.starred}. Give start as a list of numbers."
            )
        return function(*first, *leading, *starred, **rest)

    def promoted(self, named: Collection[str]) -> tuple[str, ...]:
        """The parameters, with the constants and open keywords that the user has named."""
        extra = (n for n in named if n in self.constants or (self.is_open and "[" not in n))
        return tuple(dict.fromkeys([*self.parameters, *extra]))


_NUMBERS = frozenset((float, int))
_signatures: dict[Any, Signature] = {}


def read_signature(function: Callable[..., Any], skip: int) -> Signature:
    """Reading a signature takes as long as a third of a small fit, so plain ones are kept."""
    if type(function) is not types.FunctionType or function.__dict__ or function.__kwdefaults__:
        return Signature(function, skip)
    defaults = function.__defaults__
    if defaults and not _NUMBERS.issuperset(map(type, defaults)):
        return Signature(function, skip)
    key = (function.__code__, defaults, skip)
    if (signature := _signatures.get(key)) is None:
        if len(_signatures) > 1000:
            _signatures.clear()
        signature = _signatures[key] = Signature(function, skip)
    return signature


def name_of(function: Callable[..., Any]) -> str:
    """What a report calls a function."""
    return str(getattr(function, "__name__", type(function).__name__))
