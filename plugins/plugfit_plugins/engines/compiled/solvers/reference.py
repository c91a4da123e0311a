"""Plain calls of a model, with SciPy's solvers made accurate.

With `solve_ivp`'s default tolerance a model may be off by several errors, and is too noisy for
finite differences. So a copy of its code is called, with plain numbers, in which each solver is
asked for about ten digits. A recording is compared with that, and the Python engine fits it.
"""

import copy
import enum
import sys
import types
from typing import Any

import attrs
import numpy as np

from plugfit.cost import Function, Terms

from ..tracing import handlers
from ..tracing.copying import Copying, with_ties
from ..tracing.packages import package_of
from ..tracing.reach import Reach

TOLERANCE = 1e-9  # that such a call usually keeps, over a whole solution

_WITHOUT_SOLVERS = {"numpy", "math", "cmath"}  # a proxy for these would only slow the call
_SOLVER_FUNCTIONS = {"odeint", "solve_ivp"}
_SOLVER_OBJECTS = {"set_initial_value", "RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA"}


class _Tightening(Copying):
    """Gives the accurate forms of the solvers, and copies of what may lead to one."""

    def _substitute(self, item: Any) -> Any:
        if type(item) is np.vectorize:
            twin: Any = copy.copy(item)
            twin.pyfunc, twin._ufunc = self(item.pyfunc), {}
            return twin
        is_module = isinstance(item, types.ModuleType)
        if is_module and package_of(item) in _WITHOUT_SOLVERS:
            return item
        return super()._substitute(item)

    def _library_call(self, item: Any) -> Any:
        return getattr(handlers.HANDLERS.get(id(item)), "reference", item)

    def _leads_to_code(self, item: Any) -> bool:
        return package_of(item) not in ("numpy", "scipy") and super()._leads_to_code(item)


def accurate(item: Any) -> Any:
    """A function, a model or an objective, as it is with accurate solvers."""
    return _Tightening()(item)


@attrs.frozen
class _AccurateFunction:
    """It copies the code anew for each call, and so sees any change to that."""

    function: Function

    def __call__(self, objective: Any, values: Any) -> Any:
        tightened = _Tightening()
        return tightened(self.function)(tightened(objective), values)


def reference_terms(terms: Terms) -> Terms:
    """The same terms, with accurate solvers."""
    return with_ties(terms, _Tightening())._replace(function=_AccurateFunction(terms.function))


class OdeSolver(enum.Enum):
    """Whether some code solves an ODE by SciPy."""

    NONE = enum.auto()
    ADJUSTABLE = enum.auto()  # a copy of the code can ask it for more digits
    ROUGH = enum.auto()  # it cannot, or the code assigns to a global, which a copy would not


def ode_solver_of(roots: list[Any]) -> OdeSolver:
    """From the names in the code that these reach."""
    if "scipy.integrate" not in sys.modules:
        return OdeSolver.NONE
    reach = Reach(roots)
    if reach.uses_any(_SOLVER_FUNCTIONS):
        return OdeSolver.ROUGH if reach.rebinds else OdeSolver.ADJUSTABLE
    return OdeSolver.ROUGH if reach.uses_any(_SOLVER_OBJECTS) else OdeSolver.NONE
