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


def _solved(stack: Any, wants_vectors: bool) -> _Pairs:
    *leading, size, _ = stack.shape
    if not is_complex(stack):
        found = Eigensystem.record([stack], (*leading, 1 + size * wants_vectors, size))
        return _Pairs(
            found[..., 0, :], np.swapaxes(found[..., 1:, :], -1, -2) if wants_vectors else None
        )
    whole = np.where(np.tri(size, dtype=bool), stack, np.conj(np.swapaxes(stack, -1, -2)))
    values, vectors = _solved(as_real(whole), wants_vectors)  # each comes twice, for v and iv
    if wants_vectors:
        vectors = vectors[..., :size, ::2] + 1j * vectors[..., size:, ::2]
    return _Pairs(values[..., ::2], vectors)


def eigensystem(matrix: Any, is_lower: bool, wants_vectors: bool) -> Any:
    """The eigenvalues; or those and the vectors."""
    stack, rows = as_stack(matrix)
    found = _solved(stack if is_lower else np.conj(np.swapaxes(stack, -1, -2)), wants_vectors)
    return _Pairs(*map(rows.seen_by_user, found)) if wants_vectors else rows.seen_by_user(found[0])


@solves("numpy.linalg.eigh")
def _eigh(a: Any, UPLO: str = "L") -> Any:
    return eigensystem(a, UPLO.upper() == "L", wants_vectors=True)


@solves("numpy.linalg.eigvalsh")
def _eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return eigensystem(a, UPLO.upper() == "L", wants_vectors=False)
