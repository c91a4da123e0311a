"""The Gompertz growth curve."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Columns, Curves, Step
from ..kit.shapes.stepwise import best_of

_TURN = -2 * math.log(math.log(2))  # in 1/rate: twice the way from the center to half height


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
        """On a background it could also be turned over, which only a fit of each can tell."""
        proposals = super().search(curves)
        if not curves.basis.shape[1]:
            return proposals
        turned = [
            {"center": p["center"] + _TURN / p["rate"], "rate": -p["rate"]} for p in proposals
        ]
        best, _ = best_of([attrs.evolve(self, prefix="")], curves, proposals + turned)
        return [{"center": best["center"], "rate": best["rate"]}]


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"gompertz": Gompertz}
