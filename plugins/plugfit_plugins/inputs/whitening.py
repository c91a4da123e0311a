"""Check a covariance of the data, and make their errors independent by its Cholesky factor."""

import typing
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import Symbolic, as_numbers, frozen
from plugfit.kernels import Floats, In2, Out1, kernel

_ASYMMETRY = 1e-6  # of a correlation: more than single precision's rounding
_DEPENDENT = 1e-7  # of a point's error: if the others leave it less, that is only rounding


def as_covariance(covariance: Any, count: int) -> Floats:
    """A private copy, of the shape that this many points need."""
    matrix = as_numbers("covariance", covariance)
    if matrix.shape != (count, count) or matrix.dtype.kind == "c":
        raise pf.InputError(
            f"covariance has shape {matrix.shape}, but {count} points need a real matrix "
            f"of shape {(count, count)}."
        )
    return matrix


@kernel
def _find_asymmetry(covariance: In2, excess: Out1) -> None:
    """For each row, a number that is positive if it differs from its column."""
    excess[:] = 0.0
    for i in range(len(covariance)):
        allowed = _ASYMMETRY**2 * abs(covariance[i, i])
        for j in range(i):
            gap = covariance[i, j] - covariance[j, i]
            if gap and gap / abs(covariance[j, j]) * gap > allowed:
                excess[i] = excess[j] = 1.0


def cholesky_factor(covariance: Floats) -> Floats:
    """The lower triangular L for which the covariance is L Lᵀ."""
    from scipy.linalg import lapack

    if not np.isfinite(covariance).all():
        raise pf.InputError(
            f"covariance is not finite in {pf.rows_where(~np.isfinite(covariance).all(1))}."
        )
    covariance, excess = np.ascontiguousarray(covariance), np.empty(len(covariance))
    _find_asymmetry(covariance, excess)
    if excess.any():
        raise pf.InputError(f"covariance is not symmetric, in {pf.rows_where(excess > 0)}.")
    upper, failed = lapack.dpotrf(covariance.T, clean=True)  # LAPACK's order is the transpose
    weak = np.flatnonzero(upper.diagonal() <= _DEPENDENT * np.sqrt(np.abs(covariance.diagonal())))
    if failed or len(weak):
        raise pf.InputError(
            f"covariance is not positive definite: row {failed - 1 if failed else weak[0]} "
            "(counting from 0) has no variance of its own left. Check it, or drop points that "
            "repeat others."
        )
    return frozen(upper).T


def whitened(factor: Floats, residuals: Any) -> Any:
    """L⁻¹r, whose errors are independent."""
    from scipy.linalg import blas

    if isinstance(residuals, Symbolic):
        return np.linalg.solve(factor, typing.cast(Floats, residuals))
    if residuals.dtype.kind == "c":
        return whitened(factor, residuals.real) + 1j * whitened(factor, residuals.imag)
    return blas.dtrsv(factor.T, residuals, trans=True)
