"""The logistic step."""

import math
from typing import ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.shapes import Step


def logistic(z: Floats) -> Floats:
    """The logistic function, from 0 to 1."""
    # Far down the step exp would overflow, and its derivative would not be a number.
    return 1 / (1 + np.exp(np.minimum(-z, 300.0)))


@attrs.frozen
class Logistic(Step):
    """height/(1 + exp(-rate·(x - center))).

    Derived: `width`, over which it rises from 10% to 90%.
    """

    rise_width: ClassVar = 2 * math.log(9)
    rise: ClassVar = staticmethod(logistic)


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"logistic": Logistic}
