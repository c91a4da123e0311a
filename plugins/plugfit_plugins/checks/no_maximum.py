"""Data for which a likelihood has no maximum, such as successes that a line separates."""

from collections.abc import Iterator

import attrs
import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.kernels import Ints
from plugfit.verdict import FAILED, Finding, FitKind


@attrs.frozen
class NoMaximum:
    """Names the cause where such a fit is in doubt. Its objective has a method `causes`, which is
    like `checks`, but is asked only about those fits and is shown no errors."""

    def applies(self, kind: FitKind) -> bool:
        """To a likelihood other than χ², if its errors are wanted."""
        return kind.needs_errors and not (kind.is_bare or kind.is_robust or kind.is_chi2)

    def check(self, cost: Cost, verdicts: pf.Verdicts, sets: Ints) -> Iterator[Finding]:
        """Ask about the fits that are undetermined or have not converged. A cost that is no sum of
        squares may seem to converge as it runs away, unless other data or a prior hold it."""
        may_hide_it = cost.is_one_part and not cost.evaluator.squared
        parts = [part for part in cost.parts if hasattr(part.objective, "causes")]
        if not (parts and (may_hide_it or verdicts.has_doubts)):
            return
        is_asked = verdicts.doubts & FAILED == 0
        if not may_hide_it:
            is_asked &= verdicts.undetermined | ~verdicts.converged
        (rows,) = is_asked.nonzero()
        for part in parts if len(rows) else ():
            own_sets = sets[rows] if len(sets) else sets
            minimum = pf.Minimum(part, verdicts.points[rows], own_sets, verdicts.costs[rows])
            for sentence, has_it in part.objective.causes(minimum).items():
                if np.count_nonzero(has_it):
                    yield Finding(sentence, rows[has_it])


@pf.hookimpl
def plugfit_checks() -> dict[str, type]:
    return {"no-maximum": NoMaximum}
