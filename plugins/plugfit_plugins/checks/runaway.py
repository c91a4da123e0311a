"""A likelihood that has no maximum."""

import math
from collections.abc import Iterator

import attrs
import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.kernels import EPSILON, Floats, Ints
from plugfit.protocols import Bools
from plugfit.verdict import DEGENERATE, NOT_AT_MINIMUM, Finding, FitKind

from ..kit.surroundings import Surroundings
from ..uncertainty.weighted import has_robust_loss

_DWARFING = 10.0  # an error over its value
_STEPS = np.array([0.1, 1.0])  # errors; the cost must be a parabola over one of them
_SKEWEST = 5.0  # the factor by which a rise may differ from a parabola's


@attrs.frozen
class Runaway:
    """Finds parameters that a likelihood lets go to infinity. On that way its slope and curvature
    die together, so it looks like a minimum, but one whose error dwarfs the value. Or it closes
    in on one event without end, until an error is finer than the value's last digit."""

    def applies(self, kind: FitKind) -> bool:
        """To a likelihood that is no sum of squares, if its errors are wanted."""
        return kind.needs_errors and not (kind.is_bare or kind.is_squared)

    def check(self, cost: Cost, verdicts: pf.Verdicts, sets: Ints) -> Iterator[Finding]:
        """Probe the cost along each parameter whose error dwarfs its value."""
        if has_robust_loss(cost):
            return
        variances = np.square(verdicts.roots).sum(axis=1)
        is_suspect = variances > (_DWARFING * verdicts.points) ** 2
        is_spike = variances < (EPSILON * verdicts.points) ** 2
        if verdicts.is_constrained or not np.count_nonzero(is_suspect | is_spike):
            return
        has_spike, is_sound = is_spike.any(axis=1), verdicts.doubts == 0
        yield Finding(NOT_AT_MINIMUM, has_spike & is_sound)
        rows, places = np.nonzero(is_suspect & (is_sound & ~has_spike)[:, None])
        if not len(rows):
            return
        roots = verdicts.roots[rows]
        covariances = (roots.mT @ roots)[np.arange(len(rows)), places]
        moves = covariances / np.sqrt(variances[rows, places])[:, None]  # by one error of each
        is_lost = ~_is_parabola(Surroundings(cost, verdicts, sets, rows), moves)
        yield Finding(DEGENERATE, rows[is_lost], places[is_lost])


def _is_parabola(near: Surroundings, moves: Floats) -> Bools:
    """Whether, over some step, the cost rises as it should on each side that is within bounds."""
    ratios = near.both_ways(_STEPS[:, None] * moves[:, None], clipped=False) / _STEPS**2
    is_seen, is_right = ratios < math.inf, (ratios > 1 / _SKEWEST) & (ratios < _SKEWEST)
    holds = np.all(is_right == is_seen, axis=0) & is_seen.any(axis=0)
    return holds.any(axis=1)


@pf.hookimpl
def plugfit_checks() -> dict[str, type]:
    return {"runaway": Runaway}
