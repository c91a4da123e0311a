"""A repeated fit skips its set-up, and must give exactly what a first fit gives."""

import attrs
import numpy as np
import pytest
from numpy.testing import assert_equal

import plugfit as pf
from plugfit_plugins.repeats import _Setup

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
X = np.linspace(0, 8, 30)
OFFSET = 0.0


def decay(t, amp, tau=1.0):
    return amp * np.exp(-t / tau) + OFFSET


def outcome(call):
    try:
        result = call()
    except pf.InputError as error:
        return str(error)
    return result.values, result.errors, result.covariance, result.evaluations, str(result)


@pytest.mark.parametrize("model", [decay, "amp*exp(-x/tau)", "amp + tau*x"])
def test_repeats_equal_full_fits_whatever_changes(model, monkeypatch):
    rng, shortcuts, run = np.random.default_rng(0), [], _Setup.solved
    monkeypatch.setattr(_Setup, "solved", lambda *a: shortcuts.append(run(*a)) or shortcuts[-1])
    choices = {
        "sigma": [None, 0.5, 0.7, np.full(30, 0.5)],
        "objective": [None, "poisson", "huber", {"name": "chi2", "rescale": True}],
        "start": [
            {"amp": 4, "tau": 2},
            {"amp": 6.0, "tau": 1},
            {"amp": 5},
            [4, 2],
            {"amp": 1, "tau": 0},
        ],
        "bounds": [None, {"tau": (0.5, 9)}, {"tau": (0.5, 2)}],
        "fixed": [None, {"tau": 2}, {"tau": 3}],
    }
    options = {}
    for turn in range(400):
        if turn % 5 == 0:
            name = rng.choice(list(choices))
            options[name] = choices[name][rng.integers(len(choices[name]))]
            options = {
                name: value
                for name, value in options.items()
                if value is not None and rng.random() < 0.8
            }
            monkeypatch.setitem(globals(), "OFFSET", rng.choice([0.0, 0.0, 0.0, 0.1]).item())
        y = np.abs(5 * np.exp(-X / 2) + 0.2 + rng.normal(0, 0.5, 30)) * (rng.random() > 0.05)
        y = y.round() if options.get("objective") == "poisson" else y
        repeat = outcome(lambda y=y, o=options: pf.fit(model, X, y, **o))
        full = outcome(lambda y=y, o=options: pf.fit(model, X, y, optimizer="auto", **o))
        assert_equal(repeat, full)
    assert sum(result is not None for result in shortcuts) > 50


def line(x, a, b):
    return a + b * x


def logistic(x, a, b):
    return 1 / (1 + np.exp(-a - b * x))


def limits(rng, **options):
    y = rng.normal(X / 2, rng.uniform(0.8, 1.2))
    return (line, X, np.maximum(y, 1.5)), {"censored": -1 * (y < 1.5), **options}


def successes(rng):
    y = rng.binomial(5, logistic(X, -3, rng.choice([0.8, 0.8, 0.8, 50])))
    return (logistic, X, y), {"trials": 5, "start": {"a": -1, "b": 0.5}}


def templates(rng):
    means = {"falling": 300 * np.exp(-X[1:] / 3), "rising": 40 * X[1:]}
    drawn = {name: rng.poisson(5 * own) for name, own in means.items()}
    y = rng.poisson(sum(means.values()) * rng.uniform(0.5, 1))
    return (None, X, y), {"objective": {"name": "template", "templates": drawn}}


LIKELIHOODS = {
    "censored": lambda rng: limits(rng, sigma=1.0, start={"a": rng.random(), "b": 1}),
    "scatter from the data": lambda rng: limits(rng, start={"a": 0, "b": 1}),
    "scatter stated": lambda rng: limits(rng, start={"a": 0, "b": 1, "scatter": rng.normal(2)}),
    "binomial": successes,
    "templates": templates,
}


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_repeats_of_likelihoods_equal_full_fits(name, monkeypatch):
    rng, shortcuts, run = np.random.default_rng(0), [], _Setup.solved
    monkeypatch.setattr(_Setup, "solved", lambda *a: shortcuts.append(run(*a)) or shortcuts[-1])
    for _ in range(25):
        inputs, options = LIKELIHOODS[name](rng)
        repeat = outcome(lambda i=inputs, o=options: pf.fit(*i, **o))
        full = outcome(lambda i=inputs, o=options: pf.fit(*i, optimizer="auto", **o))
        assert_equal(repeat, full)
    assert sum(result is not None for result in shortcuts) > 10


def test_options_changed_in_place_are_seen():
    y, fixed = 5 * np.exp(-X / 2) + np.cos(7 * X) / 10, {"tau": 2}
    for tau in (2, 2, 2, 2, 2, 3):
        fixed["tau"] = tau
        result = pf.fit(decay, X, y, fixed=fixed)
        shape = np.exp(-X / tau)
        assert result.values == pytest.approx({"amp": shape @ y / (shape @ shape), "tau": tau})


def test_a_swapped_optimizer_takes_over():
    y, calls = 5 * np.exp(-X / 2) + np.cos(7 * X) / 10, []

    @attrs.frozen
    class Counting(pf.optimizers["lm"]):
        def minimize_many(self, problem, rng):
            calls.append(1)
            return super().minimize_many(problem, rng)

    for _ in range(5):
        pf.fit(decay, X, y)
    pf.optimizers.register("lm", replace=True)(Counting)
    try:
        for _ in range(5):
            pf.fit(decay, X, y)
    finally:
        pf.optimizers.unregister("lm")
    assert len(calls) == 5
