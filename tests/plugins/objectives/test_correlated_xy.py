"""A covariance of y with errors in x, against SciPy's least squares over the true x as well."""

import numpy as np
import pytest
from scipy import optimize

import plugfit as pf

TRUE_X, SIGMA_X = np.linspace(0, 5, 24), 0.1
COVARIANCE = 0.04 * (0.7 ** np.abs(np.subtract.outer(np.arange(24), np.arange(24))) + 0.5)


def line(x, a, b):
    return a + b * x


def decay(x, a, b):
    return a * np.exp(-x / b)


def measured(model, sigma_x=SIGMA_X, size=()):
    rng = np.random.default_rng(0)
    noise = rng.multivariate_normal(0 * TRUE_X, COVARIANCE, size)
    return TRUE_X + rng.normal(0, sigma_x, noise.shape), model(TRUE_X, 5, 2) + noise


def by_scipy(model, x, y, covariance=COVARIANCE):
    whitener = np.linalg.inv(np.linalg.cholesky(covariance))

    def residuals(v):
        return np.r_[whitener @ (y - model(x + SIGMA_X * v[2:], *v[:2])), v[2:]]

    found = optimize.least_squares(residuals, np.r_[5, 2, 0 * x], "3-point", ftol=1e-14, xtol=1e-14)
    errors = np.sqrt(np.linalg.inv(found.jac.T @ found.jac).diagonal()[:2])
    return found.x[:2], errors, 2 * found.cost, x + SIGMA_X * found.x[2:]


def fitted(model, x, y, covariance=COVARIANCE, **options):
    return pf.fit(model, x, y, covariance=covariance, sigma_x=SIGMA_X, start=[4, 1], **options)


@pytest.mark.parametrize(("engine", "tolerance"), [("compiled", 1e-4), ("python", 0.03)])
@pytest.mark.parametrize("model", [line, decay])
def test_it_is_the_joint_least_squares(model, engine, tolerance):
    x, y = measured(model)
    result = fitted(model, x, y, engine=engine, objective={"name": "xy", "plain": True})
    values, errors, chi2, true_x = by_scipy(model, x, y)
    assert result.ok and result.dof == 22
    np.testing.assert_allclose(result.x, values, rtol=1e-4)
    np.testing.assert_allclose(list(result.errors.values()), errors, rtol=tolerance)
    np.testing.assert_allclose(result.details["true_x"], true_x, atol=1e-4)
    assert result.chi2 == pytest.approx(chi2)


def test_a_repeated_fit_takes_the_new_covariance_and_a_mask_cuts_it():
    x, y = measured(line)
    for factor in 1, 2, 3:
        result = fitted(line, x, y, factor * COVARIANCE)
        assert result.engine == "compiled"
        assert result.chi2 == pytest.approx(by_scipy(line, x, y, factor * COVARIANCE)[2])
    masked = fitted(line, x, y, mask=np.arange(24) < 3)
    assert masked.chi2 == pytest.approx(by_scipy(line, x[3:], y[3:], COVARIANCE[3:, 3:])[2])


def test_a_diagonal_covariance_is_sigma():
    x, y = measured(line)
    full, usual = fitted(line, x, y, 0.09 * np.eye(24)), pf.fit(line, x, y, 0.3, sigma_x=SIGMA_X)
    np.testing.assert_allclose(full.covariance, usual.covariance, rtol=1e-4)
    assert full.log_likelihood == pytest.approx(usual.log_likelihood)


@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
def test_intervals_cover():
    x, y = measured(line, 0.3, 1000)
    fits = pf.fit_many(line, x, y, covariance=COVARIANCE, sigma_x=0.3, start=[4, 1])
    shares = np.mean(np.abs(fits.x - [5, 2]) < fits.x_errors, axis=0)
    assert shares == pytest.approx([0.683, 0.683], abs=0.04)


@pytest.mark.parametrize("resampler", ["simulate", "bootstrap"])
def test_resamples_scatter_as_the_errors_say(resampler):
    x, y = measured(line)
    result = fitted(line, x, y)
    values, errors, chi2, _ = by_scipy(line, x, y)
    scale = np.sqrt(chi2 / 22) if resampler == "bootstrap" else 1  # which has only the residuals
    samples = result.resample(resampler, 400, seed=0)
    np.testing.assert_allclose(list(samples.errors.values()), scale * errors, rtol=0.12)
    assert np.all(np.abs(samples.vectors.mean(axis=0) - values) < 0.2 * errors)


def test_a_bend_that_biases_the_fit_is_flagged():
    def peak(x, a, b):
        return a * np.exp(-((x - b) ** 2) * 2)

    rng, true_x = np.random.default_rng(0), np.linspace(0, 4, 120)
    x, y = rng.normal(true_x, SIGMA_X), rng.normal(peak(true_x, 5, 2), 0.1) + 0.05
    with pytest.warns(pf.FitWarning, match="bends too much"):
        options = {"start": [5, 2], "engine": "python", "optimizer": "lm"}
        pf.fit(peak, x, y, covariance=0.01 * (np.eye(120) + 1), sigma_x=SIGMA_X, **options)


def test_rho_is_refused():
    with pytest.raises(pf.InputError, match="rho"):
        fitted(line, *measured(line), rho=0.5)
