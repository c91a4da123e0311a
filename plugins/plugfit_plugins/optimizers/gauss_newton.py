"""Gauss-Newton with a backtracking line search."""

from typing import ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import descent, options
from .shared.lockstep import Lockstep


@attrs.frozen
class GaussNewton(Lockstep):
    """Solves the linearised problem, and shortens that step until the cost falls. As quick as
    `lm` from a good start; prefer `lm` from a poor one, or if parameters nearly repeat each other.

    Options:
        tolerance: stop this many errors from the minimum.
    """

    tolerance: float = options.positive(descent.TOLERANCE)
    needs: ClassVar = ("residuals",)

    def minimize_many(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        return descent.descend(problem, descent.LINE_SEARCH, self.tolerance)


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"gauss-newton": GaussNewton}
