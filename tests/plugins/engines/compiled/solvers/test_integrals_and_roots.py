"""Integrals, roots and matrix functions against their closed forms."""

import math

import numpy as np
import pytest
from scipy import integrate, linalg, optimize, special, stats
from scipy.integrate import quad

from tests.oracles import assert_traced_rightly, traced_model
from tests.plugins.engines.compiled.solvers.checks import assert_solves

X, FEW = np.linspace(0.2, 4, 20), np.array([0.5, 1.0, 3.0])
POINT = [1.3, 0.7]
INF = math.inf


def rows(one):
    return lambda x, a, b: np.array([one(own, a, b) for own in x])


def gaussian(u, centre, width):
    return math.exp(-0.5 * ((u - centre) / width) ** 2) / (width * math.sqrt(2 * math.pi))


INTEGRALS = {
    "once": (
        lambda x, a, b: x * quad(lambda u: u**a, 0, b)[0],
        lambda x, a, b: x * b ** (a + 1) / (a + 1),
    ),
    "fitted limits": (
        rows(lambda x, a, b: quad(np.cos, a, b * x)[0]),
        lambda x, a, b: np.sin(b * x) - np.sin(a),
    ),
    "to infinity": (
        rows(lambda x, a, b: quad(lambda u: u**a * math.exp(-u * b * x), 0, INF)[0]),
        lambda x, a, b: special.gamma(a + 1) / (b * x) ** (a + 1),
    ),
    "from minus infinity": (
        rows(lambda x, a, b: quad(gaussian, -np.inf, x, args=(a, b))[0]),
        lambda x, a, b: special.ndtr((x - a) / b),
    ),
    "down from infinity": (
        rows(lambda x, a, b: quad(gaussian, INF, x, (a, b))[0]),
        lambda x, a, b: -special.ndtr((a - x) / b),
    ),
    "whole line": (
        rows(
            lambda x, a, b: quad(
                lambda u: gaussian(u, x, a) * stats.cauchy.pdf(u, 0, b), -INF, INF
            )[0]
        ),
        special.voigt_profile,
    ),
    "slow tail": (
        rows(lambda x, a, b: quad(lambda u: (u + b) ** -(1 + a), x, INF)[0]),
        lambda x, a, b: (x + b) ** -a / a,
    ),
    "singular ends": (
        rows(lambda x, a, b: quad(lambda u: (a + u) / np.sqrt(u * (b * x - u)), 0, b * x)[0]),
        lambda x, a, b: np.pi * (a + b * x / 2),
    ),
    "logarithm at 0": (
        rows(lambda x, a, b: quad(lambda u: a * np.log(b * u), 0, x)[0]),
        lambda x, a, b: a * x * (np.log(b * x) - 1),
    ),
    "oscillating": (
        rows(lambda x, a, b: quad(lambda u: a * math.cos(30 * b * u), 0, x, limit=200)[0]),
        lambda x, a, b: a * np.sin(30 * b * x) / (30 * b),
    ),
    "a kink that moves": (
        rows(lambda x, a, b: quad(lambda u: b * abs(u - a), 0, x + 2, points=[a])[0]),
        lambda x, a, b: b * (a**2 + (x + 2 - a) ** 2) / 2,
    ),
    "a jump that stays": (
        rows(lambda x, a, b: quad(lambda u: a if u < 1.1 else b, 0, x)[0]),
        lambda x, a, b: a * np.minimum(x, 1.1) + b * np.maximum(x - 1.1, 0),
    ),
    "quad_vec": (
        lambda x, a, b: integrate.quad_vec(lambda u: a * np.exp(-b * u * x), 0, 1)[0],
        lambda x, a, b: a * special.exprel(-b * x),
    ),
}


def square_root(x, a, b):
    return np.sqrt(a * x + b)


def excess(root, x, a, b):
    return root**2 - a * x - b


def warm_started(x, a, b):
    roots = [1.0]
    for one in x:
        roots.append(optimize.fsolve(excess, roots[-1], args=(one, a, b))[0])
    return roots[1:]


def checked(x, a, b):
    root, report = optimize.brentq(excess, 0, 10, (x, a, b), full_output=True)
    return root if report.converged else np.nan


