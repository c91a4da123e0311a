"""Correlated priors, priors with array arguments and penalties, against closed forms."""

import numpy as np
import pytest
from scipy import optimize, stats

import plugfit as pf

X = np.linspace(0, 1, 20)
Y = 1 + 2 * X + np.random.default_rng(0).normal(0, 0.3, 20)
MEAN, COV = np.array([1.1, 1.8]), np.array([[0.04, -0.03], [-0.03, 0.09]])
NORMAL, PRECISION = stats.multivariate_normal(MEAN, COV), np.linalg.inv(COV)
DESIGN = np.column_stack([X**0, X])


def line(x, a, b):
    return a + b * x


def of_array(x, c):
    return c[0] + c[1] * x


def quadratic_form(a, b):
    offset = np.array([a, b]) - MEAN
    return offset @ PRECISION @ offset


def posterior(y=Y, mean=MEAN, cov=COV, design=DESIGN):
    covariance = np.linalg.inv(design.T @ design / 0.09 + np.linalg.inv(cov))
    return covariance @ (design.T @ y / 0.09 + np.linalg.solve(cov, mean)), covariance


def assert_is(result, values, covariance):
    assert result.ok
    np.testing.assert_allclose(result.x, values, rtol=1e-5)
    np.testing.assert_allclose(result.covariance, covariance, rtol=1e-4, atol=1e-10)


def chi2():
    return pf.objectives["chi2"](line, pf.Data(X, Y, 0.3))


@pytest.mark.parametrize("engine", ["compiled", "python"])
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (line, {"priors": {("a", "b"): NORMAL}}),
        (line, {"priors": {"a, b": NORMAL}}),
        (of_array, {"priors": {"c": NORMAL}}),
        (of_array, {"priors": {("c[0]", "c[1]"): NORMAL}, "start": {"c": [0, 0]}}),
        (line, {"penalty": quadratic_form}),
    ],
)
def test_each_way_to_write_it_gives_the_conjugate_posterior(model, options, engine):
    result = pf.fit(model, X, Y, 0.3, engine=engine, **options)
    assert_is(result, *posterior())
    assert (result.engine, result.dof) == (engine, 18)
    assert result.chi2 == pytest.approx(np.sum((Y - DESIGN @ result.x) ** 2) / 0.09)


def test_a_function_adds_to_an_objective_on_either_side():
    for objective in chi2() + quadratic_form, quadratic_form + chi2():
        assert_is(pf.minimize(objective), *posterior())
    twice = sum([chi2(), quadratic_form, chi2() + "0*a"])
    assert_is(pf.minimize(twice), *posterior(np.tile(Y, 2), design=np.tile(DESIGN, (2, 1))))
    by_hand = np.sum((Y - line(X, 1, 2)) ** 2) / 0.09 + quadratic_form(1, 2)
    assert (chi2() + quadratic_form).terms({"a": 1.0, "b": 2.0}).sum() == pytest.approx(by_hand)


def test_long_arrays_in_any_units():
    rng, size = np.random.default_rng(0), 40
    units = 10.0 ** rng.uniform(-2, 2, size)
    design = rng.normal(size=(60, size)) / units
    smooth = np.exp(-np.abs(np.subtract.outer(*[np.arange(size)] * 2)) / 4) * np.outer(units, units)
    correlated = stats.multivariate_normal(units, smooth, allow_singular=True)
    for prior, cov in (correlated, smooth), (stats.norm(units, 2 * units), np.diag(4 * units**2)):
        y = design @ units + rng.normal(0, 0.3, 60)
        result = pf.fit(lambda x, z: design @ z, np.arange(60), y, 0.3, priors={"z": prior})
        assert result.engine == "compiled"
        assert_is(result, *posterior(y, units, cov, design))


