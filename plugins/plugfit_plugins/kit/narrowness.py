"""A quick sign that a Hessian may have lost a narrow valley in rounding."""

import math

from plugfit.kernels import In1, In2, helper

_FAR_FROM_ZERO = 1e4  # a value over its error with the others held, as at a large offset
DOUBTFUL = 1e-4  # a valley's width over its length, from which rounding may have made its curvature


@helper
def least_narrowness(factor: In2) -> float:
    """No valley's width over its length is below this: the determinant of the factor with its
    columns scaled to 1, whose cofactors are at most 1 (Hadamard)."""
    determinant = 1.0
    for j in range(factor.shape[1] - 1):
        square = 0.0
        for i in range(j + 1):
            square += factor[i, j] ** 2
        determinant *= abs(factor[j, j]) / math.sqrt(square)
    return determinant


@helper
def may_be_narrow(factor: In2, point: In1, weak: float) -> bool:
    """In such a valley the values are huge beside their errors with the others held; or, before a
    fit has set out along it, a pivot of the Hessian's factor is `weak`."""
    is_narrow, has_full_rank = False, True
    for j in range(len(point)):
        square = 0.0
        for i in range(j + 1):
            square += factor[i, j] ** 2
        is_narrow |= square * point[j] ** 2 > _FAR_FROM_ZERO**2
        is_narrow |= factor[j, j] ** 2 < weak**2 * square
        has_full_rank &= factor[j, j] != 0.0
    return is_narrow and has_full_rank
