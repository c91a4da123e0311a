"""A bridge to scipy.optimize: every method of `minimize`, and the global solvers."""

import warnings
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ...kit import options as option
from ..shared.natural_units import ScaledProblem, in_passes
from .arguments import default_options, minimize_arguments
from .constraints import Constraint, are_constraints, as_list
from .global_solvers import search_globally
from .methods import GLOBAL, METHODS, Uses, default_method, known_method

_PASSES = 5  # of a local method, each in the units of where the last one ended
_EFFORT_OPTIONS = {"maxiter", "maxfev", "maxfun"}  # with one of these, the user means one pass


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

    method: str | None = attrs.field(default=None, converter=known_method)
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
        able = [name for name, uses in METHODS.items() if Uses.CONSTRAINTS in uses]
        if as_list(self.constraints) and self.method and self.method not in able:
            raise pf.InputError(
                f"The method {self.method} takes no constraints. These do: {pf.listed(able, 10)}."
            )

    @property
    def needs(self) -> tuple[str, ...]:
        """Most global solvers need finite bounds."""
        return ("bounds",) if Uses.BOUNDS in GLOBAL.get(self.method or "", Uses.NOTHING) else ()

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        """SciPy's minimum. The verdict is told of the constraints that bind there."""
        from scipy import optimize

        constraints = [Constraint(item, problem) for item in as_list(self.constraints)]
        if constraints:
            problem.constrain(lambda x: _normals(constraints, x))
        here, options = problem, dict(self.options or {})
        method = self.method or default_method(bool(constraints))
        with warnings.catch_warnings():
            # The core judges the fit, so SciPy's remarks on its progress would only confuse.
            warnings.filterwarnings("ignore", module="scipy")
            warnings.filterwarnings("ignore", category=RuntimeWarning, module=__name__)
            warnings.filterwarnings("error", "Unknown solver options", optimize.OptimizeWarning)
            try:
                if method in GLOBAL:
                    here = problem.restart(
                        search_globally(problem, method, options, constraints, rng)
                    )
                    problem.note(
                        f"This is the best that {method} found; a lower minimum may exist."
                    )
                    method, options = default_method(bool(constraints)), {}
                x = self._descend(here, method, options, constraints)
            except optimize.OptimizeWarning as error:
                raise pf.InputError(
                    f"{error}. See scipy.optimize.show_options('minimize', {method!r})."
                ) from None
        if constraints:
            problem.constrain(lambda end: _checked_normals(problem, constraints, end))
        return x

    def _descend(
        self,
        problem: pf.Problem,
        method: str,
        options: dict[str, Any],
        constraints: list[Constraint],
    ) -> Floats:
        """Run a method of `scipy.optimize.minimize`, and again if it stops short."""
        from scipy import optimize

        def solve(scaled: ScaledProblem) -> Floats:
            return optimize.minimize(
                x0=scaled.origin,
                tol=self.tolerance,
                options=default_options(method, scaled) | options,
                **minimize_arguments(method, scaled, constraints),
            ).x

        passes = 1 if options.keys() & _EFFORT_OPTIONS else _PASSES
        return in_passes(problem, solve, passes, may_hold=not constraints)


def _normals(constraints: list[Constraint], x: Floats) -> Floats:
    return np.vstack([constraint.normals(x) for constraint in constraints])


def _checked_normals(problem: pf.Problem, constraints: list[Constraint], x: Floats) -> Floats:
    """For the last verdict, which may come after a later stage that knew no constraints."""
    if not all(constraint.is_met(x) for constraint in constraints):
        problem.doubt(
            "The constraints are not met. Check that they and the bounds can all hold, start "
            'where they do, and run no other optimizer after "scipy".'
        )
    return _normals(constraints, x)


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"scipy": Scipy}
