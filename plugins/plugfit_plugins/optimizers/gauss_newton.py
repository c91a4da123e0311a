"""Gauss-Newton with a backtracking line search.

It is the iteration that lm.py explains, with no damping: a step that is too long keeps its
direction, and is cut to the length that the last trial suggests.
"""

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
        """The minimum that each start descends to."""
        return descent.descend(problem, descent.LINE_SEARCH, self.tolerance)


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"gauss-newton": GaussNewton}
