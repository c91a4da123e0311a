"""The censored likelihood, against one written with SciPy, and simulations."""

import warnings

import numpy as np
import pytest
from scipy import optimize, special, stats
from statsmodels.discrete.discrete_model import Probit
from statsmodels.tools.numdiff import approx_hess

import plugfit as pf
from plugfit_plugins.objectives.censored.limits import drawn_limits
from tests import reference

X = np.linspace(0, 10, 40)
SIGMA = np.linspace(0.7, 1.3, 40)


def line(x, a, b):
    return a + b * x


def clipped(noise=SIGMA, sets=(), seed=0):
    """Values and sides, with a floor of 1 and a ceiling of 4.5."""
    y = np.random.default_rng(seed).normal(0.5 * X, noise, (*sets, len(X)))
    return np.clip(y, 1, 4.5), (y > 4.5) * 1 - (y < 1)


def by_scipy(x, y, sides, noise, start):
    """The values, the covariance and ln L. `noise` gives σ from any values after the line's."""

    def cost(values):
        each = stats.norm(line(x, *values[:2]), noise(*values[2:]))
        return -np.choose(sides + 1, [each.logcdf(y), each.logpdf(y), each.logsf(y)]).sum()

    found = optimize.minimize(cost, start, method="BFGS")
    return found.x, np.linalg.inv(approx_hess(found.x, cost)), -found.fun


@pytest.mark.parametrize("engine", ["compiled", "python"])
def test_stated_errors_agree_with_scipy(engine):
    y, sides = clipped()
    result = pf.fit(line, X, y, SIGMA, censored=sides, engine=engine)
    values, covariance, log_likelihood = by_scipy(X, y, sides, lambda: SIGMA, [0, 0.5])
    assert result.ok
    assert result.x == pytest.approx(values, abs=1e-4)
    assert result.covariance == pytest.approx(covariance, rel=1e-3)
    assert result.log_likelihood == pytest.approx(log_likelihood)


@pytest.mark.parametrize("sigma", [None, SIGMA / 2])
def test_a_fitted_scatter_agrees_with_scipy(sigma):
    y, sides = clipped(1.2)
    result = pf.fit(
        line, X, y, sigma, censored=sides, objective={"name": "censored", "scatter": True}
    )
    stated = 0 if sigma is None else sigma
    values, covariance, log_likelihood = by_scipy(
        X, y, sides, lambda s: np.hypot(stated, s), [0, 0.5, 1]
    )
    assert result.ok and result.p_value is None
    assert result.x == pytest.approx(values, abs=1e-4)
    each = stats.norm(line(X, *values[:2]), np.hypot(stated, values[2]))
    measured = np.choose(sides + 1, [each.sf(y), 1, each.cdf(y)]).sum()
    widened = covariance[1, 1] * measured / (measured - 2)
    assert result.errors["b"] ** 2 == pytest.approx(widened, rel=1e-3)
    assert result.log_likelihood == pytest.approx(log_likelihood)


def test_the_lifetimes_of_motors_are_schmee_and_hahns():
    """Their maximum-likelihood line for log10 of the hours is -6.019 + 4.311 x, with σ = 0.259."""
    table = pf.read_table(reference.folder() / "extra" / "motors.csv")
    x, sides = 1000 / (table["temp"] + 273.2), 1 - table["cens"]
    result = pf.fit(line, x, np.log10(table["time"]), censored=sides)
    assert result.ok
    assert result.x == pytest.approx([-6.019, 4.311, 0.259], abs=1e-3)


@pytest.mark.parametrize("distance", [5, 50, 5000])
def test_a_limit_that_is_violated_by_far_keeps_its_digits(distance):
    """Such a limit acts as a value would, but for Mills's ratio, which is solved for here."""
    with warnings.catch_warnings(action="ignore", category=pf.FitWarning):
        result = pf.fit("m + 0*x", [0, 1], [0, 2 * distance], 1.0, censored=[0, 1])

    def slope(m):
        return m - np.sqrt(2 / np.pi) / special.erfcx((2 * distance - m) / np.sqrt(2))

    assert result.values["m"] == pytest.approx(optimize.brentq(slope, 0, 2 * distance), abs=1e-6)
    assert result.errors["m"] == pytest.approx(np.sqrt(0.5), rel=0.3 / distance**2 + 1e-6)


def test_a_start_far_beyond_the_limits_ends_at_the_same_fit():
    y, sides = clipped()
    near, far = (pf.fit(line, X, y, SIGMA, censored=sides, start=[a, 0]) for a in (0, 1e5))
    assert far.x == pytest.approx(near.x, abs=1e-6)


def test_limits_that_say_nothing_leave_the_least_squares_fit():
    y, is_limit = np.random.default_rng(1).normal(0.5 * X, SIGMA), np.arange(40) % 4 == 0
    result = pf.fit(line, X, np.where(is_limit, 1e3, y), SIGMA, censored=-1 * is_limit)
    plain = pf.fit(line, X, y, SIGMA, mask=is_limit)
    for name in "x", "covariance", "p_value", "log_likelihood":
        assert getattr(result, name) == pytest.approx(getattr(plain, name), rel=1e-5)


def test_limits_on_both_sides_alone_are_a_probit_fit():
    is_above = np.random.default_rng(2).normal(0.5 * X - 2) > 0
    result = pf.fit(line, X, 0 * X, 1.0, censored=2 * is_above - 1)
    peer = Probit(is_above, np.column_stack([np.ones(40), X])).fit(disp=False)
    assert result.ok and result.p_value is None
    assert result.x == pytest.approx(peer.params, abs=1e-5)
    assert result.covariance == pytest.approx(peer.cov_params(), rel=1e-4)


