"""Units, origins, the order of the rows and the evaluator leave the answer unchanged."""

import numpy as np
import pytest

import plugfit as pf
from tests.benchmarks.audit_trials import InUnits
from tests.benchmarks.curves import CURVES
from tests.oracles import assert_agrees

CHANGES = ["units", "origins", "order", "evaluator", "all"]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("objective", ["chi2", "no sigma", "poisson", "huber", "xy"])
@pytest.mark.parametrize("name", CURVES)
def test_the_answer_is_unchanged(name, objective, change):
    rng = np.random.default_rng([list(CURVES).index(name), CHANGES.index(change)])
    curve, is_counted = CURVES[name], objective == "poisson"
    k, (x, y, sigma) = len(curve.truth), curve.data(50)
    model = InUnits(curve.function, curve.truth)
    if is_counted:
        model.y_unit, model.y_origin = 50.0, 4.0
        y = rng.poisson(model(x, **curve.truth)) / 50 - 4

    def fitted(rows=slice(None), **options):
        if objective in ("chi2", "huber", "xy"):
            options["sigma"] = sigma[rows] * model.y_unit
        if objective == "xy":
            options["sigma_x"] = 0.005 * model.x_unit
        start = (np.array([*curve.start.values()]) + model.origins) * model.units
        return pf.fit(
            model,
            (x[rows] + model.x_origin) * model.x_unit,
            (y[rows] + model.y_origin) * model.y_unit,
            objective=objective.replace("no sigma", "chi2"),
            start=dict(zip(curve.start, start, strict=True)),
            **options,
        )

    plain, options = fitted(), {}
    if change in ("units", "all"):
        model.x_unit, y_unit, *model.units = 10 ** rng.uniform(-20, 20, k + 2)
        model.y_unit = model.y_unit if is_counted else y_unit
    if change in ("origins", "all"):
        model.x_origin, y_origin, *model.origins = 10 ** rng.uniform(2, 5, k + 2)
        model.y_origin = model.y_origin if is_counted else y_origin
    if change in ("order", "all"):
        options["rows"] = rng.permutation(50)
    if change in ("evaluator", "all"):
        options["engine"] = "python"
    errors = np.sqrt(plain.covariance.diagonal()) * model.units
    assert plain.engine == "compiled"
    assert_agrees(fitted(**options), (plain.x + model.origins) * model.units, errors, 0.01)
