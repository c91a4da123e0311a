"""Traced splines against SciPy's, with parameters in the positions, the values or both."""

import numpy as np
import pytest
from scipy import interpolate as si

import plugfit as pf
from tests.oracles import noise
from tests.plugins.engines.compiled.scipy_checks import (
    assert_derivatives,
    assert_fits,
    assert_values,
)

KNOTS = np.array([0, 0.7, 1.5, 2.1, 3.2, 4, 4.6, 6])
VALUES = np.array([1, 2.2, 1.4, -0.3, 0.5, 1.9, 2.4, 1])
TWO = np.array([VALUES, VALUES[::-1] ** 2])
X = np.array([-7.3, -0.4, 0.2, 0.9, 1.8, 2.6, 3.5, 4.3, 5.1, 5.8, 6.5, 13.1])
T = np.r_[0, 0, 0, 0, 1.5, 3, 3, 4.5, 6, 6, 6, 6]  # with a double knot


def by_splev(tck, **options):
    return lambda x: si.splev(x, tck, **options)


def called_with(spline, *args, **options):
    return lambda x: spline(x, *args, **options)


# Each makes a curve from values, in which it is linear.
LINEAR = {
    "interp1d": lambda y: si.interp1d(KNOTS, y, bounds_error=False),
    "interp1d, extrapolated": lambda y: si.interp1d(KNOTS, y, fill_value="extrapolate"),
    "interp1d, falling": lambda y: si.interp1d(KNOTS[::-1], y, bounds_error=False, fill_value=3),
    "interp1d, cubic": lambda y: si.interp1d(KNOTS, y, "cubic", -1, True, False, (y[0], y[-1])),
    "interp1d, quadratic": lambda y: si.interp1d(KNOTS, y, 2, fill_value="extrapolate"),
    "cubic": lambda y: si.CubicSpline(KNOTS, y),
    "cubic, natural": lambda y: si.CubicSpline(KNOTS, y, bc_type="natural", extrapolate=False),
    "cubic, ends": lambda y: si.CubicSpline(KNOTS, y, bc_type=((1, 0), "natural")),
    "cubic, periodic": lambda y: si.CubicSpline(KNOTS, [*y[:-1], y[0]], bc_type="periodic"),
    "cubic, nu": lambda y: called_with(si.CubicSpline(KNOTS, y), 1, extrapolate=False),
    "cubic, derivative": lambda y: si.CubicSpline(KNOTS, y).derivative(2),
    "cubic, antiderivative": lambda y: si.CubicSpline(KNOTS, y).antiderivative(),
    "B-spline": lambda y: si.BSpline(T, y, 3),
    "B-spline, periodic": lambda y: si.BSpline(T, y, 3, "periodic"),
    "B-spline, nu": lambda y: called_with(si.BSpline(T, y, 3, False), nu=2),
    "quintic": lambda y: si.make_interp_spline(KNOTS, y, k=5),
    "clamped": lambda y: si.make_interp_spline(KNOTS, y, bc_type=([(1, 0.0)], [(2, 0.0)])),
    "univariate": lambda y: si.UnivariateSpline(KNOTS, y, s=0, k=2),
    "univariate, zeros": lambda y: si.InterpolatedUnivariateSpline(KNOTS, y, ext="zeros"),
    "univariate, const": lambda y: si.InterpolatedUnivariateSpline(KNOTS, y, ext=3),
    "univariate, nu": lambda y: called_with(si.InterpolatedUnivariateSpline(KNOTS, y), 1, ext=3),
    "splev": lambda y: by_splev(si.splrep(KNOTS, y)),
    "splev, der": lambda y: by_splev((T, y, 3), der=1, ext=1),
}
OTHERS = {
    "PCHIP": lambda y: si.PchipInterpolator(KNOTS, y),
    "Akima": lambda y: si.Akima1DInterpolator(KNOTS, y),
    "falling PPoly": lambda y: si.PPoly(np.array([y[1:], y[:-1], y[1:] ** 2]), KNOTS[::-1]),
    "BPoly": lambda y: si.BPoly.from_derivatives(KNOTS, TWO.T),
    "smoothing": lambda y: si.UnivariateSpline(KNOTS, y, s=0.5),
    "least squares": lambda y: si.LSQUnivariateSpline(KNOTS, y, [3]),
    "two cubics": lambda y: si.CubicSpline(KNOTS, TWO, axis=1),
    "two B-splines": lambda y: si.make_interp_spline(KNOTS, TWO.T),
    "two tables": lambda y: si.interp1d(KNOTS, TWO, bounds_error=False, fill_value=[5, 7]),
    "two cubic tables": lambda y: si.interp1d(KNOTS, TWO.T, "cubic", 0, fill_value="extrapolate"),
    "complex": lambda y: lambda x: abs(si.CubicSpline(KNOTS, y + 1j * TWO[1])(x)),
}


