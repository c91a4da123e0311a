"""How often the default reaches the minimum of a plain function with no start, or a wrong one.

Each trial gives x and y a unit between 1e-9 and 1e9 and, where the model allows, a far origin.
The minimum is SciPy's, from the true values. These are counts, not timings.
"""

import collections
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import arctan, cos, exp, log, pi, sin, sqrt, tanh
from scipy import optimize, special

import plugfit as pf

from .search import quietly


class Case(NamedTuple):
    """`truth` gives the parameters for the units X and Y, and the origins x0 and y0."""

    model: Callable
    x: np.ndarray
    truth: Callable
    has_unit: bool = True  # false where x is a pure number, or has a unit that the model fixes


def bell(x, centre, width):
    return exp(-0.5 * ((x - centre) / width) ** 2)


EVEN, POSITIVE = np.linspace(0, 10, 100), np.linspace(0.2, 10, 60)
DECADES, KELVIN = np.geomspace(1e-2, 1e3, 50), np.linspace(280, 400, 25)

# fmt: off
TUNED = {
    "decay": Case(lambda x, a, tau: a * exp(-x / tau), EVEN, lambda X, Y: (5 * Y, 2 * X)),
    "decay by rate": Case(lambda x, a, k, c: a * exp(-k * x) + c, EVEN,
                          lambda X, Y, y0: (-3 * Y, 0.6 / X, y0 + Y)),
    "two decays": Case(lambda x, a, s, b, t: a * exp(-x / s) + b * exp(-x / t), EVEN,
                       lambda X, Y: (5 * Y, 0.5 * X, 3 * Y, 5 * X)),
    "stretched decay": Case(lambda x, a, tau, b: a * exp(-((x / tau) ** b)), POSITIVE,
                            lambda X, Y: (4 * Y, 2 * X, 0.6)),
    "rise": Case(lambda x, a, k: a * (1 - exp(-k * x)), EVEN, lambda X, Y: (2 * Y, 0.5 / X)),
    "logistic": Case(lambda x, a, mid, k: a / (1 + exp(-k * (x - mid))), EVEN,
                     lambda X, Y, x0: (3 * Y, x0 + 5 * X, 1.5 / X)),
    "falling step": Case(lambda x, a, b, mid, w: b + (a - b) / (1 + exp((x - mid) / w)), EVEN,
                         lambda X, Y, x0, y0: (y0 + 4 * Y, y0 + Y, x0 + 4 * X, 0.5 * X)),
    "tanh": Case(lambda x, a, mid, w, c: a * tanh((x - mid) / w) + c, EVEN,
                 lambda X, Y, x0, y0: (2 * Y, x0 + 6 * X, X, y0 + Y)),
    "hill": Case(lambda x, a, b, mid, n: a + (b - a) / (1 + (mid / x) ** n), DECADES,
                 lambda X, Y, y0: (y0 + Y, y0 + 6 * Y, 3 * X, 1.4)),
    "gompertz": Case(lambda x, a, b, c: a * exp(-b * exp(-c * x)), EVEN,
                     lambda X, Y: (7 * Y, 6, 0.6 / X)),
    "population": Case(lambda x, top, first, r: top / (1 + (top / first - 1) * exp(-r * x)), EVEN,
                       lambda X, Y: (9 * Y, 0.3 * Y, 0.9 / X)),
    "gaussian": Case(lambda x, a, m, s: a * bell(x, m, s), EVEN,
                     lambda X, Y, x0: (3 * Y, x0 + 5 * X, 0.7 * X)),
    "narrow dip": Case(lambda x, a, m, s, c: c - a * bell(x, m, s), np.linspace(0, 10, 300),
                       lambda X, Y, x0, y0: (2 * Y, x0 + 6 * X, 0.08 * X, y0 + 5 * Y)),
    "lorentzian": Case(lambda x, a, m, g, c: a * g / pi / ((x - m) ** 2 + g**2) + c, EVEN,
                       lambda X, Y, x0, y0: (4 * X * Y, x0 + 4 * X, 0.4 * X, y0 + Y)),
    "peak on a slope": Case(lambda x, a, m, s, b, c: a * bell(x, m, s) + b * x + c, EVEN,
                            lambda X, Y: (3 * Y, 6 * X, 0.4 * X, 0.3 * Y / X, Y)),
    "two peaks": Case(lambda x, a, m, s, b, n, t: a * bell(x, m, s) + b * bell(x, n, t), EVEN,
                      lambda X, Y, x0: (3 * Y, x0 + 2.5 * X, 0.5 * X, 2 * Y, x0 + 7 * X, 0.7 * X)),
    "lognormal": Case(lambda x, a, m, s: a * bell(log(x / m), 0, s), DECADES,
                      lambda X, Y: (2 * Y, 4 * X, 0.9)),
    "power": Case(lambda x, a, b: a * x**b, POSITIVE, lambda X, Y: (2 * Y / X**1.7, 1.7)),
    "power and level": Case(lambda x, a, b, c: a * x**b + c, POSITIVE,
                            lambda X, Y, y0: (2 * Y * X**0.8, -0.8, y0 + Y)),
    "cut-off power": Case(lambda x, a, b, cut: a * x**b * exp(-x / cut), POSITIVE,
                          lambda X, Y: (Y / X**2, 2, 1.5 * X)),
    "michaelis": Case(lambda x, v, km: v * x / (km + x), POSITIVE, lambda X, Y: (5 * Y, 2 * X)),
    "inhibition": Case(lambda x, v, km, ki: v * x / (km + x + x**2 / ki), DECADES,
                       lambda X, Y: (5 * Y, 0.5 * X, 40 * X)),
    "arrhenius": Case(lambda x, a, e: a * exp(-e / (8.314 * x)), KELVIN,
                      lambda Y: (1e7 * Y, 5e4), False),
    "low pass": Case(lambda x, g, f0: g / sqrt(1 + (x / f0) ** 2), DECADES,
                     lambda X, Y: (3 * Y, 5 * X)),
    "resonance": Case(lambda x, a, w, g: a / sqrt((w**2 - x**2) ** 2 + (g * x) ** 2), POSITIVE,
                      lambda X, Y: (9 * Y * X**2, 5 * X, 0.8 * X)),
    "rc circuit": Case(lambda x, r0, r1, c: r0 + r1 / (1 + 2j * pi * x * r1 * c), DECADES,
                       lambda X, Y: (Y, 8 * Y, 0.01 / (X * Y))),
    "cpe circuit": Case(lambda x, r0, r1, q, n: r0 + 1 / (1 / r1 + q * (2j * pi * x) ** n), DECADES,
                        lambda X, Y: (Y, 9 * Y, 0.02 / (X**0.7 * Y), 0.7)),
    "sine": Case(lambda x, a, w, phase, c: a * sin(w * x + phase) + c, EVEN,
                 lambda X, Y, y0: (2 * Y, 2.5 / X, 0.8, y0 + Y)),
    "ringing": Case(lambda x, a, tau, f: a * exp(-x / tau) * cos(2 * pi * f * x), EVEN,
                    lambda X, Y: (3 * Y, 4 * X, 0.6 / X)),
    "absorption": Case(lambda x, a, ka, ke: a * (exp(-ke * x) - exp(-ka * x)), EVEN,
                       lambda X, Y: (6 * Y, 1.8 / X, 0.25 / X)),
}

