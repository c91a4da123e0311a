"""Call a point converged after all if its derivatives mislead and no probe of the cost is lower.

The probes go along the Newton step. Where the cost may not be smooth they also go along each axis
and in random directions, and then along any kink. A fall counts if it is beyond both the tolerance
and the cost's noise. The way to a lower probe becomes the verdict's direction, to go on from.
"""

import math

import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.kernels import Floats, Ints
from plugfit.protocols import Bools
from plugfit.verdict import NEAR, NOT_AT_MINIMUM, NOT_PARABOLIC, SADDLE, UNDETERMINED

from ..kit.surroundings import Surroundings, is_down_to_rounding
from .gradient_sampling import descent_along_kinks
from .noise import HARMFUL, SIGNIFICANT, noise_level, random_directions, without_jumps
from .slopes import slopes_mislead

_ROUNDING = 1e-6  # of a smooth cost: cancellation hides no larger fall
_STEP_SHARES = 0.25 ** np.arange(8)  # of the Newton step, which may overshoot by far
_OVERFLOWING = 1e290  # a cost with no minimum leads here, and no probe can go on
_CERTAIN_FALL = 100  # times the noise: rounding makes no smooth cost's derivatives predict this
_STEEP = 1e4  # times the predicted change: the step was 100 times too long

# Lengths of probes, in widths. A bare cost's widths are natural steps, far longer than errors.
_LENGTHS, _BARE_LENGTHS = (0.1, 1e-2, 1e-3), (1e-2, 1e-4, 1e-6)
_LONG_LENGTHS = (0.2 * 4.0 ** np.arange(10)).tolist()  # noise makes widths far too short
_BARE_MARGIN = 100  # a bare cost's tolerance is so fine that noise matters only this far above it
_CLEAR = 30  # times the noise: a change that is surely the cost's own
_JUMP_GROWTH = 2  # over ten times the length a rise grows at least tenfold, unless it is a jump


def settle_by_probes(
    cost: Cost, verdicts: pf.Verdicts, sets: Ints, rows: Ints | None = None
) -> None:
    """Clear the doubts about convergence that no probe bears out, in these rows or in all."""
    if rows is None:
        rows = np.flatnonzero(verdicts.doubts & (NOT_AT_MINIMUM | SADDLE))
    is_smooth = cost.evaluator.smooth and not cost.is_bare
    if is_smooth:
        rows = _within_rounding(cost, verdicts, rows)
    if not len(rows) or not cost.k:
        return
    probes = _Probes(cost, verdicts, sets, rows)
    probes.try_newton_step()
    if is_smooth:
        probes.believe_certain_falls()
    else:
        probes.try_all_directions()
        probes.doubt_errors()
        probes.try_along_kinks()
    verdicts.doubts[rows[~probes.can_fall]] &= ~(NOT_AT_MINIMUM | SADDLE)


def _within_rounding(cost: Cost, verdicts: pf.Verdicts, rows: Ints) -> Ints:
    """Only rounding can excuse a smooth cost, so keep the rows whose predicted fall it may hide.

    Where the scatter is estimated, the whole cost may be rounding.
    """
    limits = np.maximum(verdicts.units[rows], _ROUNDING * np.abs(verdicts.costs[rows]))
    is_exact = bool(cost.noise_groups) & is_down_to_rounding(verdicts)[rows]
    return rows[verdicts.distances[rows] ** 2 <= np.where(cost.scaled | is_exact, np.inf, limits)]


