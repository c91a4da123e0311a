"""The Gaussian peak."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Peak, Value

FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))


@attrs.frozen
class Gaussian(Peak):
    """height·exp(-(x - center)²/(2·sigma²)).

    Derived: `area`, and `fwhm`, the full width at half height.
    """

    positive: ClassVar = ("sigma",)

    def curve(self, x: Floats, height: Value, center: Value, sigma: Value) -> Floats:
        """The peak at x. A negative height makes it a dip."""
        z = (x - center) * (1 / sigma)
        return height * np.exp(-0.5 * z * z)

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        height, sigma = values["height"], values["sigma"]
        return {"area": math.sqrt(2 * math.pi) * height * sigma, "fwhm": FWHM_PER_SIGMA * sigma}


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"gaussian": Gaussian}
