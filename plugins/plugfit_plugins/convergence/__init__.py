"""Where derivatives cannot be trusted (rounding, noise, kinks), look at the cost itself."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import plugfit as pf
from plugfit import Verdicts
from plugfit.cost import Cost
from plugfit.kernels import EPSILON, Floats, Ints
from plugfit.verdict import NEAR, NOT_AT_MINIMUM, NOT_PARABOLIC, SADDLE, UNDETERMINED

from ..kit.surroundings import Surroundings, principal_axes
from .gradient_sampling import way_down
from .secant import error_axes

_LADDER = 0.25 ** np.arange(8)
_FURTHER = (0.2 * 4.0 ** np.arange(10)).tolist()
_OVERFLOWING = 1e290  # a cost with no minimum leads here, and no probe can go on
_SHORT = 0.02  # of an error: a smooth cost is a parabola this far, even a very skew one


def settle(cost: Cost, verdicts: Verdicts, sets: Ints) -> None:
    """The second stage of the verdict, and the only one that may clear a doubt."""
    evaluator = cost.evaluator
    if cost.is_bare:  # it has no errors to lose, but a flat direction may hide a way down
        verdicts.doubts |= NOT_AT_MINIMUM * verdicts.undetermined
        verdicts.doubts &= ~UNDETERMINED
        verdicts.marks &= ~UNDETERMINED
    elif not (evaluator.squared or evaluator.smooth or cost.is_robust):
        if not (verdicts.has_valleys and verdicts.converged.all()):  # a valley was measured so
            _remeasure_curvature(cost, verdicts, sets)
    if verdicts.is_constrained:
        return
    if not verdicts.converged.all():
        settle_by_probes(cost, verdicts, sets)
    if cost.is_bare and not evaluator.compiled:
        _confirm(cost, verdicts, sets)


def _has_information(cost: Cost) -> bool:
    """Then the errors come from the Fisher information, and not from the cost's own shape."""
    return any(part.can.information for part in cost.parts)


def _confirm(cost: Cost, verdicts: Verdicts, sets: Ints) -> None:
    """Test a bare cost's Hessian from differences: one across a kink makes any point look near."""
    falls = verdicts.distances**2
    rounding = 1e3 * EPSILON * np.abs(verdicts.costs)
    rows = np.flatnonzero(verdicts.converged & (falls <= verdicts.units + rounding))
    if not len(rows) or not cost.k:
        return
    near = Surroundings(cost, verdicts, sets, rows)
    widths, units = near.usable(verdicts.widths[rows])[:, None], verdicts.units[rows, None]
    moves = 10 * principal_axes(verdicts.roots[rows] * np.sqrt(units[:, None]), widths)
    rises = near.rises(moves, clipped=False)
    if (is_outside := rises == math.inf).any():
        rises = np.where(is_outside, near.rises(-moves), rises)
    foretold = 10**2 * units
    is_suspect = ((rises < 0.5 * foretold) | (rises > 5 * foretold)).any(axis=1)
    is_suspect |= falls[rows] > units[:, 0]
    if is_suspect.any():
        verdicts.doubts[rows[is_suspect]] |= NOT_AT_MINIMUM
        settle_by_probes(cost, verdicts, sets, rows[is_suspect])


