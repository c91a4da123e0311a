"""Points that are left out leave the cost, and nothing else."""

import attrs
import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special, stats
from scipy.integrate import odeint

import plugfit as pf

X = np.linspace(0, 10, 40)
Y = 5 * np.exp(-X / 3) + np.random.default_rng(0).normal(0, 0.05, 40)
START = {"a": 4, "tau": 2}


def decay(x, a, tau):
    return a * np.exp(-x / tau)


def since_first(x, a, tau):
    return decay(x - x[0], a, tau)


def reference(keep):
    return optimize.curve_fit(decay, X[keep], Y[keep], [4, 2], xtol=1e-13, ftol=1e-13)[0]


def test_masked_bins_of_a_convolution():
    bins, kernel = np.arange(100.0), stats.norm.pdf(np.arange(-20, 21), 0, 4)

    def blurred(x, area=900.0, mu=49.0, width=2.0, base=4.0):
        return np.convolve(area * stats.norm.pdf(x, mu, width), kernel, "same") + base

    y, hidden = np.random.default_rng(0).poisson(blurred(bins, 1000, 50, 3, 5)), abs(bins - 54) < 2
    peer = optimize.minimize(
        lambda p: -stats.poisson.logpmf(y, blurred(bins, *p))[~hidden].sum(),
        [1000, 50, 3, 5],
        method="Nelder-Mead",
        tol=1e-9,
    )
    result = pf.fit(blurred, bins, y, mask=hidden, objective="poisson")
    assert result.x == approx(peer.x, rel=1e-4)
    assert result.predict() == approx(blurred(bins, *result.x))
    for method in "bootstrap", "simulate":
        assert result.resample(method, 60, seed=1).errors == approx(result.errors, rel=0.35)
    assert result.plot().axes


@pytest.mark.parametrize(
    ("ranges", "keep"),
    [
        ([(2, 5), (7, None)], ((X >= 2) & (X <= 5)) | (X >= 7)),
        ((X[3], X[30]), (X >= X[3]) & (X <= X[30])),
    ],
)
def test_ranges_keep_their_ends_and_the_model_its_x(fit, ranges, keep):
    result = fit(since_first, X, Y, 0.05, ranges=ranges, start=START)
    assert result.x == approx(reference(keep), rel=1e-6) and result.dof == keep.sum() - 2
    fits = pf.fit_many(since_first, X, [Y, Y], 0.05, ranges=ranges, start=START)
    each = pf.fit_many(since_first, [X, X], [Y, Y], 0.05, ranges=ranges, start=START)
    assert [*fits.x[1], *each.x[1]] == approx([*result.x] * 2, rel=1e-6)


@pytest.mark.parametrize("objective", ["chi2", "huber", "scatter"])
def test_what_is_masked_may_be_anything(fit, objective):
    """The model is infinite there, y is NaN and σ is 0."""
    y, sigma = 2 / np.where(X, X, np.nan) + (Y - decay(X, 5, 3)), np.where(X, 0.03, 0)
    options = {"objective": objective, "start": {"a": 1}}
    if objective == "chi2":
        sigma = 2 * sigma
    cut = fit("a/x", X[1:], y[1:], sigma[1:], **options)
    result = fit("a/x", X, y, sigma, mask=X == 0, **options)
    fits = pf.fit_many("a/x", X, [y, y], sigma, mask=X == 0, **options)
    assert [*result.x, *fits.x[0]] == approx([*cut.x] * 2, rel=1e-4)
    assert result.errors == approx(cut.errors, rel=1e-3)


def test_values_for_each_point_line_up_with_the_users_y():
    result = pf.fit(decay, X, Y, np.linspace(0.05, 0.06, 40), mask=X < 1, objective="huber")
    assert np.array_equal(np.isnan(result.details["weights"]), X < 1)
    assert np.array_equal(np.isnan(result.band(kind="prediction").error), X < 1)
    assert np.isfinite(result.band().error).all() and "Omitted 4 rows" in str(result)


