"""The check itself: screen each data set's residuals, and test the fits that have symptoms."""

from collections.abc import Iterator

import attrs
import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.kernels import Ints
from plugfit.verdict import (
    PATTERNED,
    Finding,
    FitKind,
)

from .misfit import check_correlated, check_faint
from .screening import CORRELATED, FAINT, UNEQUAL, WEAKLY_CORRELATED, screen
from .suspects import Suspects, plain_residuals
from .uneven import check_pooled, check_unequal


@attrs.frozen
class Residuals:
    """Marks the fits whose residuals are no noise, and doubts those that this makes wrong."""

    def applies(self, kind: FitKind) -> bool:
        """To a fit with errors, unless its cost is χ²."""
        return kind.needs_errors and not (kind.is_bare or kind.is_chi2)

    def check(self, cost: Cost, verdicts: pf.Verdicts, sets: Ints) -> Iterator[Finding]:
        """Look at each data set that has a y and no goodness of fit."""
        if verdicts.known_p_values is not None:
            return
        for part in cost.parts:
            objective = part.objective
            if not isinstance(objective, pf.DataObjective) or objective.data.y is None:
                continue
            if part.can.unknown_scatter:
                evaluator = part.evaluator
            elif part.terms.squared and not part.can.sandwich:
                continue  # its errors are stated
            elif part.can.standardised and not part.terms.squared:  # or the noisiest would decide
                evaluator = part.evaluator_of(part.can.standardised, weighted=True)
            else:
                evaluator = part.evaluator_of(plain_residuals, weighted=True)
            residuals = evaluator.terms(part.own_points(verdicts.points), sets)
            are_in_units_of_y = objective.data.sigma is objective.data.covariance is None
            symptoms = screen(part, residuals, sets, cost.scaled and are_in_units_of_y)
            if symptoms is not None:
                suspects = Suspects.among(part, verdicts, sets, residuals, symptoms)
                yield from _check_suspects(suspects, verdicts, cost)
        for group in cost.noise_groups:
            if len(group.parts) > 1:
                yield from check_pooled([cost.parts.index(part) for part in group.parts], verdicts)


def _check_suspects(fits: Suspects, verdicts: pf.Verdicts, cost: Cost) -> Iterator[Finding]:
    found = np.bitwise_or.reduce(fits.symptoms)
    yield Finding(PATTERNED, fits.rows[fits.symptoms & WEAKLY_CORRELATED != 0])
    if found & CORRELATED:
        yield from check_correlated(fits.having(CORRELATED), verdicts, len(cost.parts))
    if found & FAINT:
        yield from check_faint(fits.having(FAINT), verdicts, cost)
    if found & UNEQUAL and fits.part.can.unknown_scatter:
        yield from check_unequal(fits.having(UNEQUAL), verdicts, len(cost.parts))
