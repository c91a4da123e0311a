"""Large fits, the pool that they share, and users' own threads and forks."""

import multiprocessing
import os
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import plugfit as pf
from plugfit.kernels import threads
from tests.oracles import START, T, Y, assert_agrees, decay, noise, solved_by_scipy

LONG = np.linspace(0, 10, 70_001)


def normalised(t, amp, tau, base=0.0):
    shape = np.exp(-t / tau)
    return amp * shape / shape.mean() + base


def rotating(t, amp, tau, base=0.0):
    return amp * np.exp((2j - 1 / tau) * t) + base


def measured(model, t=LONG):
    y = model(t, 5, 2, 1) + 0.1 * noise(len(t))
    return y + 0.1j * noise(len(t), 1) if np.iscomplexobj(y) else y


def bits(model=decay):
    result = pf.fit(model, LONG, measured(model), 0.1, start=START)
    return result.x.tobytes(), result.covariance.tobytes(), result.cost


@pytest.mark.parametrize("model", [decay, normalised, rotating])
def test_a_large_fit_is_right(fit, model):
    y = measured(model)
    expected = solved_by_scipy(lambda p: ((y - model(LONG, *p)) / 0.1).view(float), [5, 2, 1])
    assert_agrees(fit(model, LONG, y, 0.1, start=START), *expected, within=0.01)


def test_a_large_fit_does_not_trust_a_tape_that_is_wrong_in_a_few_rows():
    def model(t, amp, tau, base=0.0):
        y = decay(t, amp, tau, base)
        if isinstance(amp, int | float):
            y[(t > 5) & (t < 5.0005)] += 100
        return y

    y = measured(model)
    result = pf.fit(model, LONG, y, 0.1, start=START)
    assert result.chi2 == pytest.approx(np.sum((y - model(LONG, *result.x)) ** 2) / 0.01)


@pytest.mark.parametrize("model", [decay, normalised])
def test_any_number_of_threads_gives_the_same_bits(model, monkeypatch):
    answers = set()
    for count in "1", "2", "3", "16":
        monkeypatch.setenv("PLUGFIT_THREADS", count)
        answers.add(bits(model))
    assert len(answers) == 1


def test_the_jacobian_is_never_stored():
    t = np.linspace(0, 10, 1_000_000)
    y = measured(decay, t)
    bits()
    tracemalloc.start()
    try:
        assert pf.fit(decay, t, y, 0.1, start=START).ok
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.2 * (t.nbytes + y.nbytes)  # the private copy of the data


def test_fits_on_the_users_threads_do_not_disturb_each_other():
    def work(number):
        if number % 10 == 0:
            return bits()
        model = f"amp*exp(-x/tau) + base*x^{number % 3}" if number % 2 else decay
        return pf.fit(model, T, Y + number, start=START).x.tobytes()

    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(work, range(60)))
    assert together == list(map(work, range(60)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_use_threads(monkeypatch):
    monkeypatch.setenv("PLUGFIT_THREADS", "2")
    expected = bits()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(bits).get(60) == expected


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_exception_in_a_task_stops_the_rest(error):
    done = []

    def task(index):
        if index == 3:
            raise error
        done.append(threading.Event().wait(0.001))

    with pytest.raises(error):
        threads.for_each(task, 5000, 2)
    assert len(done) < 2500


def test_tasks_may_hand_out_tasks():
    done = []
    threads.for_each(lambda i: threads.for_each(lambda j: done.append((i, j)), 4, 2), 4, 2)
    assert sorted(done) == list(np.ndindex(4, 4))
