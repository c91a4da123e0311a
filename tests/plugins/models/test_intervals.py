"""Intervals of the built-in models: on a log scale, and flagged where they would not hold."""

import re

import attrs
import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

import plugfit as pf
from plugfit_plugins.kit.shapes import Shape

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")

X = np.linspace(0, 10, 120)
Z = (X - 4) / 0.7
NOISE = np.random.default_rng(7).normal(0, 0.02, (600, len(X)))
SYMMETRIC = np.exp(-0.5 * Z**2)
SKEW = {
    "skewed-gaussian": 2.5 * stats.skewnorm.pdf(Z, 2),
    "exp-gaussian": 2.5 * stats.exponnorm.pdf(Z, 1.5),
}
TOO_NARROW = "with an interval that is too narrow"

DOSES = np.repeat(np.geomspace(1e-9, 1e-5, 9), 3)
SCATTER = np.random.default_rng(8).normal(size=(600, len(DOSES)))
ON_LOG_DOSE = {"name": "hill", "log_dose": True}


def response(ec50=1e-7):
    return 100 * DOSES / (ec50 + DOSES)


Y, YS = response() + 10 * SCATTER[0], response() + 10 * SCATTER[:3]


def missed(fits, name, truth):
    low, high = fits.interval(name, 0.95)
    return (truth < low) | (high < truth)


def is_narrow(result, name):
    return any(re.search(rf"too narrow for [^.]*{name}", flag) for flag in result.flags)


@pytest.mark.parametrize("sigma", [0.02, None])
@pytest.mark.parametrize("model", SKEW)
def test_a_symmetric_peak_is_flagged_where_its_center_would_miss(model, sigma):
    fits = pf.fit_many(model, X, SYMMETRIC + NOISE, sigma)
    assert np.mean(missed(fits, "center", 4)) > 0.4
    assert np.mean(fits.ok & missed(fits, "center", 4)) < 0.05
    flagged = np.flatnonzero(fits.flags[TOO_NARROW])[0]
    assert "Quote its mode" in fits[flagged].flags[-1]


@pytest.mark.parametrize("model", SKEW)
def test_a_clearly_skew_peak_is_not(model):
    assert pf.fit_many(model, X, SKEW[model] + NOISE).ok.all()


@pytest.mark.parametrize("engine", ["auto", "python"])
def test_one_verdict_alone_and_in_a_batch_in_any_units(engine):
    ys = SYMMETRIC + NOISE[:8]
    fits = pf.fit_many("skewed-gaussian", X, ys, 0.02)
    alone = [pf.fit("skewed-gaussian", 1e-9 * (X + 50), 1e9 * y, 2e7, engine=engine) for y in ys]
    assert 0 < fits.ok.sum() < 8 and [result.ok for result in alone] == fits.ok.tolist()


@pytest.fixture(scope="module")
def lopsided():
    """A peak whose skewness is about one error, with a scatter that no curve can follow."""
    return 2.5 * stats.skewnorm.pdf(Z, 0.6) + 0.02 * (-1) ** np.arange(len(X))


def test_in_a_sum_with_a_prefix_and_through_a_tie(lopsided):
    model = pf.models["skewed-gaussian"](prefix="a_") + "constant"
    assert is_narrow(pf.fit(model, X, lopsided, 0.02), "a_skew")
    tied = pf.fit(model, X, lopsided, 0.02, tied={"a_skew": "2*half"}, start={"half": 0.3})
    assert is_narrow(tied, "half")
    assert not is_narrow(pf.fit(model, X, lopsided, 0.02, fixed={"a_skew": 0.6}), "a_center")


@pytest.mark.parametrize("shared", ["skew", "sigma"])
def test_in_both_forms_of_a_joint_fit(lopsided, shared):
    for y, is_ok in (lopsided, False), (SKEW["skewed-gaussian"] + NOISE[0], True):
        ys, sigma = np.array([y, 0.9 * y]), 0.02
        sets = {label: pf.Data(X, own, sigma) for label, own in zip("ab", ys, strict=True)}
        by_label = pf.fit_joint("skewed-gaussian", sets, shared=[shared])
        by_row = pf.fit_joint("skewed-gaussian", X, ys, sigma, shared=[shared])
        for result in by_label, by_row:
            assert result.ok == is_ok
            assert is_narrow(result, "skew") != is_ok


