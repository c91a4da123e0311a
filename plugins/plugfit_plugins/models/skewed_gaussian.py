"""The peak of the skew normal distribution."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Columns, Curves, Peak, Value
from .gaussian import FWHM_PER_SIGMA
from .searches.half_height import half_height_point
from .searches.skewness import NEARLY_SYMMETRIC, leaning

_ROOT_2PI = math.sqrt(2 * math.pi)
_NEWTON_STEPS = 5  # for the mode, enough for twelve digits at any skew
_SKEWNESSES, _SKEWS = (0.0, 0.14, 0.45, 0.8), (0.7, 1.0, 2.0, 4.0)  # for starts, never quite 0


def _profile(z: Value, skew: Value) -> Floats:
    return np.exp(-0.5 * z * z) * special.erfc(z * (skew * -math.sqrt(0.5)))


def _mode(skew: Any) -> Any:
    """The root of z = skew·φ(skew·z)/Φ(skew·z), by Newton's method on the logarithms."""
    squared = skew * skew
    z_per_skew = np.sqrt(0.64 + np.log1p(squared**2)) / (1 + squared)  # right at both extremes
    for _ in range(_NEWTON_STEPS):
        w = squared * z_per_skew
        ratio = np.exp(-0.5 * w * w) / (_ROOT_2PI * special.ndtr(w))
        z_per_skew = z_per_skew * (ratio / z_per_skew) ** (1 / (1 + w * (w + ratio)))
    return skew * z_per_skew


@attrs.frozen
class SkewedGaussian(Peak):
    """A Gaussian times 1 + erf(skew·(x - center)/(√2·sigma)). A positive skew leans to high x.

    `height`, `center` and `sigma` are the Gaussian's. Derived: `area`, `fwhm`, and the `mode` at
    which the peak has its `maximum`.
    """

    positive: ClassVar = ("sigma",)
    fragile: ClassVar = dict.fromkeys(("center", "skew"), NEARLY_SYMMETRIC)

    def curve(self, x: Floats, height: Value, center: Value, sigma: Value, skew: Value) -> Floats:
        """The peak at x. A negative height makes it a dip."""
        return height * _profile((x - center) * (1 / sigma), skew)

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        height, sigma, skew = values["height"], values["sigma"], values["skew"]
        side = np.where(skew < 0, -1.0, 1.0)
        lean, reach = side * skew, FWHM_PER_SIGMA / 2
        mode = _mode(lean)
        short, long = (
            half_height_point(lambda z: _profile(z, lean), mode, start)
            for start in (-reach / (1 + lean * lean), reach)
        )
        return {
            "area": _ROOT_2PI * height * sigma,
            "fwhm": sigma * (long - short),
            "mode": values["center"] + side * sigma * mode,
            "maximum": height * _profile(mode, lean),
        }

    def resembling(self, center: Floats, width: Floats, curves: Curves) -> Columns:
        """By the moments of the skew normal distribution."""
        mean, deviation, skewness = leaning(curves, center, width)
        skew = np.copysign(np.interp(np.abs(skewness), _SKEWNESSES, _SKEWS), skewness)
        shift = math.sqrt(2 / math.pi) * skew / np.hypot(1, skew)  # of the mean, in sigmas
        sigma = deviation / np.sqrt(1 - shift * shift)
        return {"center": mean - shift * sigma, "sigma": sigma, "skew": skew}

    def scales(self, values: Columns, curves: Curves) -> Columns:
        return super().scales(values, curves) | {"skew": np.hypot(values["skew"], 1.0)}


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"skewed-gaussian": SkewedGaussian}
