"""The second attempt costs what its chance of success is worth."""

import numpy as np
import pytest

import plugfit as pf
from tests.benchmarks.calls import imperfect_tasks
from tests.benchmarks.curves import decay, peak
from tests.oracles import noise, solved_by_scipy

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
FIRST_ONLY = {"name": "auto", "retry": False}
X = np.linspace(0, 10, 300)


def peak_on_decay(x, amp, tau, height, mid, width):
    return decay(x, amp, tau, 0) + peak(x, height, mid, width, 0)


def nearly_a_decay(base=1.0):
    return decay(X, 5, 2, base) + 0.03 * np.sin(3 * X) + 0.005 * noise(300)


@pytest.mark.parametrize("base", [1, 0])  # a baseline of 0 is no lost component
@pytest.mark.parametrize("sigma", [0.005, None])
def test_a_slightly_imperfect_model_costs_little_more_than_its_first_attempt(fit, sigma, base):
    y, start = nearly_a_decay(base), [4, 3, 0.5]
    first, both = (fit(decay, X, y, sigma, start=start, optimizer=o) for o in (FIRST_ONLY, "auto"))
    assert both.x == pytest.approx(solved_by_scipy(lambda p: y - decay(X, *p), start)[0], abs=1e-5)
    assert both.evaluations <= 1.5 * first.evaluations
    assert "No second attempt" in str(both) and both.flags == first.flags


@pytest.mark.parametrize("objective", ["poisson", "huber"])
def test_so_it_does_with_another_loss(objective):
    y = np.random.default_rng(0).poisson(1e5 * nearly_a_decay()).astype(float)
    result = pf.fit(decay, X, y, start=[4e5, 3, 5e4], objective=objective)
    assert result.converged and "No second attempt" in str(result)


@pytest.mark.parametrize("sigma", [0.005, None])
def test_and_in_a_joint_fit(sigma):
    sets = {label: pf.Data(X, nearly_a_decay(base), sigma) for label, base in [("a", 1), ("b", 2)]}
    result = pf.fit_joint(decay, sets, shared=["tau"], start={"amp": 4, "tau": 3})
    assert result.converged and "No second attempt" in str(result)


def test_the_gold_spectrum_costs_no_more_than_two_first_attempts():
    (_, with_sum), (_, with_slope), *_ = imperfect_tasks()
    for task in with_sum, with_slope:
        first, both = (task.ours(optimizer=o)[0] for o in (FIRST_ONLY, "auto"))
        misses = (task.y - task.model(task.x, *task.scipys()[0])) / task.sigma
        assert both.chi2 == pytest.approx(misses @ misses, abs=1e-3)
        assert both.evaluations <= 2 * first.evaluations


@pytest.mark.parametrize("height", [0.1, 0.01, 0.003])
@pytest.mark.parametrize("mid", [1.0, 3.0, 8.5])
def test_a_lost_peak_is_searched_for_however_faint(height, mid):
    truth, sigma = [1, 3, height, 6, 0.3], height / 30
    y = peak_on_decay(X, *truth) + sigma * noise(300)
    best, _ = solved_by_scipy(lambda p: (y - peak_on_decay(X, *p)) / sigma, truth)
    result = pf.fit(peak_on_decay, X, y, sigma, start=[1, 3, height, mid, 0.3])
    assert result.ok and result.x == pytest.approx(best, rel=1e-4)


def test_each_fit_of_a_batch_has_its_own_budget():
    start, clean = [1, 3, 0.02, 3, 0.3], peak_on_decay(X, 1, 3, 0.02, 3, 0.3)
    lost = peak_on_decay(X, 1, 3, 0.02, 7, 0.3)
    ripples = [clean + size * np.sin(9 * X) for size in (0, 1e-3, 2e-3, 3e-3)]
    ys = np.array([lost, *ripples]) + 3e-4 * noise(300)
    fits = pf.fit_many(peak_on_decay, X, ys, 3e-4, start=start)
    assert fits.x[:, 3] == pytest.approx([7, 3, 3, 3, 3], abs=0.05)
    for y, found in zip(ys, fits.x, strict=True):
        assert found == pytest.approx(pf.fit(peak_on_decay, X, y, 3e-4, start=start).x, rel=1e-6)


def test_misses_of_thousands_of_errors_are_searched_from_however_little_they_leave():
    result = pf.fit(decay, X, nearly_a_decay(), 1e-5, start=[4, 3, 0.5])
    assert "a second was made" in " ".join(str(result).split())
