"""Where derivatives cannot be trusted (rounding, noise, kinks), look at the cost itself."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from . import ridge, secant
from .curvature import FAR, NEAR, ROUGH, SADDLE, TANGLED, UNDETERMINED
from .engine import EPSILON
from .uncertainty import has_sandwich

if TYPE_CHECKING:
    from .cost import Cost
    from .engine.jit import Floats, Ints
    from .verdict import Verdicts

_LADDER = 0.25 ** np.arange(8)
_FURTHER = (0.2 * 4.0 ** np.arange(10)).tolist()
_OVERFLOWING = 1e290  # a cost with no minimum leads here, and no probe can go on
_NARROW = 1e3  # a valley's length over its width
_DWARFING = 10.0  # an error over its value
_SHORT = 0.02  # of an error: a smooth cost is a parabola this far, even a very skew one


class _Surroundings:
    """The cost round some of the judged points."""

    def __init__(self, cost: Cost, verdicts: Verdicts, sets: Ints, rows: Ints) -> None:
        self.cost, self.sets = cost, sets[rows] if len(sets) else sets
        self.points, self.base = verdicts.points[rows], verdicts.costs[rows]
        _, self.lower, self.upper = cost.parameters.table

    def rises(self, moves: Floats, clipped: bool = True) -> Floats:
        """For moves of shape (m, p, k). One that leaves the bounds is clipped, or gives inf."""
        wanted = self.points[:, None] + np.where(np.isfinite(moves), moves, 0.0)
        trials = np.clip(wanted, self.lower, self.upper)
        sets = np.repeat(self.sets, trials.shape[1])
        costs = self.cost.evaluator.costs(trials.reshape(-1, self.cost.k), sets)
        rises = costs.reshape(trials.shape[:2]) - self.base[:, None]
        return rises if clipped else np.where((trials == wanted).all(axis=2), rises, math.inf)

    def both_ways(self, moves: Floats, clipped: bool = True) -> Floats:
        """Shape (2, m, p)."""
        return np.array([self.rises(moves, clipped), self.rises(-moves, clipped)])

    def changes_across(self, moves: Floats) -> Floats:
        """The residuals' change from -move to +move, of shape (m, p, n). Where a bound is in the
        way, it is twice that from the point to the other end."""
        centres = self.points[:, None]
        ends = centres + np.array([moves, -moves])
        is_inside = np.all((self.lower <= ends) & (ends <= self.upper), axis=3, keepdims=True)
        sets = np.repeat(self.sets, moves.shape[1])
        up, down = (
            self.cost.evaluator.terms(end.reshape(-1, self.cost.k), sets)
            for end in np.where(is_inside, ends, centres)
        )
        return 2 * (up - down).reshape(*moves.shape[:2], -1) / is_inside.sum(axis=0)

    def usable(self, widths: Floats) -> Floats:
        is_known = np.isfinite(widths) & (widths > 0)
        return np.where(is_known, widths, 0.1 * np.abs(self.points) + (self.points == 0))


def _principal_axes(roots: Floats, widths: Floats) -> Floats:
    """Rows B with BᵀB the covariance, the longest last. `widths`, of shape (m, 1, k), take out the
    units."""
    _, lengths, axes = np.linalg.svd(np.nan_to_num(roots / widths, posinf=0, neginf=0))
    return (lengths[:, :, None] * axes * widths)[:, ::-1]


def _has_information(cost: Cost) -> bool:
    """Then the errors come from the Fisher information, and not from the cost's own shape."""
    return any(hasattr(part.objective, "information") for part in cost.parts)


