"""The binomial likelihood, against statsmodels, SciPy and simulations."""

import numpy as np
import pytest
from scipy import special, stats
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

import plugfit as pf

X = np.linspace(-3, 3, 24)
TRIALS = np.random.default_rng(0).integers(1, 30, len(X))


def logit(x, a, b):
    return special.expit(a + b * x)


def probit(x, a, b):
    return special.ndtr(a + b * x)


def successes(trials=TRIALS, seed=1, sets=()):
    return np.random.default_rng(seed).binomial(trials, logit(X, 0.3, 1.2), (*sets, len(X)))


def glm(x, k, n, link=None):
    design = np.column_stack([np.ones(len(x)), x])
    return GLM(np.column_stack([k, n - k]), design, families.Binomial(link)).fit(tol=1e-12)


@pytest.mark.parametrize(
    ("model", "link", "trials", "engine"),
    [
        (logit, None, TRIALS, "compiled"),
        (logit, None, 1, "compiled"),
        (logit, None, TRIALS, "python"),
        (probit, families.links.Probit(), TRIALS, "compiled"),
    ],
)
def test_it_agrees_with_a_generalised_linear_model(model, link, trials, engine):
    k = successes(trials)
    result, peer = pf.fit(model, X, k, trials=trials, engine=engine), glm(X, k, trials, link)
    assert result.ok
    assert result.x == pytest.approx(peer.params, abs=1e-4)
    assert result.covariance == pytest.approx(peer.cov_params(), rel=1e-3)
    assert (result.chi2, result.aic) == pytest.approx((peer.deviance, peer.aic), abs=1e-4)
    assert (result.p_value is None) == (np.max(trials) == 1)


@pytest.mark.parametrize("seed", range(5))
def test_the_deviance_is_right_at_any_probability(seed):
    rng = np.random.default_rng(seed)
    n = np.rint(10 ** rng.uniform(0, 7, 200))
    p = special.expit(rng.uniform(-18, 18, 200))
    k = rng.binomial(n.astype(int), special.expit(special.logit(p) + rng.normal(0, 0.5, 200)))
    p[:20] = np.clip(k / n, 1e-9, 1 - 1e-9)[:20]  # where the logarithms cancel
    objective = pf.objectives["binomial"](lambda x, c: c * x, pf.Data(p, k, trials=n))
    with np.errstate(all="ignore"):
        found = objective.terms({"c": 1.0}) ** 2
    exact = 2 * (stats.binom.logpmf(k, n, k / n) - stats.binom.logpmf(k, n, p))
    assert found == pytest.approx(exact, rel=1e-6, abs=2e-5)


def test_a_success_at_a_tiny_probability_keeps_its_digits():
    data = pf.Data([1e-200, 0.5], [1, 1], trials=1)
    with np.errstate(all="ignore"):
        terms = pf.objectives["binomial"]("c*x", data).terms({"c": 1.0})
    assert terms**2 == pytest.approx(-2 * np.log([1e-200, 0.5]))


@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")  # a few data sets are separated
@pytest.mark.parametrize("trials", [2, TRIALS, 2000])
def test_p_values_are_uniform_and_intervals_cover(trials):
    fits = pf.fit_many(logit, X, successes(trials, sets=(1500,)), trials=trials)
    interval = fits.interval("b", 0.95)
    assert fits.ok.mean() > 0.99
    assert np.mean(((interval.low < 1.2) & (interval.high > 1.2))[fits.ok]) > 0.935
    assert np.mean(fits.p_value[fits.ok] < 0.05) == pytest.approx(0.05, abs=0.018)
    assert np.mean(fits.p_value[fits.ok] < 0.5) == pytest.approx(0.5, abs=0.05)


def test_a_wrong_curve_is_flagged():
    k = np.random.default_rng(0).binomial(50, 0.1 + 0.8 * np.exp(-(X**2)))
    with pytest.warns(pf.FitWarning, match="too high"):
        pf.fit(logit, X, k, trials=50)


@pytest.mark.parametrize("k", [5 * (X > 0), np.where(X == X[9], 2, 5 * (X > X[9])), 0 * X])
def test_separation_is_named(k):
    with pytest.warns(pf.FitWarning, match="completely separated"):
        pf.fit(logit, X, k, trials=5)


def test_a_perfect_efficiency_is_flagged_and_has_a_limit():
    with pytest.warns(pf.FitWarning, match="probability of 0 or 1"):
        result = pf.fit("constant", [1, 2], [10, 10], trials=10)
    assert result.values["offset"] == pytest.approx(1)
    assert result.profile("offset").low == pytest.approx(np.exp(-1 / 40), abs=1e-4)


