"""Replace the names of columns by the columns, whichever library the table comes from.

pandas, polars, pyarrow, astropy and xarray all give a column as `table[name]`, and NumPy can read
it. So none of them is imported.
"""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import PER_ROW, column_key, columns_of, user_columns

from ..formulas.noise import noise_formula
from ..readers.table import Table

NAMING_ROLES = ("x", *PER_ROW, "mask")  # the arguments of `Data` that may name a column


def _column_names(table: Any) -> list[Hashable]:
    if hasattr(table, "data_vars"):  # an xarray Dataset, whose coordinates are columns too
        return list(table.variables)
    if not isinstance(columns := columns_of(table), Mapping):
        raise pf.InputError(
            "The table must be a DataFrame, a dict of columns or what read_table gives, not "
            f"{type(table).__name__}."
        )
    return list(columns)


def exact_name(table: Any, name: str) -> str:
    """A column's name as the table spells it. Case, spaces and a unit may be left out."""
    names = [own for own in _column_names(table) if isinstance(own, str)]
    if name not in names and name.strip().isdigit():  # only a file's columns are numbered
        raise pf.InputError(f"There is no column {name!r}. {pf.suggest(name, names)}")
    return Table(dict.fromkeys(names)).name(name)


def column(table: Any, name: str) -> Any:
    """The one column of exactly this name."""
    found = table[name]
    if hasattr(found, "columns"):
        raise pf.InputError(f"Several columns are called {name!r}. Rename all but one.")
    return found


def flags_of(column: Any) -> Any:
    """True and False as a file holds them, or else the column as it is."""
    if (array := np.asarray(column)).dtype.kind not in "SUO":
        return column
    words = np.char.lower(array.astype(str))
    return words == "true" if np.isin(words, ("true", "false")).all() else column


def _as_predictor_names(x: Any) -> Any:
    """A list of names stands for the dict of those predictors."""
    is_names = isinstance(x, list) and x and all(isinstance(name, str) for name in x)
    return {name: name for name in x} if is_names else x


def _noise_formula(table: Any, given: dict[str, Any], names: Mapping[str, str]) -> str | None:
    if not isinstance(sigma := given["sigma"], str):
        return None
    columns = [name for name in _column_names(table) if isinstance(name, str)]
    return noise_formula(
        sigma, columns, columns_of(given["x"]), names.get("x"), user_columns(given)
    )


def _is_name(key: object) -> bool:
    return isinstance(key, str)


def with_columns_apart(given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `Data`, with each of the user's `columns` as an argument of its own."""
    found = dict(given)
    if (columns := found.pop("columns", None)) is None:
        return found
    if isinstance(columns, str | list | tuple):
        names = [columns] if isinstance(columns, str) else columns
        columns = {name if isinstance(name, str) else None: name for name in names}
    if not (isinstance(columns := columns_of(columns), dict) and all(map(_is_name, columns))):
        raise pf.InputError(
            'columns must be a dict of names to arrays, such as {"dose": doses}; or with a table, '
            "a list of the names of its columns."
        )
    return found | {column_key(name): own for name, own in columns.items()}


def as_keywords(inputs: dict[str, Any]) -> dict[str, Any]:
    """The reverse: the keywords of `Data`, with the user's columns together."""
    columns = user_columns(inputs)
    others = {name: inputs[name] for name in inputs.keys() - map(column_key, columns)}
    return others | {"columns": columns or None}


def looked_up(table: Any, given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The arguments of `Data` with columns in place of their names; and the names of x and y."""
    given = with_columns_apart(given)
    found, names = dict(given), dict[str, str]()
    further = [*map(column_key, user_columns(found))]
    if table is None:
        for role in "x", "y", *PER_ROW[2:], *further:
            if isinstance(given[role], str):
                raise pf.InputError(
                    f"{role} is the text {given[role]!r:.100}. To name a column, give its table "
                    "as data=."
                )
        return found, names
    used = []

    def resolved(role: str, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        try:
            used.append(name := exact_name(table, value))
        except pf.InputError as error:
            raise pf.InputError(f"{role}: {error}") from None
        return flags_of(column(table, name)) if role == "mask" else column(table, name)

    for role in *NAMING_ROLES, *further:
        value = _as_predictor_names(given[role]) if role == "x" else given[role]
        if role == "sigma" and (formula := _noise_formula(table, found, names)):
            found[role] = formula
        elif role == "x" and isinstance(value, Mapping):
            found[role] = {key: resolved(role, item) for key, item in value.items()}
        elif role == "x" and type(value) is tuple:
            found[role] = tuple(resolved(role, item) for item in value)
        else:
            found[role] = resolved(role, value)
            if role in ("x", "y") and isinstance(value, str):
                names[role] = used[-1]
    if not used:
        raise pf.InputError('A table is given, but no column of it is named, as in x="dose".')
    return found, names
