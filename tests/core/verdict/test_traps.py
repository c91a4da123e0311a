"""Problems on which fitters go wrong: the public list, and each kind in other units."""

import json
import math
import warnings

import numpy as np
import pytest
from scipy import integrate

import plugfit as pf
from tests import reference
from tests.oracles import (
    BEST,
    START,
    T,
    Y,
    assert_agrees,
    decay,
    noise,
    solved_by_scipy,
    solved_linearly,
)

UNITS = [1e-30, 1e-19, 1e-6, 1.0, 1e9, 1e20]
LINE = np.column_stack([T**0, T])


def quietly(fit, *args, **options):
    with warnings.catch_warnings(action="ignore", category=pf.FitWarning):
        return fit(*args, **options)


def test_the_public_traps(fit):
    for trap in json.loads((reference.folder() / "traps.json").read_text()):
        data = (trap[key] for key in ("formula", "x", "y", "sigma"))
        result = quietly(fit, *data, start=trap["start"], bounds=trap["bounds"])
        if trap["must"] != "fit_or_flag":
            assert result.ok == (trap["must"] == "fit"), trap["name"]
        if result.ok or trap["must"] == "flag":
            for name, error in trap["errors"].items():
                found = abs(result.values[name]) if name == "blur" else result.values[name]
                assert abs(found - trap["values"][name]) < error / 4, trap["name"]
                assert result.errors[name] == pytest.approx(error, rel=0.1), trap["name"]


@pytest.mark.parametrize("bounds", [None, (0, None), (0, 1e40)])
@pytest.mark.parametrize("y_unit", UNITS)
def test_units_and_generous_bounds_do_not_matter(fit, y_unit, bounds):
    for x_unit in UNITS:
        start = {"amp": 4 * y_unit, "tau": 3 * x_unit}
        limits = bounds and dict.fromkeys(start, bounds)
        result = fit(decay, T * x_unit, Y * y_unit, 0.1 * y_unit, start=start, bounds=limits)
        assert_agrees(result, *np.multiply(BEST, [y_unit, x_unit, y_unit]))


@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_extreme_units_survive_a_second_attempt(fit, unit):
    y = Y + np.sin(3 * T)
    expected = solved_by_scipy(lambda p: (y - decay(T, *p)) / 0.1, BEST[0])[0]
    with pytest.warns(pf.FitWarning, match="too high"):
        result = fit(decay, T, y * unit, 0.1 * unit, start={"amp": 4 * unit, "tau": 3})
    assert result.x / [unit, 1, unit] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("unit", UNITS)
def test_a_start_of_the_wrong_size_entirely(fit, unit, start):
    y = 3 - 1.2 * T + 0.1 * noise(40)
    result = fit("a + b*x", T, y * unit, 0.1 * unit, start={"a": start, "b": start})
    assert_agrees(result, *np.multiply(solved_linearly(LINE, y, 0.1), unit))
    result = fit(decay, T, Y * unit, 0.1 * unit, start={"amp": start, "tau": 3})
    assert_agrees(result, *np.multiply(BEST, [unit, 1, unit]))


@pytest.mark.parametrize("offset", [0, 2.46e6, 1.8e9, -1.8e9, 1.8e12])
def test_a_narrow_peak_far_from_zero(fit, offset):
    def peak(x, amp, mid, width):
        return amp * np.exp(-0.5 * ((x - mid) / width) ** 2)

    x = np.arange(0.0, 60, 2)
    y = peak(x, 9, 31, 5) + 0.15 * noise(30)
    values, errors = solved_by_scipy(lambda p: (y - peak(x, *p)) / 0.15, [9, 31, 5])
    result = fit(peak, x + offset, y, 0.15, start=[8, offset + 29, 6])
    assert_agrees(result, values + np.array([0, offset, 0]), errors, 0.01)


@pytest.mark.parametrize("offset", [1e6, 1e9, 1e11])
def test_a_small_signal_on_a_large_level(fit, offset):
    result = fit(decay, T, Y + offset, 0.1, start={**START, "base": offset})
    assert_agrees(result, BEST[0] + [0, 0, offset], BEST[1], 0.01)


def test_a_line_in_unix_time(fit):
    y = 3 - 1.2 * T + 0.1 * noise(40)
    (level, slope), (_, error) = solved_linearly(LINE * [1, 3600], y, 0.1)
    result = fit("a + b*x", 1.8e9 + 3600 * T, y, 0.1)
    assert_agrees(result, [level - 1.8e9 * slope, slope], [1.8e9 * error, error], 0.01)


@pytest.mark.parametrize("unit", UNITS)
def test_a_weak_direction_keeps_its_error(fit, unit):
    kelvin = np.linspace(300, 340, 14)

    def rate(kelvin, scale, barrier):
        return scale * np.exp(-1e4 * barrier / kelvin)

    y = rate(kelvin, 5e13, 1) + 0.05 * noise(14)
    values, errors = solved_by_scipy(lambda p: (y - rate(kelvin, 1e13 * p[0], p[1])) / 0.05, [5, 1])
    result = fit(rate, kelvin, y * unit, 0.05 * unit, start=[4e13 * unit, 0.98])
    assert_agrees(result, *np.multiply([values, errors], [1e13 * unit, 1]))


@pytest.mark.parametrize("unit", UNITS)
def test_a_best_value_of_exactly_zero(fit, unit):
    x, half = np.arange(-4.0, 5), 5 + 0.2 * noise(5)
    y = np.r_[half, half[-2::-1]]
    result = fit("a*exp(b*x)", x / unit, y, 0.2, start=[1, 0.1 * unit])
    assert_agrees(result, [y.mean(), 0], [0.2 / 3, 0.2 * unit / (y.mean() * math.sqrt(60))])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("unit", UNITS)
