"""Outliers with errors in x, empty histograms, and weighted rows at a corner."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

import plugfit as pf
from plugfit_plugins.objectives.robust.residuals import RobustResiduals


def blurred_line(rng, outliers):
    true_x = rng.uniform(0, 10, 100)
    y = rng.normal(2 * true_x + 1, 0.5) + rng.normal(0, 15, 100) * (rng.random(100) < outliers)
    return {"x": rng.normal(true_x, 1), "y": y, "sigma": 0.5, "sigma_x": 1}


def test_one_component_with_errors_in_x_is_demings_line(fit):
    data = blurred_line(np.random.default_rng(0), 0)
    result = fit("line", **data, objective={"name": "mixture", "components": [{}]})
    across, up = np.linalg.eigh(np.cov(data["x"], data["y"] / 0.5))[1][:, -1]
    assert result.values["slope"] == approx(0.5 * up / across, rel=1e-5)


def test_outliers_with_errors_in_x_leave_the_slope_unbiased():
    rng = np.random.default_rng(1)
    results = [pf.fit("line", **blurred_line(rng, 0.15), objective="mixture") for _ in range(200)]
    pulls = [(result.values["slope"] - 2) / result.errors["slope"] for result in results]
    assert (np.mean(pulls), np.std(pulls)) == approx((0, 1), abs=0.2)


@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
def test_no_counts_give_an_upper_limit(unit):
    x, options = np.full(20, unit), {"objective": "poisson", "bounds": {"rate": (0, None)}}
    with pytest.warns(pf.FitWarning, match="lower bound"):
        result = pf.fit("rate*x", x, np.zeros(20), start={"rate": 1 / unit}, **options)
    assert result.p_value is None
    limit = -np.log(0.9 * 0.1) / x.sum()  # where no count has nine tenths of the chance of a miss
    assert [*result.profile("rate", 0.9)] == approx([0, limit], rel=1e-3, abs=0)
    with pytest.raises(pf.InputError, match="too few events"):
        result.resample("jackknife")


def test_a_far_tail_without_counts_is_no_cause_for_doubt():
    x = np.linspace(0, 10, 50)
    counts = np.random.default_rng(0).poisson(30 * np.exp(-2 * (x - 5) ** 2), (20, 50))
    assert pf.fit_many("gaussian", x, counts, objective="poisson").ok.all()


@pytest.mark.parametrize("objective", ["poisson", "pearson"])
def test_a_fit_pressed_against_no_counts_is_flagged(objective):
    with pytest.warns(pf.FitWarning, match="expects no counts"):
        pf.fit("a + b*x", [0, 1, 2, 3], [0, 1, 4, 9], objective=objective)


def test_the_upper_limit_of_an_absent_background():
    x, y = np.arange(4.0), np.array([0, 1, 4, 9])
    with pytest.warns(pf.FitWarning, match="lower bound"):
        result = pf.fit("a + b*x", x, y, objective="poisson", bounds={"a": (0, None)})

    def profiled(a):
        def cost(b):
            return -2 * stats.poisson.logpmf(y, a + b * x).sum()

        return optimize.minimize_scalar(cost, bounds=(0.1, 9)).fun

    limit = optimize.brentq(lambda a: profiled(a) - profiled(0) - 1, 0, 5)
    # MINOS's limit is too short for an empty bin, and that bin alone would allow 1.25.
    profile = result.profile("a")
    assert 2 * limit < profile.high < -np.log(0.9 * (1 - pf.ONE_SIGMA))
    assert profiled(profile.high) - profiled(0) == approx(profile.rises[1], rel=0.01)


def test_weighted_l1_refits_reach_the_linear_programmes_minimum():
    rng, x = np.random.default_rng(0), np.arange(20.0)
    y, weights = np.round(rng.normal(x, 2)), rng.poisson(1, (60, 20)) * 1.0
    fits = pf.fit("line", x, y, objective="l1").refit(
        60, lambda _, first, last: [{"weights": weights[first:last]}], rng
    )
    rows = np.column_stack([x, x**0, np.eye(20), -np.eye(20)])
    bounds = [(None, None)] * 2 + [(0, None)] * 40
    exact = [
        optimize.linprog([0, 0, *w, *w], A_eq=rows, b_eq=y, bounds=bounds).fun for w in weights
    ]
    assert fits.cost == approx(exact)


@pytest.mark.parametrize("objective", ["huber", "cauchy", "l1"])
def test_a_robust_line_in_unix_time_is_the_line_near_zero(objective):
    t = np.linspace(0, 600, 80)
    y = 1 + 0.01 * t + 0.1 * np.random.default_rng(0).standard_t(3, 80)
    near, far = (
        pf.fit("a + b*x", t + offset, y, 0.1, objective=objective) for offset in (0, 1.8e9)
    )
    assert far.values["b"] == pytest.approx(near.values["b"], abs=0.01 * near.errors["b"])
    assert far.errors["b"] == pytest.approx(near.errors["b"], rel=0.02)


def test_leverages_stay_within_their_range_where_the_slopes_are_rounding():
    points = RobustResiduals(np.ones((1, 5)), np.ones((1, 5)), np.full((1, 2, 5), 1e10))
    leverages = points.leverages(curvatures=np.full((1, 5), 0.5))
    assert np.all((leverages >= 0) & (leverages < 1))