@attrs.frozen
class Reciprocal(Shape):
    fragile = {"b": "Fit 1/b."}  # noqa: RUF012

    def curve(self, x, b):
        return x / b


@pytest.mark.parametrize("relative_error", [0.1, 0.14, 0.19, 0.3])
def test_the_limit_for_a_model_whose_profile_is_known(relative_error):
    """1/b is normal, so the ends lie 1.96/(1 ± 1.96·e) of its errors away."""
    sigma = relative_error * np.linalg.norm(X)
    noise = NOISE[0] - X * (X @ NOISE[0]) / (X @ X)
    result = pf.fit(Reciprocal(), X, X + 50 * sigma * noise, sigma, start={"b": 1.2})
    share = stats.norm.sf(1.96 / (1 + np.array([1.96, -1.96]) * relative_error)).sum()
    assert is_narrow(result, "b") == (share > 0.075) == (not result.ok)


def test_few_points_without_sigma_raise_no_alarm():
    ys = (response() + 0.5 * SCATTER[:20])[:, ::3].reshape(10, 2, -1)
    for pair in ys:
        sets = {label: pf.Data(DOSES[::3], y) for label, y in zip("ab", pair, strict=True)}
        assert pf.fit_joint("hill", sets, shared=["top"], scatter="pooled").ok


@pytest.mark.parametrize(("ec50", "noise", "most_flagged"), [(1e-7, 5, 0.02), (2e-6, 10, 1)])
def test_the_ec50_is_covered_or_flagged(ec50, noise, most_flagged):
    fits = pf.fit_many("hill", DOSES, response(ec50) + noise * SCATTER)
    assert np.mean(fits.ok & missed(fits, "ec50", ec50)) < 0.08
    assert np.mean(~fits.ok) <= most_flagged
    assert (fits.interval("ec50", 0.95).low[fits.ok] > 0).all()


def expected_interval(y):
    """SciPy's fit of the logarithm."""

    def curve(x, bottom, top, log, slope):
        return bottom + (top - bottom) / (1 + np.exp(slope * (log - np.log(x))))

    best, covariance = optimize.curve_fit(curve, DOSES, y, [0, 100, -16, 1], xtol=1e-13)
    reach = stats.t.ppf(0.975, len(y) - 4) * np.sqrt(covariance[2, 2])
    return np.exp(best[2] + np.array([-reach, reach]))


def close_to(expected):
    return approx(np.asarray(expected), rel=2e-3, abs=0)


@pytest.mark.parametrize(
    ("model", "x", "name"),
    [
        ("hill", DOSES, "ec50"),
        (ON_LOG_DOSE, np.log10(DOSES), "ec50"),
        (ON_LOG_DOSE | {"prefix": "a_"}, np.log10(DOSES), "a_ec50"),
        (pf.models["sum"](["hill"], prefix="a_"), DOSES, "a_ec50"),
    ],
)
def test_the_log_scale_on_every_route(model, x, name, tmp_path):
    expected = np.array([expected_interval(y) for y in YS])
    result, fits = pf.fit(model, x, Y), pf.fit_many(model, x, YS)
    result.save(tmp_path / "one.json")
    for own in result, pf.load(tmp_path / "one.json"):
        assert [*own.interval(name, 0.95)] == close_to(expected[0])
        assert [*own.derive(name, 0.95)] == close_to(expected[0])
        assert [*own.to_pandas(0.95).loc[name, ["low", "high"]]] == close_to(expected[0])
    assert np.transpose([*fits.interval(name, 0.95)]) == close_to(expected)
    table = fits.to_pandas(0.95, derived=True)
    assert table[[f"{name}_low", f"{name}_high"]].to_numpy() == close_to(expected)
    if name in fits.values:
        fits.save(tmp_path / "many.npz")
        loaded = pf.load(tmp_path / "many.npz").interval(name, 0.95)
        assert np.transpose([*loaded]) == close_to(expected)


