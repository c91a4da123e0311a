import io
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import optimize, special, stats

import plugfit as pf
from tests.figures import AWKWARD, dots, drawn, line, words

T = np.linspace(0, 10, 40)
NOISE = np.random.default_rng(1).standard_normal(40)


def decay(t, amp=5.0, tau=2.0):
    return amp * np.exp(-t / tau)


def straight(x, a=1.0, b=0.0):
    return a * x + b


Y = decay(T) + 0.2 * NOISE


@pytest.fixture(scope="module")
def result():
    return pf.fit(decay, T, Y, 0.2)


def band_of(ax):
    (band,) = (c for c in ax.collections if c.get_label().endswith("band"))
    return band.get_paths()[0].vertices.T


def bars_of(ax):
    return np.array(ax.containers[0].lines[2][-1].get_segments())[:, :, 1].T


def test_a_line_has_the_textbook_curve_band_and_residuals(kept):
    y = 2 * T + 1 + 0.3 * NOISE
    main, below = drawn(kept(pf.fit(straight, T, y, 0.3)), level=0.95)
    best = np.polyfit(T, y, 1)
    x, curve = line(main, "fit")
    assert len(x) > 500 and curve == pytest.approx(np.polyval(best, x))
    assert np.array_equal(line(main, "data"), [T, y])
    assert bars_of(main) == pytest.approx(np.array([y - 0.3, y + 0.3]))
    assert dots(below)[1] == pytest.approx((y - np.polyval(best, T)) / 0.3, abs=1e-5)
    x, edge = band_of(main)
    reach = 1.959964 * 0.3 * np.sqrt(1 / 40 + (x - 5) ** 2 / np.sum((T - 5) ** 2))
    assert np.abs(edge - np.polyval(best, x)) == pytest.approx(reach, rel=1e-4)


@pytest.mark.parametrize("sigma", [np.full(40, 0.2), np.linspace(0.15, 0.3, 40)])
def test_a_prediction_band_is_wider_than_the_noise(sigma):
    result = pf.fit(decay, T, Y, sigma)
    x, edge = band_of(drawn(result, band="prediction")[0])
    ratio = np.abs(edge - decay(x, **result.values)) / np.interp(x, T, sigma)
    assert np.all((ratio > 1) & (ratio < 1.3))


def test_without_sigma_there_are_no_bars_and_residuals_keep_their_units():
    result = pf.fit(decay, T, Y)
    main, below = drawn(result)
    assert not main.containers and below.get_ylabel() == "residual"
    assert dots(below)[1] == pytest.approx(Y - decay(T, **result.values))


def test_correlated_residuals_add_up_to_chi2(kept):
    covariance = 0.04 * 0.6 ** np.abs(np.subtract.outer(range(40), range(40)))
    y = decay(T) + np.linalg.cholesky(covariance) @ NOISE
    result = pf.fit(decay, T, y, covariance=covariance)
    main, below = drawn(kept(result))
    gaps = y - decay(T, **result.values)
    assert np.sum(dots(below)[1] ** 2) == pytest.approx(gaps @ np.linalg.solve(covariance, gaps))
    assert np.diff(bars_of(main), axis=0) == pytest.approx(0.4)


def test_xy_residuals_are_distances_from_the_curve(kept):
    x = T + 0.15 * NOISE[::-1]
    result = pf.fit(decay, x, Y, 0.2, sigma_x=0.15)
    main, below = drawn(kept(result))

    def nearest(x, y):
        def square(t):
            return ((t - x) / 0.15) ** 2 + ((decay(t, **result.values) - y) / 0.2) ** 2

        return optimize.minimize_scalar(square, (x - 0.1, x + 0.1)).fun ** 0.5

    assert main.containers[0].has_xerr
    assert np.abs(dots(below)[1]) == pytest.approx([*map(nearest, x, Y)], abs=0.02)


