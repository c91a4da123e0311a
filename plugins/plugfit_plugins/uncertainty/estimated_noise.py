"""Errors where the size of the noise was itself estimated, and their degrees of freedom."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from plugfit.inputs import ScatterPrior
from plugfit.kernels import Floats

from .shares import Share, widened

# Kenward and Roger's term is of first order and takes the prior as known. With this much more,
# simulations of 2 to 30 data sets of 3 to 15 points cover.
_HIGHER_ORDERS = 1.5
# A data set may be a few times noisier than the rest and not show it. So for what it determines
# alone, the others count for less, and not at all if the scatters plainly differ.
_TRUST_ALONE = 1 / 3
_LEAST_DOF = 0.5


class Group(NamedTuple):
    """The shares of data sets that have one unknown variance."""

    shares: Sequence[Share]
    prior: ScatterPrior

    @property
    def squares(self) -> Any:
        return sum(share.minimum.costs for share in self.shares)

    @property
    def count(self) -> Any:
        return sum(share.count for share in self.shares)

    @property
    def dof(self) -> Any:
        """Of its own residuals."""
        return np.maximum(sum(share.minimum.dof for share in self.shares), 0.0)

    @property
    def total_dof(self) -> Any:
        return np.maximum(self.dof + self.prior.dof, _LEAST_DOF)

    @property
    def has_freedom(self) -> Any:
        return self.dof + self.prior.dof >= _LEAST_DOF

    @property
    def fitted_variance(self) -> Any:
        """The one by which the cost weighs these data."""
        return (self.squares + self.prior.squares) / (self.count + self.prior.dof) + 1e-300

    @property
    def variance(self) -> Any:
        """The unbiased one, as RSS/(n - k) is for one data set."""
        return (self.squares + self.prior.squares) / self.total_dof + 1e-300

    def divide_by(self, variances: Any) -> None:
        for share in self.shares:
            share.divide_by(variances)


def with_uncertain_weights(groups: Sequence[Group], roots: Floats) -> tuple[Floats, Floats]:
    """The roots, widened for the noise in the groups' weights; and each parameter's dof.

    The first is Kenward and Roger's correction (1997) and the second
    Satterthwaite's.
    """
    whitened, changes, inverse_dofs, estimated = [], [], 0.0, 0.0
    variances = np.square(roots).sum(axis=1) + 1e-300
    for group in groups:
        own = np.concatenate([share.whitened(roots) for share in group.shares], axis=1)
        alone = own @ own.mT @ own if own.shape[1] < own.shape[2] else own @ (own.mT @ own)
        weight_variance = 2 * group.dof / group.total_dof**2  # of the logarithm of its weight
        change = (2 * _HIGHER_ORDERS * weight_variance)[:, None, None] * (own - alone)
        share = np.square(own @ roots).sum(axis=1) / variances
        inverse_dof = 1 / group.total_dof[:, None]
        if group.prior.dof:
            trust = 0.0 if group.prior.are_unequal else _TRUST_ALONE
            dof = group.dof + trust * group.prior.dof
            variance = (group.squares + trust * group.prior.squares) / np.maximum(dof, 1.0)
            change += np.where(dof < 1, 0.0, variance / group.variance - 1)[:, None, None] * alone
            inverse_dof = share / np.maximum(dof, 1.0)[:, None] + (1 - share) * inverse_dof
        whitened.append(own)
        changes.append(change)
        inverse_dofs, estimated = inverse_dofs + share**2 * inverse_dof, estimated + share
    spread = np.concatenate(whitened, axis=1).mT @ np.concatenate(changes, axis=1)
    all_dof = np.maximum(sum(group.dof for group in groups), _LEAST_DOF)[:, None]
    dofs = 1 / np.maximum(inverse_dofs, estimated**2 / all_dof)
    return widened(roots, spread + np.eye(roots.shape[1])), dofs


def noise_points(share: Share) -> Any:
    """How many of its points the estimate of the narrowest noise rests on."""
    if not (noise_weights := share.part.can.noise_weights):
        return share.count
    return np.sum(share.minimum.evaluate(noise_weights) * share.minimum.weights, axis=1)


def with_fitted_noise(
    count: Any, spent: Any, is_noise: Any, roots: Floats
) -> tuple[Floats, Floats]:
    """The same for likelihoods whose parameters `is_noise` set the size of the noise.

    Their estimates, from `count` points, are too low for the other parameters `spent` on those.
    """
    dof = np.maximum(count - spent, _LEAST_DOF)
    count = np.maximum(count, dof)
    roots = roots * np.where(is_noise, 1.0, np.sqrt(count / dof)[:, None])[:, None]
    # For the noise itself: the t whose 95% interval reaches as far as σ may lie above its estimate.
    reach = (np.sqrt(count / special.chdtri(dof, 0.95)) - 1) * np.sqrt(2 * count)
    noise_dof = np.minimum(special.stdtridf(0.975, np.maximum(reach, 1.961)), dof)
    return roots, np.where(is_noise, noise_dof[:, None], dof[:, None])
