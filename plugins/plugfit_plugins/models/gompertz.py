"""The Gompertz growth curve."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Columns, Curves, Step
from ..kit.shapes.stepwise import best_of
from ..kit.shapes.variable_projection import cost_of

_TURN = -2 * math.log(math.log(2))  # in 1/rate: twice the way from the center to half height
_CLEARLY_BETTER = 6.0  # in χ²: true growth gains so much by its mirror image in under 1% of fits


@attrs.frozen
class Gompertz(Step):
    """height·exp(-exp(-rate·(x - center))): a step that leaves 0 more sharply than it levels off.

    Derived: `width`, from 10% to 90%; `max_slope`, which it has at the center; and `lag`, the x at
    which the tangent there meets 0 (Zwietering and others, 1990).
    """

    rise_width: ClassVar = math.log(math.log(0.1) / math.log(0.9))

    def rise(self, z: Floats) -> Floats:
        """From 0 to 1, passing 1/e at 0."""
        # Further down the step it is 0 anyway, and the inner exp would overflow.
        return np.exp(-np.exp(np.minimum(-z, 7.0)))

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        height, center, rate = values["height"], values["center"], values["rate"]
        tangent = {"max_slope": height * rate / math.e, "lag": center - 1 / rate}
        return super().quantities(values) | tangent

    def search(self, curves: Curves) -> list[Columns]:
        """On a background it could also be turned over, which only a fit of each can tell.

        Data that rise are taken for growth, unless the mirrored curve fits clearly better.
        """
        proposals = super().search(curves)
        if not curves.basis.shape[1]:
            return proposals
        plain = [attrs.evolve(self, prefix="")]
        (usual, left), (mirrored, left_by_mirrored) = (
            best_of(plain, curves, [_facing(sign, p) for p in proposals]) for sign in (1.0, -1.0)
        )
        cost, rival = cost_of(left)[:, None], cost_of(left_by_mirrored)[:, None]
        variance = rival / max(len(curves.x) - len(self.names) - curves.basis.shape[1], 1)
        margin = np.where(usual["height"] > 0, _CLEARLY_BETTER * variance, 0.0)
        is_mirrored = rival + margin < cost
        return [{n: np.where(is_mirrored, mirrored[n], usual[n]) for n in ("center", "rate")}]


def _facing(sign: float, step: Columns) -> Columns:
    """The step with this sign of rate, and its half height where it was."""
    center, rate = step["center"], step["rate"]
    turn = np.where(sign * rate < 0, _TURN / rate, 0.0)
    return {"center": center + turn, "rate": np.copysign(rate, sign)}


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"gompertz": Gompertz}
