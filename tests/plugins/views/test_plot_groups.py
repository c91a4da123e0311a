"""Named axes, grids of groups, cubes and global fits."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import plugfit as pf
from plugfit_plugins.views.drawing import group_fits
from tests.figures import AWKWARD, dots, drawn, line, words

X = np.linspace(0, 5, 12)
NOISE = 0.1 * np.random.default_rng(1).standard_normal((50, 12))


def lines(slopes):
    return {k: pf.Data(X, a * (X + NOISE[i]), 0.1 * a) for i, (k, a) in enumerate(slopes.items())}


def titles(axes):
    return [ax.get_title() for ax in axes]


def test_the_names_of_columns_label_the_axes_as_text(kept):
    table = {AWKWARD[0]: X, AWKWARD[2]: X + NOISE[0]}
    main, below = drawn(kept(pf.fit("a*x", *table, data=table)))
    assert (below.get_xlabel(), main.get_ylabel()) == tuple(table)
    assert set(table) <= set(words(main.figure))


@pytest.fixture(scope="module")
def fits():
    groups = lines({AWKWARD[0]: 1, ("b", 2): 2, 7: 3})
    groups |= {"bent": pf.Data(X, (X - 2) ** 2, 0.1), "short": pf.Data([1.0], [1.0], 0.1)}
    with pytest.warns(pf.FitWarning):
        return pf.fit_many("a*x + b", groups)


def test_each_group_has_a_panel_and_flagged_ones_are_marked(fits):
    axes = drawn(fits, columns=2, xlabel="t", ylabel="v")
    assert titles(axes) == [AWKWARD[0], "b, 2", "7", "bent: NOT ok", "short: NOT ok"]
    assert axes[0].get_subplotspec().get_geometry()[:2] == (3, 2)
    for ax, slope, noise in zip(axes, (1, 2, 3), NOISE, strict=False):
        x, curve = line(ax, "fit")
        assert dots(ax)[1] == pytest.approx(slope * (X + noise))
        assert curve == pytest.approx(np.polyval(np.polyfit(X, dots(ax)[1], 1), x))
    assert len({ax.get_ylim() for ax in axes[:4]}) == 1
    assert [ax.get_xlabel() for ax in axes] == ["", "", "t", "t", ""]
    assert [ax.get_ylabel() for ax in axes] == ["v", "", "v", "", ""]
    assert "data point" in axes[4].texts[0].get_text()
    figure = axes[0].figure
    assert AWKWARD[0] in words(figure) and "2 of 5 fits are not ok" in figure.get_supxlabel()
    figure.draw_without_rendering()
    box = figure.legends[0].get_window_extent()
    assert not any(box.overlaps(ax.get_tightbbox()) for ax in axes)


def test_groups_are_chosen_by_label(fits):
    assert titles(drawn(fits, dataset=[7, ("b", 2)])) == ["7", "b, 2"]
    assert titles(drawn(fits, dataset=("b", 2))) == ["b, 2"]
    assert titles(drawn(fits, dataset="7", kind="curves")) == ["7", ""]
    with pytest.raises(pf.InputError, match="Did you mean 'bent'"):
        drawn(fits, dataset="bnet")
    with pytest.raises(pf.InputError, match="neither residuals"):
        drawn(fits, kind="grid", residuals=True)


def test_groups_of_very_different_size_keep_their_own_y_axes():
    fits = pf.fit_many("a*x", lines({"small": 1, "also": 2, "large": 1000}))
    assert [ax.get_ylim()[1] < 20 for ax in drawn(fits)] == [True, True, False]
    assert len({ax.get_ylim() for ax in drawn(fits, share=True)}) == 1


def test_panels_whose_labels_differ_each_have_their_own():
    events = {
        tau: pf.Data(np.random.default_rng(2).exponential(tau, 99), support=(0, 8 * tau))
        for tau in (1, 2)
    }
    fits = pf.fit_many("exp(-x/tau)", events, objective="unbinned", start={"tau": 1})
    labels = [ax.get_ylabel() for ax in drawn(fits, bins=8)]
    assert labels == ["events per bin of 1", "events per bin of 2"]


def test_of_very_many_groups_only_the_first_are_fitted_again(monkeypatch):
    fits = pf.fit_many("a*x", lines(dict.fromkeys(range(50), 1)))
    monkeypatch.setattr(group_fits, "MOST_SMALL_PANELS", 3)
    axes = drawn(fits)
    assert titles(axes) == ["0", "1", "2"]
    assert "The first 3 of 50 fits" in axes[0].figure.get_supxlabel()


def test_a_loaded_batch_shows_each_parameter_against_the_labels(fits, tmp_path):
    fits.save(tmp_path / "fits")
    loaded = pf.load(tmp_path / "fits")
    for top, bottom in drawn(loaded), drawn(fits, kind="parameters"):
        slopes = [np.polyfit(X, a * (X + NOISE[a - 1]), 1)[0] for a in (1, 2, 3)]
        assert dots(top) == pytest.approx(np.array([[0, 1, 2], slopes]))
        assert [t.get_text() for t in bottom.get_xticklabels()][1:] == [
            "b, 2",
            "7",
            "bent",
            "short",
        ]
    assert AWKWARD[0] in words(top.figure)
    with pytest.raises(pf.InputError, match="without their data"):
        drawn(loaded, kind="grid")


def test_a_joint_fit_of_many_data_sets_is_a_grid(kept):
    groups = lines({f"run{n}": n + 1 for n in range(13)})
    axes = drawn(kept(pf.fit_joint("a*x + b", groups, shared=["b"])))
    assert titles(axes) == list(groups)
    assert [line(ax, "fit")[1][-1] / 5 for ax in axes] == pytest.approx(range(1, 14), rel=0.05)


def test_a_config_draws_its_groups(tmp_path, monkeypatch):
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    rows = (f"{'ab'[i]},{X[j]},{X[j] + NOISE[i, j]}" for i, j in np.ndindex(2, 12))
    (tmp_path / "t.csv").write_text("\n".join(["well,t,v", *rows]))
    data = {"file": str(tmp_path / "t.csv"), "x": "t", "y": "v", "by": "well"}
    for options in {"columns": 1}, {"kind": "parameters"}:
        output = {"plot": str(tmp_path / "t.png"), "plot_options": options}
        pf.run({"model": "a*x + b", "data": data, "output": output})
    grid, parameters = (figure.axes for figure in figures)
    assert titles(grid) == ["a", "b"] and [ax.get_xlabel() for ax in grid] == ["", "t"]
    assert (parameters[1].get_xlabel(), parameters[1].get_ylabel()) == ("well", "b")


def test_a_cube_gives_its_coordinates_and_names():
    xr = pytest.importorskip("xarray")
    coords = {"well": ["A", "B"], "depth": ("depth", [1.0, 1.5, 2.0], {"units": "mm"}), "t": X}
    ys = np.arange(1, 7).reshape(2, 3, 1) * X + NOISE[:6].reshape(2, 3, 12)
    cube = xr.DataArray(ys, coords, ("well", "depth", "t"), "signal")
    fits = pf.fit_many("a*x", cube.t, cube, sigma=0.1)
    (ax,) = drawn(fits)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("depth (mm)", "well")
    assert ax.images[0].get_extent()[:2] == pytest.approx([0.75, 2.25])
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["A", "B"]
    (ax,) = drawn(fits, dataset=(1, 2))
    assert (ax.get_title(), ax.get_xlabel(), ax.get_ylabel()) == (
        "well = B, depth = 2",
        "t",
        "signal",
    )
    whole = pf.fit_joint("a*x + b", cube.t, cube[0], sigma=0.1, shared=["b"])
    assert drawn(whole)[-1].get_xlabel() == "depth (mm)"


def test_a_global_fit_shows_traces_residuals_and_spectra(kept):
    ys, nm = np.arange(1.0, 9)[:, None] * X + 1 + NOISE[:8], np.linspace(400, 750, 8)
    ys[3, 4] = np.nan
    result = pf.fit_joint("a*x + b", X, ys, sigma=0.1, shared=["b"], nan_policy="omit")
    design, is_there = np.c_[np.kron(np.eye(8), X[:, None]), np.ones(96)], np.isfinite(ys.ravel())
    best = np.linalg.lstsq(design[is_there], ys.ravel()[is_there])[0]
    errors = 0.1 * np.sqrt(np.linalg.inv(design[is_there].T @ design[is_there]).diagonal())
    traces, data, residuals, slopes = drawn(kept(result), coords={"nm": nm}, dataset=[0, 3])
    x, curve = line(traces, "550")
    assert curve == pytest.approx(best[3] * x + best[-1])
    assert data.images[0].get_array().filled(np.nan) == pytest.approx(ys, nan_ok=True)
    gaps = (ys - (design @ best).reshape(8, 12)) / 0.1
    shown = residuals.images[0].get_array().filled(np.nan)
    assert shown == pytest.approx(gaps, abs=1e-3, nan_ok=True)
    assert residuals.images[0].get_extent()[2:] == pytest.approx([375, 775])
    assert dots(slopes) == pytest.approx(np.array([nm, best[:8]]))
    bars = np.array(slopes.containers[0].lines[2][0].get_segments())[:, :, 1]
    assert np.ptp(bars, axis=1) == pytest.approx(2 * errors[:8])
    with pytest.raises(pf.InputError, match="coords needs"):
        drawn(result, coords={"nm": nm[:5]})
