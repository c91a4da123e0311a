"""One least-squares fit, with values, errors and the verdict read."""

import subprocess
import sys

import lmfit
import numpy as np
from scipy.optimize import curve_fit

import plugfit as pf

from .curves import CURVES, SETS
from .harness import Table, agree, duration, peak_megabytes, race


def ours(model, x, y, sigma, start, **options):
    result = pf.fit(model, x, y, sigma, start=start, **options)
    assert result.ok
    return list(result.values.values()), list(result.errors.values())


def scipys(function, x, y, sigma, start, **options):
    values, covariance = curve_fit(function, x, y, list(start.values()), sigma, True, **options)
    return values, np.sqrt(covariance.diagonal())


def lmfits(model, x, y, sigma, start):
    result = model.fit(
        y, weights=1 / sigma, scale_covar=False, **{model.independent_vars[0]: x}, **start
    )
    return zip(*((p.value, p.stderr) for p in result.params.values()), strict=True)


def compare(title, points, curves=CURVES, with_lmfit=False, least=3, **options):
    table = Table(title, "curve_fit", *["lmfit"] * with_lmfit)
    for name, curve in curves.items():
        problem = (*curve.data(points), curve.start)
        model = lmfit.Model(curve.function)
        runners = [
            lambda c=curve, p=problem: ours(c.function, *p, **options),
            lambda c=curve, p=problem: scipys(c.function, *p),
            *[lambda m=model, p=problem: lmfits(m, *p)] * with_lmfit,
        ]
        times, answers = race(*runners, seconds=0.6, least=least)
        for answer in answers[1:]:
            agree(
                answers[0], answer, 0.1 if points > 10**5 else 0.02
            )  # curve_fit stops early there
        table.row(name, times)
    table.close()


def small():
    compare("100 points", 100, with_lmfit=True)


def medium():
    compare("10,000 points", 10_000)


def large():
    for title, curves in SETS.items():
        compare(f"A million points, {title}", 10**6, curves, least=6)
    curve = CURVES["gaussian"]
    for points in 10**6, 10**7:
        problem = (curve.function, *curve.data(points), curve.start)
        (seconds,), _ = race(lambda p=problem: ours(*p), seconds=0.1)
        memory = peak_megabytes(lambda p=problem: ours(*p))
        print(f"gaussian, {points:,} points: {duration(seconds)}, {memory:.0f} MB beyond the data")


def untraceable():
    compare("20,000 points, on the python engine", 20_000, engine="python")


_PROGRAM = """
import numpy as np, {library}
def decay(x, amp, tau): return amp * np.exp(-x / tau)
x = np.linspace(0, 5, 50)
y = decay(x, 3, 2) + np.random.default_rng(0).normal(0, 0.1, 50)
print({fit})
"""


def startup():
    programs = (
        _PROGRAM.format(
            library="plugfit", fit="plugfit.fit(decay, x, y, start=dict(amp=2, tau=1))"
        ),
        _PROGRAM.format(
            library="lmfit", fit="lmfit.Model(decay).fit(y, x=x, amp=2, tau=1).fit_report()"
        ),
    )
    commands = [[sys.executable, "-c", program] for program in programs]
    runners = [lambda c=c: subprocess.run(c, check=True, capture_output=True) for c in commands]
    Table("A new process", "lmfit").row("import, fit and print", race(*runners, seconds=5)[0])


BENCHMARKS = [small, medium, large, untraceable, startup]
