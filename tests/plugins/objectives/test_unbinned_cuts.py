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
