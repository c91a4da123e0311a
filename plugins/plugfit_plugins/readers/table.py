"""Pick the reader for a file, and look up the columns that it returns."""

import os
import re
import unicodedata
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import plugfit as pf
from plugfit import InputError, PluginError, listed, readers, suggest
from plugfit.registry import BUILT_IN

MAX_BYTES = 500_000_000


class Table(dict[str, Any]):
    """Arrays by column name, in the file's order."""

    def name(self, key: object) -> str:
        """The name of the column that `key` stands for; see `column`."""
        if isinstance(key, str) and key in self:
            return str(key)
        if isinstance(key, str):
            for spelled in str, without_unit:
                names = [name for name in self if spelled(_folded(name)) == _folded(key)]
                if len(names) == 1:
                    return names[0]
                if names:
                    raise InputError(
                        f"{key!r} could be the column {listed(map(repr, names))}. Give the exact "
                        "name, or the column's number."
                    )
        if not re.fullmatch(r"-?\d{1,9}", str(key).strip()):
            raise InputError(f"There is no column {key!r}. {suggest(key, self)}")
        if not 1 <= (number := int(str(key))) <= len(self):
            raise InputError(f"There is no column {key}: they count from 1 to {len(self)}.")
        return list(self)[number - 1]

    def column(self, key: str | int) -> Any:
        """A column by its number, from 1, or by its name: case, spaces and a unit are ignored."""
        return self[self.name(key)]


def without_unit(name: str) -> str:
    """'Time' for 'Time (ms)', 'Time[ms]' or 'Time/ms'."""
    return re.sub(r"(\([^()]*\)|\[[^][]*\]|/[^/]*)$", "", name).strip()


def _folded(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def read_table(path: object, reader: Any = None, **options: Any) -> Table:
    """For `plugfit.read_table`."""
    path = existing_file(path, MAX_BYTES)
    chosen = readers.create(reader_spec(path, reader, options))
    label = readers.label(chosen)
    try:
        columns = chosen.read(path)
    except (InputError, OSError) as error:
        raise InputError(f"{path.name}: {error}") from None
    except Exception as error:
        raise PluginError(
            f"The reader {label!r} raised {type(error).__name__} on {path.name}: {error}"
        ) from error
    if isinstance(columns, Mapping):
        table = Table({str(name): np.asarray(column) for name, column in columns.items()})
        if len({column.shape[:1] for column in table.values()}) == 1:
            return table
    raise PluginError(f"The reader {label!r} must return a dict of columns of one length.")


def existing_file(path: Any, most_bytes: int) -> Path:
    """The path, if it is a file of at most that size. A slip in its name gets a suggestion."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give the path of a file, not {path!r:.100}.")
    path = Path(os.path.expanduser(path))
    if not os.path.isfile(path):
        siblings = sorted(os.listdir(path.parent)) if os.path.isdir(path.parent) else []
        raise InputError(f"There is no file {str(path)!r}. {_nearest(path.name, siblings)}".strip())
    if (size := path.stat().st_size) > most_bytes:
        raise InputError(
            f"{path.name} holds {size / 1e6:.0f} MB, and the limit is {most_bytes / 1e6:.0f} MB."
        )
    return path


def _nearest(name: str, names: list[str]) -> str:
    hint = suggest(name, set(names) - {name}).partition("? ")
    return hint[0] + "?" if hint[1] else ""


def reader_spec(path: Path, reader: Any, options: Mapping[str, Any]) -> Any:
    """The reader with its options, as the registry takes it."""
    reader = _reader_by_suffix(path) if reader is None else reader
    if isinstance(reader, str | Mapping):
        return {**options, **({"name": reader} if isinstance(reader, str) else reader)}
    if options:
        raise InputError(f"Give {listed(options)} to the reader itself, or give its name.")
    return reader


def _reader_by_suffix(path: Path) -> str:
    ranks: dict[str, tuple[int, bool]] = {}
    for name in readers:
        try:
            suffixes = getattr(readers[name], "suffixes", ())
        except PluginError:
            continue  # a broken reader harms no other
        for suffix in [suffixes] if isinstance(suffixes, str) else suffixes:
            if suffix == "*" or path.name.lower().endswith(suffix.lower()):
                rank = (len(suffix.strip("*")), readers.package(name) != BUILT_IN)
                ranks[name] = max(rank, ranks.get(name, rank))
    best = [name for name in ranks if ranks[name] == max(ranks.values())]
    if len(best) != 1:
        raise InputError(
            f"{'Several readers take' if best else 'No reader takes'} {path.name}. Name one with "
            f"the option reader. {suggest('', best or readers)}"
        )
    return best[0]


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"readers.read_table": read_table}
