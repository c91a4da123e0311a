"""On seeded simulations the errors hold, and p-values of right models are uniform."""

import warnings

import numpy as np
import pytest
from scipy import stats

import plugfit as pf

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
X = np.linspace(0, 10, 200)
TRUTH = {"amp": 6.0, "tau": 3.0, "base": 2.0}


def decay(x, amp, tau, base):
    return amp * np.exp(-x / tau) + base


def gaussian(rng, runs):
    return X, decay(X, **TRUTH) + rng.normal(0, 0.3, (runs, 200)), {"sigma": 0.3}


def blurred(rng, runs):
    across, up = rng.standard_normal((2, runs, 200))
    y = decay(X, **TRUTH) + 0.2 * (0.5 * across + 0.75**0.5 * up)
    return X + 0.05 * across, y, {"sigma": 0.2, "sigma_x": 0.05, "rho": 0.5}


def counted(rng, runs):
    x = np.linspace(0, 10, 4000)
    return x, rng.poisson(decay(x, **TRUTH), (runs, 4000)), {}


def spoiled(rng, runs):
    widths = np.where(rng.random((runs, 200)) < 0.15, np.hypot(0.2, 2), 0.2)
    return X, decay(X, **TRUTH) + rng.normal(0, widths), {"sigma": 0.2}


def spoiled_without_sigma(rng, runs):
    return *spoiled(rng, runs)[:2], {}


def scattered(rng, runs):
    sigma = np.linspace(0.05, 0.3, 200)
    return X, decay(X, **TRUTH) + rng.normal(0, np.hypot(sigma, 0.2), (runs, 200)), {"sigma": sigma}


def assert_standard(pulls, slack=0.0):
    """Mean 0 and width 1, within 3.5 of their sampling errors."""
    assert abs(pulls.mean()) < 3.5 / np.sqrt(len(pulls)) + slack
    assert abs(pulls.std() - 1) < 3.5 / np.sqrt(2 * len(pulls)) + slack


@pytest.mark.parametrize(
    ("objective", "simulate", "runs"),
    [
        ("chi2", gaussian, 1000),
        ("xy", blurred, 600),
        ("poisson", counted, 600),
        ("huber", spoiled, 1000),
        ("cauchy", spoiled, 1000),
        ("huber", spoiled_without_sigma, 200),
        ("l1", spoiled, 300),
        ("mixture", spoiled, 300),
        ("scatter", scattered, 300),
    ],
)
@pytest.mark.thorough
def test_pulls(objective, simulate, runs):
    x, ys, errors = simulate(np.random.default_rng(1), runs)
    fits = pf.fit_many(
        decay, x, ys, objective=objective, start={"amp": 5, "tau": 2.5, "base": 1.5}, **errors
    )
    assert fits.ok.mean() > 0.99
    for name, value in TRUTH.items():
        assert_standard(((fits.values[name] - value) / fits.errors[name])[fits.ok])


def test_the_check_of_pulls_fails_for_a_wrong_objective():
    x, ys, errors = spoiled(np.random.default_rng(1), 300)
    fits = pf.fit_many(decay, x, ys, start=TRUTH, **errors)
    with pytest.raises(AssertionError):
        assert_standard((fits.values["amp"] - 6) / fits.errors["amp"])


def test_unbinned_pulls():
    events = stats.truncexpon.rvs(
        5 / 2, scale=2, size=(500, 2000), random_state=np.random.default_rng(2)
    )
    fits = pf.fit_many(
        "exp(-x/tau)", events, objective="unbinned", support=(0, 5), start={"tau": 1.5}
    )
    assert fits.ok.all()
    assert_standard((fits.values["tau"] - 2) / fits.errors["tau"])


@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
def test_poisson_is_unbiased_at_two_counts_and_pearson_is_half_a_count_high():
    counts, x = np.random.default_rng(3).poisson(2, (2000, 200)), np.arange(200)
    poisson, pearson = (
        pf.fit_many("rate + 0*x", x, counts, objective=name).values["rate"]
        for name in ("poisson", "pearson")
    )
    assert poisson.mean() == pytest.approx(2, abs=3 * 0.1 / np.sqrt(2000))
    assert pearson.mean() == pytest.approx(np.sqrt(2**2 + 2), abs=0.01)  # the root of <y²>


@pytest.mark.parametrize(
    ("mean", "bins"), [(0.1, 2000), (0.1, 500), (0.5, 200), (2, 50), (100, 12)]
)
def test_poisson_p_values_are_uniform(mean, bins):
    x = np.linspace(0, 1, bins)
    counts = np.random.default_rng(4).poisson(mean * (0.4 + 1.2 * x), (1500, bins))
    with warnings.catch_warnings(action="ignore", category=pf.FitWarning):
        fits = pf.fit_many(
            "a*(1 - x) + b*x", x, counts, objective="poisson", start={"a": mean, "b": mean}
        )
    touches_zero = fits.x.min(axis=1) < 1e-6  # where the errors do not hold
    assert not fits.ok[touches_zero].any()
    assert fits.ok[~touches_zero].mean() > 0.98
    assert stats.kstest(fits.p_value[fits.ok], "uniform").statistic < 0.05
    assert np.mean(fits.p_value[fits.ok] < 0.01) < 0.02


@pytest.mark.parametrize(("objective", "simulate"), [("chi2", gaussian), ("xy", blurred)])
def test_chi2_p_values_are_uniform(objective, simulate):
    x, ys, errors = simulate(np.random.default_rng(5), 1000)
    assert (
        stats.kstest(
            pf.fit_many(decay, x, ys, objective=objective, start=TRUTH, **errors).p_value, "uniform"
        ).pvalue
        > 1e-3
    )


def test_a_wrong_model_of_few_counts_is_flagged():
    x = np.linspace(0, 1, 2000)
    counts = np.random.default_rng(6).poisson(0.1 + 2 * (abs(x - 0.5) < 0.03))
    result = pf.fit("a + 0*x", x, counts, objective="poisson")
    assert "too high" in result.flags[0]


@pytest.mark.parametrize(
    ("objective", "simulate"),
    [
        ("chi2", gaussian),
        ("xy", blurred),
        ("poisson", counted),
        ("mixture", spoiled),
        ("scatter", scattered),
    ],
)
def test_simulated_data_give_the_stated_errors(objective, simulate):
    x, ys, errors = simulate(np.random.default_rng(7), 1)
    result = pf.fit(
        decay, x.reshape(-1, ys.size)[0], ys[0], objective=objective, start=TRUTH, **errors
    )
    samples = result.resample("simulate", draws=400, seed=1)
    for name in TRUTH:
        assert_standard(samples.pulls[name], slack=0.03)
    own, values = result.datasets[0]
    assert own.simulate(values, np.random.default_rng(0)).y.shape == ys[0].shape
