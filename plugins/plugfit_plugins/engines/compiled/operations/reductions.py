"""Sums, products, extremes, means and norms."""

import functools
import itertools
import math
from typing import Any

import numpy as np

from ..tracing.complex import TracedComplex
from ..tracing.standin import StandIn
from ..untraceable import Untraceable
from .declare import traces

_LONGEST_UNROLLED_AXIS = 512  # each element along it adds its own operations to the recording
_UFUNC_OF: dict[Any, np.ufunc] = {
    np.sum: np.add,
    np.prod: np.multiply,
    np.max: np.maximum,
    np.amax: np.maximum,
    np.min: np.minimum,
    np.amin: np.minimum,
}

Axes = int | tuple[int, ...] | None


def reduce(ufunc: np.ufunc, array: Any, axis: Axes = None, keepdims: bool = False) -> Any:
    """A whole array's sum or extreme is one node. Any other reduction is unrolled."""
    if not array.is_variable():
        return ufunc.reduce(array.value(), axis, keepdims=keepdims)
    if isinstance(array, TracedComplex) and ufunc is np.add:
        parts = (reduce(ufunc, part, axis, keepdims) for part in (array.real, array.imag))
        return TracedComplex(array.recorder, *parts)
    if array.dtype.kind in "bi" and ufunc in (np.add, np.multiply):
        array = array * np.int64(1)  # NumPy counts booleans here
    if axis is None and ufunc is np.add and not keepdims:
        return array.recorder.total(array)
    shape = array.shape
    axes = np.arange(len(shape))[slice(None) if axis is None else np.ravel(axis)].tolist()
    if len(axes) == len(shape) and ufunc is np.add:
        result = array.recorder.total(array)
    elif len(axes) == len(shape) and ufunc in (np.maximum, np.minimum) and not array.is_stack():
        sign = 1 if ufunc is np.maximum else -1
        result = (sign * array.recorder.largest(sign * array)).astype(array.dtype, copy=False)
    elif math.prod(shape[a] for a in axes) > _LONGEST_UNROLLED_AXIS:
        raise Untraceable(f"it reduces a long axis by {ufunc.__name__}")
    else:
        choices = [range(n) if a in axes else [slice(None)] for a, n in enumerate(shape)]
        result = functools.reduce(ufunc, (array[key] for key in itertools.product(*choices))).copy()
    if keepdims:
        return result.reshape([1 if a in axes else n for a, n in enumerate(shape)])
    return result


for _function, _ufunc in _UFUNC_OF.items():
    traces(_function)(functools.partial(reduce, _ufunc))


@traces(np.mean)
def _mean(array: StandIn, axis: Axes = None, keepdims: bool = False) -> Any:
    total = np.sum(array, axis, keepdims=keepdims)
    return total / (array.size // total.size)


@traces(np.linalg.norm)
def _norm(array: StandIn, *, axis: Axes = None) -> Any:
    return np.sqrt(np.sum(abs(array * 1.0) ** 2, axis))
