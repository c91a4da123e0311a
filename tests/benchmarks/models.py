"""How often the built-in models reach the true minimum with no start, and what a guess costs."""

import functools
import warnings

import numpy as np

import plugfit as pf

from .harness import duration, race
from .model_cases import (
    COUNTED,
    FORMS_ON_BACKGROUNDS,
    SHAPES,
    SUMS,
    counted_trial,
    interval_trial,
    trial,
)

_FORMS = [*(text.partition(" + ")[0] for text in FORMS_ON_BACKGROUNDS), "hill"]


def _rates(title, models, attempt, trials, first=0):
    print(f"\n{title}, {trials} data sets each\n{'':44}{'reached':>9}{'and ok':>9}")
    for model in models:
        outcomes = [attempt(model, seed) for seed in range(first, first + trials)]
        reached = np.mean([is_best for _, is_best in outcomes])
        ok = np.mean([is_best and result.ok for result, is_best in outcomes])
        print(f"{model:44}{reached:>9.1%}{ok:>9.1%}", flush=True)


def alone():
    _rates("Models with no start", [name for name in SHAPES if name not in _FORMS], trial, 1000)


def sums():
    _rates("Sums with no start", SUMS, trial, 1000)


def forms():
    models = [*_FORMS, *FORMS_ON_BACKGROUNDS]  # on other seeds than those of the tests
    _rates("Shapes of free form", models, trial, 1000, first=10_000)


def counts():
    _rates("Histograms", COUNTED, functools.partial(counted_trial, is_binned=True), 200)
    _rates("Events", COUNTED, functools.partial(counted_trial, is_binned=False), 200)


def guesses():
    print(f"\nThe time of a guess for 100 points\n{'':34}{'one':>10}{'each of many':>14}")
    for text in [*SHAPES, "exponential + constant", "gaussian + constant", "gaussian + line"]:
        rng, model, x = np.random.default_rng(0), pf.as_model(text), np.linspace(0.05, 1, 100)
        x = np.array(np.meshgrid(x[::10], x[::10])) if text == "gaussian-2d" else x
        shapes = [SHAPES[name] for name in text.split(" + ")]
        y = sum(curve(x, *draw(rng, 100)) for curve, draw in shapes)
        ys = y + 0.03 * rng.normal(size=(2000, *y.shape))
        data = pf.Data(x, ys[0])
        runners = (
            functools.partial(model.guess, data),
            functools.partial(model.guess_many, data, ys),
        )
        (one, many), _ = race(*runners, seconds=0.1)
        print(f"{text:34}{duration(one):>10}{duration(many / len(ys)):>14}")


def _lmfit_peers():
    """By name: lmfit's model, or a formula and a rule for its start where lmfit has none."""
    from lmfit import Model, models

    def written(function, start):
        model = Model(function)
        model.guess = lambda y, x: model.make_params(**start(x, y))
        return model

    return {
        "pseudo-voigt": models.PseudoVoigtModel(),
        "pearson7": models.Pearson7Model(),
        "skewed-gaussian": models.SkewedGaussianModel(),
        "exp-gaussian": models.ExponentialGaussianModel(),
        "doniach": models.DoniachModel(),
        "fano": models.BreitWignerModel(),
        "crystal-ball": written(
            lambda x, a, c, w, alpha, n: SHAPES["crystal-ball"][0](x, a, c, w, alpha, n),
            lambda x, y: {
                "a": y.max(),
                "c": x[y.argmax()],
                "w": np.ptp(x) / 10,
                "alpha": 1,
                "n": 3,
            },
        ),
        "stretched-exponential": written(
            lambda x, a, tau, beta: a * np.exp(-((x / abs(tau)) ** beta)),
            lambda x, y: {"a": y[0], "tau": x[np.argmax(y < y[0] / np.e)], "beta": 1},
        ),
        "gompertz": written(
            lambda x, a, c, k: a * np.exp(-np.exp(k * (c - x))),
            lambda x, y: {"a": y.max(), "c": x[np.argmax(y > y.max() / np.e)], "k": 10 / np.ptp(x)},
        ),
        "hill": written(
            lambda x, low, high, mid, n: low + (high - low) / (1 + (abs(mid) / x) ** n),
            lambda x, y: {"low": y.min(), "high": y.max(), "mid": np.median(x), "n": 1},
        ),
        "michaelis-menten": written(
            lambda x, vmax, km: vmax * x / (km + x),
            lambda x, y: {"vmax": y.max(), "km": np.median(x)},
        ),
    }


