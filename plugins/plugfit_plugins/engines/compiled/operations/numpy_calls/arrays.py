"""Making arrays that parameters may be put into, and asking for an array's shape."""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...tracing.complex import TracedComplex
from ...tracing.library_calls import holds_variable
from ...tracing.standin import StandIn, values_of
from ...tracing.traced import Traced
from ..declare import current_recorder, takes_every_call, traces


def _filled(recorder: Any, extent: Any, fill_value: Any, dtype: np.dtype[Any]) -> Any:
    filling = fill_value if isinstance(fill_value, StandIn) else np.asarray(fill_value)
    if dtype.kind == "c":
        parts = (_filled(recorder, extent, f(filling), np.dtype(float)) for f in (np.real, np.imag))
        return TracedComplex(recorder, *parts)
    return recorder.operand(filling.astype(dtype, copy=False)).spread(extent)


@traces("numpy.full")
@takes_every_call
def _full(shape: Any, fill_value: Any, dtype: DTypeLike | None = None) -> Any:
    shape = tuple(np.atleast_1d(shape).tolist())
    dtype = np.dtype(dtype or getattr(fill_value, "dtype", np.result_type(fill_value)))
    if dtype not in (float, complex):
        return np.full(shape, fill_value, dtype)
    return _filled(current_recorder(), shape, fill_value, dtype)


@traces("numpy.full_like")
@takes_every_call
def _full_like(a: Any, fill_value: Any, dtype: DTypeLike | None = None) -> Any:
    if not isinstance(a, StandIn):
        return _full(np.shape(a), fill_value, dtype or np.asarray(a).dtype)
    dtype = np.dtype(dtype or a.dtype)
    if dtype not in (float, complex, np.int64, bool):
        return np.full(a.shape, fill_value, dtype)
    extent = a.extent if type(a) is Traced and dtype.kind != "c" else a.shape
    return _filled(a.recorder, extent, fill_value, dtype)


def _constant(number: float) -> Callable[..., Any]:
    return takes_every_call(lambda shape, dtype=float: _full(shape, number, dtype))


def _constant_like(number: float) -> Callable[..., Any]:
    return takes_every_call(lambda a, dtype=None: _full_like(a, number, dtype))


traces("numpy.zeros", "numpy.empty")(_constant(0))
traces("numpy.ones")(_constant(1))
traces("numpy.zeros_like", "numpy.empty_like")(_constant_like(0))
traces("numpy.ones_like")(_constant_like(1))


def _converted(function: Callable[..., Any], item: Any, dtype: Any = None, **options: Any) -> Any:
    if not (isinstance(item, StandIn) or holds_variable(item)):
        return function(values_of(item), dtype, **options)
    array = item if isinstance(item, StandIn) else current_recorder().operand(item)
    if missing := max(options.get("ndmin", 0) - array.ndim, 0):
        array = array.reshape((1,) * missing + array.shape)
    copies = options.get("copy", function is np.array)
    return array.astype(array.dtype if dtype is None else dtype, copy=bool(copies))


for _function in np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.asarray_chkfinite:
    _handler = takes_every_call(functools.partial(_converted, _function))
    traces(f"numpy.{_function.__name__}")(_handler)


@traces("numpy.fromiter")
@takes_every_call
def _fromiter(items: Iterable[Any], dtype: DTypeLike, count: int = -1) -> Any:
    array = _converted(np.array, current_recorder().flow.collected(list(items)), dtype)
    return array if count in (-1, len(array)) else array[:count]


@traces("numpy.float64")
def _float64(number: Any) -> Any:
    return _converted(np.array, number, float)


@traces("numpy.isscalar")
def _isscalar(element: Any) -> bool:
    return isinstance(element, StandIn) and not element.ndim


@traces("numpy.copy")
def _copy(a: Traced) -> Traced:
    return a.copy()


for _name in "shape", "ndim", "size":
    traces(f"numpy.{_name}")(operator.attrgetter(_name))
