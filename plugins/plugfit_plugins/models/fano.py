"""The Fano resonance."""

from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Columns, Curves, Peak, Value
from ..kit.shapes.boxes import WIDTHS_PER_BOX, box_sums, boxes, center_and_width

_MOST_Q = 20.0  # of a start: beyond it the profile is a Lorentzian, and q hardly matters
_LARGE_Q = 4.0  # from which the profile is nearly symmetric
_GAMMAS_PER_SWING = 10.0  # the length of the pair of boxes that best fits z/(1 + z²)


def _swing(level: Curves) -> Columns:
    """The best pair of neighbouring boxes, one up and one down, as a q near ±1 would give."""
    starts, stops = boxes(len(level.x), 1.6)
    middles = (starts + stops) // 2
    matches = level.matches(
        lambda values: box_sums(values, starts, middles) - box_sums(values, middles, stops),
        lambda values: box_sums(values, starts, stops),
    )
    best = np.abs(matches).argmax(axis=1)[:, None]
    _, width = center_and_width(level.x, starts[best], stops[best])
    center, _ = center_and_width(level.x, middles[best], middles[best])
    return {"center": center, "gamma": width * (WIDTHS_PER_BOX / _GAMMAS_PER_SWING)}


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
    fragile: ClassVar = {"amplitude": "", "q": ""}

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
        """The best of a peak, a dip and a swing from one to the other, in a flat continuum."""
        level = curves.with_background([1.0])
        # Turned over, the profile is that of -1/q plus a constant. Only the level tells them apart.
        is_level_free = ~level.basis[:, -1].any(axis=1, keepdims=True)
        sign = np.where(is_level_free | (curves.coefficients([1.0]) >= 0), 1.0, -1.0)
        roughs = [*super().search(level), _swing(level)]
        found, falls = zip(*(_with_q(rough, sign, level) for rough in roughs), strict=True)
        best = np.argmax(np.nan_to_num(falls), axis=0)
        chosen = {name: np.choose(best, [each[name] for each in found]) for name in found[0]}
        # A background hides the sign of a large q, and no descent passes through infinity.
        is_doubtful = is_level_free & (np.abs(chosen["q"]) > _LARGE_Q)
        rival = chosen | {"q": np.where(is_doubtful, -chosen["q"], chosen["q"])}
        return [chosen, rival] if is_doubtful.any() else [chosen]

    def scales(self, values: Columns, curves: Curves) -> Columns:
        return super().scales(values, curves) | {"q": np.hypot(values["q"], 1.0)}


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"fano": Fano}
