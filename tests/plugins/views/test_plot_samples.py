import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import plugfit as pf
from plugfit_plugins.views.drawing.corner import summary
from tests.figures import AWKWARD, dots, words

NORMAL = np.random.default_rng(1).standard_normal((6, 20_000))


@pytest.mark.parametrize(
    ("rho", "scale", "offset"), [(0, 1, 0), (0.99999, 1, 0), (-0.7, 1e-19, 0), (0.5, 1, 1.7e9)]
)
def test_a_gaussians_regions_are_its_ellipses(rho, scale, offset):
    side = np.sqrt(1 - rho**2)
    draws = {"a": NORMAL[0] * scale + offset, "b": rho * NORMAL[0] + side * NORMAL[1]}
    pair = pf.Samples(draws).plot(pyplot=False, levels=[0.5, 0.9]).axes[1]
    for level, outline in zip((0.9, 0.5), pair.collections[1].get_paths(), strict=True):
        a, b = outline.vertices.T
        a = (a - offset) / scale
        radii = np.hypot(a, (b - rho * a) / side)
        assert radii == pytest.approx(stats.chi2.ppf(level, 2) ** 0.5, rel=0.08)


def test_a_jackknife_is_shown_at_the_size_of_its_errors():
    x = np.linspace(-1, 1, 30)
    samples = pf.fit("a*x + b", x, x + NORMAL[0, :30], 1).resample("jackknife")
    spreads = dots(samples.plot(pyplot=False).axes[1]).std(axis=1)
    assert spreads == pytest.approx(list(samples.errors.values()))


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((1.23456, 1.2, 1.3), "1.235 +0.065 −0.035"),
        ((-512.3, -530, -500), "−512 +12 −18"),
        ((1.602e-19, 1.59e-19, 1.62e-19), "(1.602 +0.018 −0.012)e-19"),
        ((2.0, 2.0, 2.0), "2"),
    ],
)
def test_titles_are_rounded_to_the_interval(numbers, text):
    value, low, high = numbers
    assert summary(pf.Estimate(value, 1, low, high, 0.68)) == text


def test_a_trace_shows_each_chain_and_its_checks():
    draws = NORMAL[:2, :300].T
    checks = {"ess": {"c": np.array([250, 40])}, "rhat": {"c": np.array([1.0, 1.25])}}
    samples = pf.Samples({"c": draws}, chain_count=3, flags=["Run longer."], **checks)
    figure = samples.plot("trace", pyplot=False)
    assert np.array_equal([n.get_ydata() for n in figure.axes[1].lines], draws[:, 1].reshape(3, -1))
    assert {"c[1]", "ESS 40, R-hat 1.250", "Samples NOT ok: Run longer."} <= set(words(figure))


@pytest.mark.parametrize("kind", ["corner", "trace"])
def test_names_stay_text_and_constant_draws_do_no_harm(kind):
    draws = dict(zip(AWKWARD[:3], [NORMAL[0, :99], np.ones(99), 2 * NORMAL[0, :99]], strict=True))
    assert set(draws) <= set(words(pf.Samples(draws).plot(kind, pyplot=False)))


def test_parameters_are_chosen_and_renamed_in_the_users_axes():
    samples, axes = (
        pf.Samples(dict(zip("abc", NORMAL[:, :200], strict=False))),
        Figure().subplots(2, 2),
    )
    samples.plot(ax=axes, names=["c", "a"], labels={"a": "height"})
    assert (axes[1, 0].get_xlabel(), axes[1, 0].get_ylabel()) == ("c", "height")
    assert not axes[0, 1].axison


def test_parameters_left_out_are_mentioned():
    figure = pf.Samples({"c": NORMAL[0, :300].reshape(20, 15)}).plot("trace", pyplot=False)
    assert len(figure.axes) == 12 and "first 12 of 15" in figure.get_supxlabel()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "traces"}, "Did you mean 'trace'"),
        ({"names": ["b"]}, "unknown 'b'"),
        ({"labels": {"b": "B"}}, "unknown 'b'"),
        ({"levels": [68]}, "probabilities"),
        ({"kind": "trace", "levels": [0.5]}, "no option 'levels'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(pf.InputError, match=message):
        pf.Samples({"a": NORMAL[0]}).plot(**options)


def test_a_hierarchical_model_shows_its_population_and_each_groups_interval():
    rng = np.random.default_rng(2)
    theta, mu = rng.normal(np.arange(100), 1, (400, 100)), rng.normal(size=400)
    theta[:, 37] = np.cumsum(theta[:, 37] - 37)  # a random walk, which mixes worst
    samples = pf.Samples({"theta": theta, "mu": mu}, chain_count=2)
    last = samples.plot(pyplot=False).axes[-2]
    assert (last.get_xlabel(), last.get_ylabel()) == ("mu", "theta[37]")
    assert len(samples.plot("trace", names="theta", pyplot=False).axes) == 12
    _, groups = samples.plot("intervals", levels=[0.5], pyplot=False).axes
    ends = np.array(groups.collections[0].get_segments())[:, :, 1].T
    assert ends == pytest.approx(np.quantile(theta, [0.25, 0.75], axis=0))
