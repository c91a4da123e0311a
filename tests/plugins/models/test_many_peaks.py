"""Sums of four or more peaks, with no start or with their centers."""

import numpy as np
import pytest
from pytest import approx

import plugfit as pf
from tests.benchmarks.spectra import trial

X = np.linspace(0, 20, 500)
NOISE = np.random.default_rng(0).normal(0, 0.01, (4, 500))
CENTERS, HEIGHTS = np.array([4, 5.2, 9, 12, 13.1]), np.array([1, 0.5, 0.8, 0.4, 1.2])


def peaks(heights=HEIGHTS, centers=CENTERS, x=X):
    return np.exp(-0.5 * ((x[:, None] - centers) / 0.4) ** 2) @ heights


def gaussians(count, *others):
    return " + ".join(["gaussian"] * count + [*others])


def fitted(values, name, count=5):
    return np.array([values[f"gaussian{place}_{name}"] for place in range(1, count + 1)]).T


@pytest.mark.parametrize(
    ("kind", "count", "options"),
    [
        ("lorentzian", 12, {}),
        ("gaussian", 6, {}),
        ("lorentzian", 8, {"centers": "start"}),
        ("gaussian/lorentzian", 4, {}),
    ],
)
def test_random_spectra_reach_the_true_minimum(kind, count, options):
    assert sum(not trial(kind, count, seed, **options)[0] for seed in range(5)) <= 1


def test_peaks_among_dips():
    heights = HEIGHTS * [1, 1, -1, -1, 1]
    result = pf.fit(gaussians(5, "constant"), X, peaks(heights) + NOISE[0], 0.01)
    assert fitted(result.values, "height") == approx(heights, abs=0.03)


@pytest.mark.parametrize(
    ("name", "background"),
    [
        ("exponential", 2 * np.exp(-X / 6)),
        ("logistic", 0.5 / (1 + np.exp(2 * (16 - X)))),
        ("spline", 1 + 0.5 * np.sin(X / 6)),
    ],
)
def test_peaks_on_a_curved_background_in_any_order_of_rows(name, background):
    order = np.random.default_rng(0).permutation(500)
    result = pf.fit(gaussians(5, name), X[order], (peaks() + background + NOISE[0])[order], 0.01)
    assert fitted(result.values, "center") == approx(CENTERS, abs=0.03)


@pytest.mark.parametrize("role", ["start", "fixed"])
def test_given_centers_name_their_peaks_in_any_order(role):
    given = {"gaussian1_center": 13.1, "gaussian4_center": 4.0}
    result = pf.fit(gaussians(5), X, peaks() + NOISE[0], 0.01, **{role: given})
    assert fitted(result.values, "height") == approx(HEIGHTS[[4, 1, 2, 0, 3]], abs=0.03)


def test_given_centers_are_not_lured_to_a_peak_that_the_model_lacks():
    y = peaks() + peaks([3.0], [17.0]) + NOISE[0]
    known = {f"gaussian{place}_center": at for place, at in enumerate(CENTERS, 1)}
    guess = pf.as_model(gaussians(5)).given(known).guess(pf.Data(X, y))
    assert fitted(guess, "height") == approx(HEIGHTS, abs=0.15)


def test_each_row_of_a_batch_is_guessed_as_alone_and_dead_ones_quietly():
    ys = peaks() + NOISE
    ys[1], ys[2, 7] = 0, np.nan
    model = pf.as_model(gaussians(5, "line"))
    many = model.guess_many(pf.Data(X, ys[0]), ys)
    assert fitted(many, "center")[[0, 3]] == approx(np.array([CENTERS] * 2), abs=0.03)
    assert model.guess(pf.Data(X, ys[3])) == approx({name: many[name][3] for name in many})


@pytest.mark.parametrize("count", [1, 2, 5])
def test_too_little_data_still_gives_a_guess(count):
    model = pf.as_model(gaussians(4, "constant"))
    known = {"gaussian1_center": 0.5}
    for x in np.ones(count), np.arange(count):
        for data in pf.Data(x, x + 1), pf.Data(x):
            assert model.guess(data).keys() == set(model.parameters)
            assert model.given(known).guess(data).keys() == set(model.parameters) - set(known)


def test_counts_in_bins():
    edges = np.linspace(0, 20, 201)
    rng = np.random.default_rng(0)
    events = np.append(rng.normal(np.repeat(CENTERS, 2000), 0.3), rng.uniform(0, 20, 1000))
    counts = np.histogram(events, edges)[0]
    result = pf.fit(gaussians(5, "constant"), edges, counts, objective="poisson")
    assert fitted(result.values, "center") == approx(CENTERS, abs=0.03)
