"""A in_units problem as the arguments of `scipy.optimize.minimize`."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from plugfit.kernels import Floats

from ..shared.natural_units import ScaledProblem
from .constraints import Constraint
from .methods import LOCAL, Uses

if TYPE_CHECKING:
    from scipy.optimize import Bounds, NonlinearConstraint


def default_options(method: str, scaled: ScaledProblem) -> dict[str, Any]:
    """Options in place of those of SciPy's own that do not suit a start at 0 in natural units."""
    k = len(scaled.origin)
    if method == "nelder-mead":
        inwards = np.where(scaled.upper > -scaled.lower, 1.0, -1.0)
        return {"initial_simplex": np.vstack([scaled.origin, np.diag(inwards)]), "adaptive": k > 4}
    return {"maxfun": 200 * (k + 1)} if method == "tnc" else {}


def scaled_bounds(scaled: ScaledProblem) -> "Bounds | None":
    """None if there are none."""
    from scipy.optimize import Bounds

    return Bounds(scaled.lower, scaled.upper) if scaled.problem.is_bounded else None


def scaled_constraints(
    scaled: ScaledProblem, constraints: list[Constraint]
) -> "list[NonlinearConstraint]":
    """Each as a function of z, in units of its own change over a natural step."""
    from scipy.optimize import NonlinearConstraint

    def in_units(constraint: Constraint, rows: NDArray[np.bool_]) -> NonlinearConstraint:
        sizes = constraint.sizes(scaled.problem.start, scaled.steps)[rows]

        def jacobian(z: Floats) -> Floats:
            return constraint.jacobian(scaled.x(z))[rows] * scaled.steps / sizes[:, None]

        def values(z: Floats) -> Floats:
            return constraint.values(scaled.x(z))[rows] / sizes

        lower, upper = constraint.lower[rows] / sizes, constraint.upper[rows] / sizes
        return NonlinearConstraint(values, lower, upper, jacobian)

    # SLSQP wants equalities apart from inequalities.
    kinds = ((c, rows) for c in constraints for rows in (c.lower == c.upper, c.lower != c.upper))
    return [in_units(constraint, rows) for constraint, rows in kinds if rows.any()]


def minimize_arguments(
    method: str, scaled: ScaledProblem, constraints: list[Constraint]
) -> dict[str, Any]:
    """The keywords that give a method all that it can use."""
    uses = LOCAL[method]
    return {
        "method": method,
        "fun": scaled.cost_and_gradient if Uses.GRADIENT in uses else scaled.cost,
        "jac": Uses.GRADIENT in uses,
        "hess": scaled.hessian if Uses.HESSIAN in uses else None,
        "bounds": scaled_bounds(scaled) if Uses.BOUNDS in uses else None,
        "constraints": scaled_constraints(scaled, constraints),
    }
