"""The `data` key: inline numbers or the columns of a file, for one data set or several."""

import inspect
import numbers
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plugfit import Data, InputError, listed, readers, suggest
from plugfit.inputs import PER_ROW

from ..readers.table import Table, existing_file, read_table, reader_spec, without_unit
from .keys import at, fault, numeric, section
from .source import MAX_BYTES

DATA_KEYS = ("x", *PER_ROW, "covariance", "support", "mask", "ranges", "nan_policy")
_FILE_KEYS = ("file", "reader")


class Dataset(NamedTuple):
    data: Data
    labels: dict[str, str]  # the columns that x and y came from
    x_names: tuple[str, ...]  # what a formula may call x


class Source(NamedTuple):
    """One data set's entries, checked as far as can be without reading its file."""

    key: str
    entries: dict[str, Any]
    file: Path | None = None
    reader: Any = None

    def load(self) -> Dataset:
        entries, labels = dict(self.entries), {}
        x_names: tuple[str, ...] = ()
        if self.file:
            with at(f"{self.key}.file"):
                table = read_table(self.file, self.reader)
            if "x" not in entries:
                entries = self._default_columns(table) | entries
            asked = entries["x"]
            labels = self._take_columns(table, entries)
            if "x" in labels:
                x_names = (str(asked), labels["x"], without_unit(labels["x"]))
        for role in [role for role in entries if role not in ("nan_policy", "mask")]:
            key, given = f"{self.key}.{role}", entries[role]
            if role == "x" and isinstance(given, Mapping):
                entries[role] = {
                    n: numeric(f"{key}.{n}", v) for n, v in section(key, given).items()
                }
            elif isinstance(given, str) and role in ("x", "y"):
                raise fault(key, f"{given!r:.100} would name a column, but no file is given.")
            else:
                entries[role] = numeric(key, given)
        with at(self.key):
            return Dataset(Data(entries.pop("x", None), **entries), labels, x_names)

    def _default_columns(self, table: Table) -> dict[str, Any]:
        named = {name.casefold() for name in table}
        if "x" in named and ("y" in named or "y" in self.entries):
            return {"x": "x", "y": "y"}
        if len(table) > 2 or "y" in self.entries:
            raise fault(f"{self.key}.x", f"Name the columns for x and y. {suggest('', table)}")
        return dict(zip("xy", table, strict=False))

    def _take_columns(self, table: Table, entries: dict[str, Any]) -> dict[str, str]:
        """Replace the columns' names in `entries` by their numbers, and return the names."""
        names: dict[str, str] = {}
        for role in ("x", *PER_ROW):
            given: Any = entries.get(role)
            with at(f"{self.key}.{role}"):
                if role == "x" and isinstance(given, list | Mapping):
                    entries[role] = _predictors(table, given)
                elif role in entries and (role in ("x", "y") or _names_column(table, given)):
                    names[role] = name = table.name(given)
                    entries[role] = _numbers(table, name)
                    if role not in ("x", "y") and name in (names.get("x"), names.get("y")):
                        raise InputError(
                            f"The column {name!r} is already x or y. For one value in every row, "
                            "write it with a decimal point, as in 1.0."
                        )
        if isinstance(given := entries.get("mask"), str | int):
            with at(f"{self.key}.mask"):
                entries["mask"] = _flags(table[table.name(given)])
        return names


def _names_column(table: Table, given: Any) -> bool:
    """An error is a column, unless it is a number with a point or an exponent."""
    if isinstance(given, str):
        return given in table or not re.fullmatch(r"[-+]?(?=.*[.eE])[\d.]+([eE][-+]?\d+)?", given)
    return isinstance(given, numbers.Integral)


def _numbers(table: Table, name: str) -> Any:
    column = table[name]
    if column.dtype.kind in "SUO":
        raise InputError(f"The column {name!r} holds text, such as {str(max(column))!r:.60}.")
    if column.dtype.kind == "f" and np.isnan(column).all():
        raise InputError(f"The column {name!r} is empty.")
    return column


