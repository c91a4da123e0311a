"""The Doniach-Šunjić line of photoelectrons from a metal."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Columns, Curves, TailedPeak, Value
from .searches.half_height import half_height_point


def _profile(z: Value, asymmetry: Value) -> Floats:
    power = 1 - asymmetry
    angle = math.pi / 2 * asymmetry + power * np.arctan(z)
    return np.cos(angle) * np.exp(-0.5 * power * np.log(1 + z * z))


@attrs.frozen
class Doniach(TailedPeak):
    """height·cos(πa/2 + (1 - a)·atan z)/(1 + z²)**((1 - a)/2), with z = (x - center)/gamma.

    With an `asymmetry` a of 0 it is a Lorentzian. Derived: `fwhm`, and the `mode` at which the
    peak has its `maximum`. Its area is infinite.

    Options:
        tail: "left" for x in kinetic energy, or "right" for binding energy.
    """

    positive: ClassVar = ("gamma",)

    def curve(
        self, x: Floats, height: Value, center: Value, gamma: Value, asymmetry: Value
    ) -> Floats:
        """The peak at x. A negative height makes it a dip."""
        return height * _profile((x - center) * (self.side / gamma), asymmetry)

    def limits(self) -> dict[str, tuple[float, float]]:
        return {**super().limits(), "asymmetry": (0.0, 1.0)}

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        gamma, asymmetry = values["gamma"], values["asymmetry"]
        mode = -np.tan(math.pi / 2 * asymmetry / (2 - asymmetry))
        top = _profile(mode, asymmetry)
        # Where the tail's asymptote, a power of z, is at half height.
        far = (2 * np.sin(math.pi * asymmetry) / top) ** (1 / (1 - asymmetry))
        long, short = (
            half_height_point(lambda z: _profile(z, asymmetry), mode, start)
            for start in (-np.hypot(1.0, far), 1 - asymmetry)
        )
        return {
            "fwhm": gamma * (short - long),
            "mode": values["center"] + self.side * gamma * mode,
            "maximum": values["height"] * top,
        }

    def resembling(self, center: Floats, width: Floats, curves: Curves) -> Columns:
        center, asymmetry = center + self.side * 0.3 * width, np.full_like(width, 0.15)
        return {"center": center, "gamma": 0.7 * width, "asymmetry": asymmetry}

    def scales(self, values: Columns, curves: Curves) -> Columns:
        return super().scales(values, curves) | {"asymmetry": 0.2}


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"doniach": Doniach}
