"""What each data set and each prior contributes to the information about the parameters."""

import numpy as np

import plugfit as pf
from plugfit.cost import Cost, CostPart
from plugfit.kernels import Floats, Ints, factorize


class Contribution:
    """One part's contribution to the inverse covariance, for m fits.

    `whole` is the expansion of the whole cost, which serves if this is its only part.

    Attributes:
        expansions: its information, laid out as by `Evaluator.expansions`.
        is_factor: whether all of that lies in the triangular factor.
        count: of its points that have weight.
    """

    def __init__(
        self, cost: Cost, part: CostPart, points: Floats, sets: Ints, whole: Floats
    ) -> None:
        self.part, self.places, own = part, cost.places_of(part), part.own_points(points)
        k, information = own.shape[1], part.can.information
        is_alone = part.evaluator is cost.evaluator
        self.expansions = whole.copy() if is_alone else part.evaluator.expansions(own, sets)
        self.minimum = pf.Minimum(part, points, sets, self.expansions[:, k, k].copy())
        weights = self.minimum.weights
        self.count: int | Floats = part.evaluator.count
        if np.ndim(weights):
            self.count = weights.sum(axis=1) * (self.count // weights.shape[1])
        if information:
            factors = part.evaluator_of(information, weighted=True).factors(own, sets)
            self.expansions[:, :k] = factors[:, :k]
        self.is_factor = part.terms.squared or is_alone or information is not None
        if self.is_factor:
            self.expansions[:, k + 1 :] = 0

    def divide_by(self, variances: Floats) -> None:
        """Weigh it as data of these variances, one for each fit."""
        self.expansions[:, : len(self.places)] /= np.sqrt(variances)[:, None, None]

    def whitened(self, roots: Floats) -> Floats:
        """G, with GᵀG its information in the coordinates where the covariance is the identity.

        Over all the parts those add up to the identity, and the trace of one is the number of
        parameters that it determines.
        """
        k, expansions = len(self.places), self.expansions
        if not self.is_factor:
            factorize(expansions := expansions.copy(), 0.0)
        return expansions[:, :k, :k] @ self.part.own_points(roots).mT


def widened(roots: Floats, spread: Floats) -> Floats:
    """The roots of Wᵀ·spread·W, for many fits."""
    is_sound = np.isfinite(spread).all(axis=(1, 2), keepdims=True)
    sizes, axes = np.linalg.eigh(np.where(is_sound, spread, 0.0))
    return np.where(is_sound, np.sqrt(np.abs(sizes))[:, :, None] * axes.mT @ roots, np.nan)
