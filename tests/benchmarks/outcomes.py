"""Binomial and censored fits: their speed beside iminuit's, and whether their intervals cover."""

import functools
import warnings
from typing import NamedTuple

import numba
import numpy as np
from iminuit import Minuit
from numba_stats import norm
from scipy.special import ndtr

import plugfit as pf

from .harness import Table, agree, race


def logistic(x, a, b):
    return 1 / (1 + np.exp(-a - b * x))


def turn_on(x, plateau, middle, width):
    return plateau * ndtr((x - middle) / width)


@numba.njit
def compiled_turn_on(x, plateau, middle, width):
    return plateau * norm.cdf(x, middle, width)


def lapsing(x, floor, ceiling, middle, width):
    return floor + (ceiling - floor) / (1 + np.exp((middle - x) / width))


def line(x, a, b):
    return a + b * x


def decay(x, amplitude, tau, base):
    return amplitude * np.exp(-x / tau) + base


def peak(x, height, center, width, base):
    return height * np.exp(-0.5 * ((x - center) / width) ** 2) + base


class Problem(NamedTuple):
    model: object
    truth: tuple
    start: tuple
    rows: int
    setting: object  # the trials in each row; or the limit of detection, and whether σ is stated

    @property
    def x(self):
        return np.linspace(0, 10, self.rows)

    @property
    def names(self):
        return pf.as_model(self.model).parameters

    @property
    def compiled(self):
        return compiled_turn_on if self.model is turn_on else numba.njit(self.model)


BINOMIAL = {
    "doses, 12 rows of 20": Problem(logistic, (-4, 0.8), (-2, 0.5), 12, 20),
    "turn-on, 100 rows of 200": Problem(turn_on, (0.9, 4, 1.2), (0.8, 3.5, 1.5), 100, 200),
    "lapses, 1,000 rows of 10": Problem(lapsing, (0.2, 0.9, 5, 0.8), (0.3, 0.8, 4, 1), 1000, 10),
    "logistic, 10,000 single": Problem(logistic, (-4, 0.8), (-2, 0.5), 10_000, 1),
    "turn-on, 200,000 single": Problem(turn_on, (0.9, 4, 1.2), (0.8, 3.5, 1.5), 200_000, 1),
}
CENSORED = {
    "line, 30 rows": Problem(line, (0, 0.5), (1, 0.3), 30, (1.5, True)),
    "decay, 300 rows": Problem(decay, (20, 2, 1), (15, 3, 2), 300, (1.5, True)),
    "Tobit line, 1,000 rows": Problem(line, (0, 0.5), (1, 0.3), 1000, (1.5, False)),
    "peak, 10,000 rows": Problem(peak, (6, 5, 1, 1), (4, 4.6, 1.3, 2), 10_000, (1.0, True)),
    "Tobit decay, 100,000 rows": Problem(decay, (20, 2, 1), (15, 3, 2), 100_000, (1.5, False)),
}


def successes(problem, rng, sets=()):
    chances = problem.model(problem.x, *problem.truth)
    return rng.binomial(problem.setting, chances, (*sets, problem.rows)).astype(float)


def values_and_sides(problem, rng, sets=()):
    y = rng.normal(problem.model(problem.x, *problem.truth), 1.0, (*sets, problem.rows))
    limit = problem.setting[0]
    return np.maximum(y, limit), -1.0 * (y < limit)


def read(result):
    assert result.ok and result.engine == "compiled", result.flags
    return result.x, np.sqrt(result.covariance.diagonal())


def minuit(cost, start):
    """Strategy 0 and one Hesse are the quickest way to sound errors."""
    fitter = Minuit(cost, *start)
    fitter.errordef, fitter.strategy = Minuit.LIKELIHOOD, 0
    fitter.migrad().hesse()
    assert fitter.valid
    return np.array(fitter.values), np.array(fitter.errors)


def binomial_costs(problem, x, k):
    """numba-stats' binomial takes one p for all rows, so both are written out, with no constants
    and no logarithm that counts 0 times."""
    failures, model = problem.setting - k, problem.compiled
    has_successes, has_failures = np.flatnonzero(k), np.flatnonzero(failures)
    of_successes, of_failures = k[has_successes], failures[has_failures]

    def in_numpy(*values):
        p = problem.model(x, *values)
        return -of_successes @ np.log(p[has_successes]) - of_failures @ np.log(1 - p[has_failures])

    @numba.njit
    def compiled(x, k, failures, *values):
        p, total = model(x, *values), 0.0
        for i in range(len(p)):
            if k[i] > 0:
                total -= k[i] * np.log(p[i])
            if failures[i] > 0:
                total -= failures[i] * np.log(1 - p[i])
        return total

    return in_numpy, lambda *values: compiled(x, k, failures, *values)


def censored_costs(problem, x, y, sides):
    """Each kind of row gets only the function that it needs."""
    is_limit, is_stated = sides != 0, problem.setting[1]
    columns = x[~is_limit], y[~is_limit], x[is_limit], y[is_limit]

    def cost_with(model, compile):
        @compile
        def cost(x, y, x_of_limits, limits, sigma, *values):
            measured = norm.logpdf(y - model(x, *values), 0.0, sigma)
            below = norm.cdf(limits - model(x_of_limits, *values), 0.0, sigma)
            return -measured.sum() - np.log(below).sum()

        if is_stated:
            return lambda *values: cost(*columns, 1.0, *values)
        return lambda *values: cost(*columns, values[-1], *values[:-1])

    return cost_with(problem.model, lambda plain: plain), cost_with(problem.compiled, numba.njit)