# These played no part in choosing the search's settings.
HELD_OUT = {
    "erf step": Case(lambda x, a, m, s, c: a * special.erf((x - m) / s) + c, EVEN,
                     lambda X, Y, x0, y0: (2 * Y, x0 + 4 * X, 0.8 * X, y0 + 3 * Y)),
    "arctan step": Case(lambda x, a, m, k, c: a * arctan(k * (x - m)) + c, EVEN,
                        lambda X, Y, x0, y0: (Y, x0 + 6 * X, 3 / X, y0 + Y)),
    "weibull": Case(lambda x, a, s, n: a * (1 - exp(-((x / s) ** n))), POSITIVE,
                    lambda X, Y: (3 * Y, 4 * X, 2.5)),
    "sech pulse": Case(lambda x, a, m, w: a / np.cosh((x - m) / w) ** 2, EVEN,
                       lambda X, Y, x0: (2 * Y, x0 + 5 * X, 0.6 * X)),
    "by variance": Case(lambda x, a, m, v: a * exp(-((x - m) ** 2) / (2 * v)), EVEN,
                        lambda X, Y, x0: (4 * Y, x0 + 5 * X, 0.6 * X**2)),
    "fano": Case(lambda x, a, q, m, g: a * (q * g + x - m) ** 2 / (g**2 + (x - m) ** 2), EVEN,
                 lambda X, Y, x0: (Y, 1.8, x0 + 5 * X, 0.5 * X)),
    "planck": Case(lambda x, a, t: a * x**3 / np.expm1(x / t), POSITIVE,
                   lambda X, Y: (Y / X**3, 1.1 * X)),
    "langmuir": Case(lambda x, q, k, b: q * k * x / (1 + k * x) + b * x, POSITIVE,
                     lambda X, Y: (4 * Y, 1.5 / X, 0.1 * Y / X)),
    "hyperbola": Case(lambda x, a, b: 1 / (a + b * x), EVEN,
                      lambda X, Y: (0.2 / Y, 0.15 / (X * Y))),
    "viscosity": Case(lambda x, a, t, n: a * (1 + (t * x) ** 2) ** ((n - 1) / 2), DECADES,
                      lambda X, Y: (8 * Y, 0.7 / X, 0.4)),
    "correlation": Case(lambda x, n, tau, c: 1 / (n * (1 + x / tau)) + c, DECADES,
                        lambda X, Y, y0: (0.4 / Y, 2 * X, y0 + Y)),
    "vogel": Case(lambda x, a, b, t0: a * exp(b / (x - t0)), KELVIN,
                  lambda Y: (0.02 * Y, 600, 150), False),
    "rlc circuit": Case(lambda x, r, h, c: 1 / (r + 1j * x * h + 1 / (1j * x * c)), POSITIVE,
                        lambda X, Y: (1 / Y, 0.8 / (X * Y), 0.07 * Y / X)),
    "season": Case(lambda x, a, b, p: a * cos(2 * pi * x / p) + b * sin(2 * pi * x / p), EVEN,
                   lambda X, Y: (2 * Y, Y, 1.7 * X)),
    "peak on a decay": Case(lambda x, a, t, b, m, s: a * exp(-x / t) + b * bell(x, m, s), EVEN,
                            lambda X, Y: (6 * Y, 3 * X, 2 * Y, 6 * X, 0.4 * X)),
}
# fmt: on

