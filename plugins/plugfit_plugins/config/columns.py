"""The entries of a data set that name columns of its file."""

import numbers
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import PER_ROW

from ..formulas.noise import noise_formula
from ..inputs.lookup import flags_of
from ..readers.table import Table
from .keys import at, fault

_COMPLEX = r"(?P<real>.+?) (?P<sign>[+-]) i (?P<imaginary>.+)"


def default_columns(key: str, table: Table, entries: Mapping[str, Any]) -> dict[str, Any]:
    """Where x is not named: the columns called x and y, or else the only ones."""
    named = {name.casefold() for name in table}
    if "x" in named and ("y" in named or "y" in entries):
        return {"x": "x", "y": "y"}
    if len(table) > 2 or "y" in entries:
        raise fault(f"{key}.x", f"Name the columns for x and y. {pf.suggest('', table)}")
    return dict(zip("xy", table, strict=False))


def with_complex_y(table: Table, entries: dict[str, Any]) -> Table:
    """If y joins two columns, as "re + i im" or "re - i im" does, the table with it as "y"."""
    y = entries.get("y")
    if not isinstance(y, str) or y in table or not (parts := re.fullmatch(_COMPLEX, y)):
        return table
    if "y" in table and "y" not in (table.name(parts["real"]), table.name(parts["imaginary"])):
        raise pf.InputError("The complex column would be called y, which the file has. Rename it.")
    real, imaginary = (numbers_in(table, table.name(parts[n])) for n in ("real", "imaginary"))
    entries["y"] = "y"
    return Table({**table, "y": real + (1j if parts["sign"] == "+" else -1j) * imaginary})


def take_columns(key: str, table: Table, entries: dict[str, Any]) -> dict[str, str]:
    """Replace the columns' names in `entries` by their numbers, and return the names."""
    names: dict[str, str] = {}
    given: Any = entries.get("columns")
    if given is not None:
        with at(f"{key}.columns"):
            entries["columns"] = _further_columns(table, given)
    for role in ("x", *PER_ROW):
        given = entries.get(role)
        with at(f"{key}.{role}"):
            if role == "x" and isinstance(given, list | Mapping):
                entries[role] = _predictors(table, given)
            elif role == "sigma" and (formula := _noise_formula(table, entries, names.get("x"))):
                entries[role] = formula
            elif role == "trials" and is_count(table, given):
                continue
            elif role in entries and (role in ("x", "y") or _names_column(table, given)):
                names[role] = name = table.name(given)
                entries[role] = numbers_in(table, name)
                if role not in ("x", "y") and name in (names.get("x"), names.get("y")):
                    raise pf.InputError(
                        f"The column {name!r} is already x or y. For one value in every row, "
                        "write it with a decimal point, as in 1.0."
                    )
    if isinstance(given := entries.get("mask"), str | int):
        with at(f"{key}.mask"):
            entries["mask"] = flags_of(table[table.name(given)])
    return names


def _noise_formula(table: Table, entries: Mapping[str, Any], x_name: str | None) -> str | None:
    given = entries.get("sigma")
    if not isinstance(given, str):
        return None
    return noise_formula(given, table, entries["x"], x_name, entries.get("columns") or ())


def is_count(table: Table, given: Any) -> bool:
    """trials = 20 means twenty of them in each row. Their column is given by its name."""
    return isinstance(given, str | int) and str(given).isdigit() and given not in table


def _names_column(table: Table, given: Any) -> bool:
    """An error is a column, unless it is a number with a point or an exponent."""
    if isinstance(given, str):
        return given in table or not re.fullmatch(r"[-+]?(?=.*[.eE])[\d.]+([eE][-+]?\d+)?", given)
    return isinstance(given, numbers.Integral)


def numbers_in(table: Table, name: str, may_be_empty: bool = False) -> Any:
    """The column of exactly this name, which must hold numbers."""
    column = table[name]
    if column.dtype.kind in "SUO":
        raise pf.InputError(f"The column {name!r} holds text, such as {str(max(column))!r:.60}.")
    if column.dtype.kind == "f" and not may_be_empty and np.isnan(column).all():
        raise pf.InputError(f"The column {name!r} is empty.")
    return column


def _further_columns(table: Table, given: Any) -> dict[str, Any]:
    """A list of columns; or by name, a column or numbers."""
    if not isinstance(given, Mapping):
        return _predictors(table, given if isinstance(given, list) else [given])
    named = {name: key for name, key in given.items() if _names_column(table, key)}
    return {**given, **_predictors(table, named)}


def _predictors(table: Table, given: Any) -> dict[str, Any]:
    if isinstance(given, list):
        given = {key if isinstance(key, str) else table.name(key): key for key in given}
    return {name: numbers_in(table, table.name(key)) for name, key in given.items()}
