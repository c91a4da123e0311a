"""For a plugin that calls a fit's model itself, and should get the curve that was fitted."""

import sys
from typing import TypeVar

from plugfit.cost import Evaluator

Item = TypeVar("Item")


def as_fitted(item: Item, evaluator: Evaluator) -> Item:
    """A model or an objective, whose solvers are accurate if the evaluator's were."""
    if not evaluator.tolerance:
        return item
    from ..engines.compiled.solvers.reference import accurate

    return accurate(item)


def giving_up_in_time(item: Item) -> Item:
    """The same for calls at wild values, where an ODE solver of SciPy's might never return."""
    if "scipy.integrate" not in sys.modules:
        return item
    from ..engines.compiled.solvers.reference import OdeSolver, accurate, ode_solver_of

    return accurate(item) if ode_solver_of([item]) is OdeSolver.ADJUSTABLE else item
