"""A robust fit that has stopped in a narrow valley."""

from collections.abc import Iterator

import attrs
import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.kernels import Ints
from plugfit.verdict import NOT_AT_MINIMUM, NOT_PARABOLIC, Finding, FitKind

from ..kit.surroundings import Surroundings, principal_axes

_NARROW = 1e3  # a valley's length over its width
_STEP = 0.05  # errors along it
_FALL, _WALL = 0.1, 1e3  # as multiples of the rise that the errors predict


@attrs.frozen
class RobustValley:
    """Tests a robust loss along a very narrow valley, where its corners mislead finite
    differences, and probes of one width are too short to show that."""

    def applies(self, kind: FitKind) -> bool:
        """To a robust loss whose errors are wanted."""
        return kind.needs_errors and kind.is_robust and not kind.is_bare

    def check(self, cost: Cost, verdicts: pf.Verdicts, sets: Ints) -> Iterator[Finding]:
        """Compare the rise along the longest principal axis with what the errors predict."""
        ratios = np.nan_to_num(verdicts.errors / verdicts.widths, posinf=0).max(axis=1, initial=0)
        rows = np.flatnonzero((ratios > _NARROW) & (verdicts.doubts == 0))
        if verdicts.is_constrained or not len(rows):
            return
        near, units = Surroundings(cost, verdicts, sets, rows), verdicts.units[rows]
        along = principal_axes(verdicts.roots[rows], verdicts.widths[rows, None])[:, -1:]
        down, up = near.both_ways(_STEP * along)[:, :, 0] / (_STEP**2 * units)
        yield Finding(NOT_AT_MINIMUM, rows[np.minimum(down, up) < -_FALL])
        yield Finding(NOT_PARABOLIC, rows[down + up > _WALL])


@pf.hookimpl
def plugfit_checks() -> dict[str, type]:
    return {"robust-valley": RobustValley}
