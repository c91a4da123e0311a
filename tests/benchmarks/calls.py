"""What a fit costs when each call of the model counts, and when the model is imperfect.

The calls are those of a whole fit: the search, any second attempt, the verdict and the errors.
"""

import functools
import runpy
import statistics
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import curve_fit
from scipy.special import voigt_profile

import plugfit as pf
from tests import reference

from .curves import CURVES, SETS, peak
from .harness import Table, race
from .search import quietly

_NO_LIMIT = 100_000  # calls; by default curve_fit gives up on NIST's hardest starts


class Task(NamedTuple):
    model: Callable
    x: np.ndarray
    y: np.ndarray
    sigma: np.ndarray | None
    start: list

    def ours(self, **options):
        result = quietly(pf.fit, *self[:4], start=list(self.start), **options)
        return result, result.errors

    def scipys(self):
        model, x, y, sigma, start = self
        return quietly(curve_fit, model, x, y, start, sigma, sigma is not None, maxfev=_NO_LIMIT)

    def watched(self):
        """The same task, and the list of the points at which its model will have been called."""
        points = []

        @functools.wraps(self.model)
        def model(x, *values, **named):
            points.append((*values, *named.values()))
            return self.model(x, *values, **named)

        return self._replace(model=model), points

    def calls(self):
        """The Python engine's result and calls, and then curve_fit's values and calls."""
        (one, ours), (other, theirs) = self.watched(), self.watched()
        return one.ours(engine="python")[0], len(ours), other.scipys()[0], len(theirs)


def nist_tasks():
    for name, model in reference.NONLINEAR.items():
        data = reference.nist(name)
        for number, start in enumerate(data.starts, 1):
            yield f"{name}, start {number}", Task(model, data.x, data.y, None, start), data


def _doublets(x, bulk, center, split, ratio, sigma, gamma, surface, shift, step, base):
    def doublet(at):
        lines = (voigt_profile(x - at + gap, sigma, gamma) for gap in (0, split))
        return next(lines) + ratio * next(lines)

    return bulk * doublet(center) + surface * doublet(center + shift) + base + step * (x - 90)


def _two_lifetimes(t, fast, tau1, slow, tau2, base):
    return fast * np.exp(-t / tau1) + slow * np.exp(-t / tau2) + base


def _lifetime(t, amp, tau, base):
    return amp * np.exp(-t / tau) + base


def _columns(name):
    return np.loadtxt(reference.folder() / name, delimiter=",", skiprows=1).T


def imperfect_tasks():
    """Measurements whose χ² is too high, or whose residuals have a pattern, at the best minimum."""
    (gold, energy, counts, sigma), _ = runpy.run_path(
        str(reference.folder() / "analyses" / "problems.py")
    )["gold"]()
    start = list(gold.__defaults__)
    yield "gold 4f, on a running sum", Task(gold, energy, counts, sigma, start)
    yield "gold 4f, on a slope", Task(_doublets, energy, counts, sigma, start)

    photons = _columns("extra/atto550_tcspc.csv")[0]
    photons = photons[photons.argmax() :][:2000]
    tail = np.arange(len(photons), dtype=float), photons, np.sqrt(np.maximum(photons, 1))
    yield "a dye's decay, one lifetime", Task(_lifetime, *tail, [photons[0], 100, 1])
    halves = [photons[0] / 2, 50, photons[0] / 2, 200, 1]
    yield "a dye's decay, two lifetimes", Task(_two_lifetimes, *tail, halves)

    for name in "enginx_peak19", "wish_peak1":
        x, y, sigma = _columns(f"extra/{name}.csv")
        start = [np.ptp(y), x[y.argmax()], np.ptp(x) / 10, y.min()]
        yield f"a gaussian on {name}", Task(peak, x, y, sigma, start)


def _print_calls(title, rows):
    """Each row is a label, our calls, curve_fit's and a remark."""
    print(f"\n{title}\n{'':34}{'plugfit':>10}{'curve_fit':>10}{'ratio':>8}")
    for label, ours, theirs, remark in rows:
        print(f"{label:34}{ours:10}{theirs:10}{ours / theirs:8.2f}  {remark}".rstrip())
    mean = statistics.geometric_mean(ours / theirs for _, ours, theirs, _ in rows)
    print(f"{'geometric mean':54}{mean:8.2f}")


def nist():
    rows, scores = [], []
    for label, task, data in nist_tasks():
        result, ours, values, theirs = task.calls()
        found = (result.x, data.values), (values, data.values)
        errors = [*result.errors.values()], data.errors
        scores.append([min(reference.digits(*pair), 11) for pair in (*found, errors)])
        rows.append((label, ours, theirs, "{:4.1f} digits against {:4.1f}".format(*scores[-1])))
    _print_calls("Calls of the model on NIST's problems, by the Python engine", rows)
    (ours, theirs, errors), least = np.mean(scores, axis=0), np.min(scores, axis=0)[0]
    print(f"Digits: {ours:.2f} on average and {least:.1f} at least, against {theirs:.2f}.", end=" ")
    print(f"The errors have {errors:.2f}.")


def usual():
    for title, curves in SETS.items():
        rows = []
        for name, curve in curves.items():
            task = Task(curve.function, *curve.data(100), [*curve.start.values()])
            rows.append((name[:33], *task.calls()[1::2], ""))
        _print_calls(f"Calls for 100 points, {title}", rows)


def imperfect():
    rows = []
    for label, task in imperfect_tasks():
        result, ours, _, theirs = task.calls()
        rows.append((label, ours, theirs, f"χ² {result.chi2:.3f}"))
    _print_calls("Calls for real data with an imperfect model, by the Python engine", rows)


def imperfect_speed():
    table = Table("Real data with an imperfect model, by default", "curve_fit")
    for label, task in imperfect_tasks():
        times, ((result, _), _) = race(task.ours, task.scipys)
        table.row(label, times, f"{result.engine}, {result.evaluations} evaluations")
    table.close()


def speed():
    from .single import compare  # which needs lmfit, unlike the tests that use these tasks

    compare("100 points, on the Python engine", 100, CURVES, engine="python")


BENCHMARKS = [nist, usual, imperfect, imperfect_speed, speed]
