"""The Fano resonance."""

from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Columns, Curves, Peak, Value

_MOST_Q = 20.0  # of a start: beyond it the profile is a Lorentzian, and q hardly matters


def _with_q(rough: Columns, sign: Floats, level: Curves) -> tuple[Columns, Floats]:
    """With the best q for an amplitude of this sign. Also the fall in cost that they give."""
    z = (level.x - rough["center"]) / rough["gamma"]
    # The profile is amplitude·(1 + (q² - 1)·bell + 2q·z·bell).
    bell = 1 / (1 + z * z)
    even, odd = level.coefficients([bell, z * bell]).T[..., None]
    q = np.tan(np.arctan2(sign * odd, -sign * even) / 2).clip(-_MOST_Q, _MOST_Q)
    fall = np.vecdot(level.target, level.gain * bell * (even + odd * z))[:, None]
    return rough | {"q": q}, fall


@attrs.frozen
class Fano(Peak):
    """amplitude·(q + z)²/(1 + z²), with z = (x - center)/gamma. Far away it tends to amplitude.

    Derived: `linewidth`, which is 2·gamma; the `mode` at which it has its `maximum`; and the
    `antiresonance`, at which it is 0.
    """

    linear: ClassVar = ("amplitude",)
    positive: ClassVar = ("gamma",)

    def curve(self, x: Floats, amplitude: Value, center: Value, gamma: Value, q: Value) -> Floats:
        """The profile at x."""
        z = (x - center) * (1 / gamma)
        return amplitude * (q + z) ** 2 / (1 + z * z)

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        center, gamma, q = values["center"], values["gamma"], values["q"]
        return {
            "linewidth": 2 * gamma,
            "mode": center + np.divide(gamma, q),
            "maximum": values["amplitude"] * (1 + q * q),
            "antiresonance": center - q * gamma,
        }

    def search(self, curves: Curves) -> list[Columns]:
        """Look for a peak and a dip in the continuum, and take the better as the resonance."""
        level = curves.with_background([1.0])
        # Turned over, the profile is that of -1/q plus a constant. Only the level tells them apart.
        is_level_free = ~level.basis[:, -1].any(axis=1, keepdims=True)
        sign = np.where(is_level_free | (curves.coefficients([1.0]) >= 0), 1.0, -1.0)
        (first, first_fall), (second, second_fall) = (
            _with_q(rough, sign, level) for rough in super().search(level)
        )
        return [{n: np.where(first_fall > second_fall, first[n], second[n]) for n in first}]

    def scales(self, values: Columns, curves: Curves) -> Columns:
        return super().scales(values, curves) | {"q": np.hypot(values["q"], 1.0)}


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"fano": Fano}
