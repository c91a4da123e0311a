"""Errors where the derivatives of the terms are themselves noisy, as with errors in x.

The noise adds to JᵀJ, and so to the variance of the gradient, but not to the curvature of the
cost. With G its part, the curvature is H = JᵀJ - G and the covariance H⁻¹·JᵀJ·H⁻¹ (for a line,
Fuller, Measurement Error Models, section 1.3).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plugfit.cost import CostPart
from plugfit.kernels import Floats, Ints

# Shares of the information in one direction. The allowance sets in gradually between the first
# two, so that errors which are right to a few percent stay the conventional ones.
SLIGHT_NOISE, _CLEAR = 0.03, 0.06
MOST_NOISE = 0.75  # beyond this too little is left to measure, and the fit should be flagged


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
    if not np.einsum("mii->m", noise).max() > SLIGHT_NOISE:
        return None
    if any(part.terms.squared for part in parts):
        return widened_for_noise(noise, roots)
    shares, axes = _shares(noise)  # the roots are those of H⁻¹ already
    return _stretched(roots, axes, np.sqrt(1 + shares)), roots.copy()


def _shares(noise: Any) -> tuple[Floats, Floats]:
    shares, axes = np.linalg.eigh(noise)
    return shares * np.clip((shares - SLIGHT_NOISE) / (_CLEAR - SLIGHT_NOISE), 0, 1), axes


def widened_for_noise(noise: Any, roots: Floats) -> tuple[Floats, Floats]:
    """The same from the roots of (JᵀJ)⁻¹, and G in the coordinates where that is the identity."""
    shares, axes = _shares(noise)
    gains = 1 / (1 - np.minimum(shares, MOST_NOISE))
    return _stretched(roots, axes, gains), _stretched(roots, axes, np.sqrt(gains))
