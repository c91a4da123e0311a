"""Models with transforms, branches and loops give one answer by every route."""

import numpy as np
import pytest

import plugfit as pf
from tests.oracles import noise, solved_by_scipy
from tests.written_models import ARRAYS, IDIOMS

NAMES = "extended_tofts terahertz_pulse folded_power_law kriged_curve radial_velocity fermi_edge"
NAMES += " lag_then_rise intermediate keplerian_orbit survival_with_a_cure superparamagnet"


@pytest.fixture(params=NAMES.split())
def case(request):
    function, x, truth, _ = (ARRAYS | IDIOMS)[request.param]
    clean = np.asarray(function(x, **truth))
    sigma = 0.003 * np.abs(clean).max()
    return function, x, clean + sigma * noise((40, len(clean))), sigma, truth


def test_a_batch_gives_each_fits_own_answer(case):
    function, x, ys, sigma, truth = case
    fits = pf.fit_many(function, x, ys, sigma, start=truth, engine="compiled")
    for row in 0, 17, 39:
        single = pf.fit(function, x, ys[row], sigma, start=truth, engine="python")
        errors = np.sqrt(single.covariance.diagonal())
        assert np.abs((fits.x[row] - single.x) / errors).max() < 0.01
        assert [fits.errors[name][row] for name in truth] == pytest.approx(errors, rel=0.01)


def test_a_masked_joint_fit_is_scipys(case):
    function, x, ys, sigma, truth = case
    mask = np.arange(ys.shape[1]) % 7 == 3
    data = {name: pf.Data(x, y, sigma, mask=mask) for name, y in zip("ab", ys, strict=False)}
    result = pf.fit_joint(function, data, shared=list(truth), start=truth, engine="compiled")
    true = np.array([*truth.values()], float)

    def residuals(shares):
        return ((ys[:2] - np.asarray(function(x, *true * shares))) / sigma)[:, ~mask].ravel()

    shares, errors = solved_by_scipy(residuals, np.ones(len(true)))
    assert np.abs((result.x / true - shares) / errors).max() < 0.01
    assert np.sqrt(result.covariance.diagonal()) == pytest.approx(errors * abs(true), rel=0.01)


@pytest.mark.parametrize("method", ["simulate", "mcmc"])
def test_draws_scatter_as_the_errors_say(case, method):
    function, x, ys, sigma, truth = case
    result = pf.fit(function, x, ys[0], sigma, start=truth, engine="compiled")
    assert result.problem.compiled
    samples = result.resample(method, seed=0, draws=400 if method == "simulate" else None)
    assert samples.errors == pytest.approx(result.errors, rel=0.15)
