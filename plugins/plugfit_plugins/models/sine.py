"""A sine wave."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Anchored, Columns, Curves, Value
from .searches.periodogram import Periodogram, phase_of


@attrs.frozen
class Sine(Anchored):
    """amplitude·sin(2π·frequency·(x - origin) + phase).

    Derived: `period` and `angular_frequency`.
    """

    linear: ClassVar = ("amplitude",)
    at_origin: ClassVar[Any] = ("phase",)
    most_offset: ClassVar[Any] = 10.0
    most_points: ClassVar = math.inf
    search_order: ClassVar = 2

    def angle(self, x: Floats, frequency: Value) -> Floats:
        """The wave's angle at x in radians, without the phase."""
        return 2 * math.pi * frequency * self.since_origin(x)

    def curve(self, x: Floats, amplitude: Value, frequency: Value, phase: Value) -> Floats:
        """The wave at x. frequency is in cycles per unit of x, and phase in radians."""
        return amplitude * np.sin(self.angle(x, frequency) + phase)

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        frequency = values["frequency"]
        return {"period": 1 / frequency, "angular_frequency": 2 * math.pi * frequency}

    def search(self, curves: Curves) -> list[Columns]:
        """The periodogram's highest peak, and the phase that suits it."""
        frequency, _ = Periodogram(curves.x).strongest(curves)
        return [
            {"frequency": frequency, "phase": phase_of(curves, self.angle(curves.x, frequency))}
        ]

    def scales(self, values: Columns, curves: Curves) -> Columns:
        return {"frequency": 0.5 / curves.span, "phase": math.pi}


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"sine": Sine}
