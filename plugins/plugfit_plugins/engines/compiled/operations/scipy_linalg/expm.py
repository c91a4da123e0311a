"""`expm`."""

from typing import Any

from ...solvers.exponential import Exponential
from ...tracing.complex import is_complex
from ..matrix_functions import as_real, as_stack
from ..solving import solves


def _exponential(stack: Any) -> Any:
    if not is_complex(stack):
        return Exponential.record([stack], stack.shape)
    whole, size = _exponential(as_real(stack)), stack.shape[-1]
    return whole[..., :size, :size] + 1j * whole[..., size:, :size]


@solves("scipy.linalg.expm")
def _expm(A: Any) -> Any:
    stack, rows = as_stack(A)
    return rows.seen_by_user(_exponential(stack))
