"""A global fit is the same once it has been saved and loaded, and is laid out as its data were."""

import numpy as np
import pytest
import xarray as xr
from scipy.optimize import curve_fit

import plugfit as pf

T, NM = np.linspace(0, 12, 24), np.arange(400.0, 424)  # as many of each, so that a swap can hide
MODEL = "a*exp(-k1*x) + b*exp(-k2*x)"  # the shared parameters lie between the others
OPTIONS = {"shared": ["k*"], "start": {"k1": 1, "k2": 0.1}}


def curves(t, k1, k2, *amplitudes):
    a, b = np.reshape(amplitudes, (2, -1, 1))
    return a * np.exp(-k1 * t) + b * np.exp(-k2 * t)


def simulated(rows=24):
    rng = np.random.default_rng(0)
    return rng.normal(curves(T, 2, 0.15, *rng.uniform(0.5, 1, 2 * rows)), 0.01)


def with_loaded(result, folder):
    result.save(folder / "fit")
    return result, pf.load(folder / "fit")


@pytest.mark.parametrize("rows", [3, 24])
@pytest.mark.parametrize("has_dead_row", [False, True])
def test_derived_errors_are_scipys(rows, has_dead_row, tmp_path):
    ys = simulated(rows)
    start = [2, 0.15, *np.ones(2 * rows)]
    values, covariance = curve_fit(lambda t, *p: curves(t, *p).ravel(), T, ys.ravel(), start)
    fitted = curves(T, *values)
    if has_dead_row:
        ys, fitted = np.insert(ys, 1, 0, axis=0), np.insert(fitted, 1, np.nan, axis=0)
    at_zero = np.isin(np.arange(len(values)), [2, 2 + rows])  # the first row's a + b
    for own in with_loaded(pf.fit_joint(MODEL, T, ys, scatter="pooled", **OPTIONS), tmp_path):
        assert own.derive("2*k1").error == pytest.approx(2 * covariance[0, 0] ** 0.5, rel=0.01)
        expected = np.sqrt(at_zero @ covariance @ at_zero)
        assert own.band([0.0]).error[0, 0] == pytest.approx(expected, rel=0.01)
        assert own.predict() == pytest.approx(fitted, abs=1e-5, nan_ok=True)
        assert own.residuals == pytest.approx(ys - fitted, abs=1e-5, nan_ok=True)
        assert own.predict(T[:2], dataset=2) == pytest.approx(fitted[2, :2], abs=1e-5)


@pytest.mark.parametrize("dims", [("nm", "t"), ("t", "nm")])
def test_the_curves_of_a_cube_have_its_order(dims, tmp_path):
    cube = xr.DataArray(simulated(), {"nm": NM, "t": T}).transpose(*dims)
    result, loaded = with_loaded(pf.fit_joint(MODEL, cube.t, cube, 0.01, **OPTIONS), tmp_path)
    xr.testing.assert_allclose(result.predict() + result.residuals, cube)
    assert result.predict().dims == result.residuals.dims == dims
    for own in result, loaded:
        assert np.std(cube.data - np.asarray(own.predict())) == pytest.approx(0.01, rel=0.15)
        assert own.band().value + np.asarray(own.residuals) == pytest.approx(cube.data)
        assert "nm" in {ax.get_xlabel() for ax in own.plot().axes}


def test_a_row_of_a_cube_is_picked_by_its_index(tmp_path):
    ys = simulated(6).reshape(3, 2, -1)
    for own in with_loaded(pf.fit_joint(MODEL, T, ys, 0.01, **OPTIONS), tmp_path):
        assert own.predict(dataset=(2, 0)) == pytest.approx(ys[2, 0], abs=0.04)
        with pytest.raises(pf.InputError, match=r"within the shape \(3, 2\)"):
            own.predict(dataset=(3, 0))
