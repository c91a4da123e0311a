"""Resamplers must not take a prior for certain knowledge."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import plugfit as pf

X = np.linspace(0, 1, 400)
Y = np.random.default_rng(0).normal(X, 0.2)
DESIGN = np.column_stack([X, X**0]) / 0.2


@pytest.mark.parametrize("method", ["bootstrap", "jackknife", "simulate"])
@pytest.mark.parametrize("prior", [stats.norm(1, 0.01), stats.lognorm(0.01), stats.uniform(0, 2)])
def test_errors_are_those_of_the_posterior(method, prior):
    precision = 0 if prior.dist.name == "uniform" else 1 / 0.01**2
    exact = np.sqrt(np.linalg.inv(DESIGN.T @ DESIGN + np.diag([precision, 0])).diagonal())
    samples = pf.fit("line", X, Y, 0.2, priors={"slope": prior}).resample(method, seed=0)
    assert list(samples.errors.values()) == approx(exact, rel=0.1)
    assert bool(samples.notes) == bool(precision)
