"""Random expressions against NumPy, and their derivatives against complex steps."""

import numpy as np
import pytest
from scipy import special

from tests.oracles import compiled, differenced

# Each is analytic where it is used, so that a complex step gives its exact derivative.
OPERATIONS = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b,
    lambda a, b: a / (1.5 + b * b),
    lambda a, b: (1.1 + np.sin(a)) ** np.cos(b),
    lambda a, b: np.where(np.real(a) > 0.123, b, 0.5 * a),
    lambda a, b: a * np.mean(b),
    lambda a, b: np.polyval([0.3, 0.5, -1], np.tanh(a) + b),
    lambda a, b: -(a**2),
    lambda a, b: np.cos(a) ** 3,
    lambda a, b: (2 + a * a) ** -1.5,
    lambda a, b: np.exp(-a * a),
    lambda a, b: np.log(1 + a * a),
    lambda a, b: np.sqrt(0.3 + a * a),
    lambda a, b: np.arctan(a),
    lambda a, b: special.erf(a),
]
K = 3


def random_model(rng):
    steps = [
        (OPERATIONS[rng.integers(len(OPERATIONS))], *rng.integers(K + 2 + made, size=2))
        for made in range(rng.integers(3, 14))
    ]
    constant = rng.normal()

    def model(x, *parameters):
        made = [x, constant, *parameters]
        for operation, a, b in steps:
            made.append(operation(made[a], made[b]))
        return sum(made[-4:]) + x * parameters[0]

    return model


def complex_step(function, point):
    return np.array([function(point + move).imag for move in 1e-30j * np.eye(len(point))]) * 1e30


def assert_close(found, expected, share):
    np.testing.assert_allclose(found, expected, atol=share * (1 + np.abs(expected).max()), rtol=0)


@pytest.mark.parametrize("seed", range(80))
def test_every_method_of_the_evaluator(seed):
    rng = np.random.default_rng(seed)
    # Sizes on both sides of a set of lanes, of a block, and of the switch to chunks.
    size = 50_001 if seed % 40 < 2 else rng.choice([2, 7, 8, 9, 100, 256, 257, 700])
    model, x, point = random_model(rng), rng.uniform(-2, 2, size), rng.uniform(-1, 1, K)
    evaluator = compiled(model, x, K, squared=bool(seed % 2))
    assert_methods_are_right(evaluator, lambda p: model(x, *p), point)


def assert_methods_are_right(evaluator, terms, point):
    k, squared, points = len(point), evaluator.squared, np.array([point + 0.1, point])

    def cost(p):
        return np.sum(terms(p) ** (1 + squared))

    rows = np.vstack([complex_step(terms, point), terms(point)])
    gradient = complex_step(cost, point)
    hessian = differenced(lambda p: complex_step(cost, p), point, 1e-7)
    assert_close(evaluator.terms(points)[1], rows[-1], 1e-13)
    assert_close(evaluator.jacobians(points)[1], rows, 1e-12)
    assert_close(evaluator.costs(points)[1], cost(point), 1e-12)
    assert_close(evaluator.gradients(points)[1], [*gradient, cost(point)], 1e-11)
    expansion = evaluator.expansions(points)[1]
    half = expansion[:k, :k].T @ expansion[:k] + expansion[k + 1 :]
    assert_close(expansion[k, k], cost(point), 1e-12)
    assert_close(2 * half[:, k], gradient, 1e-11)
    assert_close(2 * half[:, :k], hessian, 1e-6)
    if squared:
        factor = evaluator.factors(points)[1]
        assert_close(factor[:k, :k].T @ factor[:k], rows[:k] @ rows.T, 1e-11)


@pytest.mark.parametrize(
    ("model", "linear", "smooth"),
    [
        (lambda x, a, b, c: a + b * x + c * np.sin(x), (0, 1, 2), True),
        (lambda x, a, b, c: a * np.exp(-b * x) + c, (0, 2), True),
        (lambda x, a, b, c: a * b * x + c, (0, 2), True),
        (lambda x, a, b, c: a * abs(x) + b + c * (x > 1), (0, 1, 2), True),
        (lambda x, a, b, c: abs(a) * x + b * (x > c), (1,), False),
    ],
)
def test_the_graph_shows_what_is_linear_and_smooth(model, linear, smooth):
    evaluator = compiled(model, [1, 2, 3], 3)
    assert (evaluator.linear, evaluator.smooth) == (linear, smooth)