def test_a_start_on_the_bounds(fit, unit, sign):
    bounds = dict.fromkeys(["amp", "base"], (0, None)[::sign])
    start = {"amp": 0, "tau": 3, "base": 0}
    result = fit(decay, T, sign * unit * Y, 0.1 * unit, start=start, bounds=bounds)
    assert_agrees(result, BEST[0] * [sign * unit, 1, sign * unit], BEST[1] * [unit, 1, unit])


@pytest.mark.parametrize("unit", UNITS)
def test_a_saddle_is_left_or_flagged(fit, unit):
    def blurred(x, amp, blur):
        return amp * np.exp(-0.5 * x**2 / (unit**2 + blur**2))

    x = np.linspace(-6, 6, 25) * unit
    y = blurred(x, 5, 1.4 * unit) + 0.08 * noise(25)
    result = quietly(fit, blurred, x, y, start=[4, 0])
    assert not result.ok or abs(result.x[1] / unit) == pytest.approx(1.4, abs=0.1)


@pytest.mark.parametrize("sigma", [0.6, None])
@pytest.mark.parametrize("reach", [30, 160, 300])
def test_an_exponential_from_ones_is_right_or_flagged(fit, reach, sigma):
    x = np.linspace(0.1, 1, 15) * reach
    y = 80 * np.exp(-3 * x / reach) + 0.6 * noise(15)
    result = quietly(fit, "amp*exp(rate*x)", x, y, sigma)
    assert not result.ok or result.x == pytest.approx([80, -3 / reach], rel=0.05)


@pytest.mark.parametrize("unit", UNITS)
def test_only_a_sum_or_a_product_is_determined(fit, unit):
    y = 2.4 + 0.7 * T + 0.2 * noise(40)
    values, errors = np.multiply(solved_linearly(LINE, y, 0.2), unit)
    for model, start in ("dark + stray + b*x", unit), ("dark*stray + b*x", 0.5):
        with pytest.warns(pf.FitWarning, match="dark and stray are not separately determined"):
            result = fit(model, T, y * unit, 0.2 * unit, start=[unit, start, unit])
        assert result.errors["dark"] == result.errors["stray"] == math.inf
        assert result.values["b"] == pytest.approx(values[1], rel=1e-5, abs=0)
        assert result.errors["b"] == pytest.approx(errors[1], rel=1e-3, abs=0)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_side_minimum_is_left_or_flagged(fit, unit):
    x = np.linspace(0, 20, 48)
    y = 2 * np.sin(1.9 * x + 0.6) + 0.1 * noise(48)
    result = quietly(fit, "amp*sin(w*x + phase)", x * unit, y, 0.1, start=[1.5, 1.42 / unit, 0.3])
    assert not result.ok or np.std(result.predict() - y) < 0.15


def raising(error):
    def root(x):
        if np.min(x) < 0:
            raise error
        return np.sqrt(x)

    return root


@pytest.mark.parametrize(
    "root",
    [
        np.sqrt,
        lambda x: np.array([math.sqrt(item) for item in x]),
        *map(raising, [pf.ModelFailure, ZeroDivisionError, OverflowError, np.linalg.LinAlgError]),
    ],
)
@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_a_trial_outside_the_domain_shortens_the_step(root, unit):
    x = np.linspace(3, 9, 16)
    y = 2 * np.sqrt(x - 2.9) + 0.04 * noise(16)
    expected = solved_by_scipy(lambda p: (y - p[0] * np.sqrt(x - p[1])) / 0.04, [2, 2.9])
    result = pf.fit(
        lambda x, a, b: a * root(x - b), x * unit, y, 0.04, start=[unit**-0.5, unit / 2]
    )
    assert_agrees(result, *np.multiply(expected, [unit**-0.5, unit]))


@pytest.mark.parametrize(
    "model",
    [
        lambda t, amp, tau, base=0: decay(t, amp, tau, base).astype(np.float32),
        lambda t, amp, tau, base=0: decay(np.float32(t), *map(np.float32, (amp, tau, base))),
        lambda t, amp, tau, base=0: decay(t.astype(np.float32), amp, tau, base),
        lambda t, amp, tau, base=0: np.round(decay(t, amp, tau, base), 6),
    ],
)
def test_a_model_in_single_precision(model):
    assert_agrees(pf.fit(model, T, Y, 0.1, start=START), *BEST, within=0.01)


@pytest.mark.parametrize("tolerance", [1e-3, 1e-6, 1e-9])
@pytest.mark.parametrize("method", ["RK45", "LSODA"])
def test_an_ode_with_solver_noise(method, tolerance):
    def model(t, amp, tau, base=0.0):
        def slope(_, y):
            return (base - y) / tau

        return integrate.solve_ivp(slope, (0, 10), [amp + base], method, t, rtol=tolerance).y[0]

    assert_agrees(pf.fit(model, T, Y, 0.1, start=START), *BEST, within=0.1)


@pytest.mark.parametrize("unit", UNITS)
def test_exact_data_are_no_cause_for_alarm(fit, unit):
    result = fit(decay, T, decay(T, 5, 2) * unit, start={"amp": 4 * unit, "tau": 3})
    assert result.x / [unit, 1, unit] == pytest.approx([5, 2, 0], abs=1e-9)
