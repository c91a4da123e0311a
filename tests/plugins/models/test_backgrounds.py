"""The spline and the Shirley background."""

import numpy as np
import pytest
from pytest import approx
from scipy import interpolate, special

import plugfit as pf
from plugfit_plugins.cli import main
from tests.benchmarks import instruments

# On exact data the residuals are the error of discretisation, which is largest at the peak.
pytestmark = pytest.mark.filterwarnings("ignore:The scatter is so uneven")

Spline, Shirley = pf.models["spline"], pf.models["shirley"]
X = np.linspace(0, 10, 200)
NOISE = np.random.default_rng(0).normal(0, 0.01, (3, 200))
TRUTH = {"height": 2.0, "center": 4.0, "sigma": 0.3, "step": 0.2, "offset": 1.0}
SPECTRUM = "gaussian + shirley + constant"


def peak(x):
    return 2 * np.exp(-0.5 * ((x - 4) / 0.3) ** 2)


def step(x):
    return 0.2 * 2 * 0.3 * np.sqrt(2 * np.pi) * special.ndtr((x - 4) / 0.3)


def spectrum(x):
    return peak(x) + step(x) + 1


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1.7e9, 60), (0, 1e-15)])
def test_a_spline_is_the_least_squares_natural_spline(offset, unit):
    knots, y = np.linspace(0, 10, 7), np.sin(X / 4) + NOISE[0]
    design = interpolate.CubicSpline(knots, np.eye(7), bc_type="natural")(X)
    result = pf.fit(Spline(7), offset + unit * X, y, 0.01)
    assert result.engine == "compiled"
    assert result.x == approx(np.linalg.lstsq(design, y)[0], abs=1e-7)
    assert result.covariance == approx(1e-4 * np.linalg.inv(design.T @ design), rel=1e-5)


def test_a_spline_goes_through_its_knots_and_straight_on():
    spline = interpolate.CubicSpline([0, 1, 4], [2, 5, 3], bc_type="natural")
    expected = [2 - 50 * spline(0, 1), 2, 5, 3, 3 + spline(4, 1)]
    assert Spline([0, 1, 4])([-50, 0, 1, 4, 5], y0=2, y1=5, y2=3) == approx(expected)


@pytest.mark.parametrize(
    ("model", "curve"),
    [("gaussian + spline", lambda x: peak(x) + np.sin(x / 4)), (SPECTRUM, spectrum)],
)
def test_the_curve_is_the_same_on_any_grid_in_a_batch_and_after_loading(model, curve, tmp_path):
    ys, part = curve(X) + NOISE, np.linspace(3.9, 6, 777)
    result = pf.fit(model, X, ys[0], 0.01)
    assert result.ok
    assert result.engine == "compiled"
    assert result.predict(part) == approx(curve(part), abs=0.01)
    assert result.predict(X[150:80:-3]) == approx(result.predict()[150:80:-3])
    assert result.band(X[90:99]).error == approx(result.band().error[90:99])
    result.save(tmp_path / "fit.json")
    assert pf.load(tmp_path / "fit.json").predict(part) == approx(result.predict(part))
    assert pf.fit_many(model, X, ys, 0.01).x[0] == approx(result.x, rel=1e-5, abs=1e-6)
    assert pf.fit(model, X, ys[0], 0.01, engine="python").x == approx(result.x, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("layout", ["rising", "falling", "uneven", "far"])
def test_a_shirley_step_is_the_integral_of_its_peak(layout):
    uneven = np.random.default_rng(0).uniform(0, 10, 200)
    x = {"falling": X[::-1], "uneven": uneven}.get(layout, X)
    offset = 1e6 * (layout == "far")
    values = pf.fit(SPECTRUM, x + offset, spectrum(x)).values
    assert values | {"center": values["center"] - offset} == approx(TRUTH, rel=1e-5)


@pytest.mark.parametrize("case", instruments.CASES)
@pytest.mark.thorough
def test_random_data_sets_reach_the_true_minimum(case):
    assert all(instruments.trial(case, seed) for seed in range(2))


def test_either_side_can_be_the_high_one():
    y = peak(X) + step(10) - step(X)
    left = pf.fit(["gaussian", Shirley(side="left")], X, y).values
    assert left["step"] == approx(0.2, rel=1e-5)
    signed = pf.fit(SPECTRUM, X, y).values
    assert (signed["step"], signed["offset"]) == approx((-0.2, step(10)), rel=1e-5)


def test_the_step_follows_peaks_and_functions_wherever_they_stand_and_no_background():
    def other(x, size=1.0):
        return size * peak(x - 3)

    model = pf.as_model(["line", "shirley", "gaussian", other, "exponential"], X)
    values = dict.fromkeys(model.parameters, 1.0) | TRUTH
    del values["offset"]
    assert model.components(X, **values)["shirley"] == approx(step(X) + step(X - 3), abs=1e-6)


def test_masked_points_still_raise_the_step():
    result = pf.fit(SPECTRUM, X, spectrum(X), ranges=[(0, 3.8), (4.1, 10)])
    assert result.values == approx(TRUTH, rel=1e-5)


def test_data_sets_of_other_ranges_get_their_own_grid_from_a_config_too():
    sets = {"a": X[:100], "b": X[30:]}
    data = {name: {"x": x.tolist(), "y": spectrum(x).tolist()} for name, x in sets.items()}
    result = pf.run({"model": SPECTRUM, "data": data, "shared": ["step"], "scatter": "pooled"})
    assert result.values["step"] == approx(0.2, rel=1e-5)
    assert result.predict([9.0], dataset="b") == approx(spectrum(9.0), rel=1e-5)


@pytest.mark.parametrize(
    ("name", "options"), [("spline", {"knots": [0, 12]}), ("shirley", {"grid": (0, 12, 240)})]
)
def test_a_batch_over_different_ranges_must_be_told_the_whole_range(name, options):
    xs = np.array([X, X + 2])
    ys = (spectrum(xs) if name == "shirley" else peak(xs)) + NOISE[:2]
    rest = ["gaussian", *["constant"] * (name == "shirley")]
    with pytest.raises(pf.InputError, match=next(iter(options))):
        pf.fit_many([name, *rest], xs, ys, 0.01)
    fits = pf.fit_many([{"name": name, **options}, *rest], xs, ys, 0.01)
    assert fits.values["center"] == approx([4, 4], abs=0.003)


def test_a_shirley_background_from_the_command_line(tmp_path):
    table, saved = tmp_path / "scan.csv", tmp_path / "fit.json"
    np.savetxt(table, np.c_[X, spectrum(X) + NOISE[0]], delimiter=",", header="x,y", comments="")
    assert main(["fit", str(table), "--model", SPECTRUM, "--save", str(saved)]) == 0
    assert pf.load(saved).values == approx(TRUTH, rel=0.02)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Spline(1), "at least 2"),
        (lambda: Spline([3, 1, 2]), "rising order"),
        (lambda: Spline([0, np.nan]), "rising order"),
        (lambda: Spline(2)(X, y0=1, y1=1), "anchored"),
        (lambda: pf.fit("spline", np.ones(9), X[:9]), "two different"),
        (lambda: pf.fit("spline", (X, X), X), "one real x"),
        (lambda: pf.fit("shirley + constant", X, X), "follows peaks"),
        (lambda: pf.fit("shirley", X, X), "follows peaks"),
        (lambda: pf.as_model(SPECTRUM)(X, **TRUTH), "anchored"),
        (lambda: Shirley(side="up"), "'right' or 'left'"),
        (lambda: Shirley(grid=(1, 0, 5)), "low, high, points"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(pf.InputError, match=message):
        attempt()