def test_an_elements_own_prior_replaces_the_arrays():
    priors = {"c": stats.norm([1, 5], [0.2, 0.01]), "c[1]": stats.norm(2, 0.3)}
    expected = posterior(mean=[1, 2], cov=np.diag([0.04, 0.09]))
    assert_is(pf.fit(of_array, X, Y, 0.3, priors=priors), *expected)
    assert_is(
        pf.fit(line, X, Y, 0.3, priors={("a", "b"): stats.norm([1, 2], [0.2, 0.3])}), *expected
    )


def test_each_elements_support_bounds_it():
    with pytest.warns(pf.FitWarning, match=r"c\[1\]"):
        result = pf.fit(of_array, X, Y, 0.3, priors={"c": stats.uniform([0, 0], [5, 1.5])})
    assert result.values["c"] == pytest.approx([np.mean(Y - 1.5 * X), 1.5])


@pytest.mark.parametrize(
    ("options", "slope"),
    [
        ({"fixed": {"b": 2}}, lambda a: 2),
        ({"tied": {"b": "2*a"}}, lambda a: 2 * a),
        ({"constraints": ["a + b == 3"]}, lambda a: 3 - a),
    ],
)
def test_a_member_may_be_fixed_or_tied(options, slope):
    def cost(a):
        return np.sum((Y - line(X, a, slope(a))) ** 2) / 0.09 + quadratic_form(a, slope(a))

    result = pf.fit(line, X, Y, 0.3, priors={("a", "b"): NORMAL}, **options)
    best = optimize.minimize_scalar(cost).x
    assert result.values["a"] == pytest.approx(best, abs=1e-5)
    assert cost(best + result.errors["a"]) - cost(best) == pytest.approx(1, abs=1e-4)


def test_a_multivariate_t():
    prior = stats.multivariate_t(MEAN + 0.5, COV, df=3)
    result = pf.fit(line, X, Y, 0.3, priors={("a", "b"): prior})
    best = optimize.minimize(lambda v: np.sum((Y - DESIGN @ v) ** 2) / 0.18 - prior.logpdf(v), MEAN)
    assert result.engine == "compiled"
    np.testing.assert_allclose(result.x, best.x, atol=1e-4)


@pytest.mark.parametrize("options", [{"priors": {("a", "b"): NORMAL}}, {"penalty": quadratic_form}])
def test_it_holds_for_each_data_set_and_each_fit(options):
    ys = np.array([Y, Y + 0.2])
    expected = np.array([posterior(y)[0] for y in ys])
    np.testing.assert_allclose(pf.fit_many(line, X, ys, 0.3, **options).x, expected, rtol=1e-5)
    rows = pf.fit_joint(line, X, ys, 0.3, **options).values
    np.testing.assert_allclose(np.transpose([rows["a"], rows["b"]]), expected, rtol=1e-5)
    labelled = pf.fit_joint(line, {"p": pf.Data(X, Y, 0.3), "q": pf.Data(X, ys[1], 0.3)}, **options)
    np.testing.assert_allclose(labelled.x, expected.ravel(), rtol=1e-5)


@pytest.mark.parametrize("options", [{"priors": {("a", "b"): NORMAL}}, {"penalty": quadratic_form}])
def test_simulations_vary_it_with_its_correlation(options):
    samples = pf.fit(line, X, Y, 0.3, **options).resample("simulate", 4000, seed=0)
    np.testing.assert_allclose(samples.covariance, posterior()[1], rtol=0.08)


def test_intervals_cover_truths_that_are_drawn_from_the_prior():
    rng = np.random.default_rng(1)
    truths = NORMAL.rvs(4000, random_state=rng)
    ys = truths @ DESIGN.T + rng.normal(0, 0.3, (4000, 20))
    with pytest.warns(pf.FitWarning):  # a few have a high χ² by chance
        fits = pf.fit_many(line, X, np.vstack([ys, 50 * X**2]), 0.3, priors={("a", "b"): NORMAL})
    shares = np.mean(np.abs(fits.x[:-1] - truths) < fits.x_errors[:-1], axis=0)
    assert shares == pytest.approx([0.683, 0.683], abs=0.025)


