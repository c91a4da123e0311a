"""Many data sets in one file: a long table with a column to group `by`, or a wide one.

With `shared` parameters they are fitted jointly, and otherwise each by itself.
"""

import fnmatch
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import PER_ROW

from ..readers.table import Table
from .columns import is_count, numbers_in
from .keys import at, fault


class LongTable(NamedTuple):
    """A data set for each value of some columns."""

    groups: Mapping[Any, pf.Data]

    @classmethod
    def of(cls, table: Table, by: Any, arguments: Mapping[str, Any]) -> "LongTable":
        """`arguments` are those of `plugfit.groups`."""
        names = [table.name(key) for key in (by if isinstance(by, list) else [by])]
        labels = {name: _as_labels(table[name]) for name in names}
        return cls(pf.groups({**table, **labels}, names, **arguments))

    def fit(self, model: Any, shared: Sequence[str], options: Mapping[str, Any]) -> Any:
        """A `Result` if anything is shared, and otherwise `Fits`."""
        if shared:
            return pf.fit_joint(model, self.groups, shared=shared, **options)
        return pf.fit_many(model, self.groups, **options)


def _as_labels(column: Any) -> Any:
    """A file does not tell plate 3 from plate 3.0."""
    is_whole = column.dtype.kind == "f" and np.all((np.abs(column) < 2**53) & (column % 1 == 0))
    return column.astype(np.int64) if is_whole else column


def _listed(keys: Any) -> list[Any]:
    if isinstance(keys, Mapping):
        return [*keys.values()]
    return keys if isinstance(keys, list) else [keys]


def wide_columns(
    table: Table, entries: Mapping[str, Any], of_model: Sequence[str | int]
) -> list[str] | None:
    """Those that y names, if it is a list of columns or a pattern such as "A*"; otherwise None."""
    y = entries.get("y")
    if isinstance(y, list) and y:
        return list(dict.fromkeys(map(table.name, y)))
    if not isinstance(y, str) or "*" not in y or y in table:
        return None
    others, taken = [*_listed(entries.get("x")), *_listed(entries.get("columns"))], set()
    for role in *PER_ROW[1:], "mask":
        if role != "trials" or not is_count(table, entries.get(role)):
            others.append(entries.get(role))
    for key in *others, *of_model:
        try:
            taken.add(table.name(key))
        except pf.InputError:  # it is no column, or its own key will be blamed
            continue
    pattern = y.replace("[", "[[]")  # a unit's brackets stand for themselves
    if names := [
        name for name in table if fnmatch.fnmatchcase(name, pattern) and name not in taken
    ]:
        return names
    raise pf.InputError(f"No column matches {y!r}. {pf.suggest(y, table)}")


def _for_all(column: Any) -> Any:
    """In the shape that says that all the fits share it."""
    return np.asarray(column)[None] if np.ndim(column) else column


class WideTable(NamedTuple):
    """A data set in each of some columns, all with one x."""

    names: Sequence[str]
    arguments: Mapping[str, Any]  # of `fit_many`

    @classmethod
    def of(
        cls, key: str, table: Table, names: Sequence[str], arguments: Mapping[str, Any]
    ) -> "WideTable":
        """`arguments` are those of `Data`, for any one of the columns."""
        if "by" in arguments:
            raise fault(f"{key}.by", "It groups the rows of one column y, and several are named.")
        with at(f"{key}.y"):
            ys = np.array([numbers_in(table, name, may_be_empty=True) for name in names])
        rows = {role: given for role, given in arguments.items() if role != "y"}
        rows |= {role: _for_all(rows[role]) for role in rows.keys() & {*PER_ROW, "mask"}}
        if "columns" in rows:
            rows["columns"] = {name: _for_all(given) for name, given in rows["columns"].items()}
        return cls(names, rows | {"ys": ys})

    def fit(self, model: Any, shared: Sequence[str], options: Mapping[str, Any]) -> Any:
        """A global fit's `Result` if anything is shared, and otherwise `Fits` by column."""
        if shared:
            return pf.fit_joint(model, **self.arguments, shared=shared, **options)
        fits = pf.fit_many(model, **self.arguments, **options)
        coords: dict[Any, Any] = {"column": np.array(self.names, object)}
        return attrs.evolve(fits, labels=tuple(self.names), coords=coords)
