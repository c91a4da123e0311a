"""Fits with no start."""

import numpy as np
import pytest

import plugfit as pf
from tests.benchmarks.model_cases import (
    COUNTED,
    FORMS_ON_BACKGROUNDS,
    SHAPES,
    SUMS,
    counted_trial,
    trial,
)

UNIX = 1.7e9


@pytest.mark.parametrize("model", [*SHAPES, *SUMS])
@pytest.mark.thorough
def test_random_data_sets_reach_the_true_minimum(model):
    assert sum(not trial(model, seed)[1] for seed in range(50)) <= 1


@pytest.mark.parametrize("model", FORMS_ON_BACKGROUNDS)
def test_shapes_of_free_form_on_a_background(model):
    assert sum(not trial(model, seed)[1] for seed in range(15)) <= 1


@pytest.mark.parametrize("is_binned", [True, False])
@pytest.mark.parametrize("model", COUNTED)
def test_counts_and_events(model, is_binned):
    assert all(counted_trial(model, seed, is_binned)[1] for seed in range(6))


@pytest.mark.parametrize("background", ["", " + constant", " + line"])
@pytest.mark.parametrize(
    "name",
    [
        name
        for name in SHAPES
        if name not in ("constant", "line", "polynomial", "gaussian-2d", "hill")
    ],
)
def test_exact_data_are_ok_on_any_background(name, background):
    x, (curve, draw) = np.linspace(0, 1, 101), SHAPES[name]
    y = curve(x, *draw(np.random.default_rng(3), 50)) + 1e3 * bool(background)
    x += 0.05 * (name == "power-law")
    result = pf.fit(name + background, x, y)
    assert result.ok
    np.testing.assert_allclose(result.predict(x), y, atol=1e-8)


@pytest.mark.parametrize(
    "model", [*SHAPES, *SUMS[:2], "gaussian + lorentzian + line", "sine + line"]
)
def test_rows_are_guessed_alike_together_or_apart_and_dead_ones_quietly(model):
    rng, x = np.random.default_rng(1), np.linspace(0.05, 1, 64)
    x = np.array(np.meshgrid(x[::5], x[::6])) if "2d" in model else x
    shapes = [SHAPES[name] for name in model.split(" + ")]
    ys = np.array([sum(f(x, *draw(rng, 64)) for f, draw in shapes) for _ in range(8)])
    ys += rng.normal(0, 0.01, ys.shape)
    ys[1], ys[3], ys[5], ys[6, ..., 4] = 0, 7, np.inf, np.nan
    model, before = pf.as_model(model), ys.copy()
    many = model.guess_many(pf.Data(x, ys[0]), ys)
    np.testing.assert_array_equal(ys, before)
    assert {name: column.shape for name, column in many.items()} == dict.fromkeys(
        model.parameters, (8,)
    )
    for row in 0, 2, 7:
        one = model.guess(pf.Data(x, ys[row]))
        assert one == pytest.approx({name: column[row] for name, column in many.items()}, rel=1e-4)


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("model", [name for name in [*SHAPES, *SUMS] if "2d" not in name])
def test_too_little_data_still_gives_a_guess(model, count):
    model = pf.as_model(model)
    for x in np.ones(count), np.arange(count):
        for data in pf.Data(x, x + 1), pf.Data(x):
            assert model.guess(data).keys() == set(model.parameters)


def test_unix_time_moves_the_origin_and_says_so():
    t = UNIX + np.linspace(0, 600, 100)
    model = pf.as_model("exponential + constant").anchored(t)
    result = pf.fit(model, t, 5 * np.exp((UNIX - t) / 90) + 1)
    assert result.values == pytest.approx({"amplitude": 5, "tau": 90, "offset": 1})
    assert result.derived["origin"].value == UNIX
    assert "origin=1700000000.0" in str(result)


def test_the_origin_stays_where_it_can_or_is_stated():
    years = np.arange(1990.0, 2021)
    assert pf.as_model("polynomial").anchored(years).origin == 0
    assert pf.as_model("exponential").anchored(years - 1980).origin == 0
    assert pf.models["sine"](origin=5).anchored(years).origin == 5
    assert pf.as_model("sine + line").measured_at_origin == ("phase",)


