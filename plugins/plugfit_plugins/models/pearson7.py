"""The Pearson VII peak."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Columns, Curves, Peak, Value


def _stretch(exponent: Value) -> Value:
    """2**(1/exponent) - 1, which makes gamma the half-width at half height."""
    return np.expm1(math.log(2) / exponent)


@attrs.frozen
class Pearson7(Peak):
    """height/(1 + (2**(1/exponent) - 1)·(x - center)²/gamma²)**exponent.

    An exponent of 1 gives a Lorentzian, and a large one a Gaussian. Derived: `fwhm`, and `area`,
    which is infinite for an exponent of 1/2 or less.
    """

    positive: ClassVar = ("gamma",)
    logarithmic: ClassVar = ("exponent",)
    fragile: ClassVar = {"exponent": "The data say little of the wings: fix the exponent."}

    def curve(
        self, x: Floats, height: Value, center: Value, gamma: Value, exponent: Value
    ) -> Floats:
        """The peak at x. A negative height makes it a dip."""
        z = (x - center) * (1 / gamma)
        return height * np.exp(-exponent * np.log1p(_stretch(exponent) * z * z))

    def limits(self) -> dict[str, tuple[float, float]]:
        return {**super().limits(), "exponent": (0.0, math.inf)}

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        height, gamma, exponent = values["height"], values["gamma"], values["exponent"]
        integral = np.where(exponent > 0.5, special.beta(exponent - 0.5, 0.5), math.inf)
        return {"area": height * gamma * integral / np.sqrt(_stretch(exponent)), "fwhm": 2 * gamma}

    def resembling(self, center: Floats, width: Floats, curves: Curves) -> Columns:
        return {"center": center, "gamma": width, "exponent": np.full_like(width, 1.5)}


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"pearson7": Pearson7}
