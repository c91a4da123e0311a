"""Local optimizers against SciPy's methods of the same names, each given only the function.

SciPy keeps its default tolerances, but gets room to finish and, above two parameters, its adaptive
simplex. Times and calls are compared on the problems that both solve.
"""

import functools
import statistics
import warnings

import numpy as np
from scipy import optimize

import plugfit as pf

from .costs import CASES
from .harness import race

METHODS = {"bfgs": "BFGS", "cg": "CG", "powell": "Powell", "simplex": "Nelder-Mead"}
SOLVED = {"cost": 1e-6, "nll": 5e-5}  # above the minimum; for a likelihood, 0.01 of an error


class Counted:
    def __init__(self, function):
        self.function, self.calls = function, 0

    def __call__(self, x):
        self.calls += 1
        return self.function(x)


def ours(name, case, **options):
    with warnings.catch_warnings(action="ignore"):
        return pf.minimize(
            case.function, start=case.start, kind=case.kind, optimizer=name, **options
        )


def scipys(name, case):
    options = {"maxiter": 10**5}
    if name == "simplex":
        options["adaptive"] = len(case.start) > 2
    with warnings.catch_warnings(action="ignore"):
        return optimize.minimize(case.function, case.start, method=METHODS[name], options=options)


@functools.cache
def minimum(label):
    case = CASES[label]
    return 0.0 if case.kind == "cost" else min(scipys(name, case).fun for name in METHODS)


def solves(label, result):
    return CASES[label].function(result.x) - minimum(label) < SOLVED[CASES[label].kind]


def traceable(names=METHODS):
    print(
        f"\n{len(CASES)} traceable costs: solved by plugfit, by SciPy; SciPy's time over plugfit's"
    )
    for name in names:
        solved, ratios = np.zeros(2, int), []
        for label, case in CASES.items():
            runners = (functools.partial(run, name, case) for run in (ours, scipys))
            (own_time, peer_time), results = race(*runners, seconds=0.02, least=2)
            assert results[0].engine == "compiled"
            solved += (both := [solves(label, result) for result in results])
            ratios += [peer_time / own_time] * all(both)
        spread = f"({min(ratios):.1f} to {max(ratios):.1f})"
        mean = statistics.geometric_mean(ratios)
        print(f"{name:10}{solved[0]:4}{solved[1]:4}{mean:8.1f}× {spread}", flush=True)


def untraceable(names=METHODS):
    print(
        f"\n{len(CASES)} costs on the python engine: solved by plugfit, by SciPy; calls of the "
        "function by\nplugfit's search, by its verdict, in all, and by SciPy (geometric means)"
    )
    for name in names:
        solved, calls = np.zeros(2, int), []
        for label, case in CASES.items():
            own, peer = (case._replace(function=Counted(case.function)) for _ in range(2))
            results = ours(name, own, engine="python"), scipys(name, peer)
            solved += (both := [solves(label, result) for result in results])
            search, total = results[0].evaluations, own.function.calls
            calls += [(search, total - search, total, peer.function.calls)] * all(both)
        means = np.exp(np.log(calls).mean(axis=0))
        print(
            f"{name:10}{solved[0]:4}{solved[1]:4}",
            *(f"{mean:6.0f}" for mean in means),
            f"  ratio {means[0] / means[3]:.2f}, with the verdict {means[2] / means[3]:.2f}",
            flush=True,
        )


def guide():
    print("\nSolved, then the geometric mean of the evaluations when compiled and as Python")
    for name in "auto", "newton", *METHODS, "gradient-descent":
        cells = []
        for engine in "auto", "python":
            results = {label: ours(name, case, engine=engine) for label, case in CASES.items()}
            spent = statistics.geometric_mean(result.evaluations for result in results.values())
            cells += [sum(solves(*pair) for pair in results.items()), round(spent)]
        print(f"{name:18}", *(f"{cell:6}" for cell in cells), flush=True)


BENCHMARKS = [traceable, untraceable, guide]
