"""Evaluate the cost round points that are being judged, for the verdict and its checks."""

import math

import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.kernels import Floats, Ints
from plugfit.protocols import Bools

_LAST_DIGITS = 30  # spacings of a value: as far as rounding in a model or its data may move it


class Surroundings:
    """The cost round m of the judged points: those in these `rows` of the verdicts."""

    def __init__(self, cost: Cost, verdicts: pf.Verdicts, sets: Ints, rows: Ints) -> None:
        self._verdicts, self._all_sets = verdicts, sets
        self.cost, self.rows = cost, rows
        self.sets = sets[rows] if len(sets) else sets
        self.points, self.costs = verdicts.points[rows], verdicts.costs[rows]

    def only(self, places: Ints) -> "Surroundings":
        """The same for some of its points."""
        return Surroundings(self.cost, self._verdicts, self._all_sets, self.rows[places])

    @property
    def spacings(self) -> Floats:
        """The gap from each value to the next double, of shape (m, k)."""
        return np.spacing(np.abs(self.points))

    def rises(self, moves: Floats, clipped: bool = True) -> Floats:
        """The change in cost for p moves from each point, given in the shape (m, p, k).

        A move that leaves the bounds is cut short at them if `clipped`, and otherwise gives inf.
        """
        wanted = self.points[:, None] + np.where(np.isfinite(moves), moves, 0.0)
        trials = self.cost.parameters.clip(wanted)
        sets = np.repeat(self.sets, trials.shape[1])
        costs = self.cost.evaluator.costs(trials.reshape(-1, self.cost.k), sets)
        rises = costs.reshape(trials.shape[:2]) - self.costs[:, None]
        return rises if clipped else np.where((trials == wanted).all(axis=2), rises, math.inf)

    def both_ways(self, moves: Floats, clipped: bool = True) -> Floats:
        """The rises for the moves and for their opposites, of shape (2, m, p)."""
        return np.array([self.rises(moves, clipped), self.rises(-moves, clipped)])

    def changes_across(self, moves: Floats) -> Floats:
        """The residuals' change from -move to +move, of shape (m, p, n). Where a bound is in the
        way, it is twice that from the point to the other end."""
        centres = self.points[:, None]
        ends = centres + np.array([moves, -moves])
        is_inside = self.cost.parameters.are_inside(ends)[..., None]
        sets = np.repeat(self.sets, moves.shape[1])
        up, down = (
            self.cost.evaluator.terms(end.reshape(-1, self.cost.k), sets)
            for end in np.where(is_inside, ends, centres)
        )
        return 2 * (up - down).reshape(*moves.shape[:2], -1) / is_inside.sum(axis=0)

    def usable(self, widths: Floats) -> Floats:
        """The widths; where one is unknown, a tenth of the value, or 1 if that is 0."""
        is_known = np.isfinite(widths) & (widths > 0)
        return np.where(is_known, widths, 0.1 * np.abs(self.points) + (self.points == 0))


def is_down_to_rounding(verdicts: pf.Verdicts) -> Bools:
    """Whether an error lies in its value's last digits, as for exact data without sigma. Probes of
    the cost over such a distance show only rounding."""
    return np.any(verdicts.widths < _LAST_DIGITS * np.spacing(np.abs(verdicts.points)), axis=1)


def principal_axes(roots: Floats, widths: Floats) -> Floats:
    """Rows B with BᵀB the covariance, the longest last. `widths`, of shape (m, 1, k), take out the
    units."""
    _, lengths, axes = np.linalg.svd(np.nan_to_num(roots / widths, posinf=0, neginf=0))
    return (lengths[:, :, None] * axes * widths)[:, ::-1]
