"""`eigh` and `eigvalsh`."""

from typing import Any, NamedTuple

import numpy as np

from ...solvers.eigen import Eigensystem
from ...tracing.complex import is_complex
from ..matrix_functions import as_real, as_stack
from ..solving import solves


class _Pairs(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


def adjoint(stack: Any) -> Any:
    """The conjugate transposes."""
    return np.conj(np.swapaxes(stack, -1, -2))


def from_triangle(stack: Any, is_lower: bool) -> Any:
    """The Hermitian matrices that one triangle stands for."""
    lower = stack if is_lower else adjoint(stack)
    return np.where(np.tri(stack.shape[-1], dtype=bool), lower, adjoint(lower))


def eigensystem(stack: Any, is_lower: bool, wants_vectors: bool) -> _Pairs:
    """The vectors are None if they are not wanted."""
    *leading, size, _ = stack.shape
    if is_hermitian := is_complex(stack):
        real = as_real(from_triangle(stack, is_lower))
    else:
        real = stack if is_lower else adjoint(stack)
    rows, each = real.shape[-1], 2 if is_hermitian else 1
    found = Eigensystem.record([real], (*leading, 1 + rows * wants_vectors, rows), is_hermitian)
    if not wants_vectors:
        return _Pairs(found[..., 0, ::each], None)
    vectors = np.swapaxes(found[..., 1::each, :], -1, -2)
    if is_hermitian:
        vectors = vectors[..., :size, :] + 1j * vectors[..., size:, :]
    return _Pairs(found[..., 0, ::each], vectors)


@solves("numpy.linalg.eigh")
def _eigh(a: Any, UPLO: str = "L") -> Any:
    stack, rows = as_stack(a)
    return _Pairs(*map(rows.seen_by_user, eigensystem(stack, UPLO.upper() == "L", True)))


@solves("numpy.linalg.eigvalsh")
def _eigvalsh(a: Any, UPLO: str = "L") -> Any:
    stack, rows = as_stack(a)
    return rows.seen_by_user(eigensystem(stack, UPLO.upper() == "L", False).eigenvalues)
