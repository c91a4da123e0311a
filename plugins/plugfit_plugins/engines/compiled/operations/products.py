"""Products of vectors and matrices: `dot`, `@` and `outer`."""

from typing import Any

import numpy as np

from ..tracing.complex import TracedComplex
from ..tracing.standin import recorder_of
from ..untraceable import Untraceable
from .declare import traces


@traces(np.dot, np.matmul)
def _dot(a: Any, b: Any) -> Any:
    recorder = recorder_of((a, b))
    if isinstance(a, np.ndarray) and a.ndim == 2 and b.ndim == 1 and a.dtype == float:
        if isinstance(b, TracedComplex):
            return TracedComplex(recorder, _dot(a, b.real), _dot(a, b.imag))
        # A whole curve times a matrix, as in whitening, is too large to unroll.
        if b.is_variable() and not recorder.has_stack(b.node) and a.shape[1] == b.size > 1:
            return recorder.matvec(a, b)
    a, b = recorder.operand(a), recorder.operand(b)
    if not (a.is_variable() or b.is_variable()):
        return np.dot(a.value(), b.value())
    if not a.ndim or not b.ndim:
        return a * b
    if (a.ndim, b.ndim) == (2, 1) and (product := recorder.long_product(a, b)) is not None:
        return product
    if (a.ndim, b.ndim) == (1, 2) and a.is_stack():
        if (product := recorder.long_product(b.T, a)) is not None:
            return product
    if max(a.ndim, b.ndim) > 2 or a.shape[-1] != b.shape[0]:
        raise Untraceable(f"it multiplies matrices of shapes {a.shape} and {b.shape}")
    total = np.sum(a * b, -1) if b.ndim == 1 else np.sum(a[..., None] * b, -2)
    return total.astype(np.result_type(a.dtype, b.dtype), copy=False)


@traces(np.outer)
def _outer(a: Any, b: Any) -> Any:
    return np.multiply.outer(np.ravel(a), np.ravel(b))
