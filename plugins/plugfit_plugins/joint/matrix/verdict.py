"""The errors of a global fit and the doubts about it, from each row's own factor."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.cost import Cost
from plugfit.inputs import ScatterPrior
from plugfit.kernels import Bools, Floats, Ints
from plugfit.results import Covariance, Solution
from plugfit.verdict import (
    AT_BOUND,
    AT_LOWER,
    AT_UPPER,
    FEW_POINTS,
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
from ...uncertainty.estimated_noise import VarianceGroup
from ...uncertainty.own_errors import are_weighed_by_chance, chi2_of
from .elimination import eliminated, examined
from .rows import Matrix
from .scatter import with_uncertain_weights

_SAMPLED_ROWS = 64  # that stand for all, where a pattern in the residuals is looked for
_REAL_SHARE = 0.01  # of a flat direction, as the core has it for one that it finds by curvature
_AT_A_TIME = 32  # rows whose Jacobians are held, in the search for one with uneven scatter


class Ending(NamedTuple):
    """Where a fit by elimination ended."""

    matrix: Matrix
    rows: Cost  # of all the rows, as a batch
    solution: Solution  # of the reduced cost
    points: Floats  # each row's own values, and then the shared ones
    priors: ScatterPrior | None  # with an entry for each row, if each has a scatter of its own


class Judgement(NamedTuple):
    """For m rows of k parameters, the shared ones included.

    In `covariance` the roots are those of each row's parameters together. Their lines for the
    shared parameters stand for the same errors in every row, and the others for independent ones.
    """

    covariance: Covariance
    dofs: Floats  # of Student's t
    marks: Ints
    costs: Floats  # each row's
    counts: Floats  # of each row's points
    rank: int
    p_value: float | None
    doubts: int  # of the whole fit, but for those that `flags` explain
    flags: list[str]
    converged: bool
    is_patterned: bool


class _Errors(NamedTuple):
    """Those of the rows' factors as they are weighted."""

    own: pf.Verdicts
    shared: pf.Verdicts
    covariance: Covariance


def _errors(ending: Ending, factors: Floats) -> _Errors:
    p, k, limits = ending.matrix.own_count, ending.rows.k, ending.rows.parameters.limits
    weakest, points = ending.rows.weakest_pivot, ending.points
    own, slopes, _ = found = eliminated(factors, points[:, :p], limits[:, :p], weakest)
    factor = found.factor(np.ones(len(points)))
    factor[:-1, -1], factor[-1, -1] = 0, 0  # convergence has been judged, with the bounds in force
    # What the own parameters make up for altogether leaves only rounding, which is no slope.
    sizes = np.sqrt(np.square(factors[:, :k, p:k]).sum(axis=(0, 1)))
    factor[:, :-1] *= np.linalg.norm(factor[:, :-1], axis=0) > weakest * sizes
    shared = examined(factor[None], points[:1, p:], limits[:, p:], weakest)
    roots = _lines_of_rows(own.roots, shared.roots[0], slopes)
    lost = [verdicts.undetermined_directions for verdicts in (shared, ending.solution.verdicts)]
    shared_flat = np.vstack([flat[0, flat[0].any(axis=1)] for flat in lost])
    flat = _lines_of_rows(own.undetermined_directions, shared_flat, slopes)
    # An own parameter keeps its error unless it has a real share in such a direction.
    effects = np.abs(flat) * np.linalg.norm(factors[:, :k, :k], axis=1)[:, None]
    flat[:, p:, :p] *= (effects > _REAL_SHARE * effects.max(axis=2, keepdims=True))[:, p:, :p]
    return _Errors(own, shared, Covariance(roots, flat))


def _lines_of_rows(own: Floats, shared: Floats, slopes: Floats) -> Floats:
    """Moves of each row's parameters: of its own alone, then of the shared, which they follow."""
    count, p, s = slopes.shape
    lines = np.zeros((count, p + len(shared), p + s))
    lines[:, :p, :p], lines[:, p:, :p], lines[:, p:, p:] = own, shared @ slopes.mT, shared
    return lines


