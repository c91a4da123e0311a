"""Standard test functions and likelihoods, for comparing local optimizers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special


class Case(NamedTuple):
    function: Callable
    start: np.ndarray
    kind: str = "cost"  # a "cost" here has the minimum 0


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def beale(x):
    return sum((y - x[0] * (1 - x[1] ** n)) ** 2 for n, y in ((1, 1.5), (2, 2.25), (3, 2.625)))


def booth(x):
    return (x[0] + 2 * x[1] - 7) ** 2 + (2 * x[0] + x[1] - 5) ** 2


def himmelblau(x):
    return (x[0] ** 2 + x[1] - 11) ** 2 + (x[0] + x[1] ** 2 - 7) ** 2


def brown_badly_scaled(x):
    return (x[0] - 1e6) ** 2 + (x[1] - 2e-6) ** 2 + (x[0] * x[1] - 2) ** 2


def box(x):
    t = np.arange(1, 11) / 10
    return np.sum(
        (np.exp(-t * x[0]) - np.exp(-t * x[1]) - x[2] * (np.exp(-t) - np.exp(-10 * t))) ** 2
    )


def wood(x):
    a, b, c, d = x
    valleys = 100 * (b - a**2) ** 2 + (1 - a) ** 2 + 90 * (d - c**2) ** 2 + (1 - c) ** 2
    return valleys + 10 * (b + d - 2) ** 2 + 0.1 * (b - d) ** 2


def powell_singular(x):
    a, b, c, d = x
    return (a + 10 * b) ** 2 + 5 * (c - d) ** 2 + (b - 2 * c) ** 4 + 10 * (a - d) ** 4


def zakharov(x):
    mean = np.sum(0.5 * np.arange(1, len(x) + 1) * x)
    return np.sum(x**2) + mean**2 + mean**4


def trid(x):
    k = len(x)
    return np.sum((x - 1) ** 2) - np.sum(x[1:] * x[:-1]) + k * (k + 4) * (k - 1) / 6


def broyden_tridiagonal(x):
    own = (3 - 2 * x) * x + 1
    middle = np.sum((own[1:-1] - x[:-2] - 2 * x[2:]) ** 2)
    return (own[0] - 2 * x[1]) ** 2 + middle + (own[-1] - x[-2]) ** 2


def rotated_ellipsoid(k):
    rotation = np.linalg.qr(np.random.default_rng(k).normal(size=(k, k)))[0]
    matrix = np.geomspace(1, 30, k)[:, None] * rotation
    return lambda x: np.sum((matrix @ (x - 1)) ** 2)


def _likelihoods():
    rng = np.random.default_rng(1)
    normal, gamma = rng.normal(5, 2, 1000), rng.gamma(3, 2, 1000)
    heavy = 1 + 0.5 * rng.standard_t(4, 1000)
    mixed = np.concatenate([rng.normal(0, 1, 600), rng.normal(4, 0.7, 400)])
    features = rng.normal(size=(500, 8))
    passed = 1.0 * (rng.random(500) < special.expit(features @ np.linspace(-1, 1, 8)))
    t = np.linspace(0, 10, 100)
    counts = 1.0 * rng.poisson(200 * np.exp(-t / 2) + 5)

    # Positive parameters enter by their logarithms, so that no method meets a NaN.
    def bell(x, mean, log_width):
        return np.exp(-0.5 * ((x - mean) / np.exp(log_width)) ** 2 - log_width)

    def gaussian(p):
        return np.sum(0.5 * ((normal - p[0]) / np.exp(p[1])) ** 2 + p[1])

    def gamma_shape(p):
        shape, scale = np.exp(p)
        own = gamma / scale - (shape - 1) * np.log(gamma)
        return np.sum(own + shape * p[1] + special.gammaln(shape))

    def student(p):
        width, dof = np.exp(p[1:])
        norm = special.gammaln(dof / 2) - special.gammaln((dof + 1) / 2) + p[2] / 2 + p[1]
        return np.sum((dof + 1) / 2 * np.log(1 + ((heavy - p[0]) / width) ** 2 / dof) + norm)

    def decay(p):
        height, life, base = np.exp(p)
        expected = height * np.exp(-t / life) + base
        return np.sum(expected - counts * np.log(expected))

    def mixture(p):
        share = special.expit(p[0])
        return -np.sum(np.log(share * bell(mixed, *p[1:3]) + (1 - share) * bell(mixed, *p[3:])))

    def logistic(p):
        odds = features @ p
        return np.sum(np.log(1 + np.exp(odds)) - passed * odds)

    starts = {
        gaussian: [3, 0],
        gamma_shape: [0.5, 0],
        student: [0.5, 0, 2],
        decay: [4.5, 0, 2],
        mixture: [0, -1, 0.5, 3, 0.5],
        logistic: [0] * 8,
    }
    return {f.__name__: Case(f, np.array(start, float), "nll") for f, start in starts.items()}


def _functions():
    cases = [
        ("beale", beale, [1, 1]),
        ("booth", booth, [0, 0]),
        ("himmelblau", himmelblau, [1, 1]),
        ("brown", brown_badly_scaled, [1, 1]),
        ("box", box, [0, 10, 20]),
        ("wood", wood, [-3, -1, -3, -1]),
        ("singular", powell_singular, [3, -1, 0, 1]),
        ("rosenbrock", rosenbrock, [-1.2, 1]),
        *(("rosenbrock", rosenbrock, [0.5] * k) for k in (5, 10, 20)),
        *(("zakharov", zakharov, [1] * k) for k in (5, 10)),
        *(("trid", trid, [0] * k) for k in (6, 15)),
        *(("broyden", broyden_tridiagonal, [-1] * k) for k in (8, 20)),
        *(("ellipsoid", rotated_ellipsoid(k), [3] * k) for k in (5, 12)),
    ]
    return {f"{name}-{len(x)}": Case(f, np.array(x, float)) for name, f, x in cases}


CASES = _functions() | _likelihoods()
