"""Peaks with a free form, growth and relaxation: against SciPy, and on every route to a fit."""

import itertools
import json

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, optimize, special, stats

import plugfit as pf
from plugfit_plugins.cli import main

X = np.linspace(0, 10, 120)
Z = (X - 4) / 0.7
NOISE = np.random.default_rng(0).normal(0, 0.01, (3, len(X)))
BY_SIGMA = {"height": 2.0, "center": 4.0, "sigma": 0.7}
BY_GAMMA = {"height": 2.0, "center": 4.0, "gamma": 0.7}
UNIT_AREA = 2 * np.sqrt(2 * np.pi)  # of that Gaussian, in Z


def of_height_2(density):
    return 2 * density(Z) / density(0)


# By name: values, and the curve that they should give at X.
CASES = {
    "pseudo-voigt": (
        BY_GAMMA | {"fraction": 0.3},
        of_height_2(
            lambda z: 0.3 * stats.cauchy.pdf(z) + 0.7 * stats.norm.pdf(z, 0, np.log(4) ** -0.5)
        ),
    ),
    "pearson7": (  # Student's t with 2·exponent - 1 degrees of freedom
        BY_GAMMA | {"exponent": 2.0},
        of_height_2(lambda z: stats.t.pdf(z * np.sqrt(3 * (np.sqrt(2) - 1)), 3)),
    ),
    "skewed-gaussian": (BY_SIGMA | {"skew": -3.0}, UNIT_AREA * stats.skewnorm.pdf(Z, -3)),
    "exp-gaussian": (BY_SIGMA | {"tau": -1.4}, UNIT_AREA * stats.exponnorm.pdf(-Z, 2)),
    "doniach": (BY_GAMMA | {"asymmetry": 0.2}, 2 * (1j**0.2 * (1 - 1j * Z) ** -0.8).real),
    "crystal-ball": (
        BY_SIGMA | {"alpha": 0.9, "n": 2.5},
        of_height_2(stats.crystalball(0.9, 2.5).pdf),
    ),
    "fano": (  # a resonance that interferes with a continuum
        {"amplitude": 0.5, "center": 4.0, "gamma": 0.7, "q": -1.5},
        0.5 * np.abs(1 + (-1.5 - 1j) / (Z + 1j)) ** 2,
    ),
    "stretched-exponential": (
        {"amplitude": 2.0, "tau": 1.5, "beta": 0.7},
        2 * stats.weibull_min.sf(X, 0.7, scale=1.5),
    ),
    "gompertz": ({"height": 2.0, "center": 4.0, "rate": 1 / 0.7}, 2 * stats.gumbel_r.cdf(Z)),
    "michaelis-menten": ({"vmax": 2.0, "km": 0.7}, 2 * stats.lomax.cdf(X, 1, scale=0.7)),
    "hill": (
        {"bottom": 1.0, "top": 3.0, "ec50": 2.0, "slope": -1.7},
        1 + 2 * stats.fisk.sf(X, 1.7, scale=2),
    ),
}
PEAKS = [
    *(("pseudo-voigt", BY_GAMMA | {"fraction": fraction}) for fraction in (0, 0.3, 1)),
    *(("pearson7", BY_GAMMA | {"exponent": exponent}) for exponent in (1, 2.5, 1e5)),
    *(("skewed-gaussian", BY_SIGMA | {"skew": skew}) for skew in (0, 0.01, -1, 4.6, -200)),
    *(("exp-gaussian", BY_SIGMA | {"tau": tau}) for tau in (0, 0.005, 0.01, -0.7, 4, -100)),
    *(("doniach", BY_GAMMA | {"asymmetry": asymmetry}) for asymmetry in (0, 0.2, 0.7)),
    ({"name": "doniach", "tail": "right"}, BY_GAMMA | {"asymmetry": 0.2}),
    ("crystal-ball", BY_SIGMA | {"alpha": 0.5, "n": 3}),
    ({"name": "crystal-ball", "tail": "right"}, BY_SIGMA | {"alpha": 2, "n": 2}),
]


