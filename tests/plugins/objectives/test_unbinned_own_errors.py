"""Events that each have a density of their own, against likelihoods in closed form."""

import numpy as np
import pytest
from iminuit import cost
from scipy import optimize, special, stats

import plugfit as pf
from tests.benchmarks.densities import bell

from .test_unbinned_regions import EXTENDED, assert_same


def true_peak(x, share, mid, width):
    return share * bell(x, mid, width) + (1 - share) / 5


def blurred_peak(x, error, share, mid, width):
    return true_peak(x, share, mid, np.sqrt(width**2 + error**2))


def below(x, error, share, mid, width):
    return share * stats.norm.cdf(x, mid, np.hypot(width, error)) + (1 - share) * x / 5


def in_window(x, error, *values):
    return blurred_peak(x, error, *values) / (below(5, error, *values) - below(0, error, *values))


@pytest.fixture(scope="module", params=["columns", "sigma_x"])
def window(request):
    """A peak near the end of the support, of which each event's error cuts off another share."""
    rng = np.random.default_rng(0)
    error = rng.uniform(0.1, 0.8, 700)
    x = np.where(rng.random(700) < 0.6, rng.normal(1, np.hypot(0.4, error)), rng.uniform(0, 5, 700))
    x, error = x[x > 0], error[x > 0]
    options = {"objective": "unbinned", "support": (0, 5), "start": [0.5, 1.2, 0.5]}
    if request.param == "columns":
        return x, error, pf.fit(blurred_peak, x, columns={"error": error}, **options)
    return x, error, pf.fit(true_peak, x, sigma_x=error, **options)


def test_it_agrees_with_iminuit(window):
    x, error, result = window

    def density(both, share, mid, width):
        return in_window(*both, share, mid, width)

    assert_same(result, cost.UnbinnedNLL((x, error), density))


def test_the_curve_is_each_events_own_density_or_their_mean(window):
    x, error, result = window
    places, name = np.array([0.2, 1, 3]), next(iter(result.objective.data.columns), "sigma_x")
    assert result.predict() == pytest.approx(in_window(x, error, *result.x), rel=1e-4)
    given = result.predict({"x": places, name: 0.3})
    assert given == pytest.approx(in_window(places, 0.3, *result.x), rel=1e-4)
    mean = in_window(places[:, None], error, *result.x).mean(axis=1)
    assert result.predict(places) == pytest.approx(mean, rel=2e-3)


def test_simulated_events_and_expected_counts_follow_each_events_density(window):
    _, error, result = window

    def share_below(x):
        start, end = (below(own, error, *result.x) for own in (0, 5))
        return (below(x, error, *result.x) - start) / (end - start)

    drawn = result.objective.draw(result.values, np.random.default_rng(1), 30)["x"]
    for rows in error < 0.3, error > 0.6:
        assert stats.kstest(share_below(drawn)[:, rows].ravel(), "uniform").pvalue > 0.001
    edges = np.array([0, 0.5, 1, 2, 5])
    exact = np.diff(share_below(edges[:, None]).sum(axis=1))
    assert result.objective.expected_counts(result.values, edges) == pytest.approx(exact, rel=2e-3)


def test_an_extended_fit_agrees_with_iminuit_and_simulates_its_columns():
    rng = np.random.default_rng(2)
    error = rng.uniform(0.1, 0.3, 300)
    x = np.append(rng.normal(2.5, error[:100]), rng.uniform(0, 5, 200))

    def model(x, error, signal, background):
        return signal * bell(x, 2.5, error) + background / 5

    def intensity(both, signal, background):
        return signal + background, model(*both, signal, background)

    options = {"objective": EXTENDED, "support": (0, 5), "start": [80, 250]}
    result = pf.fit(model, x, columns={"error": error}, **options)
    assert_same(result, cost.ExtendedUnbinnedNLL((x, error), intensity))
    data = result.objective.simulate(result.values, rng)
    assert len(data) == len(data.columns["error"]) != 300
    assert np.isin(data.columns["error"], error).all()
    assert result.resample("simulate", 100, seed=1).errors == pytest.approx(result.errors, rel=0.25)
    with pytest.warns(pf.FitWarning, match="differs so much between the events"):
        pf.fit("error**2*(a*exp(-(x - 2.5)**2/0.1) + b)", x, columns={"error": error}, **options)


