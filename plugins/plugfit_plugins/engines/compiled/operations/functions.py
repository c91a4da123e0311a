"""NumPy's functions beyond the plain ufuncs, as they act on stand-ins."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..codegen.loops import Untraceable
from ..derivatives import rules
from ..tracing.complex import TracedComplex, is_complex
from ..tracing.recorder import Recorder
from ..tracing.standin import HANDLERS, StandIn, Traced, on_values

Handler = Callable[..., Any]
_LONGEST_UNROLLED_AXIS = 512
_MOST_JOINED_PARTS = 32  # every part is computed on every row of the joined array


def _handles(*functions: Any) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(functions, handler))
        return handler

    return register


def _recorder(items: Iterable[Any]) -> Recorder:
    return next(item.recorder for item in items if isinstance(item, StandIn))


def _is_live(item: Any) -> bool:
    if isinstance(item, TracedComplex):
        return _is_live(item.real) or _is_live(item.imag)
    return bool(item.recorder.is_live(item))


@_handles(np.ufunc)
def _ufunc_method(recorder: Recorder, ufunc: Any, method: str, inputs: Any, options: Any) -> Any:
    if method == "reduce":
        return _reduce(ufunc, *inputs, **{"axis": 0, **options})
    if method == "outer":
        a, b = map(recorder.operand, inputs)
        return ufunc(a.reshape(a.shape + (1,) * b.ndim), b)
    if method != "__call__" or options.keys() - {"out", "where"}:
        return on_values(getattr(ufunc, method), inputs, options)
    result, (out,) = ufunc(*inputs), options.get("out", (0.0,))
    if "where" in options:
        result = _where(recorder.operand(options["where"]), result, out)
    if isinstance(out, np.ndarray) and out.dtype != object:
        recorder.overwritten.append(out)  # `y += term` rebinds y; any other name for y goes stale
        return result.astype(out.dtype, copy=False)
    if not isinstance(out, StandIn) or (type(out) is Traced and not out.extent):
        return result
    out.become(result)
    return out


def _reduce(ufunc: Any, array: Any, axis: Any = None, keepdims: bool = False) -> Any:
    if not _is_live(array):
        return ufunc.reduce(array.value(), axis, keepdims=keepdims)
    if isinstance(array, TracedComplex) and ufunc is np.add:
        parts = (_reduce(ufunc, part, axis, keepdims) for part in (array.real, array.imag))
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


for _function, _ufunc in {
    np.sum: np.add,
    np.prod: np.multiply,
    np.max: np.maximum,
    np.amax: np.maximum,
    np.min: np.minimum,
    np.amin: np.minimum,
}.items():
    HANDLERS[_function] = functools.partial(_reduce, _ufunc)


@_handles(np.mean)
def _mean(array: Any, axis: Any = None, keepdims: bool = False) -> Any:
    total = np.sum(array, axis, keepdims=keepdims)
    return total / (array.size // total.size)


@_handles(np.linalg.norm)
def _norm(array: Any, *, axis: Any = None) -> Any:
    return np.sqrt(np.sum(abs(array * 1.0) ** 2, axis))


@_handles(np.dot)
def _dot(a: Any, b: Any) -> Any:
    recorder = _recorder((a, b))
    if isinstance(a, np.ndarray) and a.ndim == 2 and b.ndim == 1 and a.dtype == float:
        if isinstance(b, TracedComplex):
            return TracedComplex(recorder, _dot(a, b.real), _dot(a, b.imag))
        if _is_live(b) and not recorder.has_stack(b.node) and a.shape[1] == b.size > 1:
            recorder.arrays.append(a.copy() if a.flags.writeable else a)
            matrix = recorder.add((rules.LOAD, len(recorder.arrays) - 1))
            node = recorder.add((rules.MIX, b.gathered().node, matrix))
            return Traced(recorder, node, a.shape[:1])
    a, b = recorder.operand(a), recorder.operand(b)
    if not (_is_live(a) or _is_live(b)):
        return np.dot(a.value(), b.value())
    if not a.ndim or not b.ndim:
        return a * b
    if max(a.ndim, b.ndim) > 2 or a.shape[-1] != b.shape[0]:
        raise Untraceable(f"it multiplies matrices of shapes {a.shape} and {b.shape}")
    total = np.sum(a * b, -1) if b.ndim == 1 else np.sum(a[..., None] * b, -2)
    return total.astype(np.result_type(a.dtype, b.dtype), copy=False)


HANDLERS[np.matmul] = lambda _, a, b: _dot(a, b)
HANDLERS[np.outer] = lambda a, b: np.multiply.outer(np.ravel(a), np.ravel(b))


@_handles(np.where)
def _where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return on_values(np.where, (condition,), {})
    recorder = _recorder((condition, *choices))
    if any(map(is_complex, choices)):
        condition = recorder.operand(condition)
        parts = (_where(condition, *map(part, choices)) for part in (np.real, np.imag))
        return TracedComplex(recorder, *parts)
    choices = tuple(c if type(c) in (int, float) else recorder.operand(c) for c in choices)
    dtype = np.result_type(*(getattr(choice, "dtype", choice) for choice in choices))
    return recorder.typed(recorder.apply(rules.WHERE, condition, *choices), dtype)


@_handles(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(condition, choice, default)
    return default


@_handles(np.piecewise)
def _piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kwargs: Any) -> Any:
    conditions = list(condlist) if isinstance(condlist, list | tuple) else [condlist]
    conditions = [x.recorder.operand(condition).astype(bool) for condition in conditions]
    if len(funclist) > len(conditions):
        conditions.append(~functools.reduce(np.logical_or, conditions))
    y = x.recorder.operand(np.zeros_like(x))
    for condition, piece in zip(conditions, funclist, strict=True):
        y[condition] = piece(x[condition], *args, **kwargs) if callable(piece) else piece
    return y


@_handles(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for low in a_min, min:
        a = a if low is None else np.maximum(a, low)
    for high in a_max, max:
        a = a if high is None else np.minimum(a, high)
    return a


@_handles(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    first, *others = p
    first = first * 1  # booleans count as numbers here
    return functools.reduce(lambda y, c: y * x + c, others, first if others else first + 0 * x)


@_handles(np.sinc)
def _sinc(x: Any) -> Any:
    t = np.pi * x
    return np.where(abs(t) < 1e-2, 1 - t**2 / 6 * (1 - t**2 / 20), np.sin(t) / t)


@_handles(np.nan_to_num)
def _nan_to_num(x: Any, *, nan: float = 0.0) -> Any:
    if x.dtype.kind in "biu":
        return x.copy()
    largest = np.finfo(float).max
    return np.where(np.isnan(x), nan, np.clip(x, -largest, largest))


@_handles(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    before = (slice(None),) * (axis % a.ndim)
    difference = np.not_equal if a.dtype == bool else operator.sub
    for _ in range(n):
        a = difference(a[*before, 1:], a[*before, :-1])
    return a


@_handles(np.interp)
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    recorder = _recorder((x, xp, fp))
    x, xp, fp = map(recorder.operand, (x, xp, fp))
    if _is_live(xp) or (_is_live(x) and (_is_live(fp) or is_complex(fp))):
        raise Untraceable("it interpolates with parameters in both the table and the positions")
    knots = np.asarray(xp.value(), float)
    if not (_is_live(x) or _is_live(fp)):
        return on_values(np.interp, (x, knots, fp, left, right), {})
    if not (len(knots) > 1 and np.all(knots[1:] > knots[:-1])):
        raise Untraceable("it interpolates in a table whose positions do not rise")
    pick: Callable[[Any], Any]  # from an array with an entry for each interval, x's own
    if _is_live(x):
        fp, pick = 1.0 * fp.value(), functools.partial(recorder.stairs, x, knots[1:-1])
    else:
        pick = operator.itemgetter(np.searchsorted(knots[1:-1], x.value(), "right"))
    along = np.clip(x, knots[0], knots[-1]) - pick(knots[:-1])
    y = pick(fp[:-1]) + pick(np.diff(fp) / np.diff(knots)) * along
    y = y if left is None else np.where(x < knots[0], left, y)
    return y if right is None else np.where(x > knots[-1], right, y)


@_handles(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: float = 1.0) -> Any:
    return np.sum((y[..., 1:] + y[..., :-1]) * (dx if x is None else np.diff(x)), -1) / 2


@_handles(np.full_like)
def _full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    dtype = np.dtype(dtype or a.dtype)
    if dtype not in (float, np.int64, bool) or is_complex(a):
        return np.full(a.shape, fill_value, dtype)
    filling = fill_value if isinstance(fill_value, StandIn) else np.asarray(fill_value)
    return a.recorder.operand(filling.astype(dtype, copy=False)).spread(a.extent)


HANDLERS[np.zeros_like] = HANDLERS[np.empty_like] = lambda a, dtype=None: _full_like(a, 0, dtype)
HANDLERS[np.ones_like] = lambda a, dtype=None: _full_like(a, 1, dtype)
HANDLERS[np.angle] = lambda z, deg=False: np.arctan2(z.imag, z.real) * (180 / np.pi if deg else 1)
HANDLERS[np.copy] = lambda a: a.copy()
HANDLERS[np.iscomplexobj] = is_complex
for _name in ("real", "imag", "shape", "ndim", "size"):
    HANDLERS[getattr(np, _name)] = lambda a, *, name=_name: getattr(a, name)


def _rearrange(function: Any, array: Any, *args: Any, **kwargs: Any) -> Any:
    return array.rearranged(lambda values: function(values, *args, **kwargs))


for _name in (
    *("reshape", "ravel", "transpose", "squeeze", "expand_dims", "broadcast_to", "atleast_1d"),
    *("atleast_2d", "moveaxis", "swapaxes", "flip", "roll", "tile", "repeat", "take"),
):
    HANDLERS[getattr(np, _name)] = functools.partial(_rearrange, getattr(np, _name))


def _join(function: Any, arrays: Any, *args: Any, **kwargs: Any) -> Any:
    recorder = _recorder(arrays)
    parts = [recorder.operand(array) for array in arrays]
    if not any(map(_is_live, parts)):
        return function([part.value() for part in parts], *args, **kwargs)
    if len(parts) > _MOST_JOINED_PARTS:
        raise Untraceable(f"it joins more than {_MOST_JOINED_PARTS} arrays")
    starts = np.cumsum([0] + [part.size for part in parts])
    numbered = [
        start + np.arange(p.size).reshape(p.shape) for start, p in zip(starts, parts, strict=False)
    ]
    source, joined = function(numbered, *args, **kwargs), None
    for start, part in zip(starts, parts, strict=False):
        if part.size:
            rows = part.reshape(-1)[np.clip(source - start, 0, part.size - 1)]
            rows = recorder.operand(rows)
            joined = rows if joined is None else _where(source >= start, rows, joined)
    return joined


for _name in ("concatenate", "stack", "hstack", "vstack", "column_stack"):
    HANDLERS[getattr(np, _name)] = functools.partial(_join, getattr(np, _name))
HANDLERS[np.append] = lambda a, b: np.concatenate([np.ravel(a), np.ravel(b)])
