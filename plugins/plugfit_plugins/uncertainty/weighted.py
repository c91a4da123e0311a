"""The errors of a fit with weighted events: H⁻¹·D·H⁻¹, for half the cost's Hessian H.

D is the variance of half the cost's gradient. Each weighted event adds the outer product of its own
gradient (Langenbruch 2022). Any other data set is a likelihood, and so adds its Hessian.
"""

import numpy as np

import plugfit as pf
from plugfit.cost import Cost, CostPart, EvaluatorSum
from plugfit.kernels import Floats, Ints

from .contributions import widened
from .sandwich import Sandwich

_LEAST_DOF = 1.0  # with fewer, Student's t has no useful interval


def weighted_parts(cost: Cost) -> list[CostPart]:
    """The data sets whose terms are those of a likelihood, but for their weights."""
    return [part for part in cost.parts if part.can.sandwich and not part.can.information]


def has_robust_loss(cost: Cost) -> bool:
    """Whether the cost is no likelihood for another reason than weights."""
    return any(part.can.sandwich and part.can.information for part in cost.parts)


def with_weights(cost: Cost, verdicts: pf.Verdicts, sets: Ints, plain: Floats) -> Sandwich:
    """From the roots of the `plain` covariance, which the Hessian alone gives."""
    parts = weighted_parts(cost)
    meat = plain @ _information_of_others(cost, parts, verdicts.points, sets) @ plain.mT
    fourth_powers = np.full(verdicts.points.shape, 1e-300)
    errors = np.linalg.norm(plain, axis=1, keepdims=True) + 1e-300
    for part in parts:
        minimum = pf.Minimum(part, verdicts.points, sets, verdicts.costs)
        assert part.can.sandwich
        slopes = part.own_points(plain) @ part.can.sandwich(part.objective, minimum)
        if np.ndim(minimum.weights):  # how often each event counts, in a resample
            counts = minimum.weights[:, None]
            slopes = np.where(counts > 0, slopes * np.sqrt(counts), 0.0)
        meat += slopes @ slopes.mT
        influences = np.square((plain / errors).mT @ slopes)  # of each event on each parameter
        fourth_powers += np.einsum("mkn,mkn->mk", influences, influences)
    roots = widened(plain, meat)
    # A variance is the sum of the squared influences, and varies as they do (Satterthwaite).
    # Its own square is too large on average, by as much as two degrees of freedom.
    dofs = 2 * np.square(roots / errors).sum(axis=1) ** 2 / fourth_powers - 2
    return Sandwich(roots, plain, np.fmax(dofs, _LEAST_DOF))


def _information_of_others(cost: Cost, parts: list[CostPart], points: Floats, sets: Ints) -> Floats:
    """Half the Hessian of all that is neither one of these parts nor its penalty."""
    k, labels = cost.k, {part.terms.label for part in parts}
    own = {id(p.evaluator) for p in (*parts, *cost.penalties) if p.terms.label in labels}
    summands = getattr(cost.evaluator, "summands", ())
    if not (others := [summand for summand in summands if id(summand.evaluator) not in own]):
        return np.zeros((len(points), k, k))
    expansions = EvaluatorSum(others, k).expansions(points, sets)
    return expansions[:, :k, :k].mT @ expansions[:, :k, :k] + expansions[:, k + 1 :, :k]
