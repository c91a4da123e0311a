"""grid, multistart, annealing and genetic."""

import numpy as np
import pytest
from scipy.optimize import curve_fit

import plugfit as pf
from tests.benchmarks.search import GLOBAL, decay, finds_frequency, missed_on_nist, wave

RANDOM = ["multistart", "annealing", "genetic"]
T = np.linspace(0, 10, 60)
Y = decay(T, 5, 2, 1) + np.random.default_rng(0).normal(0, 0.1, T.size)
BEST = curve_fit(decay, T, Y, [5, 2, 1], xtol=1e-14, ftol=1e-14)[0]
START = {"amp": 3, "tau": 1, "base": 0.5}
BOUNDS = {"amp": (0, 20), "tau": (0.1, 10), "base": (-5, 5)}
HIMMELBLAU_MINIMA = [[-3.779310, -3.283186], [-2.805118, 3.131312], [3, 2], [3.584428, -1.848126]]


def fit(optimizer, **options):
    options = {"start": START, "bounds": BOUNDS, "seed": 0} | options
    return pf.fit(decay, T, Y, 0.1, optimizer=optimizer, **options)


def rastrigin(x):
    return np.sum((x - 0.7) ** 2 + 10 * (1 - np.cos(2 * np.pi * (x - 0.7))))


def himmelblau(x, y):
    return (x**2 + y - 11) ** 2 + (x + y**2 - 7) ** 2


def tilted_wells(x):
    return (x**2 - 1) ** 2 + 0.3 * x


@pytest.mark.parametrize("name", GLOBAL)
class TestEach:
    @pytest.mark.parametrize("engine", ["auto", "python"])
    def test_solves_an_ordinary_fit_and_claims_no_more(self, name, engine):
        result = fit(name, engine=engine, max_evaluations=8000)
        np.testing.assert_allclose(result.x, BEST, rtol=1e-5)
        assert "a lower one may exist" in " ".join(result.notes)

    def test_finds_the_frequency_of_a_noisy_sine(self, name):
        assert all(finds_frequency(name, seed) for seed in range(6))

    def test_leaves_a_side_minimum_of_a_bare_cost(self, name):
        box = [(-5, 5)] * 2
        result = pf.minimize(rastrigin, start=[3.7, -2.3], bounds=box, optimizer=name, seed=1)
        np.testing.assert_allclose(result.x, 0.7, atol=1e-5)

    @pytest.mark.parametrize("budget", [300, 1000, 3000])
    @pytest.mark.parametrize("engine", ["auto", "python"])
    def test_finishes_within_a_small_budget(self, name, budget, engine):
        result = fit(name, max_evaluations=budget, engine=engine)
        assert result.evaluations < budget
        np.testing.assert_allclose(result.x, BEST, rtol=1e-5)

    @pytest.mark.parametrize("budget", [1, 5])
    def test_a_hopeless_budget_is_flagged(self, name, budget):
        with pytest.warns(pf.FitWarning):
            assert fit(name, max_evaluations=budget).evaluations <= budget

    def test_one_seed_gives_one_path(self, name):
        first, second = (fit(name, keep_path=True, max_evaluations=2000) for _ in range(2))
        np.testing.assert_array_equal(first.path, second.path)
        assert first.evaluations == second.evaluations

    @pytest.mark.parametrize(("unit", "offset"), [(1e-19, 0), (1e20, 0), (1, 1.7e9)])
    def test_units_and_offsets_do_not_matter(self, name, unit, offset):
        def peak(t, height, centre):
            return height * np.exp(-(((t - centre) / (0.3 * unit)) ** 2))

        t = offset + unit * T
        y = peak(t, 2 * unit, offset + 7 * unit) + peak(t, unit, offset + 3 * unit)
        start = {"height": unit, "centre": offset + 3 * unit}
        bounds = {"height": (0, 9 * unit), "centre": (t[0], t[-1])}
        result = pf.fit(peak, t, y, start=start, bounds=bounds, optimizer=name, seed=0)
        assert (result.values["centre"] - offset) / unit == pytest.approx(7, abs=1e-4)

    def test_survives_a_model_that_mostly_fails(self, name):
        def cost(x, y):
            return tilted_wells(x) + y**2 + 0 * np.sqrt(2 - x**2 - y**2)

        box = dict.fromkeys("xy", (-9, 9))
        result = pf.minimize(cost, start={"x": 1, "y": 0.5}, bounds=box, optimizer=name, seed=0)
        assert result.values["x"] == pytest.approx(min(np.roots([4, 0, -4, 0.3])), abs=1e-5)

    def test_bounds_set_for_safety_do_no_harm(self, name):
        result = fit(name, bounds=dict.fromkeys(START, (0, 1e12)))
        np.testing.assert_allclose(result.x, BEST, rtol=1e-5)

    def test_reaches_a_minimum_on_a_bound(self, name):
        with pytest.warns(pf.FitWarning, match="tau is at its upper bound"):
            result = fit(name, bounds=BOUNDS | {"tau": (0.1, 1.8)}, max_evaluations=3000)
        assert result.converged

    def test_fits_each_of_many_data_sets(self, name):
        ys = np.array([wave(T, 1, freq, 0.3) for freq in (0.7, 1.4)])
        ys += np.random.default_rng(1).normal(0, 0.1, ys.shape)
        start, bounds = {"amp": 1, "freq": 1}, {"amp": (0, 3), "freq": (0.2, 2)}
        options = {"fixed": {"phase": 0.3}, "optimizer": name, "seed": 0}
        fits = pf.fit_many(wave, T, ys, 0.1, start=start, bounds=bounds, **options)
        np.testing.assert_allclose(fits.values["freq"], [0.7, 1.4], atol=0.01)


