"""Making an array like another, and asking for its shape."""

import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..tracing.complex import is_complex
from ..tracing.standin import StandIn, Traced
from .declare import traces


@traces(np.full_like)
def _full_like(a: Traced, fill_value: Any, dtype: DTypeLike | None = None) -> Any:
    dtype = np.dtype(dtype or a.dtype)
    if dtype not in (float, np.int64, bool) or is_complex(a):
        return np.full(a.shape, fill_value, dtype)
    filling = fill_value if isinstance(fill_value, StandIn) else np.asarray(fill_value)
    return a.recorder.operand(filling.astype(dtype, copy=False)).spread(a.extent)


@traces(np.zeros_like, np.empty_like)
def _zeros_like(a: Traced, dtype: DTypeLike | None = None) -> Any:
    return _full_like(a, 0, dtype)


@traces(np.ones_like)
def _ones_like(a: Traced, dtype: DTypeLike | None = None) -> Any:
    return _full_like(a, 1, dtype)


@traces(np.copy)
def _copy(a: Traced) -> Traced:
    return a.copy()


for _function in np.shape, np.ndim, np.size:
    traces(_function)(operator.attrgetter(_function.__name__))
