"""The `data` key: inline numbers or the columns of a file, for one data set or several."""

import inspect
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import plugfit as pf
from plugfit.inputs import PER_ROW

from ..formulas.noise import is_noise_formula
from ..readers.table import Table, existing_file, read_table, reader_spec, without_unit
from .columns import default_columns, take_columns, with_complex_y
from .files import MAX_BYTES
from .keys import at, fault, numeric, section
from .many import LongTable, WideTable, wide_columns

_OTHER_KEYS = ("columns", "covariance", "support", "mask", "ranges", "nan_policy", "by")
DATA_KEYS = ("x", *PER_ROW, *_OTHER_KEYS)
_FILE_KEYS = ("file", "reader")


class LabelledData(NamedTuple):
    """A data set or a table of many, with the names that its file gave to x and y."""

    data: pf.Data | LongTable | WideTable
    labels: dict[str, str]  # the columns that x and y came from
    x_names: tuple[str, ...]  # what a formula may call x
    table: Table  # its file's; empty if it has none


class DataEntry(NamedTuple):
    """One data set's entries, checked as far as can be without reading its file."""

    key: str
    entries: dict[str, Any]
    file: Path | None = None
    reader: Any = None

    def load(self, of_model: Sequence[str | int] = ()) -> LabelledData:
        """Read any file and check the numbers. `of_model` are the columns that the model takes."""
        entries, labels = dict(self.entries), {}
        x_names: tuple[str, ...] = ()
        table, wide = Table(), None
        if not self.file and "by" in entries:
            raise fault(f"{self.key}.by", "It would name a column, but no file is given.")
        if self.file:
            with at(f"{self.key}.file"):
                table = read_table(self.file, self.reader)
            if "x" not in entries:
                entries = default_columns(self.key, table, entries) | entries
            asked = entries["x"]
            with at(f"{self.key}.y"):
                table = with_complex_y(table, entries)
                wide = wide_columns(table, entries, of_model)
            if wide:
                del entries["y"]
            labels = take_columns(self.key, table, entries)
            if "x" in labels:
                x_names = (str(asked), labels["x"], without_unit(labels["x"]))
        for role in [role for role in entries if role not in ("nan_policy", "mask", "by")]:
            key, given = f"{self.key}.{role}", entries[role]
            if role == "columns" or (role in ("x", "support") and isinstance(given, Mapping)):
                entries[role] = {
                    n: numeric(f"{key}.{n}", v) for n, v in section(key, given).items()
                }
            elif isinstance(given, str) and role in ("x", "y"):
                raise fault(key, f"{given!r:.100} would name a column, but no file is given.")
            elif not (role == "sigma" and _is_formula(given, entries.get("x"))):
                entries[role] = numeric(key, given)
        if wide:
            return LabelledData(
                WideTable.of(self.key, table, wide, entries), labels, x_names, table
            )
        named = {axis: labels[axis] for axis in "xy" if axis in labels}  # so that plots get them
        if "by" in entries:
            with at(f"{self.key}.by"):
                long = LongTable.of(table, entries.pop("by"), entries | named)
            return LabelledData(long, labels, x_names, table)
        with at(self.key):
            entries |= named
            data = pf.Data(entries.pop("x", None), **entries, data=table if named else None)
        return LabelledData(data, labels, x_names, table)


def _is_formula(sigma: Any, x: Any) -> bool:
    predictors = list(x) if isinstance(x, Mapping) else ["x"]
    return isinstance(sigma, str) and is_noise_formula(sigma, predictors)


def data_entries(config: Mapping[str, Any], folder: Path) -> dict[str, DataEntry]:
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
        return {"": _entry("data", given, common, folder)}
    found: dict[str, DataEntry] = {}
    listing = [(label, _entry(key, part, common, folder)) for label, key, part in parts]
    files = [entry.file for _, entry in listing if entry.file]
    for place, (label, entry) in enumerate(listing, 1):
        label = label or (_label(entry.file, files) if entry.file else f"data{place}")
        if label in found:
            reason = f"Two data sets get the label {label!r}. Label them, as in data.run1."
            raise fault(entry.key, reason)
        found[label] = entry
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


def _entry(key: str, given: Any, common: Mapping[str, Any], folder: Path) -> DataEntry:
    given = section(key, {"file": given} if isinstance(given, str | os.PathLike) else given)
    entries = {**common, **{name: given[name] for name in DATA_KEYS if name in given}}
    if "file" not in given:
        section(key, given, (*DATA_KEYS, "file"))
        return DataEntry(key, entries)
    with at(f"{key}.file"):
        file = existing_file(beside(folder, given["file"]), MAX_BYTES)
    options = {name: given[name] for name in given if name not in (*DATA_KEYS, *_FILE_KEYS)}
    with at(f"{key}.reader"):
        spec = reader_spec(file, given.get("reader"), options)
        if options:
            known = inspect.signature(pf.readers[spec.get("name", "")]).parameters
            section(key, options, (*DATA_KEYS, *_FILE_KEYS, *known))
    with at(f"{key}.{pf.listed(options) if len(options) == 1 else 'reader'}"):
        return DataEntry(key, entries, file, pf.readers.create(spec))


def beside(folder: Path, path: Any) -> Path:
    """A path from the config, which is relative to the config's own folder."""
    if not isinstance(path, str | os.PathLike) or not str(path) or "\0" in str(path):
        raise pf.InputError(f"Give the path of a file, not {path!r:.100}.")
    return folder / os.path.expanduser(path)
