"""Functions that choose between values row by row. Every branch is computed on every row."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...nodes import WHERE
from ...tracing.complex import TracedComplex, is_complex
from ...tracing.standin import on_values, recorder_of
from ...tracing.traced import Traced
from ..declare import traces


@traces("numpy.where")
def where(condition: Any, *choices: Any) -> Any:
    """`np.where`, of which at least one argument is a stand-in."""
    if not choices:
        return on_values(np.where, (condition,), {})
    recorder = recorder_of((condition, *choices))
    if any(map(is_complex, choices)):
        condition = recorder.operand(condition)
        parts = (where(condition, *map(part, choices)) for part in (np.real, np.imag))
        return TracedComplex(recorder, *parts)
    choices = tuple(c if type(c) in (int, float) else recorder.operand(c) for c in choices)
    dtype = np.result_type(*(getattr(choice, "dtype", choice) for choice in choices))
    return recorder.typed(recorder.apply(WHERE, condition, *choices), dtype)


@traces("numpy.select")
def _select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(condition, choice, default)
    return default


@traces("numpy.piecewise")
def _piecewise(x: Traced, condlist: Any, funclist: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
    conditions = list(condlist) if isinstance(condlist, list | tuple) else [condlist]
    conditions = [x.recorder.operand(condition).astype(bool) for condition in conditions]
    if len(funclist) > len(conditions):
        conditions.append(~functools.reduce(np.logical_or, conditions))
    y = x.recorder.operand(np.zeros_like(x))
    for condition, piece in zip(conditions, funclist, strict=True):
        y[condition] = piece(x[condition], *args, **kwargs) if callable(piece) else piece
    return y


@traces("numpy.clip")
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for low in a_min, min:
        a = a if low is None else np.maximum(a, low)
    for high in a_max, max:
        a = a if high is None else np.minimum(a, high)
    return a


@traces("numpy.nan_to_num")
def _nan_to_num(x: Any, *, nan: float = 0.0) -> Any:
    if x.dtype.kind in "biu":
        return x.copy()
    largest = np.finfo(float).max
    return np.where(np.isnan(x), nan, np.clip(x, -largest, largest))