def test_masked_bins_with_edges(fit):
    edges = np.linspace(0, 8, 21)
    counts = np.histogram(np.random.default_rng(1).exponential(2, 2000), edges)[0]
    result = fit("n/tau*exp(-x/tau)", edges, counts, ranges=(0.8, 8), objective="poisson")
    n, tau = result.x
    assert result.predict() == approx(-n * np.diff(np.exp(-edges / tau)), rel=1e-6)
    assert result.predict()[2:].sum() == approx(counts[2:].sum(), rel=1e-5)
    assert result.dof == 16


def test_a_covariance_loses_the_masked_rows(fit):
    covariance, keep = 0.05**2 * 0.3 ** np.abs(np.subtract.outer(*[np.arange(40)] * 2)), X > 1
    own = covariance[np.ix_(keep, keep)]
    expected = optimize.curve_fit(decay, X[keep], Y[keep], [4, 2], own)[0]
    result = fit(since_first, X, Y, covariance=covariance, mask=~keep, start=START)
    assert result.x == approx(expected, rel=1e-5)


def test_errors_in_x_with_a_mask(fit):
    options, keep = {"sigma_x": 0.02, "start": START}, X > 1
    cut, result = (
        fit(decay, X[keep], Y[keep], 0.05, **options),
        fit(decay, X, Y, 0.05, mask=~keep, **options),
    )
    assert result.x == approx(cut.x, rel=1e-6) and result.errors == approx(cut.errors, rel=1e-4)
    draws = [one.resample("simulate", 20, seed=1).vectors for one in (cut, result)]
    assert draws[1] == approx(draws[0], rel=1e-4)


@pytest.mark.parametrize("transposed", [False, True])
def test_several_quantities_take_gaps_and_a_sigma_each(transposed):
    def chain(t, k1=1.0, k2=0.2):
        u = odeint(lambda u, _: [-k1 * u[0], k1 * u[0] - k2 * u[1], k2 * u[1]], [1, 0, 0], t)
        return u.T if transposed else u

    t, sigma = np.linspace(0, 10, 21), np.array([0.01, 0.02, 0.04])
    spread = sigma[:, None] if transposed else sigma
    y = np.random.default_rng(0).normal(chain(t, 0.8, 0.3), spread)
    y[0, 1] = y[2, 2] = np.nan
    peer = optimize.least_squares(
        lambda p: np.nan_to_num((y - chain(t, *p)) / spread).ravel(), [1, 0.2]
    )
    result = pf.fit(chain, t, y, sigma, nan_policy="omit")
    assert result.ok and result.dof == 59 and result.x == approx(peer.x, rel=1e-4)
    assert result.predict().shape == y.shape and result.plot().axes
    assert pf.fit(chain, t, np.nan_to_num(y), sigma, mask=np.isnan(y), ranges=(0, 5)).dof == 29


@pytest.mark.parametrize("route", ["alone", "shared x", "own x"])
def test_a_missing_x_needs_a_pointwise_model(route):
    x, options = np.where(np.arange(40) == 7, np.nan, X), {"nan_policy": "omit", "start": START}

    def fitted(model):
        if route == "alone":
            return pf.fit(model, x, Y, 0.05, **options).x
        return pf.fit_many(model, x if route == "shared x" else [X, x], [Y, Y], 0.05, **options).x[
            1
        ]

    assert fitted(decay) == approx(reference(np.isfinite(x)), rel=1e-6)
    for model in since_first, lambda x, a, tau: np.convolve(decay(x, a, tau), [0.5, 0.5], "same"):
        with pytest.raises(pf.InputError, match="Some x are missing"):
            fitted(model)


def test_an_objective_that_calls_its_model_itself_is_refused_unless_that_is_pointwise():
    @attrs.frozen
    class Bare:
        model: object
        data: pf.Data
        kind = "residuals"
        parameters = ("a", "tau")

        def terms(self, values):
            return (self.data.y - self.model(self.data.x, **values)) / 0.05

    options = {"objective": Bare, "mask": X < 1, "start": START}
    assert pf.fit(decay, X, Y, **options).x == approx(reference(X >= 1), rel=1e-6)
    with pytest.raises(pf.InputError, match="DataObjective"):
        pf.fit(since_first, X, Y, **options)


