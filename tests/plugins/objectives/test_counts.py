"""What is not counts, and fits of few of them."""

import itertools

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

import plugfit as pf

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
objectives = pytest.mark.parametrize("objective", ["poisson", "pearson"])
engines = pytest.mark.parametrize("engine", ["auto", "python"])

X = np.linspace(0, 4, 30)
DECAY, START = "a*exp(-x/tau)", {"a": 2000, "tau": 2}
MEANS = 2000 * np.exp(-X / 2)
COUNTS = np.random.default_rng(0).poisson(MEANS) * 1.0
SIGNAL = {"bounds": {"s": (0, None)}}


def peak(x, height, centre, width, background):
    return height * np.exp(-0.5 * ((x - centre) / width) ** 2) + background


@objectives
@pytest.mark.parametrize("scale", [1.37, 1 / 60, 1 / COUNTS.sum(), 1e-12, 1e5 * np.pi])
def test_rates_and_weights_are_refused(objective, scale):
    with pytest.raises(pf.InputError, match=r"not in whole numbers.*squared weights.*exposure"):
        pf.fit(DECAY, X, COUNTS * scale, objective=objective)
    sets = {"A": pf.Data(X, COUNTS), "B": pf.Data(X, COUNTS * scale)}
    with pytest.raises(pf.InputError, match="not in whole numbers"):
        pf.fit_joint(DECAY, sets, shared=["tau"], objective=objective)


@engines
def test_a_row_of_a_batch_that_is_not_counts_stops_no_other(engine):
    ys = [COUNTS * 1.01, COUNTS, COUNTS + 0.5, 2 * COUNTS]
    fits = pf.fit_many(DECAY, X, ys, objective="poisson", start=START, engine=engine)
    assert fits.ok.tolist() == [False, True, False, False]
    assert "not in whole numbers" in fits[2].flags[-1]
    assert "multiple of one number" in fits[3].flags[-1]


def test_rounding_errors_are_not_fractions():
    exposure = np.random.default_rng(1).uniform(1, 9, 30).astype(np.float32)
    y = COUNTS.astype(np.float32) / exposure * exposure
    assert np.any(y % 1) and pf.fit(DECAY, X, y, objective="poisson", start=START).ok


def test_a_few_round_counts_are_not_taken_for_weighted_ones():
    assert pf.fit("a + 0*x", [0, 1, 2, 3], [12, 8, 10, 14], objective="poisson").ok
    assert pf.fit("a + 0*x", [0], [10**10], objective="poisson").ok


def test_asimov_data_give_the_expected_errors():
    asimov = {"name": "poisson", "fractions": "allow"}
    result = pf.fit(DECAY, X, MEANS, objective=asimov, start=START, fixed={"tau": 2})
    assert result.ok and result.p_value is None
    assert result.errors["a"] == approx(2000 / np.sqrt(MEANS.sum()), rel=1e-4)


def test_counts_can_be_compared_and_resampled():
    plain = pf.fit(DECAY, X, COUNTS, objective="poisson", start=START)
    richer = pf.fit(f"{DECAY} + b", X, COUNTS, objective="poisson", start=START)
    (test,) = pf.compare(plain, richer).tests
    assert test.p_value == approx(stats.chi2.sf(plain.cost - richer.cost, 1))
    assert plain.resample("jackknife").errors == approx(plain.errors, rel=0.05)


@objectives
@pytest.mark.parametrize(("seen", "background"), [(0, 3), (1, 6), (0, 20), (12, 30)])
def test_the_p_value_of_a_deficit_in_one_bin_is_exact(objective, seen, background):
    n = np.arange(200)
    costs = {
        "poisson": stats.poisson.logpmf(n, n) - stats.poisson.logpmf(n, background),
        "pearson": (n - background) ** 2,
    }[objective]
    exact = stats.poisson.pmf(n, background)[costs >= costs[seen]].sum()
    result = pf.fit(f"s + {background} + 0*x", [0], [seen], objective=objective, **SIGNAL)
    assert result.p_value == approx(exact, rel=1e-6)


@objectives
@pytest.mark.parametrize(
    ("model", "means", "options"),
    [
        ("s + 0*x", [0.7, 0.7], {}),
        ("s + 0*x", [3, 3, 3], {}),
        ("s + 0*x", [30, 30], {}),
        ("s*x + 2", [2, 2, 2], SIGNAL),
        ("s*x + 30", [30, 30], SIGNAL),
    ],
)
def test_p_values_hold_over_all_possible_data(objective, model, means, options):
    ys = np.array(list(itertools.product(*(range(int(m + 5 * m**0.5 + 3)) for m in means))))
    chances = stats.poisson.pmf(ys, means).prod(axis=1)
    fits = pf.fit_many(model, np.arange(len(means)) + 1, ys, objective=objective, **options)
    for level in 0.05, 0.01, 0.001:
        assert chances @ (fits.p_value <= level) < 1.5 * level
    assert "too close for the stated errors" not in fits.flags
    assert chances @ (fits.p_value < 1e-6) < 1e-5
    assert np.nanmin(fits.p_value) < (1e-3 if means[0] > 1 else 0.1)


def test_a_few_events_in_one_of_many_bins_are_a_misfit():
    result = pf.fit("a + 0*x", np.arange(1000), 8 * (np.arange(1000) == 5), objective="poisson")
    assert "too high" in result.flags[0]


