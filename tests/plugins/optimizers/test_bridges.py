"""The bridges to SciPy and MINUIT."""

import math
import sys

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint, curve_fit, rosen

import plugfit as pf
from tests.benchmarks.search import decay

LOCAL = [
    *("Nelder-Mead", "Powell", "CG", "BFGS", "Newton-CG", "L-BFGS-B", "TNC", "COBYLA", "COBYQA"),
    *("SLSQP", "trust-constr", "dogleg", "trust-ncg", "trust-exact", "trust-krylov"),
]
GLOBAL = ["basinhopping", "brute", "differential_evolution", "direct", "dual_annealing", "shgo"]
CONSTRAINED = ["COBYLA", "COBYQA", "SLSQP", "trust-constr", "differential_evolution", "shgo"]
T = np.linspace(0, 10, 60)
Y = decay(T, 5, 2, 1) + np.random.default_rng(0).normal(0, 0.1, T.size)


def bridge(method=None, **options):
    if method == "minuit":
        pytest.importorskip("iminuit")
        return {"name": method, **options}
    return {"name": "scipy", "method": method, **options}


def fit(optimizer, unit=1.0, least_base=-5.0, **options):
    start = {"amp": 3 * unit, "tau": 1 / unit, "base": 1.5 * unit}
    bounds = {"amp": (0, 20 * unit), "tau": (0.1 / unit, 10 / unit)}
    bounds["base"] = (least_base * unit, 5 * unit)
    options |= {"start": start, "bounds": bounds, "optimizer": optimizer, "seed": 0}
    return pf.fit(decay, T / unit, Y * unit, **options)


def distance(x):
    return x - np.array([1.0, 2.0])


@pytest.mark.parametrize("method", [*LOCAL, *GLOBAL, "minuit"])
def test_every_method_fits_in_awkward_units(method):
    result = fit(bridge(method), unit=1e-15, max_evaluations=4000)
    expected = curve_fit(decay, T, Y, [5, 2, 1])[0]
    np.testing.assert_allclose(result.x * [1e15, 1e-15, 1e15], expected, rtol=2e-4)


@pytest.mark.parametrize("method", [*LOCAL, "minuit"])
def test_every_method_keeps_to_a_bound_that_binds(method):
    with pytest.warns(pf.FitWarning, match="base is at its lower bound"):
        result = fit(bridge(method), least_base=1.2)
    expected = curve_fit(lambda t, amp, tau: decay(t, amp, tau, 1.2), T, Y, [5, 2])[0]
    assert result.converged
    np.testing.assert_allclose(result.x, [*expected, 1.2], rtol=5e-4)


@pytest.mark.parametrize("method", [None, "BFGS", "trust-exact", "minuit"])
def test_a_python_function_that_fails_in_places(method):
    def cost(x, y):
        return x - math.log(x) + (y - 3) ** 2

    result = pf.minimize(cost, start={"x": 30, "y": 0}, optimizer=bridge(method))
    np.testing.assert_allclose(result.x, [1, 3], rtol=1e-4)


@pytest.mark.parametrize("method", GLOBAL)
def test_global_solvers_leave_a_side_minimum(method):
    options = {"optimizer": bridge(method), "seed": 0, "max_evaluations": 2000}
    result = pf.minimize(wells, start=[1], bounds=[(-3, 3)], **options)
    assert result.x[0] == pytest.approx(min(np.roots([4, 0, -4, 0.3])), abs=1e-5)
    assert "a lower minimum may exist" in " ".join(result.notes)


def wells(x):
    return (x[0] ** 2 - 1) ** 2 + 0.3 * x[0]


@pytest.mark.parametrize("method", CONSTRAINED)
def test_errors_lie_along_a_curved_constraint(method):
    circle = NonlinearConstraint(lambda x: x @ x, -np.inf, 1)
    optimizer, box = bridge(method, constraints=circle), [(-3, 3)] * 2
    result = pf.minimize(
        distance, kind="residuals", start=[0.1, 0.2], bounds=box, optimizer=optimizer, seed=0
    )
    np.testing.assert_allclose(result.x, np.array([1, 2]) / math.sqrt(5), rtol=1e-4)
    tangent = np.array([2, -1]) / math.sqrt(5)
    np.testing.assert_allclose(result.covariance, np.outer(tangent, tangent), atol=1e-3)