def coupled(x, a, b):
    def equations(roots):
        return roots * roots[::-1] - a * x + [0, 1] * (roots - b)

    return optimize.fsolve(equations, [1, 1])


ROOTS = {
    "brentq": rows(lambda x, a, b: optimize.brentq(excess, 0, 10, args=(x, a, b))),
    "falling": rows(lambda x, a, b: optimize.bisect(lambda r: -excess(r, x, a, b), 10 + a, 0)),
    "full output": rows(checked),
    "newton": rows(lambda x, a, b: optimize.newton(excess, x, args=(x, a, b), tol=1e-10)),
    "newton on arrays": lambda x, a, b: optimize.newton(
        excess, x + 1, lambda r, *_: 2 * r, (x, a, b)
    ),
    "fsolve": rows(lambda x, a, b: optimize.fsolve(excess, 1, args=(x, a, b))[0]),
    "fsolve from a flat guess": rows(lambda x, a, b: optimize.fsolve(excess, 0, (x, a, b))[0]),
    "fsolve on arrays": lambda x, a, b: optimize.fsolve(excess, np.ones_like(x), args=(x, a, b)),
    "warm starts": warm_started,
    "root": rows(lambda x, a, b: optimize.root(excess, [2.0], args=(x, a, b)).x[0]),
    "root_scalar": rows(
        lambda x, a, b: optimize.root_scalar(excess, (x, a, b), bracket=[0, 9]).root
    ),
    "secant": rows(lambda x, a, b: optimize.root_scalar(excess, (x, a, b), x0=1, x1=2).root),
    "tiny": rows(lambda x, a, b: 1e14 * optimize.brentq(lambda r: excess(1e14 * r, x, a, b), 0, 1)),
    "vectorize": lambda x, a, b: np.vectorize(lambda x: optimize.brentq(excess, 0, 9, (x, a, b)))(
        x
    ),
}
SIGMA_X, SIGMA_Y, SIGMA_Z = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def levels(x, a, b):
    return np.outer(np.hypot(a * x, b), [-1, 1])


def weights(x, a, b):
    return (1 + levels(x, a, b) / (a * x)[:, None] * (a * x / np.hypot(a * x, b))[:, None] ** 2) / 2


def rotation(x, a, b):
    return np.exp(-b * x)[:, None] * np.column_stack([np.cos(a * x), np.sin(a * x)])


def in_kramers_pairs(x, a, b):
    """The first entry of |H|, by a sum over eigenvectors that come in degenerate pairs."""
    values, vectors = np.linalg.eigh(
        a * x * np.kron(SIGMA_Y, SIGMA_Y) + b * np.kron(SIGMA_Y, SIGMA_Z)
    )
    return np.sum(abs(values) * abs(vectors[0]) ** 2)


def thermal_average(x, a, b):
    values, vectors = linalg.eigh(a * x * SIGMA_Z.real + b * SIGMA_X.real)
    weights = np.exp(values.min() - values)
    return np.sum(weights * np.diag(vectors.T @ SIGMA_X.real @ vectors)) / weights.sum()


