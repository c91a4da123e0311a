"""Exponential decay or growth."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Anchored, Columns, Curves, Value
from .searches.rates import growth_rate


@attrs.frozen
class Exponential(Anchored):
    """amplitude·exp(-(x - origin)/tau). Growth has a negative tau.

    Derived: `rate`, which is 1/tau, and `half_life`.
    """

    linear: ClassVar = ("amplitude",)

    def curve(self, x: Floats, amplitude: Value, tau: Value) -> Floats:
        """The curve at x. It equals amplitude at the origin."""
        return amplitude * np.exp(self.since_origin(x) * (-1 / tau))

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        return {"rate": 1 / values["tau"], "half_life": math.log(2) * values["tau"]}

    def search(self, curves: Curves) -> list[Columns]:
        return [{"tau": -1 / growth_rate(curves, self.since_origin(curves.x))}]


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"exponential": Exponential}
