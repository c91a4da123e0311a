"""When a curve's bends within the errors of x call for a correction, and when that is not enough.

The root sum of squares of the points' bends bounds the bias of any parameter, in its errors.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.kernels import Floats

from .base import ErrorsInX
from .distances import CurveAtPoints

# The correction sets in gradually between these two, so that a fit without need of it is unchanged.
SLIGHT_BIAS, CLEAR_BIAS = 0.1, 0.2

# The mean square error that is not accounted for, in variances of a parameter. The factors are
# from simulations of decays, peaks, sigmoids and power laws. "Noise" is the ratio of the noise in
# J to the information in it, in the worst direction.
_PER_UNCORRECTED = 0.25  # times the squared bends; not all of their bias falls on one parameter
_PER_CORRECTED = 0.14  # times the squared bends and the noise
_LOW_NOISE = 0.3  # below this the bias that is left falls with the noise, and its square faster
_PER_NOISE = 0.12
_MOST_NOISE = 1.5  # from here on the errors are widened by more than that noise costs
_MOST_EXCESS = 0.25  # at which a 95% interval misses 8% of the time
MOST_CURVED = 0.25  # mean share of the bend in a point's variance; past it σx spans whole features

TOO_BENT = (
    "The curve bends too much within the errors of x, so the values may be biased and their errors "
    'too small. See how far by result.resample("simulate"), or fit a range where it bends less.'
)


def corrected_share(bends: Floats) -> float:
    """How much of the correction these bends call for: a smooth step from 0 to 1."""
    way = np.clip((np.sum(bends**2) - SLIGHT_BIAS**2) / (CLEAR_BIAS**2 - SLIGHT_BIAS**2), 0, 1)
    return way**2 * (3 - 2 * way)


def _bends(objective: ErrorsInX, values: pf.Values) -> Floats:
    return CurveAtPoints(objective, values).chord().bend


def _corrected_bends(objective: ErrorsInX, values: pf.Values) -> Floats:
    """A point at a sharp tip is off by about one error, however sharp that is."""
    curve = CurveAtPoints(objective, values)
    bend = curve.chord().bend
    return bend / np.sqrt(1 + bend**2) * curve.has_room()


def _curved_shares(objective: ErrorsInX, values: pf.Values) -> Floats:
    return CurveAtPoints(objective, values).chord(0).curved_share


def _angles(objective: ErrorsInX, values: pf.Values) -> Floats:
    return CurveAtPoints(objective, values).chord().angle


def _uncorrected_bends(objective: ErrorsInX, values: pf.Values) -> Floats:
    curve = CurveAtPoints(objective, values)
    return curve.chord().bend * (1 - objective.corrects * curve.has_room())


def is_too_bent(minimum: pf.Minimum) -> NDArray[np.bool]:
    """For each fit of an `ErrorsInX`, whether its bends leave more bias than its errors cover."""

    def sum_of_squares(bends: Callable[[ErrorsInX, pf.Values], Floats]) -> Floats:
        return np.nansum(minimum.evaluate(bends) ** 2 * minimum.weights, axis=1)

    shares = minimum.evaluate(_curved_shares)
    weights = np.broadcast_to(minimum.weights, shares.shape)
    is_unresolved = np.nansum(shares * weights, axis=1) > MOST_CURVED * weights.sum(axis=1)
    is_bent = sum_of_squares(_bends) > SLIGHT_BIAS**2
    if not is_bent.any():
        return is_unresolved
    turning = minimum.roots @ minimum.differentiate(_angles)[:, :-1]
    turning = np.nan_to_num(turning * np.sqrt(np.atleast_2d(minimum.weights))[:, None])
    noise = np.linalg.norm(turning, 2, axis=(1, 2)) ** 2 if turning.size else 0.0
    left = _PER_CORRECTED * sum_of_squares(_corrected_bends) * np.minimum(noise / _LOW_NOISE, 1)
    excess = np.minimum(noise, _MOST_NOISE) * (_PER_NOISE + left)
    excess += _PER_UNCORRECTED * sum_of_squares(_uncorrected_bends)
    return is_unresolved | (is_bent & (excess > _MOST_EXCESS))
