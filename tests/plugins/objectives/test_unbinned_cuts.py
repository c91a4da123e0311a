"""A mask that cuts a region out of x is refused, and one that ignores x is not."""

import numpy as np
import pytest

import plugfit as pf

OPTIONS = {"objective": "unbinned", "start": [2]}
QUADRANT = (0, None), (0, None)


def decay(x, tau):
    return np.exp(-x / tau)


def two_decays(x, tau):
    return np.exp(-(x[0] + x[1]) / tau)


def times(*shape):
    return np.random.default_rng(0).exponential(3, shape)


def refused():
    return pytest.raises(pf.InputError, match="cut a region out of x")


@pytest.mark.parametrize("count", [12, 30, 300])
@pytest.mark.parametrize(
    "cut",
    [lambda x: (x > 1) & (x < 4), lambda x: x > 5, lambda x: (x < 0.5) | (x > 6)],
    ids=["window", "tail", "both ends"],
)
def test_a_cut_is_refused_however_few_the_events(cut, count):
    x = times(count)
    with refused():
        pf.fit(decay, x, mask=cut(x), support=(0, None), **OPTIONS)


@pytest.mark.parametrize("count", [40, 2000])
@pytest.mark.parametrize(
    "cut",
    [
        lambda u, v: (abs(u - 2) < 1.5) & (abs(v - 2) < 1.5),
        lambda u, v: np.hypot(u - 2, v - 2) < 2,
        lambda u, v: u + v > 6,
        lambda u, v: abs(u - v) < 1,
    ],
    ids=["box", "disc", "corner", "diagonal"],
)
def test_a_cut_in_two_dimensions_is_refused(cut, count):
    x = tuple(times(2, count))
    with refused():
        pf.fit(two_decays, x, mask=cut(*x), support=QUADRANT, **OPTIONS)


def test_a_box_is_found_beside_a_mask_that_ignores_x():
    u, v = x = tuple(times(2, 1000))
    others = np.arange(1000) % 4 == 0
    with refused():
        mask = others | ((abs(u - 2) < 1) & (abs(v - 2) < 1))
        pf.fit(two_decays, x, mask=mask, support=QUADRANT, **OPTIONS)
    result = pf.fit(two_decays, x, mask=others, support=QUADRANT, **OPTIONS)
    assert result.x == pytest.approx((u + v)[~others].mean() / 2, rel=1e-4)


def test_a_cut_that_the_support_shares_is_fitted():
    x = times(30)
    masked = pf.fit(decay, x, mask=x > 5, support=(0, 5), **OPTIONS)
    assert masked.x == pytest.approx(pf.fit(decay, x[x <= 5], support=(0, 5), **OPTIONS).x)


def test_a_masked_array_is_a_mask_too():
    with refused():
        pf.fit(decay, np.ma.masked_inside(times(30), 1, 4), support=(0, None), **OPTIONS)


def test_a_batch_refuses_a_cut_of_all_its_fits_or_of_one():
    x = times(60, 20)
    in_one = np.zeros((5, 200), bool)
    in_one[3] = times(5, 200)[3] > 4
    own_windows = abs(x - np.median(x, axis=1, keepdims=True)) < 1
    for events, mask in (x, abs(x - 4) < 0.2), (x, own_windows), (times(5, 200), in_one):
        with refused():
            pf.fit_many(decay, events, mask=mask, support=(0, None), **OPTIONS)
    with refused():
        pf.fit_many(decay, np.ma.masked_greater(x, 8), support=(0, None), **OPTIONS)
    with refused():
        sets = {i: pf.Data(row, mask=row > 5, support=(0, None)) for i, row in enumerate(x)}
        pf.fit_many(decay, sets, **OPTIONS)


@pytest.mark.parametrize("is_padded", [False, True])
def test_a_batch_takes_masks_that_ignore_x(is_padded):
    x = times(60, 20)
    mask = np.arange(20) >= 14 + np.arange(60)[:, None] % 7
    events = np.where(mask, 0.0, x) if is_padded else x
    fits = pf.fit_many(decay, events, mask=mask, support=(0, None), **OPTIONS)
    assert fits.x[:, 0] == pytest.approx(np.mean(x, axis=1, where=~mask), rel=1e-4)


def test_a_cut_in_two_pieces_is_refused():
    x = times(24)
    with refused():
        pf.fit(decay, x, mask=(abs(x - 1) < 0.7) | (abs(x - 5) < 2), support=(0, None), **OPTIONS)
