"""Everyday analyses, each written with plugfit and with a peer: their times and their lengths.

Each function gives the values and errors that its analysis is made for. The data are the examples'.
"""

import ast
import contextlib
import inspect
import io
import runpy
import sys
import tempfile
import tokenize
import warnings
from pathlib import Path
from unittest import mock

import iminuit
import lmfit
import numpy as np
from scipy import interpolate, optimize, signal, special, stats

import plugfit as pf

from .harness import Table, agree, race

EXAMPLES = Path(__file__).parents[2] / "examples"


def _example(name):
    """The variables of an example that has been run on its simulated data."""
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
        mock.patch.object(sys, "argv", [name]),
    ):
        return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def _tokens(function):
    """The names, numbers and signs in a function's body, but for its last line."""
    body = ast.parse(inspect.getsource(function)).body[0].body[:-1]
    tokens = tokenize.generate_tokens(io.StringIO(ast.unparse(body)).readline)
    return sum(bool(token.string.strip()) for token in tokens)


def _ours(result, *names):
    return [result.values[name] for name in names], [result.errors[name] for name in names]


def _theirs(result, *names):
    found = [result.params[name] for name in names]
    return [each.value for each in found], [each.stderr for each in found]


def plate_with_plugfit(plate):
    groups = pf.groups(plate, "compound", "dose", "response")
    table = pf.fit_many("hill", groups).to_pandas()
    each = pf.fit_joint("hill", groups, scatter="pooled")
    shared = pf.fit_joint("hill", groups, shared="ec50", scatter="pooled")
    pf.compare(each=each, shared=shared)
    return [*table.ec50, shared.values["ec50"]], [*table.ec50_error, shared.errors["ec50"]]


def plate_with_lmfit(plate):
    def hill(x, bottom, top, ec50, slope):
        return bottom + (top - bottom) * x**slope / (ec50**slope + x**slope)

    groups = [g[["dose (µM)", "response (%)"]].to_numpy().T for _, g in plate.groupby("compound")]
    model, own = lmfit.Model(hill), ["bottom", "top", "slope"]
    model.set_param_hint("ec50", min=0)
    fits = [model.fit(y, x=x, bottom=y.min(), top=y.max(), ec50=0.5, slope=1) for x, y in groups]
    start = {f"{n}{i}": fit.best_values[n] for i, fit in enumerate(fits) for n in own}

    def residuals(p):
        return np.concatenate(
            [
                y - hill(x, ec50=p["ec50"].value, **{n: p[f"{n}{i}"].value for n in own})
                for i, (x, y) in enumerate(groups)
            ]
        )

    shared = lmfit.minimize(residuals, lmfit.create_params(ec50=0.5, **start))
    chi2, dof = sum(fit.chisqr for fit in fits), sum(fit.nfree for fit in fits)
    extra = shared.nfree - dof
    stats.f.sf((shared.chisqr - chi2) / extra / (chi2 / dof), extra, dof)
    return np.hstack([_theirs(fit, "ec50") for fit in [*fits, shared]])


def gold_with_plugfit(energy, counts):
    model = ["voigt"] * 4 + [{"name": "shirley", "side": "left"}, "constant"]
    tied = {"*_sigma": "voigt1_sigma", "*_gamma": "voigt1_gamma"}
    tied["voigt2_center"] = "voigt1_center + voigt4_center - voigt3_center"
    tied["voigt2_area"] = "voigt1_area * voigt4_area / voigt3_area"
    start = {"voigt1_center": 88.5, "voigt3_center": 92.2, "voigt4_center": 92.5}
    result = pf.fit(model, energy, counts, np.sqrt(counts), tied=tied, start=start)
    return _ours(result, "voigt1_center", "voigt3_center", "voigt4_center")


def gold_with_lmfit(energy, counts):
    peaks = np.sum([lmfit.models.VoigtModel(prefix=f"v{n}_") for n in (1, 2, 3, 4)])
    p = peaks.make_params(v1_center=88.5, v3_center=92.2, v4_center=92.5, v1_sigma=0.15)
    p["v1_gamma"].set(0.15, vary=True, expr="")
    for n in 1, 3, 4:
        p[f"v{n}_amplitude"].set(2e4)
    for n in 2, 3, 4:
        p[f"v{n}_sigma"].set(expr="v1_sigma")
        p[f"v{n}_gamma"].set(expr="v1_gamma")
    p["v2_center"].set(expr="v1_center + v4_center - v3_center")
    p["v2_amplitude"].set(expr="v1_amplitude * v4_amplitude / v3_amplitude")
    p.add_many(("step", 0.03), ("offset", counts.min()))

    def residuals(p):
        curve = peaks.eval(p, x=energy)
        above = (curve.sum() - curve.cumsum() + curve / 2) * (energy[1] - energy[0])
        return (curve + p["step"] * above + p["offset"] - counts) / np.sqrt(counts)

    result = lmfit.minimize(residuals, p, scale_covar=False)
    return _theirs(result, "v1_center", "v3_center", "v4_center")


def transient_with_plugfit(decays, t, ys, start):
    result = pf.fit_joint(decays, t, ys, shared=list(start), start=start, scatter="pooled")
    return _ours(result, "zero", "pulse")