def test_a_penalty_may_bring_in_a_parameter():
    result = pf.fit(line, X, Y, 0.3, penalty="(a - mu)**2 + (b - mu)**2", start={"mu": 0})
    design = np.vstack([np.c_[DESIGN, 0 * X] / 0.3, [[1, 0, -1], [0, 1, -1]]])
    covariance = np.linalg.inv(design.T @ design)
    assert_is(result, covariance @ design[:20].T @ Y / 0.3, covariance)


def test_a_penalty_may_name_a_derived_quantity():
    y = np.exp(-((X - 0.5) ** 2) / 0.02) + Y - line(X, 1, 2)
    result = pf.fit("gaussian", X, y, 0.3, penalty=lambda area, by=1e-4: ((area - 0.3) / by) ** 2)
    held = pf.fit("gaussian", X, y, 0.3, fixed={"area": 0.3})
    assert result.values == pytest.approx(held.values, rel=1e-3)


def test_a_penalty_that_has_changed_is_noticed():
    target = [2.0]
    result = pf.fit(line, X, Y, 0.3, penalty=lambda b: (b - target[0]) ** 2)
    target[0] = 5.0
    with pytest.raises(pf.InputError, match="no longer"):
        result.profile("a")


def test_the_report_names_them_and_is_saved(tmp_path):
    result = pf.fit(line, X, Y, 0.3, priors={("a", "b"): NORMAL}, penalty="a**2")
    result.save(tmp_path / "fit.json")
    assert 'priors on (a, b), and the penalty "a**2"' in str(pf.load(tmp_path / "fit.json"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {("a", "c"): NORMAL}}, "'c', which is no parameter"),
        ({"priors": {("a", "a"): NORMAL}}, "different names"),
        ({"priors": {"a": NORMAL}, "start": {"a": 1}}, "2 dimensions, but what it names has 1"),
        ({"priors": {"a": stats.norm([1, 2])}, "start": {"a": 1}}, r"shape \(2,\).*one number"),
        ({"priors": {("a", "b"): stats.norm([1, 2], [1, 0])}}, "valid parameters"),
        (
            {"priors": {("a", "b"): stats.multivariate_normal(MEAN, np.ones((2, 2)), True)}},
            "singular",
        ),
        (
            {"priors": {("a", "b"): stats.multivariate_normal(MEAN, [[1, 0.5], [0, 1]])}},
            "symmetric",
        ),
        ({"priors": {("a", "b"): NORMAL}, "fixed": {"a": 1, "b": 2}}, "is fixed"),
        ({"priors": {("a", "b"): quadratic_form}}, "penalty="),
        ({"penalty": "(a - c)**2"}, "'c', which is no parameter.*give it a start"),
        ({"penalty": 3}, "formula or a function"),
        ({"penalty": "3"}, "uses no parameter"),
        ({"penalty": lambda a: None}, "return statement"),
        ({"penalty": lambda a, b: a < b}, "constraints="),
        ({"penalty": "a**2", "objective": "huber"}, "mixture"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(line, X, Y, 0.3, **options)


def test_a_shared_parameter_is_not_counted_for_each_data_set():
    options = {"shared": ["a"], "priors": {("a", "b"): NORMAL}}
    for data in ({label: pf.Data(X, Y, 0.3) for label in "pq"},), (X, [Y, Y], 0.3):
        with pytest.raises(pf.InputError, match="both shared and unshared"):
            pf.fit_joint(line, *data, **options)


def test_a_penalty_that_calls_scipy_compiles():
    x = np.arange(4.0)
    result = pf.fit("a + 0*x", x, x, 2.0, penalty=lambda a: -2 * stats.norm.logpdf(a, 0.5, 1))
    assert result.engine == "compiled"
    assert (result.values["a"], result.errors["a"]) == pytest.approx((1, 0.5**0.5))
