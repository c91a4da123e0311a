"""How often each method's intervals hold the truth."""

import sys
import warnings

import numpy as np

import plugfit as pf

from .curves import decay, peak

LEVELS = (0.6827, 0.95)


def gaussian_fit(rng):
    t, truth = np.linspace(0, 10, 100), {"amp": 5.0, "tau": 2.0, "base": 1.0}
    return pf.fit(decay, t, decay(t, **truth) + rng.normal(0, 0.3, 100), 0.3, start=truth), truth


def poisson_fit(rng):
    x, truth = np.linspace(-5, 5, 100), {"amp": 20.0, "mid": 0.5, "width": 1.2, "base": 3.0}
    return pf.fit(peak, x, rng.poisson(peak(x, **truth)), objective="poisson", start=truth), truth


METHODS = {
    "curvature": lambda result, seed: result.interval,
    "profile": lambda result, seed: result.profile,
    "bootstrap": lambda result, seed: result.resample("bootstrap", seed=seed).interval,
    "bootstrap, BCa": lambda result, seed: (
        result.resample({"name": "bootstrap", "interval": "bca"}, seed=seed).interval
    ),
    "jackknife": lambda result, seed: result.resample("jackknife").interval,
    "simulate": lambda result, seed: result.resample("simulate", seed=seed).interval,
    "mcmc": lambda result, seed: result.resample("mcmc", seed=seed).interval,
}


def covered(simulate, method, runs):
    """Whether each interval held the truth, of shape (runs, levels, parameters)."""
    hits = []
    for seed in range(runs):
        result, truth = simulate(np.random.default_rng([1, seed]))
        interval = METHODS[method](result, seed)
        hits.append(
            [
                [
                    (e := interval(name, level)).low <= value <= e.high
                    for name, value in truth.items()
                ]
                for level in LEVELS
            ]
        )
    return np.array(hits)


def coverage(runs=2000, methods=METHODS):
    print(f"\nCoverage in % over {runs} simulations: mean over the parameters (lowest to highest)")
    print(
        f"{'':16}"
        + "".join(
            f"{f'{kind} {100 * level:.0f}%':>22}"
            for kind in ("Gaussian", "Poisson")
            for level in LEVELS
        )
    )
    for method in methods:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pf.FitWarning)
            rates = [
                row
                for simulate in (gaussian_fit, poisson_fit)
                for row in 100 * covered(simulate, method, runs).mean(axis=0)
            ]
        print(
            f"{method:16}"
            + "".join(f"{f'{r.mean():.1f} ({r.min():.1f}-{r.max():.1f})':>22}" for r in rates)
        )
        sys.stdout.flush()


BENCHMARKS = [coverage]
