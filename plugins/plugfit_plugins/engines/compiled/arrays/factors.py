"""The triangular factor for hundreds of parameters."""

import math
from collections.abc import Iterable

import numpy as np
from scipy.linalg import blas, lapack

from plugfit.kernels import Floats, Out1, Out2, kernel

from ...cholesky import LEAST_SQUARE

# Of the factor with J's columns scaled to length 1. The normal equations square it, which then
# leaves the covariance about eight digits. For so many parameters the determinant, which
# `engines/cholesky.py` goes by, would be far too cautious a bound.
_WORST_CONDITION = 1e4
_SPARSE = 0.02  # the share of the entries below which skipping zeros beats LAPACK
_PANEL = 32  # columns that LAPACK reflects together


def cholesky(normal: Floats) -> Floats | None:
    """R from JᵀJ, or None if that would lose digits that matter. `normal` is overwritten.

    A parameter with no effect, as of a group without data, gets a row and a column of 0.
    """
    lengths = np.empty(len(normal))
    envelope = _scale(normal, lengths)
    if envelope < 0:
        return None
    if envelope < _SPARSE * normal.size:
        triangle = normal
        _factorize_sparse(triangle)
    else:
        try:  # by NumPy, as the products are: its threads and SciPy's would fight over the cores
            triangle = np.asarray(np.linalg.cholesky(normal, upper=True), float)
        except np.linalg.LinAlgError:
            return None
    if not lapack.dtrcon(triangle.T, norm="I", uplo="L")[0] * _WORST_CONDITION > 1:
        return None
    triangle *= lengths
    return triangle


@kernel
def _scale(normal: Out2, lengths: Out1) -> int:
    """Scale J's columns to length 1. Gives the size of the envelope, which is all the entries that
    the factor can fill; or -1 if the sums have overflowed or underflowed."""
    k, envelope = len(normal), 0
    for i in range(k):
        lengths[i], first = math.sqrt(normal[i, i]), i
        for j in range(i, -1, -1):
            if normal[i, j] != 0.0:
                is_small = not min(lengths[i], lengths[j]) ** 2 > LEAST_SQUARE
                if is_small or not math.isfinite(normal[i, j]):
                    return -1
                first = j
                normal[j, i], normal[i, j] = normal[i, j] / lengths[i] / lengths[j], 0.0
        normal[i, i] = 1.0
        envelope += i - first
    return envelope


@kernel
def _factorize_sparse(matrix: Out2) -> None:
    """Cholesky's method on the upper triangle, skipping zeros. A failure leaves NaN."""
    k = len(matrix)
    for i in range(k):
        inverse = 1 / math.sqrt(matrix[i, i])
        for j in range(i, k):
            matrix[i, j] *= inverse
        for m in range(i + 1, k):
            entry = matrix[i, m]
            if entry != 0.0:
                for j in range(m, k):
                    matrix[m, j] -= entry * matrix[i, j]


def rotated(triangle: Floats, slopes: Floats) -> Floats:
    """q = Qᵀr, from that R and Jᵀr."""
    is_idle = triangle.diagonal() == 0
    regular = triangle + np.diag(is_idle) if is_idle.any() else triangle
    q: Floats = blas.dtrsv(regular.T, slopes, lower=True)
    return q


def reflected(blocks: Iterable[Floats], k: int) -> Floats:
    """[[R, q], [0, r·r]] by Householder reflections, from blocks of the rows of [J r]ᵀ."""
    factor, cost = np.zeros((k + 1, k + 1), order="F"), 0.0
    for block in blocks:
        cost += block[k] @ block[k]
        factor = lapack.dtpqrt(0, min(_PANEL, k + 1), factor, block.T, True, True)[0]
    factor[k, k] = cost
    return factor