NOISE = 0.01  # as a share of the curve's range


class Trial(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    sigma: float
    truth: np.ndarray
    wrong_start: np.ndarray


def trial_of(case, rng):
    """Half of the origins are 0, and the others up to a million units away."""
    units = 10 ** rng.uniform(-9, 9, 2)
    origins = units * 10 ** rng.uniform(1, 6, 2) * rng.integers(2, size=2)
    known = dict(zip(("X", "Y", "x0", "y0"), [*units, *origins], strict=True))
    code = case.truth.__code__
    wanted = {name: known[name] for name in code.co_varnames[: code.co_argcount]}
    x = wanted.get("x0", 0) + case.x * (known["X"] if case.has_unit else 1)
    # Stretching x about a point inside it moves each feature to a new place among the rows.
    x = x[0] + (x - x[0]) * rng.uniform(0.85, 1.3)
    truth = np.array(case.truth(**wanted), float)
    curve = case.model(x, *truth)
    sigma = NOISE * np.abs(curve - curve[:, None]).max()
    noise = rng.normal(size=len(x)) + 1j * rng.normal(size=len(x))
    y = curve + sigma * (noise if np.iscomplexobj(curve) else noise.real)
    return Trial(x, y, sigma, truth, truth * 10 ** rng.uniform(-3, 3, len(truth)))


def lowest_chi2(case, trial):
    def residuals(shares):
        return ((trial.y - case.model(trial.x, *(trial.truth * shares))) / trial.sigma).view(float)

    found = optimize.least_squares(residuals, np.ones(len(trial.truth)), x_scale="jac")
    return 2 * found.cost


def outcome(case, trial, start, sigma, lowest, **options):
    """One of "reached", "flagged", "wrong" (ok at a higher minimum) and "refused"."""
    try:
        result = quietly(pf.fit, case.model, trial.x, trial.y, sigma, start=start, **options)
    except pf.InputError:  # the model is not finite at this start
        return "refused"
    misses = np.abs(trial.y - quietly(case.model, trial.x, *result.x)) / trial.sigma
    if quietly(np.dot, misses, misses) < lowest + 0.01:
        return "reached"
    return "wrong" if result.ok else "flagged"


def outcomes(cases, seeds, **options):
    """Counts by (model, kind of start, whether sigma is given, outcome)."""
    counts = collections.Counter()
    for name, case in cases.items():
        for seed in seeds:
            trial = trial_of(case, np.random.default_rng([seed, zlib.crc32(name.encode())]))
            lowest = quietly(lowest_chi2, case, trial)
            for kind, start in ("no start", None), ("wrong size", list(trial.wrong_start)):
                for sigma in trial.sigma, None:
                    found = outcome(case, trial, start, sigma, lowest, **options)
                    counts[name, kind, sigma is not None, found] += 1
    return counts


def print_shares(label, counts):
    for kind in "no start", "wrong size":
        for has_sigma in True, False:
            totals = collections.Counter()
            for (_, *setting, found), count in counts.items():
                totals[found] += count * (setting == [kind, has_sigma])
            shares = (
                totals[f] / totals.total() for f in ("reached", "flagged", "wrong", "refused")
            )
            setting = f"{label}, {kind}, {'with' if has_sigma else 'no'} sigma"
            print(f"{setting:42}", *(f"{share:8.1%}" for share in shares), flush=True)


def poor_starts():
    print(f"\n{'Plain functions in any units':42}  reached  flagged    wrong  refused")
    print_shares(f"{len(TUNED)} models", outcomes(TUNED, range(100, 120)))
    print_shares(f"{len(HELD_OUT)} others", outcomes(HELD_OUT, range(100, 120)))


def poor_starts_in_python():
    print(f"\n{'The same on the Python engine':42}  reached  flagged    wrong  refused")
    print_shares("all models", outcomes(TUNED | HELD_OUT, range(100, 104), engine="python"))


BENCHMARKS = [poor_starts, poor_starts_in_python]
