"""Models convolved with a response, against closed forms for a Gaussian one."""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import plugfit as pf

# On exact data the residuals are the error of discretisation, which is largest at the peak.
pytestmark = pytest.mark.filterwarnings("ignore:The scatter is so uneven")

Convolved = pf.models["convolved"]
WIDTH, T = 0.15, np.arange(400) * 0.05
RESPONSE = 37 * stats.norm.pdf(T, 2, WIDTH)
SPLINE_ERROR = 3 * (0.05 / WIDTH) ** 4 / 720  # of a cubic spline through a Gaussian of height 1
TRUTH = {"amplitude": 3000.0, "tau": 2.5, "shift": 0.07, "offset": 5.0}


def decay(t, amplitude, tau, shift=0.0, offset=0.0):
    return amplitude * tau * stats.exponnorm.pdf(t, tau / WIDTH, 2 + shift, WIDTH) + offset


def plain(t, amplitude=1000.0, tau=1.0):
    return amplitude * np.exp(-t / tau)


COUNTS = np.random.default_rng(0).poisson(decay(T, **TRUTH), (200, 400))
MODEL = Convolved("exponential", RESPONSE, shift=True) + "constant"


@pytest.mark.parametrize(("tau", "bias"), [(5, 1e-4), (0.5, 1e-4), (0.05, 2e-3)])
def test_a_lifetime_is_unbiased_down_to_one_channel(tau, bias):
    truth = TRUTH | {"tau": tau}
    result = pf.fit(MODEL, T, decay(T, **truth))
    assert result.engine == "compiled"
    assert result.values == approx(truth, rel=bias)


@pytest.mark.parametrize("model", [plain, "amplitude*exp(-x/tau)", pf.models["exponential"]])
@pytest.mark.parametrize("engine", ["compiled", "python"])
def test_any_kind_of_model_on_either_engine(model, engine):
    summed = Convolved(model, RESPONSE, causal=True, shift=True) + "constant"
    result = pf.fit(summed, T, decay(T, **TRUTH), engine=engine, start={"amplitude": 2000})
    assert result.values == approx(TRUTH, rel=1e-4)


def test_rows_in_any_order_units_and_offsets():
    order = np.random.default_rng(0).permutation(400)
    model = Convolved("exponential", RESPONSE[order], shift=True) + "constant"
    values = pf.fit(model, (T[order] + 1e5) * 1e-9, decay(T, **TRUTH)[order]).values
    assert values == approx(TRUTH | {"tau": 2.5e-9, "shift": 0.07e-9}, rel=1e-4, abs=0)


@pytest.mark.parametrize("own_x", [np.linspace(1, 3, 90), 1 + np.linspace(0, 1.5, 150) ** 2])
def test_a_response_with_its_own_x_and_data_that_begin_after_it(own_x):
    model = Convolved("exponential", stats.norm.pdf(own_x, 2, WIDTH), own_x).anchored(T)
    for t in np.geomspace(0.1, 30, 50), np.array([9.0, 8.0]), np.array([-7.0, -6.0]):
        assert model(t, amplitude=1, tau=2) == approx(decay(t, 1, 2), abs=1e-5)


def test_a_response_in_bins_is_not_blurred_by_them_twice():
    edges = np.arange(201) * 0.1
    counts = 1e4 * np.diff(stats.exponnorm.cdf(edges, 0.2 / WIDTH, 2, WIDTH)) + 0.5
    model = Convolved("exponential", np.diff(stats.norm.cdf(edges, 2, WIDTH))) + "constant"
    result = pf.fit(model, edges, counts, objective={"name": "poisson", "fractions": "allow"})
    assert result.values == approx({"amplitude": 5e4, "tau": 0.2, "offset": 5}, rel=1e-3)


@pytest.mark.parametrize("form", ["kernel", "on the grid", "own x"])
@pytest.mark.parametrize("x", [T, T[::-1]])
def test_a_peak_at_the_edge_becomes_a_voigt_profile(form, x):
    offsets = np.linspace(-1, 1, 41)
    response = {
        "kernel": (stats.norm.pdf(offsets, 0, WIDTH),),
        "on the grid": (stats.norm.pdf(x, 11.03, WIDTH),),
        "own x": (stats.norm.pdf(offsets * 0.9, 0, WIDTH), offsets * 0.9),
    }[form]
    y = special.voigt_profile(x - 0.3, WIDTH, 0.2) + 1
    result = pf.fit(Convolved("lorentzian", *response) + "constant", x, y)
    assert result.predict() == approx(y, abs=SPLINE_ERROR)
    assert (result.values["center"], result.values["gamma"]) == approx((0.3, 0.2), rel=1e-4)
    assert result.derived["area"].value == approx(1, rel=1e-4)


def test_a_skew_kernel_is_in_the_order_of_the_rows():
    kernel, x = np.array([1.0, 6, 3, 2, 1]), T[::-1]
    model = Convolved("gaussian", kernel).anchored(x)
    lags = -0.05 * (np.arange(5) - np.average(np.arange(5), weights=kernel))
    expected = np.exp(-0.5 * ((x[:, None] - lags - 5) / 0.3) ** 2) @ kernel / kernel.sum()
    assert model(x, height=1, center=5, sigma=0.3) == approx(expected, abs=1e-5)


