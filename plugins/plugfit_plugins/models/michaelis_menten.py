"""The rate of an enzyme, or any other saturation along a hyperbola."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Columns, Curves, Shape, Value
from ..kit.shapes.curves import interpolated_argmax
from .searches.domain import positive_range, refuse_negative_x

_BEYOND = 10.0  # the factor by which the candidates for km reach past the data at each end
_PLACES = np.linspace(0, 1, 24)[:, None]  # of those candidates, in the logarithm


@attrs.frozen
class MichaelisMenten(Shape):
    """vmax·x/(km + x), for concentrations x that may include 0.

    Derived: `efficiency`, which is vmax/km, the slope at x = 0.
    """

    linear: ClassVar = ("vmax",)
    positive: ClassVar = ("km",)
    logarithmic: ClassVar = ("km",)
    fragile: ClassVar = {"km": "Measure nearer to saturation, or quote the efficiency, vmax/km."}

    def curve(self, x: Floats, vmax: Value, km: Value) -> Floats:
        """The rate at x. It is half of vmax at x = km."""
        return vmax * x / (km + x)

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        return {"efficiency": values["vmax"] / values["km"]}

    def search(self, curves: Curves) -> list[Columns]:
        refuse_negative_x(curves, "A Michaelis-Menten curve", "Give x as a concentration.")
        low, high = positive_range(curves)
        least, span = low / _BEYOND, math.log(high / low * _BEYOND**2)
        scores = curves.scores(self.curve(curves.x, 1.0, least * np.exp(span * _PLACES)))
        return [{"km": least * np.exp(span * _PLACES[1] * interpolated_argmax(scores))}]


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"michaelis-menten": MichaelisMenten}