class _Probes:
    """The search for a lower cost round m doubted points. Each array has an entry for each.

    Attributes:
        units: the rise that one error is worth.
        falls: the fall in cost that the derivatives predict.
        tolerances: the greatest fall that does not count.
        can_fall: whether the point has been shown to be no minimum.
        short_rises: by length, the rises of the short probes in all directions.
    """

    def __init__(self, cost: Cost, verdicts: pf.Verdicts, sets: Ints, rows: Ints) -> None:
        self.cost, self.verdicts, self.rows = cost, verdicts, rows
        self.near = Surroundings(cost, verdicts, sets, rows)
        self.units, self.falls = verdicts.units[rows], verdicts.distances[rows] ** 2
        self.is_determined = (verdicts.doubts[rows] & UNDETERMINED) == 0
        self.widths = self._usable_widths()[:, None]
        self.noise = noise_level(self.near, self.widths)
        if cost.evaluator.squared and not cost.is_bare:
            self._tell_jumps_from_noise()
        self.tolerances = np.maximum(NEAR**2 * self.units, SIGNIFICANT * self.noise)
        self.can_fall = np.zeros(len(rows), bool)
        self.short_rises: dict[float, Floats] = {}

    def _usable_widths(self) -> Floats:
        widths = self.verdicts.widths[self.rows]
        if not self.cost.is_bare:
            errors = self.verdicts.errors[self.rows]
            widths = np.where(np.isfinite(errors) & ~np.isfinite(widths), errors, widths)
        return self.near.usable(widths)

    def _tell_jumps_from_noise(self) -> None:
        """A jump excuses no fall, and spoils the errors."""
        if np.any(SIGNIFICANT * self.noise > NEAR**2 * self.units):
            with_jumps, self.noise = self.noise, without_jumps(self.near, self.widths, self.noise)
            has_jump = with_jumps - self.noise > HARMFUL * self.units
            self.verdicts.doubts[self.rows] |= NOT_PARABOLIC * has_jump

    def try_newton_step(self) -> None:
        """Probe both ways along the verdict's own step, at ever shorter lengths."""
        near, evaluator = self.near, self.cost.evaluator
        rises = near.both_ways(self.verdicts.directions[self.rows, None] * _STEP_SHARES[:, None])
        self.can_fall |= rises.min(axis=(0, 2)) < -self.tolerances
        largest = np.maximum(np.abs(near.costs), np.abs(near.points).max(axis=1))
        self.can_fall |= largest > _OVERFLOWING
        if evaluator.squared and (self.cost.is_bare or not evaluator.smooth):
            # A full step that ends far uphill shows a flat direction, with no errors.
            forwards, _ = rises
            is_steep = ~(forwards[:, 0] < _STEEP * np.maximum(self.units, self.falls))
            self.can_fall |= is_steep & self.is_determined

    def believe_certain_falls(self) -> None:
        """A smooth cost's derivatives are right about a fall that is far above its noise."""
        is_off_minimum = (self.verdicts.doubts[self.rows] & NOT_AT_MINIMUM) != 0
        self.can_fall |= is_off_minimum & (self.falls > _CERTAIN_FALL * self.noise)

    def try_all_directions(self) -> None:
        """Probe at a few short lengths and, in a noisy cost, at longer ones."""
        cost, directions = self.cost, _all_directions(self.cost.k)
        lengths = _BARE_LENGTHS if cost.is_bare else _LENGTHS
        for length in lengths:
            if self.can_fall.all():
                return
            moves = length * self.widths * directions
            self.short_rises[length] = self.near.rises(moves)
            self._note_falls(moves, self.short_rises[length])
        if cost.evaluator.squared:
            return
        is_noisy = self.noise > NEAR**2 * self.units * (_BARE_MARGIN if cost.is_bare else 1)
        if not cost.evaluator.smooth:  # one that is piecewise constant needs long probes too
            is_noisy |= self._least_change(self.short_rises[max(lengths)]) == 0
        self._try_beyond_noise(directions, is_noisy)

    def _try_beyond_noise(self, directions: Floats, is_noisy: Bools) -> None:
        """Lengthen the probes until the cost is clear of the noise along every axis."""
        for length in _LONG_LENGTHS:
            if self.can_fall.all() or not is_noisy.any():
                return
            moves = length * self.widths * directions
            rises = self.near.rises(moves)
            self._note_falls(moves, np.where(is_noisy[:, None], rises, math.inf))
            is_noisy = is_noisy & (self._least_change(rises) <= _CLEAR * self.noise)

    def _least_change(self, rises: Floats) -> Floats:
        """Among the probes along the axes that no bound stops."""
        points, (lower, upper) = self.near.points, self.cost.parameters.limits
        has_room = np.hstack([points < upper, points > lower])
        return np.abs(rises[:, : 2 * self.cost.k]).min(axis=1, where=has_room, initial=math.inf)

    def _note_falls(self, moves: Floats, rises: Floats) -> None:
        found = np.flatnonzero(~self.can_fall & (rises.min(axis=1) < -self.tolerances))
        self.verdicts.directions[self.rows[found]] = moves[found, rises[found].argmin(axis=1)]
        self.can_fall[found] = True

    def doubt_errors(self) -> None:
        """What misled the derivatives about a minimum may have misled them about its errors."""
        if self.cost.is_bare or self.can_fall.all():
            return
        if not self.cost.evaluator.squared:
            is_rough = (self.noise > HARMFUL) | self._fails_nearby()
        elif self.cost.is_robust:  # its residuals are not linear, so look only for a jump
            is_rough = self._has_jump()
        else:
            is_rough = self._slopes_mislead()
        self.verdicts.doubts[self.rows] |= NOT_PARABOLIC * (is_rough & ~self.can_fall)

    def _fails_nearby(self) -> Bools:
        return np.any(self.short_rises[min(_LENGTHS)] == math.inf, axis=1)

    def _has_jump(self) -> Bools:
        *_, longer, shortest = self.short_rises.values()
        is_high = shortest > np.maximum(self.units, _CLEAR * self.noise)[:, None]
        return np.any(is_high & (longer < _JUMP_GROWTH * shortest), axis=1)

    def _slopes_mislead(self) -> Bools:
        is_rough = np.zeros(len(self.rows), bool)
        if len(left := np.flatnonzero(~self.can_fall & self.is_determined)):
            is_rough[left] = slopes_mislead(self.near.only(left), self.verdicts, self.noise[left])
        return is_rough

    def try_along_kinks(self) -> None:
        """Look for a way down between the fixed directions. One parameter has none."""
        if self.cost.evaluator.squared or self.cost.k == 1:
            return
        for place in np.flatnonzero(~self.can_fall):
            near = self.near.only(np.array([place]))
            move = descent_along_kinks(near, self.widths[place, 0], self.tolerances[place])
            if move is not None:
                self.verdicts.directions[self.rows[place]] = move
                self.can_fall[place] = True


def _all_directions(k: int) -> Floats:
    """Up each axis, down each axis, and then both ways along random vectors of length about 1."""
    oblique = random_directions(k) / math.sqrt(k)
    return np.vstack([np.eye(k), -np.eye(k), oblique, -oblique])
