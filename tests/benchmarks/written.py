"""Models as people write them: with convolutions, matrices, `math`, branches and `scipy.stats`."""

import functools
import warnings

import numpy as np
import pytest
from lmfit import lineshapes
from scipy.special import voigt_profile

import plugfit as pf
from plugfit_plugins.engines.compiled.codegen.program import cached_program
from tests.reference import folder
from tests.written_models import ARRAYS, IDIOMS
from tests.zoo import Specimen, bell

from .batches import LOOPED, _first, _looped
from .breadth import scipys
from .curves import CURVES
from .harness import Table, agree, duration, race


def _engine(result):
    return f"{result.engine}: {result.engine_cause}" if result.engine_cause else result.engine


def _with_errors(result):
    assert result.errors
    return result


def _against_curve_fit(table, label, function, x, y, sigma, start, seconds=0.15):
    """`sigma` is an error for each row, or a covariance matrix."""
    errors = {"covariance" if np.ndim(sigma) == 2 else "sigma": sigma}
    with warnings.catch_warnings(action="ignore", category=pf.FitWarning):  # real χ² are high
        times, (ours, theirs) = race(
            lambda: _with_errors(pf.fit(function, x, y, start=start, **errors)),
            lambda: scipys(function, x, y, list(start.values()), sigma, True),
            seconds=seconds,
        )
    agree((ours.x, np.sqrt(ours.covariance.diagonal())), theirs, 0.1)
    table.row(label, times, _engine(ours))


def _problem(specimen):
    """The function, noisy data, and a start."""
    function, x, truth, _ = specimen
    clean = np.asarray(function(x, **truth))
    sigma = np.full(clean.shape, 0.01 * np.ptp(clean))
    y = np.random.default_rng(0).normal(clean, sigma)
    # 3% of a line's position may be many widths.
    errors = scipys(function, x, y, list(truth.values()), sigma, True)[1]
    start = {
        key: value + min(0.03 * abs(value), 10 * error)
        for (key, value), error in zip(truth.items(), errors, strict=True)
    }
    return function, x, y, sigma, start


def _family(title, specimens):
    table = Table(f"{title}, from starts 3% off", "curve_fit")
    for name, specimen in specimens.items():
        _against_curve_fit(table, name, *_problem(specimen))
    table.close()


def arrays():
    _family("Models that work on whole arrays", ARRAYS)


def idioms():
    _family("Models with math, branches, loops and scipy.stats", IDIOMS)


def new_functions():
    """What the other tables leave out: a model's first fit, and one that has to be traced again."""
    table, firsts = Table("A function that holds something else for each fit", "curve_fit"), []
    serials = iter(range(10**6))
    for name, specimen in (ARRAYS | IDIOMS).items():
        function, x, y, sigma, start = _problem(specimen)

        def ours(problem=(x, y, sigma), function=function, start=start):
            anew = functools.wraps(function)(lambda *args, **named: function(*args, **named))
            anew.serial = next(serials)
            return pf.fit(anew, *problem, start=start)

        theirs = functools.partial(scipys, function, x, y, [*start.values()], sigma, True)
        table.row(name, race(ours, theirs, seconds=0.05)[0])
        cached_program.cache_clear()
        firsts += race(ours, least=1)[0]
    table.close()
    print(
        "A first fit:", *map(duration, np.quantile(firsts, [0, 0.5, 0.9, 1])), "(0, 50, 90, 100%)"
    )


def line_shapes():
    peak = {"amplitude": 8, "center": 4.5, "sigma": 0.6}
    truths = {
        "gaussian": peak,
        "lorentzian": peak,
        "voigt": peak | {"gamma": 0.4},
        "pvoigt": peak | {"fraction": 0.4},
        "moffat": peak | {"beta": 1.8},
        "pearson7": peak | {"expon": 1.7},
        "breit_wigner": peak | {"q": 2.5},
        "lognormal": peak | {"center": 1.2, "sigma": 0.3},
        "expgaussian": peak | {"gamma": 0.9},
        "doniach": peak | {"gamma": 0.15},
        "skewed_gaussian": peak | {"gamma": 2.5},
        "split_lorentzian": peak | {"sigma_r": 1.1},
    }
    x = np.linspace(0.05, 10, 200)
    specimens = {n: Specimen(getattr(lineshapes, n), x, truth, True) for n, truth in truths.items()}
    _family("The functions of lmfit.lineshapes", specimens)


