"""Levenberg-Marquardt, in the trust-region form of Moré (1978).

Near the point x, residuals r with Jacobian J are about r + J d after a step d. Minimising that
gives the Gauss-Newton step, which is good near the minimum and may be wild far from it. So the step
is kept within a radius Δ, by minimising

    |r + J d|² + λ |D d|²

with the least damping λ ≥ 0 for which |D d| ≤ Δ. D holds the norms of J's columns, so units do not
matter. As λ grows the step shortens and turns towards steepest descent. J itself is never stored:
the engine gives R and q = Qᵀr of J = QR, which is called the model.

One iteration is `next_trial` in kit/descent/iteration.py. Its steps, all in that folder, are:

1. `judge_trial` (trust_region.py) compares the fall in cost with the model's prediction. It accepts
   the trial if the cost fell, and widens Δ if the model was good or narrows it if not.
2. `_adopt_correction` (iteration.py) leads a rejected trial back to the floor of a curved valley.
3. `damped_step` (damping.py) finds λ and the step, and `bounded_step` (bounded_step.py) holds the
   parameters that meet their bounds.
4. `check_convergence` (convergence.py) stops when the step is within the tolerance.

They are compiled, serve one fit or a million, and are shared with `gauss-newton`, `newton` and
`linear`. For a Python function, kit/descent/frugal.py feeds them estimated models where it can.

J. J. Moré, "The Levenberg-Marquardt algorithm: implementation and theory", in Numerical Analysis,
Lecture Notes in Mathematics 630, 105-116.
"""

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
        """The minimum that each start descends to."""
        return descent.descend(problem, descent.TRUST_REGION, self.tolerance, self.steps)

    def for_repeats(self, problem: pf.Problem) -> descent.RepeatedDescent:
        """The same descent, set up once for the repeats of a small fit."""
        return descent.for_repeats(problem, descent.TRUST_REGION, self.tolerance, self.steps)


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"lm": LevenbergMarquardt}
