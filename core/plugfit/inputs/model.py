"""Make a Model of a function, a formula or a registered name."""

import functools
import types
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ..errors import InputError
from ..protocols import Model
from ..registry.lookup import models, tools
from .capabilities import ModelCapabilities
from .signature import Signature, name_of, read_signature

# A function or a Model; a formula or a name; a dict of "name" and options; or a list to add up.
ModelLike = Callable[..., Any] | str | Mapping[str, Any] | list[Any]


class FunctionModel:
    """A function of x and named parameters."""

    def __init__(
        self,
        function: Callable[..., Any],
        named: Collection[str] = (),
        signature: Signature | None = None,
    ) -> None:
        self.function = function
        self.signature = signature = signature or read_signature(function, 1)
        is_extensible = signature.constants or signature.is_open
        self.parameters = signature.promoted(named) if is_extensible else signature.names
        self.defaults = signature.defaults

    def __call__(self, x: Any, /, **values: Any) -> Any:
        if self.signature.is_simple:
            return self.function(x, **values)
        return self.signature.call(self.function, (x,), values)

    def __str__(self) -> str:
        function = self.function
        return name_of(function.func if isinstance(function, functools.partial) else function)


def columns_taken(model: Any) -> tuple[str, ...]:
    """The names of the data's columns that a model gets as arguments."""
    own = model.signature if type(model) is FunctionModel else model
    return getattr(own, "taken_columns", ())


def as_model(model: Any, x: Any = None, columns: Collection[str] = ()) -> Model:
    """A Model from a function, a formula, a name (with options), a list to add up, or a Model.

    `x` tells a formula or a function which of its names are predictors. Those that are among
    the `columns` are no parameters either.
    """
    if columns:
        return tools["inputs.taking_columns"](model, x, columns)
    if type(model) is types.FunctionType and not isinstance(x, dict):
        return FunctionModel(model)
    if isinstance(model, str) and model.strip() not in models:
        return tools["formulas.model_from_text"](model.strip(), x)
    if isinstance(model, str | Mapping | type):
        model = models.create(model.strip() if isinstance(model, str) else model)
    elif isinstance(model, list) and model:
        return models["sum"]([as_model(item, x) for item in model])
    if not callable(model):
        raise InputError(
            f"The model must be a function, a formula, a name or a Model, not {model!r}."
        )
    if x is not None and type(model) is not FunctionModel:
        if anchored := ModelCapabilities(model).anchored:
            model = anchored(model, x)
    if hasattr(model, "parameters"):
        return model
    return (
        tools["tables.taking_predictors"](model, x) if isinstance(x, dict) else FunctionModel(model)
    )
