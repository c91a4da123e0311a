"""`np.linalg`, for matrices that hold parameters."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ...tracing.complex import is_complex
from ...tracing.standin import on_values, values_of
from ...transforms import linalg
from ...transforms.matrices import dense_solution
from ...untraceable import Untraceable
from ..arguments import as_stand_ins, is_data
from ..declare import traces
from ..linear_maps import by_parts
from ..matrix_functions import as_real
from .products import as_stacks


class _SignAndLog(NamedTuple):
    sign: Any
    logabsdet: Any


def _real(matrix: Any) -> Any:
    (matrix,) = as_stand_ins(matrix)
    if is_complex(matrix):
        raise Untraceable("it factorises a complex matrix")
    return matrix


@traces("numpy.linalg.solve")
def solve(a: Any, b: Any) -> Any:
    """As NumPy's."""
    if is_data(a, b):
        return on_values(np.linalg.solve, (a, b), {})
    if is_data(a) and np.ndim(a) == 2 and np.ndim(b) <= 2:
        matrix, (b,) = np.asarray(values_of(a)), as_stand_ins(b)
        if b.ndim == 1 and not is_complex(matrix):
            return by_parts(functools.partial(dense_solution, matrix), b)
        return np.linalg.inv(matrix) @ b
    a, b = as_stand_ins(a, b)
    if b.ndim == 1:
        return solve(a, b[:, None])[..., 0]
    if is_complex(a) or is_complex(b):  # as a real system of twice the size
        both = solve(as_real(a), np.concatenate([b.real, b.imag], -2))
        return both[..., : a.shape[-1], :] + 1j * both[..., a.shape[-1] :, :]
    a, b = as_stacks(a, b)
    return linalg.Solve((a.shape, b.shape), b.shape)(a, b)


@traces("numpy.linalg.inv")
def inverse(a: Any) -> Any:
    """As NumPy's."""
    if is_data(a) or is_complex(a):
        return solve(a, np.eye(np.shape(a)[-1]))
    a = _real(a)
    return linalg.Inverse((a.shape,), a.shape)(a)


@traces("numpy.linalg.cholesky")
def cholesky(a: Any, *, upper: bool = False) -> Any:
    """As NumPy's."""
    if is_data(a):
        return on_values(np.linalg.cholesky, (a,), {"upper": upper})
    if upper:
        return np.swapaxes(cholesky(np.swapaxes(_real(a), -1, -2)), -1, -2)
    a = _real(a)
    return linalg.Cholesky((a.shape,), a.shape)(a)


@traces("numpy.linalg.slogdet")
def _slogdet(a: Any) -> Any:
    if is_data(a):
        return on_values(np.linalg.slogdet, (a,), {})
    a = _real(a)
    kinds = linalg.DeterminantSign, linalg.LogDeterminant
    return _SignAndLog(*(kind((a.shape,), a.shape[:-2])(a) for kind in kinds))


@traces("numpy.linalg.det")
def determinant(a: Any) -> Any:
    """As NumPy's."""
    sign, logarithm = _slogdet(a)
    return sign * np.exp(logarithm)
