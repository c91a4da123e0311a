"""Models as plain data. Formulas and registered models have such a form; functions do not."""

from typing import Any

import attrs

import plugfit as pf

from ..formulas.model import FormulaModel
from ..inputs.column_models import ColumnModel


class _IsCode(Exception):
    """The model, or a part of it, has no form but its code."""


def _spec(model: Any) -> dict[str, Any]:
    if isinstance(model, FormulaModel):
        return {"formula": model.formula.text, "predictors": model.predictors}
    name = pf.models.label(model).partition(" (from ")[0]
    if not (attrs.has(type(model)) and name in pf.models and pf.models[name] is type(model)):
        raise _IsCode
    fields = (field for field in attrs.fields(type(model)) if field.init)
    return {"name": name, "options": {f.alias: _option(getattr(model, f.name)) for f in fields}}


def _option(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [*map(_option, value)]
    if value is None or isinstance(value, str | int | float) or hasattr(value, "dtype"):
        return value
    return _spec(value)


def spec_of(model: pf.Model) -> dict[str, Any] | None:
    """The model as plain data; None if it is code."""
    try:  # which columns it takes follows from the data
        return _spec(model.model if isinstance(model, ColumnModel) else model)
    except _IsCode:
        return None


def model_from(spec: Any) -> Any:
    """The reverse of `spec_of`, also for a model's options."""
    if isinstance(spec, list):
        return [*map(model_from, spec)]
    if not isinstance(spec, dict):
        return spec
    if "formula" in spec:
        return FormulaModel(spec["formula"], spec["predictors"])
    return pf.models.create(
        {"name": spec["name"], **{n: model_from(v) for n, v in spec["options"].items()}}
    )
