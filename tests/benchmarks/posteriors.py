"""Posteriors of 10 to 1,000 parameters: effective draws a second, beside NumPyro's NUTS.

Both sides get both cores and double precision, and make equally many draws. NumPyro runs two chains
on two threads, after 500 draws of warm-up, with the better of its diagonal and dense mass matrices
where a dense one is affordable. Its compilation is left out, and so are its diagnostics. plugfit's
time is that of `pf.sample` with its default sampler, and includes tracing, warm-up and verdict.
"""

import concurrent.futures
import json
import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, special, stats

import plugfit as pf
from tests import reference

from .harness import Table

WARM_UP, MOST_DENSE = 500, 100


class Case(NamedTuple):
    """`likelihood(np, linalg)` gives -ln L for NumPy's modules or for JAX's."""

    likelihood: Callable
    start: dict
    priors: dict
    draws: int


def eight_schools():
    data = json.loads((reference.folder() / "extra/eight_schools.json").read_text())
    y, sigma = np.array(data["y"], float), np.array(data["sigma"], float)

    def likelihood(np, linalg):
        return lambda mu, tau, z: 0.5 * ((y - mu - tau * z) / sigma) ** 2

    priors = {"mu": stats.norm(0, 5), "tau": stats.halfcauchy(0, 5), "z": stats.norm()}
    return Case(likelihood, {"mu": 0.0, "tau": 3.0, "z": np.zeros(8)}, priors, 400_000)


def by_group(group, x, y, draws):
    def likelihood(np, linalg):
        def nll(mean, slope, between, within, z):
            return 0.5 * ((y - mean - between * z[group] - slope * x) / within) ** 2 + np.log(
                within
            )

        return nll

    start = {"mean": 1.0, "slope": 0.0, "between": 0.5, "within": 1.0}
    priors = dict.fromkeys(["mean", "slope"], stats.norm(0, 10)) | {"z": stats.norm()}
    priors |= dict.fromkeys(["between", "within"], stats.halfnorm())
    return Case(likelihood, start | {"z": np.zeros(group.max() + 1)}, priors, draws)


def radon():
    county, floor, y = pf.read_table(reference.folder() / "analyses/radon.csv").values()
    return by_group(county.astype(int), floor, y, 100_000)


def many_groups():
    rng = np.random.default_rng(1)
    group, x = rng.permutation(np.arange(996).repeat(5)), rng.normal(size=4980)
    return by_group(group, x, rng.normal(1 + rng.normal(0, 0.6, 996)[group] - 0.5 * x, 0.8), 30_000)


def logistic(rows, columns, draws):
    rng = np.random.default_rng(2)
    table = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    y = 1.0 * (rng.random(rows) < special.expit(table @ rng.normal(0, 2 / columns**0.5, columns)))

    def likelihood(np, linalg):
        def nll(a, b):
            odds = a + table @ b
            return np.logaddexp(0, odds) - y * odds

        return nll

    priors = {"a": stats.norm(0, 5), "b": stats.norm()}
    return Case(likelihood, {"a": 0.0, "b": np.zeros(columns)}, priors, draws)


def latent_process(x, counts, draws):
    squares, jitter = np.subtract.outer(x, x) ** 2, 1e-6 * np.eye(len(x))

    def likelihood(np, linalg):
        def nll(length, height, z):
            covariance = height**2 * np.exp(-0.5 * squares / length**2) + jitter
            log_rate = np.linalg.cholesky(covariance) @ z
            return np.exp(log_rate) - counts * log_rate

        return nll

    priors = {"length": stats.gamma(25, scale=0.25), "height": stats.halfnorm(0, 2)}
    start = {"length": 6.0, "height": 2.0, "z": np.zeros(len(x))}
    return Case(likelihood, start, priors | {"z": stats.norm()}, draws)


def published_process():
    data = json.loads((reference.folder() / "extra/gp_pois_regr.json").read_text())
    return latent_process(np.array(data["x"], float), np.array(data["k"], float), 20_000)


def longer_process():
    rng = np.random.default_rng(3)
    x = np.sort(rng.uniform(-10, 10, 40))
    return latent_process(x, 1.0 * rng.poisson(np.exp(1 + np.sin(x / 4))), 6000)


