"""Answers from outside plugfit, and the small problems that several test files share."""

import os
import subprocess
import sys
import textwrap

import numpy as np
from scipy.optimize import least_squares

from plugfit_plugins.engines.compiled.tracing import handlers
from plugfit_plugins.engines.compiled.tracing.recorder import Recorder
from plugfit_plugins.engines.compiled.translation import compile_terms


def decay(t, amp, tau, base=0.0):
    return amp * np.exp(-t / tau) + base


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


T = np.linspace(0, 10, 40)
Y = decay(T, 5, 2, 1) + 0.1 * noise(40)
START = {"amp": 4, "tau": 3}


def solved_by_scipy(residuals, start):
    """Values and errors for standardised residuals of parameters that are about 1 in size."""
    found = least_squares(residuals, start, "3-point", xtol=1e-14, ftol=1e-14, gtol=1e-14)
    return found.x, np.sqrt(np.linalg.inv(found.jac.T @ found.jac).diagonal())


def solved_linearly(design, y, sigma=1.0):
    inverse = np.linalg.pinv(design / np.reshape(sigma, (-1, 1)))
    return inverse @ (y / sigma), np.linalg.norm(inverse, axis=1)


BEST = solved_by_scipy(lambda p: (Y - decay(T, *p)) / 0.1, [5, 2, 1])


def assert_agrees(result, values, errors, within=1e-3):
    """The free values are within that share of an error, and the errors within that share."""
    assert result.ok, result.flags
    np.testing.assert_allclose((result.x - values) / errors, 0, atol=within)
    np.testing.assert_allclose(np.sqrt(result.covariance.diagonal()), errors, rtol=within)


def compiled(function, x, k, squared=True):
    """The engine's evaluator for function(x, p0, p1, ...)."""
    handlers.load("numpy")
    recorder = Recorder()
    with np.errstate(all="ignore"):
        terms = function(recorder.load(np.array(x, float)), *recorder.parameters(k))
        return compile_terms(recorder, terms, k, squared)


def differenced(function, point, step=1e-4):
    """Fourth-order central differences, one row for each entry of the point."""

    def slope(move):
        near = function(point + move) - function(point - move)
        far = function(point + 2 * move) - function(point - 2 * move)
        return (8 * near - far) / (12 * step)

    return np.array([slope(move) for move in step * np.eye(len(point))])


def run_python(code, *arguments, **environment):
    """Run a script in a new process, which must succeed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env={**os.environ, **{name: str(value) for name, value in environment.items()}},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done
