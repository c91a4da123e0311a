"""Units, masks and dimension names from pint, astropy and xarray are used or refused."""

import numpy as np
import pint
import pytest
import xarray
from astropy import table, time, units
from astropy.utils.masked import Masked
from pytest import approx
from scipy.optimize import curve_fit

import plugfit as pf

T = np.linspace(0, 10, 50)
PINT = pint.UnitRegistry()


def decay(t, a, tau):
    return a * np.exp(-t / tau)


Y = np.random.default_rng(0).normal(decay(T, 5, 2), 0.05)
BEST, COVARIANCE = curve_fit(decay, T, Y, [5, 2], np.full(50, 0.05), True, xtol=1e-13, ftol=1e-13)


@pytest.fixture(params=[PINT, units], ids=["pint", "astropy"])
def u(request):
    return request.param


def test_errors_and_parameters_are_converted(u):
    settings = {"start": [4000 * u.mV, 1500 * u.ms], "bounds": {"tau": (1 * u.ms, 1 * u.hour)}}
    result = pf.fit(decay, T * u.s, Y * u.V, 50 * u.mV, **settings)
    assert result.x == approx(BEST) and result.covariance == approx(COVARIANCE, rel=1e-5)
    assert result.predict([1000.0] * u.ms) == approx(decay(1, *BEST))
    assert "x in s and y in V" in str(result).replace("second", "s").replace("volt", "V")
    fits = pf.fit_many(decay, T * u.s, np.array([Y, Y]) * u.V, 50 * u.mV, **settings)
    assert fits.x_errors[1] ** 2 == approx(COVARIANCE.diagonal(), rel=1e-5)
    assert fits[1].predict([1000.0] * u.ms) == approx(decay(1, *BEST))


def test_every_input_with_a_unit(u):
    plain = pf.Data(T, Y, 0.05, sigma_x=0.01, ranges=(1, 8))
    data = pf.Data(T * u.s, Y * u.V, 50 * u.mV, sigma_x=10 * u.ms, ranges=(1000 * u.ms, 8 * u.s))
    for name in "x", "y", "sigma", "sigma_x":
        assert getattr(data, name) == approx(getattr(plain, name))
    data = pf.Data(T * u.s, Y * u.V, covariance=np.eye(50) * u.mV**2)
    assert data.covariance == approx(1e-6 * np.eye(50))
    assert pf.Data(T * u.s, support=(0 * u.s, 1 * u.min)).support == (0, 60)


def test_a_parameter_may_be_any_product_of_the_datas_units(u):
    fixed = {"slope": 0.006 * u.V / u.min, "rate": 0.5 * u.kHz}
    result = pf.fit("a*exp(-rate*x) + slope*x", T * u.ms, Y * u.uV, fixed=fixed)
    assert [result.values["rate"], result.values["slope"]] == approx([0.5, 0.1])


def test_a_model_may_return_a_quantity(u):
    result = pf.fit(lambda t, a, tau: 1e3 * decay(t, a, tau) * u.mV, T * u.s, Y * u.V)
    assert result.x == approx(BEST, rel=1e-5) and result.predict() == approx(
        decay(T, *BEST), rel=1e-4
    )


def test_an_error_is_a_difference_and_a_range_is_not():
    celsius = PINT.Quantity(T, "degC")
    data = pf.Data(celsius, celsius, 2 * PINT.K, ranges=(278.15 * PINT.K, None))
    assert data.sigma[0] == approx(2) and len(data) == 25
    with pytest.raises(pf.InputError, match="cannot be made from those"):
        pf.fit(decay, celsius, Y, fixed={"tau": 2 * PINT.K})


def test_refusals(u):
    t, y = T * u.s, Y * u.V
    for message, call in {
        "y has no unit": lambda: pf.fit(decay, t, Y, 50 * u.mV),
        "cannot be converted": lambda: pf.fit(decay, t, y, 1 * u.m),
        "cannot be made from": lambda: pf.fit(decay, t, y, fixed={"tau": 2 * u.m}),
        "more than one way": lambda: pf.fit(decay, t, Y * u.ms, fixed={"tau": 2 * u.min}),
        "no unit to convert": lambda: pf.fit(decay, T, Y, fixed={"tau": 2 * u.s}),
        "x has no unit": lambda: pf.fit(decay, T, Y).predict(t),
        "they share": lambda: pf.fit_joint(
            decay, {"a": pf.Data(t, y), "b": pf.Data(t.to("ms"), y)}, shared=["tau"]
        ),
    }.items():
        with pytest.raises(pf.InputError, match=message):
            call()