def confirm(cost: Cost, verdicts: Verdicts, sets: Ints) -> None:
    """Test a bare cost's Hessian from differences: one across a kink makes any point look near."""
    falls = verdicts.distances**2
    rounding = 1e3 * EPSILON * np.abs(verdicts.costs)
    rows = np.flatnonzero(verdicts.converged & (falls <= verdicts.units + rounding))
    if not len(rows) or not cost.k:
        return
    near = _Surroundings(cost, verdicts, sets, rows)
    widths, units = near.usable(verdicts.widths[rows])[:, None], verdicts.units[rows, None]
    moves = 10 * _principal_axes(verdicts.roots[rows] * np.sqrt(units[:, None]), widths)
    rises = near.rises(moves, clipped=False)
    if (is_outside := rises == math.inf).any():
        rises = np.where(is_outside, near.rises(-moves), rises)
    foretold = 10**2 * units
    is_suspect = ((rises < 0.5 * foretold) | (rises > 5 * foretold)).any(axis=1)
    is_suspect |= falls[rows] > units[:, 0]
    if is_suspect.any():
        verdicts.doubts[rows[is_suspect]] |= FAR
        appeal(cost, verdicts, sets, rows[is_suspect])


def check_parabola(cost: Cost, verdicts: Verdicts, sets: Ints) -> None:
    """Measure again a curvature that is noise or a kink; doubt one that holds only very near."""
    rows = np.flatnonzero((verdicts.doubts & ~(FAR | SADDLE | UNDETERMINED)) == 0)
    if not len(rows) or not cost.k:
        return
    near, widths = _Surroundings(cost, verdicts, sets, rows), verdicts.widths[rows]
    axes = near.usable(widths)[:, None] * np.eye(cost.k)
    bends = near.both_ways(_SHORT * axes, clipped=False).mean(axis=0) / _SHORT**2
    misfits = np.where(bends < math.inf, np.abs(bends - 1), 0.0).max(axis=1)
    # Correlations magnify an error in the Hessian, which differences have and tapes have not.
    magnified = np.nan_to_num((verdicts.errors[rows] / widths) ** 2, nan=1, posinf=1).max(axis=1)
    is_misled = misfits * (magnified if cost.evaluator.cause else 1) > 0.02
    is_misled |= (verdicts.doubts[rows] & UNDETERMINED) != 0
    is_misled &= not _has_information(cost)

    both = near.both_ways(axes)
    is_rough = np.any((both.max(axis=0) < 0.3) | (both.min(axis=0) > 5), axis=1)
    is_rough[is_misled] = [not _measure_again(cost, verdicts, sets, r) for r in rows[is_misled]]
    verdicts.doubts[rows] |= ROUGH * (is_rough & ((verdicts.doubts[rows] & UNDETERMINED) == 0))


def check_valleys(cost: Cost, verdicts: Verdicts, sets: Ints) -> None:
    """Test a robust loss along a very narrow valley, where its bends mislead differences and
    excuse a verdict that short probes cannot check."""
    ratios = np.nan_to_num(verdicts.errors / verdicts.widths, posinf=0).max(axis=1, initial=0)
    if len(rows := np.flatnonzero((ratios > _NARROW) & (verdicts.doubts == 0))):
        near, units = _Surroundings(cost, verdicts, sets, rows), verdicts.units[rows]
        along = _principal_axes(verdicts.roots[rows], verdicts.widths[rows, None])[:, -1:]
        down, up = near.both_ways(0.05 * along)[:, :, 0] / (0.05**2 * units)
        verdicts.doubts[rows] |= FAR * (np.minimum(down, up) < -0.1) | ROUGH * (down + up > 1e3)


def check_runaways(cost: Cost, verdicts: Verdicts, sets: Ints) -> None:
    """Find parameters that a likelihood lets go to infinity. On that way its slope and curvature
    die together, so it looks like a minimum, but one whose error dwarfs the value. Or it closes
    in on one event without end, until an error is finer than the value's last digit."""
    variances = np.square(verdicts.roots).sum(axis=1)
    is_suspect = variances > (_DWARFING * verdicts.points) ** 2
    is_spike = variances < (EPSILON * verdicts.points) ** 2
    if not (is_suspect | is_spike).any():
        return
    verdicts.doubts[is_spike.any(axis=1) & (verdicts.doubts == 0)] = FAR
    rows, places = np.nonzero(is_suspect & (verdicts.doubts == 0)[:, None])
    if not len(rows):
        return
    shares = np.array([0.1, 1.0])
    axes = verdicts.covariances[rows, places] / np.sqrt(variances[rows, places])[:, None]
    near = _Surroundings(cost, verdicts, sets, rows)
    ratios = near.both_ways(shares[:, None] * axes[:, None], clipped=False) / shares**2
    is_seen, is_parabola = ratios < math.inf, (ratios > 0.2) & (ratios < 5)
    holds = np.all(is_parabola == is_seen, axis=0) & is_seen.any(axis=0)
    is_lost = ~holds.any(axis=1)
    verdicts.table[rows[is_lost], -3, places[is_lost]] += TANGLED
    verdicts.doubts[rows[is_lost]] |= TANGLED