def test_a_high_degree_far_from_zero_agrees_with_numpy():
    t = UNIX + np.linspace(0, 3600, 200)
    y = np.random.default_rng(0).normal(size=200)
    result = pf.fit(pf.models["polynomial"](8).anchored(t), t, y)
    np.testing.assert_allclose(
        result.predict(t), np.polynomial.Polynomial.fit(t, y, 8)(t), atol=1e-8
    )


def test_a_step_on_a_background_has_a_positive_rate():
    x = np.linspace(0, 10, 60)
    values = pf.fit("logistic + constant", x, 1 + 4 / (1 + np.exp(2 * (x - 6)))).values
    assert values == pytest.approx({"height": -4, "center": 6, "rate": 2, "offset": 5})


def test_a_wave_seen_in_bursts():
    rng = np.random.default_rng(0)
    t = (rng.uniform(0, 100, (12, 1)) + rng.uniform(0, 2, (12, 15))).ravel()
    result = pf.fit("sine + constant", t, np.sin(2 * np.pi * 1.7 * t) + rng.normal(3, 0.3, 180))
    assert result.values["frequency"] == pytest.approx(1.7, abs=1e-3)


def test_a_narrow_peak_and_a_fast_wave_in_many_points():
    x, noise = np.linspace(0, 1, 100_000), np.random.default_rng(0).normal(0, 0.3, 100_000)
    peak = pf.fit("gaussian + line", x, np.exp(-0.5 * ((x - 0.7) / 3e-4) ** 2) + x + noise)
    assert peak.values["center"] == pytest.approx(0.7, abs=1e-4)
    wave = pf.fit("sine", x, np.sin(2 * np.pi * 31234.4 * x) + noise)
    assert wave.values["frequency"] == pytest.approx(31234.4, abs=0.01)


def test_a_decay_sampled_over_decades():
    t = np.geomspace(1e-6, 1e2, 80)
    assert pf.fit("exponential", t, 3 * np.exp(-t / 1e-4)).values["tau"] == pytest.approx(1e-4)


def test_sparse_counts_start_where_the_likelihood_exists():
    edges, model = np.linspace(0, 10, 201), pf.as_model("gaussian + line")
    x = (edges[1:] + edges[:-1]) / 2
    mean = 3 * np.exp(-0.5 * ((x - 3) / 0.4) ** 2) + 0.03 * (10 - x)
    counts = np.random.default_rng(0).poisson(mean, (200, 200))
    starts = model.guess_many(pf.Data(edges, counts[0]), counts)
    assert model(edges, **{name: column[:, None] for name, column in starts.items()}).min() > 0
    assert np.median(starts["height"]) == pytest.approx(3 / 0.05, rel=0.15)


def test_events_with_long_tails():
    events = 5 + 2 * np.random.default_rng(0).standard_cauchy(5000)
    start = pf.as_model("lorentzian").guess(pf.Data(events))
    assert start == pytest.approx({"height": 2500 / np.pi, "center": 5, "gamma": 2}, rel=0.3)


@pytest.mark.parametrize("form", ["grids", "sparse", "columns", "array", "dict"])
def test_a_spot_takes_any_form_of_x(form):
    X, Y = np.meshgrid(np.arange(21.0), np.arange(15.0))
    u, v = (X - 12) / 3, (Y - 5) / 2
    z = 7 - 4 * np.exp(-(u * u - u * v + v * v) / 1.5)
    x, z = {
        "grids": ((X, Y), z),
        "sparse": ((X[:1], Y[:, :1]), z),
        "columns": ((X.ravel(), Y.ravel()), z.ravel()),
        "array": (np.array([X, Y]), z),
        "dict": ({"east": X, "north": Y}, z),
    }[form]
    result = pf.fit([{"name": "gaussian-2d", "tilted": True}, "constant"], x, z)
    assert list(result.values.values()) == pytest.approx([-4, 12, 5, 3, 2, 0.5, 7])
