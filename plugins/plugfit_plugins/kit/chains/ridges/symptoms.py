"""Signs in draws that a posterior has ridges, for when it is too large to be surveyed on spec."""

import numpy as np

from plugfit.kernels import Floats

from ..posterior import Posterior
from .screening import decisive_falls
from .slices import refusals_ignored

_FUNNEL_VARIANCE = 6.0  # times a Gaussian's. A hierarchy with standardised effects has up to 3.
_MOST_DRAWS = 1000  # to find directions from
_DISTANCES = (8.0, 64.0)  # standard deviations


def is_funnel(log_densities: Floats, k: int) -> bool:
    """In k dimensions a Gaussian's log density has the variance k/2. It varies much more where
    high densities fill small volumes."""
    return bool(np.var(log_densities) > _FUNNEL_VARIANCE * k / 2)


def has_symptoms(posterior: Posterior, vectors: Floats) -> bool:
    """Whether these draws come from a funnel, or the density levels off beyond them: along one
    parameter alone, or with the others following as they do in the draws."""
    vectors = vectors[:: len(vectors) // _MOST_DRAWS + 1]
    if is_funnel(posterior.log_density(posterior.at(vectors[::4]).costs), posterior.k):
        return True
    mean, widths = vectors.mean(axis=0), vectors.std(axis=0)
    posterior, offsets = posterior.centred_on(mean, np.diag(widths)), vectors - mean
    following = (offsets / widths).T @ offsets / len(offsets)
    for side, decisive in zip((-1, 1), decisive_falls(posterior), strict=True):
        for directions in np.diag(side * widths), side * following:
            lines = np.arange(posterior.k)  # those along which it has not fallen far enough
            for distance in _DISTANCES:
                with refusals_ignored():
                    falls = posterior.fall(posterior.at(mean + distance * directions[lines]).costs)
                    lines = lines[falls < decisive[lines]]
            if len(lines):
                return True
    return False