# Upright and in plain units, with tails on the side that lmfit's guesses expect.
_TIMED = {
    "pseudo-voigt": (1, 4, 0.6, 0.4),
    "pearson7": (1, 4, 0.6, 2),
    "skewed-gaussian": (1, 4, 1, 3),
    "exp-gaussian": (1, 4, 0.5, 1),
    "doniach": (1, 6, 0.4, 0.15),
    "fano": (0.2, 5, 0.5, 2),
    "crystal-ball": (1, 6, 0.6, 1.2, 2.5),
    "stretched-exponential": (1, 2, 0.7),
    "gompertz": (1, 4, 1.2),
    "hill": (0.1, 1, -1, 1.3),
    "michaelis-menten": (1, 0.4),
}


def against_lmfit():
    print(f"\nOne fit with no start\n{'':24}{'plugfit':>10}{'lmfit':>10}{'ratio':>7}  same minimum")
    for name, peer in _lmfit_peers().items():
        is_dosed = name in ("hill", "michaelis-menten")
        x = np.repeat(np.geomspace(0.003, 30, 10), 3) if is_dosed else np.linspace(0, 10, 200)
        y = SHAPES[name][0](x, *_TIMED[name]) + np.random.default_rng(0).normal(0, 0.02, len(x))

        def with_lmfit(peer=peer, x=x, y=y):
            return peer.fit(y, peer.guess(y, x=x), x=x)

        times, (ours, theirs) = race(functools.partial(pf.fit, name, x, y), with_lmfit, seconds=0.5)
        is_same = np.isclose(np.sum((y - ours.predict(x)) ** 2), theirs.chisqr, rtol=1e-4)
        columns = "".join(f"{duration(time):>10}" for time in times)
        print(f"{name:24}{columns}{times[1] / times[0]:>7.1f}  {is_same}")


def intervals(trials=1000, first=100_000, models=(*_FORMS, *FORMS_ON_BACKGROUNDS)):
    print(f"\nIn % of {trials} fits: flagged; flagged if well determined; ok and missed at 95%")
    for model in models:
        outcomes = [interval_trial(model, seed) for seed in range(first, first + trials)]
        ok = np.array([result.ok for result, _, _ in outcomes])
        is_precise = np.array([is_precise for _, _, is_precise in outcomes])
        names, missed = outcomes[0][1], [[*missed.values()] for _, missed, _ in outcomes]
        shares = zip(names, 100 * np.mean(ok[:, None] & missed, axis=0), strict=True)
        print(
            f"{model:33}{100 * np.mean(~ok):5.1f}{100 * np.mean(~ok[is_precise]):5.1f}"
            f" of {is_precise.sum():4}  " + "  ".join(f"{n} {share:.1f}" for n, share in shares),
            flush=True,
        )


def _coverage(title, model, x, truth, noise, names):
    """4,000 fits with the scatter estimated, and their 95% intervals."""
    noises = np.random.default_rng(2024).normal(0, noise, (4000, len(x)))
    with warnings.catch_warnings(action="ignore"):
        fits = pf.fit_many(model, x, pf.as_model(model)(x, **truth) + noises)
    line = f"{title:42}flagged {100 * np.mean(~fits.ok):4.1f}  ok and missed:"
    for name in names:
        low, high = fits.interval(name, 0.95)
        line += (
            f" {name} {100 * np.mean(fits.ok & ((truth[name] < low) | (high < truth[name]))):.1f}"
        )
    print(line, flush=True)


def symmetry():
    print("\nNearly symmetric peaks of 120 points with 2% noise, in % of all fits")
    x, peak = np.linspace(0, 10, 120), {"height": 1, "center": 4, "sigma": 0.7}
    for model, name, values in [
        ("skewed-gaussian", "skew", (0, 0.55, 0.7, 1, 3)),
        ("exp-gaussian", "tau", (0, 0.2, 0.3, 0.4, 1)),
    ]:
        for value in values:
            truth = peak | {name: value}
            _coverage(f"{model}, {name} {value}", model, x, truth, 0.02, truth)


def ec50():
    """Nine doses over four decades and a control, in triplicate; six concentrations, twice."""
    print("\nDose-response curves and saturation, in % of all fits")
    doses = np.repeat([0, *np.geomspace(1e-4, 1, 9)], 3)
    for ec50 in 1e-2, 0.2:
        for noise in 0.03, 0.1, 0.2:
            truth = {"bottom": 0, "top": 1, "ec50": ec50, "slope": 1}
            _coverage(f"hill, ec50 {ec50}, noise {noise:.0%}", "hill", doses, truth, noise, truth)
    x = np.repeat(np.geomspace(0.03, 1, 6), 2)
    for km in 0.2, 1:
        for noise in 0.02, 0.1:
            truth, model = {"vmax": 1, "km": km}, "michaelis-menten"
            _coverage(f"{model}, km {km}, noise {noise:.0%}", model, x, truth, noise, truth)


BENCHMARKS = [alone, sums, forms, counts, guesses, against_lmfit, intervals, symmetry, ec50]
