"""Densities of events, each with the integral that a hand-written cost would divide it by."""

from typing import NamedTuple

import numpy as np
from scipy.special import gamma, gammainc, ndtr


class Density(NamedTuple):
    function: object
    integral: object  # of the two ends and the parameters
    support: tuple
    truth: tuple
    start: dict
    bounds: dict
    is_extended: bool = False

    def events(self, count):
        grid = np.linspace(*self.support, 20_001)
        below = self.integral(self.support[0], grid, *self.truth)
        return np.interp(np.random.default_rng(0).uniform(0, below[-1], count), below, grid)


def bell(x, mid, width):
    return np.exp(-0.5 * ((x - mid) / width) ** 2) / (width * np.sqrt(2 * np.pi))


def under_bell(a, b, mid, width):
    return ndtr((b - mid) / width) - ndtr((a - mid) / width)


def fall(x, tau):
    return np.exp(-x / tau) / tau


def under_fall(a, b, tau):
    return np.exp(-a / tau) - np.exp(-b / tau)


def peak_on_fall(x, share, mid, width, tau):
    return share * bell(x, mid, width) + (1 - share) * fall(x, tau)


def under_peak_on_fall(a, b, share, mid, width, tau):
    return share * under_bell(a, b, mid, width) + (1 - share) * under_fall(a, b, tau)


def yields(x, signal, background, mid, width, tau):
    return signal * bell(x, mid, width) + background * fall(x, tau)


def under_yields(a, b, signal, background, mid, width, tau):
    return signal * under_bell(a, b, mid, width) + background * under_fall(a, b, tau)


def two_lifetimes(t, share, short, long):
    return share * fall(t, short) + (1 - share) * fall(t, long)


def under_two_lifetimes(a, b, share, short, long):
    return share * under_fall(a, b, short) + (1 - share) * under_fall(a, b, long)


def resonance_on_flat(x, share, mass, width):
    return share / np.pi * width / ((x - mass) ** 2 + width**2) + (1 - share) / 40


def under_resonance_on_flat(a, b, share, mass, width):
    angle = np.arctan((b - mass) / width) - np.arctan((a - mass) / width)
    return share * angle / np.pi + (1 - share) * (b - a) / 40


def core_and_tail(x, share, mid, narrow, wide):
    return share * bell(x, mid, narrow) + (1 - share) * bell(x, mid, wide)


def under_core_and_tail(a, b, share, mid, narrow, wide):
    return share * under_bell(a, b, mid, narrow) + (1 - share) * under_bell(a, b, mid, wide)


def cut_off_power(x, index, cutoff):
    return x**index * np.exp(-x / cutoff)


def under_cut_off_power(a, b, index, cutoff):
    share = gammainc(index + 1, b / cutoff) - gammainc(index + 1, a / cutoff)
    return share * gamma(index + 1) * cutoff ** (index + 1)


DENSITIES = {
    "gaussian on an exponential": Density(
        peak_on_fall,
        under_peak_on_fall,
        (0, 10),
        (0.32, 4, 0.4, 3),
        {"share": 0.4, "mid": 4.2, "width": 0.5, "tau": 2.5},
        {"share": (0, 1), "mid": (0, 10), "width": (0.01, 5), "tau": (0.1, 50)},
    ),
    "the same, extended": Density(
        yields,
        under_yields,
        (0, 10),
        (1e4, 9e4, 6, 0.2, 4),
        {"signal": 8e3, "background": 8e4, "mid": 6.1, "width": 0.25, "tau": 3},
        {"signal": (0, None), "background": (0, None), "width": (0.01, 5), "tau": (0.1, 50)},
        is_extended=True,
    ),
    "two lifetimes": Density(
        two_lifetimes,
        under_two_lifetimes,
        (0, 30),
        (0.6, 1, 5),
        {"share": 0.5, "short": 0.8, "long": 6},
        {"share": (0, 1), "short": (0.01, 100), "long": (0.01, 100)},
    ),
    "resonance on a flat": Density(
        resonance_on_flat,
        under_resonance_on_flat,
        (70, 110),
        (0.7, 91.2, 1.25),
        {"share": 0.6, "mass": 90.8, "width": 1.6},
        {"share": (0, 1), "width": (0.01, 20)},
    ),
    "core and tail": Density(
        core_and_tail,
        under_core_and_tail,
        (-8, 8),
        (0.75, 0.1, 0.8, 2.2),
        {"share": 0.6, "mid": 0.2, "narrow": 1, "wide": 2.8},
        {"share": (0, 1), "narrow": (0.01, 20), "wide": (0.01, 20)},
    ),
    "power law with a cut-off": Density(
        cut_off_power,
        under_cut_off_power,
        (0.5, 40),
        (1.4, 4),
        {"index": 1.1, "cutoff": 5},
        {"index": (0, 10), "cutoff": (0.1, 100)},
    ),
}
