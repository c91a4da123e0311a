"""Write files whole or not at all."""

import contextlib
import csv
import io
import os
import shutil
import stat
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

import plugfit as pf


@contextlib.contextmanager
def atomically(path: object) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path`, with its permissions, only once it is complete."""
    if not isinstance(path, str | os.PathLike):
        raise pf.InputError(f"path must be a file's name, not {path!r}.")
    target = Path(path).expanduser()
    try:
        is_stream = target.exists() and not target.is_file()  # a pipe or a device must stay one
        with target.open("wb") if is_stream else _draft_of(target.resolve()) as file:
            yield file
    except OSError as error:
        raise pf.InputError(f"{path} cannot be written: {error.strerror or error}.") from error


@contextlib.contextmanager
def _draft_of(target: Path) -> Iterator[IO[bytes]]:
    draft = target.with_name(f".plugfit-{uuid.uuid4().hex}")
    is_new = not target.exists()
    # Whoever opens the draft keeps that access, so it is closed to others from its creation.
    mode = 0o666 if is_new else target.stat().st_mode & 0o600
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            if not is_new:
                _copy_permissions(target, draft)
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _copy_permissions(target: Path, draft: Path) -> None:
    """The owner, the group and the mode, as far as the user and the file system allow."""
    old = target.stat()
    if hasattr(os, "chown"):
        for owner, group in (-1, old.st_gid), (old.st_uid, -1):
            with contextlib.suppress(OSError):
                os.chown(draft, owner, group)
    if hasattr(os, "removexattr"):  # the folder's access control list may admit more people
        with contextlib.suppress(OSError):
            os.removexattr(draft, "system.posix_acl_access")
    with contextlib.suppress(OSError):  # a memory stick has no modes
        if draft.stat().st_gid == old.st_gid:
            shutil.copystat(target, draft)  # with the target's own list
            os.utime(draft)
        else:  # another group gets no more than everybody had
            group_as_others = (old.st_mode & stat.S_IRWXO) << 3
            draft.chmod(stat.S_IMODE(old.st_mode) & (~stat.S_IRWXG | group_as_others))


def _as_text(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    is_risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_risky else cell


def write_csv(path: object, columns: Mapping[str, Any]) -> None:
    """Write columns of one length under their names, in UTF-8."""
    cells = (np.asarray(column) for column in columns.values())
    lists = [c.tolist() if c.dtype.kind in "biuf" else [*map(_as_text, c.tolist())] for c in cells]
    with atomically(path) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        writer = csv.writer(text)
        writer.writerow(map(_as_text, columns))
        writer.writerows(zip(*lists, strict=True))
        text.detach()
