"""Names from the signature; starts, bounds, and array-valued, fixed and tied parameters."""

import functools

import numpy as np
import pandas as pd
import pytest

import plugfit as pf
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

POWERS = np.vander(T, 3)
PARABOLA = POWERS @ [0.3, -2, 1] + 0.1 * noise(40)


def polynomial(x, c):
    return np.polyval(c, x)


class Instrument:
    def __call__(self, t, amp, tau, base=0.0):
        return decay(t, amp, tau, base)

    def response(self, t, amp, tau, base=0.0):
        return decay(t, amp, tau, base)


class OwnModel:
    parameters = ("amp", "tau", "base")

    def __call__(self, x, /, **values):
        return decay(x, **values)


def optioned(t, amp, tau, base=0.0, flip=False, mode="a", table=T, hook=None, cut=np.inf):
    assert flip is False and mode == "a" and table is T and hook is None and cut == np.inf
    return decay(t, amp, tau, base)


@pytest.mark.parametrize(
    "model",
    [
        Instrument(),
        Instrument().response,
        OwnModel(),
        optioned,
        functools.wraps(decay)(lambda *args, **kwargs: decay(*args, **kwargs)),
        functools.partial(lambda t, amp, tau, base, gain: gain * decay(t, amp, tau, base), gain=1),
        functools.partial(lambda gain, t, amp, tau, base: gain * decay(t, amp, tau, base), 1),
        lambda t, amp, /, tau, *, base=0: decay(t, amp, tau, base),
        "amp*exp(-x/tau) + base",
    ],
)
def test_every_kind_of_callable_names_its_parameters(fit, model):
    result = fit(model, T, Y, 0.1, start=START)
    assert result.names == ("amp", "tau", "base")
    assert_agrees(result, *BEST)


def test_a_vectorized_function_names_its_parameters():
    assert_agrees(pf.fit(np.vectorize(decay), T, Y, 0.1, start=START), *BEST)


@pytest.mark.parametrize(
    "model",
    [
        functools.partial(decay, base=7.0),
        lambda t, amp, tau, base=None: decay(t, amp, tau, base),
        lambda t, amp, tau, **more: decay(t, amp, tau, **more),
    ],
)
def test_a_constant_becomes_a_parameter_when_it_is_given_a_start(fit, model):
    assert_agrees(fit(model, T, Y, 0.1, start={**START, "base": 0.5}), *BEST)


@pytest.mark.parametrize(
    "start",
    [
        [4, 3, 0],
        np.array([4, 3, 0]),
        pd.Series(START),
        {"amp": np.float32(4), "tau": np.int64(3), "base": np.array(0.0)},
    ],
)
def test_every_form_of_start(fit, start):
    assert_agrees(fit(decay, T, Y, 0.1, start=start), *BEST)


def test_starred_parameters_take_a_list(fit):
    result = fit(lambda x, *c: np.polyval(c, x), T, PARABOLA, 0.1, start=[1, 1, 1])
    assert_agrees(result, *solved_linearly(POWERS, PARABOLA, 0.1))


@pytest.mark.parametrize("bounds", [(1.5, None), (1, 9), (1.5, 1e12), (None, np.inf)])
def test_a_missing_start_is_one_moved_inside_the_bounds_and_reported(fit, bounds):
    result = fit(decay, T, Y, 0.1, bounds={"tau": bounds})
    assert_agrees(result, *BEST)
    assert "No start was given for amp and tau" in str(result)


def test_a_models_guess_gives_way_to_a_start():
    seen = []

    class Guessing(OwnModel):
        def guess(self, data):
            return {"amp": data.y.max(), "tau": 7, "base": 0.25}

        def __call__(self, x, /, **values):
            seen.append(values)
            return decay(x, **values)

    pf.fit(Guessing(), T, Y, start={"tau": 3}, engine="python")
    assert seen[0] == {"amp": Y.max(), "tau": 3, "base": 0.25}


def test_an_array_parameter(fit):
    result = fit(polynomial, T, PARABOLA, 0.1, start={"c": [0, 0, 0]})
    values, errors = solved_linearly(POWERS, PARABOLA, 0.1)
    assert result.names == ("c[0]", "c[1]", "c[2]")
    np.testing.assert_allclose([result.values["c"], result.errors["c"]], [values, errors], 1e-6)


def test_a_table_of_parameters(fit):
    def peaks(x, rows):
        return sum(height * np.exp(-((x - centre) ** 2)) for height, centre in rows)

    y = peaks(T, [(2, 3), (1, 7)]) + 0.1 * noise(40)
    result = fit(peaks, T, y, 0.1, start={"rows": [[1, 2.5], [1, 7.5]]})
    expected = solved_by_scipy(lambda p: (y - peaks(T, p.reshape(2, 2))) / 0.1, [2, 3, 1, 7])
    assert_agrees(result, *expected)
    assert result.values["rows"].shape == result.errors["rows"].shape == (2, 2)


def test_a_parameter_for_each_group(fit):
    group = np.arange(40) % 4
    result = fit(lambda g, level: level[g.astype(int)], group, Y, start={"level": np.zeros(4)})
    assert result.x == pytest.approx(Y.reshape(10, 4).mean(axis=0))


def test_a_model_may_write_to_its_array_parameter(fit):
    def careless(x, c):
        c *= 2
        c[0] = c[0] / 2
        return np.polyval(c, x)

    result = fit(careless, T, PARABOLA, 0.1, start={"c": np.zeros(3)})
    assert_agrees(result, *np.divide(solved_linearly(POWERS, PARABOLA, 0.1), [1, 2, 2]))


