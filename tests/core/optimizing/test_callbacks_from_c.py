"""An optimizer that calls the cost from C cannot pass plugfit's exceptions on as they are."""

import ctypes

import attrs
import numpy as np
import pytest

import plugfit as pf

X = np.linspace(0, 5, 40)
Y = 3 * np.exp(-X / 2)
START = {"amp": 1.0, "tau": 0.5}
engines = pytest.mark.parametrize("engine", ["auto", "python"])
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


def decay(x, amp, tau):
    return amp * np.exp(-x / tau)


@attrs.frozen
class Nlopt:
    algorithm: str

    def minimize(self, problem, rng):
        nlopt = pytest.importorskip("nlopt")

        def cost(x, gradient):
            if gradient.size:
                gradient[:] = problem.gradient(x)
            return problem.cost(x)

        search = nlopt.opt(getattr(nlopt, self.algorithm), len(problem.start))
        search.set_min_objective(cost)
        search.set_initial_step(problem.scale)
        search.set_xtol_rel(1e-9)
        return search.optimize(problem.start)


@attrs.frozen
class ThroughCtypes:
    """ctypes drops an exception. `on_failure` is what the library then does."""

    on_failure: str

    def minimize(self, problem, rng):
        seen = []

        @ctypes.CFUNCTYPE(None, ctypes.c_double)
        def cost(tau):
            seen.append(problem.cost(np.array([3.0, tau])))

        for calls, tau in enumerate(np.linspace(0.5, 2, 200), 1):
            cost(tau)
            if len(seen) < calls and self.on_failure == "raise":
                raise RuntimeError
        return np.array([3.0, 2.0]) if len(seen) == 200 else np.full(2, np.nan)


OPTIMIZERS = [
    *map(Nlopt, ["LN_NELDERMEAD", "LN_SBPLX", "LN_COBYLA", "LN_PRAXIS", "LD_MMA"]),
    *map(ThroughCtypes, ["raise", "go on"]),
]
optimizers = pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)


def flagged_fit(model=decay, **options):
    with pytest.warns(pf.FitWarning):
        return pf.fit(model, X, Y, 0.1, start=START, **options)


@engines
@optimizers
@pytest.mark.parametrize("budget", [20, 31])
def test_a_spent_budget_is_the_budgets_flag(optimizer, engine, budget):
    result = flagged_fit(optimizer=optimizer, engine=engine, max_evaluations=budget)
    assert result.flags[0].startswith("The budget was spent")
    assert result.evaluations <= budget
    assert result.cost <= np.sum((Y - decay(X, **START)) ** 2) / 0.1**2 * (1 + 1e-12)


@optimizers
def test_a_callback_stops_it_for_good(optimizer):
    seen = []

    def callback(progress):
        seen.append(progress)
        return progress.evaluations > 20

    result = flagged_fit(optimizer=optimizer, callback=callback)
    assert result.flags[0].startswith("The callback stopped")
    assert sum(progress.evaluations > 20 for progress in seen) == 1
    assert result.values == seen[-1].values


@pytest.mark.parametrize("optimizer", OPTIMIZERS[:-1], ids=repr)
@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_the_functions_own_error_comes_through(optimizer, error):
    calls = []

    def faulty(x, amp, tau):
        calls.append(tau)
        if len(calls) > 25:
            raise error("a slip")
        return decay(x, amp, tau)

    with pytest.raises(error, match="a slip"):
        pf.fit(faulty, X, Y, 0.1, start=START, optimizer=optimizer, engine="python")


def test_with_room_it_finds_the_minimum():
    result = pf.fit(decay, X, Y + np.cos(9 * X) / 7, 0.1, start=START, optimizer=OPTIMIZERS[0])
    assert result.ok and result.values == pytest.approx({"amp": 3, "tau": 2}, rel=0.03)
