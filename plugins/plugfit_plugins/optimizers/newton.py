"""Newton's method on the whole Hessian, made positive definite, in a trust region.

It is the iteration that lm.py explains, with the Hessian's modified Cholesky factor in place of
the Jacobian's R. A single fit starts again where the verdict finds a saddle.
"""

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import descent, options
from ..kit.stopping import Stop, until_converged
from .shared.lockstep import Lockstep


@attrs.frozen
class Newton(Lockstep):
    """The first choice for a smooth compiled cost that is no sum of squares: it needs the fewest
    passes over the data. On the Python engine each step takes k² + k + 1 calls; prefer `bfgs`.

    Options:
        damping: how a step that is too long gets shortened. "trust-region" also turns it towards
            the gradient, and "line-search" keeps its direction.
        tolerance: stop this many errors from the minimum.
        steps: give up after this many trial points; 300·(k + 1) by default.
    """

    damping: str = options.one_of("trust-region", "line-search")
    tolerance: float = options.positive(descent.TOLERANCE)
    steps: int | None = options.whole(None)

    @property
    def _rule(self) -> int:
        return descent.TRUST_REGION if self.damping == "trust-region" else descent.LINE_SEARCH

    def for_repeats(self, problem: pf.Problem) -> descent.RepeatedDescent | None:
        """Its first descent, set up once for the repeats of a small fit of a likelihood."""
        if problem.has_residuals or not descent.has_plain_hessian(problem):
            return None
        return descent.for_repeats(problem, self._rule, self.tolerance, self.steps, exact=True)

    def minimize_many(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        """The minimum that each start descends to."""
        k = len(problem.names)
        steps = self.steps or descent.default_steps(k)
        rule = self._rule
        if len(problem.starts) > 1:
            return descent.descend(problem, rule, self.tolerance, steps, exact=True)

        def search(here: pf.Problem, stop: Stop) -> Floats:
            before, price = here.evaluations, 1 if here.compiled else k * k + k + 1
            x = descent.descend(here, rule, self.tolerance, max(stop.steps, 1), exact=True)[0]
            stop.steps -= (here.evaluations - before) // price
            return x

        return until_converged(problem, search, self.tolerance, steps)[None]


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"newton": Newton}