@pytest.mark.parametrize("edges", [np.linspace(0, 10, 21), np.array([0, 0.5, 1, 2, 4, 7, 10])])
def test_a_histogram_and_its_curve_share_their_units(edges, kept):
    counts = np.histogram(np.random.default_rng(2).exponential(2, 100), edges)[0]
    result = pf.fit(decay, edges, counts, objective="poisson", start={"amp": 50})
    main, below = drawn(kept(result))
    widths, (amp, tau) = np.diff(edges), result.x
    unit = 1 if np.ptp(widths) else 0.5
    x, curve = line(main, "fit")
    assert curve == pytest.approx(unit * decay(x, amp, tau), rel=1e-4)
    assert line(main, "data")[1] == pytest.approx(counts / widths * unit)
    assert bars_of(main)[1] * widths / unit == pytest.approx(
        stats.chi2.ppf(stats.norm.cdf(1), 2 * counts + 2) / 2, rel=1e-5
    )
    expected = -amp * tau * np.diff(np.exp(-edges / tau))
    deviance = 2 * (expected - counts + special.xlogy(counts, counts / expected))
    assert dots(below)[1] ** 2 == pytest.approx(deviance, abs=1e-3)


@pytest.mark.parametrize("extended", [False, True])
def test_the_curve_over_events_holds_their_number(extended, kept):
    events = np.random.default_rng(3).exponential(2, 500)
    events = events[events < 8]
    objective = {"name": "unbinned", "extended": extended}
    fixed = {} if extended else {"amp": 7}
    result = pf.fit(decay, events, objective=objective, support=(0, 8), fixed=fixed)
    main, below = drawn(kept(result), bins=16)
    x, curve = line(main, "fit")
    assert np.array_equal(line(main, "data")[1], np.histogram(events, 16, (0, 8))[0])
    assert np.trapezoid(curve, x) / 0.5 == pytest.approx(len(events), rel=1e-3)
    assert np.abs(dots(below)[1]).max() < 3.5


def test_events_beyond_the_bins_are_counted(kept):
    events = np.random.default_rng(4).standard_cauchy(1000)
    result = pf.fit("1/(1 + (x/w)**2)", events, objective="unbinned", support=(None, None))
    figure = kept(result).plot(pyplot=False)
    left = 1000 - line(figure.axes[0], "data")[1].sum()
    assert left > 0 and f"Outside these bins: {left:.0f} of the 1,000 events." in words(figure)


def test_components_are_the_parts_of_a_sum(kept):
    x = np.linspace(0, 10, 40)
    y = 3 * np.exp(-0.5 * (x - 4) ** 2) + 1 + 0.05 * NOISE
    main, _ = drawn(kept(pf.fit("gaussian + constant", x, y, 0.05)))
    flat, peak = line(main, "constant")[1], line(main, "gaussian")[1]
    assert flat == pytest.approx(1, abs=0.05) and peak.max() == pytest.approx(3, abs=0.1)
    assert flat + peak == pytest.approx(line(main, "fit")[1])


def test_components_of_a_density_are_normalised_with_it():
    rng = np.random.default_rng(5)
    events = np.r_[rng.normal(5, 0.5, 200), rng.uniform(0, 10, 300)]
    model = pf.as_model(["gaussian", "0*x + level"])
    start = {"center": 5, "sigma": 0.5, "height": 20}
    result = pf.fit(
        model, events, objective="unbinned", support=(0, 10), fixed={"level": 3}, start=start
    )
    main, _ = drawn(result)
    parts = [line(main, name)[1] for name in model.components(T, **result.values)]
    assert sum(parts) == pytest.approx(line(main, "fit")[1])


@pytest.mark.parametrize(
    ("objective", "label"), [("huber", "weight below ½"), ("mixture", "likely outlier")]
)
def test_outliers_are_ringed_and_do_not_set_the_residuals_scale(objective, label, kept):
    y = decay(T) + 0.2 * np.clip(NOISE, -2, 2)
    y[[5, 20, 30]] += [4, -5, 9]
    main, below = drawn(kept(pf.fit(decay, T, y, 0.2, objective=objective)))
    assert np.array_equal(line(main, label)[0], T[[5, 20, 30]])
    assert below.get_ylim()[1] < 5
    assert sum(len(mark.get_xdata()) for mark in below.lines if mark.get_marker() in "^v") == 3


