"""Plain calls of a model, with SciPy's solvers made accurate.

With `solve_ivp`'s default tolerance a model may be off by several errors, and is too noisy for
finite differences. So a copy of its code is called, with plain numbers, in which each solver is
asked for about ten digits. A recording is compared with that, and the Python engine fits it.
"""

import copy
import sys
import types
import weakref
from typing import Any

import attrs
import numpy as np

from plugfit.cost import Function, Terms

from ..tracing import handlers
from ..tracing.copying import Copying, with_ties
from ..tracing.packages import package_of
from ..tracing.reach import Reach, users_code

TOLERANCE = 1e-9  # that such a call usually keeps, over a whole solution

_WITHOUT_SOLVERS = {"numpy", "math", "cmath"}  # a proxy for these would only slow the call
_ODE_SOLVERS = {"odeint", "solve_ivp"}
_seen_without: weakref.WeakSet[types.FunctionType] = weakref.WeakSet()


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


def has_rough_solver(terms: Terms) -> bool:
    """Whether they solve an ODE by SciPy, in code that a copy can stand in for. It cannot if the
    code assigns to a global or the like."""
    if "scipy.integrate" not in sys.modules:
        return False
    roots = users_code(terms)
    is_one_function = len(roots) == 1 and type(roots[0]) is types.FunctionType
    if is_one_function and roots[0] in _seen_without:  # the search is a tenth of a small fit
        return False
    reach = Reach(roots)
    if not (has_solver := reach.uses_any(_ODE_SOLVERS)) and is_one_function:
        _seen_without.add(roots[0])
    return has_solver and not reach.rebinds
