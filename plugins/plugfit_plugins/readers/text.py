"""Columns of text: CSV, TSV, aligned with spaces, and most instruments' exports."""

import contextlib
import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import attrs

import plugfit as pf

from ..kit import options
from . import bulk
from .base import CellReader
from .cells import TEXT, Row, row_of
from .columns import arrays_of
from .layout import Block, find_table
from .splitting import SPACES, cells_of, find_delimiter, rows_of, words

_ENCODINGS = ["utf-8", "cp1252", "latin-1"]
_WIDE_GAP = re.compile(r"\s*\t\s*|\s{2,}")
_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": SPACES}


def _is_delimiter(value: Any) -> bool:
    is_text = isinstance(value, str)
    return is_text and (value in _NAMED_DELIMITERS or bool(re.fullmatch(r'[^\w\r\n"\0]', value)))


@attrs.frozen(kw_only=True, slots=False)
class Text(CellReader):
    """Columns separated by commas, semicolons, tabs, bars or spaces. It takes any other suffix too.

    Options:
        delimiter: one character, "tab" or "space".
        encoding: such as "cp1251". Unicode and Western Windows text need none.
        comment: what a comment starts with; "" for nothing. By default #, %, ! or //.
    """

    delimiter: str | None = options.checked(None, _is_delimiter, 'a character, "tab" or "space"')
    encoding: str | None = options.checked(None, lambda value: type(value) is str, "a name")
    comment: str | None = options.checked(None, lambda value: type(value) is str, "text")
    suffixes: ClassVar = (".csv", ".tsv", ".txt", ".dat", "*")

    def read(self, path: Path) -> dict[str, Any]:
        with contextlib.suppress(ValueError, csv.Error):  # a fault is met again below, by its line
            if columns := self._read_long(path):
                return columns
        try:
            return arrays_of(*self._table(self._decoded(path.read_bytes())[0]))
        except csv.Error as error:
            raise pf.InputError(f"It is no table: {error}. Is a quotation mark open?") from None

    def _read_long(self, path: Path) -> dict[str, Any] | None:
        for ends in bulk.ends_of(path) if self.table is None else ():
            text, encoding = self._decoded(ends.content)
            try:
                block, reader = self._table(text)
            except pf.InputError:  # as half a preamble may cause
                continue
            head_lines = ends.head_lines(text)
            if block.rows[0].line <= head_lines < block.rows[-1].line:
                body = bulk.Body(path, ends, encoding, block, reader)
                return bulk.read(body, block, head_lines, reader)
        return None

    def _decoded(self, content: bytes) -> tuple[str, str]:
        """The text, and its encoding."""
        from bs4.dammit import UnicodeDammit

        if not content:
            raise pf.InputError("It is empty.")
        stated = [self.encoding.lower()] if self.encoding else []
        decoded = UnicodeDammit(content, stated, user_encodings=_ENCODINGS)
        text, encoding = decoded.unicode_markup or "", decoded.original_encoding or ""
        if text and stated and encoding != stated[0]:
            raise pf.InputError(f"It is not {self.encoding} text. Check the option encoding.")
        if text[:1000].count("\0") > 0.3 * len(text[:1000]) or text.startswith("PK\3\4"):
            raise pf.InputError(
                "It is not text. Save it as CSV or xlsx; or, if it is UTF-16 without a byte-order "
                'mark, set the option encoding to "utf-16-le".'
            )
        return text, encoding

    @property
    def comment_initials(self) -> str:
        return "#%!/" if self.comment is None else self.comment[:1]

    @property
    def comment_pattern(self) -> str:
        if self.comment is None:
            return r"#(?![A-Z/0]{2,5}[!?]|N/A|NV\b)|%|!|//"  # but not a spreadsheet's #DIV/0!
        return re.escape(self.comment) or "(?!)"

    def _table(self, text: str) -> tuple[Block, "Text"]:
        """The table, and this reader with the delimiter that was found."""
        lines = re.split(r"\r\n|\r|\n", text)
        lines[: self.skip] = [""] * len(lines[: self.skip])
        opening = re.compile(rf"[ \t]*(?:{self.comment_pattern})")
        comments = {n: line for n, line in enumerate(lines, 1) if opening.match(line)}
        for number in comments:
            lines[number - 1] = ""
        delimiter = _NAMED_DELIMITERS.get(str(self.delimiter), self.delimiter) or find_delimiter(
            lines[self.header or 0 :], self.decimal
        )
        reader = _Settled(**attrs.asdict(attrs.evolve(self, delimiter=delimiter)), lines=lines)
        rows = list(rows_of(lines, delimiter, self.marks))
        remarks = [Row(number, [line], TEXT, True) for number, line in comments.items()]
        block = find_table(sorted(rows + remarks) if remarks else rows, reader)
        if self.comment is None and block.shape.startswith(TEXT):
            _refuse_labels_like_comments(comments, block, delimiter)
        return block, reader


def _refuse_labels_like_comments(comments: dict[int, str], block: Block, delimiter: str) -> None:
    for number, line in comments.items():
        if row_of(number, cells_of(line, delimiter)).kinds == block.rows[0].kinds:
            raise pf.InputError(
                f"Line {number} could be a comment, or data whose label starts like one. Set the "
                f'option comment to "{line.lstrip()[0]}" to leave it out, or to "" to keep it.'
            )


@attrs.frozen(kw_only=True, slots=False)
class _Settled(Text):
    """The reader once it knows the file's delimiter."""

    lines: Sequence[str]

    @property
    def has_delimiter(self) -> bool:
        return self.delimiter != SPACES

    @property
    def may_align(self) -> bool:
        return self.delimiter == "\t"

    @property
    def may_group_with_points(self) -> bool:
        return self.delimiter == ";"  # the delimiter of those who write decimal commas

    def spellings(self, row: Row) -> list[Sequence[Any]]:
        line = self.lines[row.line - 1]
        if not line:
            line = re.sub(rf"^\s*(?:{self.comment_pattern})+\s*", "", row.cells[0])
        elif self.delimiter not in (SPACES, "\t"):
            if row.width == 1:  # names may be lined up with spaces above data with delimiters
                return [row.cells, _WIDE_GAP.split(row.cells[0])]
            is_prose = self.delimiter == "," and ", " in line and '"' not in line
            return [row.cells, *[re.split(",(?! )", line)] * is_prose]  # as in "Time, s"
        line = re.sub(r"(?i)^\s*(data|columns?): ", "", line).strip(" ")
        own = row.cells if self.lines[row.line - 1] else cells_of(line, str(self.delimiter))
        with_units = re.findall(r"(?i)date time|[^\s,]+(?: ?(?:\([^()]*\)|\[[^][]*\]))?", line)
        return [own, _WIDE_GAP.split(line), with_units, words(line)]


@pf.hookimpl
def plugfit_readers() -> dict[str, type]:
    return {"text": Text}
