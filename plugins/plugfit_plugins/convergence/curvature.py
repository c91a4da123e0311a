"""Test a likelihood's curvature against its values, where it may have kinks or noise."""

import math

import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.kernels import Floats, Ints
from plugfit.protocols import Bools
from plugfit.verdict import NOT_AT_MINIMUM, NOT_PARABOLIC, SADDLE, UNDETERMINED

from ..kit.surroundings import Surroundings
from ..uncertainty.own_errors import allow_for_weights
from ..uncertainty.weighted import weighted_parts
from .secant import error_axes

_SHORT = 0.02  # of an error: a smooth cost is a parabola this far, even a very skew one
_MISFIT = 0.02  # of a curvature: this much changes an error by 1%
# A parabola rises by 1 over one width, and even a skew cost by more than the first on one side and
# less than the second on the other.
_LEAST_RISE, _GREATEST_RISE = 0.3, 5
_SLOPE_STEP = 0.3  # errors: long beside noise, and short beside skew


def has_information(cost: Cost) -> bool:
    """Whether the errors come from the Fisher information, and not from the cost's own shape."""
    return any(part.can.information or part.can.noise_at for part in cost.parts)


def remeasure_curvature(cost: Cost, verdicts: pf.Verdicts, sets: Ints) -> None:
    """Measure again a curvature that is noise or a kink; doubt one that holds only very near."""
    rows = np.flatnonzero((verdicts.doubts & ~(NOT_AT_MINIMUM | SADDLE | UNDETERMINED)) == 0)
    if not len(rows) or not cost.k:
        return
    near = Surroundings(cost, verdicts, sets, rows)
    axes = near.usable(verdicts.widths[rows])[:, None] * np.eye(cost.k)
    is_wrong = _is_curvature_wrong(near, verdicts, axes)
    rises = near.both_ways(axes)
    is_off = (rises.max(axis=0) < _LEAST_RISE) | (rises.min(axis=0) > _GREATEST_RISE)
    is_rough = is_off.any(axis=1)
    is_weighted = is_wrong.any() and verdicts.plain_roots is not None and weighted_parts(cost)
    if is_weighted:  # it is the Hessian that is measured, so the sandwich is made again from that
        verdicts.roots[:], verdicts.units[:] = verdicts.plain_roots, 1.0
        verdicts.plain_roots = verdicts.known_dofs = None
    is_rough[is_wrong] = [not _measure_again(cost, verdicts, sets, row) for row in rows[is_wrong]]
    if is_weighted:
        allow_for_weights(cost, verdicts, sets)
    verdicts.doubts[rows] |= NOT_PARABOLIC * (is_rough & ~verdicts.undetermined[rows])


def _is_curvature_wrong(near: Surroundings, verdicts: pf.Verdicts, axes: Floats) -> Bools:
    """Whether short steps along the axes, each one width long, contradict the Hessian."""
    cost, rows = near.cost, near.rows
    curvatures = near.both_ways(_SHORT * axes, clipped=False).mean(axis=0) / _SHORT**2
    misfits = np.where(curvatures < math.inf, np.abs(curvatures - 1), 0.0).max(axis=1)
    if not cost.evaluator.compiled:  # correlations magnify the error of finite differences
        inflation = (verdicts.errors[rows] / verdicts.widths[rows]) ** 2
        misfits *= np.nan_to_num(inflation, nan=1, posinf=1).max(axis=1)
    is_wrong = (misfits > _MISFIT) | verdicts.undetermined[rows]
    return is_wrong & (not has_information(cost))


def _measure_again(cost: Cost, verdicts: pf.Verdicts, sets: Ints, row: int) -> bool:
    """Replace a covariance by one from longer steps, and leave convergence to the probes.

    False if the cost is a parabola over no such steps.
    """
    near = Surroundings(cost, verdicts, sets, np.array([row]))
    widths = near.usable(verdicts.widths[[row]])[0]
    axes = error_axes(lambda moves: near.rises(moves[None], clipped=False)[0], widths)
    verdicts.doubts[row] |= NOT_AT_MINIMUM
    if axes is None:
        return False
    ahead, behind = near.both_ways(_SLOPE_STEP * axes[None])[:, 0]
    shift = (behind - ahead) / (4 * _SLOPE_STEP)  # to the parabola's vertex, in errors
    verdicts.roots[row], verdicts.ranks[row] = axes, cost.k
    verdicts.directions[row], verdicts.distances[row] = shift @ axes, np.linalg.norm(shift)
    errors = np.linalg.norm(axes, axis=0)
    verdicts.widths[row] = errors / np.linalg.norm(np.linalg.pinv(axes / errors), axis=1)
    marks = verdicts.marks
    marks[row] = 0
    verdicts.marks = marks
    verdicts.doubts[row] &= ~UNDETERMINED
    return True
