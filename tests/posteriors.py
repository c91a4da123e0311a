"""Fits whose posteriors are known exactly, and the one check that every sampler must pass."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import integrate, special, stats

import plugfit as pf
from plugfit_plugins.conformance import samplers

_TAUS = np.geomspace(1e-5, 1e3, 3000)


class Case(NamedTuple):
    """`uniforms` maps draws by name to quantities that are uniform if the draws are right."""

    result: pf.Result
    uniforms: object


def departure(samples, case):
    """The largest error in the share of draws below a known quantile, in standard errors."""
    return samplers.departure(case.uniforms(samples.draws))


def quietly(function, *args, **options):
    """A fit at a bound is flagged, rightly. Its chains are judged on their own."""
    with warnings.catch_warnings(action="ignore", category=pf.FitWarning):
        return function(*args, **options)


def _nll(function, start, **options):
    return quietly(pf.minimize, function, kind="nll", start=start, **options)


def unknown_sigma(n=6, **options):
    """Under Jeffreys' prior a sample's mean has Student's t with n − 1 degrees of freedom."""
    y = np.random.default_rng(3).normal(10, 2, n)
    result = pf.fit(lambda x, mean: mean + 0 * x, np.arange(n), y, **options)
    exact = stats.t(n - 1, y.mean(), stats.sem(y))
    return Case(result, lambda d: [exact.cdf(d["mean"])])


def fitted_sigma(n=8, **options):
    """Under a flat prior on σ it has n − 2, and so has the χ² of V/σ²."""
    y = np.random.default_rng(4).normal(10, 2, n)
    spread = n * y.var()
    result = _nll(
        lambda mean, sigma: np.log(sigma) + 0.5 * ((y - mean) / sigma) ** 2,
        {"mean": 9, "sigma": 1},
        bounds={"sigma": (0, None)},
        **options,
    )
    exact = stats.t(n - 2, y.mean(), np.sqrt(spread / n / (n - 2)))
    return Case(
        result, lambda d: [exact.cdf(d["mean"]), stats.chi2.cdf(spread / d["sigma"] ** 2, n - 2)]
    )


def correlated(k=20, **options):
    """Neighbours correlate at 0.95, and the widths span twelve decades."""
    widths, index = np.logspace(-6, 6, k), np.arange(k)
    whitening = np.linalg.inv(np.linalg.cholesky(0.95 ** np.abs(index - index[:, None]))) / widths
    result = pf.minimize(
        lambda v: whitening @ (v - 3 * widths), kind="residuals", start=widths, **options
    )

    def uniforms(draws):
        white = (draws["x"] - 3 * widths) @ whitening.T
        return [*special.ndtr(white.T[::4]), stats.chi2.cdf((white**2).sum(axis=1), k)]

    return Case(result, uniforms)


def banana(**options):
    def nll(a, b):
        return 0.5 * a**2 + 0.5 * ((b - a**2) / 0.3) ** 2

    return Case(
        _nll(nll, {"a": 0.5, "b": 0.5}, **options),
        lambda d: special.ndtr([d["a"], (d["b"] - d["a"] ** 2) / 0.3]),
    )


def funnel(k=3, width=3.0, **options):
    """Neal's: v is normal, and each z has the variance exp(v)."""

    def nll(v, z):
        return 0.5 * (v / width) ** 2 + 0.5 * np.sum(z**2) * np.exp(-v) + 0.5 * (k - 1) * v

    return Case(
        _nll(nll, {"v": 0.0, "z": np.full(k - 1, 0.1)}, **options),
        lambda d: special.ndtr([d["v"] / width, d["z"][:, 0] * np.exp(-d["v"] / 2)]),
    )


def hierarchy(**options):
    """Eight groups about a common mean, with an unknown scatter: a funnel with its neck on a bound.

    The groups and the mean integrate out, which leaves a quadrature for the scatter.
    """
    y, errors = np.random.default_rng(6).normal(5, 11, 8), np.linspace(9, 16, 8)

    def nll(groups, mean, scatter):
        measured = 0.5 * np.sum(((y - groups) / errors) ** 2)
        return measured + 0.5 * np.sum(((groups - mean) / scatter) ** 2) + 8 * np.log(scatter)

    grid = np.geomspace(0.01, 100, 4000)
    weights = 1 / (errors**2 + grid[:, None] ** 2)
    misses = y - (weights @ y / weights.sum(axis=1))[:, None]
    density = np.sqrt(weights.prod(axis=1) / weights.sum(axis=1))
    below = np.cumsum(grid * density * np.exp(-0.5 * (weights * misses**2).sum(axis=1)))
    start, bounds = {"groups": y, "mean": 5, "scatter": 5}, {"scatter": (0.01, 100)}
    return Case(
        _nll(nll, start, bounds=bounds, **options),
        lambda d: [np.interp(d["scatter"], grid, below / below[-1])],
    )


