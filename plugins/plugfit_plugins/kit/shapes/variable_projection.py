"""Improve rough values for many rows at once, by variable projection (Golub and Pereyra, 1973)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plugfit.kernels import Floats

from .curves import Columns, Curves, squares, stacked

if TYPE_CHECKING:
    from .base import Shape

_STEPS = 25
DIFFERENCE_STEP = 1e-4  # of a scale: small enough for a slope, and still seen by an x in Unix time
LONGEST_MOVE = 0.6  # of a scale, so that widths stay positive
_RIDGE = 1e-12  # keeps the normal equations regular
_FIRST_DAMPING, _MOST_DAMPING = 1e-3, 1e3
SETTLED = 0.3  # a fall in cost, over the cost per point, that is well within one error


class LinearFit(NamedTuple):
    """The amplitudes solved for, in each of m rows of n points."""

    values: Columns  # of all the parameters
    residuals: Floats  # of shape (m, n)
    columns: Floats  # what each amplitude multiplies, of shape (1 or m, amplitudes, n)


def rows_of(values: Columns, rows: NDArray[np.intp]) -> Columns:
    """Each parameter's values in these rows."""
    return {name: column[rows] for name, column in values.items()}


def _solved(columns: Floats, target: Floats, damping: Floats | float = _RIDGE) -> Floats:
    """By normal equations, which are quick and good enough for a start."""
    normal, right = columns @ columns.mT, np.vecdot(columns, target[:, None])
    sizes = np.sqrt(normal.diagonal(axis1=1, axis2=2))
    sizes = np.where(sizes > 0, sizes, np.inf)
    normal /= sizes[:, None] * sizes[..., None]
    normal += np.eye(normal.shape[1]) * damping
    return np.linalg.solve(normal, (right / sizes)[..., None])[..., 0] / sizes


def with_best_amplitudes(parts: Sequence["Shape"], curves: Curves, values: Columns) -> LinearFit:
    """Solve for the amplitudes, with the other values as they are."""
    terms = [term for part in parts for term in part.terms(curves.x, values)]
    columns = stacked([curves.projected(term) for term in terms])
    coefficients = _solved(columns, curves.target)
    names = [name for part in parts for name in part.amplitudes]
    residuals = curves.target - (coefficients[:, None] @ columns)[:, 0]
    amplitudes = dict(zip(names, coefficients.T[..., None], strict=True))
    return LinearFit(values | amplitudes, residuals, columns)


def cost_of(residuals: Floats) -> Floats:
    """Each row's sum of squares."""
    return np.fmin(squares(residuals)[:, 0], np.inf)  # NaN becomes inf


def scaled_slopes(
    parts: Sequence["Shape"], curves: Curves, values: Columns
) -> tuple[Columns, Columns]:
    """For each parameter that is not linear: its scale, and the curve's slope in that unit."""
    scales, found = {}, {}
    for part in parts:
        own = part.own(values)
        curve, special = part.curve(curves.x, **own), part.scales(own, curves)
        for name, value in own.items():
            if name not in part.linear:
                scales[part.prefix + name] = scale = special.get(name, np.abs(value))
                moved = value + DIFFERENCE_STEP * scale
                change = part.curve(curves.x, **{**own, name: moved}) - curve
                found[part.prefix + name] = change * (scale / (moved - value))
    return scales, found


def _step(parts: Sequence["Shape"], curves: Curves, fit: LinearFit, damping: Floats) -> LinearFit:
    """One Levenberg–Marquardt step in the values that are not linear. It writes to `fit.values`."""
    values, linear = fit.values, fit.columns.shape[1]
    scales, slopes = scaled_slopes(parts, curves, values)
    projected = stacked([curves.projected(slope) for slope in slopes.values()])
    jacobian = np.concatenate([fit.columns, projected], axis=1)
    # Damping by scales, not by slopes, keeps a parameter of small effect from running away.
    sizes = squares(jacobian).mT
    dampings = damping[:, None, None] * sizes[..., linear:].max(axis=2, keepdims=True) / sizes
    dampings[..., :linear] = 0.0
    moves = _solved(jacobian, fit.residuals, _RIDGE + np.fmin(dampings, 1 / _RIDGE))
    moves = moves[:, linear:].T[..., None].clip(-LONGEST_MOVE, LONGEST_MOVE)
    for (name, scale), move in zip(scales.items(), moves, strict=True):
        values[name] += scale * move
    return with_best_amplitudes(parts, curves, values)


def minimised(parts: Sequence["Shape"], curves: Curves, values: Columns) -> tuple[Columns, Floats]:
    """Values within about an error of the nearest minimum, and their residuals."""
    values, residuals, columns = with_best_amplitudes(parts, curves, values)
    values = {name: column.copy() for name, column in values.items()}
    costs, damping = cost_of(residuals), np.full(len(curves), _FIRST_DAMPING)
    rows = np.flatnonzero(costs < np.inf)
    for _ in range(_STEPS):
        if not len(rows):
            break
        now = LinearFit(rows_of(values, rows), residuals[rows], columns[rows])
        trial = _step(parts, curves.take(rows), now, damping[rows])
        fall = costs[rows] - cost_of(trial.residuals)
        is_better = fall > 0
        better = rows[is_better]
        for name, column in trial.values.items():
            values[name][better] = column[is_better]
        residuals[better], columns[better] = trial.residuals[is_better], trial.columns[is_better]
        costs[better] -= fall[is_better]
        damping[rows] *= np.where(is_better, 0.1, 30)
        is_settled = np.abs(fall) < SETTLED * costs[rows] / residuals.shape[1]
        rows = rows[~is_settled & (damping[rows] < _MOST_DAMPING)]
    return values, residuals
