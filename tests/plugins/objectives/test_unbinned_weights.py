"""Weighted events, against sandwich estimates that are worked out by hand."""

import numpy as np
import pytest
from scipy import stats

import plugfit as pf
from tests.benchmarks.event_kinds import s_weighted

EXTENDED = {"name": "unbinned", "extended": True}
OPEN = (0, None)


def decay(x, tau):
    return np.exp(-x / tau)


def counted_decay(x, count, tau):
    return count * np.exp(-x / tau) / tau


@pytest.fixture(scope="module")
def events():
    x, weights = s_weighted(np.random.default_rng(0), 800, 0.5)
    assert np.mean(weights < 0) > 0.2
    return x, weights


def influences(x, weights):
    """Of each event on the sum of the weights and on the weighted mean, which are the estimates."""
    return np.array([weights, weights * (x - np.average(x, weights=weights)) / weights.sum()])


@pytest.mark.parametrize(("unit", "engine"), [(1e-30, "auto"), (1e30, "auto"), (1, "python")])
def test_the_covariance_is_the_sandwich(events, unit, engine):
    x, weights = events[0], unit * events[1]
    own, values = influences(x, weights), [weights.sum(), np.average(x, weights=weights)]
    options = {"weights": weights, "support": OPEN, "engine": engine}
    plain = pf.fit(decay, x, **options, start=[2])
    assert plain.x == pytest.approx(values[1], rel=1e-4)
    assert plain.covariance[0, 0] == pytest.approx(own[1] @ own[1], rel=1e-3)
    extended = pf.fit(counted_decay, x, objective=EXTENDED, **options, start=[300 * unit, 2])
    assert extended.ok and extended.x == pytest.approx(values, rel=1e-4, abs=0)
    assert extended.covariance == pytest.approx(own @ own.T, rel=2e-3, abs=0)
    assert extended.details["effective_events"] == pytest.approx(values[0] ** 2 / (own[0] @ own[0]))


def test_profiles_and_the_bootstrap_agree_with_the_errors(events):
    x, weights = events
    result = pf.fit(
        counted_decay, x, weights=weights, objective=EXTENDED, support=OPEN, start=[300, 2]
    )
    for name, (low, high) in result.profile().items():
        assert (high - low) / 2 == pytest.approx(result.errors[name], rel=0.03)
    assert result.resample("bootstrap", 500, seed=1).errors == pytest.approx(
        result.errors, rel=0.12
    )


def test_intervals_cover_in_a_batch():
    rng = np.random.default_rng(1)
    x, weights = np.transpose([s_weighted(rng, 300, 0.5) for _ in range(200)], (1, 0, 2))
    fits = pf.fit_many(decay, x, weights=weights, support=OPEN, objective="unbinned", start=[1])
    exact = [np.linalg.norm(influences(*own)[1]) for own in zip(x, weights, strict=True)]
    assert fits.ok.all() and fits.errors["tau"] == pytest.approx(exact, rel=1e-3)
    interval = fits.interval("tau", 0.95)
    assert 0.9 < np.mean((interval.low < 1) & (interval.high > 1)) < 0.99


def test_a_joint_fit_with_a_plain_likelihood(events):
    (x, weights), measured, sigma = events, np.array([1.05, 0.9]), 0.1
    weighted = pf.objectives["unbinned"](decay, pf.Data(x, weights=weights, support=OPEN))
    gauge = pf.objectives["chi2"](lambda x, tau: tau + 0 * x, pf.Data([0, 1], measured, sigma))
    result = pf.minimize(weighted + gauge, start={"tau": 1})
    (tau,), scaled = result.x, weights * weights.sum() / (weights @ weights)
    scores, information = scaled * (x - tau) / tau**2, 2 / sigma**2
    assert scores.sum() == pytest.approx(np.sum(tau - measured) / sigma**2, abs=0.01)
    hessian = scaled @ (2 * x - tau) / tau**3 + information
    assert result.errors["tau"] == pytest.approx(
        (scores @ scores + information) ** 0.5 / hessian, rel=1e-3
    )


def test_a_kink_keeps_its_sandwich():
    rng = np.random.default_rng(2)
    x, weights = rng.laplace(size=2000), rng.exponential(size=2000)
    result = pf.fit("exp(-abs(x - mid))", x, weights=weights, support=(None, None), start=[0.1])
    asymptotic = np.linalg.norm(weights) / weights.sum()  # of a weighted median
    assert result.ok and result.errors["mid"] == pytest.approx(asymptotic, rel=0.25)


def test_an_event_of_no_weight_may_have_no_density():
    x, weights = np.append(np.random.default_rng(3).random(50) ** 0.5, 0), np.arange(51) < 50
    result = pf.fit("x**a", x, weights=weights, support=(0, 1))
    assert result.x == pytest.approx(-1 / np.log(x[:-1]).mean() - 1, rel=1e-4)


def test_what_needs_a_likelihood_is_refused(events):
    x, weights = events
    result = pf.fit(decay, x, weights=weights, support=OPEN, start=[2])
    assert result.aic is result.log_likelihood is None
    with pytest.raises(pf.InputError, match="weighted events has none"):
        result.resample("mcmc")
    with pytest.raises(pf.InputError, match="weighted events has none"):
        pf.fit(decay, x, weights=weights, support=OPEN, priors={"tau": stats.norm(1, 1)})
    with pytest.raises(pf.InputError, match="how the weights arise"):
        result.resample("simulate")


def test_weights_that_leave_too_little(events):
    x, weights = events
    for nothing in 0 * weights, weights - weights.mean():
        with pytest.raises(pf.InputError, match="weights sum to nothing"):
            pf.fit(decay, x, weights=nothing, support=OPEN)
    with pytest.raises(pf.InputError, match="weights sum to -"):
        pf.fit(decay, x, weights=-weights, support=OPEN)
    with pytest.warns(pf.FitWarning, match="worth under 20"):
        pf.fit(decay, x, weights=np.where(np.arange(800) < 5, 1e3, 1), support=OPEN, start=[1])
