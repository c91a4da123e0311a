"""Refits that vary only the data leave out the part of the uncertainty that the priors have."""

import numpy as np

import plugfit as pf
from plugfit.inputs import name_and_index
from plugfit.kernels import Floats


def prior_moves(result: pf.Result) -> Floats:
    """The fit's response to one standard deviation of each prior, seen as one more measurement.

    Its shape is (priors that matter, free parameters).
    """
    priors, names, x = result.solution.cost.spec.priors, result.names, result.x
    if not priors:
        return np.zeros((0, len(names)))
    covariance, found = result.covariance, []
    for j, name in enumerate(names):
        prior, variance = priors.get(name, priors.get(name_and_index(name)[0])), covariance[j, j]
        if prior is not None and 0 < variance < np.inf:
            low, high = prior.support()
            step = min(np.sqrt(variance), (high - low) / 4)
            middle = np.clip(x[j], low + 1.5 * step, high - 1.5 * step)
            heights = prior.logpdf(middle + step * np.array([-1, 0, 1]))
            if (share := -np.diff(heights, 2)[0] * variance / step**2) > 1e-6:
                found.append(np.nan_to_num(covariance[j]) * np.sqrt(min(share, 1) / variance))
    return np.reshape(found, (len(found), len(names)))