def inputs_of(problem, rng, sets=()):
    """y, the other keywords of the fit, and the true values."""
    truth = dict(zip(problem.names, problem.truth, strict=True))
    start = dict(zip(problem.names, problem.start, strict=True))
    if isinstance(problem.setting, int):
        return successes(problem, rng, sets), {"trials": problem.setting, "start": start}, truth
    y, sides = values_and_sides(problem, rng, sets)
    if problem.setting[1]:
        return y, {"sigma": 1.0, "censored": sides, "start": start}, truth
    return y, {"censored": sides, "start": start | {"scatter": 1.5}}, truth | {"scatter": 1.0}


def against_iminuit(title, problems):
    """A table for a cost in NumPy and numba-stats, and one for a cost compiled whole by numba."""
    rows = {}
    for name, problem in problems.items():
        x, (y, inputs, _) = problem.x, inputs_of(problem, np.random.default_rng(0))
        if "trials" in inputs:
            costs = binomial_costs(problem, x, y)
        else:
            costs = censored_costs(problem, x, y, inputs["censored"])
        ours = functools.partial(pf.fit, problem.model, x, y, **inputs)
        theirs = [functools.partial(minuit, cost, inputs["start"].values()) for cost in costs]
        rows[name], (answer, *peers) = race(lambda ours=ours: read(ours()), *theirs, seconds=2.5)
        for peer in peers:
            agree(answer, peer, 0.1)  # the Fisher information, or widened errors, against Hesse's
    for place, peer in enumerate(["in NumPy and numba-stats", "compiled whole by numba"], 1):
        table = Table(f"{title}, against a cost {peer}", "iminuit")
        for name, times in rows.items():
            table.row(name, [times[0], times[place]])
        table.close()


def binomial():
    against_iminuit("Binomial fits", BINOMIAL)


def censored():
    against_iminuit("Censored fits", CENSORED)


def batches(count=1000, sampled=50):
    """The peer's time is that of some of the fits, scaled to all."""
    table = Table(f"{count:,} fits at once, against a cost in NumPy and numba-stats", "iminuit")
    for name, problem in [*BINOMIAL.items()][:2] + [*CENSORED.items()][:2]:
        x, (ys, inputs, _) = problem.x, inputs_of(problem, np.random.default_rng(0), (count,))
        if "trials" in inputs:
            costs = [binomial_costs(problem, x, y)[0] for y in ys[:sampled]]
        else:
            pairs = zip(ys[:sampled], inputs["censored"], strict=False)
            costs = [censored_costs(problem, x, y, sides)[0] for y, sides in pairs]
        ours = functools.partial(pf.fit_many, problem.model, x, ys, **inputs, workers=1)
        times, (fits, peers) = race(
            ours, lambda costs=costs, p=problem: [minuit(cost, p.start) for cost in costs]
        )
        for place, peer in enumerate(peers):
            agree((fits.x[place], fits.x_errors[place]), peer, 0.1)
        table.row(name, [times[0], times[1] * count / sampled], "on one core")
    table.close()


def small(model, truth, rows, setting):
    return Problem(model, truth, truth, rows, setting)


SMALL = {
    "logistic, 6 rows of 10": small(logistic, (-4, 0.8), 6, 10),
    "logistic, 30 single": small(logistic, (-4, 0.8), 30, 1),
    "logistic, 100 rows of 2": small(logistic, (-4, 0.8), 100, 2),
    "rare, 100 rows of 30": small(logistic, (-8, 0.5), 100, 30),
    "turn-on, 20 rows of 10": small(turn_on, (0.95, 4, 1.2), 20, 10),
    "turn-on, 50 rows of 100": small(turn_on, (0.99, 4, 1.2), 50, 100),
    "line, 12 rows, 32% limits": small(line, (0, 0.5), 12, (1.5, True)),
    "line, 30 rows, 78% limits": small(line, (0, 0.5), 30, (4.0, True)),
    "decay, 40 rows, 24% limits": small(decay, (20, 2, 1), 40, (1.5, True)),
    "Tobit, 12 rows, 32% limits": small(line, (0, 0.5), 12, (1.5, False)),
    "Tobit, 30 rows, 78% limits": small(line, (0, 0.5), 30, (4.0, False)),
}


def coverage(count=2000):
    print(f"\nOf {count:,} small fits{'ok':>22}{'95% intervals':>18}{'p < 0.05':>12}")
    for name, problem in SMALL.items():
        ys, inputs, truth = inputs_of(problem, np.random.default_rng(1), (count,))
        with warnings.catch_warnings(action="ignore", category=pf.FitWarning):
            fits = pf.fit_many(problem.model, problem.x, ys, **inputs)
        intervals = {own: fits.interval(own, 0.95) for own in truth}
        covered = [
            np.mean(((own.low <= truth[n]) & (truth[n] <= own.high))[fits.ok])
            for n, own in intervals.items()
        ]
        p_values = fits.p_value[np.isfinite(fits.p_value)]
        rejected = f"{np.mean(p_values < 0.05):.1%}" if len(p_values) else "none"
        span = f"{min(covered):.1%} to {max(covered):.1%}"
        print(f"{name:34}{fits.ok.mean():7.1%}{span:>18}{rejected:>12}", flush=True)


BENCHMARKS = [binomial, censored, batches, coverage]
