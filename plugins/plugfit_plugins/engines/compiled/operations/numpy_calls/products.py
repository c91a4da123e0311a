"""Products of vectors and matrices: `dot`, `@` and `outer`."""

from typing import Any

import numpy as np

from ...nodes import read_by
from ...tracing.complex import is_complex
from ...tracing.standin import recorder_of, values_of
from ...transforms.base import Transform
from ...transforms.linalg import Product
from ...transforms.matrices import dense_product, sparse_product
from ...untraceable import Untraceable
from ..arguments import as_stand_ins, is_data
from ..declare import traces
from ..linear_maps import by_parts

# A sum of so many terms is unrolled: always, and if each term has a parameter of its own.
_SHORT, _LONGEST_OF_PARAMETERS = 4, 512


def as_stacks(a: Any, b: Any) -> list[Any]:
    """Two stacks of matrices, broadcast to the same leading axes."""
    leading = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return [np.broadcast_to(each, (*leading, *each.shape[-2:])) for each in (a, b)]


def _is_unrolled(length: int, *arrays: Any) -> bool:
    recorder = recorder_of(arrays)
    parts = (array.real for array in arrays if not is_data(array))
    of_parameters = any(recorder.has_stack(part.node) for part in parts)
    return length <= (_LONGEST_OF_PARAMETERS if of_parameters else _SHORT)


def _has_dense_matrix(*arrays: Any) -> bool:
    """Whether one is a matrix that a transform made, from which each column would be picked."""
    nodes = recorder_of(arrays).nodes
    matrices = [array.real.node for array in arrays if array.ndim == 2]
    return any(isinstance(nodes[node][0], Transform) for node in read_by(nodes, matrices))


def _matrix_times(matrix: Any, vector: Any) -> Any:
    """For a matrix of data. None if the product is better unrolled."""
    if vector.is_stack():
        product = vector.recorder.long_product(vector.recorder.operand(matrix), vector)
        if product is not None:
            return product
    if _is_unrolled(len(vector), vector):
        return None
    return by_parts(dense_product, np.asarray(values_of(matrix)), *as_stand_ins(vector))


@traces("numpy.matmul")
def _matmul(a: Any, b: Any) -> Any:
    recorder = recorder_of((a, b))
    if hasattr(a, "tocsr") or hasattr(b, "tocsr"):
        return _with_sparse(a, b)
    a, b = (
        item if type(item) is np.ndarray and item.dtype != object else recorder.operand(item)
        for item in (a, b)
    )
    if is_data(a, b):
        return values_of(a) @ values_of(b)
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise Untraceable(f"it multiplies matrices of shapes {a.shape} and {b.shape}")
    product = None
    if (a.ndim, b.ndim) == (2, 1) and is_data(a):
        product = _matrix_times(a, b)
    elif (a.ndim, b.ndim) == (1, 2) and is_data(b):
        product = _matrix_times(b.T, a)
    return _of_any_arrays(recorder.operand(a), recorder.operand(b)) if product is None else product


def _of_any_arrays(a: Any, b: Any) -> Any:
    is_long = any(a.recorder.is_long_array(each.real) for each in (a, b))
    is_unrolled = max(a.ndim, b.ndim) <= 2 and _is_unrolled(a.shape[-1], a, b)
    if a.ndim == b.ndim == 1 or (is_unrolled and not (is_long and _has_dense_matrix(a, b))):
        total = np.sum(a * b, -1) if b.ndim == 1 else np.sum(a[..., None] * b, -2)
        return total.astype(np.result_type(a.dtype, b.dtype), copy=False)
    if a.ndim == 1:
        return _of_any_arrays(a[None], b)[..., 0, :]
    if b.ndim == 1:
        return _of_any_arrays(a, b[:, None])[..., 0]
    a, b = as_stacks(*as_stand_ins(a, b))
    return by_parts(Product((a.shape, b.shape), (*a.shape[:-1], b.shape[-1])), a, b)


def _with_sparse(a: Any, b: Any) -> Any:
    """A SciPy matrix leaves its product with a stand-in to that."""
    matrix, vector = (a, b) if hasattr(a, "tocsr") else (b.T, a)
    if vector.ndim != 1 or is_complex(matrix) or is_data(vector):
        return _matmul(*(item.toarray() if hasattr(item, "tocsr") else item for item in (a, b)))
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    tables = rows.data.astype(float), rows.indices.astype(int), rows.indptr.astype(int)
    return by_parts(lambda part: sparse_product(*tables, part), *as_stand_ins(vector))


@traces("numpy.dot")
def _dot(a: Any, b: Any) -> Any:
    if not (np.ndim(a) and np.ndim(b)):
        return np.multiply(a, b)
    if np.ndim(b) > 2:
        raise Untraceable("it calls numpy.dot on an array of more than two axes")
    return _matmul(a, b)


@traces("numpy.outer")
def _outer(a: Any, b: Any) -> Any:
    return np.multiply.outer(np.ravel(a), np.ravel(b))
