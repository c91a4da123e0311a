"""`compare` sees one likelihood within another, whatever their kind and their parameters' names."""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import plugfit as pf
from tests.searches import EXTENDED, X, density, events_of, fit, quietly

TIMES = 2 * np.random.default_rng(0).weibull(1.15, 200)
EDGES = np.linspace(0, 8, 17)
COUNTS = np.histogram(TIMES, EDGES)[0]
EXPONENTIAL, WEIBULL = "n/tau*exp(-x/tau)", "m*k/c*(x/c)**(k - 1)*exp(-(x/c)**k)"


def the_test(simpler, richer, **options):
    (test,) = pf.compare(simpler=simpler, richer=richer, **options).tests
    assert (test.simpler, test.richer) == ("simpler", "richer")
    return test


def assert_chi2(simpler, richer, dof=1):
    test = the_test(simpler, richer)
    assert (test.method, test.dof) == ("χ²", dof)
    assert test.p_value == approx(stats.chi2.sf(simpler.cost - richer.cost, dof), rel=1e-3)


@pytest.mark.parametrize("extended", [False, True])
def test_events_with_other_names_and_a_null_value_of_1(extended):
    options = {"objective": {"name": "unbinned", "extended": extended}, "support": (0, 60)}
    simpler, richer = (
        pf.fit(model, TIMES, **options, **{"start" if extended else "fixed": {size: 200}})
        for model, size in ((EXPONENTIAL, "n"), (WEIBULL, "m"))
    )
    assert_chi2(simpler, richer)
    shape, _, scale = stats.weibull_min.fit(TIMES, floc=0)
    logs = stats.weibull_min.logpdf(TIMES, shape, 0, scale) - stats.expon.logpdf(
        TIMES, 0, TIMES.mean()
    )
    assert the_test(simpler, richer).statistic == approx(2 * logs.sum(), abs=0.02)


def test_events_under_a_model_that_does_not_contain_the_other():
    options = {"objective": "unbinned", "support": (0, 20)}
    simpler = pf.fit("exp(-x/tau)", TIMES, **options)
    richer = fit("exp(-0.5*((log(x) - mu)/w)**2)/x", TIMES, **options)
    assert pf.compare(simpler, richer).tests == []


@pytest.mark.parametrize("extended", [False, True])
def test_a_histogram_by_its_cdf_or_its_shape(extended):
    options = {"objective": {"name": "poisson", "cdf": True, "extended": extended}}
    simpler, richer = (
        pf.fit(model, EDGES, COUNTS, **options, **{"start" if extended else "fixed": {size: 200}})
        for model, size in (("n*(1 - exp(-x/tau))", "n"), ("m*(1 - exp(-(x/c)**k))", "m"))
    )
    assert_chi2(simpler, richer)


def test_templates():
    rng = np.random.default_rng(1)
    slow, fast, bump = (
        np.histogram(events, EDGES)[0]
        for events in (rng.exponential(2, 9000), rng.exponential(1, 9000), rng.normal(2, 1, 9000))
    )

    def fitted(**templates):
        return fit(None, EDGES, COUNTS, objective={"name": "template", "templates": templates})

    test = the_test(fitted(slow=slow), fitted(other=slow, bump=bump), draws=300)
    assert test.p_value == approx(stats.chi2.sf(test.statistic, 1), rel=0.7)
    assert pf.compare(fitted(slow=slow), fitted(fast=fast, bump=bump)).tests == []


def test_joint_lists_of_events_with_one_lifetime_or_two():
    first, second = TIMES[:120], 1.3 * TIMES[120:]
    sets = {"a": pf.Data(first, support=(0, None)), "b": pf.Data(second, support=(0, None))}
    one, two = (
        pf.fit_joint("exp(-x/tau)", sets, shared=shared, objective="unbinned")
        for shared in (["tau"], [])
    )
    assert_chi2(one, two)
    logs = [len(own) * np.log(own.mean()) for own in (np.append(first, second), first, second)]
    assert the_test(one, two).statistic == approx(2 * (logs[0] - logs[1] - logs[2]), abs=1e-3)


def written(function, total, **options):
    def nll(**values):
        return total(function(**values))

    return quietly(pf.minimize, nll, kind="nll", **options)


def exponential(tau):
    return TIMES / tau + np.log(tau)


def gamma(k, scale):
    return TIMES / scale + k * np.log(scale) - (k - 1) * np.log(TIMES) + special.gammaln(k)


def two_rates(early, late):
    tau = np.where(np.arange(len(TIMES)) < 80, early, late)
    return TIMES / tau + np.log(tau)


def lognormal(tau, w):
    return 0.5 * (np.log(TIMES / tau) / w) ** 2 + np.log(w * TIMES * np.sqrt(2 * np.pi))


@pytest.mark.parametrize("total", [np.sum, lambda terms: terms], ids=["one number", "terms"])
def test_hand_written_likelihoods(total):
    simpler = written(exponential, total, start={"tau": 1})
    assert_chi2(simpler, written(gamma, total, start={"k": 1, "scale": 1}))
    assert_chi2(simpler, written(two_rates, total, start={"early": 1, "late": 1}))
    assert pf.compare(simpler, written(lognormal, total, start={"tau": 1, "w": 1})).tests == []
    bounded = written(gamma, total, start={"k": 2, "scale": 1}, bounds={"k": (1, None)})
    test = the_test(simpler, bounded)
    assert test.p_value == approx(stats.chi2.sf(test.statistic, 1) / 2)


