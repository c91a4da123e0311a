"""A formula as a model."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import plugfit as pf

from ..readers.table import without_unit
from .parser import parse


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


def in_terms_of_x(text: str, column_names: Collection[str]) -> str:
    """A formula without x may call it by its column's name, with or without the unit."""
    if all(name.strip() in pf.models for name in text.split("+")):
        return text
    used, spellings = parse(text).names, ["x", *column_names, *map(without_unit, column_names)]
    name = next((name for name in spellings if name in used), "x")
    return re.sub(rf"(?<![\w.]){re.escape(name)}(?![\w(.])", "x", text)


def model_from_text(text: str, x: Any) -> pf.Model:
    """A formula, or a sum of registered models such as "gaussian + line"."""
    predictors = list(x) if isinstance(x, Mapping) else ["x"]
    names = [name.strip() for name in text.split("+")]
    if len(names) > 1 and all(name in pf.models for name in names):
        return pf.as_model(names, x)
    model = FormulaModel(text, predictors)
    if model.predictors or x is None:
        return model
    if all(name.replace("-", "_").isidentifier() for name in names):
        pf.models[
            next(name for name in names if name not in pf.models)
        ]  # says which one is unknown
    raise pf.InputError(
        f"The formula {text!r} does not use the predictor. {pf.suggest('', predictors)} "
        'For a fit of one number, use the model "constant".'
    )
