"""The gradient of a total, through sums, transforms and long arrays, against differences."""

import numpy as np
import pytest
from scipy import linalg, sparse, special, stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess3

import plugfit as pf
from plugfit_plugins.engines.compiled.transforms.linalg import _CholeskyAdjoint

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")

RNG, N = np.random.default_rng(0), 30
GROUP, TABLE, Y = RNG.integers(N, size=70), RNG.normal(size=(70, N)), RNG.normal(size=70)
GAPS = np.subtract.outer(*[np.linspace(0, 9, N)] * 2)
SPARSE = sparse.random_array((40, N), density=0.1, rng=1).tocsr()
LOWER = np.tril(RNG.normal(size=(N, N)), -1) / 5 + 2 * np.eye(N)


def kernel(a, b):
    return a**2 * np.exp(-np.abs(GAPS) * b) + np.eye(N)


def skew(a, b):
    return kernel(a, b) + b * np.sin(GAPS + 1) / 4


def marginal(a, b, z):
    factor = linalg.cho_factor(kernel(a, b))
    return z @ linalg.cho_solve(factor, z) / 2 + np.sum(np.log(np.diag(factor[0])))


def stacked(a, b, z):
    pair = np.stack([kernel(a, b), skew(b, a)])
    return np.linalg.slogdet(pair)[1] * np.array([1, 2]) + np.sum((pair @ z) ** 2, axis=1) / 50


MODELS = {
    "groups": lambda a, b, z: (Y - a * z[GROUP]) ** 2 / b + np.log(b),
    "table": lambda a, b, z: np.logaddexp(0, a + TABLE @ z) * b,
    "element and array": lambda a, b, z: (z[1:] - a * z[:-1] - b * z[3]) ** 2,
    "normalised": lambda a, b, z: special.logsumexp(a * z[GROUP]) - b * z[GROUP] / np.max(z),
    "random walk": lambda a, b, z: (np.cumsum(a * z) - b) ** 2,
    "sums along an axis": lambda a, b, z: np.cos(np.cumsum(a * z.reshape(3, 5, 2), 1)).sum(2) * b,
    "long sums": lambda a, b, z: np.sum(np.sin(a * GAPS * z), axis=1) ** 2 * b,
    "sparse": lambda a, b, z: np.sin(SPARSE @ (a * z)) + b,
    "dense of a transform": lambda a, b, z: np.sin(TABLE @ np.cumsum(a * z)) * b,
    "whitened": lambda a, b, z: (
        linalg.solve_triangular(LOWER, np.cumsum(z) - a, lower=True) ** 2 * b
    ),
    "latent process": lambda a, b, z: np.cosh(np.linalg.cholesky(kernel(a, b)) @ z),
    "marginal process": marginal,
    "unused rows": lambda a, b, z: np.where(
        Y[:N] > 0, (kernel(a, b) * np.sqrt(Y[:N, None])) @ np.cumsum(z), 0
    ),
    "solve": lambda a, b, z: np.linalg.solve(skew(a, b), z) ** 2,
    "inverse": lambda a, b, z: (z @ np.linalg.inv(skew(a, b))) ** 2,
    "matrices": lambda a, b, z: np.sum((skew(a, b)[:5] @ kernel(b, a)) ** 2) / 99 + z**2,
    "stack": stacked,
    "several columns": lambda a, b, z: (
        linalg.solve_triangular(skew(a, b), np.outer(z, [1, 2, 3]), trans="T").ravel() ** 2
    ),
    "no rule": lambda a, b, z: np.convolve(np.exp(-a * Y**2), [b, 1, b], "same")[:N] * z,
}


def problem_of(function, start, **options):
    result = pf.minimize(function, kind="nll", start=start, max_evaluations=1, **options)
    assert result.engine == "compiled", result.engine_cause
    assert result.problem.lend("gradients")
    return result


@np.errstate(invalid="ignore")
def assert_gradient_holds(result, cost):
    x = result.x * np.linspace(0.9, 1.1, len(result.x))
    found, gradient = result.problem.cost_and_gradient(x)
    assert found == pytest.approx(cost(x), rel=1e-10)
    expected = approx_fprime(x, cost, centered=True)
    np.testing.assert_allclose(gradient, expected, atol=1e-6 * np.abs(expected).max())


