"""The Voigt peak."""

from typing import Any, ClassVar

import attrs
import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Peak, Value
from .gaussian import FWHM_PER_SIGMA


def _profile(x: Value, sigma: Value, gamma: Value) -> Floats:
    """Of height 1."""
    return special.voigt_profile(x, sigma, gamma) / special.voigt_profile(0.0, sigma, gamma)


@attrs.frozen
class Voigt(Peak):
    """A Gaussian of width sigma convolved with a Lorentzian of half-width gamma, by its height.

    Derived: `area`, and `fwhm`, the full width at half height.
    """

    positive: ClassVar = ("sigma", "gamma")
    width_shares: ClassVar = (0.7, 0.3)  # a fit can leave gamma = 0, but sigma = 0 is a saddle

    def curve(self, x: Floats, height: Value, center: Value, sigma: Value, gamma: Value) -> Floats:
        """The peak at x. A negative height makes it a dip."""
        return height * _profile(x - center, sigma, gamma)

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        sigma, gamma = values["sigma"], values["gamma"]
        # The approximation of Olivero and Longbothum (1977), then chord steps to make it exact.
        half = 0.5346 * gamma + np.sqrt(0.2166 * gamma**2 + (FWHM_PER_SIGMA / 2 * sigma) ** 2)
        fall = _profile(0.999 * half, sigma, gamma) - _profile(1.001 * half, sigma, gamma)
        run = 0.002 * half / fall
        for _ in range(3):
            half = half + (_profile(half, sigma, gamma) - 0.5) * run
        area = values["height"] / special.voigt_profile(0.0, sigma, gamma)
        return {"area": area, "fwhm": 2 * half}


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"voigt": Voigt}
