import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure

import plugfit as pf
from plugfit_plugins.views.drawing.primitives import suits_log_x
from tests.figures import dots, drawn, line, marks, words

DOSES = np.repeat([0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30], 2)
NOISE = np.random.default_rng(1).standard_normal(18)


def binding(x, bottom=10.0, top=100.0):
    return bottom + (top - bottom) * x / (x + x.max() / 60)


def fitted(doses=DOSES):
    k = doses.max() / 60
    return pf.fit(f"bottom + rise*x/(x + {k})", doses, binding(doses) + 2 * NOISE, 2)


def across(ax, x):
    ax.get_xlim()  # which settles the limits
    return (ax.transScale + ax.transLimits).transform([(one, 1) for one in x])[:, 0]


def breaks(ax):
    return {n.get_xdata()[0] for n in ax.lines if n.get_gid() == "axis break"}


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_controls_lie_left_of_a_break_with_the_curves_value(unit, kept):
    result = fitted(DOSES * unit)
    main, below = drawn(kept(result))
    (cut,) = breaks(main)
    zero, gap, *decades = across(main, np.array([0, cut / unit, 0.01, 0.1, 1, 10]) * unit)
    assert 0.02 < zero < gap - 0.03 < decades[0] - 0.06 < 0.25
    assert np.diff(decades) == pytest.approx(decades[1] - decades[0])
    assert across(below, [0, unit]) == pytest.approx(across(main, [0, unit])) and breaks(below)
    assert np.array_equal(dots(main)[0], DOSES * unit)
    assert marks(main, "_").ravel() == pytest.approx([0, result.values["bottom"]])
    assert line(main, "fit")[0].min() == pytest.approx(0.01 * unit)
    assert below.get_xticks() / unit == pytest.approx([0, 0.01, 0.1, 1, 10])
    assert below.get_xticklabels()[0].get_text() == "0"
    assert min(below.get_xticks(minor=True)) > cut


@pytest.mark.parametrize("zeros", [0, 3])
@pytest.mark.parametrize(
    ("x", "is_log"),
    [
        (2.0 ** np.arange(6), True),
        (10.0 ** np.arange(4), True),
        ([1, 2, 5, 10, 20, 50], True),
        ([1, 5, 10, 50, 100, 500], True),
        ([0.0488, 0.195, 0.39, 0.78, 1.56, 3.125, 6.25, 12.5], True),  # one is missing
        ([1, 2, 4, 8], False),
        (np.arange(1.0, 49), False),
        ([0.25, 0.5, 1, 2, 4, 6, 8, 12, 24], False),  # hours after a dose
        ([0.25, 0.57, 1.12, 2.02, 3.82, 5.1, 7.03, 9.05, 12.12, 24.37], False),
        ([-1, 1, 10, 100, 1000], False),
    ],
)
def test_a_dilution_series_is_known_with_or_without_zeros(x, is_log, zeros):
    for unit in 1, 3e-7:
        assert suits_log_x(unit * np.r_[np.zeros(zeros), x, x]) == is_log


@pytest.mark.parametrize("panels", [1, 2])
def test_a_later_fit_with_lower_doses_moves_the_break(panels):
    ax, other = Figure().subplots(panels, sharex=True, squeeze=False)[[0, -1], 0]
    fitted().plot(ax=ax, label="weak")
    fitted(DOSES / 100).plot(ax=other, label="strong")
    (cut,) = breaks(ax)
    decades = across(ax, [1e-4, 1e-3, 1, 10])
    assert cut < 1e-4 and decades[1] - decades[0] == pytest.approx(decades[3] - decades[2])
    assert across(ax, [0]) > 0 and across(ax, [30]) < 1


def test_the_scale_can_be_chosen_and_the_figure_pickled():
    main, _ = drawn(fitted(), xscale="linear")
    assert main.get_xscale() == "linear" and not breaks(main) and line(main, "fit")[0][0] == 0
    main, _ = drawn(fitted(np.arange(18.0)), xscale="log")
    assert breaks(main) and {"0", "1", "10"} <= set(words(pickle.loads(pickle.dumps(main.figure))))


def test_points_that_a_logarithmic_axis_cannot_show_are_counted():
    result = pf.fit("a*x", np.arange(-2.0, 16), np.arange(-2.0, 16) + NOISE, 1)
    figure = result.plot(pyplot=False, xscale="log")
    assert figure.get_supxlabel() == "Off this logarithmic axis: 3 of the 18 points."


def test_a_response_that_starts_near_zero_keeps_a_linear_y_axis():
    x = np.geomspace(1e-3, 3, 18)
    main, _ = drawn(pf.fit("top*x/(x + k)", x, 100 * x / (x + 1) + 0.03 * NOISE, 0.03))
    assert (main.get_xscale(), main.get_yscale()) == ("log", "linear")
