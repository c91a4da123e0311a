"""Huber's loss."""

from typing import ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import options
from .robust.m_estimator import MEstimator


@attrs.frozen
class Huber(MEstimator):
    """Quadratic for small residuals and linear for large ones: the first choice against outliers.

    Options:
        threshold: where it turns linear, in standard deviations. The default keeps 95% of the
            efficiency of least squares on Gaussian data.
        scale: the standard deviation, if there is no sigma. By default it is estimated.
    """

    threshold: float = options.positive(1.345)
    is_pure: ClassVar = True

    def terms(self, values: pf.Values) -> Floats:
        """The signed roots of the loss."""
        z, limit = self.standardised(values), self.threshold
        size = np.maximum(abs(z), limit)
        return z * (np.sqrt(limit * (2 * size - limit)) / size)

    def psi(self, z: Floats) -> Floats:
        return np.clip(z, -self.threshold, self.threshold)


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"huber": Huber}