@pytest.mark.parametrize(
    "constraints",
    [
        LinearConstraint([[1, 1]], 1, 1),
        LinearConstraint([[1e-12, 1e-12], [1, 0]], [1e-12, -9], [1e-12, 9]),
        {"type": "eq", "fun": lambda x, total: x.sum() - total, "args": (1,)},
        [{"type": "ineq", "fun": lambda x: 1 - x.sum(), "jac": lambda x: [-1, -1]}],
    ],
)
def test_each_form_of_constraint(constraints):
    optimizer = bridge(constraints=constraints)
    result = pf.minimize(distance, kind="residuals", start=[5, 5], optimizer=optimizer)
    np.testing.assert_allclose(result.x, [0, 1], atol=1e-6)
    np.testing.assert_allclose(result.covariance, [[0.5, -0.5], [-0.5, 0.5]], atol=1e-6)


def test_a_slack_constraint_changes_nothing():
    optimizer = bridge(constraints=LinearConstraint([[1, 1]], ub=10))
    result = pf.minimize(distance, kind="residuals", start=[0, 0], optimizer=optimizer)
    np.testing.assert_allclose(result.x, [1, 2], atol=1e-6)
    np.testing.assert_allclose(result.covariance, np.eye(2), atol=1e-9)


def test_a_linear_cost_on_a_disc():
    optimizer = bridge(constraints={"type": "ineq", "fun": lambda x: 1 - x @ x})
    result = pf.minimize(lambda x: x[0] + x[1], start=[0.1, 0.2], optimizer=optimizer)
    np.testing.assert_allclose(result.x, -math.sqrt(0.5), rtol=1e-5)


def test_constraints_that_cannot_hold_are_flagged():
    optimizer = bridge(constraints=LinearConstraint([[1, 1]], lb=9))
    with pytest.warns(pf.FitWarning, match="constraints are not met"):
        pf.minimize(rosen, start=[0, 0], bounds=[(-3, 3)] * 2, optimizer=optimizer)


def test_a_later_stage_that_breaks_the_constraints_is_flagged():
    stages = [bridge(constraints=LinearConstraint([[1, 1]], ub=1)), "lm"]
    with pytest.warns(pf.FitWarning, match="constraints are not met"):
        pf.minimize(distance, kind="residuals", start=[0, 0], optimizer=stages)


def test_stopping_early_on_a_constraint_is_not_converged():
    line = LinearConstraint([[1, 1, 1]], 2, 2)
    optimizer = bridge(constraints=line, options={"maxiter": 2})
    with pytest.warns(pf.FitWarning, match="not converged"):
        pf.minimize(rosen, start=[3, -2, 1], optimizer=optimizer)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "BFSG"}, "Did you mean 'bfgs'"),
        ({"method": "CG", "constraints": LinearConstraint([[1, 1]], 0)}, "These do.*slsqp"),
        ({"constraints": "x > 0"}, "LinearConstraint"),
        ({"constraints": LinearConstraint([[1, 1, 1]], 0)}, r"x\[0\] and x\[1\]"),
        ({"options": {"maxitre": 3}}, "maxitre"),
        ({"method": "basinhopping", "options": {"nitre": 3}}, "Did you mean 'niter'"),
        ({"method": "direct"}, "needs finite bounds"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(pf.InputError, match=message):
        pf.minimize(rosen, start=[0, 0], optimizer=bridge(**options))


@pytest.mark.parametrize("method", [None, "TNC", "direct", "minuit"])
def test_a_spent_budget_passes_through_the_other_library(method):
    with pytest.warns(pf.FitWarning, match="budget"):
        options = {"optimizer": bridge(method), "max_evaluations": 45}
        result = pf.minimize(rosen, start=[-1.2, 1], bounds=[(-3, 3)] * 2, **options)
    assert result.evaluations <= 45


def test_minuit_with_bounds_set_for_safety():
    bounds = dict.fromkeys(["amp", "tau", "base"], (0, 1e12))
    result = pf.fit(decay, T, Y, bounds=bounds, optimizer=bridge("minuit"))
    np.testing.assert_allclose(result.x, curve_fit(decay, T, Y, [5, 2, 1])[0], rtol=1e-4)


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "iminuit", None)
    with pytest.raises(pf.PluginError, match=r"pip install iminuit .*plugfit\[minuit\]"):
        fit("minuit")
