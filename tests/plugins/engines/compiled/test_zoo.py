"""Real models reach the minimum that SciPy reaches from the truth, and nearly all compile."""

import functools

import numpy as np
import pytest

import plugfit as pf
from tests.oracles import assert_agrees, noise, solved_by_scipy
from tests.written_models import ARRAYS, IDIOMS
from tests.zoo import ZOO

MODELS = ZOO | ARRAYS | IDIOMS


@functools.cache
def problem(name):
    """Noisy data, a start several errors away, and SciPy's answer."""
    function, x, truth, _ = MODELS[name]
    true = np.array([*truth.values()], float)
    clean = np.asarray(function(x, *true))
    sigma = 0.005 * np.abs(clean).max()
    y = clean + sigma * noise(clean.shape, 1)
    if np.iscomplexobj(y):
        y = y + 1j * sigma * noise(clean.shape, 2)

    def residuals(point):
        return ((y - function(x, *point)) / sigma).ravel().view(float)

    nudges = 1e-7 * np.diag(true)
    widths = (
        1e-7
        * np.abs(true)
        / [np.linalg.norm(residuals(true + n) - residuals(true)) for n in nudges]
    )
    units = 1e3 * widths
    shift, errors = solved_by_scipy(lambda u: residuals(true + u * units), 0 * true)
    start = true + 10 * widths * (-1) ** np.arange(len(true))
    return y, sigma, dict(zip(truth, start, strict=True)), true + shift * units, errors * units


@functools.cache
def fitted(name, engine):
    y, sigma, start, *_ = problem(name)
    return pf.fit(MODELS[name].function, MODELS[name].x, y, sigma, start=start, engine=engine)


@pytest.mark.parametrize("engine", ["auto", "python"])
@pytest.mark.parametrize("name", MODELS)
def test_the_fit_is_scipys(name, engine):
    assert_agrees(fitted(name, engine), *problem(name)[3:], within=0.01)


@pytest.mark.parametrize("family", [ZOO, ARRAYS, IDIOMS], ids=["zoo", "arrays", "idioms"])
def test_all_compile_but_for_odes_and_integrals(family):
    causes = {name: cause for name in family if (cause := fitted(name, "auto").engine_cause)}
    assert len(family) >= 25
    assert causes.keys() <= {"progress_curve", "debye_heat"}, causes


def test_their_names_differ():
    assert len(MODELS) == len(ZOO) + len(ARRAYS) + len(IDIOMS)
