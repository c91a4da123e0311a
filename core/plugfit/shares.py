"""Each data set's and each prior's share in what a fit knows about its parameters."""

from typing import Any

import numpy as np

from .cost import Cost
from .engine.jit import Floats, Ints
from .engine.triangles import factorize
from .part import Minimum, Part


def _information_of(objective: Any, values: Any) -> Any:
    return objective.information(values)


class Share:
    """One part's contribution to the inverse covariance, for m fits.

    `whole` is the expansion of the whole cost, which serves if this is its only part.
    """

    def __init__(self, cost: Cost, part: Part, points: Floats, sets: Ints, whole: Floats) -> None:
        self.part, self.places, own = part, cost.places_of(part), part.own_points(points)
        k, objective = own.shape[1], part.objective
        is_alone = part.evaluator is cost.evaluator
        self.expansions = whole.copy() if is_alone else part.evaluator.expansions(own, sets)
        self.minimum = Minimum(part, points, sets, self.expansions[:, k, k].copy())
        weights = self.minimum.weights
        self.count: Any = part.evaluator.count
        if np.ndim(weights):
            self.count = weights.sum(axis=1) * (self.count // weights.shape[1])
        if hasattr(objective, "information"):
            factors = part.evaluator_of(_information_of, True, weighted=True).factors(own, sets)
            self.expansions[:, :k] = factors[:, :k]
        self.is_factor = part.squared or is_alone or hasattr(objective, "information")
        if self.is_factor:
            self.expansions[:, k + 1 :] = 0

    def divide_by(self, variances: Floats) -> None:
        self.expansions[:, : len(self.places)] /= np.sqrt(variances)[:, None, None]

    def whitened(self, roots: Floats) -> Floats:
        """G, with GᵀG its information in the coordinates where the covariance is the identity.

        Over all the shares those add up to the identity, and the trace of one is the number of
        parameters that it determines.
        """
        k, expansions = len(self.places), self.expansions
        if not self.is_factor:
            factorize(expansions := expansions.copy(), 0.0)
        return expansions[:, :k, :k] @ self.part.own_roots(roots).mT