def _measure_again(cost: Cost, verdicts: Verdicts, sets: Ints, row: int) -> bool:
    """Replace a covariance by one from longer steps, and leave convergence to `appeal`."""
    near = _Surroundings(cost, verdicts, sets, np.array([row]))
    widths = near.usable(verdicts.widths[[row]])[0]
    axes = secant.error_axes(lambda moves: near.rises(moves[None], clipped=False)[0], widths)
    verdicts.doubts[row] |= FAR
    if axes is None:
        return False
    down, up = near.both_ways(0.3 * axes[None])[:, 0]
    shift = (up - down) / (4 * 0.3)
    verdicts.roots[row], verdicts.ranks[row] = axes, cost.k
    verdicts.directions[row], verdicts.distances[row] = shift @ axes, np.linalg.norm(shift)
    sizes = np.linalg.norm(axes, axis=0)
    verdicts.widths[row] = sizes / np.linalg.norm(np.linalg.pinv(axes / sizes), axis=1)
    verdicts.table[row, -3] = 0
    verdicts.doubts[row] &= ~UNDETERMINED
    return True


@functools.lru_cache(maxsize=64)
def _scattered(k: int) -> Floats:
    return np.random.default_rng(0).standard_normal((2 * k + 4, k))


def _noise(near: _Surroundings, widths: Floats) -> Floats:
    """How much the cost varies over moves that are too short to matter."""

    def largest(changes: Floats) -> Floats:
        return np.where(np.isfinite(changes), np.abs(changes), 0.0).max(axis=1)

    signs, least = _scattered(near.cost.k)[:4], 2 * np.spacing(np.abs(near.points))[:, None]
    short = 1e-9 if near.cost.evaluator.squared else 1e-12  # or a kink would count as noise
    noise = largest(near.rises(np.maximum(short * widths, least) * signs))
    if near.cost.evaluator.cause:
        # Single precision and adaptive solvers are jagged only on a larger scale. Unlike a kink,
        # that does not grow with the move.
        jags, longer = (
            largest(near.both_ways(length * widths * signs[:2], clipped=False).mean(axis=0))
            for length in (1e-6, 1e-4)
        )
        noise = np.maximum(noise, np.where(longer < 10 * jags, jags, 0.0))
    return noise + 4 * EPSILON * np.abs(near.base)


def _without_jumps(near: _Surroundings, widths: Floats, noise: Floats) -> Floats:
    """A jump next to the point looks like noise, but leaves one side of it calm."""
    steps = (1e-4 if near.cost.evaluator.cause else 1e-6) * widths
    rises = near.both_ways(steps * _scattered(near.cost.k)[:4])
    calm = np.abs(rises).min(axis=0).max(axis=1) + 4 * EPSILON * np.abs(near.base)
    is_resolved = np.all(steps[:, 0] > 2 * np.spacing(np.abs(near.points)), axis=1)
    return np.where(is_resolved & (calm < 0.01 * noise), calm, noise)


