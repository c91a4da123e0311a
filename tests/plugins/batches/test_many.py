import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import curve_fit

import plugfit as pf

T = np.linspace(0, 8, 40)
START = {"amp": 4, "tau": 1.5}


def decay(t, amp, tau):
    return amp * np.exp(-t / tau)


def noisy(*shape, seed=0):
    rng = np.random.default_rng(seed)
    return decay(T, rng.uniform(3, 6, (*shape, 1)), 2) + rng.normal(0, 0.1, (*shape, 40))


def test_each_row_agrees_with_curve_fit():
    ys = noisy(3, 4)
    fits = pf.fit_many(decay, T, ys, 0.1, start=START)
    assert fits.shape == fits.ok.shape == fits.values["tau"].shape == (3, 4)
    for index in np.ndindex(3, 4):
        values, covariance = curve_fit(
            decay, T, ys[index], [4, 1.5], np.full(40, 0.1), True, xtol=1e-13, ftol=1e-13
        )
        assert_allclose(fits.x[index], values, rtol=1e-6)
        assert_allclose(fits.x_errors[index], np.sqrt(covariance.diagonal()), rtol=1e-5)
    assert_array_equal(fits[-1, 2].x, fits.x[2, 2])
    assert fits.to_pandas().loc[(1, 2), "tau_error"] == fits.errors["tau"][1, 2]


@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sigma": 0.1, "bounds": {"tau": (0, 2)}},
        {"sigma": 0.1, "fixed": {"tau": 2}},
        {"start": {"amp": 4}, "tied": {"tau": "amp/2"}},
        {"covariance": 0.01 * 0.5 ** np.abs(np.subtract.outer(np.arange(40), np.arange(40)))},
        {"sigma": 0.1, "sigma_x": 0.03},
        {"objective": "huber"},
        {"objective": "l1"},
        {"sigma": 0.05, "objective": "scatter"},
        {"sigma": 0.1, "optimizer": "simplex"},
        {"sigma": 0.1, "optimizer": ["gauss-newton", "newton"]},
        {"sigma": 0.1, "engine": "python"},
        {"sigma": 0.1, "max_evaluations": 2},
    ],
    ids=str,
)
def test_the_same_answers_as_fit_row_by_row(options):
    ys, options = noisy(6), {"start": START, **options}
    fits = pf.fit_many(decay, T, ys, **options)
    for row, y in enumerate(ys):
        one = pf.fit(decay, T, y, **options)
        assert (fits.ok[row], fits.converged[row], fits[row].flags) == (
            one.ok,
            one.converged,
            one.flags,
        )
        for name in START:
            expected = (one.values[name], one.errors[name]) if one.converged else (np.nan, np.nan)
            assert_allclose((fits.values[name][row], fits.errors[name][row]), expected, rtol=1e-6)
        if one.converged and one.p_value is not None:
            assert (fits.p_value[row], fits.dof[row]) == pytest.approx(
                (one.p_value, one.dof), rel=1e-5
            )


def test_x_sigma_and_starts_may_differ_between_fits():
    rng = np.random.default_rng(1)
    xs, sigmas = rng.uniform(0, 8, (5, 40)), rng.uniform(0.05, 0.2, 5)
    omegas = np.arange(2.0, 12, 2)
    ys = np.sin(omegas[:, None] * xs) + rng.normal(0, sigmas[:, None], (5, 40))
    fits = pf.fit_many("sin(omega*x)", xs, ys, sigmas, start={"omega": omegas + 0.05})
    for row in range(5):
        one = pf.fit("sin(omega*x)", xs[row], ys[row], sigmas[row], start={"omega": omegas[row]})
        assert_allclose(
            [fits.x[row, 0], fits.x_errors[row, 0]], [one.x[0], one.errors["omega"]], rtol=1e-7
        )


def test_a_model_that_looks_at_its_own_x_is_not_given_another_fits():
    xs = np.outer([1, 2, 3], np.linspace(0, 1, 10))
    ys = 5 * xs / xs.max(axis=1, keepdims=True) + np.random.default_rng(2).normal(0, 1e-3, xs.shape)
    assert_allclose(
        pf.fit_many(lambda x, a: a * x / float(x[-1]), xs, ys).values["a"], 5, rtol=1e-3
    )


