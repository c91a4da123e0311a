"""Flags for templates that have too few events for the likelihood's approximation."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.kernels import Bools, Floats

from ..counting.base import Counts, largest_moves
from ..counting.effective import where_counted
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


def sparse_templates(objective: TemplateSum, minimum: pf.Minimum) -> dict[str, Bools]:
    """For each flag, the fits that have it.

    The bias alone would not do. It draws a fit towards yields at which all the templates' events
    weigh the same, and there its estimate is 0.
    """
    is_biased = largest_moves(minimum, minimum.evaluate(_mean_scores)) > _MOST_BIAS
    return {_BIASED: is_biased, _LOOK_ALIKE: ~is_biased & _look_alike(objective, minimum)}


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


def _precisions(objective: TemplateSum, values: pf.Values) -> Floats:
    """1 over the relative variance of y - ν."""
    means, weights = objective.means_and_weights(values)
    return means / (1 + weights)


@functools.cache  # so that its trace is kept
def _relative_deviations(place: int) -> Callable[[TemplateSum, pf.Values], Floats]:
    """Gives one template's standard deviation over the sum of all."""
    return lambda objective, values: objective.deviations(values, place) / _sizes(objective, values)


def _look_alike(objective: TemplateSum, minimum: pf.Minimum) -> Bools:
    """Whether much of the information on some parameter is the templates' noise.

    The information is the sum of (∇ln ν)² over the relative variance of y - ν. The derivatives of
    the relative deviations are what each template's noise adds to ∇ln ν.

    The share is taken twice. That of the fit's own information counts priors and other data sets,
    but varies with the fitted yields. That of the Poisson information alone hardly does.
    """
    deviations = [_relative_deviations(place) for place in range(len(objective.templates))]
    precisions = where_counted(minimum, minimum.evaluate(_precisions))
    noise = _information(minimum, deviations, precisions)
    if not (is_noisy := _largest_shares(minimum.covariances, noise) > _MOST_NOISE_IN_FIT).any():
        return is_noisy
    sizes = np.where(precisions > LEAST_MEAN, minimum.evaluate(_sizes), np.nan)
    errors = np.linalg.norm(minimum.roots, axis=1)
    units = errors[:, :, None] * errors[:, None]
    poisson = units * _information(minimum, [Counts.mean_counts], 1 / sizes)
    covariances = np.linalg.pinv(np.nan_to_num(poisson, posinf=0, neginf=0), hermitian=True)
    noise = units * _information(minimum, deviations, sizes)
    return is_noisy & (_largest_shares(covariances, noise) > _MOST_NOISE)


def _information(minimum: pf.Minimum, functions: list[Any], weights: Floats) -> Floats:
    """The weighted sum over the bins of the outer products of these functions' gradients."""
    total: Any = 0.0
    weights = weights[:, None]
    is_whole = weights.min() > 0  # a bin without weight may hold NaN
    for function in functions:
        slopes = minimum.differentiate(function)[:, :-1]
        if not is_whole:
            slopes, weights = np.where(weights > 0, slopes, 0.0), np.fmax(weights, 0)
        total = total + (slopes * weights) @ slopes.mT
    return total


def _largest_shares(covariances: Floats, noise: Floats) -> Floats:
    """For each fit, the largest share that this noise in its information adds to a variance."""
    added = np.sum(covariances @ noise * covariances, axis=2)
    return np.fmax.reduce(added / covariances.diagonal(axis1=1, axis2=2), axis=1, initial=0)
