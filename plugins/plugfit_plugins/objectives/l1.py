"""Least absolute deviations."""

from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.robust import Robust

_SOFTENING = 1e-100  # keeps the root's slope finite at 0


@attrs.frozen
class L1(Robust):
    """Σ |r/σ|: fits the median. It needs no scale, but is less efficient than `huber` on Gaussian
    data, and its errors are themselves uncertain by some 20% at 100 points."""

    optimizer: ClassVar = "lad"
    has_kinks: ClassVar = True
    is_pure: ClassVar = True

    def terms(self, values: pf.Values) -> Any:
        z = self.standardised(values)
        return z / np.sqrt(abs(z) + _SOFTENING)

    def influence(self, z: Floats, k: int) -> tuple[Floats, Floats]:
        """ψ′ averages to the residuals' density at 0, found over Hall and Sheather's bandwidth."""
        densities = np.zeros(len(z))
        for row, residuals in enumerate(z):
            free = residuals[~np.isnan(residuals)]
            free = free[np.argsort(np.abs(free))[k:]]  # the fit passes through k points
            if len(free) > 1:
                reach = min(0.97 * len(free) ** (-1 / 3), 0.45)
                low, high = np.quantile(free, [0.5 - reach, 0.5 + reach])
                densities[row] = 2 * reach / max(high - low, 1e-100)
        return densities, np.full(len(z), 0.25)


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"l1": L1}
