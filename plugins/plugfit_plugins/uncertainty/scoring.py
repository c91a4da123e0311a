"""Fisher's scoring, for a noise formula's fits whose Hessian is lost in a narrow valley.

The information needs only first derivatives, so it keeps its digits at a large offset. Unlike
differences of the cost, it can also be had where a term of the noise is on its bound.
"""

import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.kernels import Floats, Ints, absorb, factorize

from .contributions import Scores

_WEAK_PIVOT = 1e-4  # of its column's length: below it, rounding may have made the curvature


def can_score(cost: Cost) -> bool:
    """Whether every data set has a noise formula, with exact derivatives."""
    return all(part.can.noise_at and part.evaluator.compiled for part in cost.parts)


def score_valleys(cost: Cost, expansions: Floats, points: Floats, sets: Ints) -> bool:
    """Replace the factorised Hessians that have a narrow valley. False if none has."""
    k = cost.k
    factors = expansions[:, :k, :k]
    pivots = np.abs(factors.diagonal(axis1=1, axis2=2))
    is_weak = pivots < _WEAK_PIVOT * np.linalg.norm(factors, axis=1)
    if not len(rows := np.flatnonzero(is_weak.any(axis=1) & np.isfinite(expansions[:, k, k]))):
        return False
    points, sets = points[rows], sets[rows] if len(sets) else sets
    total = np.zeros_like(expansions[rows])
    for part in cost.all_parts:
        own = part.evaluator.expansions(part.own_points(points), sets)
        if part.can.noise_at:
            Scores.at(pf.Minimum(part, points, sets, expansions[rows, k, k])).put_into(own)
        else:
            factorize(own, cost.pivot_floor)
        absorb(total, own, cost.places_of(part), 0.0, 0.0)
    total[:, k, k], total[:, k + 1 :] = expansions[rows, k, k], 0.0
    expansions[rows] = total
    return True
