"""Small fits through every interface, and models that nothing was tuned to."""

import subprocess
import sys
import time
import types
from pathlib import Path

import lmfit
import numpy as np
from scipy import stats
from scipy.optimize import curve_fit, least_squares

import plugfit as pf
from plugfit_plugins.engines.compiled.codegen.program import cached_program
from tests.zoo import ZOO

from . import single
from .curves import CURVES, decay, peak
from .harness import Table, agree, race
from .likelihoods import minuit, read, read_minuit


def scipys(*arguments, **options):
    values, covariance = curve_fit(*arguments, **options)
    return values, np.sqrt(covariance.diagonal())


def lmfits(result, names):
    return [result.params[n].value for n in names], [result.params[n].stderr for n in names]


def zoo():
    table = Table("Models of many kinds, from starts 3% off", "curve_fit")
    for name, (function, x, truth, _) in ZOO.items():
        clean = np.asarray(function(x, **truth))
        if clean.dtype.kind == "c" or clean.ndim > 1 or any(map(np.ndim, truth.values())):
            continue  # curve_fit takes none of these
        noise = 0.01 * np.ptp(clean)
        y = clean + np.random.default_rng(0).normal(0, noise, clean.shape)
        errors = pf.fit(function, x, y, noise, start=truth).errors
        start = {n: v + min(0.03 * abs(v), 10 * errors[n]) for n, v in truth.items()}

        def positional(_, *values, function=function, x=x, names=tuple(truth)):
            return function(x, **dict(zip(names, values, strict=True)))

        is_direct = function.__code__.co_varnames[1 : len(truth) + 1] == tuple(
            truth
        ) and not isinstance(x, dict)
        peer = (function, x) if is_direct else (positional, None)
        peer += y, list(start.values()), np.full(len(y), noise), True
        times, answers = race(
            lambda d=(function, x, y, noise), start=start: read(pf.fit(*d, start=start)),
            lambda d=peer: scipys(*d),
            seconds=0.15,
        )
        agree(*answers, 0.1)
        table.row(
            name, times, "python engine" * (pf.fit(function, x, y, start=start).engine == "python")
        )
    table.close()


