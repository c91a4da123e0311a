"""Random expressions against NumPy, and their derivatives against complex steps."""

import numpy as np
import pytest
from scipy import integrate, signal, special

from plugfit_plugins.engines.compiled.codegen import layout
from tests.oracles import compiled, differenced, traced_model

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


def branching(a, b):
    if np.real(np.mean(b)) > 0.1:
        return a * np.mean(b)
    return np.sin(a)


def solved(a, b):
    matrix = np.array([[2 + np.cos(a[0]), np.tanh(b[1])], [np.sin(a[-1]), 4.0]])
    return a * np.linalg.solve(matrix, np.array([b[0], 1.0]))[0]


# These take whole rows, and mix them.
MIXING = [
    lambda a, b: np.convolve(a, np.cos(b))[: len(a)] / len(a),
    lambda a, b: signal.convolve(a, [0.2, 0.5, -0.1, 0.4], "same"),
    lambda a, b: np.cumsum(a * np.sin(b)) / len(a),
    lambda a, b: np.roll(np.cumsum(a)[::-1], 3) / len(a),
    lambda a, b: np.pad(a, (2, 0), "reflect")[: len(a)],
    lambda a, b: np.gradient(a),
    lambda a, b: np.cos(np.outer(np.arange(len(a)), np.arange(len(a)))) @ a / len(a),
    lambda a, b: signal.lfilter([1, b[0]], [1, 0.5 * np.tanh(b[-1])], a),
    lambda a, b: b * integrate.simpson(a) / len(a),
    lambda a, b: np.array([t * b[0] if np.real(t) > 0.123 else np.cos(t) for t in a]),
    branching,
    solved,
]


def random_model(rng, operations=OPERATIONS):
    steps = [
        (operations[rng.integers(len(operations))], *rng.integers(K + 2 + made, size=2))
        for made in range(rng.integers(3, 14))
    ]
    constant = rng.normal()

    def model(x, *parameters):
        made = [x, constant, *parameters]
        for operation, a, b in steps:
            rows = 0 * x if operation in MIXING else 0
            made.append(operation(made[a] + rows, made[b] + rows))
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


@pytest.mark.parametrize("seed", range(80))
@pytest.mark.thorough
def test_the_same_with_operations_that_mix_rows(seed):
    rng = np.random.default_rng(1000 + seed)
    size = rng.choice([17, 48, 49, 256, 300])
    model = random_model(rng, OPERATIONS + MIXING)
    x, point = rng.uniform(-2, 2, size), rng.uniform(-1, 1, K)
    evaluator = traced_model(model, x, point, squared=bool(seed % 2))
    assert_methods_are_right(evaluator, lambda p: model(x, *p), point)
    # Machine code gives the interpreter's numbers.
    interpreted = evaluator.expansions(point[None])
    if seed % 8 < 2:
        evaluator.program.runnable("expansions").ready_for(10**9)
        assert evaluator.program.runnable("expansions").code[0, layout.MACHINE_CODE]
        np.testing.assert_array_equal(evaluator.expansions(point[None]), interpreted)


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