@pytest.mark.parametrize(("model", "x"), [("hill", DOSES), (ON_LOG_DOSE, np.log10(DOSES))])
def test_the_log_scale_in_joint_fits(model, x, tmp_path):
    sets = {label: pf.Data(x, y, 10.0) for label, y in zip("abc", YS, strict=True)}
    by_label = pf.fit_joint(model, sets, shared=["top"])
    by_row = pf.fit_joint(model, x, YS, 10.0, shared=["top"])
    expected = 10 ** np.array([*by_label.interval("b_log_ec50", 0.95)])
    assert [*by_label.interval("b_ec50", 0.95)] == close_to(expected)
    by_row.save(tmp_path / "fit.npz")
    for own in by_row, pf.load(tmp_path / "fit.npz"):
        assert np.array([*own.interval("ec50", 0.95)])[:, 1] == close_to(expected)


def test_a_derived_name_that_clashes_with_a_parameter_keeps_its_own_scale():
    model = pf.as_model([ON_LOG_DOSE, "ec50*x"])
    result = pf.fit(model, np.log10(DOSES), Y + 20 * np.log10(DOSES), 10.0, start={"ec50": 20})
    plain, logged = result.interval("ec50"), result.interval("hill_ec50")
    assert plain.low + plain.high == approx(2 * plain.value)
    assert logged.low * logged.high == close_to(logged.value**2)


def test_a_low_end_far_below_the_error_is_not_printed_as_zero():
    result = pf.fit("hill", DOSES, response(1e-5) + 3 * SCATTER[0], 12.0, fixed={"bottom": 0})
    estimate = result.interval("ec50", 0.95)
    assert estimate.low < estimate.error / 100
    printed = re.search(r": (\S+) to", str(estimate))[1]
    assert float(printed) == approx(estimate.low, rel=0.05, abs=0)
    assert rf"$[{printed.partition('e')[0]} \times" in result.to_latex(level=0.95)


def test_simulation_measures_the_coverage_of_the_interval_that_is_given():
    x = np.repeat(np.geomspace(0.03, 1, 6), 2)
    samples = pf.fit("michaelis-menten", x, x / (1 + x), 0.08).resample("simulate", 1000, seed=0)
    values, pulls = samples.draws["km"], samples.details["pulls"]["km"]
    errors = (values - 1) / pulls
    share = np.mean(np.abs(np.log(values)) < 1.96 * errors / values)
    assert samples.details["coverage"][0.95]["km"] == approx(share, abs=0.002)
    assert share > np.mean(np.abs(pulls) < 1.96) + 0.02


@pytest.mark.parametrize("engine", ["auto", "python"])
@pytest.mark.parametrize("scatter", [None, "pooled"])
def test_a_joint_fit_to_exact_data_is_ok(engine, scatter):
    for top in 0.5, 0.7, 0.9:
        ys = {"a": top * response(), "b": 5 + 0.8 * response()}
        sets = {label: pf.Data(DOSES, y) for label, y in ys.items()}
        result = pf.fit_joint("hill", sets, shared=["ec50"], scatter=scatter, engine=engine)
        assert result.ok and result.values["ec50"] == close_to(1e-7)


def test_growth_is_not_mirrored_by_noise_but_a_clear_mirror_image_is_found():
    x, noise = X[::3], NOISE[:, ::3] / 0.02
    growth = pf.fit_many("gompertz + constant", x, stats.gumbel_r.cdf(x, 4) + 0.15 * noise)
    assert np.mean(growth.values["rate"] < 0) < 0.02
    mirrored = pf.fit_many("gompertz + constant", x, stats.gumbel_l.cdf(x, 5) + 0.02 * noise)
    assert (mirrored.values["rate"] < 0).all()


@pytest.mark.parametrize("heights", [(30, 70), (70, 30)])
def test_two_hill_terms_come_in_rising_order(heights):
    doses = np.geomspace(1e-11, 1e-3, 40)
    y = sum(h * doses / (doses + ec50) for h, ec50 in zip(heights, (1e-9, 1e-5), strict=True))
    values = pf.fit("hill + hill", doses, y, fixed={"hill2_bottom": 0}).values
    assert [values["hill1_ec50"], values["hill2_ec50"]] == close_to([1e-9, 1e-5])


def test_a_nearly_symmetric_fano_profile_on_a_line_keeps_a_positive_amplitude():
    z = (X - 7.3) / 0.75
    ys = 0.116 * (z - 2.56) ** 2 / (1 + z * z) + 0.1 * X + NOISE[:20]
    assert (pf.fit_many("fano + line", X, ys, 0.02).values["amplitude"] > 0).all()
