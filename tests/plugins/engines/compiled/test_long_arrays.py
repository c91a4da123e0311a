"""Long arrays of parameters stay arrays, and have the derivatives that complex steps give."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import rosen, rosen_der, rosen_hess

import plugfit as pf
from plugfit_plugins.engines.compiled.arrays import factors
from plugfit_plugins.engines.compiled.arrays.evaluator import ArrayEvaluator
from tests.oracles import (
    assert_agrees,
    compiled,
    noise,
    solved_by_scipy,
    solved_linearly,
)

from .test_random_expressions import assert_close, assert_methods_are_right

M, N = 30, 400  # elements of the array, and rows
RNG = np.random.default_rng(0)
GROUP, OTHER, DESIGN = RNG.integers(M, size=N), RNG.integers(M, size=N), RNG.normal(size=(N, M)) / 5
X = np.linspace(0.1, 2, N)


def largest(values):
    return values[np.argmax(values.real)] if values.dtype == complex else np.max(values)


MODELS = {
    "groups": lambda x, a, b, z: z[GROUP] * np.exp(-a * x) + b,
    "two groupings": lambda x, a, b, z: np.sin(z[GROUP] * z[OTHER] + a * z[GROUP]) + b * x,
    "a matrix": lambda x, a, b, z: np.exp(a * (DESIGN @ z)) + b * x,
    "from the left": lambda x, a, b, z: np.tanh(z @ DESIGN.T + a) * b,
    "a matrix and groups": lambda x, a, b, z: (DESIGN @ z) * z[GROUP] * a + np.cos(b * x),
    "two matrices": lambda x, a, b, z: np.dot(DESIGN, z) * (DESIGN[::-1] ** 2 @ z) + a * b,
    "rows of a product": lambda x, a, b, z: (DESIGN @ z)[OTHER] ** 2 * a + b * (DESIGN @ z)[3],
    "normalised": lambda x, a, b, z: a * x * np.exp(z[GROUP]) / np.sum(np.exp(b * z[OTHER])),
    "nested sums": lambda x, a, b, z: (
        z[GROUP] * np.mean((z[OTHER] - a * np.mean(z[GROUP])) ** 2) + b
    ),
    "the largest": lambda x, a, b, z: a * z[GROUP] / largest(x * z[OTHER] + b),
    "one number": lambda x, a, b, z: np.log(np.sum((z[GROUP] - a * x) ** 2)) * b,
    "an element too": lambda x, a, b, z: (z[GROUP] - z[0]) * z[5] * a + b,
    "with fixed ones": lambda x, a, b, z: np.array([*z[:-1], 0.5])[GROUP] ** 2 * a + b * z[-1],
}


@pytest.mark.parametrize("squared", [True, False])
@pytest.mark.parametrize("name", MODELS)
def test_every_method_of_the_evaluator(name, squared):
    k, point = M + 2, np.random.default_rng(1).uniform(0.2, 1, M + 2)

    def model(x, a, b, *z):
        z = np.array(z)
        if z.dtype != object:
            return np.ravel(MODELS[name](x, a, b, z))
        joined = a.joined(z)
        if name == "with fixed ones":
            return a.joined(np.array([*z[:-1], 0.5]))[GROUP] ** 2 * a + b * z[-1]
        return MODELS[name](x, a, b, joined)

    evaluator = compiled(model, X, k, squared)
    assert type(evaluator) is ArrayEvaluator
    assert_methods_are_right(evaluator, lambda p: model(X, *p), point)


@pytest.mark.parametrize("kind", ["dense", "groups", "an empty group", "ill-conditioned"])
def test_the_normal_equations_serve_only_where_they_keep_the_digits(kind):
    groups = np.eye(200)[np.arange(N) % (199 if kind == "an empty group" else 200)]
    columns = {"dense": noise((N, 200)), "ill-conditioned": noise((N, 200)) + 1e4}.get(kind, groups)
    design = np.column_stack([columns, noise(N, 1)]) * np.geomspace(1e-30, 1e30, 201)
    triangle, lengths = factors.cholesky(design.T @ design), np.linalg.norm(design, axis=0)
    assert (triangle is None) == (kind == "ill-conditioned")
    if triangle is not None:
        scaled, expected = (m / np.where(lengths, lengths, 1) for m in (triangle, design))
        assert_close(np.triu(scaled).T @ scaled, expected.T @ expected, 1e-14)


def fitted(*arguments, **options):
    result = pf.fit(*arguments, **options)
    assert result.ok and type(result.solution.cost.parts[0].evaluator) is ArrayEvaluator
    return result


@pytest.mark.parametrize("offset", [0, 1e6])  # which leaves the normal equations no digits
def test_a_linear_model_of_hundreds_of_parameters(offset):
    design = noise((2000, 300)) + offset
    y = design @ noise(300, 1) + noise(2000, 2)
    result = fitted(lambda x, b: x @ b, design, y, 1, start={"b": np.zeros(300)})
    _, triangle = np.linalg.qr(design)
    errors = np.linalg.norm(np.linalg.inv(triangle), axis=1)
    assert_agrees(result, np.linalg.lstsq(design, y)[0], errors, within=1e-5)
    assert result.optimizers == ("auto", "linear")


def test_rosenbrocks_valley_in_hundreds_of_dimensions():
    def valley(x):
        return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    start = 1 + 0.1 * noise(300)
    result = pf.minimize(valley, start=start)
    assert result.ok and result.x == pytest.approx(1, abs=1e-8)
    cost, gradient, hessian = result.problem.expand(start)
    assert cost == pytest.approx(rosen(start))
    assert_close(gradient, rosen_der(start), 1e-13)
    assert_close(hessian, rosen_hess(start), 1e-13)
    stages = result.solution.cost.evaluator._stages
    assert sum(len(stage.rows.program.graph.nodes) for stage in stages) < 100


def decays(x, z, tau):
    return z[GROUP] * np.exp(-x / tau)


HEIGHTS = RNG.uniform(2, 4, M)
START = {"z": np.ones(M), "tau": 1.0}
YS = decays(X, HEIGHTS, 1.5) + 0.05 * noise((6, N))


def by_scipy(y, whiten=lambda r: r / 0.05):
    return solved_by_scipy(lambda p: whiten(y - decays(X, p[:-1], p[-1])), [*HEIGHTS, 1.5])


def test_groups_alone_in_a_batch_and_resampled():
    result = fitted(decays, X, YS[0], 0.05, start=START)
    assert_agrees(result, *by_scipy(YS[0]))
    fits = pf.fit_many(decays, X, YS, 0.05, start=START)
    assert fits.ok.all() and fits.engine == "compiled"
    assert fits.x[4] == pytest.approx(by_scipy(YS[4])[0], rel=1e-6)
    samples = result.resample("bootstrap", 150, seed=0)
    assert samples.errors["tau"] == pytest.approx(result.errors["tau"], rel=0.25)
    assert result.band().error == pytest.approx(
        pf.fit(decays, X, YS[0], 0.05, start=START, engine="python").band().error, rel=1e-4
    )


def test_groups_with_masks_fixed_elements_and_priors():
    mask, prior = X > 1.8, stats.norm(3, 0.02)
    options = {"mask": mask, "fixed": {"z[3]": HEIGHTS[3]}, "priors": {"z[0]": prior}}
    result = fitted(decays, X, YS[0], 0.05, start=START, **options)

    def residuals(p):
        misses = (YS[0] - decays(X, np.insert(p[:-1], 3, HEIGHTS[3]), p[-1]))[~mask] / 0.05
        return np.append(misses, (p[0] - 3) / 0.02)

    assert_agrees(result, *solved_by_scipy(residuals, [*np.delete(HEIGHTS, 3), 1.5]))


def test_a_matrix_with_correlated_errors():
    covariance = 0.01 * 0.5 ** abs(np.subtract.outer(np.arange(N), np.arange(N)))
    root = np.linalg.cholesky(covariance)
    y = DESIGN @ HEIGHTS + root @ noise(N)
    result = fitted(lambda x, z: x @ z, DESIGN, y, covariance=covariance, start={"z": np.ones(M)})
    assert_agrees(result, *solved_linearly(np.linalg.solve(root, DESIGN), np.linalg.solve(root, y)))


def test_complex_data():
    def model(x, z, rate):
        return z[GROUP] * np.exp(1j * rate * x)

    y = model(X, HEIGHTS, 2) + 0.05 * (noise(N) + 1j * noise(N, 1))
    result = fitted(model, X, y, 0.05, start={"z": np.ones(M), "rate": 1.8})
    residuals = lambda p: ((y - model(X, p[:-1], p[-1])) / 0.05).view(float)  # noqa: E731
    assert_agrees(result, *solved_by_scipy(residuals, [*HEIGHTS, 2]))


def test_an_empty_group_and_a_repeated_level_are_undetermined():
    y = HEIGHTS[GROUP] + 2 * X + 0.05 * noise(N)
    values, errors = solved_linearly(np.column_stack([np.eye(M)[GROUP], X]), y, 0.05)
    with pytest.warns(pf.FitWarning):
        empty = pf.fit(
            lambda x, z, b: z[GROUP] + b * x, X, y, 0.05, start={"z": np.ones(M + 1), "b": 1}
        )
    with pytest.warns(pf.FitWarning):
        twice = pf.fit(lambda x, a, z, b: a + z[GROUP] + b * x, X, y, 0.05, start={"z": np.ones(M)})
    assert empty.errors["z"] == pytest.approx([*errors[:M], np.inf])
    assert np.isinf(twice.errors["z"]).all() and np.isinf(twice.errors["a"])
    for result in empty, twice:
        assert (result.values["b"], result.errors["b"]) == pytest.approx((values[-1], errors[-1]))


def test_a_matrix_with_nan_in_a_row_that_is_not_used():
    design, is_used = DESIGN.copy(), np.arange(N) != 5
    y, design[5, 2] = np.where(is_used, DESIGN @ HEIGHTS + 0.1 * noise(N), 0), np.nan
    result = pf.fit(
        lambda x, z: np.where(is_used, design @ z, 0), X, y, 0.1, start={"z": np.zeros(M)}
    )
    assert_agrees(result, *solved_linearly(DESIGN[is_used], y[is_used], 0.1))
