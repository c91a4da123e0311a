"""A bridge to scipy.optimize: every method of `minimize`, and the global solvers."""

import inspect
import warnings
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ...kit import options as option
from ..shared.natural_units import Scaled, in_passes
from .constraints import Constraint, are_constraints, as_list

# What each method can use: the gradient, the Hessian, bounds, and constraints.
_LOCAL = {
    "nelder-mead": "b",
    "powell": "",  # with bounds it searches their whole width, and leaves the start's basin
    "cg": "g",
    "bfgs": "g",
    "newton-cg": "gh",
    "l-bfgs-b": "gb",
    "tnc": "gb",
    "cobyla": "bc",
    "cobyqa": "bc",
    "slsqp": "gbc",
    "trust-constr": "ghbc",
    "dogleg": "gh",
    "trust-ncg": "gh",
    "trust-exact": "gh",
    "trust-krylov": "gh",
}
_GLOBAL = {
    "basinhopping": "c",
    "brute": "b",
    "differential_evolution": "bc",
    "direct": "b",
    "dual_annealing": "b",
    "shgo": "bc",
}
_USES = _LOCAL | _GLOBAL
_PASSES = 5
_CAPS = {"maxiter", "maxfev", "maxfun"}


def _known_method(name: Any) -> Any:
    spellings = {method.replace("_", "-"): method for method in _USES}
    if name is not None and (key := str(name).lower().replace("_", "-")) not in spellings:
        raise pf.InputError(f"SciPy has no method {name!r}. {pf.suggest(name, _USES)}")
    return name and spellings[key]


@attrs.frozen
class Scipy:
    """For general constraints, or for a method of SciPy's that you already trust.

    SciPy sees the problem in natural units, with plugfit's derivatives. Every method keeps to the
    bounds, and a global solver's best point is polished.

    Options:
        method: one of `scipy.optimize.minimize`, or "differential_evolution", "dual_annealing",
            "basinhopping", "shgo", "direct" or "brute". "L-BFGS-B", or "SLSQP" with constraints.
        constraints: one or a list, in SciPy's forms, on the vector of free parameters.
        tolerance: SciPy's `tol`, in natural units.
        options: the method's own options, or the global solver's keywords.
    """

    method: str | None = attrs.field(default=None, converter=_known_method)
    constraints: object = option.checked(
        (),
        are_constraints,
        'a LinearConstraint, a NonlinearConstraint, a dict with "type" and "fun", or a list',
    )
    tolerance: float = option.positive(1e-10)
    options: Mapping[str, Any] | None = option.checked(
        None, lambda value: isinstance(value, Mapping), "a dict"
    )

    def __attrs_post_init__(self) -> None:
        if as_list(self.constraints) and self.method and "c" not in _USES[self.method]:
            able = pf.listed((name for name, uses in _USES.items() if "c" in uses), 10)
            raise pf.InputError(f"The method {self.method} takes no constraints. These do: {able}.")

    @property
    def needs(self) -> tuple[str, ...]:
        return ("bounds",) if "b" in _GLOBAL.get(self.method or "", "") else ()

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        from scipy import optimize

        limits = [Constraint(item, problem) for item in as_list(self.constraints)]
        if limits:
            problem.constrain(lambda x: _normals(limits, x))
        here, method, own = problem, self.method, dict(self.options or {})
        with warnings.catch_warnings():
            # The core judges the fit, so SciPy's remarks on its progress would only confuse.
            warnings.filterwarnings("ignore", module="scipy")
            warnings.filterwarnings("ignore", category=RuntimeWarning, module=__name__)
            warnings.filterwarnings("error", "Unknown solver options", optimize.OptimizeWarning)
            try:
                if method in _GLOBAL:
                    here = problem.restart(_searched(problem, method, own, limits, rng))
                    problem.note(
                        f"This is the best that {method} found; a lower minimum may exist."
                    )
                    method, own = None, {}
                method = method or ("slsqp" if limits else "l-bfgs-b")
                x = in_passes(
                    here,
                    lambda view: (
                        optimize.minimize(
                            x0=view.origin,
                            tol=self.tolerance,
                            options=_defaults(method, view) | own,
                            **_arguments(method, view, limits),
                        ).x
                    ),
                    1 if own.keys() & _CAPS else _PASSES,
                    may_hold=not limits,
                )
            except optimize.OptimizeWarning as error:
                raise pf.InputError(
                    f"{error}. See scipy.optimize.show_options('minimize', {method!r})."
                ) from None
        if limits:
            problem.constrain(lambda end: _checked_normals(problem, limits, end))
        return x


def _normals(limits: list[Constraint], x: Floats) -> Floats:
    return np.vstack([limit.normals(x) for limit in limits])


def _checked_normals(problem: pf.Problem, limits: list[Constraint], x: Floats) -> Floats:
    """For the last verdict, which may come after a later stage that knew no constraints."""
    if not all(limit.is_met(x) for limit in limits):
        problem.doubt(
            "The constraints are not met. Check that they and the bounds can all hold, start "
            'where they do, and run no other optimizer after "scipy".'
        )
    return _normals(limits, x)


