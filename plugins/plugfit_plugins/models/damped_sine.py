"""A sine wave that dies away, or grows."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Anchored, Columns, Curves, Value
from .searches.periodogram import Periodogram, phase_of
from .searches.rates import growth_rate
from .sine import Sine

_DECAYS = (-4.0, 0.0, 3.0, 9.0, 27.0)  # e-foldings across the data, of the envelopes that are tried


@attrs.frozen
class DampedSine(Sine):
    """amplitude·exp(-u/tau)·sin(2π·frequency·u + phase), where u = x - origin.

    Derived: `period`, `angular_frequency`, `half_life` and `quality`, which is π·frequency·tau.
    """

    at_origin: ClassVar = ("amplitude", "phase")
    most_offset: ClassVar = Anchored.most_offset

    def curve(  # type: ignore[override]
        self, x: Floats, amplitude: Value, frequency: Value, phase: Value, tau: Value
    ) -> Floats:
        """The wave at x. Its envelope falls by a factor of e over tau."""
        envelope = amplitude * np.exp(self.since_origin(x) * (-1 / tau))
        return envelope * np.sin(self.angle(x, frequency) + phase)

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        tau = values["tau"]
        quality = math.pi * values["frequency"] * tau
        return super().quantities(values) | {"half_life": math.log(2) * tau, "quality": quality}

    def search(self, curves: Curves) -> list[Columns]:
        """The strongest frequency under a few envelopes, and then the decay that suits it."""
        x, periodogram = curves.x, Periodogram(curves.x)
        envelopes = np.exp(np.outer(_DECAYS, (x[0] - x) / curves.span))
        found = [periodogram.strongest(curves.times(each)) for each in envelopes]
        frequencies, falls = np.array(found).swapaxes(0, 1)  # of shape (envelopes, rows, 1)
        best = falls.argmax(axis=0).ravel()
        frequency = frequencies[best, np.arange(len(curves))]
        angle = self.angle(x, frequency)
        phase = phase_of(curves.times(envelopes[best]), angle)
        rate = growth_rate(curves.times(np.sin(angle + phase)), self.since_origin(x))
        return [{"frequency": frequency, "phase": phase, "tau": -1 / rate}]


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"damped-sine": DampedSine}
