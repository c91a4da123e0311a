"""Guesses that heed fixed and started values, and amplitudes that only matter as ratios."""

import numpy as np
import pytest
from pytest import approx

import plugfit as pf

X = np.linspace(0, 10, 200)
NOISE = np.random.default_rng(0).normal(0, 0.05, (10, 200))
EVENTS = np.append(np.random.default_rng(0).normal(4, 0.5, 400), np.linspace(0, 10, 600))
PLAIN = {"support": (0, 10), "objective": "unbinned"}


def peak(height, center, sigma):
    return height * np.exp(-0.5 * ((X - center) / sigma) ** 2)


@pytest.mark.parametrize("role", ["start", "fixed"])
def test_a_named_center_picks_the_weaker_peak(role):
    ys = peak(1, 3, 0.4) + peak(4, 7, 0.1) + NOISE
    fits = pf.fit_many("gaussian + gaussian", X, ys, 0.05, **{role: {"gaussian2_center": 3}})
    assert fits.values["gaussian2_sigma"] == approx(np.full(10, 0.4), abs=0.04)
    assert fits.values["gaussian1_center"] == approx(np.full(10, 7), abs=0.01)


def test_the_rest_of_a_guess_belongs_to_the_known_center():
    data = pf.Data(X, peak(1, 3, 0.5) + peak(9, 8, 0.05))
    guess = pf.models["gaussian"](prefix="a_").given({"a_center": 3.0}).guess(data)
    assert guess == approx({"a_height": 1, "a_sigma": 0.5}, rel=0.5)


def test_a_known_width_leaves_twins_in_rising_order():
    y = peak(1, 3, 0.3) + peak(4, 7, 0.4) + NOISE[0]
    result = pf.fit("gaussian + gaussian", X, y, 0.05, fixed={"gaussian1_sigma": 0.3})
    assert result.values["gaussian1_center"] == approx(3, abs=0.03)


def test_a_plain_unbinned_gaussian_is_the_mean_and_deviation():
    events = EVENTS[:400]
    result = pf.fit("gaussian", events, support=(None, None), objective="unbinned")
    assert result.values == approx({"height": 1, "center": events.mean(), "sigma": events.std()})
    assert result.errors["center"] == approx(events.std() / 20)
    assert result.roles == {"height": "fixed"}


@pytest.mark.parametrize(
    ("options", "held"),
    [({}, "offset"), ({"fixed": {"height": 1e9}}, "height"), ({"start": {"offset": 3}}, "offset")],
)
def test_one_amplitude_is_held_and_shares_come_out(options, held):
    result = pf.fit("gaussian + constant", EVENTS, **PLAIN, **options)
    assert result.roles == {held: "fixed"}
    assert result.derive("area/(area + 10*offset)").value == approx(0.4, abs=0.02)


def test_each_data_set_holds_its_own_amplitude():
    datasets = {name: pf.Data(EVENTS[i::2], support=(0, 10)) for i, name in enumerate("ab")}
    for shared, held in (["center"], 2), (["height"], 1):
        result = pf.fit_joint("gaussian + constant", datasets, shared=shared, objective="unbinned")
        assert len(result.roles) == held
    fits = pf.fit_many("gaussian + constant", EVENTS.reshape(-1, 2).T, **PLAIN)
    assert fits.values["center"] == approx([4, 4], abs=0.15)
