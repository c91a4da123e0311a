"""Find the columns' names among the rows above a table."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import plugfit as pf

from .base import CellReader
from .cells import EMPTY, NUMBER, TEXT, Row, row_of

_SYMBOLS = "m g s A K mol cd Hz N Pa J W C V F Ω Ohm ohm S Wb T H L l eV Bq Gy Sv bar rad M Å"
_WORDS = (
    r"min h hr sec d day days year years deg degC °C °F ° % ppm ppb dB dBm rpm a\.?u\.? counts cps "
    "px units? in ft lbs? psi Torr atm 1 - inch(?:es)? feet pounds minutes? hours? degrees? "
    "percent (?:kilo|centi|milli|micro|nano)?"
    "(?:second|volt|amp|ampere|gram|met(?:er|re)|ohm|watt)s?"
)
_UNIT = (
    rf"(?:[fpnuµμmcdhkMGT]?(?:{_SYMBOLS.replace(' ', '|')})|{_WORDS.replace(' ', '|')})"
    r"(?:\^?-?[1-4]|⁻?[¹²³])?"
)
_UNITS = re.compile(rf"\(.*\)|\[.*\]|{_UNIT}(?:[/*· ]{_UNIT}){{0,4}}")
_REACH = 3  # how far above the data a header may be, past units and remarks
# Such as "# 2 FLUX", "Column 2: Flux (Jy)" or "% [2] = flux".
_NUMBERED = re.compile(
    r"(?i)\W*(?:col(?:umn)?\W*?)?(?P<number>\d{1,4})(?P<mark>[]).:=\s-]+)(?P<text>\d*[^\W\d].*)"
)
_REMARKS = re.compile("(?i)(comment|note|remark|annotation|marker|event)s?")
_NAME_AND_UNIT = re.compile(r"\S+(?: ?(?:\([^()]*\)|\[[^][]*\]))?")


class Extent(NamedTuple):
    """The columns that a header has to name."""

    least: int  # up to the last column of values
    most: int  # the cells of the longest row
    filled: Sequence[int] = ()  # the places of those that are not empty


def are_units(cells: Sequence[Any]) -> bool:
    """Whether most of the cells read as units."""
    row = row_of(0, cells)
    texts = [text for place in range(len(cells)) if (text := row.text(place))]
    return TEXT in row.kinds and 2 * sum(bool(_UNITS.fullmatch(t)) for t in texts) > len(texts)


def is_setting(row: Row) -> bool:
    """Such as "Gain: 20" or "Gain = 20", in two cells or more."""
    return row.width > 1 and (row.text(0).endswith((":", "=")) or row.text(1) in (":", "="))


def name_cells(
    row: Row, extent: int | Extent, reader: CellReader, is_certain: bool = False
) -> list[str]:
    """The row as names for a table of such a width, or nothing."""
    extent = Extent(extent, extent) if isinstance(extent, int) else extent
    for cells in reader.spellings(row):
        spelled = row_of(row.line, _aligned(cells, extent.filled) if reader.may_align else cells)
        is_wide = len(spelled.cells) >= extent.least and spelled.width <= extent.most
        if is_wide and (is_certain or _is_wordy(spelled, extent)):
            return _texts(spelled)
    return []


def _texts(row: Row) -> list[str]:
    return [row.text(place) for place in range(len(row.cells))]


def _is_wordy(row: Row, extent: Extent) -> bool:
    named = len(row.cells) - row.kinds.count(EMPTY)
    is_enough = named > 1 or extent.least == 1 or row.kinds.startswith(EMPTY)
    return named > 2 * row.values and is_enough and not is_setting(row)


def _aligned(cells: Sequence[str], filled: Sequence[int]) -> Sequence[str]:
    """With one name for each column that is not empty, each goes over its column."""
    names = [cell for cell in cells if cell]
    if not filled or len(names) != len(filled) or (filled[0] == 0 and not cells[0]):
        return cells
    by_place = dict(zip(filled, names, strict=True))
    return [by_place.get(place, "") for place in range(filled[-1] + 1)]


def find_names(
    above: list[Row], preamble: list[Row], extent: Extent, reader: CellReader
) -> list[str]:
    """The nearest row that fits, unless it holds units. Comments come second to a plain row.

    `above` is the end of the `preamble`, after its last line of settings with numbers.
    """
    plain = [row for row in above if not row.is_comment][-_REACH:]
    numbered, listing = _numbered_names(preamble, extent)
    for rows in plain, above[-_REACH:]:
        found = _candidates([row for row in rows if row.line not in listing], extent, reader)
        if len(found) > 1 and _is_over_units(*found[-2], *found[-1]):
            return found[-2][1]
        is_nearer = found and found[-1][0].line > max(listing, default=0)
        if is_nearer or (found and rows is plain):
            return _channels_over(*found[-1], preamble) or found[-1][1]
    if numbered:
        return numbered
    if plain and reader.header is None and reader.has_delimiter:
        row = plain[-1]
        if row.kinds.count(TEXT) > 1 and not row.values and not is_setting(row):
            raise pf.InputError(
                f"{reader.noun.title()} {row.line} has {row.width} names, but the data have "
                f"{extent.least} columns. Do commas serve as both delimiter and decimal mark? If "
                f"it is the header, set the option header to {row.line}; if there is none, to 0."
            )
    return []


def _candidates(rows: list[Row], extent: Extent, reader: CellReader) -> list[tuple[Row, list[str]]]:
    """The rows that could be the header, with their names."""
    found: list[tuple[Row, list[str]]] = []
    for row in rows:
        names = name_cells(row, extent, reader)
        may_be_remark = row.is_comment or (found and found[-1][0].line + 1 == row.line)
        if not names and reader.has_delimiter and not may_be_remark:
            names = _names_with_surplus(row, rows, extent)
        if names:
            found.append((row, names))
    return found


def _names_with_surplus(row: Row, near: list[Row], extent: Extent) -> list[str]:
    """A header may run on past the data, if something shows that the last names are the spare."""
    end = extent.filled[-1] + 1
    own, spare = row.cut(slice(end)), slice(end, None)
    if row.width <= extent.most or own.width < 2 or not _is_wordy(own, extent):
        return []
    marks_empty_cells = extent.most > len(extent.filled)
    are_settings = any(other.cut(spare).values for other in near if other.line >= row.line)
    is_for_remarks = _REMARKS.fullmatch(row.cut(spare).joined)
    return _texts(own) if marks_empty_cells or are_settings or is_for_remarks else []


def _channels_over(lower: Row, units: list[str], preamble: list[Row]) -> list[str]:
    """Names with numbers among them, which a row of units under them shows to be no data."""
    rows = {row.line: row for row in preamble if not row.is_comment}
    upper, before = rows.get(lower.line - 1), rows.get(lower.line - 2)
    if not upper or not upper.values or upper.width != lower.width or is_setting(upper):
        return []
    are_symbols = len(set(units)) == len(units) and re.fullmatch("[A-Z]?(,[A-Z])*", ",".join(units))
    has_units = not are_symbols and (are_units(units) or are_units([u.lower() for u in units]))
    # "Gain,20" is a setting, and so is one of a list; "time,2" names a channel.
    is_pair = upper.kinds.rstrip() == TEXT + NUMBER and len(upper.text(1)) > 1
    is_listed = before is not None and before.kinds == upper.kinds
    return _texts(upper) if has_units and not is_pair and not is_listed else []


def _numbered_names(preamble: list[Row], extent: Extent) -> tuple[list[str], set[int]]:
    """The names in a list that numbers every column, from 0 or 1; and the lines of that list."""
    entries = [(row.line, m) for row in preamble if (m := _NUMBERED.fullmatch(row.joined))]
    count = len(extent.filled)
    for end in range(len(entries), count - 1, -1) if count > 1 else ():
        lines, matches = zip(*entries[end - count : end], strict=True)
        numbers = [int(match["number"]) for match in matches]
        if numbers[0] in (0, 1) and numbers == list(range(numbers[0], numbers[0] + count)):
            return list(_aligned(list(map(_listed_name, matches)), extent.filled)), set(lines)
    return [], set()


def _listed_name(entry: re.Match[str]) -> str:
    """After a bare number, the first word is the name and the rest describes it."""
    if entry["mark"].strip():
        return re.split(" - |: ", entry["text"])[0]
    return str(_NAME_AND_UNIT.findall(entry["text"])[0])


def _is_over_units(upper: Row, names: list[str], lower: Row, units: list[str]) -> bool:
    def distinct(cells: list[str]) -> int:
        return len(set(cells) - {""})

    if upper.line + 1 != lower.line or distinct(names) < distinct(units):
        return False
    return are_units(units) or distinct(names) > distinct(units)


def unique(names: Sequence[str]) -> list[str]:
    """Every column gets a name, and none that is repeated stands for just one of its columns."""
    return [
        f"column{number}" if not name else f"{name} ({number})" if names.count(name) > 1 else name
        for number, name in enumerate(names, 1)
    ]