@pytest.mark.parametrize("name", RANDOM)
def test_works_without_bounds_and_prefers_the_alias_nearest_the_start(name):
    assert all(finds_frequency(name, seed, bounded=False) for seed in range(6))


@pytest.mark.parametrize("name", RANDOM)
def test_crosses_zero_without_bounds(name):
    result = pf.minimize(tilted_wells, start={"x": 1}, optimizer=name, seed=0)
    assert result.values["x"] == pytest.approx(min(np.roots([4, 0, -4, 0.3])), abs=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"name": "grid"},
        {"name": "genetic", "breeding": "gaussian"},
        {"name": "genetic", "breeding": "differential"},
        {"name": "genetic", "breeding": "differential", "mutation": 0.6, "crossover": 0.9},
        {"name": "annealing"},
        {"name": "annealing", "schedule": "geometric"},
        {"name": "annealing", "schedule": lambda progress: 1e-9**progress, "temperature": 20},
    ],
    ids=lambda options: "-".join(str(v) for v in options.values() if not callable(v)),
)
@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
def test_the_search_itself_finds_the_minimum(options):
    optimizer, box = options | {"polish": False}, [(-5, 5)] * 2
    result = pf.minimize(rastrigin, start=[3.7, -2.3], bounds=box, optimizer=optimizer, seed=0)
    assert len(result.optimizers) == 1
    np.testing.assert_allclose(result.x, 0.7, atol=1e-2)


def test_genetic_follows_a_sharp_slanted_ridge():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]

    def ridge(x):
        z = turn @ (x - 1)
        return z[0] ** 2 + 100 * np.abs(z[1:]).sum()

    result = pf.minimize(ridge, start=[3, -2, 0, 4], optimizer="genetic", seed=0)
    np.testing.assert_allclose(result.x, 1, atol=1e-4)


def test_annealing_climbs_only_when_hot():
    def spread_of_last_trials(temperature):
        trials = []
        optimizer = pf.optimizers["annealing"](
            lambda progress: 1, temperature, steps=30, walkers=9, evaluations=1, polish=False
        )
        with pytest.warns(pf.FitWarning):
            pf.minimize(
                lambda x: trials.append(float(x[0])) or x[0] ** 2,
                start=[5.0],
                bounds=[(-9, 9)],
                optimizer=optimizer,
                seed=0,
                engine="python",
            )
        return np.median(np.abs(trials[-130:-30]))

    assert spread_of_last_trials(10) > 10 * spread_of_last_trials(1e-9)


@pytest.mark.parametrize("placement", ["random", "grid"])
def test_multistart_lists_each_minimum_once(placement):
    optimizer = {"name": "multistart", "placement": placement, "starts": 49}
    box = dict.fromkeys("xy", (-5, 5))
    result = pf.minimize(
        himmelblau, start={"x": 2, "y": 1}, bounds=box, optimizer=optimizer, seed=0
    )
    minima = result.details["minima"]
    found = sorted(list(minimum["values"].values()) for minimum in minima)
    np.testing.assert_allclose(found, HIMMELBLAU_MINIMA, atol=1e-5)
    assert sum(minimum["count"] for minimum in minima) == 49 + (placement == "grid")
    assert minima[0]["values"] == result.values


@pytest.mark.parametrize("local", ["bfgs", "simplex", ["simplex", "newton"]], ids=str)
def test_multistart_wraps_any_optimizer_and_ranks_the_minima(local):
    optimizer = {"name": "multistart", "local": local}
    result = pf.minimize(tilted_wells, start={"x": 1}, optimizer=optimizer, seed=0)
    lowest, _, other = np.sort(np.roots([4, 0, -4, 0.3]))
    costs = [minimum["cost"] for minimum in result.details["minima"]]
    assert costs == pytest.approx([tilted_wells(lowest), tilted_wells(other)])


