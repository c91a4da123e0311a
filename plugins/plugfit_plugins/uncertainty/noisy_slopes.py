"""Errors where the derivatives of the terms are themselves noisy, as with errors in x.

The noise adds to JᵀJ, and so to the variance of the gradient, but not to the curvature of the
cost. With G its part, the curvature is H = JᵀJ - G and the covariance H⁻¹·JᵀJ·H⁻¹ (for a line,
Fuller, Measurement Error Models, section 1.3).
"""

from collections.abc import Sequence

import numpy as np

from plugfit.cost import CostPart
from plugfit.kernels import Floats, Ints

# Shares of the information in one direction. The allowance sets in gradually between the first
# two, so that errors which are right to a few percent stay the conventional ones.
_SLIGHT, _CLEAR = 0.03, 0.06
_MOST = 0.75  # beyond this too little is left to measure, and the objective should flag the fit


def _whitened_noise(part: CostPart, points: Floats, sets: Ints, roots: Floats) -> Floats:
    """G in the coordinates where the covariance is the identity."""
    own = part.own_points(points)
    assert part.can.slope_noise
    factors = part.evaluator_of(part.can.slope_noise, weighted=True).factors(own, sets)
    k = own.shape[1]
    whitened = factors[:, :k, :k] @ part.own_points(roots).mT
    return np.nan_to_num(whitened.mT @ whitened, posinf=0.0, neginf=0.0)


def _stretched(roots: Floats, axes: Floats, factors: Floats) -> Floats:
    return (axes * factors[:, None]) @ axes.mT @ roots


def with_noisy_slopes(
    parts: Sequence[CostPart], points: Floats, sets: Ints, roots: Floats
) -> tuple[Floats, Floats] | None:
    """Roots of the covariance and of H⁻¹, or None if the noise is negligible in every fit."""
    noise = sum(_whitened_noise(part, points, sets, roots) for part in parts)
    if not np.einsum("mii->m", noise).max() > _SLIGHT:
        return None
    shares, axes = np.linalg.eigh(noise)
    shares *= np.clip((shares - _SLIGHT) / (_CLEAR - _SLIGHT), 0, 1)
    if not any(part.terms.squared for part in parts):  # the roots are those of H⁻¹ already
        return _stretched(roots, axes, np.sqrt(1 + shares)), roots.copy()
    gains = 1 / (1 - np.minimum(shares, _MOST))
    return _stretched(roots, axes, gains), _stretched(roots, axes, np.sqrt(gains))
