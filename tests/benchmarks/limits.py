"""Significances and upper limits beside pyhf."""

import time

import numpy as np
import pyhf
from scipy import stats

from tests import searches
from tests.searches import Channel

from .harness import Table, race

ASYMPTOTIC = {
    "2 bins, control regions": Channel([51, 48], [12, 11], [50, 52], [3, 7], "shapesys"),
    "10 bins, 11 parameters": searches.spectrum(10, 200, 2),
    "40 bins, 41 parameters": searches.spectrum(40, 100, 1),
}
SIMULATED = {
    "1 bin, 2 parameters": Channel([6], [3], [3], [0.6]),
    "3 bins, 4 parameters": Channel([2, 5, 1], [1, 3, 1], [2, 2, 1.5], [0.4, 0.4, 0.3]),
}
TOYS = 300  # for each of pyhf's two hypotheses


def _scanned(data, model, grid):
    """pyhf's observed limit and its five expected ones."""
    tests = (pyhf.infer.hypotest(mu, data, model, return_expected_set=True) for mu in grid)
    heights = stats.norm.isf(np.array([np.append(*test) for test in tests]) / 2)
    misses = (heights - stats.norm.isf(0.025)).T
    nearest = np.abs(misses).argsort(axis=1)[:, :3]
    return [np.polyfit(own[n], grid[n], 2)[-1] for own, n in zip(misses, nearest, strict=True)]


def beside_pyhf():
    """Each side starts from the data, so plugfit's times include its fit."""
    table = Table("Asymptotic CLs limit with its five expected ones", "pyhf")
    for label, search in ASYMPTOTIC.items():
        data, model = search.for_pyhf()
        # Eight points that are known to lie near the answers are far quicker than pyhf's own scan.
        known = search.fit().upper_limit("mu")
        grid = np.append(
            np.geomspace(*known.bands[2], 5) * 1.02, known.value * np.array([0.9, 0.97, 1.1])
        )
        times, (ours, theirs) = race(
            lambda search=search: search.fit().upper_limit("mu"),
            lambda d=data, m=model, grid=grid: _scanned(d, m, grid),
            least=2,
            seconds=0,
        )
        (low, high), (lowest, highest) = ours.bands.values()
        found = [ours.value, lowest, low, ours.expected, high, highest]
        gap = np.abs(np.divide(found, theirs) - 1).max()
        assert ours.method == "asymptotic" and gap < 5e-3, (found, theirs)
        table.row(label, times, f"within {gap:.1e}")
    table.close()

    table = Table("Asymptotic significance", "pyhf")
    for label, search in ASYMPTOTIC.items():
        data, model = search.for_pyhf()
        times, (ours, theirs) = race(
            lambda search=search: search.fit().significance("mu"),
            lambda d=data, m=model: pyhf.infer.hypotest(0, d, m, test_stat="q0"),
        )
        assert abs(ours.z - stats.norm.isf(theirs)) < 5e-3, (ours, theirs)
        table.row(label, times, f"z = {ours.z:.3f} and {stats.norm.isf(theirs):.3f}")
    table.close()

    # pyhf tests one value of the signal, the limit that plugfit found. A scan takes ten or so.
    table = Table(f"A whole limit from 4000 data sets, against one value from {2 * TOYS}", "pyhf")
    for label, search in SIMULATED.items():
        (ours_time,), (ours,) = race(lambda s=search: s.fit().upper_limit("mu", 0.8, seed=1))
        begin = time.perf_counter()
        cls, with_signal = searches.simulated_cls(search, ours.value, TOYS)
        error = cls / np.sqrt(with_signal * TOYS)
        assert ours.method == "simulation" and abs(cls - 0.2) < 3 * error, (cls, error)
        remark = f"pyhf's CLs at the 80% limit: {cls:.3f} ± {error:.3f}"
        table.row(label, [ours_time, time.perf_counter() - begin], remark)
    table.close()


BENCHMARKS = [beside_pyhf]
