"""`eigh` and `eigvalsh`, also for the generalised problem A v = λ B v."""

from typing import Any

import numpy as np

from ...untraceable import Untraceable
from ..numpy_calls.eigh import eigensystem
from ..solving import solves


@solves("scipy.linalg.eigh")
def _eigh(
    a: Any,
    b: Any = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    type: int = 1,
    **_: Any,  # the others only steer LAPACK
) -> Any:
    if subset_by_value is not None or type != 1:
        raise Untraceable("it calls eigh with subset_by_value or type")
    if b is not None:  # with B = L Lᵀ, the matrix L⁻¹ A L⁻ᵀ has the same eigenvalues
        inverse = np.linalg.inv(np.linalg.cholesky(b))
        a = inverse @ a @ np.swapaxes(inverse, -1, -2)
    chosen = (
        slice(None)
        if subset_by_index is None
        else slice(subset_by_index[0], subset_by_index[1] + 1)
    )
    if eigvals_only:
        return eigensystem(a, lower, wants_vectors=False)[..., chosen]
    values, vectors = eigensystem(a, lower, wants_vectors=True)
    vectors = vectors if b is None else np.swapaxes(inverse, -1, -2) @ vectors
    return values[..., chosen], vectors[..., chosen]


@solves("scipy.linalg.eigvalsh")
def _eigvalsh(a: Any, b: Any = None, **options: Any) -> Any:
    return _eigh(a, b, eigvals_only=True, **options)
