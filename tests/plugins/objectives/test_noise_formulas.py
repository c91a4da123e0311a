"""A sigma that is a formula, against SciPy on the likelihood written out by hand."""

import numpy as np
import pandas
import pytest
from scipy import optimize, stats

import plugfit as pf
from plugfit_plugins.cli import main
from plugfit_plugins.formulas.noise import is_noise_formula

X = np.linspace(0, 8, 60)
COMBINED, START = "cv*model + floor", {"a": 90, "b": 0.4}


def decay(x, a, b):
    return a * np.exp(-b * x)


CURVE = decay(X, 100, 0.45)


def noisy(sigma, seed=3, fits=()):
    return np.random.default_rng(seed).normal(CURVE, sigma, (*fits, len(X)))


Y = noisy(0.08 * CURVE + 1)


def by_scipy(noise, start, y=Y):
    def cost(p):
        curve = decay(X, *p[:2])
        return np.nan_to_num(-stats.norm.logpdf(y, curve, noise(curve, *p[2:])).sum(), nan=1e9)

    options = {"xatol": 1e-7, "fatol": 1e-10, "maxfev": 5000}
    return optimize.minimize(cost, [100, 0.45, *start], method="Nelder-Mead", options=options)


@pytest.mark.parametrize(
    ("sigma", "noise", "start"),
    [
        (COMBINED, lambda f, cv, floor: cv * f + floor, [0.1, 1]),
        ("s*model**p", lambda f, s, p: s * f**p, [0.4, 0.7]),
        ("c + d*x", lambda f, c, d: c + d * X, [7, -0.7]),
        (lambda model, u, v: np.hypot(u * model, v), lambda f, u, v: np.hypot(u * f, v), [0.1, 1]),
        ("sqrt(model)", np.sqrt, []),
    ],
)
def test_the_maximum_is_scipys(sigma, noise, start):
    result, expected = pf.fit(decay, X, Y, sigma), by_scipy(noise, start)
    assert result.ok and result.engine == "compiled"
    np.testing.assert_allclose(result.x, expected.x, rtol=1e-4)
    assert result.aic == pytest.approx(2 * len(expected.x) + 2 * expected.fun)


def test_one_constant_sigma_gives_the_errors_of_least_squares():
    x, y = X[::10], 3 + 2 * X[::10] + np.random.default_rng(0).normal(size=6)
    expected, result = stats.linregress(x, y), pf.fit("a + b*x", x, y, "s + 0*model")
    reach = stats.t.ppf(0.975, 4) * expected.stderr
    assert result.interval("b", 0.95).high == pytest.approx(expected.slope + reach, rel=1e-5)


@pytest.mark.parametrize("sigma", [COMBINED, "s*model**p", "s*exp(k*x)", "s*(1 + k*model)"])
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_units_do_not_matter(sigma, unit):
    plain = pf.fit(decay, X, Y, sigma, start=START)
    scaled = pf.fit(decay, X * unit, Y * unit, sigma, start={"a": 90 * unit, "b": 0.4 / unit})
    assert scaled.ok
    np.testing.assert_allclose(
        np.array([*scaled.interval("b")]) * unit, [*plain.interval("b")], 1e-5
    )


@pytest.mark.parametrize("seed", range(4))
def test_an_offset_does_not_matter_with_the_floor_on_its_bound_or_not(seed):
    y = np.random.default_rng(seed).normal(60 - 6 * X, 0.05 * (60 - 6 * X))
    plain, moved = (pf.fit("a + b*x", X + origin, y, COMBINED) for origin in (0, 1.7e9))
    assert moved.ok
    assert moved.values["b"] == pytest.approx(plain.values["b"], abs=0.02 * plain.errors["b"])
    assert moved.errors["b"] == pytest.approx(plain.errors["b"], rel=0.01)


@pytest.mark.parametrize("sigma", [COMBINED, "hypot(cv*model, floor)"])
def test_a_floor_that_wants_to_be_negative_ends_at_zero_with_an_error(sigma):
    y = noisy(0.1 * CURVE - 0.06, seed=1)
    result, without = pf.fit(decay, X, y, sigma), by_scipy(lambda f, cv: cv * f, [0.1], y)
    assert result.ok and result.values["floor"] == 0 and 0 < result.errors["floor"] < 1
    np.testing.assert_allclose(result.x[:3], without.x, rtol=1e-4)
    assert "floor is 0" in " ".join(result.notes)


def test_a_formula_that_the_data_contradict_is_flagged():
    with pytest.warns(pf.FitWarning, match="floor is at its lower bound"):
        pf.fit(decay, X, noisy(0.002 * CURVE**2), COMBINED, start=START)


def test_too_few_points_for_two_noise_parameters_are_flagged():
    with pytest.warns(pf.FitWarning, match="too few points"):
        pf.fit(decay, X[::10], Y[::10], COMBINED, start=START)


