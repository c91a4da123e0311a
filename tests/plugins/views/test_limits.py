"""Significances and upper limits against exact sums, closed forms, brute force and pyhf."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special, stats

import plugfit as pf
from plugfit_plugins.views.hypotheses.methods import MANY_EVENTS
from tests import searches
from tests.searches import EXTENDED, Channel, X, counting, density, events_of, fit, quietly

PEAK = {"m": 5, "w": 0.4}
POSITIVE = {"s": (0, None)}


def exact_limit(count, background, level):
    def cls(s):
        return stats.poisson.cdf(count, s + background) / stats.poisson.cdf(count, background)

    return optimize.brentq(lambda s: cls(s) - (1 - level), 0, 10 * count + 100)


def gaussian_limit(value, error, level=0.95, law=stats.norm):
    return value + error * law.isf((1 - level) * law.cdf(value / error))


def all_limits(limit):
    (low, high), (lowest, highest) = limit.bands[1], limit.bands[2]
    return [limit.value, lowest, low, limit.expected, high, highest]


def noisy(s, seed=0, x=X):
    return np.random.default_rng(seed).normal(density(x, s, 10, **PEAK), 0.3)


@pytest.mark.parametrize("background", [0, 0.5, 3, 60])
@pytest.mark.parametrize("bounds", [POSITIVE, {}])
def test_no_count_gives_2_30_whatever_the_background(background, bounds):
    limit = counting(0, background, bounds=bounds).upper_limit("s", 0.9)
    assert (limit.value, limit.method, limit.ok) == (approx(np.log(10)), "exact", True)


@pytest.mark.parametrize("background", [3, 60])
def test_so_it_does_if_the_background_is_uncertain(background):
    limit = counting(0, background, 0.5).upper_limit("s", 0.9, seed=0, draws=600)
    assert limit.value == approx(np.log(10), abs=2e-3)


@pytest.mark.parametrize("fixed", [{"b": 8}, {}])
@pytest.mark.parametrize("data", ["bins", "events"])
def test_and_for_empty_bins_or_no_events(data, fixed):
    inputs = {"x": np.linspace(0, 10, 21), "y": np.zeros(20), "objective": "poisson"}
    if data == "events":
        inputs = {"x": [], "objective": EXTENDED, "support": (0, 10)}
    bounds = POSITIVE | ({} if fixed else {"b": (0, None)})
    result = fit(density, **inputs, fixed=PEAK | fixed, bounds=bounds)
    limit = quietly(result.upper_limit, "s", 0.9, seed=0, draws=400)
    assert limit.value == approx(np.log(10), abs=5e-3)
    assert quietly(result.significance, "s").z == 0


@pytest.mark.parametrize(("count", "background"), [(1, 3), (5, 3), (40, 3), (1100, 1000)])
def test_one_count_is_summed_exactly(count, background):
    result = counting(count, background)
    assert result.significance("s").p_value == approx(stats.poisson.sf(count - 1, background))
    counts = [count, *stats.poisson.ppf(stats.norm.cdf([-2, -1, 0, 1, 2]), background)]
    assert all_limits(result.upper_limit("s")) == approx(
        [exact_limit(n, background, 0.95) for n in counts]
    )


@pytest.mark.parametrize(("count", "background"), [(5, 3), (20, 3), (300, 0.5)])
def test_simulation_finds_the_exact_answers_within_its_errors_at_any_significance(
    count, background
):
    result = counting(count, background)
    exact, found = result.significance("s"), result.significance("s", method="simulation")
    assert abs(found.z - exact.z) < 4 * found.error < 0.1
    limit = result.upper_limit("s", seed=0, method="simulation")
    assert abs(limit.value - exact_limit(count, background, 0.95)) < 4 * limit.error
    assert limit.error < 0.015 * limit.value
    assert limit.expected == approx(exact_limit(round(background - 0.1), background, 0.95), 0.03)


def test_the_stated_errors_are_the_scatter_between_seeds():
    result = counting(7, 3, 0.7)
    limits = [result.upper_limit("s", seed=seed, draws=300) for seed in range(12)]
    tests = [result.significance("s", seed=seed, draws=300) for seed in range(12)]
    for values, errors in (
        np.transpose([(own.value, own.error) for own in limits]),
        np.transpose([(own.z, own.error) for own in tests]),
    ):
        assert 0.5 < values.std(ddof=1) / errors.mean() < 1.6
    assert result.upper_limit("s", seed=3, draws=300).value == limits[3].value


def test_events_where_none_are_expected_are_infinitely_significant():
    found = counting(2, 0).significance("s")
    assert (found.z, found.p_value) == (np.inf, 0)


def test_a_prior_fluctuates_like_a_measurement():
    """The exact sum over the count n and the measured background a, at the null fit's b."""
    count, mean, error = 9, 3, 1.0

    def best_background(n, a):
        return (a - error**2 + np.sqrt((a - error**2) ** 2 + 4 * n * error**2)) / 2

    def ratio(n, a):
        b = best_background(n, a)
        return (n > a) * (2 * (n * np.log(n / b) + b - n) + ((b - a) / error) ** 2)

    b = best_background(count, mean)
    n, a = np.arange(1, 40)[:, None], stats.norm(b, error).ppf(np.arange(0.5, 4000) / 4000)
    exact = np.mean(stats.poisson.pmf(n[:, 0], b) @ (ratio(n, a) >= ratio(count, mean)))
    found = counting(count, mean, error).significance("s")
    assert abs(found.p_value - exact) < 4 * found.p_value_error < 0.25 * exact


