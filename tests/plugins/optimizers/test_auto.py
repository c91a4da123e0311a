"""The default's second attempt, and its shortcut for large fits."""

import numpy as np
import pytest
from scipy import stats

import plugfit as pf
from plugfit_plugins.optimizers.auto import subsample
from tests.benchmarks import search, starts
from tests.benchmarks.starts import HELD_OUT, TUNED, bell
from tests.oracles import solved_by_scipy

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
FIRST_ONLY = {"name": "auto", "retry": False}
X = np.linspace(0, 10, 100)


def decay(x, a, tau):
    return a * np.exp(-x / tau)


def peak(x, a, m, s, b):
    return a * bell(x, m, s) + b


def wave(x, a, w, phase):
    return a * np.sin(w * x + phase)


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def far_peak(seed=0, centre=6.0):
    """x is Unix time, and y is in nanoamperes."""
    x, truth = 1.7e9 + 60 * X, np.array([3e-9, 1.7e9 + 60 * centre, 25, 1e-9])
    return x, peak(x, *truth) + 5e-11 * noise(100, seed), truth


def assert_near(result, truth):
    assert result.ok
    assert np.all(np.abs(result.x - truth) < 4 * np.sqrt(result.covariance.diagonal()))


def test_plain_functions_in_any_units_reach_their_minimum():
    found = [key[-1] for key in starts.outcomes(TUNED | HELD_OUT, [1000]).elements()]
    assert found.count("reached") >= 0.98 * (len(found) - found.count("refused"))


def test_nist_from_far_starts():
    assert len(search.missed_on_nist("auto", seed=7)) <= 0.05 * 270


def test_a_sigmoid_of_few_points_needs_no_start():
    def sigmoid(x, mid, rate):
        return 1 / (1 + np.exp(-rate * (x - mid)))

    x, y = np.arange(400.0, 1700, 200), np.array([0, 0, 0.13, 0.35, 0.75, 0.89, 0.91])
    expected, _ = solved_by_scipy(lambda p: y - sigmoid(x, *p), [1000, 0.01])
    assert pf.fit(sigmoid, x, y).x == pytest.approx(expected, rel=1e-5)


def test_a_curve_that_vanishes_on_the_way_is_found_again():
    x = np.linspace(1, 10, 250)
    assert_near(pf.fit(decay, x, decay(x, -5, 10) + 0.1 * noise(250), start=[4, 3]), [-5, 10])


@pytest.mark.parametrize("objective", ["chi2", "huber", "cauchy", "l1"])
def test_each_loss_finds_a_decay_in_odd_units(objective):
    x = 1e6 * X
    y = decay(x, 5e-9, 2e6) + 5e-11 * noise(100)
    assert_near(pf.fit(decay, x, y, objective=objective), [5e-9, 2e6])


def test_counts_and_events_need_no_start():
    rng, x = np.random.default_rng(0), 5000 + 100 * X
    counts = rng.poisson(peak(x, 300, 5600, 40, 20))
    assert_near(pf.fit(peak, x, counts, objective="poisson"), [300, 5600, 40, 20])
    events = np.r_[rng.normal(5600, 40, 500), rng.uniform(5000, 6000, 500)]
    result = pf.fit(
        lambda x, a, m, s: peak(x, a, m, s, 1), events, objective="unbinned", support=(5000, 6000)
    )
    assert_near(result, [1000 * stats.norm.pdf(0, 0, 40), 5600, 40])


def test_a_bounded_dip_needs_no_start():
    x, y, truth = far_peak()
    bounds = {"a": (None, 0), "s": (0, 1e3), "b": (0, None)}
    result = pf.fit(peak, x, 6e-9 - y, 5e-11, bounds=bounds)
    assert_near(result, truth * [-1, 1, 1, 5])