def appeal(cost: Cost, verdicts: Verdicts, sets: Ints, rows: Ints | None = None) -> None:
    """Call a point converged after all if the derivatives mislead and no probe is lower.

    Where one is, and the cost is not smooth, the way to it becomes the verdict's direction.
    """
    is_bare, k, squared = cost.kind == "cost", cost.k, cost.evaluator.squared
    is_smooth = cost.evaluator.smooth and not is_bare
    rows = np.flatnonzero(verdicts.doubts & (FAR | SADDLE)) if rows is None else rows
    if is_smooth:  # then only rounding can excuse it, and a fall that the cost can show is none
        limit = np.maximum(verdicts.units[rows], 1e-6 * np.abs(verdicts.costs[rows]))
        rows = rows[verdicts.distances[rows] ** 2 <= np.where(cost.scaled, np.inf, limit)]
    if not len(rows) or not k:
        return
    near, doubts = _Surroundings(cost, verdicts, sets, rows), verdicts.doubts[rows]
    unit, fall, widths = verdicts.units[rows], verdicts.distances[rows] ** 2, verdicts.widths[rows]
    if not is_bare:
        errors = verdicts.errors[rows]
        widths = np.where(np.isfinite(errors) & ~np.isfinite(widths), errors, widths)
    widths = near.usable(widths)[:, None]
    noise = _noise(near, widths)
    if squared and not is_bare and np.any(4 * noise > NEAR**2 * unit):
        with_jumps, noise = noise, _without_jumps(near, widths, noise)
        verdicts.doubts[rows] |= ROUGH * (with_jumps - noise > 0.05 * unit)
    allowed = np.maximum(NEAR**2 * unit, 4 * noise)

    rises = near.both_ways(verdicts.directions[rows, None] * _LADDER[:, None])
    lower = rises.min(axis=(0, 2)) < -allowed
    lower |= np.maximum(np.abs(near.base), np.abs(near.points).max(axis=1)) > _OVERFLOWING
    if is_smooth:
        lower |= ((doubts & FAR) != 0) & (fall > 100 * noise)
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
        if squared and not is_bare and not has_sandwich(cost):
            if len(left := np.flatnonzero(~lower & ((doubts & UNDETERMINED) == 0))):
                some = _Surroundings(cost, verdicts, sets, rows[left])
                is_rough = _slopes_mislead(some, verdicts, rows[left], noise[left])
                verdicts.doubts[rows[left]] |= ROUGH * is_rough
        elif squared and not is_bare:  # a robust loss bends, so look only for a jump
            short, longer = probed[lengths[-1]], probed[lengths[-2]]
            is_jump = (short > np.maximum(unit, 30 * noise)[:, None]) & (longer < 2 * short)
            verdicts.doubts[rows] |= ROUGH * (~lower & is_jump.any(axis=1))
        elif not squared:
            if not is_bare:
                is_at_edge = (probed[lengths[-1]] == math.inf).any(axis=1)
                verdicts.doubts[rows] |= ROUGH * (~lower & ((noise > 0.05) | is_at_edge))
            for place in np.flatnonzero(~lower) if k > 1 else ():
                one = _Surroundings(cost, verdicts, sets, rows[[place]])
                if (way := _along_kinks(one, widths[place, 0], allowed[place])) is not None:
                    verdicts.directions[rows[place]], lower[place] = way, True
    verdicts.doubts[rows[~lower]] &= ~(FAR | SADDLE)


def _slopes_mislead(near: _Surroundings, verdicts: Verdicts, rows: Ints, noise: Floats) -> Any:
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
    axes = _principal_axes(roots, widths[:, None])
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


def _along_kinks(near: _Surroundings, widths: Floats, allowed: float) -> Floats | None:
    evaluator, (x,) = near.cost.evaluator, near.points
    room = np.array([x - near.lower, near.upper - x]) / widths

    def rises(moves: Floats) -> Floats:
        return near.rises(widths * moves[None])[0]

    def gradient(move: Floats) -> Floats:
        if evaluator.cause is None:
            point = np.clip(x + widths * move, near.lower, near.upper)
            return widths * evaluator.gradients(point[None], near.sets)[0, :-1]
        steps = np.maximum(1e-9, 4 * np.spacing(np.abs(x)) / widths)
        steps = np.where(move + steps <= room[1], steps, -steps)
        found = rises(np.vstack([move, move + np.diag(steps)]))
        taken = (x + widths * (move + steps)) - (x + widths * move)
        return (found[1:] - found[0]) * widths / taken

    way = ridge.way_down(rises, gradient, room, allowed)
    return None if way is None else widths * way
