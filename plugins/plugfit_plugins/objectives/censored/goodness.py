"""The goodness of a fit with stated errors, when some of its points are limits.

A limit's squared residual z² was not seen, so its mean beyond the limit stands in. The sum is then
the score for a common factor in the errors. It has the mean of χ², but varies less, by the variance
of each z² that was not seen (Louis 1982). A χ² of that variance, shifted to that mean, gives the
p-value. Without limits, or with limits that say nothing, this is the usual test.
"""

import math

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import Floats

_FARTHEST = 30.0  # errors: beyond this the moments cancel, and a limit is as good as a value
_TOO_GOOD = 1e-5  # nearer to 1 than this, a p-value may be flagged as too good
_FULL_VARIANCE = 2.0  # of z², for a row of which nothing is known


def censored_p_values(residuals: Floats, sides: Floats, minimum: pf.Minimum) -> Floats:
    """For each fit; NaN if the measured points leave no freedom.

    `residuals` are the standardised ones, as from `Minimum.differentiate`.
    """
    z, weights = residuals[:, -1], minimum.weights * np.ones(sides.shape)
    is_limit = (sides != 0) & (weights > 0)
    fits = np.nonzero(is_limit)[0]
    edge = (sides * z)[is_limit]  # the truth lies above it
    hazard = math.sqrt(2 / math.pi) / special.erfcx(np.maximum(edge, -_FARTHEST) * math.sqrt(0.5))
    near, rate = np.minimum(edge, _FARTHEST), hazard
    unseen = np.where(edge < _FARTHEST, 2 + near * rate * (1 + near * near - near * rate), 4.0)
    squares = np.where(weights > 0, z * z, 0.0)
    squares[is_limit] = 1 + edge * hazard
    lost = np.bincount(fits, np.minimum(unseen, _FULL_VARIANCE), len(z)) / _FULL_VARIANCE
    dof = minimum.dof - lost
    p_values = special.chdtrc(dof, np.maximum(np.sum(weights * squares, axis=1) - lost, 0))
    p_values = np.where(lost > 0, np.minimum(p_values, 1 - _TOO_GOOD), p_values)
    return np.where(dof > 0.5, p_values, np.nan)
