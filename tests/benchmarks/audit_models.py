"""What the audit fits, beside the zoo and the ordinary curves: awkward models, and densities."""

from typing import NamedTuple

import numpy as np
from scipy import special

from ..zoo import Specimen

_X = np.linspace(0, 10, 40)


def _awkward(function, *truth, x=_X):
    names = function.__code__.co_varnames[1 : len(truth) + 1]
    return Specimen(function, x, dict(zip(names, truth, strict=True)), True)


def _two_decays(t, a, fast, b, slow):
    return a * np.exp(-t / fast) + b * np.exp(-t / slow)


def _twins(x, a, first, b, second):
    return a * np.exp(-((x - first) ** 2)) + b * np.exp(-((x - second) ** 2))


AWKWARD = {
    # The optimum is often on the edge of the domain.
    "root of a slope": _awkward(lambda x, a, b: a + np.sqrt(b) * x, 2, 1e-4),
    "square of a slope": _awkward(lambda x, a, b: a + b**2 * x, 2, 1e-2),
    "size of a slope": _awkward(lambda x, a, b: a + np.abs(b) * x, 2, 1e-3),
    "cusp": _awkward(lambda x, a, b: a + np.sqrt(np.abs(b)) * x, 2, 1e-5),
    "arcsine": _awkward(lambda x, a, b: a + np.arcsin(b) * x, 2, 0.999),
    "root from a threshold": _awkward(lambda x, a, b: a * np.sqrt(x + b), 2, 1e-3),
    "logarithm": _awkward(lambda x, a, b, c: a * np.log(x + b) + c, 2, 0.01, 1),
    "in quadrature": _awkward(lambda x, a, b: np.hypot(a, b * (x + 1)), 0.05, 1),
    # Plateaus, and parameters that run away.
    "slow decay": _awkward(lambda t, a, tau, c: a * np.exp(-t / tau) + c, 5, 200, 1),
    "fast decay": _awkward(lambda t, a, tau, c: a * np.exp(-t / tau) + c, 5, 0.06, 1),
    "far from saturation": _awkward(lambda x, top, half: top * x / (half + x), 9, 500),
    "sharp step": _awkward(lambda x, a, at, k: a * np.tanh(k * (x - at)), 2, 4.9, 12),
    "faint peak": _awkward(
        lambda x, a, at, w, c: a * np.exp(-(((x - at) / w) ** 2)) + c, 0.02, 5, 0.7, 1
    ),
    "exponent of a slope": _awkward(lambda x, a, b: a + np.exp(b) * x, 2, -6),
    # Nearly degenerate.
    "close decays": _awkward(_two_decays, 3, 2, 2, 2.6),
    "close peaks": _awkward(_twins, 3, 4.9, 2, 5.2),
    "near product": _awkward(lambda x, a, b: a * b * x + 1e-5 * b * x**2, 2, 3),
    "parabola far away": _awkward(
        lambda x, a, b, c: a + b * x + c * x**2, 1e6, -2e3, 1.0, x=_X + 1000
    ),
    # Steps and kinks.
    "hinge": _awkward(lambda x, a, at, c: a * np.maximum(x - at, 0) + c, 2, 4.3, 1),
    "vee": _awkward(lambda x, a, at, c: a * np.abs(x - at) + c, 2, 4.3, 1),
    "jump": _awkward(lambda x, a, at, c: np.where(x > at, a, c), 2, 4.3, 1),
    "jump and decay": _awkward(
        lambda x, a, at, tau: np.where(x > at, a * np.exp((at - x) / tau), 0) + 0.1 * at, 2, 4.3, 2
    ),
    "clipped line": _awkward(lambda x, a, top: np.minimum(a * x, top), 2, 13),
    "half circle": _awkward(
        lambda x, a, r: a * np.sqrt(np.maximum(r**2 - (x - 5) ** 2, 1e-30)), 2, 3.3
    ),
    # Cancellation.
    "small exponent": _awkward(lambda x, a, b: a * (np.exp(1e-7 * b * x) - 1) * 1e7 + b, 2, 3),
    "large terms": _awkward(lambda x, a, b: (1e7 + a * np.exp(-x / b)) - 1e7, 2, 3),
}
# The relative rounding of their values; for the ODE, the error of the reference's tight solution.
GRAINS = {"small exponent": 1e-9, "large terms": 1e-8, "progress_curve": 1e-11}


class Density(NamedTuple):
    """On `support`, in units where the parameters are about 1. `log` takes complex values."""

    log: object
    draw: object
    truth: dict
    support: tuple


def _peak_on_flat(x, share, mid, width):
    inside = (special.erf((4 - mid) / width / 2**0.5) + special.erf((4 + mid) / width / 2**0.5)) / 2
    peak = np.exp(-0.5 * ((x - mid) / width) ** 2) / (width * inside * (2 * np.pi) ** 0.5)
    return np.log(share * peak + (1 - share) / 8)


DENSITIES = {
    "normal": Density(
        lambda x, mid, width: -0.5 * ((x - mid) / width) ** 2 - np.log(width),
        lambda rng, n, mid, width: rng.normal(mid, width, n),
        {"mid": 0.5, "width": 1.2},
        (-np.inf, np.inf),
    ),
    "Cauchy": Density(
        lambda x, mid, width: np.log(width / (width**2 + (x - mid) ** 2)),
        lambda rng, n, mid, width: mid + width * rng.standard_cauchy(n),
        {"mid": 0.5, "width": 1.2},
        (-np.inf, np.inf),
    ),
    "cut-off decay": Density(
        lambda x, tau: -x / tau - np.log(-tau * np.expm1(-3 / tau)),
        lambda rng, n, tau: -tau * np.log1p(rng.random(n) * np.expm1(-3 / tau)),
        {"tau": 1.1},
        (0, 3),
    ),
    "gamma": Density(
        lambda x, k, size: (k - 1) * np.log(x) - x / size - k * np.log(size) - special.loggamma(k),
        lambda rng, n, k, size: rng.gamma(k, size, n),
        {"k": 3.0, "size": 0.8},
        (0, np.inf),
    ),
    "Weibull": Density(
        lambda x, k, size: np.log(k / size) + (k - 1) * np.log(x / size) - (x / size) ** k,
        lambda rng, n, k, size: size * rng.weibull(k, n),
        {"k": 2.2, "size": 1.3},
        (0, np.inf),
    ),
    "Student": Density(  # the degrees of freedom often run away
        lambda x, freedom, width: (
            special.loggamma(freedom / 2 + 0.5)
            - special.loggamma(freedom / 2)
            - np.log(width * np.sqrt(freedom))
            - (freedom / 2 + 0.5) * np.log(1 + (x / width) ** 2 / freedom)
        ),
        lambda rng, n, freedom, width: width * rng.standard_t(freedom, n),
        {"freedom": 12.0, "width": 1.2},
        (-np.inf, np.inf),
    ),
    "nearly flat": Density(  # and so does this lifetime
        lambda x, tau: -x / tau - np.log(-tau * np.expm1(-1 / tau)),
        lambda rng, n, tau: -tau * np.log1p(rng.random(n) * np.expm1(-1 / tau)),
        {"tau": 10.0},
        (0, 1),
    ),
    "peak on flat": Density(
        _peak_on_flat,
        lambda rng, n, share, mid, width: np.where(
            rng.random(n) < share, rng.normal(mid, width, n).clip(-4, 4), rng.uniform(-4, 4, n)
        ),
        {"share": 0.5, "mid": 0.5, "width": 0.4},
        (-4, 4),
    ),
}
