"""The no-U-turn sampler, against posteriors that are known exactly and a published one."""

import numpy as np
import pytest
from scipy import stats

import plugfit as pf
from plugfit_plugins.resamplers.nuts.metric import Metric
from tests.reference import analyses

X = np.linspace(0, 1, 12)
Y = 1 + 2 * X + np.random.default_rng(0).normal(0, 0.2, 12)


def fit_quietly(*arguments, **options):
    with pytest.warns(pf.FitWarning):
        return pf.minimize(*arguments, **options)


def assert_follows(samples, name, distribution):
    """Five quantiles of each element, within 4.5 of their Monte Carlo errors."""
    shares = np.array([0.02, 0.16, 0.5, 0.84, 0.98])
    ranks = distribution.cdf(samples.draws[name]).reshape(len(samples), -1)
    found = np.mean(ranks[..., None] < shares, axis=0)
    effective = min(np.min(samples.ess[name]), len(samples) / 2)
    assert np.all(np.abs(found - shares) < 4.5 * np.sqrt(shares * (1 - shares) / effective))


def test_a_correlated_gaussian_in_any_units():
    rng, k = np.random.default_rng(1), 40
    units, centre = 10.0 ** rng.uniform(-9, 9, k), rng.normal(0, 100, k)
    root = np.linalg.qr(rng.normal(size=(k, k))).Q * np.geomspace(0.01, 10, k)
    whitener = np.linalg.inv(root) / units

    def residuals(z):
        return whitener @ z - whitener @ (centre * units)

    result = pf.minimize(residuals, kind="residuals", start={"z": centre * units * 1.01})
    samples = result.resample("nuts", draws=4000, seed=1)
    assert samples.ok and samples.divergences == 0 and samples.method == "nuts"
    assert_follows(samples, "z", stats.norm(centre * units, np.linalg.norm(root, axis=1) * units))
    assert samples.evaluations < 15 * len(samples)  # it has learned the correlations


def test_every_kind_of_bound():
    def nll(above, below, between, far):
        beta = -1.5 * np.log(between - 1) + 0.5 * np.log(3 - between)
        return above + (5 - below) - 2 * np.log(5 - below) + beta + 0.5 * ((far - 1e9) / 1e-3) ** 2

    start = {"above": 1, "below": 3, "between": 2, "far": 1e9}
    bounds = {"above": (0, None), "below": (None, 5), "between": (1, 3), "far": (-1e300, 1e300)}
    samples = pf.sample(nll, kind="nll", start=start, bounds=bounds, sampler="nuts", seed=1)
    assert_follows(samples, "above", stats.expon())
    assert_follows(samples, "between", stats.beta(2.5, 0.5, 1, 2))
    assert_follows(samples, "far", stats.norm(1e9, 1e-3))
    assert np.mean(5 - samples.draws["below"]) == pytest.approx(3, abs=0.12)


def test_an_unknown_sigma_gives_students_t(fit):
    samples = fit("a + b*x", X, Y).resample("nuts", draws=1600, seed=2)
    line = stats.linregress(X, Y)
    assert_follows(samples, "b", stats.t(10, line.slope, line.stderr))
    curves = samples.draws["a"][:, None] + samples.draws["b"][:, None] * X
    assert samples.costs == pytest.approx(np.sum((curves - Y) ** 2, axis=1))


def test_divided_steps_reach_the_neck_of_a_funnel():
    def nll(v, z):
        return v**2 / 18 + np.sum(0.5 * z**2 * np.exp(-v) + v / 2)

    options = {"kind": "nll", "start": {"v": 0, "z": np.ones(2)}, "draws": 40_000, "seed": 1}
    samples = pf.sample(nll, sampler="nuts", **options)
    assert_follows(samples, "v", stats.norm(0, 3))
    assert samples.draws["v"].min() < -8


def test_a_wall_where_the_model_fails_is_no_divergence():
    result = pf.minimize(lambda a: 0.5 * a**2 + 0 * np.sqrt(a + 1), kind="nll", start={"a": 1})
    samples = result.resample("nuts", seed=1)
    assert samples.divergences == 0
    assert_follows(samples, "a", stats.truncnorm(-1, np.inf))


def test_divergences_are_counted_flagged_and_kept():
    result = pf.minimize(lambda a: 0.5 * a**2 + 9 * (a > 1), kind="nll", start={"a": 0.1})
    with pytest.warns(pf.FitWarning, match="diverged"):
        samples = result.resample("nuts", draws=2000, seed=1)
    assert samples.divergences > 0 and not samples.ok
    with pytest.warns(pf.FitWarning, match="diverged"):
        assert samples.extend(2000).divergences > samples.divergences


def test_an_improper_posterior_is_named():
    result = fit_quietly(lambda a, b: 0.5 * a**2 + np.exp(-b), kind="nll", start={"a": 1, "b": 1})
    with pytest.warns(pf.FitWarning, match=r"improper.* b\b"):
        result.resample("nuts", seed=1)


def test_one_seed_gives_one_answer_on_any_number_of_threads():
    result = pf.fit("a*exp(b*x)", X, Y, 0.2, priors={"b": stats.norm(1, 1)})
    one, two = (result.resample("nuts", draws=2000, seed=3, workers=n) for n in (1, 2))
    assert np.array_equal(one.draws["b"], two.draws["b"])
    assert np.array_equal(one.extend(400).draws["b"], one.extend(400).draws["b"])
    assert not np.array_equal(one.chains["b"][0], one.chains["b"][1])


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_an_exception_passes_through_the_kernel(error):
    calls = []

    def nll(a):
        calls.append(float(a))
        if len(calls) > 1500:
            raise error
        return 0.5 * a**2

    result = pf.minimize(nll, kind="nll", start={"a": 1}, engine="python")
    with pytest.raises(error):
        result.resample("nuts", seed=1)


@pytest.mark.parametrize("draws", [30, 200])  # fewer than the parameters need, and more
def test_the_metric_of_a_gaussian_is_found_from_uneven_draws(draws):
    rng, k = np.random.default_rng(2), 12 if draws > 100 else 80
    covariance = np.diag(np.geomspace(1e-4, 1e4, k))
    if draws > 100:
        root = np.sqrt(covariance) @ (np.eye(k) + 3 * np.ones((k, k)))
        covariance = root @ root.T
    coords = 5 + rng.exponential(size=(draws, k)) * np.sqrt(covariance.diagonal()) / 20
    metric = Metric.learned(coords, -np.linalg.solve(covariance, coords.T).T)
    whiten = metric.to_white(metric.centre + np.eye(k))
    widths = np.sqrt(np.linalg.eigvalsh(whiten.T @ covariance @ whiten))
    assert np.all(np.abs(np.log(widths)) < np.log(1.36))


def test_radon_is_as_numpyro_has_it():
    arguments, options = analyses().radon()
    samples = pf.minimize(*arguments, **options).resample("mcmc", draws=8000, seed=1)
    assert samples.ok and "nuts" in samples.method
    known = {"mean": (1.493, 0.05), "slope": (-0.664, 0.069), "between": (0.32, 0.044)}
    for name, (mean, error) in (known | {"within": (0.727, 0.018)}).items():
        assert samples.draws[name].mean() == pytest.approx(mean, abs=0.1 * error)
        assert samples.draws[name].std() == pytest.approx(error, rel=0.07)
