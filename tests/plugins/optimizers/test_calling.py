"""What the core may rely on when it calls a built-in optimizer."""

import numpy as np
import pytest

import plugfit as pf
from tests.benchmarks.search import decay

LOCKSTEP = ["auto", "lm", "gauss-newton", "newton"]
T = np.linspace(0, 10, 60)
Y = decay(T, 5, 2, 1) + np.random.default_rng(0).normal(0, 0.1, T.size)
BOUNDS = {"amp": (0, 20), "tau": (0.1, 10), "base": (-5, 5)}


def rooted(t, amp, rate, base):
    return amp * np.exp(-t * np.sqrt(rate)) + base


@pytest.mark.parametrize("name", LOCKSTEP)
def test_one_start_is_a_batch_of_one(name):
    problem, rng = pf.fit(decay, T, Y, 0.1).problem, np.random.default_rng(0)
    optimizer, start = pf.optimizers.create(name), [3, 1, 0.5]
    alone = optimizer.minimize(problem.restart(start), rng)
    assert alone.shape == (3,)
    np.testing.assert_array_equal([alone], optimizer.minimize_many(problem.restart(start), rng))


@pytest.mark.parametrize("name", LOCKSTEP)
def test_a_start_that_fails_comes_back_unchanged(name):
    result = pf.fit(rooted, T, Y, 0.1)
    # The model fails at the first, and its slope at the second.
    starts = np.array([[3, -1, 0.5], [3, 0, 0.5], [3, 1, 0.5]])
    with np.errstate(all="ignore"):
        ends = pf.optimizers.create(name).minimize_many(
            result.problem.restart(starts), np.random.default_rng(0)
        )
    np.testing.assert_array_equal(ends[0], starts[0])
    assert np.isfinite(ends[1]).all()
    np.testing.assert_allclose(ends[2], result.x, rtol=1e-6)


class ForwardingGenerator:
    def __init__(self, seed):
        self._generator = np.random.default_rng(seed)

    def __getattr__(self, name):
        return getattr(self._generator, name)


@pytest.mark.parametrize(
    "spec",
    [
        {"name": "genetic", "polish": False, "evaluations": 300},
        {"name": "annealing", "polish": False, "evaluations": 300},
        {"name": "multistart", "starts": 4},
        {"name": "scipy", "method": "differential_evolution", "options": {"maxiter": 3}},
        {"name": "scipy", "method": "dual_annealing", "options": {"maxiter": 3}},
        {"name": "scipy", "method": "basinhopping", "options": {"niter": 2}},
    ],
    ids=lambda spec: spec.get("method", spec["name"]),
)
def test_a_stand_in_for_the_generator_gives_the_same_answer(spec):
    def answer(rng):
        problem = pf.fit(decay, T, Y, 0.1, bounds=BOUNDS).problem.restart([3, 1, 0.5])
        with np.errstate(all="ignore"):
            return pf.optimizers.create(spec).minimize(problem, rng)

    np.testing.assert_array_equal(answer(ForwardingGenerator(1)), answer(np.random.default_rng(1)))
