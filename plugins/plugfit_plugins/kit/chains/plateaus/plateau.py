"""A posterior seen as a mode and a plateau: a density that imitates each, and limits on masses."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from plugfit.kernels import Floats, Ints
from plugfit.protocols import Bools

from ..posterior import Posterior
from ..proposal import StudentMixture
from ..ridges.slices import refusals_ignored
from .ranges import Range

_CHANCE = 1e-4  # that a lower limit on a mean is too high, for each cut-off that is tried
_CUT_OFFS = (0.5, 0.9, 0.99, 1.0)  # quantiles of the weights


class Spread:
    """A normalised density. The `loose` parameters spread over their ranges, and the others lie
    round `centre` in a t distribution, of whose scale matrix `axes` is a root."""

    def __init__(self, loose: Mapping[int, Range], centre: Floats, axes: Floats) -> None:
        self.loose, self.k = loose, len(centre)
        self._held: Ints = np.setdiff1d(np.arange(self.k), list(loose))
        self._round: StudentMixture | None = None
        if count := len(self._held):
            core = StudentMixture.single(centre[self._held], axes, 20 + 6 * count)
            self._round = core.defensive(centre[self._held], axes, share=0.05)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent draws, of shape (count, k)."""
        points = np.empty((count, self.k))
        for place, own in self.loose.items():
            points[:, place] = own.draw(count, rng)
        if self._round:
            points[:, self._held] = self._round.draw(count, rng)
        return points

    def log_density(self, points: Floats) -> Floats:
        """At points of shape (count, k)."""
        logs = np.zeros(len(points))
        for place, own in self.loose.items():
            logs += own.log_density(points[:, place])
        if self._round:  # which leaves out the power of π
            logs += self._round.log_density(points[:, self._held])
            logs -= len(self._held) / 2 * math.log(math.pi)
        return logs


class Part(NamedTuple):
    """The region where the density `own` is higher than the `other`."""

    own: Spread
    other: Spread

    def contains(self, points: Floats) -> Bools:
        """For points of shape (count, k)."""
        return self.own.log_density(points) > self.other.log_density(points)

    def log_weights(self, posterior: Posterior, points: Floats) -> Floats:
        """The posterior over the own density; -inf outside the region, or where either fails."""
        logs = np.full(len(points), -math.inf)
        with refusals_ignored():
            logs = posterior.log_density(posterior.at(points).costs) - self.own.log_density(points)
        return np.where(self.contains(points) & np.isfinite(logs), logs, -math.inf)

    def most_log_mass(self, posterior: Posterior, draws: Floats, ess: float) -> float:
        """An upper limit, from draws of the posterior in this region that are worth `ess`.

        The mean of their inverse weights is at most the inverse of the mass (Gelfand and Dey).
        """
        logs = self.log_weights(posterior, draws)
        return -least_log_mean(np.where(np.isfinite(logs), -logs, -math.inf), ess)


def least_log_mean(logs: Floats, ess: float) -> float:
    """A lower limit on the mean of weights with these logarithms, whatever their distribution.

    Weights that are cut off, and counted in units of the cut-off, scatter less than Poisson counts.
    """
    if not len(finite := logs[np.isfinite(logs)]):
        return -math.inf
    cut_offs = np.quantile(finite, _CUT_OFFS)
    counts = np.exp(np.minimum(logs - cut_offs[:, None], 0)).mean(axis=1) * ess
    return float(np.max(cut_offs + np.log(special.gammaincinv(counts, _CHANCE) / ess)))


class Plateau(NamedTuple):
    """As a proposal, it draws from both densities.

    Attributes:
        far, near: the densities that imitate the plateau and the mode.
        share: roughly, the plateau's share of the probability.
        is_level: `far` imitates it well enough for jumps to be accepted often.
    """

    far: Spread
    near: Spread
    share: float
    is_level: bool

    @property
    def _far_share(self) -> float:
        """Of the proposals. The lesser part needs enough of them to be entered often."""
        return min(max(self.share, 0.2), 0.8)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent draws, of shape (count, k)."""
        is_far, points = rng.random(count) < self._far_share, np.empty((count, self.far.k))
        points[is_far] = self.far.draw(int(is_far.sum()), rng)
        points[~is_far] = self.near.draw(int((~is_far).sum()), rng)
        return points

    def log_density(self, points: Floats) -> Floats:
        """At points of shape (count, k)."""
        far = self.far.log_density(points) + math.log(self._far_share)
        return np.logaddexp(far, self.near.log_density(points) + math.log(1 - self._far_share))
