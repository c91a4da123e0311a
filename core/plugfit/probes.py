"""Where derivatives cannot be trusted (rounding, noise, kinks), look at the cost itself."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from .curvature import FAR, NEAR, ROUGH, SADDLE, UNCONVERGED, UNDETERMINED
from .engine import EPSILON, natural_steps

if TYPE_CHECKING:
    from .cost import Cost
    from .engine.jit import Floats, Ints
    from .verdict import Verdicts

_LADDER = 0.25 ** np.arange(8)
_BARE_UNIT = 1e-5


def _rises(cost: Cost, points: Floats, moves: Floats, sets: Ints, base: Floats) -> Floats:
    """How the cost changes from each of m points by each of its moves, of shape (m, p, k)."""
    _, lower, upper = cost.parameters.table
    trials = np.clip(
        points[:, None] + np.nan_to_num(moves, nan=0, posinf=0, neginf=0), lower, upper
    )
    costs = cost.evaluator.costs(trials.reshape(-1, cost.k), np.repeat(sets, moves.shape[1]))
    return costs.reshape(moves.shape[:2]) - base[:, None]


def bare_unit(rise: float, fall: float = math.inf) -> float:
    """What stands in for an error in a bare cost: a small share of its rise over a natural step,
    or of its fall since the start if that is less."""
    return _BARE_UNIT * max(min(rise, fall), 0.0)


def yardstick(
    cost: Cost, point: Floats, value: float, start: tuple[Floats, float]
) -> tuple[Floats, float]:
    """A bare cost's natural steps and unit at the point, given its steps and value at the start."""
    _, lower, upper = cost.parameters.table
    natural = natural_steps(cost.evaluator.costs, point, value, lower, upper, 0.0, start[0])
    return natural.steps, bare_unit(natural.typical_rise, start[1] - value)


def check_parabola(cost: Cost, verdicts: Verdicts, sets: Ints) -> None:
    """Doubt errors that come from a curvature which does not hold over their own length."""
    rows = np.flatnonzero((verdicts.doubts & ~UNCONVERGED) == 0)
    if len(rows) and cost.k:
        moves = verdicts.widths[rows, None] * np.eye(cost.k)
        own_sets = sets[rows] if len(sets) else sets
        both = _rises(
            cost, verdicts.points[rows], np.hstack([moves, -moves]), own_sets, verdicts.costs[rows]
        )
        both = both.reshape(len(rows), 2, -1)
        verdicts.doubts[rows] |= ROUGH * np.any(
            (both.max(axis=1) < 0.3) | (both.min(axis=1) > 5), axis=1
        )


def appeal(cost: Cost, verdicts: Verdicts, sets: Ints) -> None:
    """Call a point converged after all if the derivatives mislead and no probe is lower."""
    is_smooth, k = cost.evaluator.smooth and cost.kind != "cost", cost.k
    rows = np.flatnonzero(verdicts.doubts & (FAR | SADDLE))
    if is_smooth:  # then only rounding can excuse it, and a fall that the cost can show is none
        limit = np.maximum(verdicts.units[rows], 1e-6 * np.abs(verdicts.costs[rows]))
        rows = rows[verdicts.distances[rows] ** 2 <= np.where(cost.scaled, np.inf, limit)]
    if not len(rows) or not k:
        return
    points, base, unit = verdicts.points[rows], verdicts.costs[rows], verdicts.units[rows]
    sets, fall = sets[rows] if len(sets) else sets, verdicts.distances[rows] ** 2
    way = verdicts.directions[rows, None] * _LADDER[:, None]
    rises = _rises(cost, points, np.hstack([way, -way]), sets, base)
    widths = verdicts.widths[rows]
    if cost.kind != "cost":
        errors = verdicts.errors[rows]
        widths = np.where(
            np.isfinite(errors) & (~np.isfinite(widths) | (not cost.evaluator.squared)),
            errors,
            widths,
        )
    widths = np.where(np.isfinite(widths), widths, 0.1 * np.abs(points) + (points == 0))[:, None]
    signs = np.random.default_rng(0).standard_normal((4 if is_smooth else 2 * k + 4, k))
    tiny = np.maximum(1e-9 * widths, 2 * np.spacing(np.abs(points))[:, None])
    noise = np.abs(np.nan_to_num(_rises(cost, points, tiny * signs[:4], sets, base), posinf=0)).max(
        axis=1
    )
    noise += 4 * EPSILON * np.abs(base)
    allowed = np.maximum(NEAR**2 * unit, 4 * noise)
    lower = rises.min(axis=1) < -allowed
    if is_smooth:
        is_saddle = (verdicts.doubts[rows] & FAR) == 0
        lower |= ~is_saddle & (fall > 100 * noise)
    else:
        # A full step that ends far uphill shows a flat direction, whose errors mean nothing.
        if cost.evaluator.squared:
            lower |= ~(rises[:, 0] < 1e4 * np.maximum(unit, fall)) & (
                (verdicts.doubts[rows] & UNDETERMINED) == 0
            )
        spread = np.vstack([np.eye(k), signs / np.sqrt(k)])
        for length in (0.1, 1e-2, 1e-3) if cost.kind != "cost" else (1e-2, 1e-4, 1e-6):
            if not lower.all():
                rises = _rises(
                    cost, points, length * widths * np.vstack([spread, -spread]), sets, base
                )
                lower |= rises.min(axis=1) < -allowed
    verdicts.doubts[rows[~lower]] &= ~(FAR | SADDLE)
