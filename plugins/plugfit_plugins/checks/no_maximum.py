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
        """Ask about the fits that are undetermined or have not converged."""
        if not verdicts.has_doubts:
            return
        is_lost = verdicts.undetermined | ~verdicts.converged
        rows = np.flatnonzero(is_lost & (verdicts.doubts & FAILED == 0))
        for part in cost.parts if len(rows) else ():
            if causes := getattr(part.objective, "causes", None):
                own_sets = sets[rows] if len(sets) else sets
                minimum = pf.Minimum(part, verdicts.points[rows], own_sets, verdicts.costs[rows])
                for sentence, has_it in causes(minimum).items():
                    yield Finding(sentence, rows[has_it])


@pf.hookimpl
def plugfit_checks() -> dict[str, type]:
    return {"no-maximum": NoMaximum}
