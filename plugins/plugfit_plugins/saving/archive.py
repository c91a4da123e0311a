"""The container: a zip file of one JSON document and its arrays in NumPy's .npy format."""

import functools
import json
import math
import numbers
import os
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.protocols import FilePath

from ..kit.writing import atomically
from .fields import as_tuples

FORMAT, VERSION = "plugfit", 2
_DOCUMENT = "document.json"
# Limits that keep a small file from filling the memory: in bytes, and as a multiple of its size.
_LONGEST_DOCUMENT, _MOST_EXPANSION = 200_000_000, 100


def write(path: FilePath, content: Mapping[str, Any]) -> None:
    """Write a file of the present version, whole or not at all."""
    arrays: list[np.ndarray] = []
    head = {"format": FORMAT, "version": VERSION}
    document = json.dumps(head | _encoded(arrays, content), indent=1)
    with atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_DOCUMENT, document)
        for place, array in enumerate(arrays):
            with archive.open(f"{place}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _encoded(arrays: list[np.ndarray], item: Any) -> Any:
    """What JSON can hold in the item's place. Its arrays are added to `arrays`."""
    if isinstance(item, np.generic):
        item = item.item()
    if item is None or isinstance(item, str | int):
        return item
    if isinstance(item, float):
        return item if math.isfinite(item) else {"$float": str(item)}
    if isinstance(item, numbers.Complex):
        item = np.array(complex(item))
    if isinstance(item, np.ndarray):
        arrays.append(item.astype(str) if item.dtype.kind == "O" else item)
        return {"$array": f"{len(arrays) - 1}.npy"}
    encode = functools.partial(_encoded, arrays)
    if isinstance(item, Mapping):
        if all(isinstance(key, str) and not key.startswith("$") for key in item):
            return {key: encode(value) for key, value in item.items()}
        return {"$pairs": [[encode(key), encode(value)] for key, value in item.items()]}
    return [*map(encode, item)] if isinstance(item, list | tuple) else _described(item)


def _described(item: Any) -> str:
    """Words for something that cannot be stored, such as a function."""
    if hasattr(item, "dist") and hasattr(item, "kwds"):
        arguments = [
            *map(str, item.args),
            *(f"{name}={value}" for name, value in item.kwds.items()),
        ]
        return f"{item.dist.name}({', '.join(arguments)})"
    return getattr(item, "__qualname__", None) or str(item)[:1000]


def read(path: FilePath) -> dict[str, Any]:
    """The content. Raises InputError for a missing or newer file, and anything for a bad one."""
    if not isinstance(path, str | os.PathLike):
        raise pf.InputError(f"path must be a file's name, not {path!r}.")
    if not os.path.isfile(path := os.path.expanduser(path)):
        raise pf.InputError(f"There is no file {path}.")
    with zipfile.ZipFile(path) as archive:
        _check_size(archive, os.path.getsize(path))
        text = archive.read(_DOCUMENT)
        _check_version(json.loads(text), path)
        return json.loads(text, object_hook=functools.partial(_decoded, archive, {}))


def _check_size(archive: zipfile.ZipFile, packed: int) -> None:
    is_inflated = sum(member.file_size for member in archive.infolist()) > _MOST_EXPANSION * packed
    if is_inflated or archive.getinfo(_DOCUMENT).file_size > _LONGEST_DOCUMENT:
        raise ValueError("it unpacks to an implausible size")


def _check_version(head: Mapping[str, Any], path: str) -> None:
    if head["format"] != FORMAT or type(head["version"]) is not int or head["version"] < 1:
        raise ValueError("it has no format version")
    if head["version"] > VERSION:
        raise pf.InputError(
            f"{path} has format version {head['version']}, from a newer plugfit; this one "
            f"reads up to version {VERSION}. Upgrade plugfit."
        )


def _decoded(archive: zipfile.ZipFile, arrays: dict[str, np.ndarray], item: dict[str, Any]) -> Any:
    """What a JSON object stands for. `arrays` are those read so far, so that each is read once."""
    if "$array" in item:
        if (name := item["$array"]) not in arrays:
            with archive.open(name) as member:
                arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
                member.read()  # the checksum is tested at the end
            arrays[name].setflags(write=False)
        return arrays[name][()]
    if "$pairs" in item:
        return {as_tuples(key): value for key, value in item["$pairs"]}
    return float(item["$float"]) if "$float" in item else item