@pytest.mark.parametrize("name", CASES)
def test_curve(name):
    values, expected = CASES[name]
    np.testing.assert_allclose(pf.as_model(name)(X, **values), expected, rtol=1e-11)


@pytest.mark.parametrize(("spec", "values"), PEAKS)
def test_area_width_and_top(spec, values):
    model = pf.as_model(spec)
    derived, curve = model.derived(**values), lambda x: model(x, **values)
    mode = optimize.minimize_scalar(lambda x: -curve(x), (3.9, 4), tol=1e-12).x
    left, right = (
        optimize.brentq(lambda x: curve(x) - curve(mode) / 2, mode, end) for end in (-999, 999)
    )
    assert derived["fwhm"] == approx(right - left, rel=1e-9)
    assert derived.get("mode", 4) == approx(mode, abs=1e-6)
    assert derived.get("maximum", 2) == approx(curve(mode), rel=1e-10)
    if model.kind != "doniach":
        cuts = [-np.inf, 3, 3.9, 4.1, 5, np.inf]
        area = sum(integrate.quad(curve, *ends)[0] for ends in itertools.pairwise(cuts))
        assert derived["area"] == approx(area, rel=1e-7)


@pytest.mark.parametrize("ratio", [1e-12, 1e-5, 0.009, 0.05, 0.06, 1, 1e4])
def test_an_exp_gaussian_is_right_for_any_ratio_of_tau_to_sigma(ratio):
    z = np.linspace(-9, 9, 37)
    mills = np.sqrt(np.pi / 2) * special.erfcx((1 / ratio - z) / np.sqrt(2))
    curve = pf.as_model("exp-gaussian")(z, height=1, center=0, sigma=1, tau=ratio)
    np.testing.assert_allclose(curve, np.exp(-z * z / 2) * mills / ratio, rtol=1e-12)


@pytest.mark.parametrize("tau", [0, 1e-9, -1e-6])
def test_a_tiny_tau_shifts_the_gaussian_and_so_has_the_error_of_its_center(tau):
    y = 2 * np.exp(-0.5 * (Z - tau / 0.7) ** 2)
    slopes = y * Z / 0.7
    noise = NOISE[0] - slopes * (slopes @ NOISE[0]) / (slopes @ slopes)  # which leaves tau alone
    result = pf.fit("exp-gaussian", X, y + noise, 0.01, fixed=BY_SIGMA, start={"tau": tau})
    assert result.errors["tau"] == approx(0.01 / np.linalg.norm(slopes), rel=1e-5)


@pytest.mark.parametrize("name", ["doniach", "crystal-ball"])
def test_a_tail_to_the_right_is_the_mirror_image(name):
    values, y = CASES[name]
    result = pf.fit({"name": name, "tail": "right"}, -X, y)
    assert result.values == approx(values | {"center": -4})


def test_the_landmarks_of_a_resonance():
    model, values = pf.as_model("fano"), CASES["fano"][0]
    derived = model.derived(**values)
    top = optimize.minimize_scalar(lambda x: -model(x, **values), bounds=(2, 5))
    assert (derived["mode"], derived["maximum"]) == approx((top.x, -top.fun), rel=1e-5)
    assert model(derived["antiresonance"], **values) == approx(0, abs=1e-20)


def test_the_times_of_a_relaxation():
    derived = pf.as_model("stretched-exponential").derived(amplitude=2, tau=1.5, beta=0.7)
    times = stats.weibull_min(0.7, scale=1.5)
    expected = {"mean_tau": times.mean(), "area": 2 * times.mean(), "half_life": times.median()}
    assert derived == approx(expected)


def test_the_tangent_of_a_growth_curve():
    derived = pf.as_model("gompertz").derived(height=2, center=4, rate=0.5)
    growth = stats.gumbel_r(4, 2)
    assert derived["width"] == approx(growth.ppf(0.9) - growth.ppf(0.1))
    assert derived["max_slope"] == approx(2 * growth.pdf(4))
    assert derived["max_slope"] * (4 - derived["lag"]) == approx(2 * growth.cdf(4))