@pytest.mark.parametrize("sigma", [1.0, None])
def test_limits_on_one_side_alone_are_flagged(sigma):
    with pytest.warns(pf.FitWarning, match="limit on the same side"):
        pf.fit(line, X, 2 + np.sin(X), sigma, censored=-1)


@pytest.mark.parametrize("sigma", [1.0, None])
def test_intervals_cover_and_p_values_hold(sigma):
    ys, sides = clipped(1.0, (1000,))
    fits = pf.fit_many(line, X, ys, sigma, censored=sides)
    interval = fits.interval("b", 0.95)
    assert fits.ok.mean() > 0.99
    assert 0.935 < np.mean((interval.low < 0.5) & (interval.high > 0.5)) < 0.98
    assert sigma is None or 0.025 < np.mean(fits.p_value < 0.05) < 0.065


def test_a_scatter_needs_more_measured_points_than_the_curve_has_parameters():
    with pytest.warns(pf.FitWarning, match="every point that was measured"):
        pf.fit(line, np.arange(10.0), [3] * 8 + [5.4, 6.1], censored=[-1] * 8 + [0, 0])


def test_errors_that_are_too_small_are_flagged():
    y, sides = clipped()
    with pytest.warns(pf.FitWarning, match="too high"):
        pf.fit(line, X, y, SIGMA / 3, censored=sides)


def test_a_simulation_censors_every_row_at_common_thresholds():
    y, sides = clipped()
    objective = pf.objectives["censored"](line, pf.Data(X, y, SIGMA, censored=sides))
    drawn = objective.draw({"a": 0.0, "b": 0.5}, np.random.default_rng(0), 4000)
    assert set(drawn["y"][drawn["censored"] != 0]) == {1, 4.5}
    below = np.mean(drawn["censored"] < 0, axis=0)
    assert below == pytest.approx(stats.norm.cdf(1, 0.5 * X, SIGMA), abs=0.03)


def test_drawn_thresholds_have_the_distribution_of_the_true_ones():
    rng = np.random.default_rng(0)
    values, thresholds = rng.normal(size=4000), rng.uniform(-1, 1, 4000)
    data = pf.Data(values, np.minimum(values, thresholds), censored=1 * (values > thresholds))
    (drawn,) = drawn_limits(data, 1.0, rng, 1)
    assert np.all(drawn >= data.y)
    assert stats.kstest(drawn, stats.uniform(-1, 2).cdf).statistic < 0.04


def test_named_thresholds_serve_the_simulation():
    floors = 0.5 * X - 0.3
    y = np.random.default_rng(0).normal(0.5 * X)
    inputs = {"censored": -1 * (y < floors), "columns": {"least": floors}}
    objective = {"name": "censored", "floor": "least"}
    result = pf.fit(line, X, np.maximum(y, floors), 1.0, **inputs, objective=objective)
    simulated = result.objective.simulate(result.values, np.random.default_rng(1))
    assert np.all(simulated.y >= floors)
    assert np.array_equal(simulated.y == floors, simulated.censored == -1)
    errors = result.resample("simulate", draws=500, seed=0).errors
    assert errors["b"] == pytest.approx(result.errors["b"], rel=0.15)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"censored": X > 5}, "which side"),
        ({"censored": 2 * (X > 9.9)}, "not -1, 0 or 1 in row 39"),
        ({"objective": "poisson"}, "does not use censored"),
        ({"objective": {"name": "censored", "scatter": False}}, "must be fitted"),
        ({"objective": {"name": "censored", "floor": "least"}}, "no column 'least'"),
        ({"objective": {"name": "censored", "floor": "a1"}, "columns": {"a1": X, "a2": X}}, "a2"),
        ({"model": "scatter*x"}, "already has a parameter"),
        ({"sigma": 1, "sigma_x": 0.1}, "cannot be combined"),
        ({"sigma": 1, "sigma_x": 0.1, "objective": "xy"}, "cannot be combined"),
        ({"censored": None, "weights": X + 1}, r"sigma=1/np.sqrt\(w\)"),
    ],
)
def test_refusals(inputs, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(**{"model": line, "x": X, "y": np.rint(X), "censored": 1 * (X > 5)} | inputs)


@pytest.mark.parametrize("nan_policy", ["raise", "omit"])
def test_limits_are_never_dropped_for_lack_of_a_sigma(nan_policy):
    y, sides, sigma = np.maximum(X / 2 + np.cos(7 * X), 1), -1 * (X < 2), np.where(X < 2, np.nan, 1)
    inputs = {"censored": sides, "nan_policy": nan_policy}
    with pytest.raises(pf.InputError, match="limit needs the noise"):
        pf.fit(line, X, y, sigma, **inputs)
    with pytest.raises(pf.InputError, match="limit needs the noise"):
        pf.fit_many(line, X, [y, y], sigma, **inputs)
    with pytest.raises(pf.InputError, match="limit needs the noise"):
        pf.fit_many(line, X, [y, y], np.ma.masked_invalid([sigma, sigma]), **inputs)
    masked = pf.fit_many(line, X, [y, y], sigma, mask=X < 2, **inputs)
    assert masked.x[0] == pytest.approx(np.polyfit(X[X >= 2], y[X >= 2], 1)[::-1])
