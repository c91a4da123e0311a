"""An unbinned fit does not depend on the size of its density, or on how soon a large one stops."""

import numpy as np
import pytest

import plugfit as pf


@pytest.mark.parametrize("factor", [1e-290, 1e-170, 1e-155, 1, 1e155, 1e170, 1e290])
def test_a_power_law_times_any_factor(factor):
    events = np.random.default_rng(0).random(2000) ** (1 / 3)
    result = pf.fit(
        lambda x, a: factor * x**a, events, support=(0, 1), objective="unbinned", start={"a": 1.5}
    )
    power = -1 / np.log(events).mean()  # a + 1, whose information is n/power²
    assert result.engine == "compiled" and result.values["a"] == pytest.approx(power - 1)
    assert result.errors["a"] == pytest.approx(power / np.sqrt(len(events)), rel=1e-6)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_exponential_far_from_zero(sign):
    depths = np.random.default_rng(1).exponential(1, 2000)
    events, support = 400 - sign * depths, sorted([400, 400 - 40 * sign])
    result = pf.fit(
        lambda x, k: np.exp(sign * k * x), events, support=support, objective="unbinned", start=[1]
    )
    assert result.errors["k"] == pytest.approx(1 / depths.mean() / np.sqrt(2000), rel=1e-5)


def test_the_jackknife_finds_the_bias_of_a_large_fit():
    events = np.random.default_rng(2).normal(0.3, 1, 22_000)
    result = pf.fit(
        lambda x, mean, width: np.exp(-0.5 * ((x - mean) / width) ** 2),
        events,
        support=(-np.inf, np.inf),
        objective="unbinned",
        start={"mean": 0, "width": 1.26},
    )
    bias, errors = result.resample("jackknife", draws=1000, seed=1).bias, result.errors
    assert bias["mean"] == pytest.approx(0, abs=1e-3 * errors["mean"])
    # The likeliest width of n normal events is too small by 3/(4n) of itself.
    assert bias["width"] == pytest.approx(-0.75 / len(events), rel=0.2)