def test_a_lognormal_prior_is_a_gaussian_one_on_the_logarithm():
    options = {"x": [0.0], "y": [8], "objective": "poisson"}
    # The mode of the lognormal density lies at exp(-0.3²) times its scale.
    prior = stats.lognorm(0.3, scale=3 * np.exp(0.09))
    plain = fit("s + b + 0*x", **options, priors={"b": prior})
    logged = fit("s + 3*exp(t) + 0*x", **options, priors={"t": stats.norm(0, 0.3)})
    assert plain.significance("s").z == approx(logged.significance("s").z, abs=5e-3)


@pytest.mark.parametrize("s", [-0.4, 0.6, 300])
@pytest.mark.parametrize("sigma", [0.3, None])
def test_a_linear_model_with_gaussian_noise_has_the_closed_forms(s, sigma, fit):
    result = fit(density, X, noisy(s), sigma, fixed=PEAK)
    value, error = result.values["s"], result.errors["s"]
    law = stats.norm if sigma else stats.t(38)
    found, limit = result.significance("s"), result.upper_limit("s")
    assert found.p_value == approx(law.sf(value / error), rel=1e-4, abs=0)
    assert found.z == approx(value / error if sigma else stats.norm.isf(found.p_value), rel=1e-4)
    two_sided = result.significance("s", sides=2).p_value
    assert two_sided == approx(2 * law.sf(abs(value) / error), rel=1e-4, abs=0)
    fits = [value, *error * law.ppf(stats.norm.cdf([-2, -1, 0, 1, 2]))]
    assert all_limits(limit) == approx([gaussian_limit(v, error, law=law) for v in fits], rel=1e-3)
    assert "one-sided" in str(found) and "CLs" in str(limit) and found.error == limit.error == 0


def test_a_bound_at_0_changes_no_limit_even_for_a_hand_written_likelihood():
    y = noisy(-0.4)
    free = pf.fit(density, X, y, 0.3, fixed=PEAK)

    def nll(s, b):
        return np.sum((y - density(X, s, b, **PEAK)) ** 2) / (2 * 0.3**2)

    written = quietly(pf.minimize, nll, kind="nll", bounds=POSITIVE)
    for bounded in fit(density, X, y, 0.3, fixed=PEAK, bounds=POSITIVE), written:
        found = bounded.significance("s")
        assert (found.z, found.p_value) == (0, 0.5)
        expected = gaussian_limit(free.values["s"], free.errors["s"])
        assert bounded.upper_limit("s").value == approx(expected, rel=1e-3)
    assert "hand-written" in str(written.upper_limit("s"))
    with pytest.raises(pf.InputError, match="cannot be simulated"):
        written.significance("s", method="simulation")


