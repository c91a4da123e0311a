"""Random programs on booleans, integers, NaN and views: a recording is NumPy's, or is refused."""

import operator

import numpy as np
import pytest

from plugfit_plugins.engines.compiled.untraceable import Untraceable
from tests.oracles import compiled

X = np.array([-2.0, -1.0, -0.5, 0.0, 0.25, 1.0, 2.0, 3.0])
FLAGS, COUNTS = X % 2 == 0, np.array([3, -2, 0, 1, 5, -1, 2, 0])
POINTS = np.array([[0.25, -1.0], [1.5, 0.0], [-0.75, 2.5]])


def assigned(a, b):
    a[b > 0] = b[b > 0]
    return a


def assigned_to_a_slice(a, b):
    a[2:5] = b[1:4]
    return a


def added_to_a_slice(a, b):
    a[::2] += b[1::2]
    return a


BINARY = [
    *(operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.pow),
    *(operator.and_, operator.or_, operator.xor, operator.lt, operator.ge, operator.eq),
    *(operator.iadd, operator.isub, operator.imul, operator.ior, operator.iand),
    *(np.maximum, np.minimum, np.fmax, np.fmin, np.logical_and, np.logical_xor, np.heaviside),
    *(assigned, assigned_to_a_slice, added_to_a_slice),
    lambda a, b: np.where(a, b, a),
    lambda a, b: np.select([a > 0, b > 0], [b, a]),
    lambda a, b: np.clip(a, b, 1),
    lambda a, b: a * np.sum(b),
    lambda a, b: a + np.max(b),
    lambda a, b: a + np.dot(a, b),
    lambda a, b: np.stack([a, b]).sum(axis=0),
    lambda a, b: np.sum([a, b], axis=0),
    lambda a, b: np.concatenate([a[:3], b[3:]]),
    lambda a, b: np.piecewise(a, [b > 0], [lambda part: part + np.sum(part), 2]),
]
UNARY = [
    *(operator.neg, operator.invert, abs, np.sign, np.square, np.floor, np.ceil, np.isnan),
    *(np.isfinite, np.logical_not, np.nan_to_num, np.zeros_like, np.ones_like, np.copy),
    *(lambda a, kind=kind: a.astype(kind) for kind in (bool, int, float)),
    *(lambda a, n=n: a**n for n in (0, 2, 3, -1.0)),
    lambda a: a.astype(float, copy=False),
    lambda a: a + True,
    lambda a: 1 - a,
    lambda a: a // 2,
    lambda a: a / 2,
    lambda a: np.where(a, True, False),
    lambda a: np.where(a, 1, 0),
    lambda a: np.append(np.diff(a), a[:1]),
    lambda a: a[::-1],
    lambda a: a[:],
    lambda a: a.reshape(2, 4).T.ravel(),
    lambda a: a.reshape(2, 4).ravel(),
]


def random_program(rng, length):
    steps = []
    for made in range(9, 9 + length):
        arity = rng.integers(1, 3)
        choices = UNARY if arity == 1 else BINARY
        steps.append((choices[rng.integers(len(choices))], rng.integers(made, size=arity)))

    def program(x, a, b):
        made = [x * a, x - b, x > a, x <= b, x > 0, (x < b) * 2, (x > a) & FLAGS]
        made += [(x > b) + COUNTS, np.where(x > a, x - b, np.nan)]
        for operation, places in steps:
            made.append(operation(*(made[place] for place in places)))
        # Every array counts, since a later step may have written to it.
        return np.concatenate([array * 1.0 for array in made])

    return program


def answer_of_numpy(program):
    try:
        with np.errstate(all="ignore"):
            return np.array([program(X.copy(), *point) for point in POINTS])
    except (TypeError, ValueError):  # such as the negative of a boolean
        return None


@pytest.mark.parametrize("seed", range(4))
def test_a_recording_is_right_or_refused(seed):
    rng, valid, recorded = np.random.default_rng(seed), 0, 0
    for _ in range(120):
        program = random_program(rng, 4)
        if (expected := answer_of_numpy(program)) is None:
            continue
        valid += 1
        try:
            evaluator = compiled(program, X, 2)
        except (Untraceable, IndexError, ValueError):  # NumPy's own, for a stand-in that it meets
            continue
        recorded += 1
        np.testing.assert_allclose(evaluator.terms(POINTS), expected, rtol=1e-13, atol=1e-13)
    assert recorded > 0.6 * valid > 30