def test_a_likelihood_without_a_maximum_is_flagged_with_its_cause():
    y = np.random.default_rng(0).normal(2 * X, 0.1 * X)
    with pytest.warns(pf.FitWarning):
        result = pf.fit("a*x", X, y, COMBINED)
    assert "has gone to 0 at a point" in " ".join(result.flags)
    assert pf.fit("a*x", X, y, COMBINED, ranges=(0.1, None)).ok


def test_a_line_that_least_squares_takes_below_zero_still_starts():
    x = np.geomspace(0.01, 100, 25)
    ys = np.random.default_rng(2).normal(0.01 + 2 * x, 0.05 * (0.01 + 2 * x), (6, 25))
    assert any(np.polyval(np.polyfit(x, y, 1), x[0]) < 0 for y in ys)
    fits = pf.fit_many("a + b*x", x, ys, "cv*model", start={"a": -1, "b": 1})
    assert fits.ok.all() and all(fit.ok for fit in fits)
    np.testing.assert_allclose(fits.values["b"], 2, rtol=0.05)


@pytest.mark.parametrize(
    "options", [{"sigma": "0.1*model"}, {"sigma": "cv*model", "fixed": {"cv": 0.1}}]
)
def test_known_noise_has_a_goodness_of_fit(options):
    y = noisy(0.1 * CURVE)
    result = pf.fit(decay, X, y, **options)
    chi2 = np.sum(((y - result.predict()) / (0.1 * result.predict())) ** 2)
    assert (result.chi2, result.p_value) == pytest.approx((chi2, stats.chi2.sf(chi2, 58)))
    assert pf.fit(decay, X, y, "cv*model").p_value is None
    with pytest.warns(pf.FitWarning, match="too high"):
        pf.fit(decay, X, noisy(0.3 * CURVE), **options, start=START)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "a*x", "sigma": "cv*model"}, r"row 0 .*where the model is 0; add a floor"),
        ({"sigma": "-0.1*model"}, "not positive"),
        ({"y": -Y, "sigma": "cv*model"}, r"abs\(model\)"),
        ({"sigma": "0.05*y"}, "Write model for the fitted curve"),
        ({"sigma": "0.5"}, "pass a number"),
        ({"sigma": lambda model: np.ones(3)}, r"shape \(3,\)"),
        ({"sigma": COMBINED, "objective": "huber"}, "does not use sigma_formula"),
        ({"sigma": COMBINED, "sigma_x": 0.1}, "does not use sigma_formula"),
        ({"sigma": COMBINED, "covariance": np.eye(60)}, "Both sigma and covariance"),
        ({"sigma": COMBINED, "y": Y + 1j}, "needs real y"),
        ({"objective": "noise"}, "needs a formula"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(**{"model": decay, "x": X, "y": Y, **arguments})


def test_every_route_gives_one_answer(tmp_path):
    mask = X > 7
    expected = pf.fit(decay, X[~mask], Y[~mask], COMBINED, start=START)
    table = pandas.DataFrame({"t": X, "v": Y, "well": "A"})
    wells = pf.groups(
        pandas.concat([table[~mask], table.assign(well="B")]), "well", "t", "v", COMBINED
    )
    batches = [
        pf.fit_many(decay, X, [Y, 2 * Y], COMBINED, mask=mask, start=START),
        pf.fit_many(decay, wells, start=START),
    ]
    expected.save(tmp_path / "fit")
    for result in [
        pf.fit(decay, X, Y, COMBINED, mask=mask, engine="python", start=START),
        pf.fit(decay, "t", "v", "cv*model + floor + 0*t", data=table, ranges=(0, 7)),
        pf.load(tmp_path / "fit"),
    ]:
        np.testing.assert_allclose(result.x, expected.x, rtol=1e-4)
        np.testing.assert_allclose([*result.interval("b")], [*expected.interval("b")], rtol=1e-4)
    for fits in batches:
        np.testing.assert_allclose(fits.x[0], expected.x, rtol=1e-4)
        assert fits.interval("floor").high[0] == pytest.approx(
            expected.interval("floor").high, 1e-3
        )


def test_a_function_that_changes_is_not_remembered():
    level = [0.1]

    def noise(model):
        return level[0] * model

    errors = []
    for level[0] in 0.1, 0.1, 0.1, 0.12:
        errors.append(pf.fit(decay, X, noisy(0.11 * CURVE), noise, start=START).errors["b"])
    assert errors[-1] / errors[0] == pytest.approx(1.2, rel=0.02)


def test_data_sets_share_their_noise_parameters():
    ys = noisy(0.08 * CURVE + 1, fits=(2,))
    datasets = {label: pf.Data(X, y, COMBINED) for label, y in zip("uv", ys, strict=True)}
    joint = pf.fit_joint(decay, datasets, shared=["a", "b", "cv", "floor"])
    pooled = pf.fit(decay, np.tile(X, 2), ys.ravel(), COMBINED)
    assert joint.values == pytest.approx(dict(pooled.values), rel=1e-4)
    assert joint.errors == pytest.approx(dict(pooled.errors), rel=1e-4)
    by_row = pf.fit_joint(decay, X, ys, COMBINED, shared=["b", "cv"])
    labelled = pf.fit_joint(decay, datasets, shared=["b", "cv"])
    assert by_row.errors["floor[1]"] == pytest.approx(labelled.errors["v_floor"], rel=1e-3)


def test_prediction_bands_cover_new_points_at_any_x():
    rng, new_x, misses = np.random.default_rng(5), np.array([0.1, 4.0, 9.0]), []
    truth = decay(new_x, 100, 0.45)
    for y in noisy(0.08 * CURVE + 1, fits=(40,)):
        band = pf.fit(decay, X, y, COMBINED, start=START).band(new_x, 0.9, "prediction")
        new = rng.normal(truth, 0.08 * truth + 1, (200, 3))
        misses.append(np.mean((new < band.low) | (new > band.high), axis=0))
    np.testing.assert_allclose(np.mean(misses, axis=0), 0.1, atol=0.035)


@pytest.mark.parametrize("strategy", ["simulate", {"name": "bootstrap", "variant": "residuals"}])
def test_resampling_agrees_with_the_information(strategy):
    result = pf.fit(decay, X, Y, COMBINED)
    samples = result.resample(strategy, 400, seed=1)
    assert [samples.errors[n] for n in "ab"] == pytest.approx(
        [result.errors[n] for n in "ab"], 0.15
    )


def test_constant_noise_is_seen_to_be_a_special_case():
    y = noisy(2.0)
    constant, combined = pf.fit(decay, X, y), pf.fit(decay, X, y, COMBINED)
    (test,) = pf.compare(constant=constant, combined=combined, draws=400, seed=1).tests
    assert "simulations" in test.method  # as cv = 0 is on a bound, which halves the tail
    assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, 1) / 2, abs=0.025)


