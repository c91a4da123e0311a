"""Flags for templates that have too few events for the likelihood's approximation."""

import numpy as np

import plugfit as pf
from plugfit.kernels import Bools, Floats

from ..counting.base import Counts, largest_moves, where_counted
from .sums import LEAST_MEAN, LEAST_WEIGHT, TemplateSum

_MOST_BIAS = 0.35  # errors, to first order. Simulations show that the true bias is then about 0.5
# Of a parameter's information. Simulated 95% intervals cover about 90% there, and soon far less.
_MOST_NOISE, _MOST_NOISE_IN_FIT = 0.2, 0.15

_BIASED = (
    "The templates have so few events in a bin that their noise biases the fit by about half an "
    "error or more. Use wider bins, or templates with more events."
)
_LOOK_ALIKE = (
    "The templates have so few events in a bin that much of what tells the components apart is "
    "noise, so the intervals do not hold. Use wider bins or templates with more events, or merge "
    "components that look alike."
)


def sparse_templates(minimum: pf.Minimum) -> dict[str, Bools]:
    """For each flag, the fits that have it.

    The bias alone would not do. It draws a fit towards yields at which all the templates' events
    weigh the same, and there its estimate is 0.
    """
    is_biased = largest_moves(minimum, minimum.evaluate(_mean_scores)) > _MOST_BIAS
    return {_BIASED: is_biased, _LOOK_ALIKE: ~is_biased & _look_alike(minimum)}


def _mean_scores(objective: TemplateSum, values: pf.Values) -> Floats:
    """The mean derivative of -cost/2 by each ν, to first order in the templates' noise.

    It is (W - V²/ν)/(ν + V)², for the third cumulant W of the sum. That is 0 if the sum is a scaled
    count, as the likelihood takes it to be, and grows as the events in a bin differ in weight.
    """
    (means, weights), scales = objective.means_and_weights(values), objective.scales
    thirds = sum(
        factor**3 * parts.variances**2 / (parts.means + parts.hidden + LEAST_MEAN)
        for factor, parts in objective.multiplied(values)
    )
    sizes = means + objective.hidden(values)
    excess = thirds / scales**3 / sizes - (weights - LEAST_WEIGHT) ** 2
    return excess / (sizes * (1 + weights) ** 2)


def _sizes(objective: TemplateSum, values: pf.Values) -> Floats:
    """ν, with the events that it does not show."""
    return objective.means_and_weights(values)[0] + objective.hidden(values)


def _relative_deviations(objective: TemplateSum, values: pf.Values) -> Floats:
    """Each template's standard deviation over that, one template after another."""
    inverse = 1 / _sizes(objective, values)
    return np.concatenate([np.ravel(own * inverse) for own in objective.deviations(values)])


def _look_alike(minimum: pf.Minimum) -> Bools:
    """Whether much of the information on some parameter is the templates' noise.

    The information is the sum of (∇ln ν)² over the relative variance of y - ν. The derivatives of
    the relative deviations are what each template's noise adds to ∇ln ν.

    The share is taken twice. That of the fit's own information counts priors and other data sets,
    but varies with the fitted yields. That of the Poisson information alone hardly does.
    """
    rows = minimum.differentiate(Counts.mean_counts)
    means = np.fmax(where_counted(minimum, rows[:, -1]), 0)
    noise = minimum.differentiate(_relative_deviations)
    noise = noise.reshape(*rows.shape[:2], -1, rows.shape[2])
    precisions = means / (1 + means * np.square(noise[:, -1]).sum(axis=1))
    shares = _largest_shares(minimum.covariances, _information(noise[:, :-1], precisions))
    if not (is_noisy := shares > _MOST_NOISE_IN_FIT).any():
        return is_noisy
    sizes = np.where(means > 0, minimum.evaluate(_sizes), np.nan)[is_noisy]
    errors = np.linalg.norm(minimum.roots[is_noisy], axis=1)[:, :, None, None]  # for the units
    poisson = _information(errors * rows[is_noisy, :-1, None], 1 / sizes)
    covariances = np.linalg.pinv(np.nan_to_num(poisson, posinf=0, neginf=0), hermitian=True)
    shares = _largest_shares(covariances, _information(errors * noise[is_noisy, :-1], sizes))
    is_noisy[is_noisy] = shares > _MOST_NOISE
    return is_noisy


def _information(slopes: Floats, weights: Floats) -> Floats:
    """The weighted sum of the outer products of slopes that have the shape (m, k, templates, n)."""
    if (is_out := ~(weights > 0)).any():  # such a bin may hold NaN
        slopes = np.where(is_out[:, None, None], 0.0, slopes)
    count, k, templates, bins = slopes.shape
    slopes = slopes * np.sqrt(np.fmax(weights, 0))[:, None, None]
    slopes = slopes.reshape(count, k, templates * bins)
    return slopes @ slopes.mT


def _largest_shares(covariances: Floats, noise: Floats) -> Floats:
    """For each fit, the largest share that this noise in its information adds to a variance."""
    added = np.sum(covariances @ noise * covariances, axis=2)
    return np.fmax.reduce(added / covariances.diagonal(axis1=1, axis2=2), axis=1, initial=0)
