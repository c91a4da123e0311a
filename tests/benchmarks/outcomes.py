"""Binomial and censored fits: their speed beside iminuit's, and whether their intervals cover."""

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


def binomial_cost(model, x, k, n):
    """numba-stats' binomial takes one p for all rows, so this is a compiled loop of its own, with
    no constants and no logarithm that counts 0 times."""

    @numba.njit
    def cost(x, k, n, *values):
        p, total = model(x, *values), 0.0
        for i in range(len(p)):
            if k[i] > 0:
                total -= k[i] * np.log(p[i])
            if k[i] < n[i]:
                total -= (n[i] - k[i]) * np.log(1 - p[i])
        return total

    return lambda *values: cost(x, k, n, *values)


def binomial():
    table = Table("Binomial fits, against a cost compiled with numba and numba-stats", "iminuit")
    for name, problem in BINOMIAL.items():
        x, k = problem.x, successes(problem, np.random.default_rng(0))
        n = np.full(problem.rows, float(problem.setting))
        inputs = {"x": x, "y": k, "trials": problem.setting}
        start = dict(zip(problem.names, problem.start, strict=True))
        cost = binomial_cost(problem.compiled, x, k, n)
        times, answers = race(
            lambda p=problem, inputs=inputs, s=start: read(pf.fit(p.model, **inputs, start=s)),
            lambda cost=cost, p=problem: minuit(cost, p.start),
        )
        agree(*answers, 0.1)  # Fisher information against the Hessian
        table.row(name, times)
    table.close()


def censored_cost(model, x, y, sides, is_stated):
    """Each kind of row gets only the function that it needs."""
    is_limit = sides != 0
    columns = x[~is_limit], y[~is_limit], x[is_limit], y[is_limit]

    @numba.njit
    def cost(x, y, x_of_limits, limits, sigma, *values):
        measured = norm.logpdf(y - model(x, *values), 0.0, sigma).sum()
        return -measured - np.log(norm.cdf(limits - model(x_of_limits, *values), 0.0, sigma)).sum()

    if is_stated:
        return lambda *values: cost(*columns, 1.0, *values)
    return lambda *values: cost(*columns, values[-1], *values[:-1])


def censored():
    table = Table("Censored fits, against iminuit with numba-stats", "iminuit")
    for name, problem in CENSORED.items():
        x, (y, sides) = problem.x, values_and_sides(problem, np.random.default_rng(0))
        is_stated = problem.setting[1]
        start = dict(zip(problem.names, problem.start, strict=True))
        start |= {} if is_stated else {"scatter": 1.5}
        inputs = {"x": x, "y": y, "sigma": 1.0 if is_stated else None, "censored": sides}
        cost = censored_cost(problem.compiled, x, y, sides, is_stated)
        times, answers = race(
            lambda p=problem, inputs=inputs, s=start: read(pf.fit(p.model, **inputs, start=s)),
            lambda cost=cost, start=start: minuit(cost, start.values()),
        )
        agree(*answers, 0.1)
        table.row(name, times)
    table.close()


BENCHMARKS = [binomial, censored]
