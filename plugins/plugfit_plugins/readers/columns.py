"""Turn a table's cells into arrays: numbers, dates, times of day or text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import plugfit as pf

from . import numbers
from .base import CellReader
from .cells import CLOCK, DATE, EMPTY, MISSING, NUMBER, TEXT, Row
from .dates import parsed_clocks, parsed_dates
from .header import unique
from .layout import Block

_NOUNS = {NUMBER: "number", DATE: "date", CLOCK: "time"}


class Column:
    def __init__(self, name: str, place: int, rows: Sequence[Row], reader: CellReader) -> None:
        self.name, self.place, self._rows, self._reader = name, place, rows, reader
        self._kinds = kinds = "".join([row.kinds[place : place + 1] or EMPTY for row in rows])
        self.kind = max(_NOUNS, key=kinds.count)
        blank, own = kinds.count(EMPTY) + kinds.count(MISSING), kinds.count(self.kind)
        is_text = name.casefold() in (text.strip().casefold() for text in reader.text)
        if is_text or (own + blank < len(rows) and 2 * own < len(rows) and _is_wordy(kinds, own)):
            self.kind = TEXT
        elif own + blank < len(rows):
            odd = next(p for p, kind in enumerate(kinds) if kind not in (self.kind, EMPTY, MISSING))
            raise pf.InputError(
                f"{self.where(odd)} is no {_NOUNS[self.kind]}. Correct it, or name it in the "
                "option missing; or name the column in the option text, to keep it as text."
            )
        pairs = zip(rows, kinds, strict=True)
        self._cells = [row.cells[place] if kind == self.kind else "" for row, kind in pairs]
        written = [cell if isinstance(cell, str) else "" for cell in self._cells]
        self.evidence = numbers.evidence(written) if self.kind == NUMBER else {}

    def where(self, index: int) -> str:
        row = self._rows[index]
        return (
            f"In {self._reader.noun} {row.line}, column {self.name!r}, {row.text(self.place)!r:.60}"
        )

    def array(self, usual_mark: str | None) -> Any:
        """`usual_mark` is the decimal mark of the rest of the file, if that is known."""
        if self.kind == TEXT:
            return np.array([row.text(self.place) for row in self._rows], object)
        if self.kind == DATE:
            return parsed_dates(self._cells, self._reader.dates, self.where)
        if self.kind == CLOCK:
            return parsed_clocks(self._cells)
        mark = self._decimal_mark(usual_mark)
        return np.array(
            [
                cell if isinstance(cell, float) else numbers.parsed(cell, mark) if cell else np.nan
                for cell in self._cells
            ]
        )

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


def _is_wordy(kinds: str, own: int) -> bool:
    return TEXT in kinds or not own


def columns_of(block: Block, reader: CellReader) -> list[Column]:
    """All but those with neither a name nor a value."""
    patterns = {row.kinds for row in block.rows}
    used = {place for kinds in patterns for place, kind in enumerate(kinds) if kind != EMPTY}
    given = {place: name for place, name in enumerate(block.names) if name}
    places = sorted(used | given.keys())
    names = unique([given.get(place, "") for place in places])
    for text in reader.text:
        if text.strip().casefold() not in map(str.casefold, names):
            raise pf.InputError(f"The option text names no column. {pf.suggest(text, names)}")
    return [Column(n, place, block.rows, reader) for n, place in zip(names, places, strict=True)]


def decimal_mark(columns: Sequence[Column]) -> str | None:
    """The one that the columns agree on, if they show any."""
    marks = {mark for column in columns for mark in column.evidence if mark}
    return marks.pop() if len(marks) == 1 else None


def arrays_of(block: Block, reader: CellReader) -> dict[str, Any]:
    columns = columns_of(block, reader)
    mark = decimal_mark(columns)
    return {column.name: column.array(mark) for column in columns}
