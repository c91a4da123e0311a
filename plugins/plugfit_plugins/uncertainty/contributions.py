"""What each data set and each prior contributes to the information about the parameters."""

import math
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.cost import Cost, CostPart
from plugfit.kernels import Floats, Ints, factorize


class Scores(NamedTuple):
    """Of Gaussian points whose σ varies, each of shape (m, k, n): ∂f/∂p over σ, and √2·∂ln σ/∂p.
    Side by side they are a root of the Fisher information."""

    of_curve: Floats
    of_noise: Floats

    @classmethod
    def at(cls, minimum: pf.Minimum) -> "Scores":
        """A point that is left out has none."""
        curve, noise = minimum.differentiate(_curve), minimum.differentiate(_noise)
        weights = minimum.weights if np.ndim(minimum.weights) == 0 else minimum.weights[:, None]
        factors = np.sqrt(weights) / noise[:, -1:]
        of_curve, of_noise = curve[:, :-1] * factors, noise[:, :-1] * (math.sqrt(2) * factors)
        if np.ndim(weights):
            of_curve, of_noise = (np.where(weights > 0, own, 0.0) for own in (of_curve, of_noise))
        return cls(of_curve, of_noise)

    @property
    def factors(self) -> Floats:
        """Triangular ones of that information."""
        return np.asarray(np.linalg.qr(np.concatenate(self, axis=2).mT, mode="r"))


def _curve(objective: Any, values: pf.Values) -> Any:
    return objective.predict(values)


def _noise(objective: Any, values: pf.Values) -> Any:
    return objective.noise_at(None, values)


class Contribution:
    """One part's contribution to the inverse covariance, for m fits.

    `whole` is the expansion of the whole cost, which serves if this is its only part. Any `scores`
    are taken at the points `scored`.

    Attributes:
        expansions: its information, laid out as by `Evaluator.expansions`.
        is_factor: whether all of that lies in the triangular factor.
        count: of its points that have weight.
        scores: for an objective with `noise_at`; otherwise None.
    """

    def __init__(
        self, cost: Cost, part: CostPart, points: Floats, sets: Ints, whole: Floats, scored: Floats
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
        self.scores = None
        if part.can.noise_at and k:
            self.scores = Scores.at(pf.Minimum(part, scored, sets, self.minimum.costs))
            factors = self.scores.factors
            self.expansions[:, :k] = 0.0
            self.expansions[:, : factors.shape[1], :k] = factors
        elif information:
            factors = part.evaluator_of(information, weighted=True).factors(own, sets)
            self.expansions[:, :k] = factors[:, :k]
        self.is_factor = part.terms.squared or is_alone or bool(information or self.scores)
        if self.is_factor:
            self.expansions[:, k + 1 :] = 0

    def factorize(self) -> None:
        """Move all of its information into the triangular factor."""
        factorize(self.expansions, 0.0)
        self.expansions[:, len(self.places) + 1 :], self.is_factor = 0, True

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