def _remeasure_curvature(cost: Cost, verdicts: Verdicts, sets: Ints) -> None:
    """Measure again a curvature that is noise or a kink; doubt one that holds only very near."""
    rows = np.flatnonzero((verdicts.doubts & ~(NOT_AT_MINIMUM | SADDLE | UNDETERMINED)) == 0)
    if not len(rows) or not cost.k:
        return
    near, widths = Surroundings(cost, verdicts, sets, rows), verdicts.widths[rows]
    axes = near.usable(widths)[:, None] * np.eye(cost.k)
    bends = near.both_ways(_SHORT * axes, clipped=False).mean(axis=0) / _SHORT**2
    misfits = np.where(bends < math.inf, np.abs(bends - 1), 0.0).max(axis=1)
    # Correlations magnify an error in the Hessian, which differences have and tapes have not.
    magnified = np.nan_to_num((verdicts.errors[rows] / widths) ** 2, nan=1, posinf=1).max(axis=1)
    is_misled = misfits * (magnified if not cost.evaluator.compiled else 1) > 0.02
    is_misled |= (verdicts.doubts[rows] & UNDETERMINED) != 0
    is_misled &= not _has_information(cost)

    both = near.both_ways(axes)
    is_rough = np.any((both.max(axis=0) < 0.3) | (both.min(axis=0) > 5), axis=1)
    is_rough[is_misled] = [not _measure_again(cost, verdicts, sets, r) for r in rows[is_misled]]
    verdicts.doubts[rows] |= NOT_PARABOLIC * (
        is_rough & ((verdicts.doubts[rows] & UNDETERMINED) == 0)
    )


def _measure_again(cost: Cost, verdicts: Verdicts, sets: Ints, row: int) -> bool:
    """Replace a covariance by one from longer steps, and leave convergence to the probes."""
    near = Surroundings(cost, verdicts, sets, np.array([row]))
    widths = near.usable(verdicts.widths[[row]])[0]
    axes = error_axes(lambda moves: near.rises(moves[None], clipped=False)[0], widths)
    verdicts.doubts[row] |= NOT_AT_MINIMUM
    if axes is None:
        return False
    down, up = near.both_ways(0.3 * axes[None])[:, 0]
    shift = (up - down) / (4 * 0.3)
    verdicts.roots[row], verdicts.ranks[row] = axes, cost.k
    verdicts.directions[row], verdicts.distances[row] = shift @ axes, np.linalg.norm(shift)
    sizes = np.linalg.norm(axes, axis=0)
    verdicts.widths[row] = sizes / np.linalg.norm(np.linalg.pinv(axes / sizes), axis=1)
    marks = verdicts.marks
    marks[row] = 0
    verdicts.marks = marks
    verdicts.doubts[row] &= ~UNDETERMINED
    return True


@functools.lru_cache(maxsize=64)
def _scattered(k: int) -> Floats:
    return np.random.default_rng(0).standard_normal((2 * k + 4, k))


def _noise(near: Surroundings, widths: Floats) -> Floats:
    """How much the cost varies over moves that are too short to matter."""

    def largest(changes: Floats) -> Floats:
        return np.where(np.isfinite(changes), np.abs(changes), 0.0).max(axis=1)

    signs, least = _scattered(near.cost.k)[:4], 2 * np.spacing(np.abs(near.points))[:, None]
    short = 1e-9 if near.cost.evaluator.squared else 1e-12  # or a kink would count as noise
    noise = largest(near.rises(np.maximum(short * widths, least) * signs))
    if not near.cost.evaluator.compiled:
        # Single precision and adaptive solvers are jagged only on a larger scale. Unlike a kink,
        # that does not grow with the move.
        jags, longer = (
            largest(near.both_ways(length * widths * signs[:2], clipped=False).mean(axis=0))
            for length in (1e-6, 1e-4)
        )
        noise = np.maximum(noise, np.where(longer < 10 * jags, jags, 0.0))
    return noise + 4 * EPSILON * np.abs(near.base)


def _without_jumps(near: Surroundings, widths: Floats, noise: Floats) -> Floats:
    """A jump next to the point looks like noise, but leaves one side of it calm."""
    steps = (1e-4 if not near.cost.evaluator.compiled else 1e-6) * widths
    rises = near.both_ways(steps * _scattered(near.cost.k)[:4])
    calm = np.abs(rises).min(axis=0).max(axis=1) + 4 * EPSILON * np.abs(near.base)
    is_resolved = np.all(steps[:, 0] > 2 * np.spacing(np.abs(near.points)), axis=1)
    return np.where(is_resolved & (calm < 0.01 * noise), calm, noise)


