"""Read a long text file at pandas' speed, once its two ends have shown how it is laid out."""

import io
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .cells import DATE, NUMBER, TEXT, row_of
from .columns import Column, columns_of, decimal_mark
from .layout import Block
from .splitting import SPACES

_HEAD, _TAIL, _CHUNK = 12_000, 3000, 2**16  # bytes


class Ends(NamedTuple):
    """The first and the last lines of a file, joined."""

    content: bytes
    head_lines: int

    def enclose(self, block: Block) -> bool:
        """Whether the table runs from the first lines into the last."""
        return block.rows[0].line <= self.head_lines < block.rows[-1].line


def ends_of(path: Path) -> Iterator[Ends]:
    """With ever more of the first lines, to get past a long preamble. A short file gives none."""
    length, size = _HEAD, path.stat().st_size
    while size >= (2 if length == _HEAD else 8) * (length + _TAIL):
        with path.open("rb") as file:
            head = file.read(length).rpartition(b"\n")[0]
            file.seek(-_TAIL, os.SEEK_END)
            _, newline, tail = file.read().partition(b"\n")
        if head and newline:
            yield Ends(head + newline + tail, head.count(b"\n") + 1)
        length *= 2


def read(path: Path, ends: Ends, encoding: str, block: Block, reader: Any) -> dict[str, Any] | None:
    """The columns; or None, or a ValueError, if any row has to be looked at by itself.

    `block` is the table as found in the ends, by `reader`.
    """
    columns, first = columns_of(block, reader), block.rows[0]
    numeric = [column for column in columns if column.kind == NUMBER]
    mark = reader.decimal or decimal_mark(columns)
    if not numeric:
        return None
    if columns[-1].place >= len(first.cells) or (mark is None and reader.may_group_with_points):
        return None
    bare = _stripper(path, ends, encoding, block, reader)
    # Given the path itself, pandas reads in several threads.
    source = io.BytesIO(bare(path.read_bytes())) if bare else path
    frame = _frame(source, encoding, block, numeric, mark, reader)
    unused = set(frame) - {column.place for column in columns}
    if frame.shape[1] != len(first.cells) or any((frame[place] != "").any() for place in unused):
        return None
    arrays = {column.name: _array(frame[column.place], column, reader) for column in columns}
    known = numeric[0].array(mark)[: sum(row.line <= ends.head_lines for row in block.rows)]
    if not np.array_equal(arrays[numeric[0].name][: len(known)], known, equal_nan=True):
        return None  # pandas has counted the lines above the table otherwise
    if reader.delimiter != SPACES and np.isnan(arrays[numeric[-1].name]).any():
        # pandas pads short rows, and keeps rows of bare delimiters.
        delimiter, rows = reader.delimiter.encode(), len(frame) - len(block.rows)
        whole = path.read_bytes()
        content, seen = (bare(own) if bare else own for own in (whole, ends.content))
        unseen = content.count(delimiter) - seen.count(delimiter)
        is_blank = np.isnan([arrays[column.name] for column in numeric]).all(axis=0)
        if unseen != rows * (frame.shape[1] - 1) or is_blank.any():
            return None
    return arrays


def _stripper(
    path: Path, ends: Ends, encoding: str, block: Block, reader: Any
) -> Callable[[bytes], bytes] | None:
    """A function that cuts the footer and blanks the comments; None if the data have neither."""
    lines = ends.content.split(b"\n")
    footer = b"\n".join(lines[block.rows[-1].line :])
    end = -len(footer) - 1 if footer.strip(b"\r\n\0") else None
    may_be_labels = reader.comment is None and block.shape.startswith(TEXT)
    if not may_be_labels and "\n".encode(encoding) == b"\n":
        top = len(b"\n".join(lines[: block.rows[0].line]))
        if _holds_any(path, top, reader.comment_initials.encode(encoding)):
            comment = rf"\n[ \t]*(?:{reader.comment_pattern})[^\r\n]*".encode(encoding)
            return lambda content: re.sub(comment, b"\n", content[:end])
    return (lambda content: content[:end]) if end else None


def _holds_any(path: Path, offset: int, wanted: bytes) -> bool:
    with path.open("rb") as file:
        file.seek(offset)
        chunks = iter(lambda: file.read(_CHUNK), b"")
        return any(byte in chunk for chunk in chunks for byte in wanted)


def _frame(
    source: Any, encoding: str, block: Block, numeric: list[Column], mark: str | None, reader: Any
) -> Any:
    import pandas as pd

    places, is_spaced = [column.place for column in numeric], reader.delimiter == SPACES
    marks = ["NaN", *reader.marks, *map(str.upper, reader.marks), *[""] * (not is_spaced)]
    return pd.read_csv(
        source,
        sep=r"\s+" if is_spaced else reader.delimiter,
        engine="c",
        header=None,
        skiprows=block.rows[0].line - 1,
        dtype={p: float if p in places else object for p in range(len(block.rows[0].cells))},
        decimal=mark or ".",
        na_values=dict.fromkeys(places, marks),
        keep_default_na=False,
        skipinitialspace=True,
        encoding=encoding,
        compression=None,
    )


def _array(cells: Any, column: Column, reader: Any) -> Any:
    import pandas as pd

    if column.kind == NUMBER:
        return cells.to_numpy(copy=True)
    if column.kind == DATE and re.match(r"\d{4}-", cells[0]):
        times = pd.to_datetime(cells, format="ISO8601", utc=True).dt.tz_convert(None)
        return times.to_numpy("datetime64[us]", copy=True)
    places, distinct = pd.factorize(cells.to_numpy())
    if column.kind != TEXT:
        rows = [row_of(0, [cell], reader.marks) for cell in distinct]
        return Column(column.name, 0, rows, reader).array(None)[places]
    joined = "\0".join(["", *distinct])
    if "\n" in joined or (
        not column.place and re.search(rf"\0(?:{reader.comment_pattern})", joined)
    ):
        raise ValueError("a quotation mark may be open, or a label may be a comment")
    return np.array([" ".join(cell.split()) for cell in distinct], object)[places]
