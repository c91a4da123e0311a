"""Spectra of many overlapping peaks: how often a fit reaches the true minimum, and how soon.

The true curves are written out here, and the reference is SciPy started at the truth.
"""

import time
import warnings
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

import plugfit as pf

from .harness import duration

FIRST_SEED = 10_000  # the search was developed on seeds below this


def _voigt(u, sigma, gamma):
    sigma, gamma = abs(sigma), abs(gamma)
    return special.voigt_profile(u, sigma, gamma) / special.voigt_profile(0, sigma, gamma)


# By name: the curve of height 1 round u = 0, and its widths for a full width of about 1.
PEAKS = {
    "gaussian": (lambda u, sigma: np.exp(-0.5 * (u / sigma) ** 2), [0.425]),
    "lorentzian": (lambda u, gamma: 1 / (1 + (u / gamma) ** 2), [0.5]),
    "voigt": (_voigt, [0.29, 0.25]),
}


class Spectrum(NamedTuple):
    model: str
    x: np.ndarray
    y: np.ndarray
    sigma: float
    centers: np.ndarray
    widths: np.ndarray  # full widths at half height
    least_chi2: float


def _spread(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def _least_chi2(kinds, peaks, background, u, y, noise):
    """From the truth. Each peak's slopes are taken alone, which keeps 30 Voigt peaks quick."""
    cuts = np.cumsum([len(peak) for peak in peaks])
    powers = np.vander(u / u[-1], len(background))

    def curve(kind, own):
        return own[0] * PEAKS[kind][0](u - own[1], *own[2:])

    def residuals(p):
        *owns, coefficients = np.split(p, cuts)
        return (sum(map(curve, kinds, owns)) + powers @ coefficients - y) / noise

    def jacobian(p):
        slopes = [
            (curve(kind, own + step) - curve(kind, own - step)) / 2e-6
            for kind, own in zip(kinds, np.split(p, cuts), strict=False)
            for step in 1e-6 * np.eye(len(own))
        ]
        return np.column_stack([*slopes, powers]) / noise

    truth = np.concatenate([*peaks, background])
    return 2 * optimize.least_squares(residuals, truth, jacobian, method="lm", max_nfev=60).cost


def spectrum(kind, count, seed, mixed_signs=False):
    """Neighbours lie 0.6 to 2.5 of their mean full width apart, so about a third are shoulders.

    Heights differ by up to 7 times and widths by 2.5. The noise is 0.2% to 2% of the greatest
    height. A quarter of the spectra are dips. `kind` may be several, as in "gaussian/voigt".
    """
    rng = np.random.default_rng(seed)
    kinds = rng.permutation(np.resize(kind.split("/"), count)).tolist()
    widths, heights = _spread(rng, 0.63, 1.58, count), _spread(rng, 1 / 7, 1, count)
    heights *= rng.choice([1, -1], count) if mixed_signs else rng.choice([1, 1, 1, -1])
    gaps = _spread(rng, 0.6, 2.5, count - 1) * (widths[1:] + widths[:-1]) / 2
    centers = rng.uniform(2, 6) + np.append(0, gaps.cumsum())
    end = centers[-1] + rng.uniform(2, 6)
    u = np.linspace(0, end, int(end * _spread(rng, 12, 50)))
    peaks = [
        [height, center, *(width * share * rng.uniform(0.8, 1.2) for share in PEAKS[own][1])]
        for own, height, center, width in zip(kinds, heights, centers, widths, strict=True)
    ]
    background = rng.normal(0, 0.5, rng.choice([1, 2]))
    y = sum(p[0] * PEAKS[k][0](u - p[1], *p[2:]) for k, p in zip(kinds, peaks, strict=True))
    noise = _spread(rng, 0.002, 0.02)
    y = y + np.polyval(background, u / end) + rng.normal(0, noise, len(u))
    least = _least_chi2(kinds, peaks, background, u, y, noise)
    x_unit, y_unit = 10 ** rng.uniform(-10, 10, 2)
    offset = rng.choice([0, rng.uniform(-1000, 1000)])
    model = " + ".join([*sorted(kinds), "constant" if len(background) == 1 else "line"])
    x, centers = (u + offset) * x_unit, (centers + offset) * x_unit
    return Spectrum(model, x, y * y_unit, noise * y_unit, centers, widths * x_unit, least)


def trial(kind, count, seed, centers=None, mixed_signs=False):
    """Whether the fit came within 0.01 of the least χ², by how much it missed, and its time.

    `centers` is "start" to give each to within a fifth of its full width, as if read off a plot.
    """
    case, options = spectrum(kind, count, seed, mixed_signs), {}
    if centers:
        read = case.centers + np.random.default_rng(seed).uniform(-0.2, 0.2, count) * case.widths
        options[centers] = {f"{kind}{place}_center": at for place, at in enumerate(read, 1)}
    begin = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        result = pf.fit(case.model, case.x, case.y, case.sigma, **options)
    excess = result.chi2 - case.least_chi2
    return excess < 0.01, excess, time.process_time() - begin


def _table(title, cases, trials, **options):
    print(f"\n{title}, {trials} spectra each")
    print(f"{'':28}{'reached':>9}{'within 4':>10}{'median':>10}{'slowest':>10}")
    for kind, count in cases:
        trial(kind, count, 0, **options)  # so that imports and compilation are left out
        seeds = range(FIRST_SEED, FIRST_SEED + trials)
        reached, excess, times = np.array([trial(kind, count, s, **options) for s in seeds]).T
        print(
            f"{count:>3} {kind:24}{reached.mean():>9.0%}{np.mean(excess < 4):>10.0%}"
            f"{duration(np.median(times)):>10}{duration(times.max()):>10}",
            flush=True,
        )


def twelve():
    _table("Twelve peaks with no start", [(kind, 12) for kind in PEAKS], 100)


def growth():
    _table("More and more peaks", [("lorentzian", count) for count in (4, 8, 20, 30)], 30)


def centers():
    _table("Centers given roughly", [(kind, 12) for kind in PEAKS], 50, centers="start")


def mixtures():
    _table("Peaks among dips", [("gaussian", 12)], 50, mixed_signs=True)
    _table("Two kinds of peak", [("gaussian/lorentzian", count) for count in (4, 8)], 50)


BENCHMARKS = [twelve, growth, centers, mixtures]