@pytest.mark.parametrize("mean", [0.5, 50])
def test_p_values_do_not_depend_on_the_origin(mean):
    y, start = np.random.default_rng(3).poisson(mean, 30), {"a": mean, "b": 0}
    near, far = (pf.fit("a + b*x", X + x0, y, objective="poisson", start=start) for x0 in (0, 1e8))
    assert far.p_value == approx(near.p_value, rel=0.01)


def misses(profiles, chances, truths):
    """For each truth, the chance of an interval that is ok and misses it."""
    low, high, ok = np.array([[*profile, profile.ok] for profile in profiles]).T
    return np.sum(chances * ok * ((truths[:, None] < low) | (truths[:, None] > high)), axis=1)


@objectives
@pytest.mark.parametrize("background", [0, 0.5, 3])
def test_limits_on_a_known_background_cover(objective, background):
    counts, truths = np.arange(35), np.arange(0, 12, 0.01)
    model = f"s + {background} + 0*x"
    results = (pf.fit(model, [0], [n], objective=objective, **SIGNAL) for n in counts)
    profiles = [result.profile("s", 0.95) for result in results]
    chances = stats.poisson.pmf(counts, truths[:, None] + background)
    assert misses(profiles, chances, truths).max() < 0.08
    assert all(profile.ok for profile in profiles[0 if objective == "poisson" else 6 :])


def test_limits_on_a_fitted_background_cover():
    pairs, truths = np.array(list(itertools.product(range(18), range(9)))), np.arange(0, 6, 0.05)
    results = (pf.fit("s*x + b", [1, 0], y, objective="poisson") for y in pairs)
    profiles = [result.profile("s", 0.95) for result in results]
    for background in 0.1, 1, 2:
        chances = stats.poisson.pmf(pairs[:, 0], truths[:, None] + background)
        chances *= stats.poisson.pmf(pairs[:, 1], background)
        assert misses(profiles, chances, truths).max() < 0.08
    assert all(profile.ok for profile in profiles)


def test_a_limit_does_not_depend_on_how_the_counts_are_divided():
    options = {"objective": "poisson", **SIGNAL}
    whole = pf.fit("s + 0*x", [0], [1], **options)
    binned = pf.fit("s/30 + 0*x", X, X == 0, **options)
    sets = {"A": pf.Data([0.3], [1]), "B": pf.Data([0.7], [0])}
    joint = pf.fit_joint("s*x", sets, shared=["s"], **options)
    for result in whole, binned, joint:
        assert stats.poisson.pmf(1, [*result.profile("s", 0.95)]) == approx(0.045, rel=0.01)


@engines
@objectives
@pytest.mark.parametrize("width", [0.1, 0.4])
def test_an_absent_background_is_a_minimum(engine, objective, width):
    truth = [50, 2, width, 0]
    ys = np.random.default_rng(4).poisson(peak(X, *truth), (300 if engine == "auto" else 8, 30))
    ys[:, [0, -1]] = 0
    start = [40, 2, 1.2 * width, 1]
    fits = pf.fit_many(peak, X, ys, objective=objective, start=start, engine=engine)
    assert fits.converged.all() and fits.determined.all()
    if engine == "auto" and objective == "poisson":
        assert np.all(np.mean(np.abs(fits.x - truth) < 1.96 * fits.x_errors, axis=0)[:3] > 0.91)
        (flag,) = fits[0].flags
        assert "expects no counts" in flag


@pytest.mark.parametrize("rounding", [0, 1e-13])
def test_a_line_that_ends_on_no_counts_is_the_constrained_minimum(rounding):
    x, y = np.arange(5.0), np.array([0, 0, 2, 5, 9]) + rounding
    result = pf.fit("a + b*x", x, y, objective="poisson")
    assert result.converged and result.x == approx([0, y.sum() / x.sum()], abs=1e-3)
    assert "expects no counts" in result.flags[0]
    assert result.predict().min() >= 0 and result.resample("simulate", 50, seed=0).failures == 0


@pytest.mark.parametrize(("mean", "bins"), [(2, 200), (20, 50), (100, 400), (400, 20), (40, 5)])
def test_pearson_is_flagged_where_its_bias_matters(mean, bins):
    ys = np.random.default_rng(5).poisson(mean, (500, bins))
    fits = pf.fit_many("a + 0*x", np.arange(bins), ys, objective="pearson", start=[mean])
    bias = 0.5 / np.sqrt(mean / bins)
    assert fits.ok.mean() > 0.98 if bias < 0.3 else fits.ok.mean() < 0.05
    assert bias < 0.3 or '"poisson"' in fits[0].flags[0]


def test_pearsons_bias_adds_up_over_data_sets():
    ys = np.random.default_rng(6).poisson(60, (30, 10))
    sets = {f"run{i}": pf.Data(X[:10], y) for i, y in enumerate(ys)}
    assert pf.fit_joint("a + 0*x", sets, shared=[], objective="pearson").ok
    assert not pf.fit_joint("a + 0*x", sets, shared=["a"], objective="pearson").ok


def test_a_simulation_does_not_give_its_floor_as_a_p_value():
    y = 2 * X + np.random.default_rng(7).normal(0, 1.8, 30)
    result = pf.fit("a*x", X, y, 1.0)
    samples = result.resample("simulate", 200, seed=0)
    assert samples.p_value == approx(stats.chi2.sf(result.chi2, 29)) and samples.p_value < 1e-3
    limit = optimize.brentq(lambda p: stats.binom.pmf(0, 200, p) - 0.05, 0, 1)
    assert samples.p_value_limit == approx(limit) and "Simulated p < 0.015" in str(samples)
