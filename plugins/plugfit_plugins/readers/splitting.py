"""Split lines of text into cells, and find out what separates them."""

import collections
import csv
import re
from collections.abc import Collection, Iterator, Sequence

import plugfit as pf

from .cells import GARBLED, NUMBER, TEXT, Row, digits_as_ones, row_of
from .dates import CLOCK_PATTERN

SPACES = " "
REMARK = " # "  # starts one, at the end of a row of cells between spaces
_IN_ORDER_OF_TRUST = ("\t", ";", "|", ",", SPACES)
_WORD = re.compile(rf'"((?:[^"]|"")*)"([^ \t]*)|(\d+[-/.]\d+[-/.]\d+ {CLOCK_PATTERN}|[^ \t]+)')
_MOST_VOTERS = 120


def words(line: str) -> list[str]:
    """Cells between runs of spaces. A date keeps its time, and a remark at the end is dropped."""
    parts = _WORD.findall(line.partition(REMARK)[0])
    return [quoted.replace('""', '"') + rest + bare for quoted, rest, bare in parts]


def cells_of(line: str, delimiter: str) -> list[str]:
    """One line, split."""
    if delimiter == SPACES:
        return words(line)
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def find_delimiter(lines: Sequence[str], decimal: str | None) -> str:
    """Each line votes for the first delimiter that leaves its numbers whole."""
    lines = [line for line in lines if line.strip()]
    votes: collections.Counter[str] = collections.Counter()
    for line in lines[:: len(lines) // _MOST_VOTERS + 1]:
        for delimiter in _IN_ORDER_OF_TRUST:
            if delimiter == decimal and '"' not in line:
                continue
            row = row_of(0, cells_of(line, delimiter))
            if len(row.cells) > 1 and row.values and not _has_unsplit_numbers(row):
                votes[delimiter] += row.values * (1 if TEXT in row.kinds else 4)
                break
        else:
            votes[""] += 4 * row_of(0, [line.strip('"')]).values * (len(row.cells) == 1)
    best = max(votes, key=votes.__getitem__, default="")
    # One line can settle either of these doubts, so they are put to every line.
    if best == "\t" and _tabs_only_align(lines):
        return SPACES
    if best == "," and decimal is None:
        _refuse_lone_decimals(lines)
    return best or "\t"  # one column: tabs leave its name whole


def _has_unsplit_numbers(row: Row) -> bool:
    pairs = zip(row.cells, row.kinds, strict=True)
    return any(kind == GARBLED and re.search(r"[\s;|,]", cell) for cell, kind in pairs)


def _tabs_only_align(lines: Sequence[str]) -> bool:
    """Whether rows of numbers are more even when any run of tabs and spaces parts their cells."""
    patterns = set(map(digits_as_ones, lines))
    rows = {pattern: row_of(0, words(pattern)) for pattern in patterns}
    numeric = {p: row for p, row in rows.items() if row.values > 1 and TEXT not in row.kinds}
    by_tabs = {pattern.count("\t") for pattern in numeric}
    return len(by_tabs) > len({len(row.cells) for row in numeric.values()})


def _refuse_lone_decimals(lines: Sequence[str]) -> None:
    """ "1,5" is two columns, unless something suggests that it is one."""
    numbers: list[str] = []
    others: list[str] = []
    for line in lines:
        row = row_of(0, [line])
        if ("." if row.kinds == NUMBER else ",") in line:
            return
        (numbers if row.kinds == NUMBER else others).append(row.cells[0])
    if (others and " " not in others[-1]) or any(re.search(r"^[^,]*$|,0\d", n) for n in numbers):
        example = next(number for number in numbers if "," in number)
        raise pf.InputError(
            f'{example!r} could be one number or two. Set the option decimal to "," for one, or '
            'the option delimiter to "," for two.'
        )


def rows_of(lines: Sequence[str], delimiter: str, missing: Collection[str]) -> Iterator[Row]:
    """Every record, split and numbered. A quoted cell may span lines."""
    if delimiter == SPACES:
        yield from (row_of(number, words(line), missing) for number, line in enumerate(lines, 1))
        return
    records = csv.reader(
        (f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True
    )
    number = 1
    for cells in records:
        is_open = records.line_num == len(lines) and "".join(cells).endswith("\n")
        if is_open or (records.line_num > number and _swallows_data(cells, delimiter)):
            raise pf.InputError(
                f"A quotation mark in line {number} is not closed, and would hide the data after "
                "it. Close or remove it."
            )
        yield row_of(number, cells, missing)
        number = records.line_num + 1


def _swallows_data(cells: Sequence[str], delimiter: str) -> bool:
    inner = (line for cell in cells for line in cell.split("\n")[1:])
    return any(row_of(0, line.split(delimiter)).values for line in inner)
