"""Effective draws per second beside emcee; how often `mcmc`'s intervals cover the truth; and the
probe for missed probability: its answers, its false alarms and its time."""

import collections
import functools
import math
import time
import warnings

import numpy as np

import plugfit as pf
from plugfit_plugins.conformance.samplers import MOST_DEPARTURE
from plugfit_plugins.kit.chains.ridges.survey import survey_of
from tests import posteriors

from .curves import CURVES, peak
from .harness import Table, agree, duration, race

LEVELS = (0.6827, 0.95)
_COUNTED = {"amp": 30.0, "mid": 0.5, "width": 1.2, "base": 4.0}
_WALKERS, _EVALUATIONS = (64, 256, 1024), 250_000  # of emcee, which is given its best


def gaussian_fit(name="decay", seed=0):
    """The result, the truth, and ln p for many walkers at once."""
    curve = CURVES[name]
    x, y, sigma = curve.data(100, seed=seed)

    def log_density(walkers):
        residuals = (y - curve.function(x, *walkers.T[:, :, None])) / sigma
        return -0.5 * np.einsum("ij,ij->i", residuals, residuals)

    return pf.fit(curve.function, x, y, sigma, start=curve.start), curve.truth, log_density


def poisson_fit(seed=0):
    x = np.linspace(-5, 5, 100)
    counts = np.random.default_rng(seed).poisson(peak(x, **_COUNTED))

    def log_density(walkers):
        means = peak(x, *walkers.T[:, :, None])
        return np.nan_to_num(np.log(means) @ counts - means.sum(axis=1), nan=-np.inf)

    return pf.fit(peak, x, counts, objective="poisson", start=_COUNTED), _COUNTED, log_density


def _least_ess(chains):
    import arviz

    return min(arviz.ess(chains[:, :, j], method="bulk") for j in range(chains.shape[2]))