def on_bounds(**options):
    """One mode where the density is steep, one where it is level, and a follower of the first."""

    def nll(rate, level, follower):
        return 1e3 * rate + 0.5 * (level - 2) ** 2 + 0.5 * ((follower - 1e3 * rate) / 0.05) ** 2

    start, bounds = (
        {"rate": 1e-3, "level": 1.5, "follower": 1},
        {"rate": (0, None), "level": (1, 2)},
    )
    return Case(
        _nll(nll, start, bounds=bounds, **options),
        lambda d: [
            stats.expon.cdf(1e3 * d["rate"]),
            stats.truncnorm.cdf(d["level"] - 2, -1, 0),
            special.ndtr((d["follower"] - 1e3 * d["rate"]) / 0.05),
        ],
    )


def shared_total(**options):
    """Two amplitudes, neither negative, of which only the sum is measured."""
    result = _nll(
        lambda a, b: 0.5 * ((a + b - 1) / 1e-3) ** 2,
        {"a": 0.3, "b": 0.3},
        bounds={"a": (0, None), "b": (0, None)},
        **options,
    )
    return Case(result, lambda d: [d["a"] / (d["a"] + d["b"])])


def with_prior(**options):
    """A gamma prior is conjugate to Poisson counts."""
    counts = np.array([0, 2, 1, 0, 1])
    result = pf.fit(
        lambda x, rate: rate + 0 * x,
        np.arange(5),
        counts,
        objective="poisson",
        priors={"rate": stats.gamma(2, scale=0.5)},
        **options,
    )
    return Case(result, lambda d: [stats.gamma.cdf(d["rate"], 2 + 4, scale=1 / (2 + 5))])


def dated_line(**options):
    """x is in Unix time and y is tiny, so the intercept and slope correlate almost perfectly."""
    x = 1.7e9 + np.arange(30.0)
    y = 1e-19 * (0.1 * (x - x[0]) + np.random.default_rng(5).normal(size=30))
    result = pf.fit(lambda x, a, b: a + b * x, x, y, 1e-19, **options)
    offsets = x - x.mean()
    slope = stats.norm(offsets @ y / (offsets @ offsets), 1e-19 / np.sqrt(offsets @ offsets))
    middle = stats.norm(y.mean(), 1e-19 / np.sqrt(30))
    return Case(result, lambda d: [slope.cdf(d["b"]), middle.cdf(d["a"] + d["b"] * x.mean())])


def two_modes(k=2, gap=20.0, **options):
    """The fit finds a narrow mode that holds a quarter of the probability."""

    def nll(v):
        narrow = np.log(0.25 / 0.5**k) - 0.5 * np.sum((v / 0.5) ** 2)
        return -np.logaddexp(narrow, np.log(0.75) - 0.5 * np.sum((v - gap) ** 2))

    def uniforms(draws):
        return 0.25 * special.ndtr(draws["x"].T / 0.5) + 0.75 * special.ndtr(draws["x"].T - gap)

    return Case(_nll(nll, np.full(k, 0.2), **options), uniforms)


def _uniform_by_quadrature(name, grid, log_densities):
    """From one parameter's marginal density on a grid."""
    below = integrate.cumulative_trapezoid(
        np.exp(log_densities - log_densities.max()), grid, initial=0
    )
    return lambda draws: [np.interp(draws[name], grid, below / below[-1])]


def plateau(sigma=0.9, longest=1e6, **options):
    """As a decay's tau grows it becomes a straight line, and amp and base can grow with it.

    Those two are linear, so they integrate out exactly. With the defaults, χ² is some 35 higher on
    the plateau than at the fit, and yet the plateau has nearly all the probability.
    """
    t = np.linspace(0, 10, 60)
    y = 5 * np.exp(-t / 2) + sigma * np.random.default_rng(1).normal(size=60)
    start, bounds = {"amp": 4, "tau": 1, "base": 0.1}, {"tau": (0.01, longest)}
    result = quietly(
        pf.fit, "amp*exp(-x/tau) + base", t, y, sigma, start=start, bounds=bounds, **options
    )
    grid = np.geomspace(0.01, longest or 1e12, 20_000)
    shapes = np.expm1(-t / grid[:, None])
    shapes -= shapes.mean(axis=1, keepdims=True)
    norms = (shapes**2).sum(axis=1)
    logs = 0.5 * (shapes @ y) ** 2 / norms / sigma**2 - 0.5 * np.log(norms)
    return Case(result, _uniform_by_quadrature("tau", grid, logs))


