"""The verdict's second stage: where derivatives cannot be trusted, look at the cost itself.

Rounding, noise and kinks can make a minimum look like none, or any point look like one. A probe is
an evaluation of the cost at a small move from the point, and its rise is the change in cost there.
A width is a parameter's error with the others held.
"""

from collections.abc import Callable
from typing import Any

import plugfit as pf
from plugfit.cost import Cost
from plugfit.kernels import Ints
from plugfit.verdict import NOT_AT_MINIMUM, UNDETERMINED

from ..uncertainty.weighted import has_robust_loss
from .bare_hessian import confirm_hessian
from .curvature import remeasure_curvature
from .probes import settle_by_probes


def settle(cost: Cost, verdicts: pf.Verdicts, sets: Ints) -> None:
    """Correct the verdicts in place. This is the only stage that may clear a doubt."""
    evaluator = cost.evaluator
    if cost.is_bare:  # it has no errors to lose, but a flat direction may hide a way down
        verdicts.doubts |= NOT_AT_MINIMUM * verdicts.undetermined
        verdicts.doubts &= ~UNDETERMINED
        verdicts.marks &= ~UNDETERMINED
    elif not (evaluator.squared or evaluator.smooth or has_robust_loss(cost)):
        if not (verdicts.has_valleys and verdicts.converged.all()):  # a valley was measured so
            remeasure_curvature(cost, verdicts, sets)
    if verdicts.is_constrained:
        return
    if not verdicts.converged.all():
        settle_by_probes(cost, verdicts, sets)
    if cost.is_bare and not evaluator.compiled:
        confirm_hessian(cost, verdicts, sets)


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"convergence.settle": settle}