def test_complex_data_over_decades(kept):
    w = np.geomspace(0.01, 1000, 40)
    z = 2 / (1 + 1j * w) + 0.02 * (NOISE + 1j * NOISE[::-1])
    result = pf.fit(lambda w, r=2.0, tau=1.0: r / (1 + 1j * w * tau), w, z, 0.02)
    main, below = drawn(kept(result))
    for name, part in ("real part", np.real), ("imaginary part", np.imag):
        x, curve = line(main, name)
        assert curve == pytest.approx(part(result.x[0] / (1 + 1j * x * result.x[1])), abs=1e-3)
    assert np.sum(dots(below)[1] ** 2) == pytest.approx(result.chi2)
    main.figure.canvas.draw()
    across = [ax.transData.transform([(1, 0), (100, 0)])[:, 0] for ax in (main, below)]
    assert main.get_xscale() == "log" and across[0] == pytest.approx(across[1])


@pytest.mark.parametrize(
    ("x", "scale"),
    [(np.geomspace(1, 1e4, 40), "log"), (np.linspace(1e-6, 10, 40), "linear"), (T, "linear")],
)
def test_an_axis_is_logarithmic_only_for_data_spaced_so(x, scale):
    main, _ = drawn(pf.fit(straight, x, x + NOISE, 1))
    assert main.get_xscale() == scale


def joint(labels):
    data = {
        n: pf.Data(T, decay(T, 3 + i) + 0.2 * np.roll(NOISE, i), 0.2) for i, n in enumerate(labels)
    }
    return pf.fit_joint(decay, data, shared=["tau"])


def test_a_joint_fit_has_a_panel_for_each_data_set(kept):
    result = kept(joint(["a", "b"]))
    axes = drawn(result)
    assert [ax.get_title() for ax in axes] == ["a", "b", "", ""]
    assert [line(ax, "fit")[1][0] for ax in axes[:2]] == pytest.approx([3, 4], abs=0.3)
    assert line(drawn(result, dataset="b")[0], "fit")[1][0] == pytest.approx(4, abs=0.3)
    assert line(drawn(result, overlay=True)[0], "b")[1][0] == pytest.approx(4, abs=0.3)


def test_many_data_sets_can_share_one_panel():
    main, _ = drawn(joint([f"run{n}" for n in range(13)]), overlay=True)
    assert dots(main).shape == (2, 13 * 40)


def spot(x, height=3.0, width=1.0):
    return height * np.exp(-((x[0] - 1) ** 2 + x[1] ** 2) / width)


@pytest.mark.parametrize("layout", ["xy", "ij", "stack", "sparse", "flat", "hole"])
def test_a_grid_is_drawn_the_right_way_up(layout, kept):
    across, up = np.linspace(-2, 3, 11), np.linspace(-1, 2, 7)
    x = np.meshgrid(
        across, up, indexing="ij" if layout == "ij" else "xy", sparse=layout == "sparse"
    )
    x = np.array(x) if layout == "stack" else tuple(c.ravel() if layout == "flat" else c for c in x)
    y = spot(x) + 0.01 * np.random.default_rng(6).standard_normal(spot(x).shape)
    expected = spot(np.meshgrid(across, up))
    if layout == "hole":
        y[2, 3] = expected[2, 3] = np.nan
    axes = drawn(kept(pf.fit(spot, x, y, 0.01, nan_policy="omit")))
    assert [ax.get_title() for ax in axes] == ["data", "fit", "residual / σ"]
    for ax in axes[:2]:
        shown = ax.images[0].get_array().filled(np.nan)
        assert shown == pytest.approx(expected, abs=0.05, nan_ok=True)
        assert ax.images[0].get_extent() == pytest.approx([-2.25, 3.25, -1.25, 2.25])


