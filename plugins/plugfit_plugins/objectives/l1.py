"""Least absolute deviations."""

from typing import ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from .robust.base import Robust
from .robust.residuals import RobustResiduals

_SOFTENING = 1e-100  # keeps the root's slope finite at 0
_WINDOW = 1.3  # times σ/∛n, for n points to a parameter: the narrowest kernel whose errors cover
_TIED = 1e-5  # of the mean residual; rounding at a large offset leaves about this much


@attrs.frozen
class L1(Robust):
    """Σ |r/σ|: fits the median. It needs no scale, but is less efficient than `huber` on Gaussian
    data, and its errors are themselves uncertain by some 20% at 100 points."""

    optimizer: ClassVar = "lad"
    has_kinks: ClassVar = True
    is_pure: ClassVar = True

    def terms(self, values: pf.Values) -> Floats:
        """The signed roots of |r/σ|."""
        z = self.standardised(values)
        return z / np.sqrt(abs(z) + _SOFTENING)

    def influence(self, residuals: RobustResiduals) -> tuple[Floats, Floats]:
        """ψ′ averages to the density of each point's residual at 0, found by a Gaussian kernel."""
        z, leverages = residuals.z, residuals.leverages()
        sizes = np.where(residuals.weights > 0, np.abs(z), np.inf)
        # The fit passes through as many points as it determines parameters.
        interpolated = np.sum(residuals.weights * leverages, axis=1, keepdims=True) - _TIED
        is_free = sizes.argsort(axis=1).argsort(axis=1) >= interpolated
        # Nor are residuals that are mere rounding, as tied values leave, any measure of the noise.
        is_free &= sizes > _TIED * np.abs(z).mean(axis=1, keepdims=True)
        window = _WINDOW * residuals.local_noise(np.abs(z) * is_free) * np.cbrt(leverages + 1e-12)
        window = np.where(is_free.any(axis=1, keepdims=True), window, _SOFTENING)
        densities = np.exp(-0.5 * (z / window) ** 2) / (window * np.sqrt(2 * np.pi))
        return densities, np.full(densities.shape, 0.25)  # ψ is ±½


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"l1": L1}
