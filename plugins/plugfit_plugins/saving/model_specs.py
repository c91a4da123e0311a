"""Models as plain data. Formulas and registered models have such a form; functions do not."""

from typing import Any

import attrs

from plugfit import models

from ..formulas import FormulaModel


class _IsCode(Exception):
    pass


def _spec(model: Any) -> dict[str, Any]:
    if isinstance(model, FormulaModel):
        return {"formula": model.formula.text, "predictors": model.predictors}
    name = models.label(model).partition(" (from ")[0]
    if not (attrs.has(type(model)) and name in models and models[name] is type(model)):
        raise _IsCode
    fields = (field for field in attrs.fields(type(model)) if field.init)
    return {"name": name, "options": {f.alias: _option(getattr(model, f.name)) for f in fields}}


def _option(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [*map(_option, value)]
    if value is None or isinstance(value, str | int | float) or hasattr(value, "dtype"):
        return value
    return _spec(value)


def spec_of(model: Any) -> dict[str, Any] | None:
    try:
        return _spec(model)
    except _IsCode:
        return None


def model_of(spec: Any) -> Any:
    if isinstance(spec, list):
        return [*map(model_of, spec)]
    if not isinstance(spec, dict):
        return spec
    if "formula" in spec:
        return FormulaModel(spec["formula"], spec["predictors"])
    return models.create(
        {"name": spec["name"], **{n: model_of(v) for n, v in spec["options"].items()}}
    )