def test_several_predictors_are_drawn_against_the_fit_or_one_of_them(kept):
    u, v = np.random.default_rng(7).uniform(size=(2, 40))
    y = u + 2 * v + 0.1 * NOISE
    result = kept(pf.fit("a*u + b*v", {"u": u, "v": v}, y, 0.1))
    fitted = np.c_[u, v] @ np.linalg.lstsq(np.c_[u, v], y)[0]
    assert line(drawn(result)[0], "data")[0] == pytest.approx(fitted)
    main, below = drawn(result, against="v")
    assert below.get_xlabel() == "v"
    assert np.array(line(main, "fit")) == pytest.approx(np.array([v, fitted]))


def test_one_named_predictor_gets_a_smooth_curve():
    main, below = drawn(pf.fit("amp*exp(-t/tau)", {"t": T}, Y, 0.2))
    assert below.get_xlabel() == "t" and len(line(main, "fit")[0]) > 500


def test_a_model_with_two_outputs_has_two_curves(kept):
    def both(t, tau=2.0):
        return np.array([decay(t, 1, tau), 1 - decay(t, 1, tau)])

    main, _ = drawn(kept(pf.fit(both, T, both(T) + 0.01 * np.array([NOISE, NOISE[::-1]]), 0.01)))
    x, curve = line(main, "y[1]")
    assert curve == pytest.approx(1 - np.exp(-x / 2), abs=0.01)


@pytest.mark.parametrize(
    "model",
    [
        lambda x, a=1.0: a * decay(T),
        lambda x, a=1.0: a * decay(x) * np.ones(40),
        lambda x, a=1.0: a * np.cumsum(decay(x)),
        lambda x, a=1.0: a * np.array([dict(zip(T, decay(T), strict=True))[t] for t in x]),
    ],
    ids=["ignores x", "fixed length", "depends on the spacing", "looks x up"],
)
def test_a_model_that_needs_its_own_x_is_drawn_there(model, kept):
    result = pf.fit(model, T, model(T) + 0.1 * NOISE, 0.1)
    x, curve = line(drawn(kept(result))[0], "fit")
    assert np.array_equal(x, T) and curve == pytest.approx(model(T, *result.x))


@pytest.mark.parametrize("x", [None, T[::-1], np.repeat([1.0, 2.0], 20), np.ones(40), T + 1.7e9])
def test_a_constant_is_drawn_over_any_x(x):
    main, _ = drawn(pf.fit(lambda x, c=0.0: c, x, 3 + NOISE, 1))
    assert line(main, "fit")[1] == pytest.approx(3 + NOISE.mean())
    assert "data" in words(main.figure)


def test_a_pole_between_points_does_not_flatten_the_data():
    y = 1 / (T - 5.0001) + 0.1 * NOISE
    main, _ = drawn(pf.fit("a/(x - 5.0001)", T, y, 0.1))
    assert np.ptp(main.get_ylim()) < 3.5 * np.ptp(y)


def test_many_points_keep_a_narrow_peak_and_an_outlier_in_a_small_file():
    def spike(x, height=9.0):
        return height * np.exp(-(((x - 3.14159) / 2e-4) ** 2))

    x = np.linspace(0, 10, 200_000)
    y = spike(x) + np.random.default_rng(8).standard_normal(len(x))
    y[1000] = -20
    main, _ = drawn(pf.fit(spike, x, y, 1))
    assert line(main, "fit")[1].max() > 8 and main.get_ylim()[0] < -20
    assert main.collections[0].get_array().sum() == len(x)
    main.figure.savefig(file := io.BytesIO(), format="pdf")
    assert file.tell() < 500_000


def test_a_flagged_fit_says_so(result, kept):
    with pytest.warns(pf.FitWarning):
        flagged = kept(pf.fit(straight, T, Y, 0.2))
    for options in {"pyplot": False}, {"ax": Figure().subplots()}:
        assert any(text.startswith("Fit NOT ok") for text in words(flagged.plot(**options)))
    assert not any("NOT" in text for text in words(result.plot(pyplot=False)))


