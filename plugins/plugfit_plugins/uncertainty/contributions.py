"""What each data set and each prior contributes to the information about the parameters."""

import math
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.cost import Cost, CostPart
from plugfit.kernels import Floats, Ints, factorize


class Scores(NamedTuple):
    """Of Gaussian points whose σ varies, each of shape (m, k, n): ∂f/∂p over σ, and √2·∂ln σ/∂p.
    Side by side they are a root of the Fisher information.

    `misfits`, of shape (m, 1, 2n), are what those are multiplied by to give half the gradient.
    """

    of_curve: Floats
    of_noise: Floats
    misfits: Floats

    @classmethod
    def at(cls, minimum: pf.Minimum) -> "Scores":
        """A point that is left out has none."""
        gaps, noise = minimum.differentiate(_gaps), minimum.differentiate(_noise)
        gaps, noise = gaps / noise[:, -1:], noise[:, :-1] * (math.sqrt(2) / noise[:, -1:])
        pulls = gaps[:, -1:]
        found = [gaps[:, :-1], noise, pulls, (1 - pulls**2) / math.sqrt(2)]
        if np.ndim(minimum.weights):
            roots = np.sqrt(minimum.weights)[:, None]
            found = [np.where(roots > 0, own * roots, 0.0) for own in found]
        of_curve, of_noise, *misfits = found
        return cls(of_curve, of_noise, np.concatenate(misfits, axis=2))

    def put_into(self, expansions: Floats) -> None:
        """Make the information the curvature of these expansions, as in Fisher's scoring."""
        k, slopes = self.of_curve.shape[1], np.concatenate([self.of_curve, self.of_noise], axis=2)
        factors = np.asarray(np.linalg.qr(np.concatenate([slopes, self.misfits], 1).mT, mode="r"))
        expansions[:, :k] = expansions[:, k + 1 :] = 0.0
        expansions[:, : min(k, factors.shape[1])] = factors[:, :k]


def _gaps(objective: Any, values: pf.Values) -> Any:
    return objective.predict(values) - objective.data.y


def _noise(objective: Any, values: pf.Values) -> Any:
    return objective.noise_at(None, values)


class Contribution:
    """One part's contribution to the inverse covariance, for m fits.

    `whole` is the expansion of the whole cost, which serves if this is its only part. Any `scores`
    are taken at the points `scored`.

    Attributes:
        expansions: its information, laid out as by `Evaluator.expansions`.
        is_factor: whether all of that lies in the triangular factor.
        is_plain: whether it is just the whole cost's, as for one data set of least squares.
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
        if isinstance(weights, np.ndarray):
            self.count = weights.sum(axis=1) * (self.count // weights.shape[1])
        self.scores = None
        if part.can.noise_at and k:
            self.scores = Scores.at(pf.Minimum(part, scored, sets, self.minimum.costs))
            self.scores.put_into(self.expansions)
        elif information:
            factors = part.evaluator_of(information, weighted=True).factors(own, sets)
            self.expansions[:, :k] = factors[:, :k]
        self.is_factor = part.terms.squared or is_alone or bool(information or self.scores)
        self.is_plain = is_alone and part.terms.squared and not (information or self.scores)
        if self.is_factor:
            self.expansions[:, k + 1 :] = 0

    def factorize(self) -> None:
        """Move all of its information into the triangular factor."""
        factorize(self.expansions, 0.0)
        self.expansions[:, len(self.places) + 1 :], self.is_factor = 0, True

    def divide_by(self, variances: Floats) -> None:
        """Weigh it as data of these variances, one for each fit."""
        self.expansions[:, : len(self.places)] /= np.sqrt(variances)[:, None, None]
        self.is_plain = False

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