@pytest.mark.parametrize("name", LINEAR | OTHERS)
def test_parameters_in_the_positions(name):
    make = (LINEAR | OTHERS)[name]
    outside = make(VALUES)

    def model(x, stretch, shift):
        return outside(x * stretch + shift) + make(VALUES)(x + shift)

    assert_values(model, np.r_[X, KNOTS], (1, 0), atol=1e-13)
    assert_derivatives(model, X, (1.01, 0.02), floor=1)


@pytest.mark.parametrize("name", LINEAR)
def test_parameters_in_the_values(name):
    def of_a_curve(x, a, b):
        return LINEAR[name](a * np.cos(b * KNOTS) + VALUES)(x)

    def of_a_list(x, a, b):
        return LINEAR[name]([a, b, a * b, *VALUES[3:]])(x)

    for model in of_a_curve, of_a_list:
        assert_values(model, np.r_[X, KNOTS], (1.3, 0.4), atol=1e-12)
        assert_derivatives(model, X, (1.3, 0.4), floor=1)


@pytest.mark.parametrize("name", LINEAR)
def test_parameters_in_both(name):
    def model(x, a, shift):
        return LINEAR[name]([a, a**2, *VALUES[2:]])(x - shift)

    assert_values(model, X, (1.3, 0.03), atol=1e-12)
    assert_derivatives(model, X, (1.3, 0.03), floor=1)


@pytest.mark.parametrize("name", [*LINEAR, "PCHIP", "Akima", "smoothing"])
def test_a_fit(name):
    curve = (LINEAR | OTHERS)[name](VALUES)
    assert_fits(lambda x, size, shift: size * curve(x - shift), X[2:-2], (2, 0.05))


def test_a_fit_of_the_values():
    def model(x, a, b, c, d):
        spline = si.CubicSpline([0, 2, 4, 6], [a, b, c, d], bc_type="natural")
        return spline(x) / spline.integrate(0, 6) + a

    assert_fits(model, np.linspace(0, 6, 40), (1, 2, 1.5, 0.7))


def test_calls_for_one_row_at_a_time_and_for_a_mask():
    table = si.interp1d(KNOTS, VALUES)

    def by_rows(x, a, b):
        spline = si.CubicSpline([0, 2, 4, 6], [a, b, 1, 2])
        return np.array([spline(each) for each in x])

    def masked(x, a, onset):
        y = np.zeros_like(x)
        y[x > onset] = a * (table(x[x > onset] - onset) - 1)
        return y

    for model in by_rows, masked:
        assert_fits(model, np.linspace(0, 6, 300), (1.3, 0.71))


def test_a_table_that_would_raise_keeps_the_fit_inside_it():
    table, x = si.interp1d(KNOTS, VALUES, "cubic"), np.linspace(0.5, 5.5, 40)
    assert_fits(lambda x, shift: table(x - shift), x, [0.45])
    with pytest.raises(ValueError, match="interpolation range"):
        pf.fit(lambda x, shift: table(x - shift), x, x, start=[2])


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda x, a: si.PchipInterpolator(KNOTS, VALUES * a)(x), "not linear in its values"),
        (lambda x, a: si.CubicSpline(KNOTS * a, VALUES)(x), "knots depend on parameters"),
        (lambda x, a: si.UnivariateSpline(KNOTS, VALUES * a, s=99)(x), "smooths"),
        (lambda x, a: si.KroghInterpolator(KNOTS, VALUES)(a * x), "KroghInterpolator"),
    ],
)
def test_what_is_not_covered_is_named(model, cause):
    x = np.linspace(0.5, 5, 20)
    assert cause in pf.fit(model, x, model(x, 1.02) + 0.01 * noise(20), start=[1]).engine_cause
