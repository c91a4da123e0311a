"""The doubts about a global fit: of its shared parameters, its rows and its residuals."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.cost import Cost
from plugfit.kernels import Bools, Floats, Ints
from plugfit.verdict import (
    AT_BOUND,
    AT_LOWER,
    AT_UPPER,
    IMPOSSIBLE,
    NO_FREEDOM,
    NOT_AT_MINIMUM,
    PATTERNED,
    TOO_HIGH,
    TOO_LOW,
    UNCONVERGED,
    UNDETERMINED,
    UNEVEN,
    Finding,
)

from ...checks.residuals.misfit import check_correlated
from ...checks.residuals.screening import CORRELATED, UNEQUAL, WEAKLY_CORRELATED, screen
from ...checks.residuals.suspects import Suspects
from ...checks.residuals.uneven import among_sets, check_unequal
from ...uncertainty.contributions import Contribution
from ...uncertainty.faint_sets import TOO_FAINT
from ...uncertainty.own_errors import chi2_of
from .elimination import eliminated
from .ending import Ending
from .errors import RowErrors, contribution_of_rows, errors_of
from .rows import Matrix
from .rows_alone import narrow_flags

_SAMPLED_ROWS = 64  # that stand for all, where a pattern in the residuals is looked for
_AT_A_TIME = 32  # rows whose Jacobians are held, in the search for one with uneven scatter


class Judgement(NamedTuple):
    """On the whole fit."""

    errors: RowErrors
    marks: Ints  # of each row's parameters, the shared ones included
    p_value: float | None
    doubts: int  # but for those that `flags` explain
    flags: list[str]
    converged: bool
    is_patterned: bool
    costs: Floats  # each row's
    counts: Floats  # of each row's points


def judged(ending: Ending) -> Judgement:
    """As the core judges any joint fit."""
    matrix, rows, solution, points, _ = ending
    each, part = contribution_of_rows(ending), rows.parts[0]
    errors = errors_of(ending, each)
    verdicts, minimum = _of_rows(ending, errors), each.minimum
    minimum.roots = errors.covariance.root
    # The reduced cost cannot tell its own goodness: it knows neither the objective nor the rank.
    doubts = int(solution.verdicts.doubts[0]) & ~(TOO_HIGH | TOO_LOW | NO_FREEDOM) | errors.doubts
    if (p_value := _p_value(each, rows.scaled)) is not None:
        doubts |= TOO_HIGH * (p_value < IMPOSSIBLE) | TOO_LOW * (p_value > 1 - IMPOSSIBLE)
    findings = _check_residuals(ending, verdicts, minimum) if rows.scaled else ()
    found = {finding.doubt for finding in findings if len(np.arange(len(points))[finding.fits])}
    for doubt in found - {PATTERNED}:
        doubts |= int(doubt)
    flags = [*own_flags(matrix, verdicts.marks[:, : matrix.own_count], verdicts.converged)]
    flags += [TOO_FAINT] if errors.faint and errors.faint.is_too_faint else []
    if part.can.checks:
        for sentence, which in part.can.checks(part.objective, minimum).items():
            flags += [f"In {matrix.rows_where(which)}: {sentence}"] if which.any() else []
    if not (doubts or flags):
        flags += narrow_flags(matrix, solution, points)
    return Judgement(
        errors,
        verdicts.marks,
        p_value,
        int(doubts),
        flags,
        converged=bool(verdicts.converged.all()) and not doubts & UNCONVERGED,
        is_patterned=PATTERNED in found,
        costs=minimum.costs,
        counts=np.asarray(each.count),
    )


def _of_rows(ending: Ending, errors: RowErrors) -> pf.Verdicts:
    """Each row's verdict, as if it were a fit of its own and the shared parameters."""
    verdicts, shared = pf.Verdicts(ending.points), ending.solution.verdicts
    marks = np.tile(shared.marks | errors.shared.marks & UNDETERMINED, (len(ending.points), 1))
    verdicts.marks = np.hstack([errors.own.marks, marks])
    verdicts.roots[:], verdicts.doubts[:] = errors.covariance.root, errors.own.doubts
    if ending.rows.parts[0].can.information:  # whose factor is not that of the cost
        p, rows = ending.matrix.own_count, ending.rows
        factors = rows.evaluator.factors(ending.points, ending.matrix.sets)
        limits = rows.parameters.limits[:, :p]
        own = eliminated(factors, ending.points[:, :p], limits, rows.weakest_pivot).own
        verdicts.doubts[:] = verdicts.doubts & ~NOT_AT_MINIMUM | own.doubts & UNCONVERGED
        verdicts.marks = np.hstack([own.marks & AT_BOUND | errors.own.marks & UNDETERMINED, marks])
    return verdicts