def interfaces():
    curve, rng = CURVES["gaussian"], np.random.default_rng(1)
    x, y, sigma = curve.data(100)
    start, p0 = curve.start, list(curve.start.values())
    bounds = {"amp": (0, 10), "width": (0.1, 5)}
    box = ([0, -np.inf, 0.1, -np.inf], [10, np.inf, 5, np.inf])
    matrix = 0.01 * 0.3 ** np.abs(np.subtract.outer(np.arange(100), np.arange(100)))
    z = 5 / (1 + 0.8j * x) + 0.1 * (rng.normal(size=100) + 1j * rng.normal(size=100))
    lm_peak, prior = (
        lmfit.models.GaussianModel() + lmfit.models.ConstantModel(),
        stats.norm(1.2, 0.02),
    )
    second, counts = (
        peak(x, 2, 0.5, 1.2, 0) + rng.normal(0, 0.1, 100),
        rng.poisson(10 * peak(x, **curve.truth)),
    )

    def split(x, r, tau):
        value = r / (1 + 1j * tau * x)
        return np.concatenate([value.real, value.imag])

    def guessed():
        found = lm_peak.fit(
            y,
            lm_peak.left.guess(y - y.min(), x=x) + lm_peak.right.make_params(c=y.min()),
            x=x,
            weights=1 / sigma,
            scale_covar=False,
        )
        return lmfits(found, ["height", "center", "sigma", "c"])

    def by_least_squares(residuals, p0):
        found = least_squares(residuals, p0, method="lm")
        return found.x, np.sqrt(np.linalg.inv(found.jac.T @ found.jac).diagonal())

    def residuals(p):
        return (y - peak(x, *p)) / sigma

    def nll(p):
        mean = 10 * peak(x, *p)
        return np.sum(mean - counts * np.log(mean))

    def both(_, a1, b1, a2, b2, mid, width):
        return np.concatenate([peak(x, a1, mid, width, b1), peak(x, a2, mid, width, b2)])

    def polyfit():
        values, covariance = np.polyfit(x, y, 2, cov=True)
        return values, np.sqrt(covariance.diagonal())

    def plain(**options):
        return lambda: read(pf.fit(peak, x, y, **{"sigma": sigma, "start": start, **options}))

    lists = x.tolist(), y.tolist()
    config = {"model": "amp*exp(-0.5*((x - mid)/width)**2) + base", "start": start}
    jobs = {
        "no sigma": (plain(sigma=None), lambda: scipys(peak, x, y, p0)),
        "lists": (
            lambda: read(pf.fit(peak, *lists, start=p0)),
            lambda: scipys(peak, *lists, p0),
        ),
        "bounds": (plain(bounds=bounds), lambda: scipys(peak, x, y, p0, sigma, True, bounds=box)),
        "fixed": (
            plain(fixed={"base": 1}),
            lambda: scipys(lambda x, a, m, w: peak(x, a, m, w, 1), x, y, p0[:3], sigma, True),
        ),
        "tied": (
            plain(tied={"base": "amp/4"}),
            lambda: scipys(lambda x, a, m, w: peak(x, a, m, w, a / 4), x, y, p0[:3], sigma, True),
        ),
        "a new lambda each time": (
            lambda: read(
                pf.fit(
                    lambda x, amp, mid, width, base: peak(x, amp, mid, width, base),
                    x,
                    y,
                    sigma,
                    start=start,
                )
            ),
            lambda: scipys(peak, x, y, p0, sigma, True),
        ),
        "formula": (
            lambda: read(pf.fit(config["model"], x, y, sigma, start=start)),
            lambda: scipys(peak, x, y, p0, sigma, True),
        ),
        "config": (
            lambda: read(pf.run({**config, "data": {"x": x, "y": y, "sigma": sigma}})),
            lambda: scipys(peak, x, y, p0, sigma, True),
        ),
        "built-in model, no start (lmfit)": (
            lambda: read(pf.fit("gaussian + constant", x, y, sigma)),
            guessed,
        ),
        "covariance": (
            plain(sigma=None, covariance=matrix),
            lambda: scipys(peak, x, y, p0, matrix, True),
        ),
        "complex": (
            lambda: read(pf.fit("r/(1 + 1j*tau*x)", x, z, start=[4, 1])),
            lambda: scipys(split, x, np.concatenate([z.real, z.imag]), [4, 1]),
        ),
        "linear (np.polyfit)": (
            lambda: read(pf.fit("a*x**2 + b*x + c", x, y, start={"a": 1, "b": 1, "c": 1})),
            polyfit,
        ),
        "prior (least_squares)": (
            plain(priors={"width": prior}),
            lambda: by_least_squares(lambda p: np.append(residuals(p), (p[2] - 1.2) / 0.02), p0),
        ),
        "residuals (least_squares)": (
            lambda: read(pf.minimize(residuals, kind="residuals", start=p0)),
            lambda: by_least_squares(residuals, p0),
        ),
        "nll (iminuit)": (
            lambda: read(pf.minimize(nll, kind="nll", start=p0)),
            lambda: read_minuit(minuit(lambda p: 2 * nll(p), start)),
        ),
        "poisson (iminuit)": (
            lambda: read(pf.fit(tenfold, x, counts, objective="poisson", start=start)),
            lambda: read_minuit(minuit(lambda p: 2 * nll(p), start)),
        ),
        "two data sets": (
            lambda: read(
                pf.fit_joint(
                    peak,
                    {"a": pf.Data(x, y, sigma), "b": pf.Data(x, second, sigma)},
                    shared=["mid", "width"],
                    start=start,
                )
            ),
            lambda: scipys(
                both,
                None,
                np.append(y, second),
                [3, 0.8, 3, 0.8, 0.2, 1.5],
                np.tile(sigma, 2),
                True,
            ),
        ),
    }
    table = Table("Interfaces, 100 points, against curve_fit unless another is named", "peer")
    for label, runners in jobs.items():
        times, answers = race(*runners, seconds=0.3)
        agree(*answers, 0.15)  # the Fisher information and the Hessian differ by that much
        table.row(label, times)
    table.close()


def tenfold(x, amp, mid, width, base):
    return 10 * peak(x, amp, mid, width, base)


def first_use():
    """The first fit of a new structure; and of a million points, for which code is generated."""
    pf.fit(decay, *CURVES["decay"].data(10**6), start=CURVES["decay"].start)
    table = Table("The first fit of a model of new structure", "curve_fit")
    for points in 100, 10**6:
        for name in "gaussian", "damped sine", "two gaussians":
            curve = CURVES[name]
            data, times = curve.data(points), []
            cached_program.cache_clear()
            for fit in single.ours, single.scipys:
                function = types.FunctionType(curve.function.__code__, curve.function.__globals__)
                began = time.perf_counter()
                fit(function, *data, curve.start)
                times.append(time.perf_counter() - began)
            table.row(f"{name}, {points:,} points", times)


_SCRIPT = """
import lmfit, numpy as np
t, v, dv = np.loadtxt({!r}, delimiter=",", skiprows=2).T
model = lmfit.models.ExpressionModel("a*exp(-x/tau) + b")
print(model.fit(v, x=t, weights=1/dv, a=1, tau=1, b=1).fit_report())
"""


def command_line():
    file = str(Path(__file__).parents[2] / "examples" / "decay.csv")
    arguments = [
        "fit",
        file,
        "--model",
        "a*exp(-x/tau) + b",
        "--x",
        "t",
        "--y",
        "v",
        "--sigma",
        "dv",
    ]
    commands = (
        [sys.executable, "-m", "plugfit_plugins.cli", *arguments],
        [sys.executable, "-c", _SCRIPT.format(file)],
    )
    runners = [lambda c=c: subprocess.run(c, check=True, capture_output=True) for c in commands]
    Table("The command line, against a script", "lmfit").row(
        "plugfit fit", race(*runners, seconds=3)[0]
    )


BENCHMARKS = [zoo, interfaces, first_use, command_line]