def test_a_column_stays_a_column_only_for_a_model_that_needs_it(fit):
    column, y = X[:, None], 2 * X + Y - decay(X, 5, 3)
    slope = X @ y / (X @ X)
    for model in (lambda x, b: (x * b).sum(axis=-1)), (lambda x, b: x @ b):
        assert fit(model, column, y, start={"b": [1.0]}).x == approx([slope])
        assert pf.fit_many(model, column, [y, y], start={"b": [1.0]}).x[1] == approx([slope])
    assert fit(lambda x, b: b * x + special.expit(X) * 0, column, y).x == approx([slope])


def test_a_config_takes_a_mask_column_and_ranges(tmp_path):
    table = np.column_stack([X, Y, X < 1])
    np.savetxt(tmp_path / "run.csv", table, delimiter=",", header="x,y,bad", comments="")
    data = {"file": str(tmp_path / "run.csv"), "mask": "bad", "ranges": [[0, 8]]}
    result = pf.run({"model": "a*exp(-x/tau)", "data": data})
    assert result.x == approx(reference((X >= 1) & (X <= 8)), rel=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask": [3, 4]}, "true or false"),
        ({"mask": [True, False]}, "mask has length 2"),
        ({"mask": X > -1}, "No rows are left"),
        ({"ranges": [(5, 2)]}, "low ≤ high"),
        ({"ranges": []}, "low ≤ high"),
        ({"ranges": [(20, 30)]}, "No rows are left"),
        ({"x": (X, X), "ranges": (0, 1)}, "one real predictor"),
        ({"x": (X, X), "y": None, "ranges": (0, 1)}, "support="),
        ({"y": np.ones((40, 40)), "sigma": 1 + X}, r"sigma\[:, None\] or sigma\[None, :\]"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(pf.InputError, match=message):
        pf.Data(**{"x": X, "y": Y} | options)


@pytest.mark.parametrize("name", ["sigma", "mask"])
def test_as_many_fits_as_points_need_the_axis_spelled(name):
    ys = np.random.default_rng(1).normal(decay(X, 5, 3), 0.05, (40, 40))
    column = np.linspace(0.05, 0.06, 40) if name == "sigma" else X > 9.9
    with pytest.raises(
        pf.InputError, match=rf"{name}\[:, None\] for each fit, or {name}\[None, :\]"
    ):
        pf.fit_many(decay, X, ys, **{name: column})
    by_point = pf.fit_many(decay, X, ys, start=START, **{name: column[None, :]})
    assert by_point.x[3] == approx(pf.fit(decay, X, ys[3], start=START, **{name: column}).x)


def test_a_masked_fit_is_compared_with_one_of_the_same_points():
    keep = X >= 1
    cut, masked = {"x": X[keep], "y": Y[keep]}, {"x": X, "y": Y, "mask": ~keep}
    for one, other in (cut, masked), (masked, cut):
        small, large = pf.fit("a*exp(-x/tau)", **one), pf.fit("a*exp(-x/tau) + c", **other)
        ratio = (small.chi2 / large.chi2 - 1) * 33
        assert pf.compare(small, large).tests[0].p_value == approx(stats.f.sf(ratio, 1, 33))


def test_a_batch_takes_anything_under_its_mask():
    counts = np.random.default_rng(0).poisson(decay(X, 50, 3), (3, 40)) * 1.0
    mask = (np.arange(40) == 4) | (np.arange(40) == [[7], [8], [9]])
    counts[mask], x = -1.5, np.where(mask.all(axis=0), np.nan, X)
    fits = pf.fit_many(decay, x, counts, mask=mask, objective="poisson", start=START)
    alone = pf.fit(decay, x, counts[1], mask=mask[1], objective="poisson", start=START)
    assert fits.x[1] == approx(alone.x, rel=1e-5)


@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
def test_gaps_hide_no_pattern_from_a_batch():
    rng = np.random.default_rng(0)
    ys, mask = rng.normal(np.sin(4 * X + 1), 0.1, (6, 40)), rng.random((6, 40)) < 0.2
    fits = pf.fit_many("a*sin(w*x + p)", X * 1e-6, ys, mask=mask)
    assert [one.cost for one in fits] == approx(fits.cost)