def _defaults(method: str, view: Scaled) -> dict[str, Any]:
    """Those of SciPy's own that do not suit a start at 0 in natural units."""
    k = len(view.origin)
    if method == "nelder-mead":
        inwards = np.where(view.upper > -view.lower, 1.0, -1.0)
        return {"initial_simplex": np.vstack([view.origin, np.diag(inwards)]), "adaptive": k > 4}
    return {"maxfun": 200 * (k + 1)} if method == "tnc" else {}


def _bounds(view: Scaled) -> Any:
    from scipy.optimize import Bounds

    return Bounds(view.lower, view.upper) if view.problem.is_bounded else None


def _constraints(view: Scaled, limits: list[Constraint]) -> list[Any]:
    from scipy.optimize import NonlinearConstraint

    def scaled(limit: Constraint, rows: Any) -> Any:
        sizes = limit.sizes(view.problem.start, view.steps)[rows]

        def jacobian(z: Floats) -> Floats:
            return limit.jacobian(view.x(z))[rows] * view.steps / sizes[:, None]

        def values(z: Floats) -> Floats:
            return limit.values(view.x(z))[rows] / sizes

        lower, upper = limit.lower[rows] / sizes, limit.upper[rows] / sizes
        return NonlinearConstraint(values, lower, upper, jacobian)

    # SLSQP wants equalities apart from inequalities.
    kinds = ((c, rows) for c in limits for rows in (c.lower == c.upper, c.lower != c.upper))
    return [scaled(limit, rows) for limit, rows in kinds if rows.any()]


def _arguments(method: str, view: Scaled, limits: list[Constraint]) -> dict[str, Any]:
    uses = _LOCAL[method]
    return {
        "method": method,
        "fun": view.cost_and_gradient if "g" in uses else view.cost,
        "jac": "g" in uses,
        "hess": view.hessian if "h" in uses else None,
        "bounds": _bounds(view) if "b" in uses else None,
        "constraints": _constraints(view, limits),
    }


def _searched(
    problem: pf.Problem,
    method: str,
    own: dict[str, Any],
    limits: list[Constraint],
    rng: np.random.Generator,
) -> Floats:
    """Run a global solver, with an effort that leaves some of the budget for polishing."""
    from scipy import optimize

    solver, view, k = getattr(optimize, method), Scaled(problem), len(problem.names)
    for name in own.keys() - (known := inspect.signature(solver).parameters):
        raise pf.InputError(f"{method} has no option {name!r}. {pf.suggest(name, known)}")
    effort, box = int(min(0.7 * problem.remaining, 10_000 * k)), _bounds(view)
    constraints = _constraints(view, limits)
    settings: dict[str, Any]

    def cost(z: Floats) -> float:
        return view.costs(np.array(z, float, ndmin=2)).item()

    if method == "differential_evolution":
        settings = {"x0": view.origin, "polish": False, "rng": rng, "constraints": constraints}
        settings |= {"maxiter": max(effort // (own.get("popsize", 15) * k) - 1, 1)}
        settings |= {"tol": 0, "atol": 1e-6}  # its relative test depends on the cost's offset
        if limits or own.keys() & {"updating", "workers", "polish"}:
            return view.x(solver(cost, box, **settings | own).x)
        settings |= {"vectorized": True, "updating": "deferred"}
        return view.x(solver(lambda z: view.costs(z.T), box, **settings | own).x)
    if method == "brute":
        settings = {"Ns": min(max(int(effort ** (1 / k)), 2), 1000), "finish": None} | own
        if settings["Ns"] ** k > problem.remaining:
            raise pf.InputError(
                f"brute would need {settings['Ns']}^{k} points, more than the budget. "
                'Lower Ns, raise max_evaluations, or use "multistart".'
            )
        return view.x(np.ravel(solver(cost, [*zip(box.lb, box.ub, strict=True)], **settings)))
    if method == "basinhopping":
        local = _arguments("slsqp" if limits else "l-bfgs-b", view, limits)
        hop = np.median(np.nan_to_num((view.upper - view.lower) / 3, posinf=10).clip(max=1000))
        settings = {"minimizer_kwargs": local, "stepsize": hop, "rng": rng}
        settings["callback"] = lambda *_: problem.remaining < 0.4 * effort
        return view.x(solver(local.pop("fun"), view.origin, **settings | own).x)
    if method == "shgo":
        settings = {"constraints": constraints or None, "sampling_method": "sobol", "n": 256}
        found = solver(view.cost, box, **settings | own).x
        return problem.start if found is None else view.x(found)
    settings = {"maxfun": effort}
    if method == "dual_annealing":
        settings |= {"x0": view.origin, "rng": rng}
    return view.x(solver(cost, box, **settings | own).x)


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"scipy": Scipy}