def marginal_process():
    """A length scale for each of ten predictors, with the function itself integrated out."""
    rng = np.random.default_rng(4)
    x = rng.normal(size=(60, 10))
    y, squares = rng.normal(np.sin(x[:, 0]) + 0.5 * x[:, 1], 0.2), (x[:, None] - x) ** 2
    identity = np.eye(len(y))

    def likelihood(np, linalg):
        def nll(height, noise, rates):
            covariance = height**2 * np.exp(-0.5 * squares @ rates**2) + noise**2 * identity
            factor = linalg.cholesky(covariance, lower=True)
            whitened = linalg.solve_triangular(factor, y, lower=True)
            return whitened @ whitened / 2 + np.sum(np.log(np.diag(factor)))

        return nll

    start = {"height": 1.0, "noise": 0.3, "rates": np.full(10, 0.3)}
    priors = {name: stats.lognorm(1, scale=np.max(value)) for name, value in start.items()}
    return Case(likelihood, start, priors, 8000)


CASES = {
    "eight schools": eight_schools,
    "radon": radon,
    "996 groups": many_groups,
    "logistic, 1,000 rows": lambda: logistic(1000, 24, 100_000),
    "logistic, 2,000 rows": lambda: logistic(2000, 100, 8000),
    "latent process, 11": published_process,
    "latent process, 40": longer_process,
    "marginal process, 60": marginal_process,
}


def by_plugfit(case):
    nll, begin = case.likelihood(np, linalg), time.perf_counter()
    options = {"start": case.start, "priors": case.priors, "draws": case.draws, "seed": 1}
    with warnings.catch_warnings(action="ignore", category=pf.FitWarning):
        samples = pf.sample(nll, kind="nll", **options)
    return time.perf_counter() - begin, samples


def for_numpyro(prior):
    import numpyro.distributions as to

    name, median = prior.dist.name, prior.median()
    if name == "norm":
        return to.Normal(median, prior.std())
    if name == "gamma":
        return to.Gamma(prior.mean() ** 2 / prior.var(), prior.mean() / prior.var())
    if name == "lognorm":
        return to.LogNormal(np.log(median), prior.args[0])
    family = {"halfnorm": to.HalfNormal, "halfcauchy": to.HalfCauchy}[name]
    return family(median / prior.dist.median())


def by_numpyro(case, is_dense):
    import jax
    import numpyro

    numpyro.enable_x64()
    nll = case.likelihood(jax.numpy, jax.scipy.linalg)

    def model():
        shaped = {n: for_numpyro(p).expand(np.shape(case.start[n])) for n, p in case.priors.items()}
        values = {name: numpyro.sample(name, prior) for name, prior in shaped.items()}
        numpyro.factor("likelihood", -nll(**values).sum())

    at_start = numpyro.infer.init_to_value(values=case.start)
    kernel = numpyro.infer.NUTS(model, dense_mass=is_dense, init_strategy=at_start)
    firsts = [kernel.init(jax.random.key(seed), WARM_UP, None, (), {}) for seed in range(2)]

    def chain(first):
        def step(state, _):
            state = kernel.sample(state, (), {})
            return state, state.z

        _, coords = jax.lax.scan(step, first, length=WARM_UP + case.draws // 2)
        return jax.vmap(kernel.postprocess_fn((), {}))(coords)

    compiled, begin = jax.jit(chain).lower(firsts[0]).compile(), time.perf_counter()
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        chains = list(pool.map(lambda first: jax.device_get(compiled(first)), firsts))
    seconds = time.perf_counter() - begin
    draws = {name: np.concatenate([own[name][WARM_UP:] for own in chains]) for name in case.start}
    return seconds, pf.Samples(draws, chain_count=2)


def least_ess(samples):
    return min(np.min(ess) for ess in samples.ess.values())


def require_agreement(ours, theirs):
    """Of the means, within five of their Monte Carlo errors."""
    for name, draws in theirs.draws.items():
        error = draws.std(axis=0) * np.sqrt(1 / ours.ess[name] + 1 / theirs.ess[name])
        gap = np.max(np.abs(ours.draws[name].mean(axis=0) - draws.mean(axis=0)) / error)
        if not gap < 5:
            raise AssertionError(f"the means of {name} differ by {gap:.1f} errors")


def beside_numpyro(names=CASES):
    table = Table("Time for 1,000 effective draws of the slowest parameter", "NumPyro")
    by_plugfit(logistic(100, 30, 400))  # so that loading the kernels is left out
    for name in names:
        case = CASES[name]()
        seconds, ours = by_plugfit(case)
        k = sum(map(np.size, case.start.values()))
        runs = [by_numpyro(case, is_dense) for is_dense in {False, k <= MOST_DENSE}]
        peer_seconds, theirs = min(runs, key=lambda run: run[0] / least_ess(run[1]))
        require_agreement(ours, theirs)
        times = 1000 * seconds / least_ess(ours), 1000 * peer_seconds / least_ess(theirs)
        verdict = "" if ours.ok else "flagged"
        table.row(name, times, f"{k} parameters, {seconds:.1f} s by {ours.method} {verdict}")
    table.close()


BENCHMARKS = [beside_numpyro]