def settle_by_probes(cost: Cost, verdicts: Verdicts, sets: Ints, rows: Ints | None = None) -> None:
    """Call a point converged after all if the derivatives mislead and no probe is lower.

    Where one is, and the cost is not smooth, the way to it becomes the verdict's direction.
    """
    is_bare, k, squared = cost.is_bare, cost.k, cost.evaluator.squared
    is_smooth = cost.evaluator.smooth and not is_bare
    rows = np.flatnonzero(verdicts.doubts & (NOT_AT_MINIMUM | SADDLE)) if rows is None else rows
    if is_smooth:  # then only rounding can excuse it, and a fall that the cost can show is none
        limit = np.maximum(verdicts.units[rows], 1e-6 * np.abs(verdicts.costs[rows]))
        rows = rows[verdicts.distances[rows] ** 2 <= np.where(cost.scaled, np.inf, limit)]
    if not len(rows) or not k:
        return
    near, doubts = Surroundings(cost, verdicts, sets, rows), verdicts.doubts[rows]
    unit, fall, widths = verdicts.units[rows], verdicts.distances[rows] ** 2, verdicts.widths[rows]
    if not is_bare:
        errors = verdicts.errors[rows]
        widths = np.where(np.isfinite(errors) & ~np.isfinite(widths), errors, widths)
    widths = near.usable(widths)[:, None]
    noise = _noise(near, widths)
    if squared and not is_bare and np.any(4 * noise > NEAR**2 * unit):
        with_jumps, noise = noise, _without_jumps(near, widths, noise)
        verdicts.doubts[rows] |= NOT_PARABOLIC * (with_jumps - noise > 0.05 * unit)
    allowed = np.maximum(NEAR**2 * unit, 4 * noise)

    rises = near.both_ways(verdicts.directions[rows, None] * _LADDER[:, None])
    lower = rises.min(axis=(0, 2)) < -allowed
    lower |= np.maximum(np.abs(near.base), np.abs(near.points).max(axis=1)) > _OVERFLOWING
    if is_smooth:
        lower |= ((doubts & NOT_AT_MINIMUM) != 0) & (fall > 100 * noise)
    else:
        if squared:  # a full step that ends far uphill shows a flat direction, with no errors
            is_steep = ~(rises[0, :, 0] < 1e4 * np.maximum(unit, fall))
            lower |= is_steep & ((doubts & UNDETERMINED) == 0)
        lengths = [1e-2, 1e-4, 1e-6] if is_bare else [0.1, 1e-2, 1e-3]
        is_noisy = noise > NEAR**2 * unit * (100 if is_bare else 1)
        skew = _scattered(k) / math.sqrt(k)
        spread = np.vstack([np.eye(k), -np.eye(k), skew, -skew])
        has_room = np.hstack([near.points < near.upper, near.points > near.lower])
        probed: dict[float, Floats] = {}
        for length in [*lengths, *_FURTHER]:
            if lower.all() or (length in _FURTHER and (squared or not is_noisy.any())):
                break
            rises = probed[length] = near.rises(moves := length * widths * spread)
            changes = np.abs(rises[:, : 2 * k]).min(axis=1, where=has_room, initial=math.inf)
            if length == lengths[0] and not cost.evaluator.smooth:
                is_noisy |= changes == 0  # the tread of a stair
            if length in _FURTHER:  # go on until the cost is clear of the noise along every axis
                rises[~is_noisy] = math.inf
                is_noisy &= changes <= 30 * noise
            found = np.flatnonzero(~lower & (rises.min(axis=1) < -allowed))
            verdicts.directions[rows[found]] = moves[found, rises[found].argmin(axis=1)]
            lower[found] = True
        if lower.all():
            return
        if squared and not is_bare and not cost.is_robust:
            if len(left := np.flatnonzero(~lower & ((doubts & UNDETERMINED) == 0))):
                some = Surroundings(cost, verdicts, sets, rows[left])
                is_rough = _slopes_mislead(some, verdicts, rows[left], noise[left])
                verdicts.doubts[rows[left]] |= NOT_PARABOLIC * is_rough
        elif squared and not is_bare:  # a robust loss bends, so look only for a jump
            short, longer = probed[lengths[-1]], probed[lengths[-2]]
            is_jump = (short > np.maximum(unit, 30 * noise)[:, None]) & (longer < 2 * short)
            verdicts.doubts[rows] |= NOT_PARABOLIC * (~lower & is_jump.any(axis=1))
        elif not squared:
            if not is_bare:
                is_at_edge = (probed[lengths[-1]] == math.inf).any(axis=1)
                verdicts.doubts[rows] |= NOT_PARABOLIC * (~lower & ((noise > 0.05) | is_at_edge))
            for place in np.flatnonzero(~lower) if k > 1 else ():
                one = Surroundings(cost, verdicts, sets, rows[[place]])
                if (way := _along_kinks(one, widths[place, 0], allowed[place])) is not None:
                    verdicts.directions[rows[place]], lower[place] = way, True
    verdicts.doubts[rows[~lower]] &= ~(NOT_AT_MINIMUM | SADDLE)


