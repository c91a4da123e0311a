"""Errors in x: no bias on curves, intervals that cover, and models whose domain ends."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import plugfit as pf

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")


@pytest.fixture(params=["auto", "python"])
def engine(request):
    return request.param


def line(x, a, b):
    return a + b * x


def peak(x, a, b, c):
    return a * np.exp(-0.5 * ((x - b) / c) ** 2)


def sigmoid(x, a, b, c):
    return a / (1 + np.exp(-(x - b) / c))


def decay(x, a, b, c):
    return a * np.exp(-(x + 3) / b) + c


def root(x, a, b):
    return a + b * np.sqrt(x)


TRUTHS = {line: (1, 0.8), peak: (5, 0, 1), sigmoid: (5, 0, 0.6), decay: (5, 1.5, 1)}


def measured(model, count, sigma, sigma_x, runs, rho=0.0):
    true_x = np.linspace(-3, 3, count)
    across, up = np.random.default_rng(0).standard_normal((2, runs, count))
    noise = sigma * (rho * across + math.sqrt(1 - rho**2) * up)
    return true_x + sigma_x * across, model(true_x, *TRUTHS[model]) + noise


def fitted(model, count, sigma, sigma_x, runs, rho=0.0, **options):
    """The fits of simulated data sets, and the pulls of their parameters."""
    xs, ys = measured(model, count, sigma, sigma_x, runs, rho)
    errors = {"sigma": sigma, "sigma_x": sigma_x, "rho": rho}
    fits = pf.fit_many(model, xs, ys, start=TRUTHS[model], **errors, **options)
    return fits, (fits.x - TRUTHS[model]) / np.column_stack(list(fits.errors.values()))


def missed(fits, pulls):
    """The share of fits that are ok and miss with a 95% interval, for the worst parameter."""
    return np.mean(fits.ok[:, None] & (np.abs(pulls) > 1.96), axis=0).max()


@pytest.mark.parametrize(
    ("model", "count", "sigma", "sigma_x", "rho"),
    [
        (peak, 300, 0.2, 0.17, 0.0),
        (peak, 300, 0.2, 0.12, -0.6),
        (sigmoid, 400, 0.2, 0.35, 0.0),
        (decay, 1000, 0.3, 0.3, -0.5),
        (line, 200, 1.5, 1.2, 0.0),
        (line, 200, 1.5, 1.2, -0.6),
    ],
)
@pytest.mark.thorough
def test_intervals_cover_where_orthogonal_distances_fail(model, count, sigma, sigma_x, rho):
    case = model, count, sigma, sigma_x, 1000, rho
    fits, pulls = fitted(*case)
    assert fits.ok.mean() > 0.98
    assert missed(fits, pulls) < 0.08
    assert pulls.std(axis=0).min() > 0.8
    _, pulls = fitted(*case, objective={"name": "xy", "plain": True})
    assert np.mean(np.abs(pulls) > 1.96, axis=0).max() > 0.08


@pytest.mark.parametrize(("model", "sigma_x"), [(peak, 0.6), (sigmoid, 1.2)])
def test_a_bend_beyond_correction_is_flagged(model, sigma_x):
    (x,), (y,) = measured(model, 2000, 0.05, sigma_x, 1)
    result = pf.fit(model, x, y, 0.05, sigma_x=sigma_x, start=TRUTHS[model])
    assert any("bends too much" in flag for flag in result.flags)


def test_a_wave_that_errors_in_x_wash_out_is_flagged():
    rng, true_x = np.random.default_rng(0), np.linspace(0, 6, 15)
    xs, ys = rng.normal(true_x, 0.9, (40, 15)), rng.normal(2 * np.sin(3 * true_x), 0.2, (40, 15))
    fits = pf.fit_many("a*sin(b*x)", xs, ys, sigma=0.2, sigma_x=0.9, start=[2, 3])
    assert fits.ok.mean() < 0.1


def test_a_blurred_slope_has_fullers_error(engine):
    """Measurement Error Models, section 1.3, for a known ratio of the two error variances."""
    count, sigma, sigma_x = 20_000, 1.5, 1.2
    (x,), (y,) = measured(line, count, sigma, sigma_x, 1)
    result = pf.fit(line, x, y, sigma, sigma_x=sigma_x, engine=engine)
    spread, vertical = 3.0, sigma**2 + (0.8 * sigma_x) ** 2
    error = math.sqrt((spread * vertical + (sigma * sigma_x) ** 2) / count) / spread
    assert result.errors["b"] == pytest.approx(error, rel=0.03)
    low, high = result.profile("b")
    assert (high - low) / 2 == pytest.approx(error, rel=0.03)


def test_every_route_gives_the_corrected_answer():
    (x,), (y,) = measured(peak, 300, 0.2, 0.17, 1)
    errors, start = {"sigma": 0.2, "sigma_x": 0.17}, {"a": 4, "b": 0.2, "c": 1.2}
    alone = pf.fit(peak, x, y, **errors, start=start)
    halves = {f"from{i}": pf.Data(x[i::2], y[i::2], **errors) for i in (0, 1)}
    others = [
        pf.fit(peak, x, y, **errors, start=start, engine="python"),
        pf.fit_joint(peak, halves, shared=list(start), start=start),
    ]
    for other in others:
        assert_allclose(other.x, alone.x, atol=1e-4)
        assert_allclose(other.covariance.diagonal(), alone.covariance.diagonal(), rtol=1e-3)
    # The only fit of its batch that needs the correction.
    sigma_x = np.where(np.arange(50) == 17, 0.17, 1e-4)[:, None] * np.ones(300)
    ys = np.where(sigma_x > 0.1, y, peak(x, 5, 0, 1) + 0.2 * np.sin(np.arange(300) ** 2) * 1.4)
    fits = pf.fit_many(peak, x, ys, sigma=0.2, sigma_x=sigma_x, start=start)
    assert_allclose(fits.x[17], alone.x, atol=1e-4)
    assert fits.errors["a"][17] == pytest.approx(alone.errors["a"], rel=1e-3)


def test_the_correction_does_not_depend_on_units_or_offsets(engine):
    (x,), (y,) = measured(peak, 200, 0.2, 0.17, 1)
    near = pf.fit(peak, x, y, 0.2, sigma_x=0.17, start=[5, 0.1, 1], engine=engine)
    units, origin = np.array([1e-12, 60, 60]), np.array([0, 1.8e9, 0])
    start = near.x * 1.02 * units + origin
    far = pf.fit(
        peak, 60 * x + 1.8e9, y * 1e-12, 2e-13, sigma_x=60 * 0.17, start=start, engine=engine
    )
    assert far.ok
    assert_allclose((far.x - origin) / units, near.x, atol=2e-4)
    assert_allclose(far.covariance.diagonal() / units**2, near.covariance.diagonal(), rtol=0.01)


def test_outliers_on_a_peak_with_errors_in_x():
    (x,), (y,) = measured(peak, 3000, 0.2, 0.12, 1)
    y[::10] += np.random.default_rng(1).normal(0, 3, 300)
    start = {"a": 5, "b": 0, "c": 1}
    result = pf.fit(peak, x, y, 0.2, sigma_x=0.12, start=start, objective="mixture")
    for name, truth in start.items():
        assert result.values[name] == pytest.approx(truth, abs=3 * result.errors[name])


DOSES = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.5, 2])
SCATTER = 0.05 * np.array([1.2, -0.4, 0.9, -1.5, 0.3, 1.1, -0.8, 0.2, -1.0, 1.4, -0.5])


def hill(x, a, b, c):
    return a + 2 / (1 + (x / b) ** c)


def power(x, a, b):
    return a * x**b


def logarithm(x, a, b):
    return a + b * np.log(x)


def threshold(x, a, b):
    return a * np.sqrt(x - b)


def mirrored(x, a, b):
    return a + b * np.sqrt(-x)


def by_rows(x, a, b):
    return np.array([a + b * math.sqrt(one) for one in x])


def nearest_within_domain(model, x, y, sigma_x, start, edge, side):
    """Least squares over the parameters and every true x, written as edge + side·u²."""

    def residuals(vector):
        values, true_x = vector[: len(start)], vector[len(start) :]
        true_x = edge(values) + side * true_x**2
        return np.concatenate([(y - model(true_x, *values)) / 0.05, (x - true_x) / sigma_x])

    first = np.concatenate([start, np.sqrt(np.abs(x - edge(start)) + 0.1 * sigma_x)])
    lower = np.repeat([-np.inf, 0], [len(start), len(x)])
    return optimize.least_squares(residuals, first, bounds=(lower, np.inf), xtol=1e-14, ftol=1e-14)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("model", "truth", "true_x", "shift"),
    [
        (hill, (10, 0.5, 2.5), DOSES, 0),
        (hill, (10, 0.5, 0.7), DOSES, 0),
        (root, (1, 2), DOSES, 0),
        (by_rows, (1, 2), DOSES, 0),
        (mirrored, (1, 2), -DOSES, 0),
        (power, (2, 1.5), DOSES, -0.005),
        (logarithm, (1, 0.5), DOSES + 0.004, -0.006),
        (threshold, (2, 1), DOSES + 1, 0),
    ],
)
def test_the_true_x_stays_in_the_domain(engine, model, truth, true_x, shift, sign):
    x, y = true_x + shift, model(true_x, *truth) + sign * SCATTER
    options = {"objective": {"name": "xy", "plain": True}, "engine": engine}
    result = pf.fit(model, x, y, 0.05, sigma_x=0.01, start=np.multiply(truth, 0.97), **options)
    edge = (lambda values: values[1]) if model is threshold else (lambda values: 0.0)
    peer = nearest_within_domain(model, x, y, 0.01, truth, edge, -1 if model is mirrored else 1)
    assert result.ok
    assert result.chi2 == pytest.approx(2 * peer.cost, abs=2e-3)
    assert np.all(
        np.abs(result.x - peer.x[: len(truth)]) < 0.02 * result.covariance.diagonal() ** 0.5
    )
    assert np.isfinite(model(result.details["true_x"], *result.x)).all()


@pytest.mark.parametrize("sigma_x", [1e-9, np.where(DOSES > 0, 1e-9, 0)])
def test_an_infinite_slope_does_not_cost_a_precise_point_its_weight(engine, sigma_x):
    y = root(DOSES, 1, 2) - SCATTER
    result = pf.fit(root, DOSES, y, 0.05, sigma_x=sigma_x, engine=engine)
    line_in_root = np.polyfit(np.sqrt(DOSES), y, 1, w=np.full(11, 20), cov="unscaled")
    assert_allclose(result.x[::-1], line_in_root[0], rtol=1e-5)
    assert_allclose(result.covariance[::-1, ::-1], line_in_root[1], rtol=1e-3)


def test_a_batch_with_x_measured_outside_the_domain():
    rng = np.random.default_rng(0)
    xs, ys = rng.normal(DOSES, 0.01, (40, 11)), rng.normal(root(DOSES, 1, 2), 0.05, (40, 11))
    fits = pf.fit_many(root, xs, ys, sigma=0.05, sigma_x=0.01, start=[1, 2])
    assert fits.ok.all()
    row = xs[:, 0].argmin()
    assert_allclose(fits.x[row], pf.fit(root, xs[row], ys[row], 0.05, sigma_x=0.01).x, rtol=1e-4)


def test_a_batch_whose_edge_is_fitted():
    ys = threshold(DOSES + 1, 2, 1) + np.outer([1, -1], SCATTER)
    options = {"sigma": 0.05, "sigma_x": 0.01, "start": [2, 0.97]}
    fits = pf.fit_many(threshold, DOSES + 1, ys, **options)
    assert fits.ok.all()
    assert_allclose(fits.x[1], pf.fit(threshold, DOSES + 1, ys[1], **options).x, rtol=1e-5)


def test_outliers_with_a_zero_dose(engine):
    x = np.linspace(0, 2, 40)
    y = np.random.default_rng(0).normal(root(x, 1, 2), 0.05)
    y[[7, 20, 30]] += [1, -2, 1.5]
    result = pf.fit(root, x, y, 0.05, sigma_x=0.01, objective="mixture", engine=engine)
    assert result.ok
    assert result.values["b"] == pytest.approx(2, abs=3 * result.errors["b"])


def test_the_true_x_are_not_sought_for_a_hopeless_curve():
    """Seeking them takes five times the calls for each evaluation of the cost."""
    calls = []

    def counted(x, a, b, c):
        calls.append(1)
        return peak(x, a, b, c)

    x = np.linspace(-3, 3, 60)
    result = pf.fit(counted, x, np.sin(3 * x), 1e-4, sigma_x=1e-5, start=[1, 0, 1], engine="python")
    assert not result.ok
    assert len(calls) < 5 * result.evaluations
