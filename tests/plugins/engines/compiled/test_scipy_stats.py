"""The traced distributions against SciPy's."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import plugfit as pf
from plugfit_plugins.engines.compiled.operations.scipy_stats.family import FAMILIES
from plugfit_plugins.engines.compiled.operations.scipy_stats.methods import METHODS
from tests.oracles import assert_agrees, noise
from tests.plugins.engines.compiled.scipy_checks import (
    assert_derivatives,
    assert_fits,
    assert_values,
    compiled,
)

# For each family with shapes: typical ones, then others near its limits.
SHAPES = {
    "t": [(4.3,), (0.6,), (900,)],
    "gennorm": [(2.6,), (0.7,), (1,)],
    "exponnorm": [(1.4,), (0.05,), (40,)],
    "vonmises": [(2.1,), (0,), (900,)],
    "skewnorm": [(2.2,), (-3.1,), (0,), (30,)],
    "crystalball": [(1.3, 3.2), (0.2, 1.1), (4, 60)],
    "gamma": [(2.7,), (1,), (0.4,), (150,)],
    "chi2": [(5.2,), (2,), (1,)],
    "invgamma": [(3.1,), (0.3,)],
    "lognorm": [(0.7,), (0.05,)],
    "weibull_min": [(1.7,), (1,), (0.5,)],
    "invgauss": [(0.8,), (0.02,)],
    "pareto": [(2.4,), (0.2,)],
    "beta": [(2.3, 3.4), (1, 1), (0.5, 0.3), (300, 200)],
    "argus": [(1.6,), (0.01,), (12,)],
    "truncexpon": [(3.3,), (0.01,)],
    "truncnorm": [(-0.9, 2.2), (6, 14), (-40, -8), (0, np.inf), (-np.inf, 1)],
    "poisson": [(3.7,), (0,), (800,)],
    "binom": [(12, 0.35), (5, 0), (5, 1), (0, 0.5), (1000, 0.01)],
    "nbinom": [(3.6, 0.4), (0.2, 0.01), (2, 1)],
    "geom": [(0.3,), (1,), (1e-6,)],
    "bernoulli": [(0.3,), (0,), (1,)],
}
CASES = [
    (name, method)
    for name, family in FAMILIES.items()
    for method in METHODS
    if family.formula(method)
]
Z = np.array([-25, -9.1, -3.7, -1.2, -0.4, 0.03, 0.27, 0.62, 0.93, 1.6, 2.9, 5.3, 9.7, 24])
K = np.array([-2, 0, 1, 2, 2.5, 3, 5, 11, 12, 13, 40, 790])
Q = np.array([-0.1, 1e-6, 0.02, 0.3, 0.55, 0.9, 0.9999, 1.1])
LOC, SCALE = 0.5, 2.0  # with which the ends of a support are met exactly


def shapes_of(name):
    return SHAPES.get(name, [()])


def case(name, method, shapes, edges=False):
    """A model with every argument that can be fitted as a parameter, its x, and those values."""
    distribution = getattr(stats, name)
    if name == "binom":
        return lambda k, p: getattr(distribution, method)(k, shapes[0], p), K, shapes[1:]
    if FAMILIES[name].is_discrete:
        return lambda k, *p: getattr(distribution, method)(k, *p), K, shapes
    if method in ("ppf", "isf"):
        x = np.r_[Q, 0, 1] if edges and name != "cauchy" else Q  # tan(π) is not 0
    else:
        x = LOC + SCALE * (np.r_[Z, 0, 1] if edges else Z)
    if name == "skewnorm" and method not in ("pdf", "logpdf"):  # SciPy's far tail is rough
        x = x[getattr(distribution, method.removeprefix("log"))(x, *shapes, LOC, SCALE) > 1e-6]
    if (name, method) == ("moyal", "logpdf"):  # SciPy takes the logarithm after the underflow
        x = x[distribution.pdf(x, LOC, SCALE) > 0]
    return lambda x, *p: getattr(distribution, method)(x, *p), x, (*shapes, LOC, SCALE)


@pytest.mark.parametrize(("name", "method"), CASES)
def test_values_in_the_tails_and_at_the_edges(name, method):
    for shapes in shapes_of(name):
        model, x, point = case(name, method, shapes, edges=True)
        assert_values(model, x, point, rtol=1e-9, atol=1e-14 if "log" in method else 1e-300)


@pytest.mark.parametrize(("name", "method"), CASES)
def test_two_derivatives(name, method):
    assert_derivatives(*case(name, method, shapes_of(name)[0]), 1e-3 if "log" in method else 1e-280)


@pytest.mark.parametrize("name", FAMILIES)
def test_invalid_parameters_give_nan_where_scipy_does(name):
    method = "pmf" if FAMILIES[name].is_discrete else "pdf"
    model, x, point = case(name, method, shapes_of(name)[0])
    for place in range(len(point)):
        for value in -1.5, 0, 1.5:
            assert_values(model, x, [*point[:place], value, *point[place + 1 :]], 1e-9, 1e-300)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_fit(name):
    distribution, shapes = getattr(stats, name), shapes_of(name)[0]
    if name == "binom":
        assert_fits(lambda k, n, p: n * distribution.pmf(k, 12, p), np.arange(14), (3, 0.35))
    elif FAMILIES[name].is_discrete:
        assert_fits(lambda k, *p: distribution(*p).pmf(k), np.arange(14), shapes)
    else:
        x = distribution.ppf(np.linspace(0.05, 0.95, 30), *shapes, scale=SCALE)
        assert_fits(lambda x, s: x * distribution(*shapes, scale=s).pdf(x), x, [SCALE])


STANDARD, COUNTS = stats.gamma(2.5, scale=0.7), stats.poisson(3)


@pytest.mark.parametrize(
    "model",
    [
        lambda x, a, b: stats.gamma.cdf(x, a=a, scale=b),
        lambda x, a, b: stats.gamma.sf(scale=b, a=a, x=x),
        lambda x, a, b: stats.gamma(a, 0, b).logpdf(x),
        lambda x, a, b: stats.gamma.freeze(a=a).pdf(x=x / b),
        lambda x, a, b: a * STANDARD.pdf(x * b) + STANDARD.cdf(a),
        lambda x, a, b: stats.norm.pdf(x[:, None], [a, b], [1, b]).sum(axis=1),
        lambda x, a, b: stats.norm.cdf(np.r_[-np.inf, 1, 2, np.inf], a, b),
        lambda x, a, b: stats.norm.ppf(stats.expon.cdf(x + 1, scale=a), scale=b),
        lambda x, a, b: stats.poisson.logpmf(k=np.arange(5) + 2, mu=a + b * x, loc=2),
        lambda x, a, b: stats.poisson(a).sf(x) + b * COUNTS.pmf(x),
        lambda x, a, b: stats.truncnorm.logpdf(x + 1, -a / b, (np.inf - a) / b, a, b),
        lambda x, a, b: stats.weibull_min.pdf(x, a, scale=b) + stats.gamma.pdf(x, a, scale=b),
        lambda x, a, b: stats.weibull_min.cdf(x, a, scale=b) + stats.lognorm.pdf(x, a, scale=b),
        lambda x, a, b: stats.gennorm.cdf(x, 3 * b, a - 2.25),
    ],
)
def test_ways_of_calling(model):
    x, point = np.arange(5.0), (2.25, 1.3)
    assert_values(model, x, point)
    assert_derivatives(model, x, point)


PLANE = noise((3, 4, 2))
BANDED = 0.6 ** abs(np.subtract.outer(np.arange(40), np.arange(40)))
FIXED = stats.multivariate_normal([0.2, 0.1], BANDED[:2, :2])
normal = stats.multivariate_normal


@pytest.mark.parametrize(
    "model",
    [
        lambda x, a, b: normal.pdf(PLANE, [a, b], BANDED[:2, :2]),
        lambda x, a, b: normal.logpdf(PLANE, cov=[[a, 0.3 * b], [0.3 * b, b]]),
        lambda x, a, b: normal([a, 0], [b, a]).pdf(PLANE[0]),
        lambda x, a, b: normal(mean=[a, 0], cov=b).logpdf(PLANE[0, 0]),
        lambda x, a, b: normal.pdf(x, a, b),
        lambda x, a, b: FIXED.pdf(PLANE / a) + FIXED.logpdf([a, b]),
        lambda x, a, b: normal.logpdf(noise(40), a * np.exp(-x / b), BANDED),
    ],
)
def test_the_multivariate_normal(model):
    x, point = np.linspace(0, 4, 40), (0.9, 1.3)
    assert_values(model, x, point)
    assert_derivatives(model, x, point)


@pytest.mark.parametrize("shape", [0.01, 0.8, 7, 3e4])
def test_a_tail_has_its_derivative_by_a_shape_of_any_size(shape):
    """∂P/∂a is the integral of the density times ln t - ψ(a)."""
    distribution = stats.gamma(shape)
    x = distribution.isf([0.7, 0.2, 1e-3, 1e-30])

    def score(t):
        return np.log(t) - special.psi(shape)

    def slope(probability):
        """Of the upper tail, by integrating over the probability."""
        area = integrate.quad(
            lambda u: score(distribution.isf(u * probability)), 0, 1, epsrel=1e-10
        )
        return probability * area[0]

    evaluator = compiled(lambda x, a: stats.gamma.sf(x, a), x, 1)
    found = evaluator.jacobians(np.array([[shape]], float))[0, 0]
    np.testing.assert_allclose(found, [*map(slope, distribution.sf(x))], rtol=1e-8)


@pytest.mark.parametrize("a", [0.3, 2.2, 30])
def test_the_short_tail_of_a_skew_normal_is_the_integral_of_its_density(a):
    def area(z):
        def relative(t):
            return np.exp(stats.skewnorm.logpdf(z - t, a) - stats.skewnorm.logpdf(z, a))

        reach = 40 / (abs(z) * (1 + a * a))  # where the density has fallen by exp(-40) or more
        return (
            stats.skewnorm.pdf(z, a) * integrate.quad(relative, 0, reach, epsabs=0, epsrel=1e-12)[0]
        )

    x = -np.array([1, 3.4, 3.6, 6, 10]) / a
    found = compiled(lambda x, a: stats.skewnorm.cdf(x, a), x, 1).jacobians(np.array([[a]], float))
    np.testing.assert_allclose(found[0, -1], [*map(area, x)], rtol=1e-10)


def test_a_likelihood_gives_the_closed_estimates():
    sample = np.random.default_rng(0).lognormal(1, 0.5, 400)
    result = pf.minimize(
        lambda s, scale: -stats.lognorm.logpdf(sample, s, scale=scale).sum(),
        kind="nll",
        start={"s": 1, "scale": 2},
        engine="compiled",
    )
    s, scale = np.log(sample).std(), np.exp(np.log(sample).mean())
    assert_agrees(result, [s, scale], [s / np.sqrt(800), scale * s / np.sqrt(400)], 0.01)


class Impostor(stats.rv_continuous):
    def _pdf(self, x):
        return 0.5 * np.exp(-abs(x))


IMPOSTOR = Impostor(name="norm")


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda x, a: stats.rice.pdf(x, a), "rice.pdf"),
        (lambda x, a: stats.vonmises(a).cdf(x), "vonmises.cdf"),
        (lambda x, a: stats.expon(scale=a).mean() * x, "expon.mean"),
    ],
)
def test_what_is_not_covered_is_named(model, cause):
    x = np.linspace(0.1, 3, 20)
    result = pf.fit(model, x, model(x, 1.2) + 0.01 * noise(20), start=[1])
    assert result.engine_cause.startswith(f"it calls scipy.stats.{cause}")


def test_a_users_distribution_is_not_taken_for_one_of_its_name():
    x = np.linspace(0.1, 3, 20)
    y = 0.5 * np.exp(-x / 1.2) / 1.2 + 1e-4 * noise(20)
    result = pf.fit(lambda x, s: IMPOSTOR.pdf(x, scale=s), x, y, start=[1])
    assert result.x == pytest.approx([1.2], rel=1e-2)
