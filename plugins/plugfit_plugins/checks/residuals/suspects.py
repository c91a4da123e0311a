"""The fits whose residuals have shown a symptom."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.cost import CostPart
from plugfit.kernels import Floats, Ints
from plugfit.protocols import Bools
from plugfit.verdict import (
    AT_BOUND,
    UNCONVERGED,
    Finding,
)

from .screening import observed_y

_ROUNDING = 1e-11  # of y: residuals this small are neither noise nor a pattern


class Suspects(NamedTuple):
    """Some fits of one data set. Absent points have residuals of 0, and NaN in `observed`."""

    part: CostPart
    rows: Ints  # their places among the verdicts
    points: Floats
    sets: Ints
    residuals: Floats
    observed: Floats
    symptoms: Ints

    @classmethod
    def among(
        cls, part: CostPart, verdicts: pf.Verdicts, sets: Ints, residuals: Floats, symptoms: Ints
    ) -> Suspects:
        """The converged fits that have any symptom, unless they match their data exactly."""
        rows = np.flatnonzero(symptoms * (verdicts.doubts & UNCONVERGED == 0))
        points, sets = part.own_points(verdicts.points)[rows], sets[rows] if len(sets) else sets
        observed, residuals = observed_y(part, sets, len(rows)), residuals[rows]
        is_standardised = part.can.standardised and not part.terms.squared
        sizes = 1.0 if is_standardised else np.nanmax(np.abs(observed), axis=1)  # σ, or y
        is_inexact = np.abs(residuals).max(axis=1) > _ROUNDING * sizes
        return cls(part, rows, points, sets, residuals, observed, symptoms[rows]).where(is_inexact)

    def where(self, chosen: Bools) -> Suspects:
        """Those that are chosen."""
        if chosen.all():
            return self
        return self._replace(
            rows=self.rows[chosen],
            points=self.points[chosen],
            sets=self.sets[chosen] if len(self.sets) else self.sets,
            residuals=self.residuals[chosen],
            observed=self.observed[chosen],
            symptoms=self.symptoms[chosen],
        )

    def having(self, symptom: int) -> Suspects:
        """Those with this symptom."""
        return self.where(self.symptoms & symptom != 0)


def plain_residuals(objective: pf.DataObjective, values: pf.Values) -> Any:
    """y less the model, whatever the errors and the loss. It is 0 for a limit that is met."""
    residuals, sides = objective.data.y - objective.predict(values), objective.data.censored
    return residuals if sides is None else np.where(sides * residuals < 0, 0.0, residuals)


def unless_at_bound(doubt: int, verdicts: pf.Verdicts, rows: Ints) -> Finding:
    """A doubt about these fits. A bound that binds explains odd residuals, and has its own flag."""
    return Finding(doubt, rows[verdicts.doubts[rows] & AT_BOUND == 0])
