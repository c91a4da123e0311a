"""Factors for a cost that is no sum of squares, whose Hessian need not be positive."""

from typing import NamedTuple

import numpy as np

from plugfit.cost import Cost
from plugfit.kernels import Floats, In2, In3, Ints, Out2, factorize, kernel
from plugfit.protocols import Bools

from .scoring import can_score, score_valleys
from .valleys import NARROWEST, remeasure_valleys

_ROUNDING = 1e3  # times the derivatives' precision: a curvature below this may be only rounding
_FAR = 1e12  # times its value: how far to move a parameter that shows no curvature at all
_UNCHANGED = 1e-11  # of the cost: the rounding of a long sum


class Factorized(NamedTuple):
    """What was found of narrow valleys, for m fits."""

    are_remeasured: Bools  # their curvature is now from differences along the valley
    are_rough: Bools  # measured, and found to be no parabola
    weakest_pivot: float


def factorize_hessians(
    cost: Cost, expansions: Floats, points: Floats, sets: Ints
) -> Factorized | None:
    """Make expansions ready for the verdict, in place. None if none has a narrow valley."""
    if not cost.is_bare:
        _zero_cancelled(cost, expansions, points, sets)
    _uncouple_at_bounds(cost, expansions, points)
    factorize(expansions, cost.pivot_floor)
    if can_score(cost):
        neither = np.zeros(len(points), bool)
        is_scored = score_valleys(cost, expansions, points, sets)
        return Factorized(neither, neither, NARROWEST) if is_scored else None
    if cost.is_bare or not (
        valleys := remeasure_valleys(cost, expansions, points, sets, all_points=True)
    ):
        return None
    if not valleys.are_remeasured.any():
        return Factorized(valleys.are_remeasured, valleys.are_rough, cost.weakest_pivot)
    # Their pivots count however small, so make those that are flat smaller still.
    expansions[:, : cost.k][valleys.flat] *= NARROWEST
    return Factorized(valleys.are_remeasured, valleys.are_rough, NARROWEST)


def convex_models(points: Floats, sets: Ints, cost: Cost) -> Floats:
    """For `Problem.quadratics`: factors of the whole Hessian, made positive definite."""
    expansions = cost.evaluator.expansions(points, sets)
    factorize(expansions, cost.pivot_floor)
    if can_score(cost):
        score_valleys(cost, expansions, points, sets)
    elif not (cost.is_bare or cost.evaluator.squared):  # it has no errors to step by, or no need
        remeasure_valleys(cost, expansions, points, sets, all_points=False)
    return expansions[:, : cost.k + 1].copy()


@kernel
def _faint_curvatures(
    expansions: In3, points: In2, rounding: float, count: float, curvatures: Out2
) -> bool:
    """Whether any curvature may be only rounding. Writes those, and -1 for the others."""
    k, has_any = points.shape[1], False
    for item in range(len(points)):
        expansion = expansions[item]
        for j in range(k):
            curvature, value = abs(expansion[k + 1 + j, j]), points[item, j]
            for i in range(k):  # from any squares, such as priors
                curvature += expansion[i, j] ** 2
            is_faint = curvature * value**2 < rounding * (abs(expansion[k, k]) + count)
            curvatures[item, j] = curvature if is_faint and value != 0 else -1.0
            has_any |= curvatures[item, j] >= 0
    return has_any


def _zero_cancelled(cost: Cost, expansions: Floats, points: Floats, sets: Ints) -> None:
    """Zero the derivatives by a parameter that cancels out, which are only rounding errors."""
    k, curvatures = cost.k, np.empty(points.shape)
    rounding = _ROUNDING * cost.evaluator.precision
    if not _faint_curvatures(expansions, points, rounding, float(cost.count), curvatures):
        return
    costs = expansions[:, k, k]
    for item, j in zip(*np.nonzero(curvatures >= 0), strict=True):
        trials = np.tile(points[item], (3, 1))
        width = curvatures[item, j] ** -0.5 if curvatures[item, j] else _FAR * abs(points[item, j])
        trials[:, j] += np.sign(points[item, j]) * width, points[item, j], -0.5 * points[item, j]
        own_sets = np.repeat(sets[item : item + 1], 3)
        rises = cost.evaluator.costs(cost.parameters.clip(trials), own_sets) - costs[item]
        if np.all(np.abs(rises) < _UNCHANGED * (abs(costs[item]) + cost.count)):
            expansions[item, (j, k + 1 + j), :] = expansions[item, :, j] = 0


def _uncouple_at_bounds(cost: Cost, expansions: Floats, points: Floats) -> None:
    """A minimum on a bound may curve down across it. That must not cost the others their errors,
    so drop the cross terms that make it so."""
    k, is_on_bound = cost.k, points[:, None] == cost.parameters.limits
    if not np.count_nonzero(is_on_bound):
        return
    is_held = is_on_bound.any(axis=1)
    for item in np.flatnonzero(is_held.any(axis=1)):
        triangle, rest = expansions[item, :k, :k], expansions[item, k + 1 :, :k]
        hessian = np.nan_to_num(triangle.T @ triangle + rest)
        sizes = np.sqrt(np.abs(hessian.diagonal())) + 1e-150
        if np.linalg.eigvalsh(hessian / sizes / sizes[:, None])[0] < 0:
            rest[(is_held[item] | is_held[item, :, None]) & ~np.eye(k, dtype=bool)] = 0
