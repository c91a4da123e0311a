"""Numbers rounded to their errors, tables and wrapped sentences."""

import math
import textwrap
from collections.abc import Iterable, Sequence

import numpy as np

import plugfit as pf
from plugfit.inputs import elements

_MOST_ROWS = 60  # a longer table shows only its first and last rows
_FIRST_ROWS, _LAST_ROWS = 40, 10
_WIDTH = 96  # characters


def rounded(value: float, error: float) -> tuple[str, str]:
    """The error to two digits, and the value to the same place."""
    if not (0 < error < math.inf and math.isfinite(value)):
        return f"{value:.10g}", "" if math.isnan(error) else f"{error:g}"
    error = float(f"{error:.1e}")
    place = math.floor(math.log10(error)) - 1
    size = math.floor(math.log10(max(abs(value), error)))
    if size - place > 15:
        return f"{value:.15g}", f"{error:.1e}"
    if 1 <= abs(value) < 10.0**place and place <= 3:  # as at a bound, it should not read as 0
        return f"{value:.0f}", f"{error:.0f}"
    if -4 <= size and place <= 3:
        return f"{round(value, -place) + 0.0:.{max(-place, 0)}f}", f"{error:.{max(-place, 0)}f}"
    scaled = (round(number / 10.0**size, size - place) + 0.0 for number in (value, error))
    value_text, error_text = (f"{number:.{size - place}f}e{size:+03d}" for number in scaled)
    return value_text, error_text


def rounded_ends(low: float, high: float, error: float) -> tuple[str, str]:
    """To the error's digits. On a log scale the low end may be far smaller, and keeps its own."""
    return rounded(low, low if 0 < low < error / 10 else error)[0], rounded(high, error)[0]


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Indented lines with aligned columns; the first to the left, and the last as it comes."""
    if len(rows) > _MOST_ROWS:
        gap = [f"({len(rows) - _FIRST_ROWS - _LAST_ROWS} more)", *[""] * (len(rows[0]) - 1)]
        rows = [*rows[:_FIRST_ROWS], gap, *rows[-_LAST_ROWS:]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        f"  {name:<{widths[0]}}  {' '.join(map(str.rjust, cells, widths[1:]))}  {last}".rstrip()
        for name, *cells, last in rows
    ]


def wrapped(sentences: Iterable[str], marker: str = "") -> list[str]:
    """Each sentence as a paragraph that opens with the marker."""
    indent = " " * len(marker)
    return [
        textwrap.fill(s, _WIDTH, initial_indent=marker, subsequent_indent=indent or "  ")
        for s in sentences
    ]


def flattened(values: pf.Values, errors: pf.Values) -> list[tuple[str, float, float]]:
    """Each single number's name, value and error."""
    rows: list[tuple[str, float, float]] = []
    for name, array in values.items():
        numbers = (np.ravel(array).tolist(), np.ravel(errors[name]).tolist())
        rows += zip(elements(name, np.shape(array)), *numbers, strict=True)
    return rows
