"""Answers from outside plugfit, and the small problems that several test files share."""

import os
import subprocess
import sys
import textwrap

import attrs
import numpy as np
from scipy.optimize import least_squares

import plugfit as pf
from plugfit.cost import Terms, terms_of
from plugfit.inputs import plain_parameters
from plugfit_plugins.engines.compiled.tracing import handlers
from plugfit_plugins.engines.compiled.tracing.recorder import Recorder
from plugfit_plugins.engines.compiled.translation import compile_terms, traced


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


def traced_model(function, x, start, squared=True):
    """The same by the engine's whole way of tracing, which can meet any call."""

    @attrs.frozen
    class ModelAlone(pf.DataObjective):
        kind, requires = "residuals", ()

        def terms(self, values):
            return function(self.data.x.copy(), *values.values())

    objective, names = (
        ModelAlone(lambda x: function, pf.Data(x, x)),
        tuple("abcdefgh"[: len(start)]),
    )
    parameters = plain_parameters(names, dict(zip(names, start, strict=True)), None)
    with np.errstate(all="ignore"):
        return traced(Terms(objective, parameters, terms_of, squared, None, {}, ""))


def assert_traced_rightly(function, x, start, *others):
    """One recording's values, slopes and Hessian, at the start and at other points."""
    evaluator = traced_model(function, x, start)

    def terms(point):
        values = np.asarray(function(x.copy(), *point)).ravel()
        return np.r_[values.real, values.imag] if np.iscomplexobj(values) else values

    def assert_close(found, expected, share):
        np.testing.assert_allclose(found, expected, atol=share * np.abs(expected).max(), rtol=0)

    for point in np.array([start, *others]):
        k, rows = len(point), evaluator.jacobians(point[None])[0]
        assert_close(evaluator.terms(point[None])[0], terms(point), 1e-11)
        assert_close(rows, [*differenced(terms, point, 1e-5), terms(point)], 1e-8)
        expansion = evaluator.expansions(point[None])[0]
        half = expansion[:k, :k].T @ expansion[:k] + expansion[k + 1 :]
        assert_close(half[:, k], rows[:k] @ rows[k], 1e-10)
        hessian = differenced(lambda p: evaluator.gradients(p[None])[0, :-1], point, 1e-5)
        assert_close(2 * half[:, :k], hessian, 1e-7)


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
