"""Overlaps are found here from the artists' geometry, where the library looks at their ink."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import plugfit as pf
from tests.figures import drawn

X = np.linspace(0, 30, 150)
NOISE = 0.1 * np.random.default_rng(1).standard_normal(150)


def hidden(ax):
    """What the legend covers, once the figure is laid out."""
    ax.figure.draw_without_rendering()
    box, found = ax.get_legend().get_window_extent(), []
    assert all(ax.figure.bbox.contains(*corner) for corner in box.get_points())
    if not box.overlaps(ax.bbox):
        return found
    for line in ax.lines:
        path = line.get_transform().transform_path(line.get_path())
        is_crossed = line.get_linestyle() != "None" and path.intersects_bbox(box, filled=False)
        found += [line] * bool(is_crossed or box.count_contains(path.vertices))
    for shape in *ax.collections, *ax.patches:
        for path in shape.get_paths() if shape in ax.collections else [shape.get_path()]:
            found += [shape] * bool(shape.get_transform().transform_path(path).intersects_bbox(box))
    return found


def wave(phase=0.0, rate=2.0):
    return pf.fit(
        lambda x, a=1.0: a * np.sin(rate * x + phase), X, np.sin(rate * X + phase) + NOISE, 0.1
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_legend_hides_nothing_of_any_curve(seed):
    rng = np.random.default_rng(seed)
    main, _ = drawn(wave(rng.uniform(0, 6), 10 ** rng.uniform(-1.3, 0.3)), band="prediction")
    assert not hidden(main)


def test_room_is_made_only_where_there_is_none():
    main, _ = drawn(wave())
    assert main.get_ylim()[1] > drawn(wave(), legend=False)[0].get_ylim()[1]
    assert not hidden(main) and main.get_legend().get_window_extent().x1 < main.bbox.x1
    main.get_legend().set_loc("center")
    assert hidden(main)
    slow = wave(rate=0.05)
    assert drawn(slow)[0].get_ylim() == drawn(slow, legend=False)[0].get_ylim()


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_limits_that_were_set_are_kept_and_the_legend_goes_outside(layout):
    ax = Figure(layout=layout).subplots()
    ax.set_ylim(-1, 1)
    wave().plot(ax=ax)
    assert not hidden(ax) and ax.get_ylim() == (-1, 1)


def test_an_axes_too_small_for_a_legend_keeps_its_size():
    ax = Figure((2, 1.2)).subplots()
    before = ax.get_position().bounds
    wave().plot(ax=ax)
    assert ax.get_legend() is None and ax.get_position().bounds == before


def test_profiles_contours_and_paths_hide_nothing():
    result = pf.fit("a*exp(-x/tau)", X, 5 * np.exp(-X / 6) + NOISE, 0.1, keep_path=True)
    figures = [
        result.profile("tau").plot(pyplot=False),
        result.contour("a", "tau").plot(pyplot=False, ellipse=True),
        result.plot_path(pyplot=False, points=20, title="A path"),
    ]
    for ax, *_ in (figure.axes for figure in figures):
        assert not hidden(ax)
    assert not ax.title.get_window_extent().overlaps(ax.get_legend().get_window_extent())
