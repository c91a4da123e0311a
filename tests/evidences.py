"""Fits whose evidence is known from mathematics or from a quadrature in plain NumPy."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import integrate, special, stats

import plugfit as pf


class Known(NamedTuple):
    """`log_likelihood` takes a vector, and `from_unit` maps the unit cube to the priors."""

    result: pf.Result
    log_z: float
    log_likelihood: Any
    from_unit: Any


def quietly(fit, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pf.FitWarning)
        return fit(*arguments, **options)


def in_box(log_likelihood, low, high, start, log_z):
    low, high = (np.broadcast_to(side, np.shape(start)).astype(float) for side in (low, high))
    result = quietly(
        pf.minimize,
        lambda v: -log_likelihood(v),
        kind="nll",
        start={"v": np.array(start, float)},
        bounds={"v": (low, high)},
        seed=0,
    )
    return Known(result, log_z, log_likelihood, lambda u: low + (high - low) * u)


def log_normal(x, mean, sigma):
    return -0.5 * ((x - mean) / sigma) ** 2 - np.log(sigma * math.sqrt(2 * math.pi))


def linear(k=3):
    """With normal priors, y is normal with the covariance of the noise plus that of the curve."""
    rng, rows = np.random.default_rng(k), 20 + 3 * k
    design = rng.normal(size=(rows, k)) + 0.7 * rng.normal(size=(rows, 1))
    y = design @ rng.normal(0, 3, k) + rng.normal(0, 0.5, rows)
    prior = stats.norm(np.zeros(k), 3)
    result = quietly(pf.fit, lambda x, c: design @ c, np.arange(rows), y, 0.5, priors={"c": prior})
    log_z = stats.multivariate_normal(cov=0.25 * np.eye(rows) + 9 * design @ design.T).logpdf(y)
    return Known(
        result,
        log_z,
        lambda c: log_normal(y, design @ c, 0.5).sum(),
        lambda u: 3 * special.ndtri(u),
    )


def separated(k=2, widths=(0.3, 0.1), shares=(0.3, 0.7)):
    """Two Gaussians. The fit is in the first, which has the lesser share."""

    def log_likelihood(v):
        first, second = np.sum(log_normal(v, -4.0, widths[0])), np.sum(log_normal(v, 3, widths[1]))
        return np.logaddexp(first + math.log(shares[0]), second + math.log(shares[1]))

    return in_box(log_likelihood, -10, 10, [-4.1] * k, -k * math.log(20))


def shells(k=2):
    """Two thin spherical shells (Feroz and Hobson, 2008)."""
    centre = np.eye(k)[0] * 3.5

    def log_likelihood(v):
        radii = [np.sqrt(np.sum((v - side * centre) ** 2)) for side in (-1, 1)]
        return np.logaddexp(*(log_normal(radius, 2, 0.1) for radius in radii))

    radial = integrate.quad(lambda r: r ** (k - 1) * np.exp(log_normal(r, 2, 0.1)), 1, 3)[0]
    log_surface = math.log(2) + k / 2 * math.log(math.pi) - special.gammaln(k / 2)
    log_z = math.log(2 * radial) + log_surface - k * math.log(12)
    return in_box(log_likelihood, -6, 6, centre + 1.9 / math.sqrt(k), log_z)


def eggbox():
    """Eighteen modes, some of them cut by the bounds."""

    def log_likelihood(v):
        return (2 + np.cos(v[0] / 2) * np.cos(v[1] / 2)) ** 5

    grid = (np.arange(1000) + 0.5) * 10 * math.pi / 1000
    log_z = special.logsumexp(log_likelihood([grid[:, None], grid])) - 2 * math.log(1000)
    return in_box(log_likelihood, 0, 10 * math.pi, [12, 12], log_z)


def funnel(k=10):
    """Neal's funnel, with the scale of the other k - 1 parameters between e⁻⁴ and e⁴."""

    def log_likelihood(v):
        return log_normal(v[0], 0, 3) + np.sum(log_normal(v[1:], 0, np.exp(v[0] / 2)))

    def inside(height):
        share = special.erf(100 * math.exp(-height / 2) / math.sqrt(2))
        return np.exp(log_normal(height, 0, 3)) * share ** (k - 1)

    log_z = math.log(integrate.quad(inside, -8, 8)[0] / 16) - (k - 1) * math.log(200)
    high = np.array([8] + [100] * (k - 1))
    return in_box(log_likelihood, -high, high, [0.1] * k, log_z)