def test_multistart_reaches_the_certified_minima_from_far_starts():
    assert len(missed_on_nist("multistart", seed=1, starts=1)) <= 1


def test_grid_keeps_its_map():
    optimizer = {"name": "grid", "points": {"x": 11, "y": 4}}
    bounds = {"x": (-5, 5), "y": (1e-3, 1e3)}
    result = pf.minimize(himmelblau, start={"x": 2, "y": 1}, bounds=bounds, optimizer=optimizer)
    kept = result.details["map"]
    assert list(kept["names"]) == ["x", "y"]
    x, y = kept["axes"]
    np.testing.assert_allclose(x, np.arange(-5, 6))
    np.testing.assert_allclose(y, [1e-3, 0.1, 10, 1e3])
    np.testing.assert_allclose(kept["costs"], himmelblau(x[:, None], y))


def test_grid_spends_its_points_where_the_cost_is_rugged():
    box = dict.fromkeys("xy", (-5, 5))
    result = pf.minimize(
        lambda x, y: rastrigin(3 * x) + y**2, start={"x": 2, "y": 1}, bounds=box, optimizer="grid"
    )
    rugged, smooth = result.details["map"]["costs"].shape
    assert rugged > 10 * smooth


@pytest.mark.parametrize(
    ("optimizer", "options", "message"),
    [
        ("grid", {"bounds": {"amp": (0, 9)}}, "tau and base are open.*multistart"),
        ({"name": "grid", "points": 10_000}, {}, r"10\^12 points.*multistart"),
        ({"name": "grid", "points": 20}, {"max_evaluations": 999}, "raise max_evaluations"),
        ({"name": "grid", "points": {"tua": 5}}, {}, "Did you mean 'tau'"),
        ({"name": "grid", "points": 1}, {}, "at least 2"),
        ({"name": "multistart", "placement": "grid"}, {"bounds": {}}, "needs finite bounds"),
        ({"name": "multistart", "placement": "grid", "starts": 5}, {}, "at least 8 points"),
        ({"name": "multistart", "local": "bgfs"}, {}, "Did you mean 'bfgs'"),
        ({"name": "multistart", "local": False}, {}, "must name an optimizer"),
        ({"name": "annealing", "schedule": "fast"}, {}, "'geometric'"),
        ({"name": "annealing", "schedule": lambda progress: -1}, {}, "from 0 up"),
        ({"name": "genetic", "population": 2}, {}, "at least 4"),
        ({"name": "genetic", "breeding": "gaussian", "mutation": 1}, {}, "Leave out mutation"),
    ],
)
def test_refusals(optimizer, options, message):
    with pytest.raises(pf.InputError, match=message):
        fit(optimizer, **options)


def test_grid_refuses_many_parameters_by_default():
    with pytest.raises(pf.InputError, match="genetic"):
        pf.minimize(rastrigin, start=np.ones(30), bounds=[(-5, 5)] * 30, optimizer="grid")


@pytest.mark.parametrize("name", RANDOM)
@pytest.mark.parametrize(("amp", "is_sampled"), [(1, True), (0.03, False)])
def test_a_large_fit_is_searched_on_a_sample_unless_that_hides_the_signal(name, amp, is_sampled):
    t = np.linspace(0, 10, 40_000)
    y = wave(t, amp, 1, 0.4) + np.random.default_rng(0).normal(0, 0.5, t.size)
    result = pf.fit(
        wave,
        t,
        y,
        0.5,
        start={"amp": amp, "freq": 1.25, "phase": 0},
        bounds={"freq": (0.2, 3)},
        optimizer=name,
        max_evaluations=3000,
        seed=0,
    )
    best, covariance = curve_fit(wave, t, y, [amp, 1, 0.4])
    assert abs(result.values["freq"] - best[1]) < 0.01 * covariance[1, 1] ** 0.5
    assert ("on 4,096 of the points" in " ".join(result.notes)) == is_sampled


def test_a_descent_that_never_ends_does_not_spoil_the_search():
    class Crawler:
        def minimize(self, problem, rng):
            while problem.start[0] != START["amp"]:
                problem.cost(problem.start)
            return problem.run("lm", rng)[0]

    result = fit({"name": "multistart", "local": Crawler()}, max_evaluations=2000)
    np.testing.assert_allclose(result.x, BEST, rtol=1e-5)
    assert result.ok and "budget limited" in " ".join(result.notes)
