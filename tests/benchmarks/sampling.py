"""Effective draws per second beside emcee, and how often `mcmc`'s intervals cover the truth."""

import time
import warnings

import numpy as np

import plugfit as pf

from .curves import CURVES, peak
from .harness import Table, agree, race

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


def intervals():
    print("\nCoverage of mcmc's 68.3% and 95% intervals, in 1000 simulations")
    for label, simulate in ("decay", gaussian_fit), ("Poisson peak", poisson_fit):
        shares = coverage(simulate, 1000).values()
        print(f"{label:34}" + "".join(f"{share:>14.1%}" for share in shares))


BENCHMARKS = [effective_draws, intervals]