def test_each_data_set_of_a_joint_fit_has_its_own_scales():
    sets = {
        label: pf.Data(unit * X, decay(X, 5, 2) + 0.05 * noise(100, seed), 0.05)
        for seed, (label, unit) in enumerate({"fast": 1e-8, "slow": 1e8}.items())
    }
    result = pf.fit_joint(decay, sets, shared=["a"])
    assert result.ok
    assert [result.values["fast_tau"], result.values["slow_tau"]] == pytest.approx(
        [2e-8, 2e8], 0.03
    )


def test_a_batch_gives_each_fit_the_answer_that_it_gets_alone():
    trials = [far_peak(seed, centre) for seed, centre in enumerate([2, 4, 6, 8])]
    xs, ys, truths = (np.array(column) for column in zip(*trials, strict=True))
    xs[1], ys[2], ys[3, 40:45] = 1e-9 * X, 1e15 * ys[2], np.nan
    fits = pf.fit_many(peak, xs, ys, nan_policy="omit")
    assert fits.ok.all() and fits.x[1, 1] == pytest.approx(4e-9, rel=0.01)
    assert fits.x[[0, 2, 3], 1] == pytest.approx(truths[[0, 2, 3], 1], abs=2)
    for x, y, found, errors in zip(xs, ys, fits.x, fits.errors["m"], strict=True):
        alone = pf.fit(peak, x, y, nan_policy="omit")
        assert found == pytest.approx(alone.x, rel=1e-6, abs=0)
        assert found[1] == pytest.approx(alone.x[1], abs=1e-3 * errors)


def test_the_search_ignores_the_seed():
    x, y, _ = far_peak()
    assert np.array_equal(pf.fit(peak, x, y, seed=1).x, pf.fit(peak, x, y, seed=2).x)


@pytest.mark.parametrize("width", [1.0, -1.0])
def test_an_imperfect_model_keeps_its_first_answer_at_little_cost(fit, width):
    y = 3 / (1 + (X - 5) ** 2) + 0.01 * noise(100)
    first, both = (
        fit(peak, X, y, 0.01, start=[3, 5, width, 0], optimizer=o) for o in (FIRST_ONLY, "auto")
    )
    assert np.array_equal(first.x, both.x) and "second" in str(both)
    assert both.evaluations < (1500 if fit.engine == "compiled" else 500)


def test_an_exact_but_undetermined_fit_stays_beside_its_start(fit):
    model, y = "a*b*exp(-x/tau)", decay(X, 6, 2)
    first, both = (fit(model, X, y, start=[2, 2, 1], optimizer=o) for o in (FIRST_ONLY, "auto"))
    assert np.array_equal(first.x, both.x)


@pytest.mark.parametrize("seed", range(8))
def test_a_found_minimum_is_the_plainest_of_its_twins(seed):
    x, y, _ = far_peak(seed, 2 + 0.8 * seed)
    assert pf.fit(peak, x, y).values["s"] == pytest.approx(25, rel=0.05)
    x = 1234.5 * X
    result = pf.fit(wave, x, wave(x, 2, 0.002, 1) + 0.1 * noise(100, seed), 0.1)
    assert result.values["w"] == pytest.approx(0.002, rel=0.01)
    assert abs(result.values["phase"]) <= np.pi


@pytest.mark.parametrize("centres", [(20, 30), (30, 20)])
def test_found_peaks_keep_the_order_of_their_starts(centres):
    case, (m, n) = TUNED["two peaks"], centres
    y = case.model(X, 3, 2.5, 0.5, 2, 7, 0.5) + 0.05 * noise(100)
    result = pf.fit(case.model, X, y, 0.05, start=[1, m, 0.3, 1, n, 0.3])
    assert_near(result, [3, 2.5, 0.5, 2, 7, 0.5] if m < n else [2, 7, 0.5, 3, 2.5, 0.5])


