"""A result or a batch as a LaTeX `tabular`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.protocols import FilePath

from ..export import index_of, statistics_of_fits, write_text
from .estimates import SYMMETRIC, estimates_of, rows_of
from .latex_text import escaped, interval, with_error


def to_latex(item: pf.Result | pf.Fits, path: FilePath | None, level: Any, choice: Any) -> str:
    """`choice` is a result's `intervals`, or a batch's `derived`."""
    if isinstance(item, pf.Result):
        lines = _of_result(item, level, choice)
    else:
        lines = _of_fits(item, level, choice)
    text = "\n".join([*lines, ""])
    if path is not None:
        write_text(text, path)
    return text


def _tabular(columns: Sequence[tuple[str, str, Sequence[str]]]) -> list[str]:
    """From each column's alignment, title and cells. One with no cell to show is left out."""
    alignments, titles, cells = zip(*(own for own in columns if any(own[-1])), strict=True)
    head, *rows = (" & ".join(row) + r" \\" for row in (titles, *zip(*cells, strict=True)))
    opening = rf"\begin{{tabular}}{{{''.join(alignments)}}}"
    return [opening, r"\hline", head, r"\hline", *rows, r"\hline", r"\end{tabular}"]


def _interval_title(level: float) -> str:
    return rf"{100 * level:.4g}\% interval"


def _of_result(result: pf.Result, level: float, intervals: str | pf.Samples) -> list[str]:
    rows = rows_of(result, level, intervals)
    remarks = []
    for row in rows:
        words = [] if row.role == "free" else [row.role]
        words += ["undetermined"] * bool(np.isinf(row.error))
        words += ["symmetric interval"] * (row.interval == SYMMETRIC != intervals)
        remarks.append(", ".join(words))
    table = _tabular(
        [
            ("l", "Parameter", [escaped(row.name) for row in rows]),
            ("r", "Value", [with_error(row.value, row.error) for row in rows]),
            ("r", _interval_title(level), [interval(row.low, row.high, row.error) for row in rows]),
            ("l", "", remarks),
        ]
    )
    return [*(f"% Fit NOT ok: {escaped(flag)}" for flag in result.flags), *table]


def _of_fits(fits: pf.Fits, level: float | None, derived: bool | Sequence[str]) -> list[str]:
    import pandas

    index = index_of(fits)
    labels = (pandas.RangeIndex(fits.ok.size) if index is None else index).to_frame()
    titles = [None] if index is None else index.names
    columns = [
        ("l", escaped(title or ""), [escaped(label) or "{}" for label in labels.iloc[:, place]])
        for place, title in enumerate(titles)
    ]
    for name, estimate in estimates_of(fits, level, derived).items():
        values, errors = estimate.value.tolist(), estimate.error.tolist()
        columns.append(("r", escaped(name), [*map(with_error, values, errors)]))
        if level is not None:
            ends = estimate.low.tolist(), estimate.high.tolist()
            columns.append(("r", _interval_title(level), [*map(interval, *ends, errors)]))
    flags = statistics_of_fits(fits, ())["flags"]
    return _tabular([*columns, ("l", "Flags", [*map(escaped, flags)])])
