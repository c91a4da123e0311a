"""Numbers as they are written round the world, and which mark is the decimal one."""

import math
import re
from collections.abc import Sequence

TYPOGRAPHY = str.maketrans("−–－＋．，’\xa0\u202f\u2009", "---+.,'   ")


def _written_with(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+(?:[{decimal}]\d*)?"
    plain = rf"(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[ed][-+]?\d+)?"
    return rf"[-+]?(?:{plain}|{grouped}|inf(?:inity)?|∞)"


_NOTATIONS = {
    ".": re.compile(_written_with(".", ","), re.IGNORECASE),
    ",": re.compile(_written_with(",", "."), re.IGNORECASE),
}
NUMBER_PATTERN = "|".join(notation.pattern for notation in _NOTATIONS.values())
_TO_PYTHON = {
    mark: str.maketrans({mark: ".", other: "", " ": "", "'": "", "d": "e", "D": "e", "∞": "inf"})
    for mark, other in (".,", ",.")
}


def possible_marks(cell: str) -> str:
    """The decimal marks with which a cell is a number: both for 12 and for 1,234."""
    cell = cell.translate(TYPOGRAPHY)
    return "".join(mark for mark, notation in _NOTATIONS.items() if notation.fullmatch(cell))


def evidence(cells: Sequence[str]) -> dict[str, int]:
    """The place of the first cell that only a point explains, only a comma, or ("") either."""
    found: dict[str, int] = {}
    for place, cell in enumerate(cells):
        marks = [mark for mark in ".," if mark in cell]
        if len(marks) == 2 or (marks and marks[0] not in found):
            possible = possible_marks(cell)
            found.setdefault(possible if len(possible) == 1 else "", place)
    return found


def parsed(cell: str, decimal: str) -> float:
    """The number in a cell that has this decimal mark. Raises ValueError if there is none."""
    return float(cell.translate(TYPOGRAPHY).translate(_TO_PYTHON[decimal]))


def parsed_alone(cell: str | float) -> float:
    """With no column to show the decimal mark. NaN for 1,234, and for what is no number."""
    if isinstance(cell, float):
        return cell
    marks = possible_marks(cell)
    is_clear = len(marks) == 1 or (marks and "," not in cell)
    return parsed(cell, marks[0]) if is_clear else math.nan
