"""The kinds of unbinned fit in the calibration table. Each has one parameter, b, which is RATE."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats

from .densities import bell

RATE = 0.4
GAP = (1.0, 2.5)  # between the sidebands
ERROR = 0.3  # in the middle of the events' errors
ACROSS = 1.5  # the second predictor's value at which a band is tested


def decay_from(origin):
    return f"exp(-b*(x - {origin}))"


def exponential(age):
    return RATE * np.exp(-RATE * age)


class Events(NamedTuple):
    """`draw` takes a generator, the origin and a count, and gives the arguments of `Data`."""

    draw: Callable
    model: Callable = decay_from  # of the origin
    density: Callable = exponential  # the true one at x - origin
    place: Callable = lambda x: [x]  # that x, as `band` takes it

    def __call__(self, rng, x, curve, place):
        return self.draw(rng, x[0], len(x))


def plain(rng, origin, count):
    return {"x": origin + rng.exponential(1 / RATE, count), "support": (origin, None)}


def in_sidebands(rng, origin, count):
    ages = rng.exponential(1 / RATE, 20 * count)
    ages = ages[(ages < GAP[0]) | (ages > GAP[1])][:count]
    return {"x": origin + ages, "support": [(origin, origin + GAP[0]), (origin + GAP[1], None)]}


def in_plane(rng, origin, count):
    x = origin + rng.exponential(1 / RATE, count), rng.normal(0, (2 * RATE) ** -0.5, count)
    return {"x": x, "support": ((origin, None), (None, None))}


def at_own_speeds(rng, origin, count):
    speed = rng.uniform(0.5, 2, count)
    x = origin + rng.exponential(1 / (RATE * speed))
    return {"x": x, "columns": {"speed": speed}, "support": (origin, None)}


def blurred(rng, origin, count):
    errors = ERROR * rng.uniform(0.5, 1.5, count)
    x = origin + rng.normal(rng.exponential(1 / RATE, count), errors)
    return {"x": x, "sigma_x": errors, "support": (origin - 10 * ERROR, None)}


def weighted(rng, origin, count):
    """Late events are seen more often, which noisy weights in any unit make up for."""
    ages = rng.exponential(1 / (0.7 * RATE), count)
    weights = 250 * np.exp(-0.3 * RATE * ages) * rng.gamma(4, size=count)
    return {"x": origin + ages, "weights": weights, "support": (origin, None)}


def s_weighted(rng, count, share):
    """Decay times with sWeights for the signal, which has this share and a lifetime of 1.

    The weights come from a mass, in which the signal is a peak and the background is flat.
    """
    is_signal, grid = rng.random(count) < share, np.linspace(-1, 1, 400)
    masses = np.where(is_signal, rng.normal(0, 0.15, count), rng.uniform(-1, 1, count))

    def shapes(mass):
        return np.array([bell(mass, 0, 0.15), np.full(len(mass), 0.5)])

    def ratios(mass):
        return shapes(mass) / ([share, 1 - share] @ shapes(mass))

    overlaps = np.trapezoid(ratios(grid)[:, None] * shapes(grid), grid)
    weights = np.linalg.solve(overlaps, ratios(masses))[0]
    return rng.exponential(np.where(is_signal, 1.0, 0.4)), weights


EVENTS = {
    "": Events(plain),
    "sidebands": Events(
        in_sidebands,
        density=lambda age: exponential(age) / (1 + np.diff(np.exp(-RATE * np.array(GAP)))[0]),
    ),
    "2-D": Events(
        in_plane,
        lambda origin: lambda x, b: np.exp(-b * (x[0] - origin + x[1] ** 2)),
        lambda age: exponential(age) * stats.norm.pdf(ACROSS, 0, (2 * RATE) ** -0.5),
        lambda x: (np.array([x]), np.array([ACROSS])),
    ),
    "column": Events(
        at_own_speeds,
        lambda origin: f"exp(-b*speed*(x - {origin}))",
        place=lambda x: {"x": [x], "speed": 1.0},
    ),
    "sigma_x": Events(
        blurred,
        lambda origin: lambda x, b: np.where(x > origin, np.exp(-b * (x - origin)), 0.0),
        stats.exponnorm(1 / (RATE * ERROR), 0, ERROR).pdf,
        lambda x: {"x": [x], "sigma_x": ERROR},
    ),
    "weights": Events(weighted),
}