@pytest.mark.parametrize(
    "masked",
    [
        Masked,
        lambda y, mask: Masked(y * units.V, mask=mask),
        lambda y, mask: table.MaskedColumn(y, mask=mask, unit="V"),
    ],
)
def test_astropys_masks_count(masked):
    spoiled, expected = Y + 9 * (T == 0), curve_fit(decay, T[1:], Y[1:], [5, 2])[0]
    result = pf.fit(decay, T, masked(spoiled, mask=T == 0))
    assert result.dof == 47 and result.x == approx(expected, rel=1e-5)
    both = masked(np.array([spoiled, Y]), mask=np.array([T == 0, T < 0]))
    assert pf.fit_many(decay, T, both).x == approx(np.array([expected, BEST]), rel=1e-5)


def cube():
    taus = np.linspace(1, 3, 200).reshape(4, 50)
    values = np.random.default_rng(1).normal(decay(T[:, None, None], 5, taus), 1e-3)
    return xarray.DataArray(values, dims=("t", "y", "x"), coords={"t": T}), taus


def test_a_cube_is_fitted_along_the_dimension_of_x():
    ys, taus = cube()
    for x in ys.t, T:
        assert pf.fit_many(decay, x, ys).values["tau"].data == approx(taus, rel=0.01)
    with pytest.raises(pf.InputError, match="more than one of the dimensions"):
        pf.fit_many(decay, T + 1, ys)


def test_what_goes_with_a_cube_is_matched_by_name():
    ys, taus = cube()
    sigma = xarray.DataArray(np.linspace(1e-3, 1.2e-3, 50), dims="x")
    fixed = {"tau": xarray.DataArray(taus.T, dims=("x", "y"))}
    fits = pf.fit_many(decay, ys.t, ys, sigma, fixed=fixed, mask=ys.t > 9)
    shapes = np.exp(-T[T <= 9, None, None] / taus)
    assert fits.errors["a"].data == approx(sigma.data / np.linalg.norm(shapes, axis=0))


def test_one_fit_matches_dimensions_and_refuses_other_coordinates():
    y = xarray.DataArray(np.ones((3, 3)), dims=("t", "species"), coords={"t": [1, 2, 3]})
    sigma = xarray.DataArray([1.0, 2, 3], dims="t", coords={"t": [1, 2, 3]})
    assert pf.Data(y.t, y, sigma).sigma[:, 0] == approx([1, 2, 3])
    assert pf.Data(y.t, y, (sigma * y).T).sigma[:, 0] == approx([1, 2, 3])
    with pytest.raises(pf.InputError, match="different coordinates"):
        pf.Data(y.t, y, sigma[::-1])


def test_a_list_of_quantities_takes_its_first_ones_unit(u):
    fits = pf.fit_many(decay, [T * u.s, 1000 * T * u.ms], [Y * u.V, 1000 * Y * u.mV])
    assert fits.x == approx(np.array([BEST, BEST]), rel=1e-5)
    with pytest.raises(pf.InputError, match="with units and without"):
        pf.fit_many(decay, T, [Y, Y * u.V])
    with pytest.raises(pf.InputError, match="has a unit"):
        components = [{}, {"weight": 0.1, "width": 500 * u.mV}]
        pf.fit(decay, T, Y * u.V, 0.05, objective={"name": "mixture", "components": components})


def test_astropys_magnitudes_and_times():
    data = pf.Data(time.Time(1.7e9 + T, format="unix"), Y * units.ABmag, 50 * units.mmag)
    assert data.sigma[0] == approx(0.05) and data.x - 1.7e9 == approx(T, abs=1e-5)


def test_an_image_is_fitted_by_its_coordinates():
    coords = {"y": np.arange(8.0), "x": np.arange(9.0)}
    noise = xarray.DataArray(np.random.default_rng(0).normal(0, 0.01, (8, 9)), coords)
    image = noise + np.exp(-((noise.x - 5) ** 2 + (noise.y - 3) ** 2) / 4)
    model = "a*exp(-((x[0] - x0)**2 + (x[1] - y0)**2)/4)"
    assert pf.fit(model, (image.x, image.y), image, 0.01, start=[1, 4, 4]).x == approx(
        [1, 5, 3], abs=0.03
    )
