"""Every registered objective passes the conformance checks, and each kind of fault fails them."""

import itertools

import attrs
import numpy as np
import pytest

import plugfit as pf
from plugfit.testing import check_objective

RNG, X = np.random.default_rng(0), np.linspace(0, 3, 80)
LINE, EDGES = 2 + 3 * X, np.linspace(0, 1, 21)
SHAPES = {"falling": RNG.poisson(4000 * EDGES[:0:-1]), "flat": RNG.poisson(np.full(20, 3000))}
MEASURED = RNG.normal(LINE, 0.5)
# Those that the usual decay does not suit, with a choice of options, a model and data that do.
OWN_FITS = {
    "binomial": ({}, "1/(1 + exp(a - b*x))", pf.Data(X, RNG.binomial(9, X / 4 + 0.1), trials=9)),
    "censored": (
        {},
        "a + b*x",
        pf.Data(X, np.maximum(MEASURED, 4), 0.5, censored=-1 * (MEASURED < 4)),
    ),
    "noise": ({}, "a + b*x", pf.Data(X, RNG.normal(LINE, 0.1 * LINE), "cv*model")),
    "template": (
        {"templates": SHAPES},
        None,
        pf.Data(EDGES, RNG.poisson(40 + 100 * EDGES[:0:-1])),
    ),
    "unbinned": ({}, "exp(-x/tau)", pf.Data(RNG.exponential(2, 200), support=(0, None))),
}


@pytest.mark.parametrize("name", list(pf.objectives))
def test_registered_objectives_conform(name):
    options, model, data = OWN_FITS.get(name, ({}, None, None))
    check_objective({"name": name, **options}, model, data)


@attrs.frozen
class Plain(pf.DataObjective):
    kind = "residuals"

    def terms(self, values):
        return (self.data.y - self.predict(values)) / self.data.sigma

    def simulate(self, values, rng):
        return rng.normal(self.predict(values), self.data.sigma)


class Constant(Plain):
    def terms(self, values):
        return self.data.y / self.data.sigma


class Drifts(Plain):
    calls = itertools.count()

    def terms(self, values):
        return super().terms(values) + 1e-12 * next(self.calls)


class Untraceable(Plain):
    simulate = None

    def terms(self, values):
        return np.frombuffer(super().terms(values).tobytes())


class IgnoresSigma(Plain):
    def terms(self, values):
        return (self.data.y - self.predict(values)) / 5


class IgnoresMasks(Plain):
    def terms(self, values):
        data = self.data.whole or self.data
        return np.ones(data.shape) * (self.predict_all(values) - 50 * np.exp(-data.x / 2))


class HalfTheCost(Plain):
    """Returns -ln L, where -2 ln L is due."""

    kind = "deviance"

    def terms(self, values):
        return 0.5 * super().terms(values) ** 2


class OwnNames:
    """No attrs class, so it cannot be built for other data."""

    kind = "residuals"

    def __init__(self, model, data):
        self.model, self.data, self.parameters = model, data, model.parameters

    def terms(self, values):
        return (self.data.y - self.model(self.data.x, **values)) / self.data.sigma


class BadNotes(Plain):
    def notes(self, values):
        return [f"The half-life is {values['half_life']}."]


def test_a_short_objective_passes():
    check_objective(Plain)


def test_one_that_does_not_compile_passes_if_its_author_says_so():
    check_objective(Untraceable, engine="python")


@pytest.mark.parametrize(
    ("objective", "check"),
    [
        (Constant, "fits"),
        (Drifts, "depends only on its values"),
        (Untraceable, "compiles"),
        (IgnoresSigma, "uses or refuses each input"),
        (IgnoresMasks, "leaves out masked points"),
        (OwnNames, "fits in a batch"),
        (HalfTheCost, "has errors that match its simulations"),
        (BadNotes, "is reported and saved"),
    ],
)
def test_a_fault_fails_its_check(objective, check):
    with pytest.raises(AssertionError, match=f"(?s){objective.__name__}.*- {check}: "):
        check_objective(objective)
