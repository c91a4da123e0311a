"""Labels as text: of data sets, and of a plot's axes from the columns' names and units."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import plugfit as pf
from plugfit.inputs import named_predictors

from .quantities import unit_of


def _unit_text(column: Any) -> str:
    if (unit := unit_of(column)) is None:
        return str(getattr(column, "attrs", {}).get("units", ""))  # as xarray's users note them
    return f"{unit:~P}" if hasattr(unit, "_REGISTRY") else f"{unit}"  # pint's symbols


def label_of(column: Any, name: object = None) -> str:
    """Such as "time (ms)". `name` is that in its table; otherwise the column may know its own."""
    name = getattr(column, "attrs", {}).get("long_name") or name or getattr(column, "name", None)
    text, unit = name if isinstance(name, str) else "", _unit_text(column)
    return f"{text} ({unit})" if text and unit else text


def labels_of(x: Any, y: Any, names: Mapping[str, str]) -> dict[str, str]:
    """For y and each predictor that has a name. `names` are those of "x" and "y" in a table."""
    named = {**names, **{f"x[{key!r}]": key for key in (x if isinstance(x, dict) else ())}}
    columns = {**named_predictors(x), "y": y}
    labels = {role: label_of(column, named.get(role)) for role, column in columns.items()}
    return {role: label for role, label in labels.items() if label}


def for_each_label(
    role: str, name: str, value: Any, labels: Sequence[Hashable]
) -> list[Any] | None:
    """A start or a fixed value for each label, from a dict or a Series; None if it is neither.

    A config's keys are all text, so a label may also be given as its text.
    """
    is_series = hasattr(value, "iloc") and not set(labels).isdisjoint(value.index)
    if not (is_series or isinstance(value, Mapping)):
        return None
    keys = [label if label in value else label_text(label) for label in labels]
    if missing := [repr(key) for key in keys if key not in value]:
        raise pf.InputError(f"{role}[{name!r}] has no value for {pf.listed(missing)}.")
    return [value[key] for key in keys]


def label_text(label: Hashable) -> str:
    """A data set's label as it stands in names. That of a group by several columns is a tuple."""
    return "_".join(map(str, label)) if isinstance(label, tuple) else str(label)
