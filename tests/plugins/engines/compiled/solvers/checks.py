"""Compare a recording that holds a solver with a closed form."""

import numpy as np

from plugfit_plugins.engines.compiled.solvers.evaluator import SolverEvaluator
from tests.oracles import differenced, traced_model


def assert_solves(model, exact, x, point, within=2e-6):
    """The values, and the derivatives by each parameter, each to that share of its largest."""
    x, point = np.array(x, float), np.array(point, float)
    evaluator = traced_model(model, x, point)
    assert isinstance(evaluator, SolverEvaluator)

    def terms(own):
        values = np.ravel(exact(x, *own))
        return np.r_[values.real, values.imag] if np.iscomplexobj(values) else values

    expected = [*differenced(terms, point, 1e-5), terms(point)]
    for found, row in zip(evaluator.jacobians(point[None])[0], expected, strict=True):
        np.testing.assert_allclose(found, row, rtol=0, atol=within * np.abs(row).max() + 1e-10)
    alone = evaluator.terms(point[None])[0]
    np.testing.assert_allclose(alone, expected[-1], rtol=0, atol=within * np.abs(alone).max())
