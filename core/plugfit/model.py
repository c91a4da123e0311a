"""Make a Model of a function, a formula or a registered name."""

import functools
import inspect
import math
import numbers
import types
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from .errors import InputError, suggest
from .formula import parse
from .protocols import Model
from .registry import models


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
        bound = getattr(function, "keywords", {}) if isinstance(function, functools.partial) else {}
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


def signature_of(function: Callable[..., Any], skip: int) -> Signature:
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


class FunctionModel:
    """A function of x and named parameters."""

    def __init__(self, function: Callable[..., Any], named: Collection[str] = ()) -> None:
        self.function = function
        self.signature = signature = signature_of(function, 1)
        is_extensible = signature.constants or signature.is_open
        self.parameters = signature.promoted(named) if is_extensible else signature.names
        self.defaults = signature.defaults

    def __call__(self, x: Any, /, **values: Any) -> Any:
        if self.signature.is_simple:
            return self.function(x, **values)
        return self.signature.call(self.function, (x,), values)

    def __str__(self) -> str:
        function = getattr(self.function, "func", self.function)
        return str(getattr(function, "__name__", type(function).__name__))


class FormulaModel:
    """A formula of x, or of the named predictors when x is a dict. Other names are parameters."""

    def __init__(self, text: str, predictors: Collection[str] = ("x",)) -> None:
        self.formula = parse(text)
        self.predictors = tuple(name for name in self.formula.names if name in predictors)
        self.parameters = tuple(name for name in self.formula.names if name not in predictors)
        self.identity = (text, self.predictors)

    def __call__(self, x: Any, /, **values: Any) -> Any:
        return self.formula({**values, **x} if isinstance(x, Mapping) else {**values, "x": x})

    def __str__(self) -> str:
        return self.formula.text


def as_model(model: Any, x: Any = None) -> Model:
    """A Model from a function, a formula, a name (with options), a list to add up, or a Model.

    `x` tells a formula which of its names are predictors.
    """
    if type(model) is types.FunctionType:
        return FunctionModel(model)
    if isinstance(model, str) and model.strip() not in models:
        return _from_text(model.strip(), x)
    if isinstance(model, str | Mapping | type):
        model = models.create(model.strip() if isinstance(model, str) else model)
    elif isinstance(model, list) and model:
        return models["sum"]([as_model(item, x) for item in model])
    if not callable(model):
        raise InputError(
            f"The model must be a function, a formula, a name or a Model, not {model!r}."
        )
    if x is not None and hasattr(model, "anchored"):
        model = model.anchored(x)
    return model if hasattr(model, "parameters") else FunctionModel(model)


def _from_text(text: str, x: Any) -> Model:
    predictors = list(x) if isinstance(x, Mapping) else ["x"]
    names = [name.strip() for name in text.split("+")]
    if len(names) > 1 and all(name in models for name in names):
        return as_model(names, x)
    model = FormulaModel(text, predictors)
    if model.predictors or x is None:
        return model
    if all(name.replace("-", "_").isidentifier() for name in names):
        models[next(name for name in names if name not in models)]  # says which one is unknown
    raise InputError(
        f"The formula {text!r} does not use the predictor. {suggest('', predictors)} "
        'For a fit of one number, use the model "constant".'
    )