def _gold_4f(energy, bulk, position, splitting, branching, gauss, lorentz, top, offset, loss, flat):
    """Spin-orbit pairs of the bulk and of the top layer, on Shirley's background."""
    lines = np.zeros_like(energy)
    for area, centre in (bulk, position), (top, position + offset):
        lines += area * voigt_profile(energy - centre, gauss, lorentz)
        lines += area * branching * voigt_profile(energy - (centre - splitting), gauss, lorentz)
    above = np.sum(lines) - np.cumsum(lines)
    return flat + lines + loss * (energy[1] - energy[0]) * above


def _columns(*path):
    return np.loadtxt(folder().joinpath(*path), delimiter=",", skiprows=1, unpack=True)


def real():
    try:
        energy, electrons = _columns("analyses", "gold_4f.csv")
        photons, response = _columns("extra", "atto550_tcspc.csv")[:, 900:3700]
    except pytest.skip.Exception as missing:
        print(f"\n{missing}, so the measured data are left out.")
        return
    table = Table("Measured data", "curve_fit")
    start = {"bulk": 4e4, "position": 92.2, "splitting": 3.67, "branching": 0.75, "gauss": 0.15}
    start |= {"lorentz": 0.15, "top": 8e3, "offset": 0.3, "loss": 0.05, "flat": 3000}
    data = energy, electrons, np.sqrt(electrons)
    _against_curve_fit(table, "gold 4f, Shirley background", _gold_4f, *data, start, 1)

    def decay(channel, fast, fast_life, slow, slow_life, shift, dark):
        moved = np.interp(channel - shift, channel, response / response.sum())
        emitted = fast * np.exp(-channel / fast_life) + slow * np.exp(-channel / slow_life)
        return np.convolve(moved, emitted)[: len(channel)] + dark

    start = {"fast": 4e3, "fast_life": 60, "slow": 8e3, "slow_life": 150, "shift": 0.5, "dark": 5}
    data = np.arange(len(photons), dtype=float), photons, np.sqrt(np.maximum(photons, 1))
    _against_curve_fit(table, "Atto 550, reconvolution", decay, *data, start, 1)


def pixels():
    t, rng, side = np.arange(256) * 0.05, np.random.default_rng(0), 64
    response = bell(t, 1, 0.1) / bell(t, 1, 0.1).sum()

    def decay(t, amplitude, lifetime, dark):
        return np.convolve(response, amplitude * np.exp(-t / lifetime))[: len(t)] + dark

    truths = rng.uniform([300, 1.5, 15], [600, 3.5, 25], (side * side, 3))
    means = np.array([decay(t, *truth) for truth in truths])
    sigma = np.sqrt(means.mean(axis=0))
    counts, start = rng.normal(means, sigma), {"amplitude": 400, "lifetime": 2, "dark": 18}
    times, (ours, theirs) = race(
        lambda: pf.fit_many(decay, t, counts, sigma, start=start),
        lambda: _looped(lambda y: scipys(decay, t, y, list(start.values()), sigma, True), counts),
    )
    agree(_first(ours), theirs)
    table = Table(f"A lifetime image of {side}×{side} pixels and {len(t)} channels", "curve_fit")
    table.row("reconvolved decay", [times[0], times[1] * len(counts) / LOOPED], ours.engine)


def covariance():
    table, curve = Table("A peak with a full covariance matrix", "curve_fit"), CURVES["gaussian"]
    for points in 100, 1000:
        x, rows = curve.data(points)[0], np.arange(points)
        matrix = 0.01 * 0.6 ** np.abs(np.subtract.outer(rows, rows))
        noise = np.linalg.cholesky(matrix) @ np.random.default_rng(0).standard_normal(points)
        y = curve.function(x, **curve.truth) + noise
        _against_curve_fit(
            table, f"{points:,} points", curve.function, x, y, matrix, curve.start, 1
        )


BENCHMARKS = [arrays, idioms, new_functions, line_shapes, real, pixels, covariance]
