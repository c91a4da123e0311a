"""The container: a zip file of one JSON document and its arrays in NumPy's .npy format."""

import json
import math
import numbers
import os
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from plugfit import InputError

from ..kit.writing import atomically

FORMAT, VERSION = "plugfit", 2
_DOCUMENT = "document.json"
_LONGEST_DOCUMENT = 200_000_000


def write(path: Any, content: Mapping[str, Any]) -> None:
    arrays: list[Any] = []

    def encode(item: Any) -> Any:
        if isinstance(item, np.generic):
            item = item.item()
        if (
            item is None
            or isinstance(item, str | int)
            or (isinstance(item, float) and math.isfinite(item))
        ):
            return item
        if isinstance(item, float):
            return {"$float": str(item)}
        if isinstance(item, numbers.Complex):
            item = np.array(complex(item))
        if isinstance(item, np.ndarray):
            arrays.append(item.astype(str) if item.dtype.kind == "O" else item)
            return {"$array": f"{len(arrays) - 1}.npy"}
        if isinstance(item, Mapping):
            if all(isinstance(key, str) and not key.startswith("$") for key in item):
                return {key: encode(value) for key, value in item.items()}
            return {"$pairs": [[encode(key), encode(value)] for key, value in item.items()]}
        return [*map(encode, item)] if isinstance(item, list | tuple) else described(item)

    document = json.dumps({"format": FORMAT, "version": VERSION, **encode(content)}, indent=1)
    with atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_DOCUMENT, document)
        for place, array in enumerate(arrays):
            with archive.open(f"{place}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def described(item: Any) -> str:
    """Words for something that cannot be stored, such as a function."""
    if hasattr(item, "dist") and hasattr(item, "kwds"):
        arguments = [
            *map(str, item.args),
            *(f"{name}={value}" for name, value in item.kwds.items()),
        ]
        return f"{item.dist.name}({', '.join(arguments)})"
    return getattr(item, "__qualname__", None) or str(item)[:1000]


def read(path: Any) -> dict[str, Any]:
    """Raises InputError for a missing, foreign or newer file, and anything for a damaged one."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be a file's name, not {path!r}.")
    if not os.path.isfile(path := os.path.expanduser(path)):
        raise InputError(f"There is no file {path}.")
    with zipfile.ZipFile(path) as archive:
        sizes = [member.file_size for member in archive.infolist()]
        if (
            sum(sizes) > 100 * os.path.getsize(path)
            or archive.getinfo(_DOCUMENT).file_size > _LONGEST_DOCUMENT
        ):
            raise ValueError("it unpacks to an implausible size")
        text, arrays = archive.read(_DOCUMENT), dict[str, Any]()
        head = json.loads(text)
        if head["format"] != FORMAT or type(head["version"]) is not int or head["version"] < 1:
            raise ValueError("it has no format version")
        if head["version"] > VERSION:
            raise InputError(
                f"{path} has format version {head['version']}, from a newer plugfit; this one "
                f"reads up to version {VERSION}. Upgrade plugfit."
            )

        def decode(item: dict[str, Any]) -> Any:
            if "$array" in item:
                if (name := item["$array"]) not in arrays:
                    with archive.open(name) as member:
                        arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
                        member.read()  # the checksum is tested at the end
                    arrays[name].setflags(write=False)
                return arrays[name][()]
            return float(item["$float"]) if "$float" in item else dict(item.get("$pairs", item))

        return json.loads(text, object_hook=decode)
