"""Chains of optimizers, callbacks, paths and budgets."""

import pickle

import numpy as np
import pytest

import plugfit as pf
from tests.benchmarks.costs import rosenbrock

LOCAL = ["auto", "newton", "bfgs", "cg", "powell", "simplex", "gradient-descent"]
ENGINES = ["auto", "python"]
START = [-1.2, 1.0]


def test_each_stage_starts_where_the_last_ended():
    starts = []

    class Watcher:
        def minimize(self, problem, rng):
            starts.append(problem.start)
            return problem.start

    chain = [Watcher(), {"name": "simplex", "tolerance": 1}, Watcher(), "newton"]
    result = pf.minimize(rosenbrock, start=START, optimizer=chain)
    assert starts[0].tolist() == START
    assert 1e-15 < rosenbrock(starts[1]) < 1e-2
    assert result.x == pytest.approx([1, 1], abs=1e-8)
    assert result.optimizers == ("Watcher", "simplex", "newton")


def test_an_unsuited_stage_is_refused_before_any_runs():
    seen = []
    with pytest.raises(pf.InputError, match=r"'lm' needs residuals.*bfgs"):
        pf.minimize(rosenbrock, start=START, optimizer=["simplex", "lm"], callback=seen.append)
    assert not seen


def test_a_result_survives_pickling():
    result = pickle.loads(pickle.dumps(pf.minimize(rosenbrock, start=START)))
    assert result.problem.cost([0, 0]) == 1


def test_an_empty_chain_is_refused():
    with pytest.raises(pf.InputError, match="empty"):
        pf.minimize(rosenbrock, start=START, optimizer=[])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", LOCAL)
class TestEveryLocalOptimizer:
    def test_callback_and_path_show_each_improvement(self, name, engine):
        seen, options = [], {"start": START, "optimizer": name, "engine": engine}
        result = pf.minimize(rosenbrock, callback=seen.append, keep_path=True, **options)
        costs = [progress.cost for progress in seen]
        assert np.all(np.diff(costs) < 0)
        assert costs == pytest.approx([rosenbrock(progress.x) for progress in seen])
        assert np.array_equal(result.path, [*(progress.x for progress in seen), result.x])
        assert result.path[0].tolist() == START
        assert np.array_equal(result.x, pf.minimize(rosenbrock, **options).x)

    def test_callback_stops_the_run(self, name, engine):
        options = {"start": START, "optimizer": name, "engine": engine}
        with pytest.warns(pf.FitWarning, match="callback stopped"):
            result = pf.minimize(rosenbrock, callback=lambda now: now.cost < 1, **options)
        assert 1e-3 < result.cost < 1
        assert not result.converged

    @pytest.mark.parametrize("budget", [1, 5, 20])
    def test_a_spent_budget_gives_the_best_point_so_far(self, name, engine, budget):
        seen, options = [], {"start": START, "optimizer": name, "engine": engine}
        with pytest.warns(pf.FitWarning, match="max_evaluations"):
            result = pf.minimize(
                rosenbrock, max_evaluations=budget, callback=seen.append, **options
            )
        assert result.evaluations <= budget
        assert result.cost == pytest.approx(seen[-1].cost)


def test_an_error_in_a_callback_passes_through():
    with pytest.raises(ZeroDivisionError):
        pf.minimize(rosenbrock, start=START, callback=lambda progress: 1 / 0)


@pytest.mark.parametrize(
    ("answer", "fault"), [(None, "finite numbers"), ([1.0], "2 finite"), ([9, 9], "bounds")]
)
def test_nonsense_from_a_plugin_is_named(answer, fault):
    class Careless:
        def minimize(self, problem, rng):
            return answer

    with pytest.raises(pf.PluginError, match=f"Careless.*{fault}"):
        pf.minimize(rosenbrock, start=START, bounds=[(-2, 2)] * 2, optimizer=Careless())


def test_a_search_that_runs_off_to_infinity_is_flagged_and_no_plugins_fault():
    class RunsOff:
        def minimize(self, problem, rng):
            return np.array([np.inf])

    with pytest.warns(pf.FitWarning):
        result = pf.fit("exp(-x/tau)", [1.0, 2, 3], [1.1, 1.0, 1.1], 0.1, optimizer=RunsOff())
    assert not result.ok
    with pytest.raises(pf.PluginError, match="finite numbers"):
        pf.fit("a*x", [1.0, 2, 3], [1.1, 1.0, 1.1], 0.1, optimizer=RunsOff())
