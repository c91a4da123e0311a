"""Dates and times of day, in a column of text."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import plugfit as pf

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_IN_DIGITS = r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d))"
_IN_WORDS = rf"(?:\d\d?\.?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})"
CLOCK_PATTERN = r"\d{1,4}:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[ap]m)?"
DATE_PATTERN = (
    rf"(?:{_IN_DIGITS}|{_IN_WORDS})(?:(?:t|,? +){CLOCK_PATTERN}(?: ?(?:z|utc|[-+]\d\d:?\d*))?)?"
)
_FIELDS = re.compile(r"(\d+)([-/.])(\d+)[-/.](\d+)(.*)")
_YEAR_FIRST = re.compile(r"\d{4}-\d\d-\d\d")
_WITHOUT_ISO = str.maketrans("", "", "0123456789-+:. TZ")
ORDERS = ("dmy", "mdy", "ymd")


def parsed_dates(cells: Sequence[str], order: str | None, where: Callable[[int], str]) -> Any:
    """Times without a zone stay as they are; the others become UTC. An empty cell is NaT."""
    is_filled = np.array(cells, object) != ""
    is_year_first = all(_YEAR_FIRST.match(start) for start in {cell[:10] for cell in cells} - {""})
    readings = {"ymd": _times(cells)} if is_year_first else _readings(cells, order)
    failed = {each: np.isnat(times) & is_filled for each, times in readings.items()}
    best, *others = sorted(readings, key=lambda each: failed[each].sum())
    if failed[best].any():
        raise pf.InputError(f"{where(int(failed[best].argmax()))} is no date. Correct it.")
    for other in (other for other in others if not failed[other].any()):
        differs = (readings[other] != readings[best]) & ~np.isnat(readings[best])
        if differs.any():
            raise pf.InputError(
                f"{where(int(differs.argmax()))} does not show which number is the day and which "
                f'the month. Set the option dates to "{best}" or "{other}".'
            )
    return readings[best]


def _readings(cells: Sequence[str], order: str | None) -> dict[str, Any]:
    """The times for each order of day, month and year that the cells may have."""
    fields = [_FIELDS.fullmatch(cell) for cell in cells]
    short = next((field for field in fields if field and len(field[1]) < 4), None)
    readings = {}
    for each in [order] if order else _usual_orders(short):
        pairs = zip(cells, fields, strict=True)
        readings[each] = _times([_year_first(field, each) if field else c for c, field in pairs])
    return readings


def _usual_orders(short: re.Match[str] | None) -> list[str]:
    """Where the year does not come first and in full. With dots, the day always leads."""
    if short is None or short[2] == ".":
        return ["dmy"]
    return list(ORDERS if len(short[4]) == 2 and short[2] == "-" else ORDERS[:2])


def _year_first(field: re.Match[str], order: str) -> str:
    parts = dict(zip("ymd" if len(field[1]) == 4 else order, field.group(1, 3, 4), strict=True))
    year = int(parts["y"])
    year += 0 if year > 99 else 1900 if year > 68 else 2000
    return f"{year}-{parts['m']:0>2}-{parts['d']:0>2}{field[5]}"


def _times(cells: Sequence[str]) -> Any:
    import pandas as pd

    is_iso = not "".join(cells).translate(_WITHOUT_ISO)
    times = pd.to_datetime(
        np.array(cells, object),
        format="ISO8601" if is_iso else "mixed",
        utc=True,
        errors="coerce",
        cache=False,
    )
    found = times.tz_convert(None).to_numpy("datetime64[us]", copy=True)
    if not is_iso:  # the lenient parser would take a 13th month for a day
        found[[bool(re.match(r"\d{4}-(1[3-9]|[2-9]\d)", cell)) for cell in cells]] = "NaT"
    return found


def parsed_clocks(cells: Sequence[str]) -> Any:
    """Seconds, from h:mm:ss, h:mm or mm:ss.f as in a spreadsheet."""
    return np.array([_seconds(cell.lower()) if cell else np.nan for cell in cells])


def _seconds(cell: str) -> float:
    digits = cell.rstrip(" apm").replace(",", ".")
    parts = [float(part) for part in digits.split(":")]
    if len(parts) == 2:
        parts = [0, *parts] if "." in digits else [*parts, 0]
    if cell.endswith("m"):
        parts[0] = parts[0] % 12 + 12 * cell.endswith("pm")
    return 3600 * parts[0] + 60 * parts[1] + parts[2]
