"""The report on a batch: how many fits are ok, and the spread of their values."""

import numpy as np

import plugfit as pf

from .layout import table, wrapped


def fits_text(fits: pf.Fits) -> str:
    """What `print` shows of a batch."""
    lines = wrapped([fits.summary()])
    if fits.ok.any():
        columns, good = fits.columns(), fits.ok.ravel()
        rows = [["", "median", "  16%", "  84%", "  median error", ""]]
        for name in (name for name in columns if f"{name}_error" in columns):
            numbers = [
                *np.quantile(columns[name][good], [0.5, 0.16, 0.84]),
                np.median(columns[f"{name}_error"][good]),
            ]
            rows.append([name, *(f"  {number:.5g}" for number in numbers), ""])
        lines += ["", "Over the fits that are ok:", *table(rows)]
    return "\n".join([*lines, "", f"Shape {fits.shape}, {fits.engine} engine."])