def centred(y, errors):
    """The hierarchy of "eight schools" as arguments of `minimize`, and its `Case.uniforms`.

    The density is infinite where tau is 0. The effects and their mean integrate out exactly.
    """
    y, errors = np.array(y, float), np.array(errors, float)

    def nll(theta, mu, tau):
        return 0.5 * ((y - theta) / errors) ** 2 + 0.5 * ((theta - mu) / tau) ** 2 + np.log(tau)

    priors = {"mu": stats.norm(0, 5), "tau": stats.halfcauchy(0, 5)}
    start = {"theta": np.zeros(len(y)), "mu": 0.0, "tau": 1.0}
    uniforms = _uniform_by_quadrature("tau", _TAUS, _given_tau(y, errors)[0])
    return nll, {"kind": "nll", "start": start, "priors": priors}, uniforms


def _given_tau(y, errors):
    """On the grid of tau: its log density, and mu's mean and variance."""
    weights = 1 / (errors**2 + _TAUS[:, None] ** 2)
    precisions = weights.sum(axis=1) + 1 / 25
    chi2s = weights @ y**2 - (weights @ y) ** 2 / precisions
    logs = 0.5 * (np.log(weights).sum(axis=1) - np.log(precisions) - chi2s)
    return logs + stats.halfcauchy.logpdf(_TAUS, 0, 5), weights @ y / precisions, 1 / precisions


def moments(y, errors):
    """The exact mean and standard deviation of each parameter of `centred`."""
    y, errors = np.array(y, float), np.array(errors, float)
    logs, means, variances = _given_tau(y, errors)
    masses = special.softmax(logs + np.log(_TAUS))
    pulls = errors**2 / (errors**2 + _TAUS[:, None] ** 2)  # of each effect, towards mu
    given = {
        "tau": (_TAUS, 0),
        "mu": (means, variances),
        "theta": (
            y + pulls * (means[:, None] - y),
            (1 - pulls) * errors**2 + pulls**2 * variances[:, None],
        ),
    }
    return {
        name: (masses @ mean, np.sqrt(masses @ (variance + mean**2) - (masses @ mean) ** 2))
        for name, (mean, variance) in given.items()
    }


def schools(count=8, **options):
    """Simulated, with effects that scatter much less than their errors."""
    errors = np.linspace(9, 16, count)
    nll, keywords, uniforms = centred(np.random.default_rng(2).normal(5, errors + 0.3), errors)
    return Case(quietly(pf.minimize, nll, max_evaluations=60, **keywords | options), uniforms)


def two_funnels(**options):
    """Independent ones, so that neither scale can follow the other."""

    def nll(v, z, w, u):
        squares = (
            (v / 3) ** 2 + (w / 2) ** 2 + np.sum(z**2) * np.exp(-v) + np.sum(u**2) * np.exp(-w)
        )
        return 0.5 * (squares + 4 * v + 5 * w)

    start = {"v": 0.0, "z": np.ones(4), "w": 0.0, "u": np.ones(5)}
    return Case(
        _nll(nll, start, **options),
        lambda d: special.ndtr([d["v"] / 3, d["w"] / 2, d["u"][:, 0] * np.exp(-d["w"] / 2)]),
    )


def shelf(**options):
    """An exactly Gaussian mode, 12 above a floor that holds three quarters of the probability."""
    floor, edge = np.exp(-12), 1.5 * np.sqrt(2 * np.pi) * np.exp(12)

    def nll(a, b):
        return -np.log(np.exp(-0.5 * a**2) + floor) + 0.5 * (b - a) ** 2

    return Case(
        _nll(nll, {"a": 0.3, "b": 0}, bounds={"a": (-edge, edge)}, **options),
        lambda d: [
            0.25 * special.ndtr(d["a"]) + 0.75 * (d["a"] + edge) / (2 * edge),
            special.ndtr(d["b"] - d["a"]),
        ],
    )
