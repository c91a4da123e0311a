"""The ODE models rewritten for CasADi and diffrax, which give SciPy's MINPACK exact Jacobians."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

_TOLERANCE = 1e-8  # as `odeint` has it
_FAILED = 1e6  # a residual from which MINPACK steps back


class Rewritten(NamedTuple):
    slopes: Callable  # of (t, y, p, m), where m has the library's functions
    first: Callable  # the initial state, of p
    observed: dict  # the factor on each state that is measured
    is_stiff: bool = False
    absolute: float = _TOLERANCE


def _hires(t, y, p, m):
    first, second, third, binding, release = p
    bound = binding * y[5] * y[7]
    return [
        second * y[1] + third * y[2] + 0.0007 - first * y[0],
        first * y[0] - (second + third) * y[1],
        second * y[3] + 0.035 * y[4] - (first + third) * y[2],
        third * y[1] + first * y[2] - (0.69 + second) * y[3],
        second * (y[5] + y[6]) - (0.035 + first) * y[4],
        0.69 * (y[3] + y[6]) + first * y[4] - second * y[5] - bound,
        bound - release * y[6],
        release * y[6] - bound,
    ]


def _robertson(t, y, p, m):
    made, lost = p[0] * y[0] - p[2] * y[1] * y[2], p[1] * y[1] ** 2
    return [-made, made - lost, lost]


def _enzyme(t, y, p, m):
    bound, turned = 10 ** p[0] * y[0] * y[1] - 100 * y[2], p[1] * y[2]
    return [turned - bound, -bound, bound - turned, turned]


def _repressilator(t, y, p, m):
    rna = [p[0] / (1 + y[3 + (i - 1) % 3] ** p[2]) + p[1] - y[i] for i in range(3)]
    return rna + [p[3] * (y[i] - y[3 + i]) for i in range(3)]


def _invasion(t, u, p, m):
    sides = [u[max(i - 1, 0)] + u[min(i + 1, 29)] for i in range(30)]
    return [900 * p[0] * (sides[i] - 2 * u[i]) + p[1] * u[i] * (1 - u[i] / p[2]) for i in range(30)]


def _sir(t, y, p, m):
    new, recovered = p[0] * y[0] * y[1] / 1e5, p[1] * y[1]
    return [-new, new - recovered, recovered]


def _each(places, factor=1):
    return dict.fromkeys(places, factor)


REWRITTEN = {
    "lotka_volterra": Rewritten(
        lambda t, y, p, m: [y[0] * (p[0] - p[1] * y[1]), y[1] * (p[3] * y[0] - p[2])],
        lambda p: [p[4], p[5]],
        _each([0, 1]),
    ),
    "sir": Rewritten(_sir, lambda p: [99_980, 20, 0], {1: 1}),
    "driven_pendulum": Rewritten(
        lambda t, y, p, m: [y[1], p[2] * m.cos(p[3] * t) - p[0] * m.sin(y[0]) - p[1] * y[1]],
        lambda p: [p[4], 0],
        {0: 1},
    ),
    "repressilator": Rewritten(_repressilator, lambda p: [1, 0.5, 3, 2, 1, 3], _each([3, 4, 5])),
    "fitzhugh_nagumo": Rewritten(
        lambda t, y, p, m: [
            p[2] * (y[0] - y[0] ** 3 / 3 + y[1]),
            (p[0] - y[0] - p[1] * y[1]) / p[2],
        ],
        lambda p: [-1, 1],
        _each([0, 1]),
    ),
    "chain_of_thirty": Rewritten(
        lambda t, y, p, m: [(p[i - 1] * y[i - 1] if i else 0) - p[i] * y[i] for i in range(30)],
        lambda p: np.eye(30)[0].tolist(),
        _each(range(30), 10),
    ),
    "robertson": Rewritten(_robertson, lambda p: [1, 0, 0], {0: 1, 1: 2e4, 2: 1}, True, 1e-12),
    "enzyme": Rewritten(_enzyme, lambda p: [2e-7, 3e-4, 0, 0], {3: 1e4}, True, 1e-14),
    "hires": Rewritten(
        _hires, lambda p: [1, *[0] * 6, 0.0057], {0: 5, 3: 2, 4: 5, 5: 1, 7: 100}, True
    ),
    "invasion": Rewritten(
        _invasion,
        lambda p: (0.3 * np.exp(-np.arange(30) / 3)).tolist(),
        _each(range(0, 30, 7)),
        True,
    ),
}


def _fitter(trial, curve, jacobian):
    y, start = trial.y.ravel(), np.hstack([*trial.start.values()])

    def residuals(p):
        try:
            return np.nan_to_num((np.ravel(curve(p)) - y) / trial.sigma, True, *[_FAILED] * 3)
        except RuntimeError:  # CVODES gave up
            return np.full(len(y), _FAILED)

    def fit():
        found = least_squares(
            residuals,
            start,
            lambda p: np.asarray(jacobian(p)) / trial.sigma,
            method="lm",
            x_scale="jac",
        )
        return found.x, np.sqrt(np.linalg.inv(found.jac.T @ found.jac).diagonal())

    return fit


def by_casadi(model, trial):
    """A function that fits, by CVODES: with BDF if the model is stiff, and else with Adams."""
    import casadi

    k = len(np.hstack([*trial.start.values()]))
    t, p = casadi.SX.sym("t"), casadi.SX.sym("p", k)
    y = casadi.SX.sym("y", len(model.first(np.ones(k))))
    slopes = model.slopes(t, casadi.vertsplit(y), casadi.vertsplit(p), casadi)
    options = {"reltol": _TOLERANCE, "abstol": model.absolute, "disable_internal_warnings": True}
    options |= {"show_eval_warnings": False}
    if not model.is_stiff:
        options |= {"linear_multistep_method": "adams", "nonlinear_solver_iteration": "functional"}
    problem = {"t": t, "x": y, "p": p, "ode": casadi.vertcat(*slopes)}
    solver = casadi.integrator("solver", "cvodes", problem, 0, trial.x.tolist(), options)
    p = casadi.MX.sym("p", k)
    states = solver(x0=casadi.vertcat(*model.first(p)), p=p)["xf"]
    curve = casadi.vertcat(*(factor * states[i, :].T for i, factor in model.observed.items()))
    values = casadi.Function("values", [p], [curve], {"ad_weight": 0})
    jacobian = values.factory("jacobian", ["i0"], ["jac:o0:i0"])
    return _fitter(trial, lambda p: values(p).full(), lambda p: jacobian(p).full())


def by_diffrax(model, trial):
    """The same by jitted Kvaerno5 or Dopri8, with forward derivatives."""
    import diffrax
    import jax

    jax.config.update("jax_enable_x64", True)
    jnp = jax.numpy

    def curve(p):
        states = diffrax.diffeqsolve(
            diffrax.ODETerm(lambda t, y, p: jnp.array(model.slopes(t, y, p, jnp))),
            diffrax.Kvaerno5() if model.is_stiff else diffrax.Dopri8(),
            0.0,
            trial.x[-1],
            None,
            jnp.array(model.first(p), float),
            p,
            saveat=diffrax.SaveAt(ts=trial.x),
            stepsize_controller=diffrax.PIDController(_TOLERANCE, model.absolute),
            adjoint=diffrax.ForwardMode(),
            max_steps=20_000,
            throw=False,
        ).ys
        return jnp.concatenate([factor * states[:, i] for i, factor in model.observed.items()])

    return _fitter(trial, jax.jit(curve), jax.jit(jax.jacfwd(curve)))