def test_images_integers_and_array_parameters():
    grid, rng = np.meshgrid(np.arange(7), np.arange(5)), np.random.default_rng(3)
    counts = rng.poisson(20 + 3 * grid[0] + grid[1], (2, 3, 5, 7)).astype(np.uint16)
    fits = pf.fit_many(
        lambda xy, c: c[0] + c[1] * xy[0] + c[2] * xy[1],
        tuple(grid),
        counts,
        start={"c": [1, 1, 1]},
    )
    design = np.column_stack([np.ones(35), *(axis.ravel() for axis in grid)])
    assert_allclose(
        fits.values["c"].reshape(6, 3), np.linalg.lstsq(design, counts.reshape(6, 35).T)[0].T
    )


def test_built_in_models_guess_each_start():
    rng, x = np.random.default_rng(4), np.linspace(0, 100, 120)
    mids = rng.uniform(15, 85, (200, 1))
    fits = pf.fit_many(
        "gaussian",
        x,
        5 * np.exp(-0.5 * ((x - mids) / 3) ** 2) + rng.normal(0, 0.2, (200, 120)),
        0.2,
    )
    assert fits.ok.all()
    assert_allclose(fits.x[:, 1], mids[:, 0], atol=0.5)


@pytest.mark.parametrize("engine", ["auto", "python"])
@pytest.mark.parametrize("model", [decay, "amp + tau*x"])
def test_bad_rows_are_flagged_and_harm_no_other(model, engine):
    ys, sigmas = noisy(9), np.full((9, 40), 0.1)
    options = {"start": START, "engine": engine, "objective": {"name": "chi2", "rescale": True}}
    clean = pf.fit_many(model, T, ys, sigmas, **options)
    ys[0], ys[2], ys[4], ys[5, 7], sigmas[6, 3] = np.nan, 0, 65535, np.inf, -0.1
    with pytest.warns(
        pf.FitWarning, match="5 of 9 fits are not ok: 3 with invalid data and 2 dead"
    ) as caught:
        fits = pf.fit_many(model, T, ys, sigmas, **options)
    assert len(caught) == 1
    assert np.flatnonzero(fits.ok).tolist() == [1, 3, 7, 8]
    assert_array_equal(fits.x[fits.ok], clean.x[fits.ok])
    assert np.isnan(fits.x[~fits.ok]).all()
    assert "not finite" in fits[0].flags[0] and "same" in fits[4].flags[0]
    assert "dead or saturated" in str(fits) and "NOT ok" in str(fits[6])


def test_negative_counts_flag_only_their_row():
    counts = np.random.default_rng(5).poisson(decay(T, 50, 3), (3, 40))
    counts[0, 5] = -1
    with pytest.warns(pf.FitWarning):
        fits = pf.fit_many(decay, T, counts, objective="poisson", start=START)
    assert fits.ok.tolist() == [False, True, True]
    assert "negative" in fits[0].flags[0]


@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
def test_pure_noise_is_judged_as_fit_judges_it():
    ys = np.random.default_rng(6).normal(0, 0.1, (40, 40))
    fits = pf.fit_many(decay, T, ys, 0.1, start=START)
    singles = [pf.fit(decay, T, y, 0.1, start=START) for y in ys]
    assert fits.ok.tolist() == [one.ok for one in singles]
    assert max(one.evaluations for one in singles) < 5000


