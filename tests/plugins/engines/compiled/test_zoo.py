"""Real models reach the minimum that SciPy reaches from the truth, and nearly all compile."""

import functools

import numpy as np
import pytest

import plugfit as pf
from tests.oracles import assert_agrees, noise, solved_by_scipy
from tests.zoo import ZOO


@functools.cache
def problem(name):
    """Noisy data, a start several errors away, and SciPy's answer."""
    function, x, truth, _ = ZOO[name]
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
    return pf.fit(ZOO[name].function, ZOO[name].x, y, sigma, start=start, engine=engine)


@pytest.mark.parametrize("engine", ["auto", "python"])
@pytest.mark.parametrize("name", ZOO)
def test_the_fit_is_scipys(name, engine):
    assert_agrees(fitted(name, engine), *problem(name)[3:], within=0.01)


def test_closed_forms_compile_unless_they_call_scipy_stats():
    causes = {n: fitted(n, "auto").engine_cause for n in ZOO if ZOO[n].closed_form}
    assert len(causes) >= 30
    assert {n for n, cause in causes.items() if cause} == {"probit_by_scipy_stats"}, causes
