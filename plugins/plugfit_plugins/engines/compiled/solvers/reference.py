"""The plain call that a recording with solvers is compared with.

The user's own call will not do: with `solve_ivp`'s default tolerance it may be off by several
errors. So a copy of the code is called, with plain numbers, in which each of SciPy's solvers is
asked for about ten digits.
"""

import copy
import types
from typing import Any

import numpy as np

from plugfit.cost import Terms

from ..tracing import handlers
from ..tracing.copying import Copying, with_ties
from ..tracing.packages import package_of

_WITHOUT_SOLVERS = {"numpy", "math", "cmath"}  # a proxy for these would only slow the call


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


def reference_terms(terms: Terms) -> Terms:
    """The same terms, with accurate solvers."""

    def function(objective: Any, values: Any) -> Any:
        tightened = _Tightening()
        return tightened(terms.function)(tightened(objective), values)

    return with_ties(terms, _Tightening())._replace(function=function)
