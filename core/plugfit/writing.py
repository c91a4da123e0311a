"""Write files whole or not at all."""

import contextlib
import csv
import io
import os
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from .errors import InputError


@contextlib.contextmanager
def atomically(path: Any) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be a file's name, not {path!r}.")
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".plugfit-{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    is_risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_risky else cell


def write_csv(path: Any, columns: Mapping[str, Any]) -> None:
    cells = (np.asarray(column) for column in columns.values())
    lists = [c.tolist() if c.dtype.kind in "biuf" else [*map(_as_text, c.tolist())] for c in cells]
    with atomically(path) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        writer = csv.writer(text)
        writer.writerow(map(_as_text, columns))
        writer.writerows(zip(*lists, strict=True))
        text.detach()
