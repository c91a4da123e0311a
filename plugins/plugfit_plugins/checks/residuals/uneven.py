"""Tell when one common scatter gives errors that are far too small."""

from collections.abc import Iterator

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import Floats
from plugfit.protocols import Bools
from plugfit.verdict import UNEVEN, Finding

from .screening import CORRELATED
from .suspects import Suspects, unless_at_bound

_SAME_SIGNS = 0.4  # the correlation of neighbours' signs that a misfit has, and noise has not
_UNEVEN = 1.6  # errors seen to be off by this factor may well be off by 2
# The chance that one test calls even scatter uneven. It is as small as that of a false χ² flag,
# except where too few points could ever give such evidence.
_CHANCE, _CHANCE_WITH_FEW, _POINTS_PER_DECADE = 1e-7, 1e-3, 5


def check_unequal(fits: Suspects, verdicts: pf.Verdicts, data_sets: int) -> Iterator[Finding]:
    """For least-squares fits whose residuals are of very unequal size."""
    # A misfit says little about the scatter.
    signs = np.sign(fits.residuals)
    has_runs = np.mean(signs[:, 1:] * signs[:, :-1], axis=1) > _SAME_SIGNS
    fits = fits.where(~(has_runs & (fits.symptoms & CORRELATED != 0)))
    if len(fits.rows):
        part, roots = fits.part, fits.part.own_points(verdicts.roots[fits.rows])
        jacobians = part.evaluator.jacobians(fits.points, fits.sets)
        is_uneven = _among_points(jacobians, roots, ~np.isnan(fits.observed), data_sets)
        yield unless_at_bound(UNEVEN, verdicts, fits.rows[is_uneven])


def check_pooled(places: list[int], verdicts: pf.Verdicts) -> Iterator[Finding]:
    """For the data sets at these places, which have been given one common scatter."""
    assert verdicts.part_costs is not None and verdicts.part_dofs is not None
    is_uneven = among_sets(verdicts.part_costs[:, places], verdicts.part_dofs[:, places])
    yield unless_at_bound(UNEVEN, verdicts, np.flatnonzero(is_uneven & verdicts.converged))


def _among_points(jacobians: Floats, roots: Floats, is_present: Bools, data_sets: int) -> Bools:
    """By fit, whether errors from each point's own residual (White 1980) are far larger than the
    fit's, and that is no chance. `jacobians` has the residuals' slopes, and then the residuals."""
    slopes, squares = jacobians[:, :-1], jacobians[:, -1] ** 2
    count = is_present.sum(axis=1, keepdims=True)
    variances = squares.sum(axis=1, keepdims=True) / np.maximum(count - slopes.shape[1], 1)
    whitened = roots @ slopes
    free = np.maximum(1 - np.square(whitened).sum(axis=1) / variances, 1 / count)  # 1 - leverage
    relative = squares / variances / free

    # How far each parameter moves with each point, as shares of its variance.
    shares = (roots.mT @ whitened) ** 2
    share_of_set = shares.sum(axis=2) / variances / np.square(roots).sum(axis=1)
    shares /= shares.sum(axis=2, keepdims=True)
    # The fit bends towards a noisy point of high leverage, so divide once more (HC3).
    ratios = (shares @ (relative / free)[:, :, None])[:, :, 0]
    is_far_off = 1 + share_of_set * (ratios - 1) > _UNEVEN**2
    for item, j in np.argwhere(is_far_off):
        own = is_present[item]
        is_far_off[item, j] = _differ(relative[item, own], shares[item, j, own], data_sets)
    return is_far_off.any(axis=1)


def _differ(squares: Floats, shares: Floats, data_sets: int) -> bool:
    """Whether the points with the largest shares scatter more than the rest, by F tests."""
    count, running = len(squares), squares[np.argsort(-shares)].cumsum()
    firsts = np.maximum(count // np.array([2, 4, 8, 32]), 1)
    among, beyond = running[firsts - 1], running[-1] - running[firsts - 1]
    ratios = (among / firsts) / (beyond / (count - firsts))
    return bool(special.fdtrc(firsts, count - firsts, ratios).min() < _chance(count) / data_sets)


def among_sets(squares: Floats, dofs: Floats) -> Bools:
    """By fit, the same for data sets whose scatter is pooled, from their sums of squares."""
    total, dof = squares.sum(axis=1, keepdims=True), dofs.sum(axis=1, keepdims=True)
    chances = special.fdtrc(dofs, dof - dofs, squares / dofs / ((total - squares) / (dof - dofs)))
    is_far_off = squares / dofs > _UNEVEN**2 * total / dof
    return np.any(is_far_off & (chances < _chance(dof) / dofs.shape[1]), axis=1)


def _chance(points: int | Floats) -> Floats:
    return np.clip(0.1 ** (points / _POINTS_PER_DECADE), _CHANCE, _CHANCE_WITH_FEW)