def test_a_python_function_may_refuse_the_points_of_a_search():
    widths = []

    def fussy(x, a, m, s, b):
        widths.append(float(s))
        if not 0.2 < s < 5:
            raise ValueError("outside the table of widths")
        return peak(x, a, m, s, b)

    y = 3 / (1 + (X - 5) ** 2) + 0.01 * noise(100)
    expected, _ = solved_by_scipy(lambda p: y - peak(X, *p), [3, 5, 1, 0])
    result = pf.fit(fussy, X, y, start=[3, 5, 1, 0], engine="python")
    assert result.x == pytest.approx(expected, rel=1e-4)
    assert 5 < max(widths) < 1e3  # a solver inside the function might never return from further


def test_the_search_leaves_a_small_budget_alone():
    result = pf.fit(
        decay, X, decay(X, 5, 2) + np.sin(3 * X), 0.1, start=[5, 2], max_evaluations=100
    )
    assert result.converged and not any("budget" in flag for flag in result.flags)


def test_converged_refits_make_no_second_attempt():
    calls = []

    def tangled(x, a, b):
        calls.append(float(a))
        return a * b * x

    result = pf.fit(tangled, X, 6 * X + 0.1 * noise(100), start=[2, 3], engine="python")
    assert min(calls) < 1  # the fit itself did search
    calls.clear()
    result.resample("bootstrap", draws=20, seed=0)
    assert np.mean(np.abs(np.array(calls) - result.x[0]) < 1) > 0.99


LONG = np.arange(60_000.0)


@pytest.fixture
def with_sample(monkeypatch):
    """Take the shortcut by a sample of the rows, which fits as short as these would not repay."""
    monkeypatch.setattr(subsample, "_SHORTEST_PASS", 0)
    monkeypatch.setattr(subsample, "_SHORTEST_LIKELIHOOD_PASS", 0)


def centred(x, a, m, s, b):
    return peak(x - x.mean() + 30_000, a, m, s, b)


@pytest.mark.parametrize("model", [peak, centred])
@pytest.mark.parametrize("level", [2, 5])  # from 5, a start in the right basin has a high cost
def test_a_large_fit_of_a_narrow_peak_ends_where_one_on_all_rows_does(model, level, with_sample):
    for seed, width in enumerate(np.geomspace(3, 300, 12)):
        truth = [2, 20_000 + 1234.5 * seed, width, 2]
        y, start = peak(LONG, *truth) + noise(len(LONG), seed), [*truth[:3], level]
        ours, plain = (pf.fit(model, LONG, y, 1, start=start, optimizer=o) for o in ("auto", "lm"))
        assert ours.cost == pytest.approx(plain.cost, abs=1e-3)
        assert ours.cost <= np.sum((y - model(LONG, *start)) ** 2)


def test_a_large_fit_keeps_a_wave_too_faint_for_a_sample(with_sample):
    for seed in range(6):
        y = wave(LONG, 0.04, 0.3, 1) + noise(len(LONG), seed)
        assert_near(pf.fit(wave, LONG, y, 1, start=[0.5, 0.3, 1]), [0.04, 0.3, 1])


def test_a_well_determined_large_fit_saves_passes(with_sample):
    y, start = peak(LONG, 5, 30_000, 6000, 1) + 0.1 * noise(len(LONG)), [3, 24_000, 9000, 0]
    ours, plain = (pf.fit(peak, LONG, y, 0.1, start=start, optimizer=o) for o in ("auto", "lm"))
    assert ours.cost == pytest.approx(plain.cost, abs=1e-6)
    assert ours.evaluations <= plain.evaluations - 3


def test_a_large_fit_needs_no_start(with_sample):
    x, truth = 1.7e9 + LONG, [5, 1.7e9 + 40_000, 2000, 1]
    assert_near(pf.fit(peak, x, peak(x, *truth) + 0.1 * noise(len(x))), truth)


def test_a_jump_in_the_cost_does_not_leave_a_fit_above_its_start():
    def cliff(x, a):
        return np.exp(a) * x + np.where(a > 1 - 1e-9, 50, 0)

    y, start = np.e * X + np.r_[1, np.zeros(99)], 1 - 2e-9
    assert pf.fit(cliff, X, y, 1, start=[start]).cost <= np.sum((y - cliff(X, start)) ** 2) + 1e-9
