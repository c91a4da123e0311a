"""Load a config from a TOML, YAML or JSON file."""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import plugfit as pf

MAX_BYTES = 20_000_000
MAX_DEPTH = 30
MAX_ENTRIES = 5_000_000


def _yaml(text: str) -> Any:
    from ruamel.yaml import YAML  # YAML 1.2, in which 1e-3 is a number
    from ruamel.yaml.error import YAMLError

    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        raise ValueError(" ".join(str(error).split("To suppress")[0].split())) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key {key!r} is given twice")
        table[key] = value
    return table


_PARSERS: dict[str, Callable[[str], Any]] = {
    ".toml": tomllib.loads,
    ".yaml": _yaml,
    ".yml": _yaml,
    ".json": lambda text: json.loads(text, object_pairs_hook=_without_repeats),
}


def load(path: Path) -> Any:
    """What the file holds, in the format that its suffix names."""
    if (suffix := path.suffix.lower()) not in _PARSERS:
        raise pf.InputError(
            f"The suffix of {path.name} names no format. {pf.suggest(suffix, _PARSERS)}"
        )
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (UnicodeDecodeError, OSError) as error:
        raise pf.InputError(f"{path.name} cannot be read as UTF-8 text: {error}") from None
    try:
        return _PARSERS[suffix](text)
    except RecursionError:
        raise pf.InputError(
            f"{path.name} is nested deeper than the limit of {MAX_DEPTH}."
        ) from None
    except (ValueError, TypeError) as error:
        message = f"{path.name} cannot be read as {suffix[1:].upper()}: {error}"
        if numbers := re.findall(r"line (\d+)", str(error)):  # repr shows invisible characters
            line = "".join(text.split("\n")[int(numbers[-1]) - 1 :][:1])
            message += f". The line reads {line!r:.200}"
        raise pf.InputError(message) from None


def check_size(config: Any) -> None:
    """YAML's aliases let a few lines stand for an endless or enormous config."""
    level, entries = [config], 0
    for _ in range(MAX_DEPTH + 1):
        groups = [item for item in level if isinstance(item, (dict, list, tuple))]
        if not groups:
            return
        if (entries := entries + sum(map(len, groups))) > MAX_ENTRIES:
            raise pf.InputError(
                f"The config has more than the limit of {MAX_ENTRIES:,} entries. Put the numbers "
                "in a data file."
            )
        level = [item for g in groups for item in (g.values() if isinstance(g, dict) else g)]
    raise pf.InputError(f"The config is nested deeper than the limit of {MAX_DEPTH}.")
