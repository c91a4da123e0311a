import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import plugfit as pf
from tests.benchmarks.coverage import LEVELS, covered, gaussian_fit, poisson_fit
from tests.reference import paper

X = np.linspace(0, 1, 60)
Y = 1 + 2 * X + np.random.default_rng(0).normal(0, 0.2, 60)
engines = pytest.mark.parametrize("engine", ["auto", "python"])


def law_school(engine):
    d = paper("efron_law")

    def nll(m1, m2, s1, s2, rho):
        u, v = (d["LSAT"] - m1) / s1, (d["GPA"] - m2) / s2
        return (u * u - 2 * rho * u * v + v * v) / (2 * (1 - rho**2)) + np.log(
            s1 * s2 * np.sqrt(1 - rho**2)
        )

    return pf.minimize(
        nll, kind="nll", start={"m1": 600, "m2": 3, "s1": 40, "s2": 0.2, "rho": 0.5}, engine=engine
    )


@engines
def test_the_jackknife_of_the_law_schools(engine):
    result = law_school(engine)
    samples = result.resample("jackknife")
    assert result.values["rho"] == pytest.approx(0.7763745, abs=1e-5)
    assert samples.errors["rho"] == pytest.approx(0.1425186, abs=1e-5)
    assert samples.bias["rho"] == pytest.approx(-0.0064736, abs=5e-5)
    low, high = samples.interval("rho", 0.95)
    assert (high - low) / 2 == pytest.approx(0.1425186 * stats.t.ppf(0.975, result.dof), rel=1e-4)


def test_the_bootstrap_of_the_law_schools():
    samples = law_school("auto").resample(
        {"name": "bootstrap", "interval": "bca"}, draws=20_000, seed=1
    )
    assert samples.errors["rho"] == pytest.approx(0.1335, rel=0.025)
    d = paper("efron_law")
    peer = stats.bootstrap(
        (d["LSAT"], d["GPA"]),
        lambda a, b, axis: stats.pearsonr(a, b, axis=axis)[0],
        paired=True,
        confidence_level=0.9,
        n_resamples=20_000,
        rng=0,
    )
    assert_allclose(tuple(samples.interval("rho", 0.9)), peer.confidence_interval, atol=0.02)


@engines
def test_the_jackknife_of_a_line_is_the_leave_one_out_formula(engine):
    samples = pf.fit(
        "a + b*x", X, Y, tied={"a": "2*half"}, start={"half": 1}, engine=engine
    ).resample("jackknife")
    refits = np.array([np.polyfit(np.delete(X, i), np.delete(Y, i), 1) for i in range(60)])
    assert_allclose(samples.covariance, 59 * np.cov((refits * [1, 0.5]).T, ddof=0), rtol=1e-5)
    assert samples.errors["a"] == pytest.approx(2 * samples.errors["half"])
    assert samples.derive("a + b").error == pytest.approx(
        np.sqrt(59) * refits.sum(axis=1).std(), rel=1e-5
    )


@pytest.mark.parametrize(
    "strategy",
    ["bootstrap", "jackknife", "simulate", {"name": "bootstrap", "variant": "residuals"}],
)
def test_a_joint_fit_is_resampled_within_each_data_set(strategy):
    rng, x = np.random.default_rng(1), np.linspace(0, 1, 2000)
    datasets = {
        n: pf.Data(x, a + x + rng.normal(0, s, 2000), s)
        for n, a, s in (("p", 0, 0.1), ("q", 50, 0.3))
    }
    result = pf.fit_joint("a + b*x", datasets, shared=["b"])
    assert result.resample(strategy, seed=1).errors == pytest.approx(result.errors, rel=0.12)


@pytest.mark.parametrize("strategy", ["bootstrap", "jackknife", "simulate"])
@pytest.mark.parametrize("size", [400, 5000])
def test_an_extended_fits_yield_keeps_its_error(strategy, size):
    times = np.random.default_rng(2).exponential(2, size)
    result = pf.fit(
        "n/tau*exp(-x/tau)",
        times,
        objective={"name": "unbinned", "extended": True},
        support=(0, None),
        start={"n": size, "tau": 2},
    )
    errors = result.resample(strategy, draws=500, seed=1).errors
    assert errors == pytest.approx({"n": size**0.5, "tau": 2 / size**0.5}, rel=0.15)


@pytest.mark.parametrize("strategy", ["bootstrap", "jackknife"])
def test_a_histograms_events_are_resampled_and_not_its_bins(strategy):
    counts = np.array([104, 96, 400])
    result = pf.fit(
        lambda x, a, b: np.where(x < 1.5, a, b),
        [0, 1, 2],
        counts,
        objective="poisson",
        start=[50, 50],
    )
    assert result.resample(strategy, draws=4000, seed=1).errors == pytest.approx(
        {"a": 50**0.5, "b": 20}, rel=0.05
    )


def test_correlated_noise():
    rng, x = np.random.default_rng(3), np.linspace(0, 1, 1000)
    covariance = 0.7 ** np.abs(np.subtract.outer(np.arange(1000), np.arange(1000)))
    y = x + np.linalg.cholesky(covariance) @ rng.standard_normal(1000)
    known, naive = pf.fit("a + b*x", x, y, covariance=covariance), pf.fit("a + b*x", x, y)
    assert known.resample("bootstrap", 400, seed=1).errors == pytest.approx(known.errors, rel=0.12)
    blocks = naive.resample({"name": "bootstrap", "variant": "blocks"}, seed=1)
    assert blocks.errors == pytest.approx(known.errors, rel=0.25)
    assert naive.errors["b"] < 0.5 * known.errors["b"]
    with pytest.raises(pf.InputError, match="Correlated rows"):
        known.resample("jackknife")


