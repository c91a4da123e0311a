"""Random realistic data sets for the built-in models, and whether a fit with no start solves them.

The true curves are written out here, on u from 0 to 1, and the reference is SciPy started at the
truth. plugfit gets the same points in random units, with a random offset in x.
"""

import warnings

import numpy as np
from scipy import optimize, special

import plugfit as pf


def _sized(rng):
    return rng.choice([-1, 1]) * rng.uniform(0.5, 1.5)


def _spread(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def _peak(rng, n):
    return [_sized(rng), rng.uniform(0.1, 0.9), _spread(rng, 2.5 / n, 0.2)]


def _voigt(rng, n):
    height, center, width = _peak(rng, n)
    share = rng.uniform(0.2, 0.8)
    return [height, center, width * share, width * (1 - share)]


def _decay(rng, n):
    tau = _spread(rng, 4 / n, 1.0)
    return [_sized(rng), tau] if rng.random() < 0.75 else [_sized(rng) * np.exp(-1 / tau), -tau]


def _wave(rng, n):
    return [_sized(rng), _spread(rng, 0.8, n / 4), rng.uniform(-np.pi, np.pi)]


def _ring(rng, n):
    tau = _spread(rng, max(0.08, 10 / n), 2.0)
    return [_sized(rng), _spread(rng, max(1.5, 0.5 / tau), n / 4), rng.uniform(-np.pi, np.pi), tau]


def _step(rng, n):
    return [_sized(rng), rng.uniform(0.2, 0.8), rng.choice([-1, 1]) / _spread(rng, 1.5 / n, 0.12)]


def _spot(rng, n):
    return [_sized(rng), *rng.uniform(0.2, 0.8, 2), *(_spread(rng, 0.06, 0.25) for _ in "xy")]


def _coefficients(count):
    return lambda rng, n: rng.normal(size=count)


def _bell(u, center, width):
    return np.exp(-0.5 * ((u - center) / width) ** 2)


# By name: the true curve, and a draw of its parameters.
SHAPES = {
    "constant": (lambda u, c: c + 0 * np.atleast_2d(u)[0], lambda rng, n: [3 * rng.normal()]),
    "line": (lambda u, a, b: a * u + 3 * b, _coefficients(2)),
    "polynomial": (lambda u, *c: np.polyval(c, 2 * u - 1), _coefficients(3)),
    "exponential": (lambda u, a, tau: a * np.exp(-u / tau), _decay),
    "power-law": (
        lambda u, a, p: a * ((u + 0.05) / (1.05 if p > 0 else 0.05)) ** p,
        lambda rng, n: [_sized(rng), rng.choice([-1, 1]) * rng.uniform(0.3, 3)],
    ),
    "gaussian": (lambda u, a, c, w: a * _bell(u, c, w), _peak),
    "lorentzian": (lambda u, a, c, w: a / (1 + ((u - c) / w) ** 2), _peak),
    "voigt": (
        lambda u, a, c, s, g: (
            a
            * special.voigt_profile(u - c, abs(s), abs(g))
            / special.voigt_profile(0, abs(s), abs(g))
        ),
        _voigt,
    ),
    "sine": (lambda u, a, f, p: a * np.sin(2 * np.pi * f * u + p), _wave),
    "damped-sine": (
        lambda u, a, f, p, t: a * np.exp(-u / t) * np.sin(2 * np.pi * f * u + p),
        _ring,
    ),
    "logistic": (lambda u, a, c, k: a * special.expit(k * (u - c)), _step),
    "smooth-step": (lambda u, a, c, k: a * special.ndtr(k * (u - c)), _step),
    "gaussian-2d": (
        lambda u, a, cx, cy, sx, sy: a * _bell(u[0], cx, sx) * _bell(u[1], cy, sy),
        _spot,
    ),
}
SUMS = [
    "gaussian + constant",
    "gaussian + line",
    "lorentzian + line",
    "voigt + constant",
    "exponential + constant",
    "power-law + constant",
    "sine + line",
    "damped-sine + constant",
    "logistic + constant",
    "smooth-step + line",
    "gaussian-2d + constant",
    "gaussian + exponential",
    "gaussian + gaussian + line",
    "gaussian + lorentzian + constant",
    "gaussian + gaussian + gaussian + constant",
    "sine + sine",
]
_PEAKS = ("gaussian", "lorentzian")


def _draws(names, rng, n):
    """Peaks lie at least their summed widths apart, or there would be no telling them apart."""
    while True:
        draws = [SHAPES[name][1](rng, n) for name in names]
        peaks = [draw for name, draw in zip(names, draws, strict=True) if name in _PEAKS]
        if all(abs(a[1] - b[1]) > a[2] + b[2] for i, a in enumerate(peaks) for b in peaks[:i]):
            return draws


def _points(names, rng, n):
    is_even = rng.random() < 0.4
    if "gaussian-2d" not in names:
        return np.linspace(0, 1, n) if is_even else rng.random(n)
    if is_even:
        return np.array(np.meshgrid(*(np.linspace(0, 1, rng.integers(11, 30)) for _ in "xy")))
    return rng.random((2, 200 + 2 * n))


def trial(model, seed):
    """Fit one random data set. Gives the result, and whether it reached the true minimum."""
    rng, names = np.random.default_rng(seed), model.split(" + ")
    n = int(_spread(rng, 40, 400))
    u, draws = _points(names, rng, n), _draws(names, rng, n)
    cuts = np.cumsum([len(draw) for draw in draws])[:-1]

    def curve(p):
        return sum(SHAPES[n][0](u, *own) for n, own in zip(names, np.split(p, cuts), strict=True))

    x_unit, y_unit = 10 ** rng.uniform(-20, 20, 2)
    offset = rng.choice([0, -0.5, 1.5, rng.uniform(-100, 100), 1.7e9 / _spread(rng, 60, 1e7)])
    offset = 0.05 if "power-law" in names else offset
    x = (u + offset) * x_unit
    u = x / x_unit - offset
    truth = np.concatenate(draws)
    y, has_sigma = curve(truth), rng.random() < 0.5
    sigma = _spread(rng, 0.003, 0.1) * (rng.uniform(0.5, 2, y.shape) if has_sigma else 1.0)
    y = y + sigma * rng.normal(size=y.shape)
    with warnings.catch_warnings(action="ignore"):
        best = optimize.least_squares(
            lambda p: ((y - curve(p)) / sigma).ravel(), truth, method="lm"
        )
        fitted = pf.as_model(model).anchored(x)
        result = pf.fit(fitted, x, y * y_unit, sigma * y_unit if has_sigma else None)
    chi2 = np.sum(((y - result.predict(x) / y_unit) / sigma) ** 2)
    return result, chi2 <= 2 * best.cost + 1e-3


COUNTED = ["gaussian", "lorentzian + constant", "gaussian + line", "exponential + constant"]
COUNTED += ["gaussian + exponential", "gaussian + gaussian + constant"]


def _intensity(model, rng):
    """A model with values at which it is positive from 0 to 1, with peaks that stand out."""
    model = pf.as_model(model)
    places = iter(rng.permutation([rng.uniform(0.2, 0.4), rng.uniform(0.6, 0.8)]))
    draws = {
        "height": lambda: rng.uniform(1, 2),
        "center": lambda: next(places),
        "sigma": lambda: rng.uniform(0.03, 0.08),
        "gamma": lambda: rng.uniform(0.03, 0.08),
        "amplitude": lambda: rng.uniform(0.5, 1.5),
        "tau": lambda: rng.uniform(0.1, 0.4),
        "offset": lambda: _spread(rng, 0.03, 0.3),
        "intercept": lambda: rng.uniform(0.22, 0.4),
        "slope": lambda: rng.uniform(-0.2, 0.2),
    }
    return model, {name: draws[name.rpartition("_")[2]]() for name in model.parameters}


def counted_trial(model, seed, is_binned):
    """The same for 200 to 5,000 events, binned or not, against plugfit started at the truth."""
    rng = np.random.default_rng(seed)
    model, truth = _intensity(model, rng)
    grid = np.linspace(0, 1, 2001)
    below = np.append(0, model((grid[1:] + grid[:-1]) / 2, **truth).cumsum()) / 2000
    count = int(_spread(rng, 200, 5000))
    events = np.interp(rng.uniform(0, below[-1], count), below, grid)
    truth |= {name: truth[name] * count / below[-1] for name in model.amplitudes}
    if is_binned:
        edges = np.linspace(0, 1, rng.integers(40, 300)) ** rng.choice([1, 1.5])
        given = {"x": edges, "y": np.histogram(events, edges)[0], "objective": "poisson"}
    else:
        given = {
            "x": events,
            "support": (0, 1),
            "objective": {"name": "unbinned", "extended": True},
        }
    with warnings.catch_warnings(action="ignore"):
        result, best = pf.fit(model, **given), pf.fit(model, **given, start=truth)
    return result, result.cost <= best.cost + 1e-3
