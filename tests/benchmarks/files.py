"""Reading a million rows."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import plugfit as pf

from .harness import Table, race

ROWS = 10**6
# The format of a row, the lines above the names, and what pandas must be told.
STYLES = {
    "commas, 6 digits": ("{:.6g},{:.6g},{:.6g}", "", {}),
    "commas, 17 digits": ("{!r},{!r},{!r}", "", {}),
    "semicolons, decimal comma": (
        "{:.5f};{:.5f};{:.5f}",
        "Größe\n",
        {"sep": ";", "decimal": ",", "skiprows": 1},
    ),
    "tabs, title and blank line": (
        "{:.6g}\t{:.6g}\t{:.6g}",
        "Run 5\n\n",
        {"sep": "\t", "skiprows": 2},
    ),
    "spaces": ("{:12.5e} {:12.5e} {:12.5e}", "", {"sep": r"\s+"}),
}


def million_rows():
    table = Table("Reading a million rows of three columns", "read_csv")
    values = np.random.default_rng(0).normal(size=(ROWS // 10, 3)).tolist()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        for label, (row, title, told) in STYLES.items():
            names = told.get("sep", ",").replace(r"\s+", " ").join("abc")
            rows = "".join(f"{row.format(*v)}\n" for v in values)
            rows = rows.replace(".", told.get("decimal", "."))
            path.write_text(f"{title}{names}\n{rows * 10}", encoding="utf-8")
            times, (ours, theirs) = race(
                lambda: pf.read_table(path), lambda told=told: pd.read_csv(path, **told)
            )
            for name in "abc":
                np.testing.assert_array_equal(ours[name], theirs[name])
            table.row(label, times, f"{times[0] / times[1]:.2f} of its time")
    table.close()


BENCHMARKS = [million_rows]
