"""The Cauchy loss."""

from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import options
from .robust.base import Scaled


@attrs.frozen
class Cauchy(Scaled):
    """c² ln(1 + z²/c²): gross outliers have almost no pull. It can have several minima, so give a
    fair start.

    Options:
        threshold: c, in standard deviations. The default keeps 95% of the efficiency of least
            squares on Gaussian data.
        scale: the standard deviation, if there is no sigma. By default it is estimated.
    """

    threshold: float = options.positive(2.385)
    is_pure: ClassVar = True

    def terms(self, values: pf.Values) -> Any:
        z = self.standardised(values)
        square = (z / self.threshold) ** 2
        return z * np.where(square < 1e-6, 1 - square / 4, np.sqrt(np.log1p(square) / square))

    def psi(self, z: Floats) -> Floats:
        return z / (1 + (z / self.threshold) ** 2)


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"cauchy": Cauchy}
