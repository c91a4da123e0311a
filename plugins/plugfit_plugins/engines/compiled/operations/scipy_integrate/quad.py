"""`quad`, `quad_vec` and `fixed_quad`."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial.legendre import leggauss

from ...solvers.generated import values_code
from ...solvers.inner import Closure, closure_of, placeholder, require_fitted
from ...solvers.inner_graph import CAPTURED, STATE, graph_of
from ...solvers.quadrature import Integral
from ...tracing.library_calls import holds_variable
from ...tracing.standin import values_of
from ...untraceable import Untraceable
from ..declare import current_recorder, substitute, takes_every_call, traces
from ..solving import solves, with_arguments

_DEFAULT_TOLERANCE = 1.49e-8  # SciPy's
_REFERENCE_OPTIONS = {"epsabs": 1e-300, "epsrel": 1e-10, "limit": 500, "full_output": True}
_POSITIONAL = 4  # the function, its limits and its arguments


def _infinite_sign(limit: Any) -> float:
    """1 for +∞, -1 for -∞, and otherwise 0."""
    value = 0.0 if holds_variable(limit) else float(values_of(limit))
    return math.copysign(1, value) if math.isinf(value) else 0.0


def _on_unit_interval(function: Callable[[Any], Any], a: Any, b: Any, u: Any) -> Any:
    """The integrand after a change of variable, which turns the limits into captured values."""
    from_infinity, to_infinity = _infinite_sign(a), _infinite_sign(b)
    if not (from_infinity or to_infinity):
        return function(a + (b - a) * u) * (b - a)
    if not to_infinity:
        return -_on_unit_interval(function, b, a, u)
    if from_infinity:
        return _on_unit_interval(function, 0.0, b, u) - _on_unit_interval(function, 0.0, a, u)
    return function(a + to_infinity * (1 - u) / u) * (to_infinity / (u * u))


def _refuse_moving_jumps(closure: Closure) -> None:
    """The derivative of such an integral has a term at the jump, which no integrand holds."""
    graph = graph_of(closure.function)
    pairs = zip(graph.numbers_of(CAPTURED), closure.captured, strict=True)
    fitted = [range(number, number + 1) for number, own in pairs if own.is_variable()]
    for switch in graph.switches:
        if switch.is_jump and graph.reads(switch.step, graph.numbers_of(STATE)):
            if any(graph.reads(switch.step, number) for number in fitted):
                raise Untraceable("its integrand changes form at a place that a parameter moves")


def _integral(func: Any, a: Any, b: Any, args: Any, tolerance: float) -> Any:
    function, u = with_arguments(func, args), placeholder(current_recorder())
    closure = closure_of(lambda: _on_unit_interval(function, a, b, u), [u], is_elementwise=True)
    require_fitted(closure.captured)
    _refuse_moving_jumps(closure)
    values_code(closure.function)  # now is the time to refuse
    fields = closure.function, not (_infinite_sign(a) or _infinite_sign(b))
    integrals = Integral.record(
        closure.captured, closure.rows.shape, *fields, numbers=closure.numbers, tolerance=tolerance
    )
    return closure.rows.seen_by_user(integrals)


def _reference(quad: Any, /, *args: Any, **options: Any) -> Any:
    """With the full output, it does not warn of an accuracy that the user has not asked for."""
    if len(args) > _POSITIONAL or options.get("weight") or options.get("full_output"):
        return quad(*args, **options)  # no such call is recorded
    return quad(*args, **options | _REFERENCE_OPTIONS)[:2]


@solves("scipy.integrate.quad", reference=_reference)
def _quad(
    func: Any,
    a: Any,
    b: Any,
    args: Any = (),
    *,
    epsabs: float = 0.0,
    epsrel: float = _DEFAULT_TOLERANCE,
    limit: int = 0,
    points: Any = None,
    **others: Any,
) -> Any:
    if used := [name for name, value in others.items() if value]:
        raise Untraceable(f"it calls quad with {used[0]}")
    edges = [a, b]
    for point in () if points is None else points:  # in any order, the pieces add up to the whole
        edges.insert(-1, np.clip(point, np.minimum(a, b), np.maximum(a, b)))
    pieces = itertools.pairwise(edges)
    return sum(_integral(func, *piece, args, epsrel or _DEFAULT_TOLERANCE) for piece in pieces), 0.0


@solves("scipy.integrate.quad_vec", reference=_reference)
def _quad_vec(
    f: Any, a: Any, b: Any, epsabs: float = 0.0, epsrel: float = _DEFAULT_TOLERANCE, **others: Any
) -> Any:
    return _quad(f, a, b, epsrel=epsrel, **others)


@traces("scipy.integrate.fixed_quad")
@takes_every_call  # its function's closure may hold parameters
def _fixed_quad(func: Any, a: Any, b: Any, args: Any = (), n: int = 5) -> Any:
    points, weights = leggauss(n)
    terms = weights * substitute(func)(a + (b - a) * ((points + 1) / 2), *args)
    return (b - a) / 2 * (np.sum(terms, -1) if terms.ndim > 1 else np.sum(terms)), None