MATRICES = {
    "Kramers pairs": (rows(in_kramers_pairs), lambda x, a, b: np.hypot(a * x, b)),
    "thermal average": (
        rows(thermal_average),
        lambda x, a, b: -b * np.tanh(np.hypot(a * x, b)) / np.hypot(a * x, b),
    ),
    "generalised, by upper triangles": (
        rows(
            lambda x, a, b: linalg.eigvalsh(
                x * np.array([[a, a], [9, a]]), np.array([[2, b], [9, 2]]), lower=False
            )[1]
        ),
        lambda x, a, b: 2 * a * x / (2 + b),
    ),
    "expm": (rows(lambda x, a, b: linalg.expm(np.array([[-b, -a], [a, -b]]) * x)[:, 0]), rotation),
    "expm of a stack": (
        lambda x, a, b: linalg.expm(x[:, None, None] * np.array([[-b, -a], [a, -b]])) @ [1, 0],
        rotation,
    ),
    "stiff expm": (
        rows(
            lambda x, a, b: np.dot(
                linalg.expm(x * np.array([[-1e5 * a, 0], [1e5 * a, -b]])), [1, 0]
            )[1]
        ),
        lambda x, a, b: np.exp(-b * x) / (1 - b / (1e5 * a)),
    ),
    "complex expm": (
        rows(lambda x, a, b: linalg.expm(-1j * x * (a * SIGMA_X + b * SIGMA_Y))[0, 1]),
        lambda x, a, b: -1j * np.sin(x * np.hypot(a, b)) * (a - 1j * b) / np.hypot(a, b),
    ),
    "eigvalsh": (rows(lambda x, a, b: np.linalg.eigvalsh([[a * x, 99], [b, -a * x]])), levels),
    "upper triangle": (
        rows(lambda x, a, b: linalg.eigh(np.array([[a * x, b], [99, -a * x]]), lower=False)[0]),
        levels,
    ),
    "a stack": (
        lambda x, a, b: (
            np.linalg.eigh(a * x[:, None, None] * SIGMA_Z.real + b * SIGMA_X.real).eigenvalues
        ),
        levels,
    ),
    "eigenvectors": (
        rows(lambda x, a, b: np.linalg.eigh(a * x * SIGMA_Z.real + b * SIGMA_X.real)[1][0] ** 2),
        weights,
    ),
    "Hermitian": (
        rows(lambda x, a, b: abs(linalg.eigh(a * x * SIGMA_Z + b * SIGMA_Y)[1][0]) ** 2),
        weights,
    ),
    "generalised": (
        rows(lambda x, a, b: linalg.eigh(x * np.array([[1, -1], [-1, 1]]), np.diag([a, b]))[0][1]),
        lambda x, a, b: x * (1 / a + 1 / b),
    ),
}


@pytest.mark.parametrize("x", [X, FEW], ids=["as rows", "unrolled"])
class TestClosedForms:
    @pytest.mark.parametrize("name", INTEGRALS)
    def test_an_integral(self, name, x):
        assert_solves(*INTEGRALS[name], x, POINT, within=1e-6 if "jump" in name else 2e-7)

    @pytest.mark.parametrize("name", ROOTS)
    def test_a_root(self, name, x):
        assert_solves(ROOTS[name], square_root, x, POINT, within=1e-9)

    def test_a_system_of_equations(self, x):
        def exact(x, a, b):
            return np.column_stack([a * x / b, np.full(len(x), b)])

        assert_solves(rows(coupled), exact, x, POINT, within=1e-9)

    @pytest.mark.parametrize("name", MATRICES)
    def test_a_matrix_function(self, name, x):
        assert_solves(*MATRICES[name], x, POINT, within=1e-8)

    def test_fixed_quad_is_its_own_rule(self, x):
        model = rows(lambda x, a, b: integrate.fixed_quad(lambda u: np.exp(-a * u), b, x, n=4)[0])
        assert_traced_rightly(model, x, POINT)


def test_the_lower_branch_of_lambertw():
    x = -np.geomspace(1e-12, 0.27, 30)
    assert_traced_rightly(lambda x, a, b: b * special.lambertw(a * x, -1).real, x, POINT)


@pytest.mark.parametrize("seed", range(4))
def test_random_matrices_give_scipys_functions(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(size=(2, 3 + 3 * seed, 3 + 3 * seed))

    def model(x, a, b):
        values, vectors = np.linalg.eigh(a * first + second)
        return linalg.expm(b * first - a * second) + (vectors * np.sin(values)) @ vectors.T

    assert_solves(model, model, FEW, POINT, within=1e-8)


@pytest.mark.parametrize(
    "one",
    [
        lambda x, a, b: optimize.brentq(lambda r: r**2 + a, -1, b),  # no change of sign
        lambda x, a, b: optimize.brentq(lambda r: np.sign(r - a) + b / 9 * r, 0, 3),  # a jump
        lambda x, a, b: optimize.fsolve(lambda r: r**2 + a, b)[0],
        lambda x, a, b: quad(lambda u: a / u, 0, b)[0],
        lambda x, a, b: np.linalg.eigvalsh(np.diag([a, np.log(-b)]))[0],
    ],
)
def test_a_problem_without_a_solution_is_a_failure(one):
    assert np.isnan(traced_model(rows(one), FEW, POINT).terms(np.array([POINT]))).all()