@pytest.mark.parametrize("engine", ["auto", "python"])
@pytest.mark.parametrize("sigma", [None, 0.1])
@pytest.mark.parametrize("masked", [False, True])
def test_omitted_points(masked, sigma, engine):
    ys = noisy(4)
    ys[np.random.default_rng(7).random(ys.shape) < 0.2] = np.nan
    given = {"ys": np.ma.masked_invalid(ys)} if masked else {"ys": ys, "nan_policy": "omit"}
    fits = pf.fit_many(decay, T, sigma=sigma, start=START, engine=engine, **given)
    for row, y in enumerate(ys):
        one = pf.fit(decay, T[y == y], y[y == y], sigma, start=START)
        assert_allclose(
            [*fits.x[row], *fits.x_errors[row], fits.dof[row]],
            [*one.x, *one.errors.values(), one.dof],
            rtol=1e-5,
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": np.ones(7)}, "sigma has shape"),
        ({"sigma": -1}, "sigma is zero or negative"),
        ({"x": T[:30]}, "length 30"),
        ({"start": {"amp": 1, "tau": 0}}, "not finite .* at the start"),
        ({"start": {"tau": [1, 2, -1]}, "bounds": {"tau": (0, 9)}}, "outside its bounds in row 2"),
        ({"fixed": {"tau": np.ones((3, 2))}}, "one number for each"),
        ({"workers": 0}, "workers"),
        ({"ys": np.empty((0, 40))}, "ys has shape"),
        ({"optimizer": "linear"}, "linear"),
        ({"optimizer": "grid"}, "bounds"),
    ],
)
def test_a_fault_that_all_rows_share_is_raised(options, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit_many(decay, **{"x": T, "ys": noisy(3), **options})


def test_indexing_notices_changed_data():
    ys = noisy(3)
    fits = pf.fit_many(decay, T, ys, start=START)
    ys *= 2
    with pytest.raises(pf.InputError, match="changed"):
        fits[1]


def test_a_memory_map_is_read_in_chunks(tmp_path):
    import tracemalloc

    ys = np.lib.format.open_memmap(tmp_path / "cube.npy", "w+", np.float32, (40, 1000, 400))
    x, row = np.linspace(0, 8, 400), np.random.default_rng(8).normal(0, 0.1, (1000, 400))
    ys[:] = decay(x, 5, 2) + row
    pf.fit_many(decay, x, ys[0], start=START)
    tracemalloc.start()
    fits = pf.fit_many(
        decay,
        x,
        np.load(tmp_path / "cube.npy", mmap_mode="r").transpose(1, 0, 2),
        start=START,
        workers=2,
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < ys.nbytes / 3
    assert_array_equal(fits.x[:, 0], fits.x[:, 39])


def test_identical_for_any_number_of_workers():
    ys = noisy(3000)
    assert_array_equal(*(pf.fit_many(decay, T, ys, start=START, workers=n).x for n in (1, 3)))
    rate = 1.0
    options = {
        "start": START,
        "bounds": {"amp": (0, 9), "tau": (0.1, 9)},
        "optimizer": "multistart",
        "seed": 3,
        "engine": "python",
    }
    answers = [
        pf.fit_many(lambda t, amp, tau: decay(t, amp, tau * rate), T, ys[:4], workers=n, **options)
        for n in (1, 2)
    ]
    assert answers[0].engine == "python"
    assert_array_equal(answers[0].x, answers[1].x)


def taus(seed):
    return pf.fit_many(decay, T, noisy(1500, seed=seed), start=START).values["tau"]


def test_from_the_users_threads():
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(taus, range(8))), [taus(seed) for seed in range(8)])


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_after_a_fork():
    expected = [taus(seed) for seed in range(2)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert_array_equal(pool.map_async(taus, range(2)).get(60), expected)


ENDLESS = """
import signal, numpy as np, plugfit as pf
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits none
x = np.linspace(0, 8, 1000)
y = 5 * np.exp(-x / 2) + np.random.default_rng(0).normal(0, 0.1, 1000)
pf.fit_many("a*exp(-x/t)", x, np.tile(y, (3, 1)))
print("started", flush=True)
try:
    pf.fit_many("a*exp(-x/t)", x, np.broadcast_to(y, (4 * 10**6, 1000)))
except KeyboardInterrupt:
    print("stopped", flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_a_batch_and_a_pipe_gets_no_progress_bar():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", ENDLESS], **pipes) as child:
        assert child.stdout.readline() == "started\n"
        time.sleep(2)
        child.send_signal(signal.SIGINT)
        output, errors = child.communicate(timeout=20)  # the whole batch would take minutes
    assert output == "stopped\n"
    assert "fits" not in errors


def test_a_terminal_gets_a_progress_bar(monkeypatch, capsys):
    monkeypatch.setattr("plugfit_plugins.kit.progress._PATIENCE", -1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    pf.fit_many(decay, T, noisy(2000), start=START)
    assert "/2000" in capsys.readouterr().err


@pytest.mark.parametrize("engine", ["auto", "python"])
@pytest.mark.thorough
def test_a_cluster_that_loses_a_worker_gives_the_same_answers(engine):
    distributed, joblib = pytest.importorskip("distributed"), pytest.importorskip("joblib")
    ys = noisy(100_000 if engine == "auto" else 400)
    expected, ended = pf.fit_many(decay, T, ys, start=START, engine=engine), []
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        processes, is_done = client.run(os.getpid), threading.Event()

        def end_a_busy_worker():
            while not is_done.wait(0.005):
                for address, worker in list(cluster.scheduler.workers.items()):
                    if worker.processing and cluster.scheduler.n_tasks > 6:
                        os.kill(processes[address], signal.SIGKILL)
                        ended.append(address)
                        return

        watcher = threading.Thread(target=end_a_busy_worker)
        watcher.start()
        with joblib.parallel_config(backend="dask"):
            fits = pf.fit_many(decay, T, ys, start=START, engine=engine)
        is_done.set()
        watcher.join()
    assert ended
    assert fits.ok.all()
    assert_array_equal(fits.x, expected.x)
    assert_array_equal(fits.x_errors, expected.x_errors)
