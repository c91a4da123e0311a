"""How often the optimizers find the lowest minimum. These are counts, not timings."""

import contextlib
import math
import warnings

import numpy as np
from scipy import optimize

import plugfit as pf

from ..reference import NONLINEAR, nist

GLOBAL = ["grid", "multistart", "annealing", "genetic"]


def quietly(function, *args, **options):
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return function(*args, **options)


def decay(t, amp, tau, base):
    return amp * np.exp(-t / tau) + base


def by_name():
    print("\nA bounded decay of three parameters, by name alone")
    t = np.linspace(0, 10, 100)
    y = decay(t, 5, 2, 1) + np.random.default_rng(0).normal(0, 0.1, t.size)
    start = {"amp": 3, "tau": 1, "base": 0.5}
    bounds = {"amp": (0, 20), "tau": (0.1, 10), "base": (-5, 5)}
    values, covariance = optimize.curve_fit(
        decay, t, y, [5, 2, 1], np.full(t.size, 0.1), True, xtol=1e-14, ftol=1e-14
    )
    for name in pf.optimizers:
        try:
            result = quietly(
                pf.fit, decay, t, y, 0.1, start=start, bounds=bounds, optimizer=name, seed=0
            )
        except (pf.InputError, pf.PluginError) as error:
            print(f"{name:18}refused: {error}")
            continue
        gap = np.max(np.abs(result.x - values) / np.sqrt(covariance.diagonal()))
        verdict = "ok" if result.ok else "flagged"
        print(f"{name:18}{verdict:8}{result.evaluations:7} evaluations, {gap:.0e} errors off")


def wave(t, amp, freq, phase):
    return amp * np.sin(2 * np.pi * freq * t + phase)


def finds_frequency(optimizer, seed, cycles=10, bounded=True, **options):
    """The start is 25% high for even seeds and 25% low for odd ones; the noise is half of amp."""
    rng, t, freq = np.random.default_rng(seed), np.linspace(0, 10, 200), cycles / 10
    y = wave(t, 1, freq, rng.uniform(-3, 3)) + rng.normal(0, 0.5, t.size)
    start = {"amp": 0.7, "freq": freq * (1.25 - 0.5 * (seed % 2)), "phase": 0}
    if bounded:
        options["bounds"] = {"amp": (0, 5), "freq": (freq / 10, 3 * freq), "phase": (-4, 4)}
    result = quietly(
        pf.fit, wave, t, y, 0.5, start=start, optimizer=optimizer, seed=seed, **options
    )
    return abs(result.values["freq"] - freq) < 0.02


def sine():
    cases = {
        "10 cycles": {},
        "30 cycles": {"cycles": 30},
        "no bounds": {"bounded": False},
        "python": {"engine": "python"},
    }
    print(f"\nThe frequency of a noisy sine, of 20 seeds\n{'':12}", *(f"{c:>10}" for c in cases))
    for name in ["lm", *GLOBAL]:
        counts = [
            "-"
            if name == "grid" and "bounded" in case
            else sum(finds_frequency(name, seed, **case) for seed in range(20))
            for case in cases.values()
        ]
        print(f"{name:12}", *(f"{count:>10}" for count in counts), flush=True)


class _Over(BaseException):
    """The target is hit, or the budget spent."""


def _plugfit(optimizer):
    def solve(cost, start, bounds, budget, rng):
        options = {"optimizer": optimizer, "max_evaluations": budget, "engine": "python"}
        pf.minimize(cost, start=start, bounds=bounds, seed=rng, **options)

    return solve


def _bipop(cost, start, bounds, budget, rng):
    import cma

    settings = {"bounds": [-5, 5], "seed": int(rng.integers(1, 2**31)), "verbose": -9}
    cma.fmin2(cost, lambda: rng.uniform(-4, 4, len(start)), 2, settings, restarts=9, bipop=True)


SOLVERS = {
    "genetic": _plugfit("genetic"),
    "annealing": _plugfit("annealing"),
    "multistart": _plugfit("multistart"),
    "differential_evolution": lambda cost, start, bounds, budget, rng: (
        optimize.differential_evolution(cost, bounds, tol=0, atol=1e-9, rng=rng)
    ),
    "dual_annealing": lambda cost, start, bounds, budget, rng: optimize.dual_annealing(
        cost, bounds, maxfun=budget, rng=rng
    ),
    "cma BIPOP": _bipop,
}


def hits_target(solve, problem, rng):
    """Restart until the final target is hit, or 2000·D calls of any kind have been made."""
    k, budget = problem.dimension, 2000 * problem.dimension

    def cost(x):
        if problem.final_target_hit or problem.evaluations >= budget:
            raise _Over
        return float(problem(np.asarray(x)))

    with contextlib.suppress(_Over):
        while True:
            left = max(budget - problem.evaluations, 1)
            quietly(solve, cost, rng.uniform(-4, 4, k), [(-5, 5)] * k, left, rng)
    return bool(problem.final_target_hit)


def solved_on_bbob(solver, seed=0, instances="1,2"):
    """The function number and dimension of each problem that is solved."""
    import cocoex

    return [
        (problem.id_function, problem.dimension)
        for problem in cocoex.Suite("bbob", f"instances: {instances}", "dimensions: 2,5")
        if hits_target(SOLVERS[solver], problem, np.random.default_rng([seed, problem.index]))
    ]


def bbob():
    print("\nBBOB in 2 and 5 dimensions, 2000·D evaluations: solved of 96, for three seeds")
    for solver in SOLVERS:
        print(f"{solver:24}", *(len(solved_on_bbob(solver, seed)) for seed in range(3)), flush=True)


def _far_fit(solver, model, data, start):
    if solver == "curve_fit":
        try:
            return optimize.curve_fit(model, data.x, data.y, start, maxfev=100_000)[0]
        except RuntimeError:
            return start
    try:
        return pf.fit(model, data.x, data.y, start=list(start), optimizer=solver, seed=0).x
    except pf.InputError:  # the model is not finite at this start
        return start


def missed_on_nist(solver, seed, starts=10):
    """The name of the problem, for each far start that does not lead to the certified minimum."""
    missed = []
    for name, model in NONLINEAR.items():
        data = nist(name)
        rng = np.random.default_rng([seed, len(data.y)])
        for start in data.values * 3 ** rng.uniform(-1, 1, (starts, len(data.values))):
            values = quietly(_far_fit, solver, model, data, start)
            rss = np.sum((data.y - quietly(model, data.x, *values)) ** 2)
            if not math.isclose(rss, data.rss, rel_tol=1e-6, abs_tol=1e-22 * (data.y @ data.y)):
                missed.append(name)
    return missed


def far_starts():
    print("\nNIST from 270 far starts: the share that reach the certified minimum, seeds 7, 8, 9")
    for solver in "curve_fit", "auto", "multistart":
        shares = (1 - len(missed_on_nist(solver, seed)) / 270 for seed in (7, 8, 9))
        print(f"{solver:12}", *(f"{share:7.1%}" for share in shares), flush=True)


BENCHMARKS = [by_name, sine, bbob, far_starts]