@pytest.mark.parametrize("name", MODELS)
def test_the_gradient_is_that_of_the_function(name):
    function = MODELS[name]
    result = problem_of(function, {"a": 0.8, "b": 1.3, "z": np.sin(np.arange(N) + 1)})
    assert_gradient_holds(result, lambda x: 2 * np.sum(function(x[0], x[1], x[2:])))


def test_the_formula_for_a_cholesky_factor_too_large_for_a_loop():
    matrix, weights = kernel(1, 1)[:6, :6], TABLE[:6, :6]
    rule = _CholeskyAdjoint(((6, 6), (6, 6)), (6, 6))
    found = rule.compute(weights[None], np.linalg.cholesky(matrix)[None])

    def weighted(entries):
        return np.sum(weights * np.linalg.cholesky(entries.reshape(6, 6)))

    expected = approx_fprime(matrix.ravel(), weighted, centered=True)
    np.testing.assert_allclose(found.ravel(), expected, atol=1e-8)


def test_a_gaussian_process_has_the_errors_of_its_hessian():
    x = np.random.default_rng(1).normal(size=(70, 5))
    y, squares = np.sin(x).sum(axis=1) + Y / 10, (x[:, None] - x) ** 2

    def nll(p):
        covariance = p[0] ** 2 * np.exp(-squares @ p[2:] ** 2) + p[1] ** 2 * np.eye(70)
        factor = np.linalg.cholesky(covariance)
        whitened = linalg.solve_triangular(factor, y, lower=True)
        return whitened @ whitened / 2 + np.sum(np.log(np.diag(factor)))

    result = pf.minimize(nll, kind="nll", start=[2, 0.1, *[0.3] * 5])
    assert result.ok and result.engine == "compiled"
    errors = np.sqrt(np.linalg.inv(approx_hess3(result.x, nll)).diagonal())
    assert result.errors["x"] == pytest.approx(errors, rel=1e-3)
    assert np.abs(approx_fprime(result.x, nll, centered=True) * errors).max() < 0.02


@pytest.mark.parametrize("groups", [5, 70])
def test_a_likelihood_that_sums_its_own_terms(groups):
    own = np.arange(70) % groups

    def nll(a, z):
        return np.sum((Y - a * z[own]) ** 2 + z[own] ** 2) + a**2

    result = problem_of(nll, {"a": 0.8, "z": np.cos(np.arange(groups))})
    assert_gradient_holds(result, lambda x: 2 * nll(x[0], x[1:]))


def test_with_fixed_elements_and_priors():
    start = {"a": 0.8, "b": 1.3, "z": np.sin(np.arange(N) + 1)}
    priors = {"a": stats.cauchy(), "b": stats.norm(1, 2)}
    result = problem_of(MODELS["groups"], start, fixed={"z[0]": 0.4}, priors=priors)

    def cost(x):
        data = 2 * np.sum(MODELS["groups"](x[0], x[1], np.r_[0.4, x[2:]]))
        return data + 2 * np.log(1 + x[0] ** 2) + ((x[1] - 1) / 2) ** 2

    assert_gradient_holds(result, cost)


@pytest.mark.parametrize("scatter", ["pooled", "separate"])
def test_data_sets_without_sigma_enter_by_their_logarithms(scatter):
    x = np.linspace(0, 1, 35)
    sets = {"one": pf.Data(x, x + Y[:35]), "two": pf.Data(x, 2 * x + 3 * Y[35:])}
    result = pf.fit_joint("a + b*x", sets, shared=["a"], scatter=scatter)
    assert result.problem.lend("gradients")

    def cost(vector):
        values = dict(zip(result.names, vector, strict=True))
        squares = [np.sum((values["a"] + values[f"{n}_b"] * x - sets[n].y) ** 2) for n in sets]
        if scatter == "pooled":
            return 70 * np.log(sum(squares) / 70)
        return 35 * np.log(np.array(squares) / 35).sum()

    assert_gradient_holds(result, cost)
