"""Turn a table's cells into arrays: numbers, dates, times of day or text."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

import plugfit as pf

from . import numbers
from .base import CellReader
from .cells import CLOCK, DATE, EMPTY, MISSING, NUMBER, TEXT, filled_places, text_of
from .dates import parsed_clocks, parsed_dates
from .header import unique
from .layout import Block

_NOUNS = {NUMBER: "number", DATE: "date", CLOCK: "time"}


class Column:
    """The rules for a column's cells, in a file of any length and format.

    A cell may stand for several equal ones: `repeats` says for how many. `lines` is for messages.
    """

    def __init__(
        self,
        name: str,
        cells: Sequence[Any],
        kinds: str,
        reader: CellReader,
        lines: Sequence[int],
        repeats: Any = 1,
    ) -> None:
        self.name, self._cells, self._reader, self._lines = name, cells, reader, lines
        kinds = _with_missing_numbers(cells, kinds, reader)
        is_text = name.casefold() in (text.strip().casefold() for text in reader.text)
        every_kind = np.frombuffer(kinds.encode(), "S1").repeat(repeats).tobytes().decode()
        self.kind = TEXT if is_text else _kind_of_column(every_kind)
        self.has_values = self.kind in kinds
        self.evidence: dict[str, int] = {}
        if self.kind == TEXT:
            return
        if odd := re.search(f"[^{self.kind}{EMPTY}{MISSING}]", kinds):
            raise pf.InputError(
                f"{self.where(odd.start())} is no {_NOUNS[self.kind]}. Correct it, or name it in "
                "the option missing; or name the column in the option text, to keep it as text."
            )
        if MISSING in kinds:
            self._cells = ["" if k == MISSING else c for c, k in zip(cells, kinds, strict=True)]
        if self.kind == NUMBER:
            self.evidence = numbers.evidence([c if isinstance(c, str) else "" for c in self._cells])

    def where(self, index: int) -> str:
        line, text = self._lines[index], text_of(self._cells[index])
        return f"In {self._reader.noun} {line}, column {self.name!r}, {text!r:.60}"

    def array(self, usual_mark: str | None) -> Any:
        """`usual_mark` is the decimal mark of the rest of the file, if that is known."""
        if self.kind == TEXT:
            return texts_of(self._cells)
        if self.kind == DATE:
            return parsed_dates(self._cells, self._reader.dates, self.where)
        if self.kind == CLOCK:
            return parsed_clocks(self._cells)
        mark = self._decimal_mark(usual_mark)
        values = [
            cell if isinstance(cell, float) else numbers.parsed(cell, mark) if cell else np.nan
            for cell in self._cells
        ]
        return self._reader.without_missing(np.array(values))

    def _decimal_mark(self, usual_mark: str | None) -> str:
        shown = [mark for mark in self.evidence if mark]
        mark = self._reader.decimal or (shown[0] if shown else usual_mark)
        for other in set(shown) - {mark}:
            cause = "the option decimal" if self._reader.decimal else "the values above it"
            raise pf.InputError(
                f"{self.where(self.evidence[other])} has the decimal mark {other!r}, unlike "
                f"{cause}. Use one mark throughout."
            )
        if mark is None and self.evidence:
            doubtful = [p for p, cell in enumerate(self._cells) if "," in str(cell)]
            if doubtful or self._reader.may_group_with_points:
                raise pf.InputError(
                    f"{self.where([*doubtful, self.evidence['']][0])} could have a decimal mark or "
                    'a thousands separator. Set the option decimal to "," or ".".'
                )
        return mark or "."


def texts_of(cells: Iterable[Any]) -> Any:
    """A column of labels."""
    return np.array(list(map(text_of, cells)), object)


def _with_missing_numbers(cells: Sequence[Any], kinds: str, reader: CellReader) -> str:
    """The kinds, once a mark such as -999.0 among dates, times or words counts as missing."""
    if not reader.missing_numbers or NUMBER not in kinds or set(kinds) <= {NUMBER, EMPTY, MISSING}:
        return kinds
    marked = list(kinds)
    places = np.array([place for place, kind in enumerate(kinds) if kind == NUMBER])
    values = np.array([numbers.parsed_alone(cells[place]) for place in places])
    for place in places[np.isnan(reader.without_missing(values)) & ~np.isnan(values)]:
        marked[place] = MISSING
    return "".join(marked)


def _kind_of_column(kinds: str) -> str:
    """The commonest kind of value; or text, if there are words and under half are such values."""
    kind = max(_NOUNS, key=kinds.count)
    own, blank = kinds.count(kind), kinds.count(EMPTY) + kinds.count(MISSING)
    has_words = own + blank < len(kinds) and (TEXT in kinds or not own)
    return TEXT if has_words and 2 * own < len(kinds) else kind


def columns_of(block: Block, reader: CellReader) -> dict[int, Column]:
    """By their places in a row: all but those with neither a name nor a value."""
    given = {place: name for place, name in enumerate(block.names) if name}
    places = sorted({*filled_places(block.rows), *given})
    names = unique([given.get(place, "") for place in places])
    for text in reader.text:
        if text.strip().casefold() not in map(str.casefold, names):
            raise pf.InputError(f"The option text names no column. {pf.suggest(text, names)}")
    lines, columns = [row.line for row in block.rows], {}
    for name, place in zip(names, places, strict=True):
        cells = [row.cells[place] if place < len(row.cells) else "" for row in block.rows]
        kinds = "".join([row.kinds[place : place + 1] or EMPTY for row in block.rows])
        columns[place] = Column(name, cells, kinds, reader, lines)
    return columns


def decimal_mark(columns: Iterable[Column]) -> str | None:
    """The one that the columns agree on, if they show any."""
    marks = {mark for column in columns for mark in column.evidence if mark}
    return marks.pop() if len(marks) == 1 else None


def arrays_of(block: Block, reader: CellReader) -> dict[str, Any]:
    """A table's columns by name, all read with one decimal mark."""
    columns = columns_of(block, reader).values()
    mark = decimal_mark(columns)
    return {column.name: column.array(mark) for column in columns}
