"""A Jacobian that was measured, as later ones and the verdict draw on it."""

import math
from typing import NamedTuple

from plugfit.kernels import Floats, In2, helper, kernel


class Jacobian(NamedTuple):
    """Of the terms r at one point."""

    point: Floats
    rows: Floats  # [J r]ᵀ
    factor: Floats  # [[R, q], [0, cost]]
    is_forward: bool  # from forward differences, and not central ones


@helper
def column_norm(factor: In2, j: int) -> float:
    """The length of J's column."""
    square = 0.0
    for i in range(j + 1):
        square += factor[i, j] ** 2
    return math.sqrt(square)


@helper
def least_pivot(factor: In2) -> float:
    """Of R with its columns scaled to length 1, among those that are not 0."""
    least = 1.0
    for j in range(len(factor) - 1):
        length = column_norm(factor, j)
        if length > 0.0:
            least = min(least, abs(factor[j, j]) / length)
    return least


@kernel
def weakest_pivot(factor: In2) -> float:
    """`least_pivot`, for Python to call."""
    return least_pivot(factor)


@helper
def squared_distance(factor: In2) -> float:
    """The fall in cost that a Gauss-Newton step promises."""
    k, fall = len(factor) - 1, 0.0
    for j in range(k):
        fall += factor[j, k] ** 2
    return fall