def _emcees(result, log_density, walkers):
    """The seconds, and the chains. Started in the fit's own Gaussian, it needs no warm-up."""
    import emcee

    starts = np.random.default_rng(1).multivariate_normal(result.x, result.covariance, walkers)
    sampler = emcee.EnsembleSampler(
        walkers, len(result.x), log_density, moves=emcee.moves.DEMove(), vectorize=True
    )
    state = emcee.State(starts, random_state=np.random.RandomState(1).get_state())
    begin = time.perf_counter()
    with np.errstate(all="ignore"):
        sampler.run_mcmc(state, _EVALUATIONS // walkers)
    return time.perf_counter() - begin, sampler.get_chain().swapaxes(0, 1)


def _moments(chains):
    return chains.mean(axis=(0, 1)), chains.std(axis=(0, 1))


def effective_draws(names=(*CURVES, "Poisson peak")):
    """plugfit's time is all of `resample("mcmc")`: warm-up, diagnostics and verdict included."""
    table = Table("10,000 effective draws (ArviZ's bulk ESS, of the worst parameter)", "emcee")
    for name in names:
        result, _, log_density = gaussian_fit(name) if name in CURVES else poisson_fit()
        peers = [_emcees(result, log_density, walkers) for walkers in _WALKERS]
        prices = [seconds / _least_ess(chains) for seconds, chains in peers]
        best, ours = int(np.argmin(prices)), []
        for seed in range(3):
            (seconds,), (samples,) = race(
                lambda r=result, s=seed: r.resample("mcmc", seed=s), seconds=0.05
            )
            assert samples.ok
            chains = samples.vectors.reshape(samples.chain_count, -1, len(result.x))
            agree(_moments(chains), _moments(peers[best][1]), 0.08)
            ours.append(seconds / _least_ess(chains))
        table.row(name, [1e4 * np.mean(ours), 1e4 * prices[best]], f"{_WALKERS[best]} walkers")
    table.close()


def coverage(simulate, runs=400, strategy="mcmc"):
    """The share of intervals that hold the truth, over all parameters, by level.

    `simulate` is `gaussian_fit` or `poisson_fit`. Flagged runs count like any other.
    """
    hits = {level: [] for level in LEVELS}
    with warnings.catch_warnings(action="ignore", category=pf.FitWarning):
        for seed in range(runs):
            result, truth, _ = simulate(seed=seed)
            samples = result.resample(strategy, draws=4000, seed=runs + seed)
            for level, found in hits.items():
                intervals = {name: samples.interval(name, level) for name in truth}
                found += [
                    intervals[n].low <= true <= intervals[n].high for n, true in truth.items()
                ]
    return {level: float(np.mean(found)) for level, found in hits.items()}


def intervals(runs=600):
    print(f"\nCoverage of mcmc's 68.3% and 95% intervals, in {runs} simulations")
    for label, simulate in ("decay", gaussian_fit), ("Poisson peak", poisson_fit):
        shares = coverage(simulate, runs)
        print(f"{label:34}" + "".join(f"{share:>14.1%}" for share in shares.values()))
        for level, share in shares.items():
            assert abs(share - level) < 2.5 * math.sqrt(level * (1 - level) / runs)


HIDDEN = {
    "plateau of a decay": posteriors.plateau,
    "the same, on the Python engine": functools.partial(posteriors.plateau, engine="python"),
    "floor under a Gaussian": posteriors.shelf,
    "Neal's funnel, 10 parameters": functools.partial(posteriors.funnel, 10),
    "Neal's funnel, 100": functools.partial(posteriors.funnel, 100),
    "two funnels, 11": posteriors.two_funnels,
    "centred hierarchy, 10": posteriors.schools,
    "centred hierarchy, 102": functools.partial(posteriors.schools, 100),
}


def hidden_probability():
    print("\nPlateaus and funnels: mcmc's time, and its worst quantile in standard errors")
    for label, make in HIDDEN.items():
        case, begin = make(), time.perf_counter()
        samples = case.result.resample("mcmc", seed=1)
        seconds, gap = time.perf_counter() - begin, posteriors.departure(samples, case)
        assert samples.ok and gap < MOST_DEPARTURE
        print(f"{label:34}{duration(seconds):>14}{gap:>14.1f}", flush=True)


def _ordinary_fits(curve, count):
    """Of 20 to 100 points, with and without sigma, and with and without generous bounds."""
    sizes = {name: 30 * max(abs(value), 1) for name, value in curve.truth.items()}
    bounds = {name: (-size, size) for name, size in sizes.items()}
    for seed in range(count):
        x, y, sigma = curve.data((20, 40, 100)[seed % 3], seed=seed)
        options = {"start": curve.truth, "bounds": bounds if seed % 4 < 2 else None}
        yield pf.fit(curve.function, x, y, sigma if seed % 2 else None, **options)


def false_alarms(count=60):
    print(f"\nThe probe on {count} ordinary fits of each curve")
    titles = "ridge traced", "its flags", "other flags", "median time", "all of mcmc"
    print(f"{'':34}" + "".join(f"{title:>14}" for title in titles))
    for name, curve in CURVES.items():
        tally, times = collections.Counter(), []
        with warnings.catch_warnings(action="ignore", category=pf.FitWarning):
            for result in _ordinary_fits(curve, count):
                begin = time.perf_counter()
                tally["traced"] += bool(survey_of(result).ridges)
                middle, samples = time.perf_counter(), result.resample("mcmc", seed=1)
                times.append((middle - begin, time.perf_counter() - middle))
                words = " ".join(samples.flags)
                is_probes = any(word in words for word in ("missed part", "improper", "funnel"))
                tally["probe" if is_probes else "other"] += not samples.ok
        cells = [
            tally["traced"],
            tally["probe"],
            tally["other"],
            *map(duration, np.median(times, 0)),
        ]
        print(f"{name:34}" + "".join(f"{cell:>14}" for cell in cells), flush=True)


BENCHMARKS = [effective_draws, intervals, hidden_probability, false_alarms]