def bananas(k=2):
    """Rosenbrock's curved valley in each pair of parameters. The box holds all but 1e-6."""

    def log_likelihood(v):
        return np.sum(log_normal(v[::2], 0, 1) + log_normal(v[1::2], v[::2] ** 2, 0.1))

    low, high = np.tile([-6, -2], k // 2), np.tile([6, 30], k // 2)
    return in_box(log_likelihood, low, high, [0.5] * k, -k / 2 * math.log(12 * 32))


def heavy_tails(k=4):
    """Cauchy's density in each parameter."""

    def log_likelihood(v):
        return -np.sum(np.log(math.pi * (1 + (v - 1) ** 2)))

    share = (math.atan(999) + math.atan(1001)) / math.pi
    return in_box(log_likelihood, -1000, 1000, [0.5] * k, k * math.log(share / 2000))


def piled(k=10):
    """The likelihood peaks outside the box, so the posterior lies in its corner."""

    def log_likelihood(v):
        return np.sum(log_normal(v, -0.3, 0.1))

    return in_box(log_likelihood, 0, 5, [0.5] * k, k * (stats.norm.logsf(3) - math.log(5)))


def _log_z_over_amplitudes(shapes, y, sigma, spread):
    """For each matrix of shapes (points, amplitudes), whose amplitudes have normal priors."""
    precision = shapes.mT @ shapes / sigma**2 + np.eye(shapes.shape[-1]) / spread**2
    pulls = (y @ shapes / sigma**2)[..., None]
    gain = (pulls.mT @ np.linalg.solve(precision, pulls))[..., 0, 0]
    log_det = np.linalg.slogdet(precision * spread**2)[1]
    return log_normal(y, 0, sigma).sum() + (gain - log_det) / 2


def peak_search(height=2.2):
    """A faint, narrow peak anywhere in a long spectrum, so that bumps of noise compete."""
    x = np.linspace(0, 100, 400)

    def peak(x, amp, mid):
        return amp * np.exp(-0.5 * ((x - mid) / 0.3) ** 2)

    y = peak(x, height, 61.3) + np.random.default_rng(1).normal(size=400)
    roles = {"bounds": {"mid": (0, 100)}, "priors": {"amp": stats.norm(0, 3)}}
    result = quietly(pf.fit, peak, x, y, 1.0, start={"amp": 1, "mid": 20}, seed=0, **roles)
    mids = (np.arange(5000) + 0.5) / 50
    each = _log_z_over_amplitudes(peak(x, 1, mids[:, None])[..., None], y, 1.0, 3)
    return Known(
        result,
        special.logsumexp(each) - math.log(5000),
        lambda v: log_normal(y, peak(x, *v), 1.0).sum(),
        lambda u: np.array([3 * special.ndtri(u[0]), 100 * u[1]]),
    )


def frequency_search(highest=100):
    """A sine in uneven samples. Its frequency has hundreds of narrow modes."""
    rng = np.random.default_rng(2)
    x = np.sort(rng.uniform(-10, 10, 40))

    def wave(x, a, b, omega):
        return a * np.cos(omega * x) + b * np.sin(omega * x)

    y = wave(x, 1, 0.7, 37.3) + rng.normal(0, 0.8, 40)
    roles = {"bounds": {"omega": (0, highest)}, "priors": {("a", "b"): stats.norm(0, 2)}}
    result = quietly(pf.fit, wave, x, y, 0.8, start={"omega": 5}, optimizer="lm", **roles)
    phases = (np.arange(200 * highest)[:, None] + 0.5) / 200 * x
    each = _log_z_over_amplitudes(np.stack([np.cos(phases), np.sin(phases)], -1), y, 0.8, 2)
    return Known(
        result,
        special.logsumexp(each) - math.log(len(each)),
        lambda v: log_normal(y, wave(x, *v), 0.8).sum(),
        lambda u: np.array([*(2 * special.ndtri(u[:2])), highest * u[2]]),
    )


def like_peaks(count=3):
    """Clear peaks with the same priors, which can be labelled in count! ways.

    They do not overlap, so the integral over one labelling is a product.
    """
    x, mids = np.linspace(0, 10 * count, 40 * count), 10 * np.arange(count) + 5.0

    def peaks(x, amp, mid):
        return sum(amp[i] * np.exp(-0.5 * ((x - mid[i]) / 0.6) ** 2) for i in range(count))

    y = peaks(x, 4 + 0.3 * np.arange(count), mids) + np.random.default_rng(3).normal(0, 0.3, len(x))
    roles = {"bounds": {"mid": (0, 10 * count)}, "priors": {"amp": stats.norm(0, 5)}}
    result = quietly(pf.fit, peaks, x, y, 0.3, start={"amp": [4] * count, "mid": mids}, **roles)
    log_z = empty = log_normal(y, 0, 0.3).sum()
    for mid in mids:
        shapes = np.exp(-0.5 * ((x - mid - np.linspace(-1, 1, 401)[:, None]) / 0.6) ** 2)
        each = _log_z_over_amplitudes(shapes[..., None], y, 0.3, 5)
        log_z += special.logsumexp(each) + math.log(0.005 / (10 * count)) - empty
    return Known(
        result,
        log_z + math.log(math.factorial(count)),
        lambda v: log_normal(y, peaks(x, v[:count], v[count:]), 0.3).sum(),
        lambda u: np.concatenate([5 * special.ndtri(u[:count]), 10 * count * u[count:]]),
    )


def eight_schools():
    """The centred hierarchy, whose effects shrink to their mean (Rubin, 1981)."""
    y, sigma = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])

    def log_likelihood(tau, mu, effects):
        return np.sum(log_normal(y, effects, sigma) + log_normal(effects, mu, tau))

    def given(tau):
        marginal = stats.multivariate_normal(cov=np.diag(sigma**2 + tau**2) + 25)
        return marginal.pdf(y) * stats.halfcauchy.pdf(tau, 0, 5)

    result = quietly(
        pf.minimize,
        lambda tau, mu, effects: -log_likelihood(tau, mu, effects),
        kind="nll",
        start={"effects": y},
        bounds={"effects": (-100, 100)},
        priors={"tau": stats.halfcauchy(0, 5), "mu": stats.norm(0, 5)},
    )
    return Known(
        result,
        math.log(integrate.quad(given, 0, 300, epsabs=0)[0] / 200**8),
        lambda v: log_likelihood(v[0], v[1], v[2:]),
        lambda u: np.r_[5 * np.tan(u[0] * math.pi / 2), 5 * special.ndtri(u[1]), 200 * u[2:] - 100],
    )
