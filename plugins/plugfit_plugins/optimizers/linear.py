"""Linear least squares by QR."""

from typing import ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import descent, options
from .shared.lockstep import Lockstep


@attrs.frozen
class Linear(Lockstep):
    """For a model that is linear in its parameters: one exact step, which needs no start, and
    more only to refine it or to settle which bounds bind.

    Options:
        tolerance: stop refining this many errors from the minimum.
    """

    tolerance: float = options.positive(1e-12)
    needs: ClassVar = ("linear",)

    def minimize_many(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        best = descent.descend(problem, descent.LINEAR, self.tolerance)
        if not problem.compiled:  # no graph shows that it is linear, so see that J is constant
            ends = problem.quadratics(np.array([problem.start, best[0]]))[:, :-1, :-1]
            before, after = np.linalg.norm(ends, axis=1)
            if curved := [
                problem.names[j] for j in np.flatnonzero(~np.isclose(before, after, 1e-3, 0))
            ]:
                raise pf.InputError(
                    "The optimizer 'linear' needs a model that is linear in its parameters, but "
                    f'the effect of {pf.listed(curved)} changes with them. Use "lm".'
                )
        return best

    def routine(self, problem: pf.Problem) -> descent.Routine:
        return descent.routine(problem, descent.LINEAR, self.tolerance)


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"linear": Linear}
