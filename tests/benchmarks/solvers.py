"""Models that solve an ODE, an integral or an equation."""

import time
import warnings

import numpy as np
import pytest
from scipy.optimize import least_squares

import plugfit as pf
from tests.oracles import run_python
from tests.reference import analyses
from tests.solved_models import ODES, OTHERS, SOLVED, STIFF, Trial

from .harness import Table, agree, duration, race
from .ode_peers import REWRITTEN, by_casadi, by_diffrax
from .sampling import _least_ess

_IN_BULK = ("lotka_volterra", "sir", "repeated_doses", "driven_pendulum", "enzyme", "invasion")
_REFITS, _LOOPED = 1000, 10  # of which the loop over `curve_fit` makes only so many


def _answer(result):
    assert result.engine == "compiled", result.engine_cause
    return result.x, np.sqrt(result.covariance.diagonal())


def _beside_curve_fit(title, names):
    """`curve_fit` has the user's own tolerance, which may bias it. So the answer to agree with is
    SciPy's at a tight one."""
    table = Table(f"{title}, from starts 3% off", "curve_fit")
    for name in names:
        trial = Trial.of(name)
        times, (ours, theirs) = race(lambda t=trial: _answer(t.fit()), trial.by_curve_fit)
        agree(ours, accurate := trial.by_scipy_accurately(ours[0]), 0.002)
        bias = np.max(np.abs(theirs[0] - accurate[0]) / accurate[1])
        table.row(name, times, f"curve_fit is {bias:.1f} errors off" * int(bias > 0.1))
    table.close()


def odes():
    _beside_curve_fit("ODEs", ODES | STIFF)


def others():
    _beside_curve_fit("Integrals, roots and matrix functions", OTHERS)


def uncompiled():
    for title, names in ("ODEs", _IN_BULK), ("Integrals and roots", OTHERS):
        table = Table(f"{title}, on the Python engine", "curve_fit")
        for name in names:
            trial = Trial.of(name)
            times, (ours, _) = race(lambda t=trial: t.fit(engine="python"), trial.by_curve_fit)
            agree((ours.x, np.sqrt(ours.covariance.diagonal())), _answer(trial.fit()))
            table.row(name, times)
        table.close()


def rewritten():
    table = Table("ODEs, beside tools for which they are rewritten", "CasADi", "diffrax")
    for name, model in REWRITTEN.items():
        trial = Trial.of(name)
        peers = by_casadi(model, trial), by_diffrax(model, trial)
        times, (ours, *theirs) = race(lambda t=trial: _answer(t.fit()), *peers)
        for answer in theirs:
            agree(ours, answer)
        table.row(name, times)
    table.close()


def first_fits():
    """Each in a new process, after a fit of a closed form and the model's own imports."""
    code = """
        import sys, time, plugfit as pf
        from tests.solved_models import Trial
        trial = Trial.of(sys.argv[1])
        pf.fit(lambda x, a, b: a * b**x, [1, 2, 3], [2.1, 3.9, 8.0])
        begin = time.perf_counter()
        trial.fit()
        print(time.perf_counter() - begin)
    """
    print("\nA model's first fit, with its compilation")
    for name in SOLVED:
        print(f"{name:34}{duration(float(run_python(code, name).stdout)):>14}", flush=True)


def misfits():
    """Real data miss their model, which may call for a second attempt."""
    table = Table("ODEs whose data have a drift of 3 stated errors", "curve_fit")
    for name in _IN_BULK:
        trial = Trial.of(name)
        drift = 3 * trial.sigma * np.sin(np.linspace(0, 9, len(trial.x)))
        trial = trial._replace(y=trial.y + drift)
        with warnings.catch_warnings(action="ignore"):
            times, (ours, _) = race(trial.fit, trial.by_curve_fit)
        table.row(name, times, f"{ours.evaluations} evaluations")
    table.close()


def bootstrap():
    table = Table(f"{_REFITS:,} bootstrap refits", "curve_fit")
    for name in _IN_BULK:
        result = (trial := Trial.of(name)).fit()
        curve = result.predict()
        residuals = np.random.default_rng(0).choice(
            np.ravel(trial.y - curve), (_LOOPED, *curve.shape)
        )

        def ours(result=result):
            return result.resample({"name": "bootstrap", "variant": "residuals"}, _REFITS, seed=1)

        def looped(trial=trial, ys=curve + residuals, start=result.x):
            return [trial.by_curve_fit(y, start) for y in ys]

        times, (samples, _) = race(ours, looped)
        spread = samples.vectors.std(axis=0) / _answer(result)[1]
        table.row(
            name, [times[0], times[1] * _REFITS / _LOOPED], f"spread {np.median(spread):.2f} errors"
        )
    table.close()


def _emcee(trial, result, evaluations=12_000):
    """The seconds for each effective draw. Started in the fit's Gaussian, it needs no warm-up."""
    import emcee

    model, y, walkers = trial.flat(), trial.y.ravel(), 4 * len(result.x) + 8

    def log_density(p):
        return np.nan_to_num(
            -0.5 * np.sum(((model(trial.x, *p) - y) / trial.sigma) ** 2), nan=-np.inf
        )

    starts = np.random.default_rng(1).multivariate_normal(result.x, result.covariance, walkers)
    sampler = emcee.EnsembleSampler(walkers, len(result.x), log_density, moves=emcee.moves.DEMove())
    begin = time.perf_counter()
    sampler.run_mcmc(starts, evaluations // walkers)
    seconds, chains = time.perf_counter() - begin, sampler.get_chain().swapaxes(0, 1)
    return seconds / _least_ess(chains), chains


def posterior():
    table = Table("10,000 effective draws", "emcee")
    for name in "lotka_volterra", "sir", "driven_pendulum", "enzyme":
        result = (trial := Trial.of(name)).fit()
        (seconds,), (samples,) = race(lambda r=result: r.resample("mcmc", seed=1))
        ours = samples.vectors.reshape(samples.chain_count, -1, len(result.x))
        price, theirs = _emcee(trial, result)
        ratio = np.median(theirs.std(axis=(0, 1)) / ours.std(axis=(0, 1)))
        table.row(name, [1e4 * seconds / _least_ess(ours), 1e4 * price], f"widths {ratio:.2f}")
    table.close()


def stat5():
    try:
        problems = analyses()
    except pytest.skip.Exception as missing:
        print(f"\n{missing}, so the measured data are left out.")
        return
    (model, t, y, sigma), options = problems.stat5()

    def theirs():
        """With its default step, the solver's noise stops it far from the minimum."""
        start = options["start"]["rates"]
        return least_squares(
            lambda p: np.ravel((model(t, p) - y) / sigma), start, bounds=(-5, 5), diff_step=1e-4
        )

    with warnings.catch_warnings(action="ignore"):
        times, (ours, found) = race(lambda: pf.fit(model, t, y, sigma, **options), theirs)
    table = Table("Measured data", "least_squares")
    table.row("STAT5", times, f"χ² {ours.chi2:.5f} and {2 * found.cost:.5f}")


BENCHMARKS = [odes, others, uncompiled, rewritten, first_fits, misfits, bootstrap, posterior, stat5]