def _flags(column: Any) -> Any:
    """True and False as a table holds them, or else the column as it is."""
    words = np.char.lower(column.astype(str)) if column.dtype.kind in "SUO" else None
    is_boolean = words is not None and np.isin(words, ("true", "false")).all()
    return words == "true" if is_boolean else column


def _predictors(table: Table, given: Any) -> dict[str, Any]:
    if isinstance(given, list):
        given = {key if isinstance(key, str) else table.name(key): key for key in given}
    return {name: _numbers(table, table.name(key)) for name, key in given.items()}


def sources(config: Mapping[str, Any], folder: Path) -> dict[str, Source]:
    """By label; a lone data set has the label "". Data keys at the top apply to every one."""
    common = {key: config[key] for key in DATA_KEYS if key in config}
    if "data" not in config and not common:
        raise fault("data", 'It is missing. Give a file, as in {file = "run.csv"}, or x and y.')
    given = config.get("data", {})
    if _is_labelled(given):
        parts = [(label, f"data.{label}", part) for label, part in section("data", given).items()]
    elif isinstance(given, list) and given:
        parts = [("", f"data[{place}]", part) for place, part in enumerate(given)]
    elif isinstance(given, Mapping) and isinstance(given.get("file"), list) and given["file"]:
        parts = [("", "data", {**given, "file": file}) for file in given["file"]]
    else:
        return {"": _source("data", given, common, folder)}
    found: dict[str, Source] = {}
    listing = [(label, _source(key, part, common, folder)) for label, key, part in parts]
    files = [source.file for _, source in listing if source.file]
    for place, (label, source) in enumerate(listing, 1):
        label = label or (_label(source.file, files) if source.file else f"data{place}")
        if label in found:
            reason = f"Two data sets get the label {label!r}. Label them, as in data.run1."
            raise fault(source.key, reason)
        found[label] = source
    return found


def _is_labelled(given: Any) -> bool:
    if not isinstance(given, Mapping) or not given.keys().isdisjoint((*DATA_KEYS, *_FILE_KEYS)):
        return False
    return any(isinstance(part, Mapping) for part in given.values())


def _label(file: Path, files: list[Path]) -> str:
    """One that a tie's formula can name: the file's, or its folder's if other files share it."""
    is_shared = any(other.stem == file.stem and other.parent != file.parent for other in files)
    stem = file.absolute().parent.name if is_shared else file.stem
    return re.sub(r"^(?=\d)", "data", re.sub(r"\W+", "_", stem))


def _source(key: str, given: Any, common: Mapping[str, Any], folder: Path) -> Source:
    given = section(key, {"file": given} if isinstance(given, str | os.PathLike) else given)
    entries = {**common, **{name: given[name] for name in DATA_KEYS if name in given}}
    if "file" not in given:
        section(key, given, (*DATA_KEYS, "file"))
        return Source(key, entries)
    with at(f"{key}.file"):
        file = existing_file(beside(folder, given["file"]), MAX_BYTES)
    options = {name: given[name] for name in given if name not in (*DATA_KEYS, *_FILE_KEYS)}
    with at(f"{key}.reader"):
        spec = reader_spec(file, given.get("reader"), options)
        if options:
            known = inspect.signature(readers[spec.get("name", "")]).parameters
            section(key, options, (*DATA_KEYS, *_FILE_KEYS, *known))
    with at(f"{key}.{listed(options) if len(options) == 1 else 'reader'}"):
        return Source(key, entries, file, readers.create(spec))


def beside(folder: Path, path: Any) -> Path:
    """A path from the config, which is relative to the config's own folder."""
    if not isinstance(path, str | os.PathLike) or not str(path) or "\0" in str(path):
        raise InputError(f"Give the path of a file, not {path!r:.100}.")
    return folder / os.path.expanduser(path)
