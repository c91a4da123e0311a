import numpy as np
import pytest

import plugfit as pf
from plugfit.testing import check_optimizer


def test_passes_the_checks_for_optimizers():
    check_optimizer({"name": "mcmc", "evaluations": 3000})


@pytest.mark.parametrize("unit", [1e-12, 1e9])
def test_crosses_the_barriers_of_a_bare_cost_in_any_units(unit):
    def rastrigin(v):
        return unit * np.sum(v * v + 10 - 10 * np.cos(2 * np.pi * v))

    result = pf.minimize(
        rastrigin, start=[3, -4, 2], bounds=[(-5, 6)] * 3, optimizer="mcmc", seed=1
    )
    assert result.x == pytest.approx(0, abs=1e-4)


def test_finds_a_frequency_and_keeps_its_map(fit):
    t = np.linspace(0, 10, 100)
    y = np.sin(7 * t) + np.random.default_rng(0).normal(0, 0.1, 100)
    result = fit(
        "a*sin(w*x)",
        t,
        y,
        0.1,
        start={"a": 1, "w": 2},
        bounds={"w": (0, 20)},
        optimizer="mcmc",
        seed=1,
    )
    assert result.values == pytest.approx({"a": 1, "w": 7}, abs=0.05)
    chain = result.details["chain"]
    assert chain["costs"] == pytest.approx(result.problem.costs(chain["points"]))
    assert np.median(chain["points"][:, result.place("w")]) == pytest.approx(7, abs=0.05)