def test_a_signal_that_can_only_be_negative_is_tested_that_way():
    free = pf.fit(density, X, noisy(-1), 0.3, fixed=PEAK)
    value, error = -free.values["s"], free.errors["s"]
    dip = pf.fit(density, X, noisy(-1), 0.3, fixed=PEAK, bounds={"s": (None, 0)}, start={"s": -1})
    assert dip.significance("s").z == approx(value / error)
    assert dip.upper_limit("-s").value == approx(gaussian_limit(value, error), rel=1e-4)
    with pytest.raises(pf.InputError, match='"-s"'):
        dip.upper_limit("s")


@pytest.mark.parametrize(
    "search",
    [Channel([51, 48], [12, 11], [50, 52], [3, 7], "shapesys"), searches.spectrum(5, 200, 3)],
)
def test_the_asymptotic_answers_are_those_of_pyhf(search):
    pyhf = pytest.importorskip("pyhf")
    result, inputs = search.fit(), search.for_pyhf()
    limit = result.upper_limit("mu")
    assert limit.method == "asymptotic"
    assert pyhf.infer.hypotest(limit.value, *inputs) == approx(0.05, rel=3e-3)
    for band in 0, 2, 4:
        mu = all_limits(limit)[1 + band]
        expected = pyhf.infer.hypotest(mu, *inputs, return_expected_set=True)[1]
        assert expected[band] == approx(0.05, rel=0.01)  # which is 0.2% of the limit
    p_value = pyhf.infer.hypotest(0, *inputs, test_stat="q0")
    assert result.significance("mu").p_value == approx(p_value, rel=3e-3)


def test_the_formulas_are_used_only_where_they_hold():
    """One count is the worst case. A second parameter, pinned by its prior, keeps the sums out."""
    methods = {}
    for background in 15, 35, 45, 60:
        result = counting(background, background, 1e-3)
        methods[background] = result.upper_limit("s", seed=0, draws=200).method
    assert [*methods.values()] == ["simulation"] * 2 + ["asymptotic"] * 2
    for count in MANY_EVENTS, 47, 60:
        result = counting(count, 30, 1e-3)
        found, limit = result.significance("s"), result.upper_limit("s")
        assert found.method == "asymptotic"
        assert found.z == approx(stats.norm.isf(stats.poisson.sf(count - 1, 30)), abs=0.1)
        assert limit.value == approx(exact_limit(count, 30, 0.95), rel=0.07)


def test_full_sidebands_do_not_make_a_few_events_many():
    y = np.random.default_rng(0).poisson(1e4 * np.exp(-1.2 * X))
    model = "b*exp(-1.2*x) + s*exp(-0.5*((x - m)/0.4)**2)"
    for m, method in (2, "asymptotic"), (8, "simulation"):
        result = fit(model, X, y, objective="poisson", fixed={"m": m}, bounds=POSITIVE)
        assert result.upper_limit("s", seed=0, draws=200).method == method


@pytest.mark.parametrize(("s", "b", "method"), [(6, 20, "simulation"), (50, 1500, "asymptotic")])
def test_events_give_what_their_fine_histogram_gives(s, b, method):
    events, edges = events_of(np.random.default_rng(1), s, b), np.linspace(0, 10, 101)
    options = {"fixed": PEAK, "start": {"s": s, "b": b}}
    listed = fit(density, events, objective=EXTENDED, support=(0, 10), **options)
    binned = fit(density, edges, np.histogram(events, edges)[0], objective="poisson", **options)
    assert listed.significance("s").z == approx(binned.significance("s").z, abs=0.1)
    limits = [own.upper_limit("s", seed=0, draws=1500) for own in (listed, binned)]
    assert [own.method for own in limits] == [method] * 2
    first, second = ([own.value, own.expected, *own.bands[1]] for own in limits)
    assert first == approx(second, rel=0.08)


