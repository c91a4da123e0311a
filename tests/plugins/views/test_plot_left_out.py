import numpy as np
import pytest

import plugfit as pf
from plugfit_plugins.saving import archive
from tests.figures import dots, drawn, line, marks

T = np.linspace(0, 10, 41)
NOISE = np.random.default_rng(1).standard_normal(41)
Y = 5 * np.exp(-T / 2) + 0.1 * NOISE
DECAY = "amp*exp(-x/tau)"


def masked(changes):
    y = Y.copy()
    y[list(changes)] = list(changes.values())
    return pf.Data(T, y, 0.1, mask=np.isin(np.arange(41), list(changes)))


def test_masked_points_are_faint_and_a_wild_one_is_an_arrowhead(kept):
    result = kept(pf.fit(DECAY, masked({10: 3.0, 20: 1e6, 30: -1e3})))
    main, below = drawn(result)
    assert np.array_equal(line(main, "left out"), [[T[10]], [3.0]])
    alphas = {n.get_label(): n.get_alpha() for n in main.lines}
    assert alphas["left out"] <= alphas["data"] / 2
    assert np.array(main.containers[1].lines[2][0].get_segments())[0, :, 1] == pytest.approx(
        [2.9, 3.1]
    )
    assert (marks(main, "^")[0], marks(main, "v")[0]) == (T[20], T[30])
    assert main.get_ylim() == pytest.approx(drawn(result, left_out=False)[0].get_ylim())
    assert dots(main).shape == dots(below).shape == (2, 38)


def test_points_out_of_range_widen_the_plot_only_so_far(kept):
    x = np.linspace(0, 100, 401)
    y = 1 + 0.1 * np.random.default_rng(2).standard_normal(401)
    main, _ = drawn(kept(pf.fit("c + 0*x", x, y, 0.1, ranges=[(40, 50)])))
    low, high = main.get_xlim()
    assert 30 < low < 36 and 54 < high < 60
    assert np.array_equal(line(main, "left out")[0], x[(x < 40) | (x > 50)])
    assert marks(main, "<").size == marks(main, ">").size == 2


def test_missing_values_are_not_drawn(kept):
    x, y = T.copy(), Y.copy()
    x[3], y[7] = np.nan, np.nan
    main, _ = drawn(kept(pf.fit(DECAY, x, y, 0.1, nan_policy="omit", mask=T == 5)))
    assert np.array_equal(line(main, "left out"), [[5], [Y[20]]])


def test_masked_bins_are_in_the_units_of_the_others(kept):
    edges, counts = np.array([0, 1, 2, 4, 7, 10.0]), np.array([40, 25, 50, 10, 2])
    result = pf.fit(DECAY, edges, counts, objective="poisson", mask=counts == 50)
    assert np.array_equal(line(drawn(kept(result))[0], "left out"), [[3], [25]])


def test_a_mask_keeps_the_curves_of_a_model_apart(kept):
    def both(t, tau=2.0):
        return np.array([np.exp(-t / tau), 1 - np.exp(-t / tau)])

    y, mask = both(T) + 0.01 * np.array([NOISE, NOISE[::-1]]), np.zeros((2, 41), bool)
    mask[1, 12] = True
    main, _ = drawn(kept(pf.fit(both, T, y, 0.01, mask=mask)))
    x, curve = line(main, "y[1]")
    assert curve == pytest.approx(1 - np.exp(-x / 2), abs=0.01)
    assert np.array_equal(line(main, "left out"), [[T[12]], [y[1, 12]]])


def test_each_group_shows_its_own_masked_points():
    fits = pf.fit_many(DECAY, {"a": masked({10: 3.0}), "b": masked({10: 2.0}), "c": masked({})})
    a, b, c = drawn(fits)
    assert (line(a, "left out")[1], line(b, "left out")[1]) == (3, 2)
    assert "left out" not in c.get_legend_handles_labels()[1]


def test_other_values_of_y_lose_the_old_masked_points():
    data = masked({10: 3.0})
    main, _ = drawn(pf.fit(DECAY, data.replace(y=data.y * 1.01)))
    assert "left out" not in main.get_legend_handles_labels()[1]


def test_a_file_from_before_they_were_kept_still_plots(tmp_path):
    pf.fit(DECAY, masked({10: 3.0})).save(path := tmp_path / "fit")
    content = archive.read(path)
    del content["result"]["datasets"][0]["whole"]["measured"]
    archive.write(path, content)
    assert dots(drawn(pf.load(path))[0]).shape == (2, 40)
