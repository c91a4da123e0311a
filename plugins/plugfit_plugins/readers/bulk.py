"""Read a long text file at pandas' speed, once its two ends have shown how it is laid out.

pandas only splits the rows and converts plain numbers. What any other cell means is left to
`Column`, as in a short file. If a row could change the layout, the file is read cell by cell.
"""

import io
import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .cells import NUMBER, TEXT, kind_of, kinds_of, row_of
from .columns import Column, columns_of, decimal_mark, texts_of
from .layout import Block, has_content
from .splitting import REMARK, SPACES, cells_of

_HEAD, _TAIL, _CHUNK = 12_000, 3000, 2**16  # bytes
# A column with half of its cells words is text. One with fewer passes this test once in 1e28.
_SAMPLE, _MOSTLY = 500, 0.75


class NotPlainError(ValueError):
    """The file has to be read cell by cell."""


class Ends(NamedTuple):
    """The first and the last lines of a file, joined."""

    content: bytes
    head_line_feeds: int

    def head_lines(self, text: str) -> int:
        """How many lines of the decoded content are from the top. A lone CR ends a line too."""
        head = "\n".join(text.split("\n")[: self.head_line_feeds]) + "\n"
        return len(head.encode().splitlines())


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


class Body:
    """The lines of a file from its table's first row to its last. `block` is found in the ends."""

    def __init__(self, path: Path, ends: Ends, encoding: str, block: Block, reader: Any) -> None:
        self._path, self._block, self._reader = path, block, reader
        self._wide_encoding = encoding if "\n".encode(encoding) != b"\n" else None
        self.encoding = "utf-8" if self._wide_encoding else encoding
        lines = self._narrowed(ends.content).splitlines(keepends=True)
        self._start = sum(map(len, lines[: block.rows[0].line - 1]))
        self._footer = b"".join(lines[block.rows[-1].line :])

    def _narrowed(self, content: bytes) -> bytes:
        """UTF-16 and UTF-32 become UTF-8, which can be searched as bytes."""
        return content.decode(self._wide_encoding).encode() if self._wide_encoding else content

    @cached_property
    def content(self) -> bytes:
        """Without the comments."""
        whole = self._narrowed(self._path.read_bytes())
        content = whole[self._start : len(whole) - len(self._footer)]
        if b"\0" in content:
            raise NotPlainError("pandas would end a cell at the null byte")
        if not any(byte in content for byte in self._comment_initials):
            return content
        comment = rf"\n[ \t]*(?:{self._reader.comment_pattern})[^\r\n]*".encode(self.encoding)
        content, comments = re.subn(comment, b"\n", content)
        if comments and self._reader.comment is None and self._block.shape.startswith(TEXT):
            raise NotPlainError("a comment may be a label")
        return content

    @property
    def _comment_initials(self) -> bytes:
        return bytes(self._reader.comment_initials.encode(self.encoding))

    def source(self) -> tuple[Any, int]:
        """What pandas is to read, and how many lines of it to skip."""
        if self._wide_encoding or self._footer.strip(b"\r\n") or self._needs_cleaning():
            return io.BytesIO(self.content), 0
        return self._path, self._block.rows[0].line - 1  # given a path, pandas uses threads

    def _needs_cleaning(self) -> bool:
        wanted = self._comment_initials + b"\0"
        with self._path.open("rb") as file:
            file.seek(self._start)
            chunks = iter(lambda: file.read(_CHUNK), b"")
            return any(byte in chunk for chunk in chunks for byte in wanted)


def read(body: Body, block: Block, head_lines: int, reader: Any) -> dict[str, Any]:
    """The columns; or a ValueError, if any row has to be looked at by itself.

    `block` is the table as `reader` found it in the ends, of which `head_lines` are from the top.
    """
    columns, width = columns_of(block, reader), len(block.rows[0].cells)
    numeric = [place for place, column in columns.items() if column.kind == NUMBER]
    mark = reader.decimal or decimal_mark(columns.values())
    if not numeric or (mark is None and reader.may_group_with_points):
        raise NotPlainError("the ends do not show how numbers are written")
    frame = _frame(body, width, numeric, mark, reader)
    unused = set(frame) - columns.keys()
    if frame.shape[1] != width or any((frame[place] != "").any() for place in unused):
        raise NotPlainError("there are more columns than the ends show")
    arrays = {place: _array(frame, place, column, reader) for place, column in columns.items()}
    head_rows = sum(row.line <= head_lines for row in block.rows)
    for place in numeric:
        known = columns[place].array(mark)[:head_rows]
        if not np.array_equal(arrays[place][:head_rows], known, equal_nan=True):
            raise NotPlainError("pandas has counted the lines above the table otherwise")
    _check_rows(body, frame, {p: array for p, array in arrays.items() if p < width}, reader)
    return {columns[place].name: array for place, array in arrays.items()}


