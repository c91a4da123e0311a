"""What `expm` and `eigh` share: stacks, also from a loop over rows, and complex entries."""

from typing import Any

import numpy as np

from ..solvers.inner import Rows, require_fitted
from ..tracing.rows import all_rows
from ..untraceable import Untraceable
from .arguments import as_stand_ins

_LARGEST = 200  # rows, above which BLAS and differences beat plain loops


def as_stack(matrix: Any) -> tuple[Any, Rows]:
    """A stand-in for square matrices, and the loop that it has come from."""
    rows = Rows.of([matrix])
    (stack,) = as_stand_ins(all_rows(matrix))
    require_fitted([stack])
    if stack.ndim < 2 or not stack.shape[-2] == stack.shape[-1] <= _LARGEST:
        raise Untraceable(f"it takes a function of a matrix of shape {stack.shape}")
    return stack, rows


def as_real(stack: Any) -> Any:
    """The real matrices of twice the size that act on (Re v, Im v) as these do on v."""
    real, imag = stack.real, stack.imag
    return np.concatenate([np.concatenate(row, -1) for row in ((real, -imag), (imag, real))], -2)
