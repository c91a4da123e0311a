"""The errors of a global fit, from each row's own factor."""

import math
from typing import NamedTuple

import numpy as np

import plugfit as pf
from plugfit.inputs import ScatterPrior
from plugfit.kernels import Floats
from plugfit.results import Covariance
from plugfit.verdict import FEW_POINTS, NO_FREEDOM, UNDETERMINED

from ...uncertainty import faint_sets
from ...uncertainty.contributions import Contribution
from ...uncertainty.estimated_noise import VarianceGroup
from ...uncertainty.own_errors import are_weighed_by_chance
from .elimination import eliminated, examined
from .ending import Ending
from .scatter import with_uncertain_weights

_REAL_SHARE = 0.01  # of a flat direction, as the core has it for one that it finds by curvature


class RowErrors(NamedTuple):
    """For m rows of k parameters, the shared ones included.

    In `covariance` the roots are those of each row's parameters together. Their lines for the
    shared parameters stand for the same errors in every row, and the others for independent ones.
    """

    own: pf.Verdicts  # on each row's own parameters, with the shared ones held
    shared: pf.Verdicts
    covariance: Covariance
    dofs: Floats  # of Student's t
    rank: int  # how many of all the parameters are determined
    doubts: int
    faint: faint_sets.Widened | None = None


class _Weighted(NamedTuple):
    """Those of the rows' factors as they are weighted."""

    own: pf.Verdicts
    shared: pf.Verdicts
    covariance: Covariance


def _weighted(ending: Ending, factors: Floats) -> _Weighted:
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
    return _Weighted(own, shared, Covariance(roots, flat))


def _lines_of_rows(own: Floats, shared: Floats, slopes: Floats) -> Floats:
    """Moves of each row's parameters: of its own alone, then of the shared, which they follow."""
    count, p, s = slopes.shape
    lines = np.zeros((count, p + len(shared), p + s))
    lines[:, :p, :p], lines[:, p:, :p], lines[:, p:, p:] = own, shared @ slopes.mT, shared
    return lines


def contribution_of_rows(ending: Ending) -> Contribution:
    """It has the rows where it usually has many fits, each evaluated in full, with no shortcut."""
    matrix, rows, _, points, _ = ending
    k = rows.k
    expansions = np.zeros((len(points), 2 * k + 1, k + 1))
    expansions[:, : k + 1] = rows.evaluator.factors(points, matrix.sets)
    each = Contribution(rows, rows.parts[0], points, matrix.sets, expansions, points)
    each.count += np.zeros(len(points))
    return each


def errors_of(ending: Ending, each: Contribution) -> RowErrors:
    """It also weighs `each` by the rows' variances, and sets its degrees of freedom."""
    matrix, rows, solution, points, priors = ending
    p, k = matrix.own_count, rows.k
    group, variances = VarianceGroup([each], priors or ScatterPrior()), np.ones(len(points))
    if priors:
        variances = group.fitted_variance
    elif rows.scaled:
        variances *= np.sum(group.squares) / np.sum(each.count) + 1e-300
    each.divide_by(variances)
    each.expansions[:, k, k] /= variances
    own, shared, covariance = _weighted(ending, each.expansions[:, : k + 1])
    spent_on_shared = np.square(each.whitened(covariance.root)[:, :, p:]).sum(axis=(1, 2))
    each.minimum.dof = each.count - own.ranks - spent_on_shared
    rank = int(own.ranks.sum() + min(shared.ranks[0], solution.verdicts.ranks[0]))
    doubts, dofs = int(shared.doubts[0]) & UNDETERMINED, np.full(points.shape, math.inf)
    found = RowErrors(own, shared, covariance, dofs, rank, doubts)
    if priors:
        found, variances = _with_own_scatters(ending, found, group), group.variance
    elif rows.scaled:
        dofs[:] = freedom = np.sum(each.count) - rank
        bias = np.sum(each.count) / freedom
        covariance = covariance._replace(root=covariance.root * bias**0.5)
        variances = variances * bias
        found = found._replace(
            covariance=covariance, doubts=doubts | NO_FREEDOM * int(freedom <= 0)
        )
    return _with_faint_rows(ending, found, variances)


def _with_own_scatters(ending: Ending, found: RowErrors, group: VarianceGroup) -> RowErrors:
    """Weigh the rows by their unbiased variances, and allow for the noise in those."""
    group.divide_by(group.variance / group.fitted_variance)
    (each,) = group.members
    unbiased = _weighted(ending, each.expansions[:, : ending.rows.k + 1]).covariance.root
    roots, dofs = with_uncertain_weights(group, unbiased, ending.matrix.own_count)
    doubts = found.doubts | NO_FREEDOM * (not group.has_freedom.all())
    if not np.any(group.prior.dof):
        doubts |= FEW_POINTS * any(are_weighed_by_chance(group.dof.min(), roots, unbiased))
    return found._replace(
        covariance=found.covariance._replace(root=roots), dofs=dofs, doubts=doubts
    )


def _with_faint_rows(ending: Ending, found: RowErrors, variances: Floats) -> RowErrors:
    matrix, rows, _, points, _ = ending
    if len(points) < faint_sets.FEWEST_SETS or not matrix.own_count:
        return found
    information, limits = faint_sets.information_of(rows.parts[0]), rows.parameters.limits
    is_own = np.arange(rows.k) < matrix.own_count
    sample = (
        faint_sets.DataSet(information, matrix.sets[[i]], variances[i], points[i], limits, is_own)
        for i in faint_sets.sample_of(len(points))
    )
    excess = len(points) * np.mean([row.excess() for row in sample], axis=0)
    roots, shared = found.covariance.root, np.flatnonzero(~is_own)
    if (faint := faint_sets.widened_for_excess(roots, shared, excess, len(points))) is None:
        return found
    return found._replace(covariance=found.covariance._replace(root=faint.roots), faint=faint)
