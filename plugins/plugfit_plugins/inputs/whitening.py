"""Check a covariance of the data, and find the matrix that makes their errors independent."""

from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import as_numbers
from plugfit.kernels import Floats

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


def whitener(covariance: Floats) -> Floats:
    """The inverse of the Cholesky factor."""
    from scipy.linalg import lapack

    if not np.isfinite(covariance).all():
        raise pf.InputError(
            f"covariance is not finite in {pf.rows_where(~np.isfinite(covariance).all(1))}."
        )
    sizes = np.sqrt(np.abs(covariance.diagonal()))
    skewed = np.abs(covariance - covariance.T) > _ASYMMETRY * np.outer(sizes, sizes)
    if skewed.any():
        raise pf.InputError(f"covariance is not symmetric, in {pf.rows_where(skewed.any(axis=1))}.")
    factor, failed = lapack.dpotrf(covariance, lower=True, clean=True)
    weak = np.flatnonzero(factor.diagonal() <= _DEPENDENT * sizes)
    if failed or len(weak):
        raise pf.InputError(
            f"covariance is not positive definite: row {failed - 1 if failed else weak[0]} "
            "(counting from 0) has no variance of its own left. Check it, or drop points that "
            "repeat others."
        )
    return np.ascontiguousarray(lapack.dtrtri(factor, lower=True)[0])
