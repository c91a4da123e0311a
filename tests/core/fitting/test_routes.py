"""Every route gives one answer, on random models that include ones that are not pointwise."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

import plugfit as pf

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
BLUR = np.array([0.1, 0.2, 0.4, 0.2, 0.1])
SHAPES = [
    lambda u, b: np.exp(-u / b),
    lambda u, b: 1 / (1 + (u / b) ** 2),
    lambda u, b: u / (u + b) + 0.1,
    lambda u, b: np.exp(-0.5 * ((u - 2) / b) ** 2),
]
AXES = [
    lambda x: x,
    lambda x: x - x[0],
    lambda x: 5 * x / x.max(),
    lambda x: x - x.mean() + 3,
    lambda x: np.cumsum(np.gradient(x)),
]
FINISHES = [
    lambda y: y,
    lambda y: y / y.mean(),
    lambda y: y / y[0],
    lambda y: 0.5 * (y + np.roll(y, 1)),
    lambda y: np.convolve(y, BLUR, "same"),
    lambda y: np.cumsum(y) / 10,
]
TRUTH = {"a": 80.0, "b": 1.3, "c": 20.0}


class Case:
    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        shape, axis, finish = (own[rng.integers(len(own))] for own in (SHAPES, AXES, FINISHES))
        self.model = lambda x, a, b, c: a * finish(shape(axis(x), b)) + c
        self.x = np.sort(rng.uniform(0.5, 6, rng.integers(25, 50)))
        curve = self.model(self.x, **TRUTH)
        objective = ["chi2", "chi2", "poisson", "huber", "scatter", "chi2"][seed % 6]
        self.sigma = rng.uniform(0.5, 1, len(curve)) if seed % 6 in (0, 3, 4) else None
        noise = 2.0 if objective == "scatter" else 0.7 if self.sigma is None else self.sigma
        self.ys = rng.normal(curve, noise, (3, len(curve)))
        if objective == "poisson":
            self.ys = rng.poisson(curve, self.ys.shape) * 1.0
        self.masks = rng.random(self.ys.shape) < 0.2 * (seed % 5 > 0)
        self.ys[self.masks] = 1e4
        self.options = {"objective": objective, "start": {"a": 70, "b": 1.2, "c": 22}}
        if seed % 6 == 5:
            self.options["priors"] = {"b": stats.norm(1.3, 0.05)}

    def fit(self, **changes):
        inputs = {"y": self.ys[1], "sigma": self.sigma, "mask": self.masks[1]}
        return pf.fit(self.model, self.x, **inputs | self.options | changes)


def assert_same(found, expected, prefix=""):
    assert found.ok == expected.ok
    for name in TRUTH:
        one, other = found.interval(prefix + name, 0.95), expected.interval(name, 0.95)
        assert (one.value, *one) == approx((other.value, *other), abs=0.03 * other.error)


@pytest.mark.parametrize("seed", range(36))
def test_every_route_gives_one_answer(seed, tmp_path):
    case = Case(seed)
    alone, is_out = case.fit(), case.masks[1]
    assert alone.converged
    assert_same(case.fit(engine="python"), alone)
    assert_same(case.fit(y=np.ma.array(case.ys[1], mask=is_out), mask=None), alone)
    gappy = np.where(is_out, np.nan, case.ys[1])
    for _ in range(4):  # the later ones may reuse a trace, and then the whole set-up
        assert_same(case.fit(y=gappy, mask=None, nan_policy="omit"), alone)

    fits = pf.fit_many(case.model, case.x, case.ys, case.sigma, mask=case.masks, **case.options)
    assert fits.ok[1] == alone.ok and fits.dof[1] == alone.dof
    assert np.all(np.abs(fits.x[1] - alone.x) < 0.03 * fits.x_errors[1])
    assert fits.x_errors[1] ** 2 == approx(alone.covariance.diagonal(), rel=0.02)
    assert_same(fits[1], alone)
    derived, expected = fits.derive("a*b", 0.95), alone.derive("a*b", 0.95)
    assert (derived.low[1], derived.high[1]) == approx(tuple(expected), abs=0.05 * expected.error)

    data = pf.Data(case.x, case.ys[1], case.sigma, mask=is_out)
    assert_same(pf.fit_joint(case.model, {"only": data}, **case.options), alone, "only_")

    alone.save(tmp_path / "fit")
    loaded = pf.load(tmp_path / "fit", model=case.model)
    assert_same(loaded, alone)
    assert tuple(loaded.derive("a*b", 0.95)) == approx(tuple(expected))
    for x in None, case.x:
        assert loaded.band(x, 0.95).high == approx(alone.band(x, 0.95).high)
    assert alone.predict() == approx(case.model(case.x, *alone.x[:3]))


@pytest.mark.parametrize("seed", range(0, 120, 6))
def test_that_answer_is_scipys_on_the_whole_x(seed):
    case = Case(seed)
    result, kept = case.fit(), ~case.masks[1]
    peer = optimize.least_squares(
        lambda p: ((case.ys[1] - case.model(case.x, *p)) / case.sigma)[kept], [70, 1.2, 22]
    )
    errors = np.sqrt(np.linalg.inv(peer.jac.T @ peer.jac).diagonal())
    assert np.all(np.abs(result.x - peer.x) < 0.01 * errors)
    assert [*result.errors.values()] == approx(errors, rel=1e-3)
    assert result.dof == kept.sum() - 3


def test_a_combination_is_known_on_every_route(tmp_path):
    x = np.linspace(1, 10, 40)
    y, error = 6 * x + np.random.default_rng(0).normal(0, 0.1, 40), 0.1 / np.linalg.norm(x)
    tie = {"start": {"a": 2, "b": 3}, "tied": {"c": "a*b"}}
    result, fits = pf.fit("c*x", x, y, 0.1, **tie), pf.fit_many("c*x", x, [y, y], 0.1, **tie)
    result.save(tmp_path / "fit")
    for one in result, pf.load(tmp_path / "fit"):
        assert [one.errors["c"], one.derive("a*b").error] == approx([error, error])
        assert one.band([2.0]).error == approx(2 * error)
        assert one.derive("a + b").error == one.errors["a"] == np.inf
    assert [*fits.errors["c"], *fits.derive("a*b").error] == approx([error] * 4)


def test_a_loaded_result_derives_from_its_models_quantities(tmp_path):
    x = np.linspace(-5, 5, 60)
    y = 4 * np.exp(-0.5 * x**2) + np.random.default_rng(0).normal(0, 0.1, 60)
    result = pf.fit("gaussian", x, y)
    result.save(tmp_path / "fit")
    loaded = pf.load(tmp_path / "fit")
    assert tuple(loaded.derive("area/fwhm")) == approx(tuple(result.derive("area/fwhm")))


class Sceptic(pf.objectives["chi2"]):
    def doubts(self, values):
        return ["The slope is too steep."] if values["a"] > 2 else []


class QuickSceptic(pf.objectives["chi2"]):
    def checks(self, minimum):
        return {"The slope is too steep.": minimum.points[:, 0] > 2}


@pytest.mark.parametrize("objective", [Sceptic, QuickSceptic])
@pytest.mark.parametrize("engine", ["auto", "python"])
def test_an_objectives_own_flags_reach_every_route(objective, engine):
    x = np.linspace(1, 10, 20)
    ys = np.outer([1, 3, 1, 1, 1, 3], x) + np.random.default_rng(0).normal(0, 0.1, (6, 20))
    options, expected = {"objective": objective, "engine": engine}, [1, 0, 1, 1, 1, 0]
    assert pf.fit_many("a*x", x, ys, 0.1, **options).ok.tolist() == expected
    assert [pf.fit("a*x", x, y, 0.1, **options).ok for y in ys] == expected
    assert pf.fit("a*x", x, ys[1], 0.1, **options).flags == ("The slope is too steep.",)


def test_a_few_equal_counts_are_no_dead_channel():
    ys = [[1, 1, 1], [2, 0, 1], [0, 0, 0], [4e6, 4e6, 4e6]]
    fits = pf.fit_many("rate + 0*x", [0, 1, 2], ys, objective="poisson")
    assert fits.values["rate"][:2] == approx([1, 1])
    assert fits.flags["dead or saturated"].tolist() == [False, False, True, True]
