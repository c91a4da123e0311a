"""For authors of operations: ways to trace a function that plugfit cannot look into."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engines.compiled.operations.arguments import as_stand_ins, is_data
from ..engines.compiled.operations.declare import add_derivatives
from ..engines.compiled.tracing.complex import is_complex
from ..engines.compiled.tracing.standin import values_of
from ..engines.compiled.transforms.routines import Opaque, OpaqueLinear
from ..engines.compiled.untraceable import Untraceable

__all__ = ["Untraceable", "add_derivatives", "linear", "with_jacobian"]

Function = Callable[..., Any]


def _real_arrays(function: Function, arguments: tuple[Any, ...]) -> list[Any]:
    arrays = as_stand_ins(*arguments)
    if any(map(is_complex, arrays)):
        raise Untraceable(f"it passes a complex number to {function.__name__}")
    return arrays


def with_jacobian(
    function: Function, jacobian: Function, shape: Function | None = None
) -> Function:
    """The operation for a function of real numbers and arrays.

    Args:
        jacobian: takes the same arguments, and gives a sequence with the derivative by each. That
            by a number has the result's shape, and that by an array the result's and then the
            array's. It may be None for an argument that never holds a parameter.
        shape: gives the result's shape from the arguments' shapes. By default they are broadcast.
    """

    def operation(*arguments: Any) -> Any:
        arrays = _real_arrays(function, arguments)
        shapes = tuple(array.shape for array in arrays)
        result = (shape or np.broadcast_shapes)(*shapes)
        return Opaque(shapes, tuple(result), function, jacobian)(*arrays)

    return operation


def linear(function: Function) -> Function:
    """The operation for a function that is linear in its first argument, a real array. Any others
    are real numbers or arrays that hold no parameter."""

    def operation(first: Any, *others: Any) -> Any:
        if not is_data(*others):
            raise Untraceable(f"it passes {function.__name__} a parameter that it is not linear in")
        arrays = _real_arrays(function, (first, *others))
        result = np.shape(function(np.zeros(arrays[0].shape), *values_of(others)))
        return OpaqueLinear(tuple(array.shape for array in arrays), result, function)(*arrays)

    return operation
