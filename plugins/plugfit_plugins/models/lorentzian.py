"""The Lorentzian, Cauchy or Breit-Wigner peak."""

import math
from typing import Any, ClassVar

import attrs

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Peak, Value


@attrs.frozen
class Lorentzian(Peak):
    """height/(1 + (x - center)²/gamma²), so gamma is the half-width at half height.

    Derived: `area`, and `fwhm`, the full width at half height.
    """

    positive: ClassVar = ("gamma",)

    def curve(self, x: Floats, height: Value, center: Value, gamma: Value) -> Floats:
        """The peak at x. A negative height makes it a dip."""
        z = (x - center) * (1 / gamma)
        return height / (1 + z * z)

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        return {"area": math.pi * values["height"] * values["gamma"], "fwhm": 2 * values["gamma"]}


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"lorentzian": Lorentzian}
