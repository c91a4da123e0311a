"""The exponentially modified Gaussian."""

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

_ROOT_HALF, _ROOT_HALF_PI = math.sqrt(0.5), math.sqrt(math.pi / 2)
# Beyond this a, Mills' ratio Φ(-a)/φ(a) is 1/a times a series in 1/a², to the last bit.
_FAR = 20.0
_SERIES = (2027025.0, -135135.0, 10395.0, -945.0, 105.0, -15.0, 3.0, -1.0, 1.0)
_SHORT_TAIL = 0.01  # of sigma: with a shorter one, the series serves wherever the peak is above 0
_NEWTON_STEPS = 4  # for the mode, enough for ten digits at any tail
_LEAST_SHARE, _MOST_SHARE = 0.3, 0.9  # of a start's deviation, that its tau may be


def _profile(z: Value, tail: Value) -> Floats:
    """exp(-z²/2)·M(1/tail - z)/tail, for Mills' ratio M and a tail of tau/sigma ≥ 0.

    erfcx would give M, but its derivative cancels to nothing as the tail shrinks. The series keeps
    every digit of both, down to the plain Gaussian at a tail of 0.
    """
    rate = 1 / np.maximum(tail, _SHORT_TAIL)
    exponent = np.minimum(rate * (0.5 * rate - z), 0.5 * _FAR**2)
    near = _ROOT_HALF_PI * rate * np.exp(exponent) * special.erfc((rate - z) * _ROOT_HALF)
    distance = 1 - z * tail  # a·tail
    inverse = 1 / np.maximum(distance, _FAR * tail)
    far = np.exp(-0.5 * z * z) * inverse * np.polyval(_SERIES, (tail * inverse) ** 2)
    return np.where(distance < _FAR * tail, near, far)


def _mode(tail: Any) -> Any:
    """It lies where the peak crosses its Gaussian, so that M(1/tail - z) = tail."""
    long = np.maximum(tail, _SHORT_TAIL)
    z = np.sqrt(np.log1p(long * long))
    for _ in range(_NEWTON_STEPS):
        a = 1 / long - z
        mills = _ROOT_HALF_PI * special.erfcx(a * _ROOT_HALF)
        z = z - np.log(mills / long) / (1 / mills - a)
    return np.where(tail < _SHORT_TAIL, tail - tail**3 + 4 * tail**5, z)


@attrs.frozen
class ExpGaussian(Peak):
    """A Gaussian convolved with a decay of unit area. With tau < 0 the tail is towards low x.

    `height`, `center` and `sigma` are the Gaussian's. Derived: `area`, `fwhm`, and the `mode` at
    which the peak has its `maximum`.
    """

    positive: ClassVar = ("sigma",)
    fragile: ClassVar = dict.fromkeys(("center", "tau"), NEARLY_SYMMETRIC)

    def curve(self, x: Floats, height: Value, center: Value, sigma: Value, tau: Value) -> Floats:
        """The peak at x. A negative height makes it a dip."""
        scale = np.where(tau < 0, -1.0, 1.0) / sigma
        return height * _profile((x - center) * scale, tau * scale)

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        height, sigma, tau = values["height"], values["sigma"], values["tau"]
        side = np.where(tau < 0, -1.0, 1.0)
        tail, reach = side * tau / sigma, FWHM_PER_SIGMA / 2
        mode = _mode(tail)
        short, long = (
            half_height_point(lambda z: _profile(z, tail), mode, start)
            for start in (-reach / (1 + tail), mode + np.hypot(reach, math.log(2) * tail))
        )
        return {
            "area": math.sqrt(2 * math.pi) * height * sigma,
            "fwhm": sigma * (long - short),
            "mode": values["center"] + side * sigma * mode,
            "maximum": height * np.exp(-0.5 * mode * mode),
        }

    def resembling(self, center: Floats, width: Floats, curves: Curves) -> Columns:
        """By its moments: the skewness is twice the cube of tau over the deviation."""
        mean, deviation, skewness = leaning(curves, center, width)
        share = np.cbrt(np.abs(skewness) / 2).clip(_LEAST_SHARE, _MOST_SHARE)
        tau = np.copysign(share * deviation, skewness)
        return {"center": mean - tau, "sigma": deviation * np.sqrt(1 - share * share), "tau": tau}

    def scales(self, values: Columns, curves: Curves) -> Columns:
        width = np.hypot(values["sigma"], values["tau"])
        return {"center": width, "tau": width}


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"exp-gaussian": ExpGaussian}
