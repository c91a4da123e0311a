"""Every registered optimizer passes the conformance checks, and each kind of fault fails them."""

import numpy as np
import pytest

import plugfit as pf
from plugfit.testing import check_optimizer


@pytest.mark.parametrize("name", list(pf.optimizers))
def test_registered_optimizers_conform(name):
    if name == "minuit":
        pytest.importorskip("iminuit")
    check_optimizer(name)


class Compass:
    def moves(self, problem, rng):
        return np.vstack([np.diag(problem.scale), -np.diag(problem.scale)])

    def minimize(self, problem, rng):
        x, step, moves = problem.start, 1.0, self.moves(problem, rng)
        while step > 1e-4:
            costs = problem.costs(trials := x + step * moves)
            is_better = costs.min() < problem.cost(x)
            x, step = (trials[costs.argmin()], step) if is_better else (x, step / 2)
        return x


class Idle:
    def minimize(self, problem, rng):
        return problem.start


class AbsoluteSteps(Compass):
    def moves(self, problem, rng):
        return np.vstack([np.eye(3), -np.eye(3)])


class GlobalRandom(Compass):
    def moves(self, problem, rng):
        return super().moves(problem, rng) * np.random.uniform(1, 2)  # noqa: NPY002


class IgnoresBounds:
    def minimize(self, problem, rng):
        x = problem.run("lm", rng)[0]
        return np.where(x == problem.lower, x - 0.1, x)


class IgnoresBudget(Compass):
    def minimize(self, problem, rng):
        for _ in range(1000):
            problem.objective.terms(problem.values(problem.start))
        return super().minimize(problem, rng)


class FearsFailures(Compass):
    def minimize(self, problem, rng):
        if problem.cost(problem.start * [2, 1, 1]) == np.inf:
            raise FloatingPointError
        return super().minimize(problem, rng)


class HidesItsNeeds:
    def minimize(self, problem, rng):
        return problem.run("lm", rng)[0]


def test_a_short_optimizer_passes():
    check_optimizer(Compass)


def test_needs_are_honoured():
    check_optimizer(type("Honest", (HidesItsNeeds,), {"needs": ("residuals",)}))


@pytest.mark.parametrize(
    ("optimizer", "check"),
    [
        (Idle, "finds the minimum"),
        (AbsoluteSteps, "ignores units"),
        (GlobalRandom, "repeats under a seed"),
        (IgnoresBounds, "stays in bounds"),
        (IgnoresBudget, "keeps to the budget"),
        (FearsFailures, "survives failed evaluations"),
        (HidesItsNeeds, "takes costs without residuals"),
    ],
)
def test_a_fault_fails_its_check(optimizer, check):
    with pytest.raises(AssertionError, match=f"(?s){optimizer.__name__}.*- {check}: "):
        check_optimizer(optimizer)
