"""The error-function step."""

from typing import Any, ClassVar

import attrs
from scipy import special

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Step


@attrs.frozen
class SmoothStep(Step):
    """height·Φ(rate·(x - center)): an edge blurred by a Gaussian of sigma = 1/|rate|.

    Derived: `sigma`, and `width`, over which it rises from 10% to 90%.
    """

    rise_width: ClassVar = 2 * float(special.ndtri(0.9))

    def rise(self, z: Floats) -> Floats:
        """The standard normal distribution function, from 0 to 1."""
        return special.ndtr(z)

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        return super().quantities(values) | {"sigma": 1 / abs(values["rate"])}


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"smooth-step": SmoothStep}
