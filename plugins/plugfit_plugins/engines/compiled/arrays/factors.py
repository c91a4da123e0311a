"""The triangular factor for hundreds of parameters, by LAPACK."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import blas, lapack

from plugfit.kernels import Floats

# Of the factor with J's columns scaled to length 1. The normal equations square it, which then
# leaves the covariance about eight digits.
_WORST_CONDITION = 1e4
_LEAST_SQUARE = 1e-270  # of a column; below it, the squares of its rows may have underflowed
_PANEL = 32  # columns that LAPACK reflects together


def cholesky(normal: Floats) -> Floats | None:
    """R from JᵀJ, or None if that would lose digits that matter."""
    squares = normal.diagonal()
    is_idle = ~normal.any(axis=0)  # as for a group without data
    if not (np.isfinite(normal).all() and np.all((squares > _LEAST_SQUARE) | is_idle)):
        return None
    lengths = np.sqrt(squares + is_idle)
    scaled = normal / lengths / lengths[:, None]
    np.fill_diagonal(scaled, 1.0)
    try:  # by NumPy, as the products are: its threads and SciPy's would fight over the cores
        lower = np.linalg.cholesky(scaled)
    except np.linalg.LinAlgError:
        return None
    if lapack.dtrcon(lower.T)[0] * _WORST_CONDITION < 1:
        return None
    triangle: Floats = lower.T * (lengths * ~is_idle)
    return triangle


def rotated(triangle: Floats, slopes: Floats) -> Floats:
    """q = Qᵀr, from that R and Jᵀr."""
    is_idle = triangle.diagonal() == 0
    regular = triangle + np.diag(is_idle) if is_idle.any() else triangle
    q: Floats = blas.dtrsv(regular, slopes, trans=True)
    return q


def reflected(blocks: Iterable[Floats], k: int) -> Floats:
    """[[R, q], [0, r·r]] by Householder reflections, from blocks of the rows of [J r]ᵀ."""
    factor, cost = np.zeros((k + 1, k + 1), order="F"), 0.0
    for block in blocks:
        cost += block[k] @ block[k]
        factor = lapack.dtpqrt(0, min(_PANEL, k + 1), factor, block.T, True, True)[0]
    factor[k, k] = cost
    return factor
