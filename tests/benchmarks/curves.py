"""Ordinary models, with true values and starts that are 10 to 30% off."""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from scipy.optimize import curve_fit

from tests.zoo import ZOO


class Curve(NamedTuple):
    function: object
    span: tuple
    truth: dict
    start: dict
    noise: float

    def data(self, points, fits=None, seed=0):
        x = np.linspace(*self.span, points)
        noise = np.random.default_rng(seed).normal(
            0, self.noise, points if fits is None else (fits, points)
        )
        return x, self.function(x, **self.truth) + noise, np.full(points, self.noise)


def decay(t, amp, tau, base):
    return amp * np.exp(-t / tau) + base


def peak(x, amp, mid, width, base):
    return amp * np.exp(-0.5 * ((x - mid) / width) ** 2) + base


def resonance(x, amp, mid, width, base, slope):
    return amp / (1 + ((x - mid) / width) ** 2) + base + slope * x


def ringing(t, amp, rate, omega, phase):
    return amp * np.exp(-rate * t) * np.sin(omega * t + phase)


def dose(x, bottom, top, ec50, hill):
    return bottom + (top - bottom) / (1 + (ec50 / x) ** hill)


def saturation(x, vmax, km):
    return vmax * x / (km + x)


def doublet(x, a1, m1, w1, a2, m2, w2, base):
    return peak(x, a1, m1, w1, base) + peak(x, a2, m2, w2, 0)


def _curve(function, span, truth, start, noise):
    names = function.__code__.co_varnames[1 : len(truth) + 1]
    return Curve(function, span, *(dict(zip(names, v, strict=True)) for v in (truth, start)), noise)


CURVES = {
    "decay": _curve(decay, (0, 10), (5, 2, 1), (4, 2.6, 0.8), 0.1),
    "gaussian": _curve(peak, (-5, 5), (4, 0.5, 1.2, 1), (3, 0.2, 1.5, 0.8), 0.1),
    "lorentzian on a slope": _curve(
        resonance, (0, 10), (4, 5, 0.8, 1, 0.2), (3, 4.7, 1, 0.8, 0.15), 0.1
    ),
    "damped sine": _curve(ringing, (0, 10), (3, 0.3, 2, 0.5), (2.5, 0.25, 2.1, 0.4), 0.1),
    "dose-response": _curve(dose, (0.1, 20), (1, 10, 4, 2), (0.8, 9, 5, 1.5), 0.2),
    "Michaelis-Menten": _curve(saturation, (0.1, 20), (10, 3), (8, 4), 0.2),
    "two gaussians": _curve(
        doublet, (0, 10), (4, 3, 0.7, 3, 6, 1, 1), (3, 3.2, 0.9, 2.5, 6.3, 0.8, 0.8), 0.1
    ),
}


class Specimen(NamedTuple):
    """A model of the zoo, on any number of points, with errors that differ between them."""

    function: object
    x: object
    truth: dict

    def data(self, points, fits=None, seed=0):
        x = np.interp(np.linspace(0, 1, points), np.linspace(0, 1, len(self.x)), self.x)
        clean = self.function(x, **self.truth)
        sigma = 0.01 * np.ptp(clean) * np.linspace(0.7, 1.3, points)
        shape = points if fits is None else (fits, points)
        return x, clean + sigma * np.random.default_rng(seed).normal(size=shape), sigma

    @property
    def start(self):
        """Each value is 10% off, or 20 errors of 100 points if that is less."""
        x, y, sigma = self.data(100)
        _, covariance = curve_fit(self.function, x, y, list(self.truth.values()), sigma, True)
        errors = np.sqrt(covariance.diagonal()).tolist()
        return {
            name: value + (-1) ** place * min(0.1 * abs(value), 20 * errors[place])
            for place, (name, value) in enumerate(self.truth.items())
        }


def _every_fourth_of_the_zoo():
    """Chosen by their places alone, among the real closed forms that curve_fit can take."""
    usable = [
        (name, Specimen(function, x, truth))
        for name, (function, x, truth, is_closed_form) in ZOO.items()
        if is_closed_form and np.ndim(x) == 1 and np.isrealobj(function(x, **truth))
    ]
    return {
        name: SimpleNamespace(function=own.function, data=own.data, start=own.start)
        for name, own in usable[::4]
    }


# The code was profiled on the first set, and only timed on the second.
SETS = {"the usual models": CURVES, "other models": _every_fourth_of_the_zoo()}