def judged(ending: Ending) -> Judgement:
    """It evaluates every row in full, so it also checks the shortcuts of the fit."""
    matrix, rows, solution, points, priors = ending
    p, k, part = matrix.own_count, rows.k, rows.parts[0]
    expansions = np.zeros((len(points), 2 * k + 1, k + 1))
    expansions[:, : k + 1] = rows.evaluator.factors(points, matrix.sets)
    each = Contribution(rows, part, points, matrix.sets, expansions, points)
    costs, counts = each.minimum.costs, each.count + np.zeros(len(points))
    group = VarianceGroup([each], priors or ScatterPrior())
    variances = np.ones(len(points))
    if rows.scaled:
        variances = (
            group.fitted_variance if priors else variances * costs.sum() / counts.sum() + 1e-300
        )
    each.divide_by(variances)
    each.expansions[:, k, k] /= variances
    errors = _errors(ending, each.expansions[:, : k + 1])
    of_shared = np.square(each.whitened(errors.covariance.root)[:, :, p:]).sum(axis=(1, 2))
    each.minimum.dof = counts - errors.own.ranks - of_shared
    rank = int(errors.own.ranks.sum() + min(errors.shared.ranks[0], solution.verdicts.ranks[0]))
    doubts = int(solution.verdicts.doubts[0]) & ~(TOO_HIGH | TOO_LOW | NO_FREEDOM)
    doubts |= int(errors.shared.doubts[0]) & UNDETERMINED
    covariance, dofs = errors.covariance, np.full(points.shape, math.inf)
    if priors:
        each.divide_by(group.variance / variances)
        unbiased = _errors(ending, each.expansions[:, : k + 1]).covariance.root
        roots, dofs = with_uncertain_weights(group, unbiased, p)
        covariance = covariance._replace(root=roots)
        doubts |= NO_FREEDOM * (not group.has_freedom.all())
        if not np.any(priors.dof):
            doubts |= FEW_POINTS * any(are_weighed_by_chance(group.dof.min(), roots, unbiased))
    elif rows.scaled:
        dofs[:] = freedom = counts.sum() - rank
        covariance = covariance._replace(root=covariance.root * np.sqrt(counts.sum() / freedom))
        doubts |= NO_FREEDOM * (freedom <= 0)
    verdicts = _of_rows(ending, errors, covariance)
    each.minimum.roots = covariance.root
    p_value = _p_value(each, rows.scaled)
    if p_value is not None:
        doubts |= TOO_HIGH * (p_value < IMPOSSIBLE) | TOO_LOW * (p_value > 1 - IMPOSSIBLE)
    findings = [*_check_residuals(ending, verdicts, each.minimum)] if rows.scaled else []
    found = {finding.doubt for finding in findings if len(np.arange(len(points))[finding.fits])}
    for doubt in found - {PATTERNED}:
        doubts |= int(doubt)
    flags = [*own_flags(matrix, verdicts.marks[:, :p], verdicts.converged)]
    if part.can.checks:
        for sentence, which in part.can.checks(part.objective, each.minimum).items():
            flags += [f"In {matrix.rows_where(which)}: {sentence}"] if which.any() else []
    converged = verdicts.converged.all() and not doubts & UNCONVERGED
    return Judgement(
        covariance,
        dofs,
        verdicts.marks,
        costs,
        counts,
        rank,
        p_value,
        int(doubts),
        flags,
        bool(converged),
        PATTERNED in found,
    )


def _of_rows(ending: Ending, errors: _Errors, covariance: Covariance) -> pf.Verdicts:
    """Each row's verdict, as if it were a fit of its own and the shared parameters."""
    verdicts, shared = pf.Verdicts(ending.points), ending.solution.verdicts
    marks = np.tile(shared.marks | errors.shared.marks & UNDETERMINED, (len(ending.points), 1))
    verdicts.marks = np.hstack([errors.own.marks, marks])
    verdicts.roots[:], verdicts.doubts[:] = covariance.root, errors.own.doubts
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
