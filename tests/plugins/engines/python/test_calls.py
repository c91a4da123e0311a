"""The Python engine spares calls of the model, and is as right as if it did not."""

import statistics

import numpy as np
import pytest

import plugfit as pf
from plugfit_plugins.engines.borne_out import is_borne_out
from plugfit_plugins.engines.qr import triangular_factor
from tests.benchmarks.calls import Task, nist_tasks
from tests.benchmarks.curves import CURVES, decay, peak
from tests.oracles import assert_agrees, noise, solved_by_scipy
from tests.reference import digits

X = np.linspace(0, 10, 100)


def task_of(curve, has_sigma=True):
    x, y, sigma = curve.data(100)
    return Task(curve.function, x, y, sigma if has_sigma else None, [*curve.start.values()])


def test_nist_takes_fewer_calls_than_curve_fit_for_more_digits():
    ratios, scores = [], []
    for label, task, data in nist_tasks():
        result, ours, values, theirs = task.calls()
        ratios.append(ours / theirs)
        scores.append([min(digits(found, data.values), 11) for found in (result.x, values)])
        if "Lanczos1" not in label:
            assert digits([*result.errors.values()], data.errors) >= 4, label
    assert statistics.geometric_mean(ratios) <= 1
    ours, theirs = np.mean(scores, axis=0)
    assert ours >= max(theirs, 7)


def test_the_usual_models_take_fewer_calls_than_curve_fit():
    counts = [task_of(curve).calls()[1::2] for curve in CURVES.values()]
    assert statistics.geometric_mean(ours / theirs for ours, theirs in counts) <= 1


@pytest.mark.parametrize("has_sigma", [True, False])
@pytest.mark.parametrize("ripple", [0, 0.3, 3])  # a sound fit, an imperfect one and a poor one
@pytest.mark.parametrize("name", CURVES)
def test_no_point_is_called_twice(name, ripple, has_sigma):
    task = task_of(CURVES[name], has_sigma)
    task, points = task._replace(y=task.y + ripple * np.sin(3 * task.x)).watched()
    task.ours(engine="python")
    assert len(set(points)) == len(points)


def test_an_amplitude_and_a_baseline_take_no_differences_after_the_start():
    task, points = task_of(CURVES["decay"]).watched()
    task.ours(engine="python")
    # A difference moves one parameter alone from an earlier point.
    is_moved = np.array(points)[:, None] != np.array(points)
    is_alone = np.tril(is_moved.sum(axis=2) == 1)
    amp, tau, base = is_moved[is_alone].sum(axis=0)
    assert amp == base == 1 < tau


def clipped(x, amp, tau, base):
    return np.minimum(decay(x, amp, tau, base), 5.0)


def floored(x, amp, tau, base):
    return np.maximum(decay(x, amp, tau, base), 0.5)


def by_logarithm(x, log_amp, tau, root):
    """At 1 its first column is an amplitude's, and at 0.5 its last is a baseline's."""
    return decay(x, np.exp(log_amp), tau, root**2)


@pytest.mark.parametrize("optimizer", ["auto", "lm"])
@pytest.mark.parametrize(
    ("model", "start", "truth"),
    [
        (clipped, [2, 3, 0.5], [5, 2, 1]),
        (floored, [4, 3, 1], [5, 2, 0.3]),
        (by_logarithm, [1, 3, 0.5], [1.6, 2, 1]),
        (by_logarithm, [1, 2, 0.5], [1.01, 2, 0.51]),
    ],
)
def test_columns_that_only_seem_known_at_the_start(model, start, truth, optimizer):
    y = model(X, *truth) + 0.02 * noise(100)
    result = pf.fit(model, X, y, 0.02, start=start, engine="python", optimizer=optimizer)
    assert result.ok
    assert_agrees(result, *solved_by_scipy(lambda p: (y - model(X, *p)) / 0.02, truth), 1e-3)


@pytest.mark.parametrize("size", [1e-9, 1e9])
def test_an_amplitude_that_changes_by_many_decades(size):
    y = decay(X, 5, 2, 1) + 0.1 * noise(100)
    result = pf.fit(decay, X, y, 0.1, start=[size, 3, size], engine="python", optimizer="lm")
    assert_agrees(result, *solved_by_scipy(lambda p: (y - decay(X, *p)) / 0.1, [5, 2, 1]), 1e-4)


@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
def test_a_saddle_of_symmetry_is_not_ok():
    x = X - 5
    y = peak(x, 1, -2, 0.7, 0) + peak(x, 1, 2, 0.7, 0)
    options = {"fixed": {"width": 0.7, "base": 0}, "engine": "python", "optimizer": "lm"}
    result = pf.fit(peak, x, y, start={"amp": 1, "mid": 0}, **options)
    assert not result.converged or abs(result.values["mid"]) == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("k", [1, 2, 3, 5, 12])
def test_a_saddle_along_any_axis_is_not_borne_out(k):
    """With r = (x, 1 + c·x_j²/2), half the Hessian is the identity but for 1 + c at j."""
    x, limits = np.zeros(k), np.outer([-np.inf, np.inf], np.ones(k))
    factor = triangular_factor(np.eye(k + 1))
    for j in range(k):
        for c, is_minimum in (-1.01, False), (0.01, True):

            def terms(point, c=c, j=j):
                return np.append(point, 1 + c * point[j] ** 2 / 2)

            assert is_borne_out(terms, x, terms(x), factor, limits, 0.1) == is_minimum
