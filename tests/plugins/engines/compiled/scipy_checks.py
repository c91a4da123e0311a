"""Compare a traced model with plain calls of it, which are SciPy's own."""

import numpy as np

import plugfit as pf
from tests.oracles import assert_agrees, differenced, noise, solved_by_scipy, traced_model


def compiled(model, x, k, squared=True):
    """The engine's evaluator for a model of k parameters."""
    return traced_model(model, np.array(x, float), np.ones(k), squared)


def plainly(model, x, point):
    with np.errstate(all="ignore"):
        return np.ravel(model(np.array(x, float), *point))


def assert_values(model, x, point, rtol=1e-11, atol=0):
    """NaNs and infinities have to match too."""
    found = compiled(model, x, len(point)).jacobians(np.array([point], float))[0, -1]
    np.testing.assert_allclose(found, plainly(model, x, point), rtol=rtol, atol=atol)


def assert_derivatives(model, x, point, floor=1e-300, rtol=1e-6):
    """The first against SciPy's differences, and the second against differences of the first.

    Each row is judged at its own size, so that the tails count, but at no less than `floor`.
    """
    point, k = np.array(point, float), len(point)
    values = plainly(model, x, point)
    inside = np.isfinite(values)
    with np.errstate(all="ignore"):
        slopes = differenced(lambda p: plainly(model, x, p), point, 1e-5)[:, inside]
    assert inside.any() and np.isfinite(slopes).all()
    found = compiled(model, x, k).jacobians(point[None])[0, :-1, inside].T
    sizes = np.abs(values[inside]) + np.abs(slopes).max(axis=0) + floor
    np.testing.assert_allclose(found / sizes, slopes / sizes, rtol=0, atol=rtol)

    def total(*arguments):
        return np.where(inside, np.ravel(model(*arguments)), 0)

    summed = compiled(total, x, k, squared=False)
    bends = differenced(lambda p: summed.gradients(p[None])[0, :-1], point)
    halves = summed.expansions(point[None])[0, k + 1 :, :k]
    assert np.isfinite(bends).all()
    np.testing.assert_allclose(2 * halves, bends, rtol=0, atol=rtol * (1 + np.abs(bends).max()))


def assert_fits(model, x, truth):
    """On the compiled engine, to SciPy's values and errors."""
    clean = model(x, *truth)
    sigma = 1e-3 * np.ptp(clean)
    y = clean + sigma * noise(clean.shape)
    best = solved_by_scipy(lambda p: (y - model(x, *p)) / sigma, truth)
    start = list(1.002 * np.array(truth))
    assert_agrees(pf.fit(model, x, y, sigma, start=start, engine="compiled"), *best, within=0.01)
