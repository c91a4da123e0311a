"""Estimate an inverse-gamma prior from several variances, by empirical Bayes (Smyth 2004)."""

from typing import NamedTuple

import numpy as np
from scipy import special

from plugfit.kernels import Floats

EVIDENCE = 1.0  # a gain in ln L that chance gives about one time in 12
_PRIOR_DOFS = np.geomspace(0.02, 100, 38)  # the grid on which the prior's weight is sought


class VariancePrior(NamedTuple):
    """The prior that suits some variances best: its degrees of freedom and a variance for each."""

    dof: float
    variances: Floats
    log_likelihood: float
    are_unequal: bool


def fit_variance_prior(squares: Floats, dofs: Floats, sizes: Floats) -> VariancePrior:
    """Maximum likelihood for sums of squares whose prior variances are proportional to `sizes`."""
    prior, relative = _PRIOR_DOFS[:, None], np.maximum(squares / sizes, 1e-300)
    common = np.full_like(prior, np.exp(np.log(relative / dofs).mean()))
    for _ in range(100):  # Newton's method in the logarithm, where the likelihood is concave
        shares = prior * common / (prior * common + relative)
        slope = np.sum(prior - (prior + dofs) * shares, axis=1, keepdims=True)
        curvature = np.sum((prior + dofs) * shares * (1 - shares), axis=1, keepdims=True)
        step = slope / (curvature + np.abs(slope) / 3 + 1e-300)  # never more than 3
        common *= np.exp(step)
        if np.abs(step).max() < 1e-3:
            break
    heights = special.gammaln((prior + dofs) / 2) - special.gammaln(prior / 2)
    heights -= prior / 2 * np.log1p(relative / (prior * common))
    heights -= dofs / 2 * np.log((prior * common + relative) * sizes)
    profile = heights.sum(axis=1)
    place = _peak(profile)
    dof, variance = (
        np.exp(np.interp(place, np.arange(len(profile)), np.log(column.ravel())))
        for column in (prior, common)
    )
    return VariancePrior(
        dof, variance * sizes, profile.max(), profile.max() - profile[-1] > EVIDENCE
    )


def _peak(heights: Floats) -> float:
    """Where a curve on an even grid is highest, by a parabola through the best three points."""
    best = int(heights.argmax())
    if not 0 < best < len(heights) - 1:
        return best
    before, middle, after = heights[best - 1 : best + 2]
    return best + 0.5 * (after - before) / (2 * middle - before - after + 1e-300)
