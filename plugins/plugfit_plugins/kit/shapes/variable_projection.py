"""Improve rough values for many rows at once, by variable projection (Golub and Pereyra, 1973)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from plugfit.kernels import Floats

from .curves import Columns, Curves, squares, stacked

if TYPE_CHECKING:
    from .base import Shape

_STEPS = 25
_NUDGE = 1e-4  # of a scale: small enough for a slope, and still seen by an x in Unix time
_LONGEST_MOVE = 0.6  # of a scale, so that widths stay positive
_RIDGE = 1e-12


def rows_of(values: Columns, rows: Any) -> Columns:
    return {name: column[rows] for name, column in values.items()}


def _solved(columns: Floats, target: Floats, damping: Any = _RIDGE) -> Floats:
    """By normal equations, which are quick and good enough for a start."""
    normal, right = columns @ columns.mT, np.vecdot(columns, target[:, None])
    sizes = np.sqrt(normal.diagonal(axis1=1, axis2=2))
    sizes = np.where(sizes > 0, sizes, np.inf)
    normal /= sizes[:, None] * sizes[..., None]
    normal += np.eye(normal.shape[1]) * damping
    return np.linalg.solve(normal, (right / sizes)[..., None])[..., 0] / sizes


def completed(
    parts: Sequence["Shape"], curves: Curves, values: Columns
) -> tuple[Columns, Floats, Floats]:
    """The values with the best amplitudes, the residuals, and the amplitudes' columns."""
    terms = [term for part in parts for term in part.terms(curves.x, values)]
    columns = stacked([curves.seen(term) for term in terms])
    amounts = _solved(columns, curves.target)
    names = [name for part in parts for name in part.amplitudes]
    residuals = curves.target - (amounts[:, None] @ columns)[:, 0]
    return values | dict(zip(names, amounts.T[..., None], strict=True)), residuals, columns


def cost_of(residuals: Floats) -> Floats:
    return np.fmin(squares(residuals)[:, 0], np.inf)  # NaN becomes inf


def slopes(parts: Sequence["Shape"], curves: Curves, values: Columns) -> tuple[Columns, Columns]:
    """For each parameter that is not linear: its scale, and the curve's slope in that unit."""
    scales, found = {}, {}
    for part in parts:
        own = part.own(values)
        curve, special = part.curve(curves.x, **own), part.scales(own, curves)
        for name, value in own.items():
            if name not in part.linear:
                scales[part.prefix + name] = scale = special.get(name, np.abs(value))
                moved = value + _NUDGE * scale
                change = part.curve(curves.x, **{**own, name: moved}) - curve
                found[part.prefix + name] = change * (scale / (moved - value))
    return scales, found


def polished(parts: Sequence["Shape"], curves: Curves, values: Columns) -> tuple[Columns, Floats]:
    """Values within about an error of the nearest minimum, and their residuals."""
    values, residuals, columns = completed(parts, curves, values)
    values = {name: column.copy() for name, column in values.items()}
    costs, damping = cost_of(residuals), np.full(len(curves), 1e-3)
    rows, linear = np.flatnonzero(costs < np.inf), columns.shape[1]
    for _ in range(_STEPS):
        if not len(rows):
            break
        active, now = curves.take(rows), rows_of(values, rows)
        scales, found = slopes(parts, active, now)
        jacobian = np.concatenate(
            [columns[rows], stacked([active.seen(slope) for slope in found.values()])], axis=1
        )
        # Damping by scales, not by slopes, keeps a parameter of small effect from running away.
        sizes = squares(jacobian).mT
        brakes = damping[rows, None, None] * sizes[..., linear:].max(axis=2, keepdims=True) / sizes
        brakes[..., :linear] = 0.0
        moves = _solved(jacobian, residuals[rows], _RIDGE + np.fmin(brakes, 1 / _RIDGE))
        moves = moves[:, linear:].T[..., None].clip(-_LONGEST_MOVE, _LONGEST_MOVE)
        for (name, scale), move in zip(scales.items(), moves, strict=True):
            now[name] += scale * move
        now, left, new_columns = completed(parts, active, now)
        fall = costs[rows] - cost_of(left)
        is_better = fall > 0
        better = rows[is_better]
        for name, column in now.items():
            values[name][better] = column[is_better]
        residuals[better], columns[better] = left[is_better], new_columns[is_better]
        costs[better] -= fall[is_better]
        damping[rows] *= np.where(is_better, 0.1, 30)
        is_settled = np.abs(fall) < 0.3 * costs[rows] / left.shape[1]
        rows = rows[~is_settled & (damping[rows] < 1e3)]
    return values, residuals
