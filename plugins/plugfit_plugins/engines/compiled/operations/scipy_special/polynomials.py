"""Orthogonal polynomials of a constant degree, by their recurrences."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special as sp

from ...tracing.library_calls import holds_variable
from ...tracing.standin import on_values, values_of
from ...untraceable import Untraceable
from ..arguments import as_array
from ..declare import traces

# From n, any further arguments and x: the a and b of P(n + 1) = a·P(n) - b·P(n - 1).
_RECURRENCES: dict[np.ufunc, Callable[..., tuple[Any, Any]]] = {
    sp.eval_legendre: lambda n, x: ((2 * n + 1) / (n + 1) * x, n / (n + 1)),
    sp.eval_chebyt: lambda n, x: (2 * x if n else x, 1),
    sp.eval_chebyu: lambda n, x: (2 * x, 1),
    sp.eval_hermite: lambda n, x: (2 * x, 2 * n),
    sp.eval_hermitenorm: lambda n, x: (x, n),
    sp.eval_laguerre: lambda n, x: ((2 * n + 1 - x) / (n + 1), n / (n + 1)),
    sp.eval_genlaguerre: lambda n, a, x: ((2 * n + 1 + a - x) / (n + 1), (n + a) / (n + 1)),
    sp.eval_gegenbauer: lambda n, a, x: (2 * (n + a) / (n + 1) * x, (n + 2 * a - 1) / (n + 1)),
}


def _polynomial(ufunc: np.ufunc, degree: Any, *others: Any) -> Any:
    arguments = [as_array(other) for other in others]
    if holds_variable(degree) or not holds_variable(arguments):
        return on_values(ufunc, (degree, *others), {})
    degrees = np.asarray(values_of(degree))
    if np.any((degrees < 0) | (degrees % 1 != 0)):
        raise Untraceable(f"it calls {ufunc.__name__} with a degree that is no natural number")
    before, current = 0, 1 + 0 * functools.reduce(np.add, arguments)
    result = current + 0 * degrees if degrees.ndim else current
    for n in range(int(degrees.max())):
        a, b = _RECURRENCES[ufunc](n, *arguments)
        before, current = current, a * current - b * before
        result = np.where(degrees > n, current, result) if degrees.ndim else current
    return result


for _ufunc in _RECURRENCES:
    traces(f"scipy.special.{_ufunc.__name__}")(functools.partial(_polynomial, _ufunc))
