"""Degrees of freedom for the symmetric intervals of a skew likelihood.

With a few counts or events, an error depends on the estimate and so is itself uncertain. As with
an estimated scatter, Student's t allows for that, with Satterthwaite's degrees of freedom
2V²/Var(V) for the variance V. They come to 2N for the mean of N counts.
"""

import numpy as np

from plugfit.cost import Cost
from plugfit.kernels import Floats
from plugfit.results import Solution
from plugfit.verdict import UNCONVERGED

from .vanishing_noise import are_terms
from .weighted import has_robust_loss

_DISCRETE = ("counts", "successes")  # how the measures begin whose likelihoods are skew
_STEP = 0.2  # errors: short beside the skew, long beside the noise of finite differences
_LEAST_DOF = 1.0  # with fewer, Student's t has no useful interval
_GAUSSIAN = 1e4  # from here on t is the normal distribution, to a part in 5,000


def _skew_places(cost: Cost) -> list[int]:
    """All the parameters, if the noise of some data set depends on any.

    A noise formula has been allowed for point by point. What is left is a coefficient that hangs on
    an exponent, as in s*model**p.
    """
    skew = [p for p in cost.parts if not p.terms.squared or p.can.measure.startswith(_DISCRETE)]
    if cost.is_bare or has_robust_loss(cost) or not skew:
        return []
    if all(part.can.noise_at for part in skew):
        return np.flatnonzero(are_terms(cost)).tolist()
    return [*range(cost.k)]


def skew_dofs(solution: Solution) -> Floats:
    """For each fit and parameter; inf where the likelihood is as good as Gaussian."""
    cost, verdicts, sets = solution.cost, solution.verdicts, solution.sets
    dofs = np.full(verdicts.points.shape, np.inf)
    places = _skew_places(cost)
    if not places or not len(rows := np.flatnonzero(verdicts.doubts & UNCONVERGED == 0)):
        return dofs
    if not cost.evaluator.compiled:
        solution.require_unchanged()
    points, sets = verdicts.points[rows], sets[rows] if len(sets) else sets
    roots = (verdicts.roots if verdicts.plain_roots is None else verdicts.plain_roots)[rows]

    def whitened_slopes(moves: Floats) -> Floats:
        trials = points + moves
        is_inside = cost.parameters.are_inside(trials)[:, None]
        gradients = cost.evaluator.gradients(np.where(is_inside, trials, points), sets)[:, :-1]
        return np.where(is_inside, (roots @ gradients[:, :, None])[:, :, 0] / 2, np.nan)

    with np.errstate(all="ignore"):
        centre = whitened_slopes(np.zeros_like(points))
        for j in places:
            axis = roots[:, :, j] / np.linalg.norm(roots[:, :, j], axis=1, keepdims=True)
            move = _STEP * np.einsum("ma,mak->mk", axis, roots)
            # Third derivatives: how the curvature along this axis changes along each other one.
            change = (whitened_slopes(move) + whitened_slopes(-move) - 2 * centre) / _STEP**2
            # Along the axis itself, half of that is the data staying put while the estimate moves.
            along = np.sum(change * axis, axis=1)
            variance = np.square(change).sum(axis=1) - 0.75 * along**2  # of ln V
            dofs[rows, j] = np.where(variance > 2 / _GAUSSIAN, 2 / variance, np.inf)
    return np.maximum(dofs, _LEAST_DOF)