def test_a_function_added_to_a_data_set_is_left_out(kept):
    class Pull:
        parameters, kind = ("tau",), "residuals"

        def terms(self, values):
            return np.array([values["tau"] - 2])

    result = pf.minimize(Pull() + pf.objectives["chi2"](decay, pf.Data(T, Y, 0.2)))
    main, _ = drawn(kept(result))
    x, curve = line(main, "fit")
    assert curve == pytest.approx(decay(x, **result.values), rel=1e-4)


def test_a_power_law_of_events_gets_two_logarithmic_axes():
    events = np.random.default_rng(9).pareto(1.5, 3000) + 1
    main, _ = drawn(
        pf.fit("x**-k", events, objective="unbinned", support=(1, None), start={"k": 2})
    )
    assert (main.get_xscale(), main.get_yscale()) == ("log", "log")


def test_a_bare_function_has_nothing_to_plot(kept):
    with pytest.raises(pf.InputError, match="bare function"):
        kept(pf.minimize(lambda a: (a - 1) ** 2, start={"a": 0})).plot()


def test_the_users_axes_are_used(result):
    figure = Figure()
    one, (top, bottom) = figure.add_subplot(121), (figure.add_subplot(222), figure.add_subplot(224))
    one.set_xlabel("mine")
    assert result.plot(ax=one, label="first") is figure
    result.plot(ax=one, label="second")
    result.plot(ax=[top, bottom], title="A title")
    assert len(figure.axes) == 3 and one.get_xlabel() == "mine" and top.get_title() == "A title"
    colors = {n.get_color() for n in one.lines if n.get_label() in ("first", "second")}
    assert len(colors) == 2 and dots(bottom).shape == (2, 40)
    assert len(result.plot(ax=Figure().subplots(), residuals=True).axes) == 3


def test_names_stay_text(result):
    for overlay in False, True:
        assert set(AWKWARD) <= set(words(joint(AWKWARD).plot(pyplot=False, overlay=overlay)))
    labels = dict(zip(("xlabel", "ylabel", "title", "label"), AWKWARD, strict=False))
    assert set(labels.values()) <= set(words(result.plot(pyplot=False, **labels)))


def test_math_is_read_only_in_the_labels_given():
    figure = joint(AWKWARD[:2]).plot(pyplot=False, xlabel=r"$\tau$", math=True)
    assert r"$\tau$" not in words(figure) and AWKWARD[0] in words(figure)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"xlable": "t"}, "Did you mean 'xlabel'"),
        ({"level": 95}, "probability"),
        ({"band": "wide"}, "'prediction'"),
        ({"ax": "left"}, "matplotlib Axes"),
        ({"ax": Figure().subplots(3)}, "2 panels"),
        ({"bins": 10}, "unbinned"),
        ({"dataset": "a"}, "unknown 'a'"),
        ({"against": "z"}, "against is 'z'"),
        ({"color": "nosuch"}, "colour"),
        ({"size": 3}, "inches"),
    ],
)
def test_bad_options_are_refused(result, options, message):
    with pytest.raises(pf.InputError, match=message):
        drawn(result, **options)


def test_pyplot_knows_the_figure_and_no_setting_changes(result):
    import matplotlib.pyplot as plt

    plt.close(plt.figure())  # pyplot settles on a backend at its first figure
    settings, before = dict(matplotlib.rcParams), plt.get_fignums()
    result.plot(pyplot=False)
    assert plt.get_fignums() == before
    figure = result.plot()
    assert plt.gcf() is figure and dict(matplotlib.rcParams) == settings
    plt.close(figure)


def test_matplotlib_is_imported_only_to_draw():
    code = """
import sys, plugfit as pf
[pf.views[name] for name in pf.views]
pf.fit("a*x", [1, 2, 3], [1.1, 1.9, 3], 0.1)._repr_html_()
assert "matplotlib" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
