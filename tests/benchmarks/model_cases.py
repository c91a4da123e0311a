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


def _peak_with(*ranges):
    """A peak with a further parameter from each of these ranges."""
    return lambda rng, n: [*_peak(rng, n), *(rng.uniform(*each) for each in ranges)]


def _tailing(rng, n):
    """The tail is from a third of the Gaussian's width to six times it, on either side."""
    height, center, width = _peak(rng, n)
    ratio = _spread(rng, 0.3, 6)
    sigma = max(width / np.hypot(1, ratio), 1.5 / n)
    return [height * np.hypot(1, ratio / 2), center, sigma, rng.choice([-1, 1]) * ratio * sigma]


def _resonance(rng, n):
    height, center, width = _peak(rng, n)
    q = rng.choice([-1, 1]) * _spread(rng, 0.2, 8)
    return [height / (1 + q * q), center, width, q]


def _relaxation(rng, n):
    return [_sized(rng), _spread(rng, 4 / n, 0.5), rng.uniform(0.3, 1.5)]


def _response(rng, n):
    """For doses from 1/n to 1."""
    bottom, slope = rng.choice([0, 3 * rng.normal()]), rng.choice([-1, 1]) * _spread(rng, 0.5, 3)
    return [bottom, bottom + rng.uniform(0.5, 1.5), -np.log(n) * rng.uniform(0.15, 0.85), slope]


def _coefficients(count):
    return lambda rng, n: rng.normal(size=count)


def _bell(u, center, width):
    return np.exp(-0.5 * ((u - center) / width) ** 2)


def _pseudo_voigt(u, a, c, w, fraction):
    fraction, z = np.clip(fraction, 0, 1), (u - c) / w
    normal = _bell(z, 0, 1 / np.sqrt(np.log(4))) * np.sqrt(np.pi * np.log(2))
    return a * (fraction / (1 + z * z) + (1 - fraction) * normal)


def _exp_gaussian(u, a, c, w, tau):
    z, rate = np.sign(tau) * (u - c) / abs(w), min(abs(w / tau), 1e3)
    return (
        a * np.sqrt(2 * np.pi) * rate * np.exp(rate * (rate / 2 - z) + special.log_ndtr(z - rate))
    )


def _doniach(u, a, c, w, asymmetry):
    asymmetry = np.clip(asymmetry, 0, 1)
    return a * (1j**asymmetry * (1 - 1j * (u - c) / abs(w)) ** (asymmetry - 1)).real


def _crystal_ball(u, a, c, w, alpha, n):
    z, alpha, n = (u - c) / abs(w), abs(alpha), abs(n)
    tail = np.exp(-(alpha**2) / 2) * np.maximum(1 - alpha * (alpha + z) / n, 1) ** -n
    return a * np.where(z > -alpha, _bell(z, 0, 1), tail)