@pytest.mark.parametrize("total", [np.sum, lambda terms: terms], ids=["one number", "terms"])
def test_a_hand_written_peak_of_free_position_has_no_p_value(total):
    y = np.random.default_rng(0).normal(density(X, 1, 10, 5, 0.4), 0.3)

    def terms(b, s=0.0, m=0.0):
        return (y - density(X, s, b, m, 0.4)) ** 2 / (2 * 0.3**2)

    flat = written(terms, total, start={"b": 10})
    test = the_test(flat, written(terms, total, start={"b": 10, "s": 1, "m": 5}))
    assert np.isnan(test.p_value) and "cannot be simulated" in str(test)


@pytest.mark.parametrize("bounds", [{"s": (0, None)}, {}])
def test_a_peak_of_free_position_is_sought_everywhere(bounds):
    y = np.random.default_rng(0).normal(density(X, 0.35, 10, 5, 0.4), 0.3)
    options = {"start": {"s": 1, "m": 5}, "fixed": {"w": 0.4}, "bounds": bounds | {"m": (0, 10)}}
    test = the_test(pf.fit("constant", X, y, 0.3), pf.fit(density, X, y, 0.3, **options))
    shapes = density(X, 1, 0, np.linspace(0, 10, 200)[:, None], 0.4)
    shapes -= shapes.mean(axis=1, keepdims=True)
    scores = np.random.default_rng(1).normal(size=(10_000, len(X))) @ shapes.T
    scores /= np.linalg.norm(shapes, axis=1)
    highest = (scores if bounds else np.abs(scores)).max(axis=1)
    assert test.p_value == approx(np.mean(highest**2 > test.statistic), rel=0.4)


def test_a_peak_among_events_is_sought_everywhere_too():
    events = events_of(np.random.default_rng(2), 12, 40)
    options = {"objective": EXTENDED, "support": (0, 10)}
    flat = pf.fit("rate + 0*x", events, **options)
    peak = pf.fit(density, events, start={"s": 9, "b": 40, "m": 5}, fixed={"w": 0.3}, **options)
    assert the_test(flat, peak, draws=200).p_value > 10 * stats.chi2.sf(flat.cost - peak.cost, 1)


def test_bayes_factors_of_linear_models_have_the_closed_form():
    y = np.random.default_rng(0).normal(1 + 0.05 * X, 0.3)
    priors = {"a": stats.norm(0, 2), "b": stats.norm(0, 1)}
    flat = pf.fit("a + 0*x", X, y, 0.3, priors={"a": priors["a"]})
    line = pf.fit("a + b*x", X, y, 0.3, priors=priors)
    covariance = 0.3**2 * np.eye(len(X)) + 2**2
    exact = [
        stats.multivariate_normal(cov=c).logpdf(y)
        for c in (covariance, covariance + np.outer(X, X))
    ]
    comparison = pf.compare(flat=flat, line=line, evidence=True)
    assert [comparison[name]["log_evidence"] for name in ("flat", "line")] == approx(exact, abs=0.1)
    factor = comparison.bayes_factor("line", "flat")
    assert abs(factor.log - (exact[1] - exact[0])) < 4 * factor.log_error + 1e-6 < 0.4
    assert factor.value == approx(np.exp(factor.log))
    worse = "flat" if factor.log > 0 else "line"
    assert comparison[worse]["log_bayes_factor"] == approx(-abs(factor.log))
    assert "ln Z" in str(comparison) and "ln Z" not in str(pf.compare(flat, line))
    with pytest.raises(pf.InputError, match="evidence=True"):
        pf.compare(flat=flat, line=line).bayes_factor("line", "flat")
    with pytest.raises(pf.InputError, match="free has no evidence"):
        pf.compare(flat=flat, free=pf.fit("a + b*x", X, y, 0.3), evidence=True)


def test_binomial_and_censored_data():
    rng = np.random.default_rng(0)
    successes = rng.binomial(20, special.expit(0.4 * X - 2))
    assert_chi2(
        pf.fit("1/(1 + exp(-a - b*x))", X, successes, trials=20, start={"a": 0, "b": 0.1}),
        pf.fit("top/(1 + exp((half - x)/w))", X, successes, trials=20, start={"top": 0.9}),
    )
    y = rng.normal(1 + 0.2 * X, 0.3)
    options = {"y": np.maximum(y, 1.5), "sigma": 0.3, "censored": -1 * (y < 1.5)}
    line = pf.fit("a + b*x", X, **options)
    assert_chi2(line, pf.fit("p + q*x**k", X, **options))
    assert pf.compare(line, pf.fit("p + q*x**2 + r*x**3", X, **options)).tests == []
    with pytest.raises(pf.InputError, match="different data"):
        pf.compare(line, pf.fit("a + b*x", X, **options | {"censored": 1 * (y > 2)}))
