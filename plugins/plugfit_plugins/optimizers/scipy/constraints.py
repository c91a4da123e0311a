"""General constraints in SciPy's forms, as one function with a lower and an upper limit."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import plugfit as pf
from plugfit.kernels import Floats

_STEP = 1e-4  # of a natural step, for differences
_BINDING = 1e-4  # natural steps from a limit


def as_list(constraints: object) -> list[object]:
    """The option `constraints`, which may be a single one, as a list."""
    return list(constraints) if isinstance(constraints, list | tuple) else [constraints]


def are_constraints(value: object) -> bool:
    """Whether this is one constraint in any of SciPy's three forms, or a list of them."""

    def is_one(item: object) -> bool:
        if isinstance(item, Mapping):
            is_known = item.keys() <= {"type", "fun", "jac", "args"}
            return is_known and item.get("type") in ("eq", "ineq") and callable(item.get("fun"))
        return hasattr(item, "lb") and (hasattr(item, "A") or hasattr(item, "fun"))

    return all(map(is_one, as_list(value)))


class _Parts(NamedTuple):
    function: Callable[[Floats], ArrayLike]
    jacobian: Callable[[Floats], Any] | None  # it gives an array or a sparse matrix
    lower: ArrayLike
    upper: ArrayLike


def _parts(item: Any) -> _Parts:
    """Of a dict, a LinearConstraint or a NonlinearConstraint."""
    if isinstance(item, Mapping):
        args, jacobian = item.get("args", ()), item.get("jac")
        return _Parts(
            function=lambda x: item["fun"](x, *args),
            jacobian=(lambda x: jacobian(x, *args)) if jacobian else None,
            lower=0,
            upper=0.0 if item["type"] == "eq" else math.inf,
        )
    if hasattr(item, "A"):
        return _Parts(lambda x: item.A @ x, lambda x: item.A, item.lb, item.ub)
    return _Parts(item.fun, item.jac if callable(item.jac) else None, item.lb, item.ub)


class Constraint:
    """lower ≤ values(x) ≤ upper, for x the vector of free parameters."""

    def __init__(self, item: object, problem: pf.Problem) -> None:
        self._function, self._jacobian, lower, upper = _parts(item)
        self._problem = problem
        try:
            shape = self.values(problem.start).shape
            self.lower, self.upper = np.broadcast_to(lower, shape), np.broadcast_to(upper, shape)
        except (TypeError, ValueError, IndexError) as error:
            raise pf.InputError(
                "A constraint must take one vector of the free parameters "
                f"({pf.listed(problem.names)}), but at the start it failed: {error}"
            ) from error

    def values(self, x: Floats) -> Floats:
        """The constrained quantities, as a flat array."""
        return np.array(self._function(x.copy()), float).ravel()

    def jacobian(self, x: Floats) -> Floats:
        """Of the values: the user's own, or else by differences within the bounds."""
        if self._jacobian:
            given = self._jacobian(x.copy())
            given = given.toarray() if hasattr(given, "toarray") else given
            return np.array(given, float).reshape(-1, len(x))
        problem = self._problem
        moves = np.diag(np.maximum(_STEP * problem.scale, 4 * np.spacing(np.abs(x))))
        above, below = np.minimum(x + moves, problem.upper), np.maximum(x - moves, problem.lower)
        rises = [self.values(a) - self.values(b) for a, b in zip(above, below, strict=True)]
        return np.transpose(rises) / (above - below).diagonal()

    def sizes(self, x: Floats, steps: Floats) -> Floats:
        """How much each value changes over one step."""
        slopes = np.linalg.norm(self.jacobian(x) * steps, axis=1)
        changes = np.abs(self.values(np.minimum(x + steps, self._problem.upper)) - self.values(x))
        sizes = np.fmax(slopes, changes)
        return np.where(np.isfinite(sizes) & (sizes > 0), sizes, 1.0)

    def _margins(self, x: Floats) -> Floats:
        """The natural steps to each nearer limit; negative beyond it."""
        values = self.values(x)
        margins = np.minimum(values - self.lower, self.upper - values)
        return margins / self.sizes(x, self._problem.scale)

    def is_met(self, x: Floats) -> bool:
        """Whether every value is within its limits, or all but."""
        return bool(np.all(self._margins(x) >= -_BINDING))

    def normals(self, x: Floats) -> Floats:
        """The gradients of the values that are at a limit."""
        return self.jacobian(x)[self._margins(x) <= _BINDING]
