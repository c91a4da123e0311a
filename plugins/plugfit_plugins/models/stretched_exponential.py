"""The stretched exponential of Kohlrausch, Williams and Watts."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Columns, Curves, Shape, Value
from .searches.domain import positive_range, refuse_negative_x

# Candidates: each beta, with each place of tau in the range of log x, and a little beyond its end.
_BETAS, _PLACES = (
    grid.reshape(-1, 1) for grid in np.meshgrid([0.4, 0.7, 1.2], np.linspace(0, 1.1, 16))
)


@attrs.frozen
class StretchedExponential(Shape):
    """amplitude·exp(-(x/tau)**beta), for times x since the decay began.

    Derived: `mean_tau`, the mean relaxation time; `area`; and `half_life`.
    """

    linear: ClassVar = ("amplitude",)
    positive: ClassVar = ("tau", "beta")

    def curve(self, x: Floats, amplitude: Value, tau: Value, beta: Value) -> Floats:
        """The curve at x. It equals amplitude at x = 0."""
        # The logarithm never sees x = 0, so that every derivative is finite there.
        power = np.exp(beta * (np.log(np.where(x == 0, tau, x)) - np.log(tau)))
        return amplitude * np.where(x == 0, 1.0, np.exp(-power))

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        tau, beta = values["tau"], values["beta"]
        mean_tau = tau * special.gamma(1 + 1 / beta)
        half_life = tau * math.log(2) ** (1 / beta)
        return {
            "mean_tau": mean_tau,
            "area": values["amplitude"] * mean_tau,
            "half_life": half_life,
        }

    def search(self, curves: Curves) -> list[Columns]:
        refuse_negative_x(curves, "A stretched exponential", "Count x from the start of the decay.")
        low, high = positive_range(curves)
        taus = low * (high / low) ** _PLACES
        best = curves.scores(self.curve(curves.x, 1.0, taus, _BETAS)).argmax(axis=1)
        return [{"tau": taus[best], "beta": _BETAS[best]}]


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"stretched-exponential": StretchedExponential}