def _slopes_mislead(near: Surroundings, verdicts: Verdicts, rows: Ints, noise: Floats) -> Any:
    """Whether the residuals fail to change over a part of an error as their slopes say. So it is
    at a cusp, a jump or the edge of a plateau, and in noise; not at a kink in a few of many."""
    widths, unit = near.usable(verdicts.widths[rows]), verdicts.units[rows, None]
    noise, spacing = noise[:, None], np.spacing(np.abs(near.points))
    rises = near.both_ways(widths[:, None] * np.eye(near.cost.k)).max(axis=0)
    is_flat = (rises < np.maximum(0.1 * unit, 4 * noise)) & (widths > 10 * spacing)
    cannot_tell = (noise > 0.05 * unit) | (widths < 1e3 * spacing)
    holds = np.repeat(cannot_tell.any(axis=1, keepdims=True), near.cost.k, axis=1)
    roots = verdicts.roots[rows]
    if _has_information(near.cost):  # those are not the residuals' own
        slopes = near.cost.evaluator.expansions(near.points, near.sets)[:, : near.cost.k, :-1]
        roots = np.linalg.pinv(np.nan_to_num(slopes * widths[:, None])) * widths[:, :, None]
        roots = roots.mT * np.sqrt(unit[:, None])
    axes = principal_axes(roots, widths[:, None])
    errors, agrees = np.linalg.norm(axes, axis=1), holds.copy()
    for share in 0.3, 0.03, 1.0:
        if not (holds & agrees).all():
            secants = near.changes_across(share * axes) / (2 * share * unit[:, None] ** 0.5)
            holds |= np.abs(np.linalg.norm(secants, axis=2) - 1) < 0.08
            # A kink can keep each length and still turn the slopes, which changes the errors.
            inverse = np.linalg.pinv(np.nan_to_num(secants @ secants.mT, posinf=0, neginf=0))
            variances = np.einsum("mak,mab,mbk->mk", axes, inverse, axes)
            agrees |= np.abs(np.sqrt(np.abs(variances)) / errors - 1) < 0.08
    return np.any(is_flat | ~holds | ~agrees, axis=1)


def _along_kinks(near: Surroundings, widths: Floats, allowed: float) -> Floats | None:
    evaluator, (x,) = near.cost.evaluator, near.points
    room = np.array([x - near.lower, near.upper - x]) / widths

    def rises(moves: Floats) -> Floats:
        return near.rises(widths * moves[None])[0]

    def gradient(move: Floats) -> Floats:
        if evaluator.compiled:
            point = np.clip(x + widths * move, near.lower, near.upper)
            return widths * evaluator.gradients(point[None], near.sets)[0, :-1]
        steps = np.maximum(1e-9, 4 * np.spacing(np.abs(x)) / widths)
        steps = np.where(move + steps <= room[1], steps, -steps)
        found = rises(np.vstack([move, move + np.diag(steps)]))
        taken = (x + widths * (move + steps)) - (x + widths * move)
        return (found[1:] - found[0]) * widths / taken

    way = way_down(rises, gradient, room, allowed)
    return None if way is None else widths * way


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"convergence.settle": settle}
