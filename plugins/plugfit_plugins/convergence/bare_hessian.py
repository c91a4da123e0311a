"""Test a bare cost's Hessian from differences: one across a kink makes any point look converged."""

import math

import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.kernels import EPSILON, Ints
from plugfit.verdict import NOT_AT_MINIMUM

from ..kit.surroundings import Surroundings, principal_axes
from .probes import settle_by_probes

_ROUNDING = 1e3 * EPSILON  # of the cost: what a long sum may lose
_DISTANCE = 10  # errors: far enough that the slope which is left hardly changes the rise
# The rise there, over the Hessian's prediction. A kink's is far lower, and a flat bottom's higher.
_LEAST_RATIO, _GREATEST_RATIO = 0.5, 5


def confirm_hessian(cost: Cost, verdicts: pf.Verdicts, sets: Ints) -> None:
    """Probe each converged point round which the cost does not rise as its Hessian predicts."""
    falls = verdicts.distances**2
    rounding = _ROUNDING * np.abs(verdicts.costs)
    rows = np.flatnonzero(verdicts.converged & (falls <= verdicts.units + rounding))
    if not len(rows) or not cost.k:
        return
    near = Surroundings(cost, verdicts, sets, rows)
    widths, units = near.usable(verdicts.widths[rows])[:, None], verdicts.units[rows, None]
    moves = _DISTANCE * principal_axes(verdicts.roots[rows] * np.sqrt(units[:, None]), widths)
    rises = near.rises(moves, clipped=False)
    if (is_outside := rises == math.inf).any():
        rises = np.where(is_outside, near.rises(-moves), rises)
    predicted = _DISTANCE**2 * units
    is_off = (rises < _LEAST_RATIO * predicted) | (rises > _GREATEST_RATIO * predicted)
    is_suspect = is_off.any(axis=1) | (falls[rows] > units[:, 0])
    if is_suspect.any():
        verdicts.doubts[rows[is_suspect]] |= NOT_AT_MINIMUM
        settle_by_probes(cost, verdicts, sets, rows[is_suspect])
