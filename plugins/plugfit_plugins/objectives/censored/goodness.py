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

_TOO_GOOD = 1e-5  # nearer to 1 than this, a p-value may be flagged as too good


def censored_p_values(z: Floats, sides: Floats, minimum: pf.Minimum) -> Floats:
    """From each fit's residuals over σ. It is NaN if the measured points leave no freedom."""
    weights = minimum.weights
    is_limit = (sides != 0) & (weights > 0)
    fits, rows = np.nonzero(is_limit)
    edge = sides[fits, rows] * z[fits, rows]  # mirrored, so that the truth lies above it
    hazard = math.sqrt(2 / math.pi) / special.erfcx(edge * math.sqrt(0.5))
    squares = np.where(weights > 0, z * z, 0.0)
    squares[fits, rows] = 1 + edge * hazard
    # A limit that the model violates would count for more than a row. That is held to one, or a
    # poor fit would also lose its freedom, and be doubted twice for one fault.
    met = np.minimum(edge, 0.0)
    unseen = 1 + met * hazard * (1 + met * (met - hazard)) / 2  # the variance of z², over 2
    lost = np.bincount(fits, unseen, len(z))
    dof = minimum.dof - lost
    p_values = special.chdtrc(dof, np.maximum(np.sum(weights * squares, axis=1) - lost, 0))
    p_values = np.where(lost > 0, np.minimum(p_values, 1 - _TOO_GOOD), p_values)
    return np.where(minimum.dof - np.bincount(fits, minlength=len(z)) > 0.5, p_values, np.nan)