def test_simulation_gives_pulls_coverage_and_a_p_value():
    result = pf.fit("a + b*x", X, Y, 0.2)
    samples = result.resample("simulate", draws=5000, seed=1)
    assert stats.kstest(samples.pulls["b"], "norm").pvalue > 1e-3
    assert samples.coverage[0.95]["a"] == pytest.approx(0.95, abs=0.012)
    assert samples.p_value == pytest.approx(stats.chi2.sf(result.chi2, 58), abs=0.025)


@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
@pytest.mark.parametrize("simulate", [gaussian_fit, poisson_fit])
@pytest.mark.parametrize("method", ["curvature", "profile", "bootstrap", "jackknife", "simulate"])
@pytest.mark.thorough
def test_coverage(method, simulate):
    rates = covered(simulate, method, 120).mean(axis=(0, 2))
    for rate, level in zip(rates, LEVELS, strict=True):
        assert abs(rate - level) < 0.02 + 2 * np.sqrt(level * (1 - level) / 120)


def test_failed_refits_are_counted_and_flagged():
    x = np.array(
        [0.0] * 9 + [1.0]
    )  # a third of the resamples miss the one point that fixes the slope
    with pytest.warns(pf.FitWarning, match="refits failed"):
        samples = pf.fit("a + b*x", x, Y[:10]).resample("bootstrap", draws=1000, seed=1)
    assert samples.failures == pytest.approx(1000 * 0.9**10, abs=50)
    assert len(samples) == 1000 - samples.failures and not samples.ok


@engines
def test_one_seed_gives_one_answer_for_any_workers(engine):
    result, draws = pf.fit("a*exp(b*x)", X, Y, engine=engine), 3000 if engine == "auto" else 24
    one, two = (result.resample("bootstrap", draws, seed=5, workers=n) for n in (1, 2))
    assert_array_equal(one.vectors, two.vectors)
    assert len(np.unique(one.draws["a"])) == draws


def test_samples_give_bands_regions_tables_and_more_draws():
    result = pf.fit("a + b*x + c", X, Y, 0.2, fixed={"c": 1})
    samples = result.resample("simulate", draws=3000, seed=1)
    assert_allclose(samples.band([0, 2.0]).error, result.band([0, 2.0]).error, rtol=0.05)
    assert samples.derive(lambda a, b: np.sum([a, b])).error == pytest.approx(
        result.derive("a + b").error, rel=0.05
    )
    gaps = (samples.vectors - result.x)[samples.region("a", "b", level=0.5)]
    assert np.median(
        np.einsum("ni,ij,nj->n", gaps, np.linalg.inv(result.covariance), gaps)
    ) == pytest.approx(stats.chi2.ppf(0.25, 2), rel=0.15)
    longer = samples.extend(500)
    assert_array_equal(longer.vectors[:3000], samples.vectors)
    assert longer.to_pandas().shape == (3500, 3) and longer.errors["c"] == 0
    assert "3,500 draws by simulation: ok" in str(result.with_samples(longer))


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_takes_the_samples():
    arviz = pytest.importorskip("arviz")
    samples = pf.fit("a + b*x", X, Y, 0.2).resample("mcmc", draws=2000, seed=1)
    assert float(arviz.ess(samples.to_arviz())["b"]) == pytest.approx(samples.ess["b"], rel=1e-6)


def test_the_simplest_resampler():
    @attrs.frozen
    class Normal:
        def resample(self, result, draws, rng):
            return pf.Samples(
                dict(
                    zip(
                        result.names,
                        rng.multivariate_normal(result.x, result.covariance, draws).T,
                        strict=True,
                    )
                )
            )

    result = pf.fit("a + b*x", X, Y, 0.2)
    samples = result.resample(Normal(), draws=4000, seed=0)
    assert_allclose(samples.covariance, result.covariance, rtol=0.1)
    assert tuple(samples.interval("b", 0.9)) == pytest.approx(
        np.quantile(samples.draws["b"], [0.05, 0.95])
    )


@pytest.mark.parametrize(
    ("objective", "arguments", "message"),
    [
        ("l1", ["jackknife"], "invalid for l1"),
        ("huber", ["simulate"], "cannot simulate"),
        ("scatter", [{"name": "bootstrap", "variant": "blocks"}], "not interchangeable"),
        ("chi2", ["bootsrap"], "Did you mean 'bootstrap'"),
        ("chi2", ["bootstrap", 0], "draws is 0"),
        ("chi2", ["bootstrap", 10**12], "limit"),
        ("chi2", [{"name": "bootstrap", "block": 4}], "needs variant"),
    ],
)
def test_bad_requests(objective, arguments, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit("a + b*x", X, Y, objective=objective).resample(*arguments)


def test_l1_can_be_bootstrapped():
    result = pf.fit("a + b*x", X, Y, objective="l1")
    assert result.resample("bootstrap", 200, seed=1).errors == pytest.approx(result.errors, rel=0.5)
