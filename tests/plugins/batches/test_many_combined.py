"""`fit_many` with fixed values for each fit, gaps in shared columns, and derived quantities."""

import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import plugfit as pf

T = np.linspace(0, 10, 40)
TAUS = np.array([1.5, 2, 3])
YS = np.random.default_rng(0).poisson(50 * np.exp(-T / TAUS[:, None]) + 5) * 1.0
START = {"amp": 40, "base": 4}


def decay(t, amp, tau, base):
    return amp * np.exp(-t / tau) + base


def stacked(t, amp, tau, base):
    return np.sum(np.array([amp, tau])) * 0 + amp * np.exp(-t / tau) + base


def assert_row(fits, row, single):
    for name, value in single.values.items():
        assert fits.values[name][row] == approx(value, abs=0.02 * single.errors[name] + 1e-12)
        assert fits.errors[name][row] == approx(single.errors[name], rel=0.02)
    assert fits.dof[row] == single.dof


def test_a_fixed_value_for_each_fit_gives_linear_least_squares():
    fits = pf.fit_many(decay, T, YS, fixed={"tau": TAUS})
    for row, tau in enumerate(TAUS):
        exact = np.linalg.lstsq(np.column_stack([np.exp(-T / tau), T**0]), YS[row])[0]
        assert fits.x[row] == approx(exact)
        assert fits[row].x == approx(exact)
    assert np.array_equal(fits.values["tau"], TAUS)


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "poisson"},
        {"objective": "huber"},
        {"sigma": 3.5, "sigma_x": 0.02},
        {"engine": "python"},
        {"model": stacked},
        {"model": "exponential + constant", "start": None},
        {"start": {"amp": 40}, "tied": {"base": "amp/tau/4"}},
        {"priors": {"amp": stats.norm(50, 1)}},
    ],
)
def test_fixed_values_for_each_fit_combine(options):
    options = {"model": decay, "x": T, "start": START, **options}
    fits = pf.fit_many(ys=YS, fixed={"tau": TAUS}, **options)
    for row, tau in enumerate(TAUS):
        assert_row(fits, row, pf.fit(y=YS[row], fixed={"tau": tau}, **options))


def test_a_missing_fixed_value_loses_only_its_fit():
    with pytest.warns(pf.FitWarning):
        fits = pf.fit_many(decay, T, YS, fixed={"tau": [np.nan, 2, 3]})
    assert fits.ok.tolist() == [False, True, True]


@pytest.mark.filterwarnings("ignore:1 of 3 fits")  # the last centre plainly misses its events
def test_events_take_fixed_values_for_each_fit():
    events = np.random.default_rng(0).normal(0, 1, (3, 100))
    options = {"support": (None, None), "objective": {"name": "unbinned", "extended": True}}
    fits = pf.fit_many("gaussian", events, fixed={"center": [0, 0.5, 1]}, **options)
    spreads = np.sqrt(np.mean((events - [[0], [0.5], [1]]) ** 2, axis=1))
    assert fits.values["sigma"] == approx(spreads, rel=1e-4)
    assert pf.fit_many("gaussian", events, **options).dof.tolist() == [97] * 3


@pytest.mark.filterwarnings("ignore:.*uneven scatter")  # a parabola through a decay of counts
def test_an_array_parameter_as_long_as_the_batch_is_shared():
    fits = pf.fit_many(lambda t, c: np.polyval(c, t), T, YS, start={"c": [1, 1, 1]})
    assert fits.values["c"] == approx(np.polyfit(T, YS.T, 2).T)


@pytest.mark.parametrize("column", ["x", "sigma"])
@pytest.mark.parametrize("is_masked", [False, True])
def test_a_gap_in_a_shared_column_is_left_out_of_every_fit(column, is_masked):
    columns = {"x": T.copy(), "sigma": np.linspace(5, 2, 40)}
    kept = {name: values[1:] for name, values in columns.items()}
    columns[column][0] = np.nan
    if is_masked:
        columns[column] = np.ma.masked_invalid(columns[column])
    policy = "raise" if is_masked else "omit"
    fits = pf.fit_many("exponential + constant", ys=YS, nan_policy=policy, **columns)
    assert_row(fits, 1, pf.fit("exponential + constant", y=YS[1, 1:], **kept))


def test_a_list_of_masked_rows_keeps_its_masks():
    rows = [np.ma.array(row + 1e3 * (T == 0), mask=T == 0) for row in YS]
    assert pf.fit_many("line", T, rows).x == approx(np.polyfit(T[1:], YS[:, 1:].T, 1).T)


@pytest.mark.filterwarnings("ignore:.*uneven")  # counts, fitted with one scatter
def test_priors_weigh_against_the_points_that_are_present():
    ys, options = YS.copy(), {"priors": {"tau": stats.norm(2.5, 0.1)}, "nan_policy": "omit"}
    ys[1, ::2] = np.nan
    fits = pf.fit_many(decay, T, ys, start=START, **options)
    assert_row(fits, 1, pf.fit(decay, T, ys[1], start=START, **options))


def test_windows_far_apart_in_x_cannot_share_an_origin():
    with pytest.raises(pf.InputError, match="no one origin suits amplitude"):
        pf.fit_many("exponential", T + np.array([[0], [1e3], [2e3]]), YS)


def test_derived_quantities_of_every_fit():
    fits = pf.fit_many("exponential + constant", T, YS)
    half_life = fits.derive("half_life", level=0.95)
    assert half_life.value == approx(np.log(2) * fits.values["tau"])
    assert half_life.error == approx(np.log(2) * fits.errors["tau"])
    assert half_life.high - half_life.value == approx(stats.t.ppf(0.975, 37) * half_life.error)
    peak = fits.derive(lambda amplitude, offset: amplitude + offset)
    assert peak.error[2] ** 2 == approx([1, 0, 1] @ fits[2].covariance @ [1, 0, 1], rel=1e-4)


def test_fits_can_be_pickled():
    fits = pickle.loads(pickle.dumps(pf.fit_many("line", T, YS)))
    assert fits[1].x == approx(np.polyfit(T, YS[1], 1))


def test_an_optimizers_doubt_falls_only_on_its_own_fit():
    class Wary(pf.optimizers["lm"]):
        def minimize_many(self, problem, rng):
            best = super().minimize_many(problem, rng)
            if best.max() > 2:
                problem.doubt("Too steep.")
            return best

    x = np.array([1.0, 2, 3])
    ys = np.outer([1, 3, 1.5], x) + np.array([0.1, 0.1, -0.1])
    with pytest.warns(pf.FitWarning):
        assert pf.fit_many("a*x", x, ys, 0.1, optimizer=Wary()).ok.tolist() == [True, False, True]


@pytest.mark.parametrize("engine", ["auto", "python"])
def test_a_complex_quantity_is_refused_and_not_cut_to_its_real_part(engine):
    x = np.array([1.0, 2, 3])
    fits = pf.fit_many("a*x", x, np.outer([1, 3], x) + np.array([1, 1, -1]), 1, engine=engine)
    with pytest.raises(pf.InputError, match="must be real"):
        fits.derive(lambda a: 1 + 1j * a)