def _frame(body: Body, width: int, numeric: list[int], mark: str | None, reader: Any) -> Any:
    import pandas as pd

    is_spaced = reader.delimiter == SPACES
    words = [word for word in reader.marks if word and kind_of(word, ()) != NUMBER]
    words += [spelled(word) for word in words for spelled in (str.upper, str.capitalize)]
    words += ["NaN"] if is_spaced else ["NaN", ""]  # between spaces, "" means a short row
    source, skipped = body.source()
    return pd.read_csv(
        source,
        sep=r"\s+" if is_spaced else reader.delimiter,
        engine="c",
        header=None,
        skiprows=skipped,
        dtype={place: float if place in numeric else object for place in range(width)},
        decimal=mark or ".",
        na_values=dict.fromkeys(numeric, words),
        keep_default_na=False,
        skipinitialspace=True,
        encoding=body.encoding,
        compression=None,
    )


def _array(frame: Any, place: int, in_ends: Column, reader: Any) -> Any:
    if place not in frame:  # a name with no cells under it
        return in_ends.array(None)[:1].repeat(len(frame))
    if in_ends.kind != NUMBER:
        return _array_of_cells(frame[place].to_numpy(), in_ends, reader)
    values = frame[place].to_numpy(copy=True)
    if not in_ends.has_values and set(np.unique(values[~np.isnan(values)])) in ({0}, {1}, {0, 1}):
        raise NotPlainError("pandas takes True and False for numbers, in a column of nothing else")
    return reader.without_missing(values)


def _array_of_cells(cells: Any, in_ends: Column, reader: Any) -> Any:
    """Dates, times or text. A cell that recurs is read once."""
    import pandas as pd

    if len(set(cells[:_SAMPLE])) < _SAMPLE:
        places, distinct = pd.factorize(cells)
    else:  # as with time stamps: a search for repeats would not pay
        places, distinct = np.arange(len(cells)), cells
    joined = "".join(distinct)
    if "\n" in joined or "\r" in joined or "\x1a" in joined:
        raise NotPlainError("a quotation mark may be open, or two files may have been joined")
    if in_ends.kind == TEXT and _is_plainly_text(cells, reader):
        return texts_of(distinct)[places]
    stripped = list(map(str.strip, distinct))
    kinds = kinds_of(stripped, reader.marks)
    no_lines = range(len(stripped))  # an error is met again cell by cell, with its line
    column = Column(in_ends.name, stripped, kinds, reader, no_lines, np.bincount(places))
    if column.kind != in_ends.kind:
        raise NotPlainError("the ends are unlike the rest")
    return column.array(None)[places]


def _is_plainly_text(cells: Any, reader: Any) -> bool:
    """Spares a look at each of a million labels."""
    sample = [cell.strip() for cell in np.random.default_rng(0).choice(cells, _SAMPLE)]
    return kinds_of(sample, reader.marks).count(TEXT) >= _MOSTLY * _SAMPLE


def _check_rows(body: Body, frame: Any, arrays: dict[int, Any], reader: Any) -> None:
    """Refuse the rows that pandas takes for data with gaps, but that may be damaged or no data."""
    texts = [place for place, array in arrays.items() if array.dtype == object]
    values = [place for place in arrays if place not in texts]
    if texts and reader.delimiter == SPACES and REMARK.encode() in body.content:
        raise NotPlainError("a remark may have been taken for cells")
    if values and not np.isnan(arrays[values[-1]]).any():
        return
    if not values or _has_short_rows(body, frame, values[-1], reader.delimiter):
        raise NotPlainError("pandas pads a short row")
    has_no_value = np.all([np.isnan(arrays[place]) for place in values], axis=0)
    if has_no_value.any() and (texts or _has_rules(body, reader.delimiter)):
        raise NotPlainError("a row without values may part two tables, or be a rule")


def _has_short_rows(body: Body, frame: Any, last_value: int, delimiter: str) -> bool:
    if delimiter == SPACES:
        return bool((frame[last_value] == "").any())
    written = (frame[place] for place in frame if frame[place].dtype == object)
    quoted = sum("".join(cells.to_numpy()).count(delimiter) for cells in written)
    between_cells = body.content.count(delimiter.encode(body.encoding)) - quoted
    return bool(between_cells != len(frame) * (frame.shape[1] - 1))


def _has_rules(body: Body, delimiter: str) -> bool:
    """Whether any line holds only dashes or delimiters."""
    without_digits = set(re.findall(rb"\n([^\d\r\n]+)(?=[\r\n])", body.content))
    lines = (line.decode(body.encoding) for line in without_digits if line.strip(b" "))
    return not all(has_content(row_of(0, cells_of(line, delimiter))) for line in lines)
