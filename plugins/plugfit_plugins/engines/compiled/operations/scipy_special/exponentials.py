"""`logsumexp`, `softmax` and `log_softmax`."""

import functools
from typing import Any

import numpy as np

from ...tracing.standin import StandIn
from ..arguments import as_array
from ..declare import traces

_FEW_TERMS = 8  # up to so many, a chain of `logaddexp` is short, and unlike a maximum has no kink


@traces("scipy.special.logsumexp")
def _logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    a = as_array(a)
    if b is None and type(axis) is int and a.shape[axis] <= _FEW_TERMS:
        total = functools.reduce(np.logaddexp, np.moveaxis(a, axis, 0))
        return np.expand_dims(total, axis) if keepdims else total
    weights = 1.0 if b is None else as_array(b)
    a = np.broadcast_to(a, np.broadcast_shapes(a.shape, np.shape(weights)))
    if not isinstance(weights, StandIn) and not np.all(weights):
        a = np.where(weights == 0, -np.inf, a)  # or such a term could be the largest
    top = np.max(a, axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    total = np.log(np.sum(weights * np.exp(a - top), axis, keepdims=True)) + top
    return total if keepdims else np.squeeze(total, axis)


@traces("scipy.special.log_softmax")
def _log_softmax(x: Any, axis: Any = None) -> Any:
    x = as_array(x)
    return x - _logsumexp(x, 0 if axis is None and x.ndim == 1 else axis, keepdims=True)


@traces("scipy.special.softmax")
def _softmax(x: Any, axis: Any = None) -> Any:
    return np.exp(_log_softmax(x, axis))