def _hill(u, bottom, top, log_ec50, slope):
    with np.errstate(divide="ignore"):
        return bottom + (top - bottom) * special.expit(slope * (np.log(u) - log_ec50))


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
    "pseudo-voigt": (_pseudo_voigt, _peak_with((0.05, 0.95))),
    "pearson7": (
        lambda u, a, c, w, m: a * (1 + ((u - c) / w) ** 2 / abs(m)) ** -abs(m),
        _peak_with((0.8, 4)),
    ),
    "skewed-gaussian": (
        lambda u, a, c, w, skew: 2 * a * _bell(u, c, w) * special.ndtr(skew * (u - c) / w),
        _peak_with((-6, 6)),
    ),
    "exp-gaussian": (_exp_gaussian, _tailing),
    "doniach": (_doniach, _peak_with((0.02, 0.35))),
    "crystal-ball": (_crystal_ball, _peak_with((0.5, 2), (1.5, 6))),
    "fano": (lambda u, a, c, w, q: a * (q * w + u - c) ** 2 / (w**2 + (u - c) ** 2), _resonance),
    "stretched-exponential": (
        lambda u, a, tau, beta: a * np.exp(-((u / abs(tau)) ** abs(beta))),
        _relaxation,
    ),
    "gompertz": (lambda u, a, c, k: a * np.exp(-np.exp(np.minimum(k * (c - u), 9))), _step),
    "hill": (_hill, _response),
    "michaelis-menten": (
        lambda u, a, km: a * u / (abs(km) + u),
        lambda rng, n: [_sized(rng), n ** -rng.uniform(0.1, 0.9)],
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
# Shapes with a parameter for their form, which a background can partly mimic.
FORMS_ON_BACKGROUNDS = [
    "pseudo-voigt + line",
    "pearson7 + line",
    "skewed-gaussian + line",
    "exp-gaussian + line",
    "doniach + line",
    "crystal-ball + line",
    "fano + line",
    "stretched-exponential + constant",
    "gompertz + constant",
    "michaelis-menten + constant",
]
_PEAKS = ("gaussian", "lorentzian")
_ON_DOSES = {"hill", "michaelis-menten"}
_OFFSETS = {"power-law": 0.05, "stretched-exponential": 0, "hill": 0, "michaelis-menten": 0}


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


def _doses(rng):
    """8 to 12 serial dilutions from 1 down, in 2 to 4 replicates, and often a control."""
    doses = _spread(rng, 2, 4) ** -np.arange(rng.integers(8, 13))
    return np.repeat(np.append(doses, [0] * rng.integers(2)), rng.integers(2, 5))


def _experiment(names, rng):
    """The points, and each shape's true parameters."""
    if _ON_DOSES.isdisjoint(names):
        n = int(_spread(rng, 40, 400))
        u = _points(names, rng, n)
    else:
        u = _doses(rng)
        n = 1 / u[u > 0].min()
    return u, _draws(names, rng, n)


def _noise(rng, shape):
    """From 0.3 to 10% of the signal, and whether it is stated."""
    has_sigma = rng.random() < 0.5
    return _spread(rng, 0.003, 0.1) * (rng.uniform(0.5, 2, shape) if has_sigma else 1.0), has_sigma


def trial(model, seed):
    """Fit one random data set. Gives the result, and whether it reached the true minimum."""
    rng, names = np.random.default_rng(seed), model.split(" + ")
    u, draws = _experiment(names, rng)
    cuts = np.cumsum([len(draw) for draw in draws])[:-1]

    def curve(p):
        return sum(SHAPES[n][0](u, *own) for n, own in zip(names, np.split(p, cuts), strict=True))

    x_unit, y_unit = 10 ** rng.uniform(-20, 20, 2)
    offset = rng.choice([0, -0.5, 1.5, rng.uniform(-100, 100), 1.7e9 / _spread(rng, 60, 1e7)])
    offset = _OFFSETS.get(names[0], offset)
    x = (u + offset) * x_unit
    u = x / x_unit - offset
    if model == "hill" and x.all() and rng.random() < 0.5:
        model, x = {"name": "hill", "log_dose": True}, np.log10(x)
    truth = np.concatenate(draws)
    y = curve(truth)
    sigma, has_sigma = _noise(rng, y.shape)
    y = y + sigma * rng.normal(size=y.shape)
    with warnings.catch_warnings(action="ignore"):
        best = optimize.least_squares(
            lambda p: ((y - curve(p)) / sigma).ravel(), truth, method="lm"
        )
        fitted = pf.as_model(model).anchored(x)
        result = pf.fit(fitted, x, y * y_unit, sigma * y_unit if has_sigma else None)
    chi2 = np.sum(((y - result.predict(x) / y_unit) / sigma) ** 2)
    return result, chi2 <= 2 * best.cost + 1e-3


# From a draw to the model's own parameters, where they differ.
_AS_NAMED = {
    "pseudo-voigt": lambda a, c, w, f: (a * (f + (1 - f) * np.sqrt(np.pi * np.log(2))), c, w, f),
    "pearson7": lambda a, c, w, m: (a, c, w * np.sqrt(m * (2 ** (1 / m) - 1)), m),
    "hill": lambda bottom, top, log_ec50, slope: (bottom, top, np.exp(log_ec50), slope),
}
_PRECISE = 0.05  # of a value: the error up to which it counts as well determined
_LOCATIONS = ("center", "bottom", "top")  # whose size is no measure for their error


def interval_trial(model, seed):
    """Fit one random data set. Gives the result; by parameter of the first shape, whether its 95%
    interval missed; and whether the errors at the truth show a well-determined fit."""
    rng, names = np.random.default_rng(seed), model.split(" + ")
    u, draws = _experiment(names, rng)
    if names[0] == "fano":  # on a baseline, only this sign is reported
        draws[0][0] = abs(draws[0][0])
    clean = sum(SHAPES[name][0](u, *own) for name, own in zip(names, draws, strict=True))
    sigma, has_sigma = _noise(rng, clean.shape)
    own = _AS_NAMED.get(names[0], lambda *draw: draw)(*draws[0])
    truth = dict(zip(pf.as_model(names[0]).parameters, own, strict=True))
    y = clean + sigma * rng.normal(size=clean.shape)
    with warnings.catch_warnings(action="ignore"):
        result = pf.fit(model, u, y, sigma if has_sigma else None)
        errors = pf.fit(model, u, clean, sigma, start=truth).errors
    intervals = {name: result.interval(name, 0.95) for name in truth}
    missed = {name: not low <= truth[name] <= high for name, (low, high) in intervals.items()}
    sizes = {name: abs(value) for name, value in truth.items() if name not in _LOCATIONS}
    return result, missed, all(errors[name] < _PRECISE * size for name, size in sizes.items())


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
