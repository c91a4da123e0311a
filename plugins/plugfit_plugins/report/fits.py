"""The report on a batch: how many fits are ok, and the spread of their values."""

import contextlib
from collections.abc import Iterator

import numpy as np

import plugfit as pf
from plugfit.verdict import BAD_DATA

from .layout import rounded, table, wrapped

_MOST_LABELS, _MOST_CAUSES = 4, 2  # that a summary names
_MOST_GROUPS = 30  # whose values are shown one by one


def _counted_by_flag(fits: pf.Fits) -> Iterator[str]:
    for title, which in fits.flags.items():
        text = f"{np.count_nonzero(which):,} {title}"
        if fits.labels is not None:
            labels = (fits.labels[place] for place in np.flatnonzero(which))
            text += f" ({pf.listed(labels, _MOST_LABELS)})"
        yield text


def summary(fits: pf.Fits) -> str:
    """For `Fits.summary`."""
    total, good = fits.ok.size, np.count_nonzero(fits.ok)
    if good == total:
        return f"All {total:,} fits are ok."
    verdict = f"{total - good:,} of {total:,} fits are not ok"
    sentences = [f"{verdict}: {pf.listed(_counted_by_flag(fits), 20)}."]
    if fits.labels is not None:
        for place in np.flatnonzero(fits.doubts & BAD_DATA)[:_MOST_CAUSES]:
            with contextlib.suppress(pf.InputError):  # a loaded batch has no data to ask
                sentences.append(f"In {fits.labels[place]}: {fits[fits.labels[place]].flags[0]}")
    return " ".join([*sentences, "See .ok and .flags."])


def _by_group(fits: pf.Fits, names: list[str]) -> list[str]:
    columns, rows = fits.columns(), [["", *(f"  {name}" for name in names), ""]]
    for place, label in enumerate(fits.labels or ()):
        pairs = (rounded(columns[name][place], columns[f"{name}_error"][place]) for name in names)
        cells = (f"  {value} ± {error}" if error else "" for value, error in pairs)
        rows.append([str(label), *cells, "" if fits.ok[place] else "NOT ok"])
    return table(rows)


def _spread(fits: pf.Fits, names: list[str]) -> list[str]:
    columns, good = fits.columns(), fits.ok.ravel()
    rows = [["", "median", "  16%", "  84%", "  median error", ""]]
    for name in names:
        numbers = [
            *np.quantile(columns[name][good], [0.5, 0.16, 0.84]),
            np.median(columns[f"{name}_error"][good]),
        ]
        rows.append([name, *(f"  {number:.5g}" for number in numbers), ""])
    return ["Over the fits that are ok:", *table(rows)]


def fits_text(fits: pf.Fits) -> str:
    """What `print` shows of a batch."""
    lines, columns = wrapped([fits.summary()]), fits.columns()
    names = [name for name in columns if f"{name}_error" in columns]
    if fits.labels is not None and len(fits) <= _MOST_GROUPS:
        lines += ["", *_by_group(fits, [name for name in names if columns[f"{name}_error"].any()])]
    elif fits.ok.any():
        lines += ["", *_spread(fits, names)]
    return "\n".join([*lines, "", f"Shape {fits.shape}, {fits.engine} engine."])
