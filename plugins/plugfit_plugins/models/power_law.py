"""A power of x."""

from typing import ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Columns, Curves, Shape, Value
from .searches.domain import refuse_negative_x
from .searches.rates import growth_rate


@attrs.frozen
class PowerLaw(Shape):
    """amplitude·x**exponent, for x that is not negative."""

    linear: ClassVar = ("amplitude",)

    def curve(self, x: Floats, amplitude: Value, exponent: Value) -> Floats:
        """The curve at x. It equals amplitude at x = 1."""
        return amplitude * x**exponent

    def search(self, curves: Curves) -> list[Columns]:
        x = curves.x
        refuse_negative_x(curves, "A power law", "Shift x, or leave those points out.")
        if x[0] > 0:
            return [{"exponent": growth_rate(curves, np.log(x))}]
        # Only a positive power is finite at 0, and it is 0 there.
        logs = np.log(np.maximum(x, x[np.argmax(x > 0)]))
        return [{"exponent": np.maximum(growth_rate(curves.times(x > 0), logs), 0.05)}]

    def scales(self, values: Columns, curves: Curves) -> Columns:
        return {"exponent": np.maximum(np.abs(values["exponent"]), 0.5)}


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"power-law": PowerLaw}