def test_two_channels_of_equal_purity_count_as_one():
    channels = {
        label: pf.Data([share], [n]) for label, share, n in (("a", 0.25, 3), ("b", 0.75, 5))
    }
    result = pf.fit_joint("(s + 3)*x", channels, shared=["s"], objective="poisson")
    found, limit = result.significance("s"), result.upper_limit("s", seed=0)
    assert abs(found.p_value - stats.poisson.sf(7, 3)) < 4 * found.p_value_error
    assert abs(limit.value - exact_limit(8, 3, 0.95)) < 4 * limit.error


def test_units_and_the_engine_do_not_matter():
    def fitted(unit, **options):
        return fit(
            lambda x, s, b: s / unit + b + 0 * x,
            [0.0],
            [6],
            objective="poisson",
            start={"s": unit, "b": 3},
            priors={"b": stats.norm(3, 0.5)},
            **options,
        )

    def test(result):
        return result.significance("s", draws=200).z

    usual = fitted(1)
    assert test(fitted(1, engine="python")) == approx(test(usual), rel=5e-3)
    for unit in 1e-40, 1e20:
        assert test(fitted(unit)) == approx(test(usual), rel=5e-3)
        limits = [own.upper_limit("s", seed=0, draws=200).value for own in (fitted(unit), usual)]
        assert limits[0] / unit == approx(limits[1], rel=5e-3)


def anywhere(s, **options):
    options = {"fixed": {"w": 0.4}, "start": {"s": s, "b": 10, "m": 5}} | options
    return pf.fit(density, X, noisy(s), 0.3, **options)


