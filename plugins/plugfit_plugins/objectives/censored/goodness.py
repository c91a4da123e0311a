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
from plugfit.kernels import Floats, In2, Out2, helper, kernel

_TOO_GOOD = 1e-5  # nearer to 1 than this, a p-value may be flagged as too good
_FAR = 30.0  # σ beyond a limit. Further out erfc underflows, and a short series is as good
_ALL_ROWS = np.zeros((0, 0))  # in place of weights that are all 1


@helper
def _hazard(edge: float) -> float:
    """The mean of a standard normal variable, given that it exceeds the edge."""
    if edge > _FAR:
        return edge + (1 - 2 / edge**2) / edge
    return math.sqrt(2 / math.pi) * math.exp(-0.5 * edge**2) / math.erfc(edge * math.sqrt(0.5))


@kernel
def _add_up(z: In2, sides: In2, weights: In2, sums: Out2) -> None:
    """For each fit: its squares, the freedom that its limits lack, and the number of those."""
    for fit in range(len(z)):
        squares = lost = limits = 0.0
        for i in range(z.shape[1]):
            weight = weights[fit, i] if len(weights) else 1.0
            if not weight > 0:
                continue
            if sides[fit, i] == 0:
                squares += weight * z[fit, i] ** 2
                continue
            edge = sides[fit, i] * z[fit, i]  # mirrored, so that the truth lies above it
            hazard = _hazard(edge)
            squares += weight * (1 + edge * hazard)
            # A limit that the model violates would count for more than a row. That is held to one,
            # or a poor fit would also lose its freedom, and be doubted twice for one fault.
            met = min(edge, 0.0)
            lost += 1 + met * hazard * (1 + met * (met - hazard)) / 2  # the variance of z², over 2
            limits += 1
        sums[0, fit], sums[1, fit], sums[2, fit] = squares, lost, limits


def censored_p_values(z: Floats, sides: Floats, minimum: pf.Minimum) -> Floats:
    """From each fit's residuals over σ. It is NaN if the measured points leave no freedom."""
    weights = minimum.weights if isinstance(minimum.weights, np.ndarray) else _ALL_ROWS
    sums = np.empty((3, len(z)))
    z, sides, weights = (np.ascontiguousarray(own, float) for own in (z, sides, weights))
    _add_up(z, sides, weights, sums)
    squares, lost, limits = sums
    p_values = special.chdtrc(minimum.dof - lost, np.maximum(squares - lost, 0))
    np.minimum(p_values, 1 - _TOO_GOOD, out=p_values, where=lost > 0)
    p_values[minimum.dof - limits <= 0.5] = np.nan
    return p_values