def _p_value(each: Contribution, has_unknown_scatter: bool) -> float | None:
    """The rows' goodness, added up as that of any data sets is."""
    part, minimum = each.part, each.minimum
    if has_unknown_scatter:
        return None
    chi2s = minimum.costs
    if part.can.p_values:
        if (p_values := part.can.p_values(part.objective, minimum)) is None:
            return None
        chi2s = chi2_of(p_values, minimum.dof)
    is_tested = np.isfinite(chi2s)
    dof = minimum.dof[is_tested].sum()
    return float(special.chdtrc(dof, chi2s[is_tested].sum())) if dof > 0.5 else None


def _check_residuals(
    ending: Ending, verdicts: pf.Verdicts, minimum: pf.Minimum
) -> Iterator[Finding]:
    """The check of any joint fit without stated errors, with the rows as its data sets."""
    part, sets, count = ending.rows.parts[0], ending.matrix.sets, len(ending.points)
    if not ending.solution.verdicts.converged[0] or ending.solution.verdicts.doubts[0] & AT_BOUND:
        return
    is_uneven = not ending.priors and among_sets(minimum.costs[None], minimum.dof[None])[0]
    yield Finding(UNEVEN, np.full(count, is_uneven))
    if is_uneven:  # then the residuals of single rows have no scale to be judged by
        return
    residuals = part.evaluator.terms(ending.points, sets)
    if (symptoms := screen(part, residuals, sets, compares_y=False)) is None:
        return
    suspects = Suspects.among(part, verdicts, sets, residuals, symptoms)
    yield Finding(PATTERNED, np.full(count, _is_patterned(suspects.symptoms, count)))
    if len((correlated := suspects.having(CORRELATED)).rows):
        yield from check_correlated(correlated, verdicts, count)
    unequal = suspects.having(UNEQUAL)
    for first in range(0, len(unequal.rows), _AT_A_TIME):
        some = unequal.where(np.arange(len(unequal.rows)) // _AT_A_TIME == first // _AT_A_TIME)
        for finding in check_unequal(some, verdicts, count):
            if len(finding.fits):
                yield finding
                return


def _is_patterned(symptoms: Ints, count: int) -> bool:
    """Noise shows a pattern in one row of thousands, so among many rows it takes several."""
    return int(np.count_nonzero(symptoms & WEAKLY_CORRELATED)) > count // 100


def unexplained_share(rows: Cost, matrix: Matrix, points: Floats) -> tuple[float, bool]:
    """The cost over that of a constant in each row; and whether the residuals show a pattern."""
    stride, part = len(points) // _SAMPLED_ROWS + 1, rows.parts[0]
    points, sets = np.ascontiguousarray(points[::stride]), matrix.sets[::stride].copy()
    residuals = rows.evaluator.terms(points, sets)
    if not np.isfinite(residuals).all() or part.can.measure:  # its terms are not in units of y
        return math.nan, False
    symptoms = screen(part, residuals, sets, compares_y=False) if rows.scaled else None
    (batch,), data = matrix.chunk.batches, rows.parts[0].objective.data
    sigma = batch["sigma"][sets] if "sigma" in batch else 1.0 if data.sigma is None else data.sigma
    y = batch["y"][sets]
    weights = (batch["weights"][sets] if "weights" in batch else np.ones(y.shape)) / sigma**2
    y, weights = y.reshape(len(y), -1), weights.reshape(len(y), -1)
    about_constants = np.sum(weights * np.abs(y - np.average(y, 1, weights, keepdims=True)) ** 2)
    has_pattern = symptoms is not None and _is_patterned(symptoms, len(sets))
    return float(np.square(residuals).sum() / about_constants), has_pattern


def own_flags(matrix: Matrix, marks: Ints, converged: Bools) -> Iterator[str]:
    """One sentence for each doubt about the rows' own parameters, however many rows have it."""
    names, (lower, upper) = matrix.parameters.names, matrix.parameters.limits
    if not converged.all():
        yield (
            f"The fit has not converged in {matrix.rows_where(~converged)}. Give those rows better "
            "starts, or leave them out."
        )
    for bit, side, bounds in (AT_LOWER, "lower", lower), (AT_UPPER, "upper", upper):
        for j in np.flatnonzero(np.any(marks & bit, axis=0)):
            yield (
                f"{names[j]} is at its {side} bound, {bounds[j]:g}, in "
                f"{matrix.rows_where(marks[:, j] & bit != 0)}. Widen the bound if it is not meant "
                "to bind."
            )
    if (is_lost := marks & UNDETERMINED != 0).any():
        lost = [names[j] for j in np.flatnonzero(is_lost.any(axis=0))]
        yield (
            f"The data do not determine {pf.listed(lost)} in "
            f"{matrix.rows_where(is_lost.any(axis=1))}. Share, fix or tie a parameter, or leave "
            "those rows out."
        )
