"""Solutions and factors, as NumPy's are. The keywords that only steer SciPy's speed are dropped."""

from typing import Any

import numpy as np

from ...tracing.complex import is_complex
from ...tracing.standin import values_of
from ...transforms.linalg import Substitution
from ...untraceable import Untraceable
from ..arguments import as_stand_ins, is_data
from ..declare import traces
from ..numpy_calls import linalg


def _triangle(matrix: Any, lower: bool) -> Any:
    return np.tril(matrix) if lower else np.triu(matrix)


@traces("scipy.linalg.solve")
def _solve(
    a: Any,
    b: Any,
    lower: bool = False,
    *,
    assume_a: str | None = None,
    transposed: bool = False,
    **_: Any,
) -> Any:
    a, b = as_stand_ins(a, b)
    if assume_a in ("pos", "sym", "positive definite", "symmetric"):  # one triangle is read
        a = np.where(_triangle(np.ones(a.shape[-2:], bool), lower), a, np.swapaxes(a, -1, -2))
    elif assume_a not in (None, "gen", "general"):
        raise Untraceable(f"it calls scipy.linalg.solve with assume_a={assume_a!r}")
    return linalg.solve(np.swapaxes(a, -1, -2) if transposed else a, b)


@traces("scipy.linalg.solve_triangular")
def _solve_triangular(
    a: Any, b: Any, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False, **_: Any
) -> Any:
    a = np.asarray(values_of(a)) if is_data(a) else as_stand_ins(a)[0]
    a = _triangle(np.where(np.eye(len(a), dtype=bool), 1.0, a) if unit_diagonal else a, lower)
    is_transposed = trans not in (0, "N")
    if is_data(a) or is_complex(a) or is_complex(b) or np.ndim(a) != 2 or np.ndim(b) > 2:
        return linalg.solve(a.conj().T if trans in (2, "C") else a.T if is_transposed else a, b)
    (b,) = as_stand_ins(a, b)[1:]
    columns = b.reshape(len(b), -1)
    solve = Substitution((a.shape, columns.shape), columns.shape, is_transposed == lower)
    return solve(a if lower else a.T, columns).reshape(b.shape)


@traces("scipy.linalg.cholesky")
def _cholesky(a: Any, lower: bool = False, **_: Any) -> Any:
    return linalg.cholesky(a, upper=not lower)


@traces("scipy.linalg.cho_factor")
def _cho_factor(a: Any, lower: bool = False, **_: Any) -> tuple[Any, bool]:
    return _cholesky(a, lower), lower


@traces("scipy.linalg.cho_solve")
def _cho_solve(c_and_lower: tuple[Any, bool], b: Any, **_: Any) -> Any:
    factor, lower = c_and_lower
    half = _solve_triangular(factor, b, int(not lower), lower)
    return _solve_triangular(factor, half, int(lower), lower)


traces("scipy.linalg.inv")(lambda a, **_: linalg.inverse(a))
traces("scipy.linalg.det")(lambda a, **_: linalg.determinant(a))
