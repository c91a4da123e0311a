"""Corners of the interface, on a straight line, where each answer is known in closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import plugfit as pf
from plugfit.inputs import FunctionObjective

X, SIGMA = np.linspace(0, 4, 20), 0.3
Y = 0.1 * X + 1 + np.random.default_rng(1).normal(0, SIGMA, 20)
DESIGN = np.column_stack([X, np.ones(20)]) / SIGMA


def line(x, a, b):
    return a * x + b


@pytest.mark.parametrize("engine", ["auto", "python"])
def test_a_problems_derivatives(engine):
    problem, point = pf.fit(line, X, Y, SIGMA, engine=engine).problem, np.array([0.5, 0.2])
    residuals = Y / SIGMA - DESIGN @ point
    cost, gradient, hessian = problem.expand(point)
    assert_allclose(cost, residuals @ residuals)
    assert_allclose(gradient, -2 * DESIGN.T @ residuals, rtol=1e-5)
    assert_allclose(hessian, 2 * DESIGN.T @ DESIGN, rtol=1e-4)
    triangle, rotated = problem.linearize(point)
    assert_allclose(triangle.T @ triangle, DESIGN.T @ DESIGN, rtol=1e-5)
    assert_allclose(triangle.T @ rotated, -DESIGN.T @ residuals, rtol=1e-5)


def test_the_likelihood_ratio_of_a_named_pair():
    flat, sloped = pf.fit(line, X, Y, SIGMA, fixed={"a": 0}), pf.fit(line, X, Y, SIGMA)
    comparison = pf.compare(flat=flat, sloped=sloped)
    fall = np.sum((Y - Y.mean()) ** 2) / SIGMA**2 - np.linalg.lstsq(DESIGN, Y / SIGMA)[1][0]
    test = comparison.likelihood_ratio("flat", "sloped")
    assert_allclose([test.statistic, test.p_value], [fall, stats.chi2.sf(fall, 1)], rtol=1e-6)
    with pytest.raises(pf.InputError, match="must have more free parameters"):
        comparison.likelihood_ratio("sloped", "flat")


def test_a_batch_notices_that_its_data_have_changed():
    ys = np.tile(Y, (2, 3, 1))
    fits = pf.fit_many(line, X, ys, SIGMA)
    ys[1, 2] += 0.5 * X + 0.2 * np.sin(5 * X)
    assert_allclose(fits[0, -1].x, np.polyfit(X, Y, 1), rtol=1e-6)
    with pytest.raises(pf.InputError, match="have changed"):
        fits[-1, -1]


def test_the_terms_of_a_sum_of_objectives_add_up_to_its_cost():
    cost = FunctionObjective(lambda a: a, "cost", ())
    nll = FunctionObjective(lambda a: np.array([a, 2 * a]), "nll", ())
    residuals = FunctionObjective(lambda a: np.array([a, -a]), "residuals", ())
    assert (cost + nll + residuals).terms({"a": 3.0}).sum() == 3 + 2 * (3 + 6) + (9 + 9)