def crossings(z):
    """Hotelling's formula, from the length of the curve that the peak's unit vector traces."""
    shapes = density(X, 1, 0, np.linspace(0, 10, 400)[:, None], 0.4)
    shapes -= shapes.mean(axis=1, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    length = np.linalg.norm(np.diff(shapes, axis=0), axis=1).sum()
    return stats.norm.sf(z) + length / (2 * np.pi) * np.exp(-(z**2) / 2)


@pytest.mark.parametrize("s", [0.6, 1.5])
@pytest.mark.parametrize("bounds", [{}, {"m": (0, 10), "s": (0, None)}])
def test_a_free_position_gives_the_global_p_value(s, bounds):
    result = anywhere(s, bounds=bounds)
    found = result.significance("s")
    held = anywhere(s, fixed={"w": 0.4, "m": result.values["m"]}, start=None)
    assert found.local.z == approx(held.values["s"] / held.errors["s"], rel=1e-4)
    assert abs(found.p_value - crossings(found.local.z)) < 3 * found.p_value_error
    assert found.searched == {"m": (0, 10)} and "global" in str(found) and "local" in str(found)
    bound = result.significance("s", method="asymptotic")
    assert 0.7 < bound.p_value / crossings(found.local.z) < 2.5


def test_a_search_among_few_counts_agrees_with_brute_force():
    rng, background = np.random.default_rng(0), 1.5 * np.exp(-X / 3)
    shapes = np.exp(-0.5 * ((X - np.linspace(0, 10, 81)[:, None]) / 0.3) ** 2)
    signals = (np.geomspace(0.3, 10, 15)[:, None, None] * shapes).reshape(-1, len(X))
    counts = rng.poisson(background, (4000, len(X)))
    highest = 2 * (counts @ np.log1p(signals / background).T - signals.sum(axis=1)).max(axis=1)
    y = rng.poisson(background) + 2 * (abs(X - 6.5) < 0.2)
    model = "1.5*exp(-x/3) + s*exp(-0.5*((x - m)/0.3)**2)"
    bounds = {"s": (0, None), "m": (0, 10)}
    result = fit(model, X, y, objective="poisson", start={"m": 6.5}, bounds=bounds)
    ratio = 2 * (result.log_likelihood - stats.poisson.logpmf(y, background).sum())
    found = result.significance("s", draws=2000)
    assert abs(found.p_value - np.mean(highest > ratio)) < 4 * found.p_value_error < found.p_value


def test_a_free_frequency_and_phase_agree_with_the_periodogram_bound_of_baluev():
    y = 0.35 * np.sin(3 * X) + np.random.default_rng(0).normal(0, 0.3, len(X))
    start = {"s": 0.3, "f": 3, "p": 0, "b": 0}
    result = pf.fit("s*sin(f*x + p) + b", X, y, 0.3, start=start, bounds={"f": (0.5, 10)})
    found = result.significance("s", draws=400)
    power, width = found.local.z**2 / 2, 9.5 * X.std() / np.sqrt(np.pi)
    assert 0.6 < found.p_value / (width * np.sqrt(power) * np.exp(-power)) < 1.6


def test_a_limit_holds_the_shape_of_an_unseen_peak_and_profiles_that_of_a_seen_one():
    faint = anywhere(0.3)
    held = anywhere(0.3, fixed={"w": 0.4, "m": faint.values["m"]}, start=None)
    assert faint.upper_limit("s").value == approx(held.upper_limit("s").value, rel=1e-3)
    assert "as fitted" in str(faint.upper_limit("s"))
    strong = anywhere(3, fixed=None, start={"s": 3, "b": 10, **PEAK})
    assert strong.upper_limit("s").value == approx(strong.profile("s", 0.9).high, rel=1e-3)


def test_an_efficiency_with_a_prior_is_no_search():
    result = pf.fit("s*e*x + b", X, noisy(0) + 0.05 * X, 0.3, priors={"e": stats.norm(1, 0.1)})
    plain = pf.fit("s*x + b", X, noisy(0) + 0.05 * X, 0.3)
    found = result.significance("s")
    assert found.local is None and found.z == approx(plain.values["s"] / plain.errors["s"])
    assert result.upper_limit("s").value > plain.upper_limit("s").value


def test_what_cannot_be_answered_is_flagged():
    def nll(s, b, m):
        return np.sum((noisy(1) - density(X, s, b, m, 0.4)) ** 2) / (2 * 0.3**2)

    written = pf.minimize(nll, kind="nll", start={"s": 1, "b": 10, "m": 5})
    with pytest.warns(pf.FitWarning, match="local significance"):
        assert not written.significance("s").ok
    with pytest.warns(pf.FitWarning, match="up to its bound 4 is excluded"):
        assert counting(5, 3, bounds={"s": (0, 4)}).upper_limit("s").value == np.inf
    with pytest.warns(pf.FitWarning, match="no upper limit"):
        assert fit("s + b + 0*x", X, noisy(0), 0.3).upper_limit("s").value == np.inf
    with pytest.warns(pf.FitWarning, match="misses the data"):
        fit("s*x + b", X, noisy(20), 0.3).significance("s")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("t", {}, "no free parameter 't'"),
        ("b", {}, "b is fixed"),
        (3, {}, "name of the parameter"),
        ("s", {"method": "toys"}, "method is 'toys'"),
        ("s", {"draws": 20}, "at least 200"),
        ("s", {"draws": 500, "method": "asymptotic"}, "draws nothing"),
        ("s", {"seed": -1}, "seed is -1"),
    ],
)
def test_bad_input_is_refused(name, options, message):
    result = counting(5, 3)
    for test in result.significance, result.upper_limit:
        with pytest.raises(pf.InputError, match=message):
            test(name, **options)


