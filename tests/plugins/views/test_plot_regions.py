"""Plots of profiles, contours and paths."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import plugfit as pf
from tests.figures import line, words

X = np.linspace(0, 5, 12)
Y = 2 * X + 1 + 0.3 * np.random.default_rng(1).standard_normal(12)
DESIGN = np.c_[X, np.ones(12)]
BEST = np.linalg.lstsq(DESIGN, Y)[0]


def test_a_linear_fits_profile_is_its_parabola():
    profile = pf.fit("a*x + b", X, Y, 0.3).profile("a", 0.95)
    (ax,) = profile.plot(pyplot=False).axes
    error = 0.3 / np.sqrt(np.sum((X - X.mean()) ** 2))
    for label in "profile", "from the standard error":
        a, rise = line(ax, label)
        assert rise == pytest.approx(((a - BEST[0]) / error) ** 2, abs=5e-3)
    span = ax.patches[0].get_extents().transformed(ax.transData.inverted())
    assert span.width == pytest.approx(2 * 1.96 * error, rel=1e-3)
    assert {"a", "Δχ²", "95% interval"} <= set(words(ax.figure))


def test_a_profile_shows_the_bound_that_cuts_it():
    result = pf.fit("a*x + b", X, Y, 0.3, bounds={"a": (BEST[0] - 0.01, None)}, start={"a": 3})
    ax = Figure().subplots()
    assert result.profile("a").plot(ax=ax) is ax.figure
    assert line(ax, "bound")[0] == pytest.approx(BEST[0] - 0.01)


@pytest.mark.parametrize("sigma", [0.3, None])
def test_contours_and_ellipses_lie_at_their_levels(sigma):
    contour = pf.fit("a*x + b", X, Y, sigma).contour("b", "a")
    (ax,) = contour.plot(pyplot=False, levels=[0.6827, 0.95], ellipse=True).axes
    variance = 0.09 if sigma else np.sum((Y - DESIGN @ BEST) ** 2) / 10
    for level, region, ellipse in zip((0.95, 0.6827), ax.patches, ax.lines, strict=False):
        expected = stats.chi2.ppf(level, 2) if sigma else 2 * stats.f.ppf(level, 2, 10)
        for points in region.get_xy(), ellipse.get_xydata():
            rises = np.sum((DESIGN @ (points[:, ::-1] - BEST).T) ** 2, axis=0) / variance
            assert rises == pytest.approx(expected, rel=5e-3)
    assert (len(ax.patches), ax.get_xlabel(), ax.get_ylabel()) == (2, "b", "a")


def bowl(u, v, w=0.0):
    return (u - 1) ** 2 + 9 * (v + 2) ** 2 + (w - 0.5) ** 2


def assert_map_is_of_the_bowl(ax):
    """With v across and u up, each band's corners lie between its two levels."""
    bands = ax.collections[0]
    for place in 12, 14:
        v, u = bands.get_paths()[place + 1].vertices.T
        low, high = bands.levels[place : place + 2]
        assert np.all((bowl(u, v, 0.5) > 0.9 * low) & (bowl(u, v, 0.5) < 1.1 * high)) and len(u)


def test_a_path_runs_over_the_cost():
    result = pf.minimize(bowl, start={"u": 4, "v": 1}, optimizer="simplex", keep_path=True)
    ax = result.plot_path("v", "u", pyplot=False).axes[0]
    assert np.ravel(line(ax, "start")) == pytest.approx([1, 4])
    assert np.ravel(line(ax, "best fit")) == pytest.approx([-2, 1], abs=1e-2)
    assert "The map shows the cost at the fitted w." in words(ax.figure)
    assert_map_is_of_the_bowl(ax)


def test_a_grids_map_is_shown_without_a_path_and_after_loading(tmp_path):
    bounds = {"u": (-3, 4), "v": (-5, 1), "w": (0, 1)}
    optimizer = {"name": "grid", "points": {"u": 50, "v": 61, "w": 3}}
    pf.minimize(bowl, start={"u": 0, "v": 0}, bounds=bounds, optimizer=optimizer).save(
        tmp_path / "f"
    )
    ax = pf.load(tmp_path / "f").plot_path("v", "u", pyplot=False).axes[0]
    assert (*ax.get_xlim(), *ax.get_ylim()) == (-5, 1, -3, 4)
    assert_map_is_of_the_bowl(ax)


def test_the_path_of_one_parameter_lies_on_its_cost_curve():
    result = pf.minimize(lambda u: u**4 - u, start={"u": 2}, optimizer="newton", keep_path=True)
    u, cost = line(result.plot_path(pyplot=False).axes[0], "newton")
    assert len(u) > 3 and cost == pytest.approx(u**4 - u, abs=1e-3)


def test_a_path_that_starts_at_the_minimum_still_has_a_map():
    result = pf.minimize(bowl, start={"u": 1, "v": -2}, fixed={"w": 0.5}, keep_path=True)
    assert_map_is_of_the_bowl(result.plot_path("v", pyplot=False).axes[0])


@pytest.mark.parametrize(
    ("names", "message"), [((), "keep_path=True"), (("u", "u"), "twice"), (("uu",), "'u'")]
)
def test_a_path_that_cannot_be_drawn_is_refused(names, message):
    with pytest.raises(pf.InputError, match=message):
        pf.minimize(bowl, start={"u": 4, "v": 1}).plot_path(*names)
