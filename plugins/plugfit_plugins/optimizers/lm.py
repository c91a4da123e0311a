"""Levenberg-Marquardt, in the trust-region form of Moré (1978)."""

from typing import ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import descent, options
from .shared.lockstep import Lockstep


@attrs.frozen
class LevenbergMarquardt(Lockstep):
    """The first choice for any sum of squares. Damping moves its steps between Gauss-Newton's
    and steepest descent's.

    Options:
        tolerance: stop this many errors from the minimum.
        steps: give up after this many trial points; 300·(k + 1) by default.
    """

    tolerance: float = options.positive(descent.TOLERANCE)
    steps: int | None = options.whole(None)
    needs: ClassVar = ("residuals",)

    def minimize_many(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        return descent.descend(problem, descent.TRUST_REGION, self.tolerance, self.steps)

    def routine(self, problem: pf.Problem) -> descent.Routine:
        return descent.routine(problem, descent.TRUST_REGION, self.tolerance, self.steps)


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"lm": LevenbergMarquardt}