def test_so_are_questions_without_a_meaning():
    with pytest.raises(pf.InputError, match="exclude 0"):
        counting(5, 3, bounds={"s": (1, 9)}).significance("s")
    with pytest.raises(pf.InputError, match="only one side"):
        counting(5, 3).significance("s", sides=2)
    with pytest.raises(pf.InputError, match=r"above 0\.5"):
        counting(5, 3).upper_limit("s", 0.05)
    with pytest.raises(pf.InputError, match="bare cost"):
        pf.minimize(lambda s: (s - 1) ** 2).significance("s")


@pytest.mark.parametrize("start", [1.5, 8.5])
def test_a_larger_excess_elsewhere_is_pointed_out(start):
    options = {"start": {"m": start}, "fixed": {"w": 0.4}, "bounds": POSITIVE}
    result = fit(density, X, noisy(1), 0.3, optimizer={"name": "auto", "retry": False}, **options)
    (note,) = (note for note in result.significance("s", draws=200).notes if "larger" in note)
    assert float(note.split("m = ")[1].split(". ")[0]) == approx(5, abs=0.3)
    assert "larger" not in str(anywhere(1).significance("s", draws=200))


@pytest.mark.parametrize("bounds", [{}, POSITIVE])
def test_a_fit_that_stops_where_its_density_vanishes_still_gives_limits(bounds):
    options = {"objective": EXTENDED, "support": (0, 10), "fixed": PEAK, "bounds": bounds}
    without_peak = fit(density, [1.0, 2.5, 9.0], **options).upper_limit("s", 0.9, 0, draws=600)
    assert without_peak.value == approx(np.log(10), abs=0.02)
    # The background falls to 0, so the four events count as a single bin without one.
    without_background = fit(density, [4.8, 5.0, 5.1, 5.3], **options)
    limit = without_background.upper_limit("s", 0.9, 0, draws=600)
    assert limit.value == approx(exact_limit(4, 0, 0.9), rel=0.1)
    assert 2.2 < limit.bands[2][0] < limit.expected < limit.value


def test_a_position_is_held_even_if_no_event_depends_on_it():
    options = {"objective": EXTENDED, "support": (0, 10), "fixed": {"w": 0.3, "b": 0.5}}
    result = fit(density, [], start={"m": 5}, bounds=POSITIVE, **options)
    limit = result.upper_limit("s", 0.9, 0, draws=300)
    assert (limit.value, limit.bands[2][0]) == approx([np.log(10)] * 2, abs=0.01)
    assert "m = 5," in str(limit)


@pytest.mark.parametrize("successes", [0, 3])
def test_few_successes_give_the_limit_of_clopper_and_pearson(successes):
    result = fit("p + 0*x", [0.0], [successes], trials=20, start={"p": 0.1}, bounds={"p": (0, 1)})
    limit = result.upper_limit("p", seed=0)
    exact = stats.beta.ppf(0.95, successes + 1, 20 - successes)
    assert abs(limit.value - exact) < 4 * limit.error + 1e-3 * exact < 0.06 * exact


def test_templates_of_many_events_give_what_their_shapes_give():
    peak, flat = np.array([1.0, 6, 1, 0]) / 8, np.full(4, 0.25)
    y, options = [2, 7, 3, 2], {"start": {"s": 3, "b": 9}, "bounds": POSITIVE}
    templates = {"name": "template", "templates": {"s": 8e5 * peak, "b": 8e5 * flat}}
    known = fit("s*x[0] + b*x[1]", (peak, flat), y, objective="poisson", **options)
    drawn = fit(None, np.arange(5.0), y, objective=templates, **options)
    first, second = (own.upper_limit("s", seed=0, draws=4000) for own in (known, drawn))
    assert (
        abs(first.value - second.value) < 4 * np.hypot(first.error, second.error) < first.value / 3
    )


