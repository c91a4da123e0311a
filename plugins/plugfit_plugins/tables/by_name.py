"""A function such as f(x, y, a), whose arguments name the predictors in a dict x."""

import contextlib
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import FunctionModel, Signature, each_predictor


class ByName(Signature):
    """The arguments that are among the `predictors` get those, and the others are as usual."""

    def __init__(self, function: Callable[..., Any], predictors: Collection[str]) -> None:
        super().__init__(function, 0)
        self.arguments = [*self.parameters, *self.constants]
        self.predictors = tuple(name for name in self.arguments if name in predictors)
        self.parameters = [name for name in self.parameters if name not in predictors]
        self.constants = [name for name in self.constants if name not in predictors]
        self.names, self.is_simple = tuple(self.parameters), False

    def call(
        self, function: Callable[..., Any], first: tuple[Any, ...], values: Mapping[str, Any]
    ) -> Any:
        (x,) = first
        if not (isinstance(x, dict) and x.keys() >= set(self.predictors)):
            raise pf.InputError(
                f"The model takes {pf.listed(self.predictors)} by name. Give x as a dict or a "
                "table that has them."
            )
        return super().call(function, (), {**values, **{name: x[name] for name in self.predictors}})


def _gives_numbers(model: FunctionModel, x: Any) -> bool:
    """Whether a trial call works."""
    values = {name: model.defaults.get(name, 1.0) for name in model.parameters}
    with contextlib.suppress(Exception), np.errstate(all="ignore"):  # it may fail in any way
        return np.asarray(model(each_predictor(x, np.copy), **values)).dtype.kind in "biufc"
    return False


def taking_predictors(function: Callable[..., Any], x: Mapping[str, Any]) -> FunctionModel:
    """The function as a model of these named predictors: by name, or as the one dict."""
    whole, signature = FunctionModel(function), ByName(function, x)
    own = [*whole.signature.parameters, *whole.signature.constants]
    if not any(name in x for name in signature.arguments if name not in own):
        return whole  # its first argument is no predictor's name
    by_name = FunctionModel(function, signature=signature)
    if len(signature.predictors) > 1:
        return by_name
    # f(t, a) may use t itself or t["t"], and only a call can tell.
    return by_name if not _gives_numbers(whole, x) and _gives_numbers(by_name, x) else whole
