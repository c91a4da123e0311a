"""A noise formula whose σ has closed in on a point."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.kernels import Ints
from plugfit.verdict import FAILED, Finding, FitKind

_COLLAPSED = 1e-9  # of the curve's height: no measurement has a σ so small beside it
_SENTENCE = (
    "The formula for sigma has gone to 0 at a point that the curve passes through, such as a blank "
    "whose y is exactly 0. The likelihood has no maximum there. Leave that point out, or give the "
    "formula a floor that is fixed or has a lower bound above 0."
)


def _relative_noise(objective: Any, values: pf.Values) -> Any:
    return objective.noise_at(None, values) / np.max(np.abs(objective.predict(values)))


@attrs.frozen
class CollapsedNoise:
    """Names the cause where a fit is in doubt because ln σ ran away to minus infinity."""

    def applies(self, kind: FitKind) -> bool:
        """To a likelihood that is no sum of squares, if its errors are wanted."""
        return kind.needs_errors and not (kind.is_bare or kind.is_robust or kind.is_squared)

    def check(self, cost: Cost, verdicts: pf.Verdicts, sets: Ints) -> Iterator[Finding]:
        """Look at σ in the fits that have any doubt."""
        parts = [part for part in cost.parts if part.can.noise_at]
        if not parts or not verdicts.has_doubts:
            return
        rows = np.flatnonzero((verdicts.doubts != 0) & (verdicts.doubts & FAILED == 0))
        for part in parts if len(rows) else ():
            own_sets = sets[rows] if len(sets) else sets
            minimum = pf.Minimum(part, verdicts.points[rows], own_sets, verdicts.costs[rows])
            is_tiny = (minimum.evaluate(_relative_noise) < _COLLAPSED) & (minimum.weights > 0)
            yield Finding(_SENTENCE, rows[is_tiny.any(axis=1)])


@pf.hookimpl
def plugfit_checks() -> dict[str, type]:
    return {"collapsed-noise": CollapsedNoise}
