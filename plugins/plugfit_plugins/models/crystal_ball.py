"""The Crystal Ball peak, of a measurement that sometimes loses energy."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Columns, Curves, TailedPeak, Value
from .gaussian import FWHM_PER_SIGMA


@attrs.frozen
class CrystalBall(TailedPeak):
    """A Gaussian that turns smoothly, `alpha` sigmas from its center, into a tail of power -n.

    Derived: `fwhm`, and `area`, which is infinite for an n of 1 or less.

    Options:
        tail: "left" for a tail towards low x, or "right".
    """

    positive: ClassVar = ("sigma",)
    logarithmic: ClassVar = ("n",)
    fragile: ClassVar = {"n": "The data say little of the tail: fix n."}

    def curve(
        self, x: Floats, height: Value, center: Value, sigma: Value, alpha: Value, n: Value
    ) -> Floats:
        """The peak at x. A negative height makes it a dip."""
        z = (x - center) * (self.side / sigma)
        core = np.maximum(z, -alpha)
        return height * np.exp(-0.5 * core * core - n * np.log1p((core - z) * (alpha / n)))

    def limits(self) -> dict[str, tuple[float, float]]:
        return {**super().limits(), "alpha": (0.0, math.inf), "n": (0.0, math.inf)}

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        height, sigma, alpha, n = (values[name] for name in ("height", "sigma", "alpha", "n"))
        joint = np.exp(-0.5 * alpha * alpha)  # the height at which the tail begins
        tail = np.where(n > 1, joint * n / (alpha * np.where(n > 1, n - 1, 1.0)), math.inf)
        core = math.sqrt(2 * math.pi) * special.ndtr(alpha)
        in_core = FWHM_PER_SIGMA / 2
        in_tail = alpha + n / alpha * np.expm1((math.log(2) - 0.5 * alpha * alpha) / n)
        fwhm = sigma * (in_core + np.where(alpha < in_core, in_tail, in_core))
        return {"area": height * sigma * (tail + core), "fwhm": fwhm}

    def resembling(self, center: Floats, width: Floats, curves: Curves) -> Columns:
        """With a tail that begins early, since a fit cannot find one that the data never reach."""
        alpha, n = np.full_like(width, 1.0), np.full_like(width, 3.0)
        center = center + self.side * 0.1 * width
        return {"center": center, "sigma": 0.85 * width, "alpha": alpha, "n": n}


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"crystal-ball": CrystalBall}