def test_a_penalty_that_is_a_chi2_fluctuates_like_the_priors_that_it_stands_for():
    def test(**options):
        return fit("s + a + b + 0*x", [0.0], [9], objective="poisson", **options).significance("s")

    penalty = "((a - 2)/0.8)**2 + ((b - 1)/0.6)**2"
    first, second = test(penalty=penalty), counting(9, 3, 1.0).significance("s")
    assert abs(first.z - second.z) < 4 * np.hypot(first.error, second.error) < 0.15
    with pytest.warns(pf.FitWarning, match="could not fluctuate"):
        test(penalty=f"{penalty} + (a - b)**4")


def written_count(count, background):
    def nll(s):
        return s - special.xlogy(count, s + background)

    return quietly(pf.minimize, nll, kind="nll", start={"s": 1.0}, bounds=POSITIVE)


@pytest.mark.parametrize(("count", "background"), [(0, 0), (0, 3), (50, 0), (70, 100), (200, 100)])
def test_a_skewed_profile_gives_the_limit_but_no_expected_one(count, background):
    limit = written_count(count, background).upper_limit("s", 0.9)
    assert limit.value == approx(exact_limit(count, background, 0.9), rel=0.02 if count else 1e-4)
    assert (limit.ok, limit.expected, limit.bands) == (True, None, None)
    assert "No expected limit" in str(limit)


@pytest.mark.parametrize(("count", "background"), [(100, 100), (940, 1000), (1100, 1000)])
def test_a_nearly_parabolic_profile_gives_the_expected_limits(count, background):
    limit = written_count(count, background).upper_limit("s")
    counts = [count, *stats.poisson.ppf(stats.norm.cdf([-2, -1, 0, 1, 2]), background)]
    exact = [exact_limit(own, background, 0.95) for own in counts]
    assert limit.ok
    assert limit.expected == approx(exact[3], rel=0.05)
    assert all_limits(limit) == approx(exact, rel=0.12)


@pytest.mark.parametrize(("count", "background"), [(1, 3), (3, 0), (5, 3)])
def test_few_events_in_a_hand_written_likelihood_are_flagged(count, background):
    written = written_count(count, background)
    with pytest.warns(pf.FitWarning, match="fewer than 40 events"):
        assert written.upper_limit("s").expected is None
    accepted = written.upper_limit("s", method="asymptotic")
    assert (accepted.ok, accepted.expected) == (True, None)


def test_and_so_is_their_significance():
    with pytest.warns(pf.FitWarning, match="fewer than 40 events"):
        written_count(5, 3).significance("s")
    exact = stats.norm.isf(stats.poisson.sf(129, 100))
    assert written_count(130, 100).significance("s").z == approx(exact, abs=0.05)


def test_a_deficit_in_a_curved_model_with_estimated_noise_is_flagged():
    y = np.tile([-1.3, 0.7], len(X))
    result = fit("s**2 + 0*x", np.arange(len(y)), y, start={"s": 1}, bounds=POSITIVE)
    with pytest.warns(pf.FitWarning, match="too far from a parabola"):
        assert result.upper_limit("s").expected is None


def test_a_systematic_error_that_is_fitted_at_0_still_counts():
    def nll(s, pull):
        return ((s * np.exp(0.1 * pull)) ** 2 + pull**2) / 2

    def rise(s):
        return 2 * optimize.minimize_scalar(lambda pull: nll(s, pull)).fun

    written = quietly(pf.minimize, nll, kind="nll", start={"s": 1, "pull": 0}, bounds=POSITIVE)
    expected = optimize.brentq(lambda s: rise(s) - stats.norm.isf(0.025) ** 2, 1, 3)
    assert written.upper_limit("s").value == approx(expected, rel=0.01)


def test_a_global_z_agrees_with_a_p_value_above_one_half():
    options = {"start": {"m": 5}, "fixed": {"w": 0.4}, "bounds": {"m": (1, 9)}}
    found = fit(density, X, density(X, 0.3, 10, **PEAK), 0.3, **options).significance(
        "s", draws=200
    )
    assert 0.5 < found.p_value < 1
    assert found.z == approx(stats.norm.isf(found.p_value))
    assert "no excess, p = 0.59" in str(counting(1, 0.9).significance("s"))