def test_one_element_can_be_fixed_or_bounded(fit):
    result = fit(polynomial, T, PARABOLA, 0.1, start={"c": np.zeros(3)}, fixed={"c[2]": 1})
    assert_agrees(result, *solved_linearly(POWERS[:, :2], PARABOLA - 1, 0.1))
    assert (result.values["c"][2], result.errors["c"][2]) == (1, 0)
    for bounds in {"c[1]": (-1, 1)}, {"c": (-1, None)}, {"c": [(None, 9), (-1, 1), (-9, 9)]}:
        with pytest.warns(pf.FitWarning, match=r"c\[1\] is at its lower bound"):
            assert fit(polynomial, T, PARABOLA, start={"c": [0, 0, 0]}, bounds=bounds).x[1] == -1


def test_a_fixed_parameter_is_reported_with_no_error(fit):
    result = fit(decay, T, Y, 0.1, start={"amp": 4}, fixed={"tau": 2})
    assert_agrees(result, *solved_linearly(np.column_stack([np.exp(-T / 2), T**0]), Y, 0.1))
    assert result.names == ("amp", "base") and result.dof == 38
    assert (result.values["tau"], result.errors["tau"]) == (2, 0)


def test_with_everything_fixed_the_fit_is_only_judged(fit):
    result = fit(decay, T, Y, 0.1, fixed={"amp": 5, "tau": 2, "base": 1})
    assert result.ok and result.dof == 40
    assert result.chi2 == pytest.approx(np.sum(noise(40) ** 2))


@pytest.mark.parametrize("tie", ["amp/5", lambda amp: amp / 5, lambda **all: all["amp"] / 5])
def test_a_tied_parameter_gets_a_propagated_error(fit, tie):
    result = fit(decay, T, Y, 0.1, start=START, tied={"base": tie})
    values, errors = solved_by_scipy(lambda p: (Y - decay(T, *p, p[0] / 5)) / 0.1, [5, 2])
    assert_agrees(result, values, errors)
    found = result.values["base"], result.errors["base"]
    assert found == pytest.approx((values[0] / 5, errors[0] / 5), rel=1e-5)


def test_ties_may_chain_and_bring_in_new_parameters(fit):
    tied = {"base": "share*amp", "amp": "tau*slope"}
    result = fit(decay, T, Y, 0.1, start={"tau": 3, "share": 0.1, "slope": 2}, tied=tied)
    for found, expected in zip((result.values, result.errors), BEST, strict=True):
        assert [found[name] for name in ("amp", "tau", "base")] == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": {"amp": 1, "tua": 1}}, "start names 'tua'.*Did you mean 'tau'"),
        ({"start": {"amp": 1, "tua": 1, "base": 0}}, "start names 'tua'"),
        ({"start": START, "bounds": {"Tau": (0, 9)}}, "bounds names 'Tau'.*Did you mean 'tau'"),
        ({"fixed": {"bass": 1}}, "fixed names 'bass'.*Did you mean 'base'"),
        ({"tied": {"bass": "amp"}}, "tied names 'bass'"),
        ({"tied": {"base": "ampl/2"}}, "uses 'ampl'.*Did you mean 'amp'"),
        ({"tied": {"base": 2}}, "formula or a function"),
        ({"tied": {"base": "amp", "amp": "base"}}, "circle"),
        ({"tied": {"base": "amp"}, "fixed": {"base": 1}}, "both tied and fixed"),
        ({"start": START, "bounds": {"tau": (0, 1)}}, r"start\['tau'\] is 3, outside.*\(0, 1\)"),
        ({"fixed": {"tau": 3}, "bounds": {"tau": (0, 1)}}, r"fixed\['tau'\] is 3, outside"),
        ({"start": START, "bounds": {"tau": (9, 0)}}, "low must be below high"),
        ({"start": START, "bounds": {"tau": (3, 3)}}, "use fixed"),
        ({"start": START, "bounds": {"tau": (np.nan, 9)}}, r"bounds\['tau'\]"),
        ({"start": START, "bounds": {"tau": 5}}, r"Give \(low, high\)"),
        ({"start": START, "bounds": {"tau": (0, 5, 9)}}, r"Give \(low, high\)"),
        ({"start": START, "bounds": ([0, 0, 0], [9, 9, 9])}, "bounds must be a dict"),
        ({"start": START, "bounds": np.zeros((3, 2))}, "bounds must be a dict"),
        ({"start": {"amp": np.nan, "tau": 1}}, r"start\['amp'\] is nan"),
        ({"start": {"amp": None, "tau": 1}}, r"start\['amp'\] is None"),
        ({"start": {"amp": 1j, "tau": 1}}, "real numbers"),
        ({"start": {"amp": "5", "tau": 1}}, "text"),
        ({"start": {"amp": 10**400, "tau": 1}}, r"start\['amp'\]"),
        ({"start": [1, 2]}, "2 values for the parameters amp, tau, base"),
        ({"start": np.array(1.0)}, "start must be a dict"),
        ({"fixed": ["tau"]}, "fixed must be a dict"),
    ],
)
def test_bad_settings_are_refused_by_name(options, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(decay, T, Y, **options)


def test_an_element_cannot_be_tied_or_differ_between_fits():
    x, start = np.linspace(-1, 1, 20), {"c": [1, 1], "d": 1}

    def parabola(x, c, d):
        return c[0] * x**2 + c[1] * x + d

    with pytest.raises(pf.InputError, match=r"'c\[1\]', but only a whole parameter"):
        pf.fit(parabola, x, x**2, 0.1, start=start, tied={"c[1]": "5*d"})
    with pytest.raises(pf.InputError, match="only a whole parameter"):
        pf.fit_many(parabola, x, np.tile(x**2, (3, 1)), start=start, fixed={"c[1]": np.arange(3.0)})