@pytest.mark.parametrize("text", ["cv*model", "model", "a + b*x", "x", "sqrt(v)", "cv*model +"])
def test_these_are_formulas(text):
    assert is_noise_formula(text)


@pytest.mark.parametrize("text", ["dy", "y-err", "error (m/s)", "0.5", "1e-3", "std dev"])
def test_these_are_not(text):
    assert not is_noise_formula(text)


def test_the_command_line_tells_formulas_from_columns(tmp_path, capsys):
    file = tmp_path / "run.csv"
    pandas.DataFrame({"t": X, "v": Y, "cv*model": 0.08 * CURVE + 1, "dv": 1.0}).to_csv(
        file, index=False
    )

    def printed(sigma):
        main(["fit", str(file), "--model", "a*exp(-b*t)", "--x", "t", "--y", "v", "--sigma", sigma])
        return " ".join("".join(capsys.readouterr()).split())

    assert f"cv {pf.fit(decay, X, Y, COMBINED).values['cv']:.3f}" in printed(COMBINED)
    assert "sigma = c + d*x" in printed("c + d*t")
    assert "objective chi2" in printed("cv*model")
    assert "no column 'dy'" in printed("dy")
    assert "dv, which is also a column" in printed("hypot(dv, cv*model)")
    inline = {"model": "a*exp(-b*x)", "x": X.tolist(), "y": Y.tolist(), "sigma": COMBINED}
    assert pf.run(inline).names == ("a", "b", "cv", "floor")


@pytest.mark.parametrize("how", ["single", "batch", "global"])
def test_a_floor_may_hold_up_the_noise_of_a_negative_curve(how):
    """The usual start of cv would make σ negative there."""
    t, sizes = np.linspace(0, 20, 120), np.linspace(0.5, 1, 24)[:, None]
    truth = sizes * np.exp(-2 * t) - sizes[::-1] * np.exp(-0.15 * t)
    ys = np.random.default_rng(0).normal(truth, 0.01)
    model, start = "fast*exp(-k1*x) + slow*exp(-k2*x)", {"k1": 1, "k2": 0.1}
    options = {"sigma": "cv*model + floor", "start": start}
    if how == "global":
        found = pf.fit_joint(model, t, ys, shared=["k*", "cv", "floor"], **options)
    else:
        found = (
            pf.fit(model, t, ys[0], **options)
            if how == "single"
            else pf.fit_many(model, t, ys, **options)
        )
    assert np.all(found.ok) and found.values["floor"] == pytest.approx(0.01, rel=0.5)
    assert np.minimum(found.values["k1"], found.values["k2"]) == pytest.approx(0.15, rel=0.04)
