"""What kind of thing a cell holds, and rows of such cells."""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from .dates import CLOCK_PATTERN, DATE_PATTERN
from .numbers import NUMBER_PATTERN, TYPOGRAPHY

# One letter for each kind, so that a row's kinds are a string.
EMPTY, MISSING, NUMBER, DATE, CLOCK, GARBLED, TEXT = " mndcgt"
VALUES = NUMBER + DATE + CLOCK + GARBLED

MISSING_MARKS = (
    *"nan -nan na n/a n.a. <na> null none nat ? - -- --- – — . #n/a #div/0! #value! #ref!".split(),
    *"#num! #name? #null! #nv #wert! #zahl!".split(),
)
_KIND = re.compile(
    rf"(?P<{NUMBER}>{NUMBER_PATTERN})|(?P<{DATE}>{DATE_PATTERN})|(?P<{CLOCK}>{CLOCK_PATTERN})"
    # Numbers run together, by a wrong delimiter or a slip, must not pass for a remark.
    rf"|(?P<{GARBLED}>(?=\D*\d)(?:[-+.,;|\s\d]|(?<=\d)e)+)",
    re.IGNORECASE,
)
_LONGEST_VALUE = 400
_DIGITS_AS_ONES = str.maketrans("023456789", "1" * 9)


class Row(NamedTuple):
    """Cells are text, or floats where the file says that they are numbers."""

    line: int
    cells: Sequence[Any]
    kinds: str
    is_comment: bool = False

    @property
    def width(self) -> int:
        return len(self.kinds.rstrip())

    @property
    def values(self) -> int:
        return sum(map(self.kinds.count, VALUES))

    @property
    def joined(self) -> str:
        return " ".join(map(self.text, range(self.width)))

    def cut(self, part: slice) -> "Row":
        return self._replace(cells=self.cells[part], kinds=self.kinds[part])

    def text(self, place: int) -> str:
        return text_of(self.cells[place]) if place < len(self.cells) else ""


def text_of(cell: Any) -> str:
    """A cell as a name or a label, with runs of white space made single."""
    return f"{cell:.15g}" if isinstance(cell, float) else " ".join(cell.split())


def kind_of(cell: Any, missing: Collection[str] = MISSING_MARKS) -> str:
    """One letter that says what a cell holds, such as `NUMBER` or `EMPTY`."""
    if isinstance(cell, float):
        return MISSING if f"{cell:.15g}" in missing else NUMBER
    if not cell:
        return EMPTY
    if cell.lower() in missing:
        return MISSING
    if len(cell) > _LONGEST_VALUE:
        return TEXT
    match = _KIND.fullmatch(cell if cell.isascii() else cell.translate(TYPOGRAPHY))
    return str(match.lastgroup) if match else TEXT


def digits_as_ones(text: str) -> str:
    """Many cells or lines share such a pattern, which shows their kind as well as they do."""
    return text.translate(_DIGITS_AS_ONES)


def kinds_of(cells: Sequence[str], missing: Collection[str]) -> str:
    """`kind_of` for many cells of one line each."""
    joined, first = digits_as_ones("\n".join([*cells, ""])), digits_as_ones(cells[0])
    is_uniform = joined == f"{first}\n" * len(cells)
    if is_uniform and first.lower() not in map(digits_as_ones, missing):  # as time stamps are
        return kind_of(first, ()) * len(cells)
    patterns = joined.split("\n")[:-1]
    kinds = {pattern: kind_of(pattern, ()) for pattern in set(patterns)}
    pairs = zip(cells, patterns, strict=True)
    return "".join([MISSING if cell.lower() in missing else kinds[p] for cell, p in pairs])


def row_of(line: int, cells: Sequence[Any], missing: Collection[str] = MISSING_MARKS) -> Row:
    """A line's cells, stripped, with the kind of each."""
    cells = [cell if isinstance(cell, float) else cell.strip().strip("\0\x1a") for cell in cells]
    return Row(line, cells, "".join([kind_of(cell, missing) for cell in cells]))


def filled_places(rows: Sequence[Row]) -> list[int]:
    """The columns in which any of the rows has a cell that is not empty."""
    patterns = {row.kinds for row in rows}
    return sorted({p for kinds in patterns for p, kind in enumerate(kinds) if kind != EMPTY})
