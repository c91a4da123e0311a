"""What is averaged over the standard normal: the likelihood, and any remainder of the priors."""

import numpy as np

from plugfit.cost import Cost
from plugfit.kernels import Floats

from .prior_space import PriorSpace

_ROWS_PER_CALL = 20_000_000  # so that Ctrl-C is noticed
_PLAIN_POINTS_PER_CALL = 256


class Integrand:
    """Its logarithm at any scores. Without a `cost` it is the priors' remainder alone.

    Attributes:
        evaluations: of the likelihood, so far.
    """

    def __init__(self, space: PriorSpace, cost: Cost | None) -> None:
        self.space, self.k, self.evaluations = space, space.k, 0
        self._parts = [*cost.parts, *cost.penalties] if cost else []
        self._batch = _ROWS_PER_CALL // (1 + (cost.count if cost else 0)) + 1
        if cost and not cost.evaluator.compiled:
            self._batch = min(self._batch, _PLAIN_POINTS_PER_CALL)

    def costs(self, points: Floats) -> Floats:
        """-2 ln L, up to a constant."""
        costs = np.zeros(len(points))
        for first in range(0, len(points), self._batch):
            some = slice(first, first + self._batch)
            for part in self._parts:
                costs[some] += part.evaluator.costs(part.own_points(points[some]))
        self.evaluations += len(points) * bool(self._parts)
        return costs

    def __call__(self, scores: Floats) -> Floats:
        """It is -inf outside the constraints, and wherever the model fails."""
        points, found = self.space.points(scores), np.full(len(scores), -np.inf)
        allowed = self.space.are_allowed(points)
        points = points if allowed.all() else points[allowed]
        if len(points):
            found[allowed] = self.space.log_remainder(points) - self.costs(points) / 2
        return found
