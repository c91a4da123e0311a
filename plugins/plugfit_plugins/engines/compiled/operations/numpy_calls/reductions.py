"""Sums, products, extremes, means and norms."""

import functools
import itertools
import math
from typing import Any

import numpy as np

from ...tracing.complex import TracedComplex
from ...tracing.standin import StandIn
from ...transforms.running_sums import sum_along
from ...untraceable import Untraceable
from ..declare import traces

_LONGEST_UNROLLED_AXIS = 512  # each element along it adds its own operations to the recording
_LONGEST_UNROLLED_SUM = 32  # a longer one is stored and then summed
_UFUNC_OF: dict[Any, np.ufunc] = {
    np.sum: np.add,
    np.prod: np.multiply,
    np.max: np.maximum,
    np.amax: np.maximum,
    np.min: np.minimum,
    np.amin: np.minimum,
}

Axes = int | tuple[int, ...] | None


def _is_long_sum(array: Any, axes: list[int]) -> bool:
    """One over an array of parameters is unrolled, so that each term has only its own."""
    length, recorder = math.prod(array.shape[axis] for axis in axes), array.recorder
    has_parameter_array = recorder.has_stack(array.node) or recorder.linear_maps
    return length > (_LONGEST_UNROLLED_AXIS if has_parameter_array else _LONGEST_UNROLLED_SUM)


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
    elif ufunc is np.add and _is_long_sum(array, axes):
        result = array
        for one in sorted(axes, reverse=True):
            result = array.recorder.typed(sum_along(result, one, is_running=False), array.dtype)
    elif math.prod(shape[a] for a in axes) > _LONGEST_UNROLLED_AXIS:
        raise Untraceable(f"it reduces a long axis by {ufunc.__name__}")
    else:
        choices = [range(n) if a in axes else [slice(None)] for a, n in enumerate(shape)]
        result = functools.reduce(ufunc, (array[key] for key in itertools.product(*choices))).copy()
    if keepdims:
        return result.reshape([1 if a in axes else n for a, n in enumerate(shape)])
    return result


for _function, _ufunc in _UFUNC_OF.items():
    traces(f"numpy.{_function.__name__}")(functools.partial(reduce, _ufunc))


@traces("numpy.mean")
def _mean(array: StandIn, axis: Axes = None, keepdims: bool = False) -> Any:
    total = np.sum(array, axis, keepdims=keepdims)
    return total / (array.size // total.size)


@traces("numpy.nansum")
def _nansum(a: Any, axis: Axes = None) -> Any:
    return np.sum(np.where(np.isnan(a), 0, a), axis)


@traces("numpy.average")
def _average(a: Any, axis: Axes = None, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(a, axis)
    if np.shape(weights) != np.shape(a):
        raise Untraceable("it averages with weights of another shape")
    return np.sum(a * weights, axis) / np.sum(weights, axis)


@traces("numpy.var")
def _var(a: StandIn, axis: Axes = None, *, ddof: float = 0) -> Any:
    total = np.sum(abs(a - np.mean(a, axis, keepdims=True)) ** 2, axis)
    return total / (a.size // total.size - ddof)


@traces("numpy.std")
def _std(a: StandIn, axis: Axes = None, *, ddof: float = 0) -> Any:
    return np.sqrt(_var(a, axis, ddof=ddof))


@traces("numpy.any")
def _any(a: Any, axis: Axes = None) -> Any:
    return np.sum(a if a.dtype == bool else a != 0, axis) > 0


@traces("numpy.all")
def _all(a: Any, axis: Axes = None) -> Any:
    return np.sum(a == 0, axis) == 0


@traces("numpy.trace")
def _trace(a: StandIn) -> Any:
    return np.sum(np.diagonal(a), -1)


@traces("numpy.linalg.norm")
def _norm(array: StandIn, *, axis: Axes = None) -> Any:
    return np.sqrt(np.sum(abs(array * 1.0) ** 2, axis))
