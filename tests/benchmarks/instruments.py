"""How often a spline, a Shirley background and a convolved model reach the true minimum.

The true curves are closed forms on u from 0 to 1, and the reference is SciPy started at the truth.
"""

import warnings

import numpy as np
from scipy import interpolate, optimize, special, stats

import plugfit as pf

from .model_cases import _bell, _spread

Convolved = pf.models["convolved"]
DISCRETISATION = 0.1  # of χ², by which a model on a grid may differ from the closed form


def _peaks(rng, count):
    """Height, center and sigma of each, apart by more than their summed widths."""
    centers = np.linspace(0.25, 0.75, count) + rng.uniform(-0.12, 0.12, count)
    return [p for at in centers for p in (rng.uniform(0.3, 1), at, _spread(rng, 0.01, 0.04))]


def peak_on_spline(rng, u):
    def curve(height, center, sigma, *heights):
        spline = interpolate.CubicSpline(np.linspace(0, 1, 5), heights, bc_type="natural")
        return height * _bell(u, center, sigma) + spline(u)

    return "gaussian + spline", curve, [*_peaks(rng, 1), *rng.uniform(0.2, 1.5, 5)]


def peaks_on_shirley(rng, u):
    def curve(step, offset, *peaks):
        total = offset
        for height, center, sigma in np.reshape(peaks, (-1, 3)):
            below = special.ndtr((u - center) / sigma) - special.ndtr(-center / sigma)
            area = height * sigma * np.sqrt(2 * np.pi)
            total = total + height * _bell(u, center, sigma) + step * area * below
        return total

    truth = [rng.uniform(-4, 4), 1.0, *_peaks(rng, 2)]
    return "gaussian + gaussian + shirley + constant", curve, truth


def _decays(rng, u, taus):
    start, width = rng.uniform(0.12, 0.25), _spread(rng, 0.008, 0.02)

    def curve(shift, offset, *decays):
        return offset + sum(
            size * tau * stats.exponnorm.pdf(u, abs(tau) / width, start + shift, width)
            for size, tau in np.reshape(decays, (-1, 2))
        )

    inner = ["exponential"] * len(taus)
    model = Convolved(inner, _bell(u, start, width), shift=True) + "constant"
    decays = [p for tau in taus for p in (rng.uniform(0.3, 1), tau)]
    return model, curve, [rng.normal(0, width / 2), _spread(rng, 0.002, 0.05), *decays]


def one_decay(rng, u):
    return _decays(rng, u, [_spread(rng, 0.01, 0.4)])


def two_decays(rng, u):
    slow = _spread(rng, 0.1, 0.3)
    return _decays(rng, u, [slow / rng.uniform(3, 8), slow])


def blurred_peak(rng, u):
    width = _spread(rng, 0.008, 0.03)

    def curve(area, center, gamma, slope, intercept):
        return area * special.voigt_profile(u - center, width, abs(gamma)) + slope * u + intercept

    gamma = _spread(rng, 0.005, 0.05)
    truth = [3 * (width + gamma), rng.uniform(0.05, 0.95), gamma, rng.uniform(-0.2, 0.2), 0.3]
    return Convolved("lorentzian", _bell(u, 0.5, width)) + "line", curve, truth


CASES = [peak_on_spline, peaks_on_shirley, one_decay, two_decays, blurred_peak]


def trial(case, seed):
    """Whether a fit with no start solves one random data set, whose noise is that of counts."""
    rng = np.random.default_rng(seed)
    u = np.linspace(0, 1, rng.integers(300, 800))
    model, curve, truth = case(rng, u)
    sigma = np.sqrt(np.abs(curve(*truth)) / _spread(rng, 300, 30_000))
    y = rng.normal(curve(*truth), sigma)
    x_unit, y_unit = 10 ** rng.uniform(-10, 10, 2)
    x = (u + rng.choice([0, rng.uniform(-100, 100)])) * x_unit
    with warnings.catch_warnings(action="ignore"):
        best = optimize.least_squares(lambda p: (y - curve(*p)) / sigma, truth, method="lm")
        result = pf.fit(model, x, y * y_unit, sigma * y_unit)
    return result.chi2 <= 2 * best.cost + DISCRETISATION


def rates(trials=200):
    print(f"\nBackgrounds and responses with no start, {trials} data sets each")
    for case in CASES:
        reached = np.mean([trial(case, seed) for seed in range(trials)])
        print(f"{case.__name__.replace('_', ' '):24}{reached:>9.1%}", flush=True)


BENCHMARKS = [rates]
