"""A sine wave."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf

from ..kit.shapes import Anchored, Columns, Curves
from .searches.periodogram import Periodogram, phase_of


@attrs.frozen
class Sine(Anchored):
    """amplitude·sin(2π·frequency·(x - origin) + phase)."""

    linear: ClassVar = ("amplitude",)
    at_origin: ClassVar[Any] = ("phase",)
    reach: ClassVar[Any] = 10.0
    most_points: ClassVar = math.inf
    detail: ClassVar = 2

    def angle(self, x: Any, frequency: Any) -> Any:
        return 2 * math.pi * frequency * self.since_origin(x)

    def curve(self, x: Any, amplitude: Any, frequency: Any, phase: Any) -> Any:
        return amplitude * np.sin(self.angle(x, frequency) + phase)

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        frequency = values["frequency"]
        return {"period": 1 / frequency, "angular_frequency": 2 * math.pi * frequency}

    def search(self, curves: Curves) -> list[Columns]:
        frequency, _ = Periodogram(curves.x).strongest(curves)
        return [
            {"frequency": frequency, "phase": phase_of(curves, self.angle(curves.x, frequency))}
        ]

    def scales(self, values: Columns, curves: Curves) -> Columns:
        return {"frequency": 0.5 / curves.span, "phase": math.pi}


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"sine": Sine}
