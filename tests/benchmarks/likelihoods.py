"""Likelihood fits and joint fits, errors included."""

import warnings

import lmfit
import numpy as np
import odrpack
from iminuit import Minuit
from scipy.optimize import least_squares
from scipy.special import xlogy

import plugfit as pf

from .curves import CURVES, decay, peak
from .densities import DENSITIES
from .harness import Table, agree, race


def read(result):
    assert result.ok, result.flags
    return result.x, np.sqrt(result.covariance.diagonal())


def minuit(cost, start, bounds=None):
    fitter = Minuit(lambda p: cost(p), np.array(list(start.values()), float))
    fitter.errordef = Minuit.LEAST_SQUARES
    if bounds:
        fitter.limits = [bounds.get(name, (None, None)) for name in start]
    with np.errstate(all="ignore"):
        fitter.migrad().hesse()
    assert fitter.valid
    return fitter


def read_minuit(fitter):
    return np.array(fitter.values), np.array(fitter.errors)


def unbinned():
    table = Table("Unbinned fits of 100,000 events, against a hand-written NumPy cost", "iminuit")
    for name, problem in DENSITIES.items():
        events = problem.events(100_000)

        def ours(p=problem, events=events):
            objective = {"name": "unbinned", "extended": p.is_extended}
            options = {"support": p.support, "start": p.start, "bounds": p.bounds}
            return read(pf.fit(p.function, events, objective=objective, **options))

        def cost(values, p=problem, events=events):
            total = p.integral(*p.support, *values)
            logs = np.log(p.function(events, *values)).sum()
            return 2 * ((total if p.is_extended else len(events) * np.log(total)) - logs)

        times, answers = race(
            ours, lambda p=problem, c=cost: read_minuit(minuit(c, p.start, p.bounds))
        )
        agree(*answers, 0.05)
        table.row(name, times)
    table.close()


def three_peaks(x, a1, m1, w1, a2, m2, w2, a3, m3, w3, base, slope):
    return peak(x, a1, m1, w1, base) + peak(x, a2, m2, w2, 0) + peak(x, a3, m3, w3, 0) + slope * x


def poisson():
    x, truth = (
        np.linspace(0, 10, 1000),
        np.array([60, 2.5, 0.3, 40, 5, 0.4, 25, 7.5, 0.25, 8, -0.3]),
    )
    counts = np.random.default_rng(0).poisson(three_peaks(x, *truth)).astype(float)
    guess = truth * [0.8, 1.03, 1.2, 1.2, 0.98, 0.8, 0.8, 1.01, 1.2, 1.2, 0.7]
    start = dict(zip(pf.as_model(three_peaks).parameters, guess.tolist(), strict=True))
    constant = np.sum(xlogy(counts, counts) - counts)

    def cost(p):
        mean = three_peaks(x, *p)
        return 2 * (np.sum(mean - counts * np.log(mean)) + constant)

    times, answers = race(
        lambda: read(pf.fit(three_peaks, x, counts, objective="poisson", start=start)),
        lambda: read_minuit(minuit(cost, start)),
    )
    agree(*answers, 0.1)  # Fisher information against the Hessian
    Table("A Poisson fit, against a hand-written NumPy cost", "iminuit").row(
        "1,000 bins, three peaks", times
    )


def joint():
    rng, t, start = (
        np.random.default_rng(0),
        np.linspace(0, 10, 50),
        {"amp": 4, "tau": 2.5, "base": 0.5},
    )
    ys = decay(t, rng.uniform(2, 8, (200, 1)), 2, rng.uniform(0, 2, (200, 1))) + rng.normal(
        0, 0.1, (200, 50)
    )

    def ours():
        datasets = {f"run{i}": pf.Data(t, y, 0.1) for i, y in enumerate(ys)}
        result = pf.fit_joint(decay, datasets, shared=["tau"], start=start)
        assert result.ok
        return [result.values["tau"]], [result.errors["tau"]]

    def theirs():
        parameters = lmfit.create_params(
            tau=2.5, **{f"{n}{i}": start[n] for i in range(200) for n in ("amp", "base")}
        )

        def residuals(p):
            tau, *own = p.valuesdict().values()
            return (
                (ys - decay(t, np.array(own[::2])[:, None], tau, np.array(own[1::2])[:, None]))
                / 0.1
            ).ravel()

        tau = lmfit.minimize(residuals, parameters, scale_covar=False).params["tau"]
        return [tau.value], [tau.stderr]

    ours()
    (own,), (answer,) = race(ours, seconds=0.5)
    (peer,), (peer_answer,) = race(theirs, least=1)
    agree(answer, peer_answer)
    Table("A joint fit, against one vectorised residual function", "lmfit").row(
        "200 curves, one shared", [own, peer]
    )


def other_objectives():
    curve, rng = CURVES["gaussian"], np.random.default_rng(1)
    start, table = list(curve.start.values()), Table("Other objectives", "peer")
    for points in 100, 10_000:
        x, y, sigma = curve.data(points)
        blurred, spoiled = x + rng.normal(0, 0.05, points), y + 3 * (rng.random(points) < 0.05)

        def odr(x=blurred, y=y):
            found = odrpack.odr_fit(
                lambda x, p: peak(x, *p), x, y, start, weight_x=0.05**-2, weight_y=0.1**-2
            )
            return found.beta, np.sqrt(found.cov_beta.diagonal())

        def xy(plain, x=blurred, y=y):
            objective = {"name": "xy", "plain": plain}
            return pf.fit(peak, x, y, 0.1, sigma_x=0.05, objective=objective, start=curve.start)

        with warnings.catch_warnings(action="ignore", category=pf.FitWarning):  # of its bias
            times, (ours, theirs) = race(lambda xy=xy: xy(plain=True), odr)
        agree((ours.x, np.sqrt(ours.covariance.diagonal())), theirs, 0.05)
        table.row(f"xy, plain, {points:,} points", times, "odrpack")
        # The default takes out a bias that odrpack keeps, so its answer is held to the truth.
        times, (ours, _) = race(lambda xy=xy: read(xy(plain=False)), odr)
        agree(ours, (list(curve.truth.values()), ours[1]), 4)
        table.row(f"xy, {points:,} points", times, "odrpack, which keeps the bias")
        for loss, threshold in ("huber", 1.345), ("cauchy", 2.385):
            times, (ours, theirs) = race(
                lambda d=(x, spoiled, sigma), loss=loss: read(
                    pf.fit(peak, *d, objective=loss, start=curve.start)
                ),
                lambda x=x, y=spoiled, loss=loss, c=threshold: (
                    least_squares(lambda p: (y - peak(x, *p)) / 0.1, start, loss=loss, f_scale=c).x
                ),
                seconds=0.4,
            )
            agree(ours, (theirs, ours[1]))
            table.row(f"{loss}, {points:,} points", times, "least_squares, which gives no errors")


BENCHMARKS = [unbinned, poisson, joint, other_objectives]