def transient_with_lmfit(decays, t, ys, start):
    def residuals(p):
        basis = np.array([decays(t, *unit, **p.valuesdict()) for unit in np.eye(3)]).T
        return (ys.T - basis @ np.linalg.lstsq(basis, ys.T)[0]).ravel()

    result = lmfit.minimize(residuals, lmfit.create_params(**start))
    return _theirs(result, "zero", "pulse")


def lifetime_with_plugfit(t, counts, response):
    model = pf.models["convolved"]("exponential + exponential", response, shift=True) + "constant"
    result = pf.fit(model, t, counts, objective="poisson")
    return _ours(result, "exponential1_tau", "exponential2_tau")


def lifetime_with_lmfit(t, counts, response):
    spline = interpolate.CubicSpline(t, response / response.sum() / 2)
    fine = np.linspace(0, t[-1], 2 * len(t) - 1)  # a sum over whole channels is 0.7 errors off

    def residuals(p):
        decay = p["a1"] * np.exp(-fine / p["tau1"]) + p["a2"] * np.exp(-fine / p["tau2"])
        decay[0] /= 2
        mean = signal.fftconvolve(decay, spline(fine - p["shift"]))[: len(fine) : 2] + p["offset"]
        return np.sign(counts - mean) * np.sqrt(2 * special.kl_div(counts, mean))

    start = lmfit.create_params(a1=8e3, tau1=0.5, a2=2e3, tau2=3, shift=0.02, offset=4)
    result = lmfit.minimize(residuals, start, scale_covar=False)
    return _theirs(result, "tau1", "tau2")


def examples():
    warnings.simplefilter("ignore")
    plate, gold = _example("plate"), _example("gold_doublets")
    matrix, decay = _example("transient_absorption"), _example("reconvolved_lifetime")
    measured = matrix["data"]["time"], matrix["data"]["signal"]
    cases = {
        "plate": [plate["plate"]],
        "gold": [gold["energy"], gold["counts"]],
        "transient": [matrix["decays"], *measured, matrix["start"]],
        "lifetime": [decay["edges"][:-1], decay["counts"], decay["response"]],
    }
    table = Table("The examples. lmfit is given a start for every parameter", "lmfit")
    for name, data in cases.items():
        both = [globals()[f"{name}_with_{library}"] for library in ("plugfit", "lmfit")]
        times, answers = race(*(lambda own=own, data=data: own(*data) for own in both))
        agree(*answers, within=0.3)  # the peer's integrals are coarser
        table.row(name, times, "{} tokens against {}".format(*map(_tokens, both)))
    table.close()


def _decay(t, amp, tau):
    return amp * np.exp(-t / tau)


def noise():
    table = Table('sigma="cv*model + floor"', "iminuit")
    start = {"amp": 8, "tau": 3, "cv": 0.1, "floor": 0.1}
    for count in 100, 10_000:
        t = np.linspace(0, 12, count)
        y = np.random.default_rng(0).normal(_decay(t, 10, 2), 0.05 * _decay(t, 10, 2) + 0.05)

        def cost(amp, tau, cv, floor, t=t, y=y):
            curve = _decay(t, amp, tau)
            sigma = cv * curve + floor
            return np.sum(((y - curve) / sigma) ** 2 + 2 * np.log(sigma))

        def theirs(cost=cost):
            minuit = iminuit.Minuit(cost, *start.values(), name=[*start])
            minuit.limits["cv", "floor"] = 0, None
            return minuit.migrad().hesse().values[:2], minuit.errors[:2]

        def ours(t=t, y=y):
            return _ours(pf.fit(_decay, t, y, "cv*model + floor", start=start), "amp", "tau")

        times, answers = race(ours, theirs)
        agree(*answers, within=0.1)
        table.row(f"{count:,} points", times)


def constraints():
    warnings.simplefilter("ignore")
    table = Table("Constraints, on 100 points. The peer gives no errors", "SLSQP")
    t, start = np.linspace(0, 12, 100), {"a": 1, "fast": 0.5, "b": 1, "slow": 5}

    def decays(t, a, fast, b, slow):
        return _decay(t, a, fast) + _decay(t, b, slow)

    y = np.random.default_rng(0).normal(decays(t, 2, 1, 1, 4), 0.01)
    cases = {
        "a + b == 3": ("eq", lambda p: p[0] + p[2] - 3),
        "a**2 + b**2 == 5": ("eq", lambda p: p[0] ** 2 + p[2] ** 2 - 5),
        "slow > 2*fast": ("ineq", lambda p: p[3] - 2 * p[1]),
        "slow > 4.12*fast": ("ineq", lambda p: p[3] - 4.12 * p[1]),  # binds, within the errors
        "slow > 4.5*fast": ("ineq", lambda p: p[3] - 4.5 * p[1]),  # against the data
    }
    for formula, (kind, function) in cases.items():

        def ours(formula=formula):
            return _ours(pf.fit(decays, t, y, 0.01, start=start, constraints=[formula]), *start)

        def theirs(constraint={"type": kind, "fun": function}):  # noqa: B006
            return optimize.minimize(
                lambda p: np.sum((y - decays(t, *p)) ** 2),
                [*start.values()],
                constraints=constraint,
                tol=1e-11,
            ).x

        times, ((values, errors), expected) = race(ours, theirs)
        agree((values, errors), (expected, errors), within=0.05)
        table.row(formula, times)
    table.close()


BENCHMARKS = [examples, noise, constraints]
