"""Each model's curve and derived quantities, against mathematics and SciPy."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import plugfit as pf

X = np.linspace(0.5, 6, 12)
PEAKS = {
    "gaussian": {"sigma": 0.7},
    "lorentzian": {"gamma": 0.7},
    "voigt": {"sigma": 0.7, "gamma": 0.4},
}


@pytest.mark.parametrize(
    ("spec", "values", "expected"),
    [
        ("constant", {"offset": 3}, np.full(12, 3)),
        ("line", {"slope": 2, "intercept": -1}, 2 * X - 1),
        ("polynomial", {"c0": 1, "c1": 2, "c2": 3}, np.polyval([3, 2, 1], X)),
        ({"name": "polynomial", "degree": 0}, {"c0": 4}, np.full(12, 4)),
        ({"name": "polynomial", "degree": 1, "origin": 2}, {"c0": 4, "c1": 1}, X + 2),
        ("exponential", {"amplitude": 0.5, "tau": 2}, stats.expon(scale=2).pdf(X)),
        ("power-law", {"amplitude": 3, "exponent": -0.5}, 3 / np.sqrt(X)),
        ("sine", {"amplitude": 2, "frequency": 0.5, "phase": np.pi / 2}, 2 * np.cos(np.pi * X)),
        (
            "damped-sine",
            {"amplitude": 2, "frequency": 0.5, "phase": 0, "tau": 4},
            2 * np.exp((1j * np.pi - 0.25) * X).imag,
        ),
        ("logistic", {"height": 1, "center": 3, "rate": 2}, stats.logistic(3, 0.5).cdf(X)),
        ("smooth-step", {"height": 1, "center": 3, "rate": -2}, stats.norm(3, 0.5).sf(X)),
        (
            "gaussian",
            {"height": stats.norm(0, 2).pdf(0), "center": 3, "sigma": 2},
            stats.norm(3, 2).pdf(X),
        ),
        ("lorentzian", {"height": 0.5 / np.pi, "center": 3, "gamma": 2}, stats.cauchy(3, 2).pdf(X)),
    ],
)
def test_curve(spec, values, expected):
    curve = pf.as_model(spec)(list(X), **values)
    np.testing.assert_allclose(curve, expected.astype(float), atol=1e-14, strict=True)


def test_voigt_is_a_convolution():
    def convolved(x):
        product = lambda t: stats.norm.pdf(t, 0, 0.7) * stats.cauchy.pdf(x - t, 0, 0.4)  # noqa: E731
        return integrate.quad(product, -8, 8)[0]

    curve = pf.as_model("voigt")(1.3, height=2, center=0, sigma=0.7, gamma=0.4)
    assert curve == pytest.approx(2 * convolved(1.3) / convolved(0))


@pytest.mark.parametrize(
    ("name", "widths"), [*PEAKS.items(), ("voigt", {"sigma": 0.01, "gamma": 1.0})]
)
def test_area_and_full_width(name, widths):
    model, values = pf.as_model(name), {"height": -2.0, "center": 1.0, **widths}
    derived = model.derived(**values)
    area = integrate.quad(lambda x: model(x, **values), -np.inf, np.inf)[0]
    half = optimize.brentq(lambda x: model(x, **values) + 1, 1, 9) - 1
    assert derived == pytest.approx({"area": area, "fwhm": 2 * half}, rel=1e-8)


@pytest.mark.parametrize("name", ["logistic", "smooth-step"])
def test_a_steps_width_is_from_10_to_90_percent(name):
    model, values = pf.as_model(name), {"height": 1, "center": 0, "rate": -3}
    half = model.derived(**values)["width"] / 2
    assert model([-half, half], **values) == pytest.approx([0.9, 0.1])


def test_half_life_and_period():
    decay, values = pf.as_model("exponential"), {"amplitude": 6, "tau": 2}
    assert decay(decay.derived(**values)["half_life"], **values) == pytest.approx(3)
    ring = pf.as_model("damped-sine").derived(amplitude=1, frequency=4, phase=0, tau=3)
    assert (ring["period"], ring["quality"]) == pytest.approx((0.25, 12 * np.pi))


def test_a_tilted_spot_is_a_bivariate_normal():
    model = pf.models["gaussian-2d"](tilted=True)
    values = {"height": 3, "center_x": 1, "center_y": 2, "sigma_x": 2, "sigma_y": 1, "rho": 0.6}
    covariance, derived = [[4, 1.2], [1.2, 1]], model.derived(**values)
    density = stats.multivariate_normal([1, 2], covariance).pdf(np.c_[X, X[::-1]])
    assert model((X, X[::-1]), **values) == pytest.approx(derived["volume"] * density)
    major = np.linalg.eigh(covariance)[1][:, 1]
    assert np.tan(derived["angle"]) == pytest.approx(major[1] / major[0])


def test_the_error_of_an_area_follows_from_the_covariance():
    x = np.linspace(-5, 5, 80)
    y = 3 * np.exp(-0.5 * x**2) + np.random.default_rng(0).normal(0, 0.1, 80)
    result = pf.fit("gaussian", x, y, 0.1)
    slopes = np.sqrt(2 * np.pi) * np.array([result.values["sigma"], 0, result.values["height"]])
    expected = np.sqrt(slopes @ result.covariance @ slopes)
    assert result.derived["area"].error == pytest.approx(expected)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"name": "polynomial", "degree": -1}, "degree"),
        ({"name": "gaussian", "prefix": "1 "}, "prefix"),
        ({"name": "sine", "origin": "start"}, "origin"),
        ({"name": "sum", "parts": []}, "one or more"),
    ],
)
def test_bad_options(spec, message):
    with pytest.raises(pf.InputError, match=message):
        pf.as_model(spec)


@pytest.mark.parametrize(
    ("name", "x", "message"),
    [("power-law", X - 1, "negative x"), ("gaussian-2d", X, "pair"), ("gaussian", (X, X), "one")],
)
def test_unsuitable_x(name, x, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(name, x, X)


def test_a_misspelt_parameter():
    with pytest.raises(pf.InputError, match="centre"):
        pf.as_model("gaussian")(X, height=1, centre=0, sigma=1)
