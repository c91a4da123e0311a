import numpy as np
import pytest
from matplotlib.figure import Figure

import plugfit as pf
from tests.figures import dots, words

X = np.linspace(-1, 1, 20)
SLOPES = np.arange(12.0)


def batch(shape):
    """Fit 5 has no data, and fit 7 has wild ones."""
    ys = SLOPES[:, None] * X + 0.01 * np.random.default_rng(1).standard_normal((12, 20))
    ys[5], ys[7] = np.nan, 1000 * X + X**4
    with pytest.warns(pf.FitWarning):
        return pf.fit_many("a*x + b", X, ys.reshape(*shape, 20), 0.01)


@pytest.mark.parametrize("shape", [(12,), (1, 12), (2, 3, 2)])
def test_a_row_of_fits_shows_the_bad_ones_apart(shape):
    ax = batch(shape).plot(pyplot=False, x=10 * SLOPES).axes[0]
    good = np.delete(SLOPES, [5, 7])
    assert dots(ax) == pytest.approx(np.array([10 * good, good]), abs=0.02)
    assert [x for mark in ax.lines if mark.get_marker() == "|" for x in mark.get_xdata()] == [
        50,
        70,
    ]
    assert ax.get_ylim()[1] < 13 and "2 of 12 fits are not ok" in ax.figure.get_supxlabel()


def test_a_map_leaves_bad_fits_out_of_its_scale(tmp_path):
    batch((3, 4)).save(tmp_path / "fits")
    figure = pf.load(tmp_path / "fits").plot(pyplot=False)
    image = figure.axes[0].images[0]
    expected = np.where(np.isin(SLOPES, [5, 7]), np.nan, SLOPES).reshape(3, 4)
    assert image.get_array().filled(np.nan) == pytest.approx(expected, abs=0.02, nan_ok=True)
    assert image.get_clim() == pytest.approx((0, 11), abs=0.02)
    assert {"a", "b", "not ok"} <= set(words(figure))


def test_a_map_of_errors_on_uneven_coordinates():
    ax = Figure().subplots()
    batch((3, 4)).plot(ax=ax, names="b", errors=True, x=[0, 1, 3, 7], xlabel="$x$")
    assert ax.collections[0].get_array().compressed() == pytest.approx(0.01 / np.sqrt(20))
    assert {"error of b", "$x$"} <= set(words(ax.figure))


@pytest.mark.parametrize("shape", [(4,), (2, 2)])
def test_a_batch_with_no_good_fit_is_still_drawn(shape):
    with pytest.warns(pf.FitWarning):
        fits = pf.fit_many("a*x", X, np.broadcast_to(X**2, (*shape, 20)), 0.001)
    assert "not ok" in words(fits.plot(pyplot=False))


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((12,), {"x": [1, 2]}, "12 finite numbers"),
        ((12,), {"y": [1]}, "for maps"),
        ((3, 4), {"y": [1, 3, 2]}, "rise or fall"),
    ],
)
def test_bad_coordinates_are_refused(shape, options, message):
    with pytest.raises(pf.InputError, match=message):
        batch(shape).plot(**options)