@pytest.mark.parametrize("name", CASES)
def test_alone_in_a_batch_and_saved(name, tmp_path):
    model, (truth, y) = pf.as_model(name), CASES[name]
    result, fits = pf.fit(name, X, y + NOISE[0], 0.01), pf.fit_many(name, X, y + NOISE, 0.01)
    assert result.ok and result.engine == "compiled" and fits.ok.all()
    for parameter, value in result.values.items():
        assert value == approx(truth[parameter], abs=4 * result.errors[parameter])
        assert fits.values[parameter][0] == approx(value, rel=1e-5)

    result.save(tmp_path / "fit.json")
    loaded = pf.load(tmp_path / "fit.json")
    assert loaded.predict(X) == approx(result.predict(X))
    for quantity, estimate in result.derived.items():

        def at(point, quantity=quantity):
            return model.derived(**dict(zip(model.parameters, point, strict=True)))[quantity]

        slopes = optimize.approx_fprime(result.x, at, 1e-7)
        assert estimate.error == approx(np.sqrt(slopes @ result.covariance @ slopes), rel=2e-3)
        assert loaded.derived[quantity].error == approx(estimate.error)
        assert result.propagator.linearised(result.offered[quantity])[2].compiled


@pytest.mark.parametrize(
    ("name", "form"), [("pearson7", {"exponent": 0.4}), ("crystal-ball", {"n": 0.8})]
)
def test_a_tail_too_heavy_for_an_area(name, form, tmp_path):
    y = pf.as_model(name)(X, **CASES[name][0] | form)
    result = pf.fit(name, X, y + NOISE[0], 0.01)
    result.save(tmp_path / "fit.json")
    assert result.ok and "area" in str(result)
    assert pf.load(tmp_path / "fit.json").derived["area"].value == np.inf


def test_a_name_with_a_hyphen_in_a_sum_on_the_command_line(tmp_path, capsys):
    values, y = CASES["pseudo-voigt"]
    np.savetxt(tmp_path / "peak.csv", np.c_[X, y + X + 3], delimiter=",", header="x,y", comments="")
    options = ["--model", "pseudo-voigt + line", "--x", "x", "--y", "y", "--json"]
    assert main(["fit", str(tmp_path / "peak.csv"), *options]) == 0
    found = json.loads(capsys.readouterr().out)["values"]
    assert found == approx(values | {"slope": 1, "intercept": 3})


def test_an_option_in_a_config(tmp_path):
    values, y = CASES["doniach"]
    np.savetxt(tmp_path / "peak.csv", np.c_[-X, y + 3], delimiter=",", header="x,y", comments="")
    model = [{"name": "doniach", "tail": "right"}, "constant"]
    data = {"file": str(tmp_path / "peak.csv"), "x": "x", "y": "y"}
    result = pf.run({"model": model, "data": data})
    assert result.values == approx(values | {"center": -4, "offset": 3})


def test_a_crystal_ball_fits_events_as_scipy_does():
    events = stats.crystalball(1, 4, 5, 0.5).rvs(2000, random_state=0)
    result = pf.fit("crystal-ball", events, support=(-np.inf, np.inf), objective="unbinned")
    expected = stats.crystalball.fit(events, 1, 4, loc=5, scale=0.5)
    found = [result.values[name] for name in ("alpha", "n", "center", "sigma")]
    assert found == approx(expected, rel=1e-3)


def test_a_gompertz_step_on_a_baseline_is_turned_over_unless_its_rate_is_started():
    y = 5 - 2 * stats.gumbel_r.cdf(-Z)
    values = pf.fit("gompertz + constant", X, y).values
    assert values == approx({"height": -2, "center": 4, "rate": -1 / 0.7, "offset": 5})
    noisy = y + 20 * NOISE[0]
    assert pf.fit("gompertz + constant", X, noisy, start={"rate": 1}).values["rate"] > 0


def test_a_product_reports_nothing_that_needs_the_size_of_a_factor():
    model = pf.models["product"](["line", "skewed-gaussian", "gompertz", "michaelis-menten"])
    derived = model.derived(**dict.fromkeys(model.parameters, 1.0))
    assert {name.rpartition("_")[2] for name in derived} == {"fwhm", "mode", "width", "lag"}
