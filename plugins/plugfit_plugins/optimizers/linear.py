"""Linear least squares by QR.

It is the iteration that lm.py explains, on a model that is exact: the first step needs no damping
and ends at the minimum, or on the bounds that are in its way.
"""

from typing import ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import descent, options
from .shared.lockstep import Lockstep

_CONSTANT = 1e-3  # a relative change in a column of the Jacobian that differences could explain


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
        """The least-squares solution for each start's data."""
        best = descent.descend(problem, descent.LINEAR, self.tolerance)
        if not problem.compiled:
            _refuse_nonlinear(problem, best[0])
        return best

    def for_repeats(self, problem: pf.Problem) -> descent.RepeatedDescent:
        """The same descent, set up once for the repeats of a small fit."""
        return descent.for_repeats(problem, descent.LINEAR, self.tolerance)


def _refuse_nonlinear(problem: pf.Problem, end: Floats) -> None:
    """No graph shows that a Python function is linear, so see that its Jacobian is constant."""
    triangles = problem.quadratics(np.array([problem.start, end]))[:, :-1, :-1]
    before, after = np.linalg.norm(triangles, axis=1)
    has_changed = ~np.isclose(before, after, rtol=_CONSTANT, atol=0)
    if nonlinear := [problem.names[j] for j in np.flatnonzero(has_changed)]:
        raise pf.InputError(
            "The optimizer 'linear' needs a model that is linear in its parameters, but "
            f'the effect of {pf.listed(nonlinear)} changes with them. Use "lm".'
        )


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"linear": Linear}
