"""The Cauchy loss."""

from typing import ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import options
from .robust.m_estimator import MEstimator


@attrs.frozen
class Cauchy(MEstimator):
    """c² ln(1 + z²/c²): gross outliers have almost no pull. It can have several minima, so give a
    fair start.

    Options:
        threshold: c, in standard deviations. The default keeps 95% of the efficiency of least
            squares on Gaussian data.
        scale: the standard deviation, if there is no sigma. By default it is estimated.
    """

    threshold: float = options.positive(2.385)
    is_pure: ClassVar = True

    def terms(self, values: pf.Values) -> Floats:
        """The signed roots of the loss. A series serves near 0, where the quotient is 0/0."""
        z = self.standardised(values)
        square = (z / self.threshold) ** 2
        return z * np.where(square < 1e-6, 1 - square / 4, np.sqrt(np.log1p(square) / square))

    def psi(self, z: Floats) -> Floats:
        return z / (1 + (z / self.threshold) ** 2)


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"cauchy": Cauchy}
