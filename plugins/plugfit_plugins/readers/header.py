"""Find the columns' names among the rows above a table."""

import re
from collections.abc import Sequence
from typing import Any

import plugfit as pf

from .base import CellReader
from .cells import TEXT, Row, row_of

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


def are_units(cells: Sequence[Any]) -> bool:
    row = row_of(0, cells)
    texts = [text for place in range(len(cells)) if (text := row.text(place))]
    return TEXT in row.kinds and 2 * sum(bool(_UNITS.fullmatch(t)) for t in texts) > len(texts)


def is_setting(row: Row) -> bool:
    """Such as "Gain: 20" or "Gain = 20", in two cells or more."""
    return row.width > 1 and (row.text(0).endswith((":", "=")) or row.text(1) in (":", "="))


def name_cells(
    row: Row, widths: int | range, reader: CellReader, is_certain: bool = False
) -> list[str]:
    """The row as names for a table of such a width, or nothing."""
    widths = range(widths, widths + 1) if isinstance(widths, int) else widths
    for cells in reader.spellings(row):
        spelled = row_of(row.line, cells)
        is_wide = len(cells) >= widths[0] and spelled.width <= widths[-1]
        named = len(cells) - spelled.kinds.count(" ")
        is_wordy = named > 2 * spelled.values and (named > 1 or widths[0] == 1 or "" in cells[:1])
        if is_wide and (is_certain or (is_wordy and not is_setting(spelled))):
            return [spelled.text(place) for place in range(len(cells))]
    return []


def find_names(above: list[Row], widths: range, reader: CellReader) -> list[str]:
    """The nearest row that fits, unless it holds units. A comment comes second to a plain row."""
    plain = [row for row in above if not row.is_comment][-_REACH:]
    for rows in plain, above[-_REACH:]:
        found = [(row, names) for row in rows if (names := name_cells(row, widths, reader))]
        if len(found) > 1 and _is_over_units(*found[-2], *found[-1]):
            return found[-2][1]
        if found:
            return found[-1][1]
    if plain and reader.header is None and reader.has_delimiter:
        row = plain[-1]
        if row.kinds.count(TEXT) > 1 and not row.values and not is_setting(row):
            raise pf.InputError(
                f"{reader.noun.title()} {row.line} has {row.width} names, but the data have "
                f"{widths[0]} columns. Do commas serve as both delimiter and decimal mark? If it "
                f"is the header, set the option header to {row.line}; if there is none, to 0."
            )
    return []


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