def test_intervals_cover_in_a_batch_that_agrees_with_single_fits():
    fits = pf.fit_many(MODEL, T, COUNTS, objective="poisson")
    assert fits.ok.mean() > 0.97
    assert fits.x[3] == approx(pf.fit(MODEL, T, COUNTS[3], objective="poisson").x, rel=1e-5)
    for name, value in TRUTH.items():
        pulls = (fits.values[name] - value) / fits.errors[name]
        assert (pulls.mean(), pulls.std()) == approx((0, 1), abs=0.22), name


def test_counts_with_no_background():
    counts = np.random.default_rng(0).poisson(decay(T, 3000, 2.5))
    result = pf.fit(Convolved("exponential", RESPONSE), T, counts, objective="poisson")
    assert result.ok
    assert result.values["tau"] == approx(2.5, abs=3 * result.errors["tau"])


def test_the_times_of_single_photons():
    rng = np.random.default_rng(0)
    times = rng.normal(2, WIDTH, 3000) + rng.exponential(1.5, 3000)
    model = Convolved("exponential", RESPONSE, T)
    result = pf.fit(model, times[times < 15], support=(0, 15), objective="unbinned")
    assert result.values["tau"] == approx(1.5, abs=3 * 1.5 / np.sqrt(3000))


def test_points_that_are_left_out_still_hold_their_response():
    result = pf.fit(MODEL, T, decay(T, **TRUTH), ranges=(2.1, 15), mask=T == T[60])
    assert result.values == approx(TRUTH, rel=1e-3)


@pytest.mark.parametrize("inner", ["exponential", "amplitude*exp(-x/tau)"])
def test_other_x_bands_and_saving(inner, tmp_path):
    model = Convolved(inner, RESPONSE, causal=True, shift=True) + "constant"
    result = pf.fit(model, T, COUNTS[0], objective="poisson", start={"amplitude": 2000})
    other = np.linspace(1.5, 30, 333)
    assert result.predict(other) == approx(decay(other, **result.values), abs=3000 * SPLINE_ERROR)
    assert result.band(T[40:60]).error == approx(result.band().error[40:60])
    result.save(tmp_path / "fit.json")
    assert pf.load(tmp_path / "fit.json").predict(other) == approx(result.predict(other))


def test_a_sum_of_decays_is_guessed_in_order():
    y = decay(T, 1000, 4.0, -0.04) + decay(T, 3000, 0.3, -0.04, 5)
    model = Convolved("exponential + exponential", RESPONSE, shift=True) + "constant"
    assert pf.fit(model, T, y).x == approx([3000, 0.3, 1000, 4, -0.04, 5], rel=1e-3)


@pytest.mark.parametrize("response", ["irf", 3, RESPONSE.tolist()], ids=["name", "number", "list"])
def test_from_a_config(response, tmp_path):
    file = tmp_path / "decay.csv"
    columns = np.c_[T, decay(T, **TRUTH), RESPONSE]
    np.savetxt(file, columns, delimiter=",", header="t,n,irf", comments="")
    inner = {"model": "amplitude*exp(-t/tau)", "causal": True, "shift": True}
    config = {
        "model": [{"name": "convolved", "response": response, **inner}, "constant"],
        "data": {"file": str(file), "x": "t", "y": "n", "ranges": [1.9, 18]},
    }
    assert pf.run(config).values == approx(TRUTH, rel=1e-3)
    config["model"][0]["response"] = "irg"
    with pytest.raises(pf.InputError, match=r"model: .*Did you mean 'irf'"):
        pf.run(config)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Convolved(plain, RESPONSE), "causal=True"),
        (lambda: Convolved("exponential + constant", RESPONSE), "causal=True"),
        (lambda: Convolved("gaussian", [1, np.nan, 1]), "not finite"),
        (lambda: Convolved("gaussian", "irf"), "must be numbers"),
        (lambda: Convolved("gaussian", np.ones((2, 2))), "one row"),
        (lambda: Convolved("gaussian", [1, 2], shift=-1), "option shift"),
        (lambda: Convolved("shift*x", [1, 2], causal=True, shift=True), "named shift"),
        (lambda: pf.fit(Convolved("gaussian", [0, 0]), T, T), "positive area"),
        (lambda: pf.fit(Convolved("exponential", [1, 2]), T, T), "response_x"),
        (lambda: pf.fit(Convolved("gaussian", [1, 2]), T**2, T), "response_x"),
        (lambda: pf.fit(Convolved("gaussian", [1, 2], [1, 2, 3, 4]), T, T), "its x has 4"),
        (lambda: pf.fit(Convolved("gaussian", [1, 2], [1, 1]), T, T), "all differ"),
        (lambda: pf.fit(Convolved("gaussian", [1, 2], [0, 1e-9]), T, T), "same unit"),
        (lambda: MODEL(T, **TRUTH), "anchored"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(pf.InputError, match=message):
        attempt()
