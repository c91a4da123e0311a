"""The Hill curve, as a pharmacologist uses it."""

import numpy as np
import pytest
from pytest import approx

import plugfit as pf

DOSES = np.repeat([0, *np.geomspace(1e-9, 1e-5, 9)], 3)
NOISE = np.random.default_rng(0).normal(0, 4, (400, len(DOSES)))
ON_LOG_DOSE = {"name": "hill", "log_dose": True}


def response(control, saturated, ec50=2e-7, power=1.3):
    return control + (saturated - control) * DOSES**power / (ec50**power + DOSES**power)


@pytest.mark.parametrize("engine", ["auto", "python"])
@pytest.mark.parametrize(("ends", "slope"), [((5, 95), 1.3), ((95, 5), -1.3)])
def test_top_is_above_bottom_and_the_slope_gives_the_direction(ends, slope, engine):
    result = pf.fit("hill", DOSES, response(*ends), engine=engine)
    assert result.values == approx({"bottom": 5, "top": 95, "ec50": 2e-7, "slope": slope}, rel=1e-5)
    assert np.isfinite(result.covariance).all()


@pytest.mark.parametrize(
    ("ends", "fixed", "expected"),
    [
        ((100, 0), {"bottom": 0}, {"top": 100, "slope": -1.3}),
        ((0, -100), {"bottom": 0}, {"top": -100, "slope": 1.3}),
        ((100, 150), {"top": 100}, {"bottom": 150, "slope": -1.3}),
        ((100, 0), {"bottom": 0, "top": 100}, {"slope": -1.3}),
        ((100, 0), {"slope": 1.3}, {"bottom": 100, "top": 0}),
        ((0, -100), {"bottom": 0, "ec50": 2e-7}, {"top": -100, "slope": 1.3}),
    ],
)
def test_what_is_fixed_decides_the_direction(ends, fixed, expected):
    expected = {"ec50": 2e-7} | fixed | expected
    result = pf.fit("hill", DOSES, response(*ends), fixed=fixed)
    assert result.values == approx(expected, rel=1e-5, abs=1e-4)
    assert result.values["ec50"] == approx(2e-7, rel=1e-5)
    fits = pf.fit_many("hill", DOSES, response(*ends) + NOISE[:20], 4.0, fixed=fixed)
    assert (np.sign(fits.values["slope"]) == np.sign(expected["slope"])).all()


def test_dose_and_log_dose_give_one_answer():
    doses, y = DOSES[3:], (response(100, 0) + NOISE[0])[3:]
    plain, logged = pf.fit("hill", doses, y), pf.fit(ON_LOG_DOSE, np.log10(doses), y)
    for name in "ec50", "log_ec50", "slope":
        assert tuple(plain.interval(name)) == approx(tuple(logged.interval(name)), rel=1e-4)


def test_a_shared_ec50_for_a_rising_and_a_falling_curve():
    ys = {"up": response(0, 100) + NOISE[0], "down": response(90, 20) + NOISE[1]}
    sets = {label: pf.Data(DOSES, y, 4.0) for label, y in ys.items()}
    result = pf.fit_joint("hill", sets, shared=["ec50"])
    assert result.values["ec50"] == approx(2e-7, abs=3 * result.errors["ec50"])
    assert result.values["up_slope"] > 0 > result.values["down_slope"]


def test_on_a_background_with_its_bottom_fixed():
    y = response(20, 100) - 3e6 * DOSES
    result = pf.fit("hill + line", DOSES, y, fixed={"hill_bottom": 0})
    assert result.ok and result.values["hill_ec50"] == approx(2e-7, rel=1e-4)


@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")  # a few of the fits are flagged
def test_the_interval_of_log_ec50_covers():
    fits = pf.fit_many("hill", DOSES, response(100, 0) + 2 * NOISE, 8.0)
    ec50, error = fits.values["ec50"], fits.errors["ec50"]
    covered = np.abs(np.log(ec50 / 2e-7)) < 1.96 * error / ec50
    assert covered.mean() == approx(0.95, abs=0.03)


@pytest.mark.parametrize(
    ("name", "message"),
    [("hill", "log_dose"), ("michaelis-menten", "negative x"), ("stretched-exponential", "start")],
)
def test_negative_x(name, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(name, np.log10(DOSES[3:]), response(0, 1)[3:])