RATES = {
    "a flag and a number": lambda a, b: (1 + 0.3 * np.sign(a - 1)) * b,
    "a jump, which no polynomial follows": lambda a, b: np.where(a > 1, 2, 1) * b,
    "two numbers": lambda a, b: a + a * b,
}


@pytest.mark.parametrize("label", RATES)
def test_any_dependence_on_two_columns_is_normalised(label):
    rng, speed = np.random.default_rng(3), RATES[label]
    a, b = rng.uniform(0.5, 2, (2, 400))
    a = np.where(a > 1, 2.0, 0.5) if "flag" in label else a
    x = stats.truncexpon.rvs(speed(a, b), 0, 1 / speed(a, b), random_state=rng)

    def exact(rate):
        return (
            -2 * stats.truncexpon.logpdf(x, rate * speed(a, b), 0, 1 / (rate * speed(a, b))).sum()
        )

    def model(x, a, b, rate):
        return np.exp(-rate * speed(a, b) * x)

    result = pf.fit(model, x, columns={"a": a, "b": b}, objective="unbinned", support=(0, 1))
    best = optimize.minimize_scalar(exact, bounds=(0.1, 5))
    assert result.ok and result.engine == "compiled"
    assert result.x == pytest.approx(best.x, abs=1e-3) and result.cost == pytest.approx(
        best.fun, abs=0.02
    )


@pytest.mark.parametrize("onset", ["true_support", "where"])
def test_a_lifetime_with_errors_that_may_be_zero(onset):
    rng = np.random.default_rng(4)
    error = np.where(rng.random(300) < 0.2, 0, 10 ** rng.uniform(-2, 0, 300))
    x, has_error = rng.normal(rng.exponential(1.5, 300), error), error > 0

    def density(x, tau):
        heights, own = stats.expon.pdf(x, 0, tau), error[has_error]
        heights[has_error] = stats.exponnorm.pdf(x[has_error], tau / own, 0, own)
        return heights

    model, objective = "where(x > 0, exp(-x/tau), 0)", {"name": "unbinned"}
    if onset == "true_support":
        model, objective["true_support"] = "exp(-x/tau)", (0, None)
    result = pf.fit(model, x, sigma_x=error, objective=objective, support=(None, None))
    assert_same(result, cost.UnbinnedNLL(x, density))


def test_a_line_much_narrower_than_the_errors_keeps_its_profile():
    rng = np.random.default_rng(5)
    error = rng.uniform(0.2, 0.4, 30)
    x = rng.normal(5, error)
    model = "exp(-0.5*((x - mid)/0.003)**2)"
    result = pf.fit(model, x, sigma_x=error, support=(None, None), start={"mid": 5.1})
    weights = 1 / (error**2 + 0.003**2)
    ends = (
        np.average(x, weights=weights)
        + np.array([-1, 1]) * special.ndtri(0.995) / weights.sum() ** 0.5
    )
    assert [*result.profile("mid", 0.99)] == pytest.approx(ends, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "inputs", "message"),
    [
        ("x**a", {"sigma_x": 0.3}, "true_support"),
        ("1 + a*c*x", {"sigma_x": 0.3, "columns": {"c": np.arange(3.0)}}, "without columns"),
        ("x**a", {"objective": {"name": "unbinned", "true_support": (0, 1)}}, "needs sigma_x"),
    ],
)
def test_refusals(model, inputs, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(model, [0.2, 0.5, 0.9], support=(0, 1), start={"a": 0.5}, **inputs)
