"""`eigh` and `eigvalsh`, also for the generalised problem A v = λ B v."""

from typing import Any

import numpy as np

from ...solvers.inner import Rows
from ...tracing.rows import all_rows
from ...untraceable import Untraceable
from ..arguments import as_stand_ins
from ..matrix_functions import as_stack
from ..numpy_calls.eigh import adjoint, eigensystem, from_triangle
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
    **steering: Any,  # the others only steer LAPACK
) -> Any:
    if subset_by_value is not None or type != 1:
        raise Untraceable("it calls eigh with subset_by_value or type")
    if b is None:
        stack, rows = as_stack(a)
        values, vectors = eigensystem(stack, lower, not eigvals_only)
    else:
        rows = Rows.of([a, b])
        a, b = as_stand_ins(all_rows(a), all_rows(b))
        # With B = L Lᵀ, the matrix L⁻¹ A L⁻ᵀ has the same eigenvalues.
        inverse = np.linalg.inv(np.linalg.cholesky(from_triangle(b, lower)))
        stack, _ = as_stack(inverse @ from_triangle(a, lower) @ adjoint(inverse))
        values, vectors = eigensystem(stack, True, not eigvals_only)
        vectors = vectors if eigvals_only else adjoint(inverse) @ vectors
    first, last = (0, values.shape[-1] - 1) if subset_by_index is None else subset_by_index
    values = rows.seen_by_user(values[..., first : last + 1])
    return values if eigvals_only else (values, rows.seen_by_user(vectors[..., first : last + 1]))


@solves("scipy.linalg.eigvalsh")
def _eigvalsh(a: Any, b: Any = None, **options: Any) -> Any:
    return _eigh(a, b, eigvals_only=True, **options)
