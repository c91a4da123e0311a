"""Errors where the size of the noise was itself estimated, and their degrees of freedom."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from plugfit.inputs import ScatterPrior
from plugfit.kernels import Floats
from plugfit.protocols import Bools

from .contributions import Contribution, widened

# Kenward and Roger's term is of first order and takes the prior as known. With this much more,
# simulations of 2 to 30 data sets of 3 to 15 points cover.
HIGHER_ORDERS = 1.5
# A data set may be a few times noisier than the rest and not show it. So for what it determines
# alone, the others count for less, and not at all if the scatters plainly differ.
_TRUST_ALONE = 1 / 3
LEAST_DOF = 0.5  # less is no freedom at all; counts of it are fractions, and inexact
_BEYOND_NORMAL = 1.961  # no t has a 95% interval narrower than the normal's 1.960


class VarianceGroup(NamedTuple):
    """The contributions of data sets that have one unknown variance."""

    members: Sequence[Contribution]
    prior: ScatterPrior

    @property
    def squares(self) -> Floats:
        """The sum of its squared residuals."""
        return np.asarray(sum(member.minimum.costs for member in self.members))

    @property
    def points(self) -> int | Floats:
        """The number of its points."""
        return sum(member.count for member in self.members)

    @property
    def dof(self) -> Floats:
        """The degrees of freedom of its own residuals."""
        return np.maximum(sum(member.minimum.dof for member in self.members), 0.0)

    @property
    def total_dof(self) -> Floats:
        """Those with the prior's."""
        return np.maximum(self.dof + self.prior.dof, LEAST_DOF)

    @property
    def has_freedom(self) -> Bools:
        """Whether anything is left to estimate the variance from."""
        return self.dof + self.prior.dof >= LEAST_DOF

    @property
    def fitted_variance(self) -> Floats:
        """The one by which the cost weighs these data."""
        return (self.squares + self.prior.squares) / (self.points + self.prior.dof) + 1e-300

    @property
    def variance(self) -> Floats:
        """The unbiased one, as RSS/(n - k) is for one data set."""
        return (self.squares + self.prior.squares) / self.total_dof + 1e-300

    def divide_by(self, variances: Floats) -> None:
        """Weigh its data sets by these variances, one for each fit."""
        for member in self.members:
            member.divide_by(variances)


class WeightEffect(NamedTuple):
    """What the noise in one group's weight does to the errors."""

    whitened: Floats  # G, with GᵀG its information where the covariance is the identity
    change: Floats  # Gᵀ·change is added to that identity
    shares: Floats  # of each parameter's variance, that come from this group
    inverse_dofs: Floats  # its part of the inverse of each parameter's degrees of freedom


def weight_effect(group: VarianceGroup, roots: Floats, variances: Floats) -> WeightEffect:
    """By Kenward and Roger's correction (1997), and Satterthwaite's. `variances` are the roots'."""
    own = np.concatenate([member.whitened(roots) for member in group.members], axis=1)
    alone = own @ own.mT @ own if own.shape[1] < own.shape[2] else own @ (own.mT @ own)
    weight_variance = 2 * group.dof / group.total_dof**2  # of the logarithm of its weight
    change = (2 * HIGHER_ORDERS * weight_variance)[:, None, None] * (own - alone)
    share = np.square(own @ roots).sum(axis=1) / variances
    inverse_dof = 1 / group.total_dof[:, None]
    if np.any(group.prior.dof):
        trust = 0.0 if group.prior.are_unequal else _TRUST_ALONE
        dof = group.dof + trust * group.prior.dof
        variance = (group.squares + trust * group.prior.squares) / np.maximum(dof, 1.0)
        change += np.where(dof < 1, 0.0, variance / group.variance - 1)[:, None, None] * alone
        inverse_dof = share / np.maximum(dof, 1.0)[:, None] + (1 - share) * inverse_dof
    return WeightEffect(own, change, share, share**2 * inverse_dof)


def with_uncertain_weights(groups: Sequence[VarianceGroup], roots: Floats) -> tuple[Floats, Floats]:
    """The roots, widened for the noise in the groups' weights; and each parameter's dof."""
    variances = np.square(roots).sum(axis=1) + 1e-300
    effects = [weight_effect(group, roots, variances) for group in groups]
    whitened, changes, shares, inverse_dofs = zip(*effects, strict=True)
    spread = np.concatenate(whitened, axis=1).mT @ np.concatenate(changes, axis=1)
    all_dof = np.maximum(sum(group.dof for group in groups), LEAST_DOF)[:, None]
    dofs = 1 / np.maximum(sum(inverse_dofs), sum(shares) ** 2 / all_dof)
    return widened(roots, spread + np.eye(roots.shape[1])), dofs


def noise_points(contribution: Contribution) -> int | Floats:
    """How many of its points the estimate of the narrowest noise rests on."""
    if not (noise_weights := contribution.part.can.noise_weights):
        return contribution.count
    minimum = contribution.minimum
    return (minimum.evaluate(noise_weights) * minimum.weights).sum(axis=1)


def with_fitted_noise(
    count: int | Floats, spent: Floats, is_noise: Bools, roots: Floats
) -> tuple[Floats, Floats]:
    """The same for likelihoods whose parameters `is_noise` set the size of the noise.

    Their estimates, from `count` points, are too low for the other parameters `spent` on those.
    """
    dof = np.maximum(count - spent, LEAST_DOF)
    count = np.maximum(count, dof)
    roots = roots * np.where(is_noise, 1.0, np.sqrt(count / dof)[:, None])[:, None]
    return roots, np.where(is_noise, dof_of_deviation(count, dof)[:, None], dof[:, None])


def dof_of_deviation(count: int | Floats, dof: Floats) -> Floats:
    """Of the t whose 95% interval reaches as far as a σ may lie above its estimate from `count`
    points, which have `dof` degrees of freedom."""
    reach = (np.sqrt(count / special.chdtri(dof, 0.95)) - 1) * np.sqrt(2 * count)
    return np.fmin(special.stdtridf(0.975, np.maximum(reach, _BEYOND_NORMAL)), dof)
