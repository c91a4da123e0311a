"""The pseudo-Voigt peak."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Columns, Curves, Peak, Value

_LN2 = math.log(2)
# The heights of a Gaussian and a Lorentzian of unit area and unit half-width.
_GAUSSIAN, _LORENTZIAN = math.sqrt(_LN2 / math.pi), 1 / math.pi


def _height_of_unit_area(fraction: Value) -> Value:
    return (1 - fraction) * _GAUSSIAN + fraction * _LORENTZIAN


@attrs.frozen
class PseudoVoigt(Peak):
    """A Gaussian plus a Lorentzian, both of half-width gamma at half height.

    The Lorentzian has this `fraction` of the area. Derived: `area` and `fwhm`.
    """

    positive: ClassVar = ("gamma",)

    def curve(
        self, x: Floats, height: Value, center: Value, gamma: Value, fraction: Value
    ) -> Floats:
        """The peak at x. A negative height makes it a dip."""
        z = (x - center) * (1 / gamma)
        share = fraction * _LORENTZIAN / _height_of_unit_area(fraction)  # of the height
        return height * ((1 - share) * np.exp(-_LN2 * z * z) + share / (1 + z * z))

    def limits(self) -> dict[str, tuple[float, float]]:
        return {**super().limits(), "fraction": (0.0, 1.0)}

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        height, gamma = values["height"], values["gamma"]
        return {
            "area": height * gamma / _height_of_unit_area(values["fraction"]),
            "fwhm": 2 * gamma,
        }

    def resembling(self, center: Floats, width: Floats, curves: Curves) -> Columns:
        return {"center": center, "gamma": width, "fraction": np.full_like(width, 0.5)}

    def scales(self, values: Columns, curves: Curves) -> Columns:
        return super().scales(values, curves) | {"fraction": 0.5}


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"pseudo-voigt": PseudoVoigt}
