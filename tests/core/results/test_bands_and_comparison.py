import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import plugfit as pf

X = np.linspace(0, 1, 20)
Y = 1 + 2 * X + np.random.default_rng(0).normal(0, 0.2, 20)


@pytest.mark.parametrize("engine", ["auto", "python"])
def test_bands_of_a_line_are_the_textbook_ones(engine):
    result, new = pf.fit("a + b*x", X, Y, engine=engine), np.array([-1, 0.5, 3])
    scatter = np.sqrt(np.sum((Y - np.polyval(np.polyfit(X, Y, 1), X)) ** 2) / 18)
    leverage, t = (
        1 / 20 + (new - X.mean()) ** 2 / np.sum((X - X.mean()) ** 2),
        stats.t.ppf(0.975, 18),
    )
    for kind, variance in ("confidence", leverage), ("prediction", 1 + leverage):
        low, high = result.band(new, level=0.95, kind=kind)
        assert_allclose((high - low) / 2, t * scatter * np.sqrt(variance), rtol=1e-6)
        assert_allclose((high + low) / 2, result.predict(new))


def test_a_prediction_band_needs_sigma_where_the_errors_vary():
    result = pf.fit("a + b*x", X, Y, 0.15 + 0.1 * X)
    with pytest.raises(pf.InputError, match="needs sigma"):
        result.band([2.0], kind="prediction")
    assert result.band(2.0, kind="prediction", sigma=3).error == pytest.approx(
        np.hypot(3, result.band(2.0).error)
    )


@pytest.mark.parametrize("quantity", ["-a/b", lambda a, b: -a / b, lambda b, a: -float(a) / b])
def test_derive_propagates_the_covariance(quantity):
    result = pf.fit("a + b*x", X, Y, 0.2)
    (a, b), root = result.x, result.derive(quantity)
    slopes = np.array([-1 / b, a / b**2])
    assert (root.value, root.error) == pytest.approx(
        (-a / b, np.sqrt(slopes @ result.covariance @ slopes)), rel=1e-6
    )


@pytest.mark.parametrize("sigma", [None, 0.2])
def test_a_sum_of_undetermined_parameters_can_still_be_known(sigma):
    with pytest.warns(pf.FitWarning):
        result = pf.fit("p + q + b*x", X, Y, sigma)
    assert result.derive("p + q").error == pytest.approx(pf.fit("a + b*x", X, Y, sigma).errors["a"])
    assert result.derive("p - q").error == np.inf


def test_information_criteria():
    known, unknown = pf.fit("a + b*x", X, Y, 0.2), pf.fit("a + b*x", X, Y)
    residuals = Y - known.predict()
    assert known.aic == pytest.approx(4 - 2 * stats.norm.logpdf(residuals, 0, 0.2).sum())
    assert unknown.bic == pytest.approx(
        3 * np.log(20) - 2 * stats.norm.logpdf(residuals, 0, residuals.std()).sum()
    )


@pytest.mark.parametrize("sigma", [None, 0.2])
def test_nested_fits_are_found_and_tested(sigma):
    fits = {"line": "a + b*x", "curve": "p + q*x + r*x**2", "other": "a*exp(b*x) + c*x**3"}
    fits = {name: pf.fit(formula, X, Y, sigma) for name, formula in fits.items()}
    comparison = pf.compare(fits)
    (test,) = comparison.tests
    pull = fits["curve"].values["r"] / fits["curve"].errors["r"]
    assert (test.simpler, test.richer, test.dof) == ("line", "curve", 1)
    assert test.p_value == pytest.approx(2 * (stats.norm if sigma else stats.t(17)).sf(abs(pull)))
    assert comparison.best == min(fits, key=lambda name: fits[name].aic)
    assert "curve contains line" in str(comparison)


def test_on_a_bound_the_p_value_is_simulated_and_half_the_usual_one():
    y = Y + 1.2 * (X - 0.5) ** 2
    line, curve = (
        pf.fit("a + b*x", X, y, 0.2),
        pf.fit("a + b*x + c*x**2", X, y, 0.2, bounds={"c": (0, None)}),
    )
    (test,) = pf.compare(line, curve, draws=2000).tests
    expected = stats.chi2.sf(test.statistic, 1) / 2  # Chernoff's mixture
    assert "simulations" in test.method
    assert test.p_value == pytest.approx(expected, abs=3 * np.sqrt(expected / 2000) + 1e-3)


def test_unlike_fits_are_refused():
    counts = np.round(10 * Y)
    plain = pf.fit("a + b*x", X, counts)
    with pytest.raises(pf.InputError, match="different data"):
        pf.compare(plain, pf.fit("a + b*x", X, Y))
    with pytest.raises(pf.InputError, match="cannot be ranked"):
        pf.compare(plain, pf.fit("a + b*x", X, counts, objective="poisson"))
    with pytest.raises(pf.InputError, match="no likelihood"):
        pf.compare(plain, pf.fit("a + b*x", X, counts, objective="huber"))