@pytest.mark.parametrize("model", ["logistic", "smooth-step", "line"])
def test_built_in_models_start_from_the_shares(model):
    x = 1000 + 50 * X
    chances = 0.5 + X / 6.5 if model == "line" else 0.9 * logit(X, 0, 2)
    result = pf.fit(
        model, x, np.random.default_rng(3).binomial(9 * TRIALS, chances), trials=9 * TRIALS
    )
    assert result.ok
    assert result.predict() == pytest.approx(chances, abs=0.05)


@pytest.mark.parametrize("resampler", ["bootstrap", "jackknife", "simulate"])
def test_resampling_six_rows_gives_the_curvatures_errors(resampler):
    x, k = X[::4], successes(100)[::4]
    samples = pf.fit(logit, x, k, trials=100).resample(resampler, draws=600, seed=0)
    assert [*samples.errors.values()] == pytest.approx(glm(x, k, 100).bse, rel=0.12)


def test_rows_without_trials_change_nothing():
    trials = TRIALS * (np.arange(len(X)) % 3 > 0)
    k, has_any = successes(trials), trials > 0
    result = pf.fit(logit, X, k, trials=trials)
    alone = pf.fit(logit, X[has_any], k[has_any], trials=trials[has_any])
    for name in "x", "covariance", "log_likelihood", "p_value":
        assert getattr(result, name) == pytest.approx(getattr(alone, name), rel=1e-5)


def test_a_prediction_band_has_the_noise_of_a_share():
    result = pf.fit(logit, X, successes(), trials=TRIALS)
    p, error = result.predict(), result.band().error
    expected = np.sqrt(error**2 + p * (1 - p) / TRIALS)
    assert result.band(kind="prediction").error == pytest.approx(expected)
    with pytest.raises(pf.InputError, match="trials vary"):
        result.band(X + 1, kind="prediction")


def test_bands_and_residuals_are_those_of_a_probability(tmp_path):
    k, places = successes(), np.array([-2.0, 0.0, 2.0])
    result = pf.fit("expit(a + b*x)", X, k, trials=TRIALS)
    result.save(tmp_path / "fit.plugfit")
    design = np.column_stack([np.ones(3), places])
    low, high = glm(X, k, TRIALS).get_prediction(design).conf_int(alpha=0.05).T
    for own in result, pf.load(tmp_path / "fit.plugfit"):
        band = own.band(places, 0.95)
        assert special.logit([band.low, band.high]) == pytest.approx(
            special.logit([low, high]), abs=0.02
        )
        assert 0 < own.band([-9.0], 0.95).low and own.band([9.0], 0.95).high < 1
        assert own.residuals == pytest.approx(k / TRIALS - result.predict())


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"y": [1, 6, 2, 7]}, r"more successes \(y\) than trials in rows 1 and 3"),
        ({"y": [0.2, 0.4, 0.6, 1]}, "not their share"),
        ({"y": [-1, 0, 1, 2]}, "y is negative in row 0"),
        ({"trials": [5, 5, -5, 5]}, "trials is negative in row 2"),
        ({"y": [0, 0, 0, 0], "trials": 0}, "0 in every row"),
        ({"sigma": 1}, "does not use sigma"),
        ({"trials": None, "objective": "binomial"}, "needs trials.*trials=1"),
        ({"objective": "chi2"}, 'choose objective="binomial"'),
        ({"model": "a + b*x", "start": {"a": 2, "b": 0}}, "1 or more despite failures"),
    ],
)
def test_refusals(inputs, message):
    given = {"model": logit, "x": np.arange(4.0), "y": [1, 2, 2, 4], "trials": 5} | inputs
    with pytest.raises(pf.InputError, match=message):
        pf.fit(**given | {"y": np.array(given["y"])})


@pytest.mark.parametrize("offset", [0, 1e8])
def test_many_single_trials_agree_with_statsmodels_at_any_offset(offset):
    x = np.linspace(-3, 3, 2000)
    k = np.random.default_rng(0).binomial(1, logit(x, 0.3, 1.2))
    result = pf.fit(logit, x + offset, k, trials=1, start={"a": -0.5 * offset, "b": 0.5})
    peer = glm(x, k, 1)
    assert result.ok
    assert result.values["b"] == pytest.approx(peer.params[1], rel=1e-5)
    assert result.errors["b"] == pytest.approx(peer.bse[1], rel=1e-4)
    assert offset or result.evaluations < 10
