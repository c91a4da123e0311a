"""Rule out most ridges cheaply, by a few gradients along the straight lines that they start on."""

import math

import numpy as np

from plugfit.kernels import Floats, Ints

from ..posterior import Posterior
from .slices import refusals_ignored

_NEGLIGIBLE_FALL = 8.0  # of the log density, where there is no gain in volume to make up for it
_OPEN_REACH = 1e3  # errors, which stand for the distance to a bound that is not there
_PRIOR_REACH = 1e8  # and for the width of a prior, which may be very vague
_MOST_REACH = 1e12  # errors; a farther bound was set for safety only
_DISTANCES = (6.0, 12.0, 24.0, 48.0)  # errors along each line
_SHORT_OF_BOUND = 0.99  # of the distance to it
# The followers' gradient shows how much higher the ridge lies than the line, if they keep the
# covariance that they have at the centre. They may not, so allow for this many times as much.
_CAUTION = 3.0
_MOST_CORRECTIONS = 4  # steps towards a ridge, which are still much quicker than tracing it


def decisive_falls(posterior: Posterior) -> Floats:
    """For each parameter's lower and upper side, a fall of the log density too great for the room
    beyond it to make up. That room is its own, and that of the others as they follow.

    A plateau on which more than three parameters are loose is left to `plateaus`.
    """
    sides = np.abs(posterior.problem.limits[0] - posterior.centre) / posterior.rough_errors
    open_reaches = np.where(posterior.has_prior, _PRIOR_REACH, _OPEN_REACH)
    log_rooms = np.log(np.clip(np.where(np.isinf(sides), open_reaches, sides), 1, _MOST_REACH))
    # A follower's width can grow with the leader; or two can come loose, as a peak's position and
    # width do when its height vanishes.
    log_ranges = np.where(np.isfinite(sides).all(axis=0), log_rooms.max(axis=0), 0)
    return _NEGLIGIBLE_FALL + log_rooms + np.maximum(log_rooms, np.sort(log_ranges)[-2:].sum())


def doubts_of_lines(posterior: Posterior, point: Floats, free: Ints, axes: Floats) -> Floats:
    """For each of the `free` parameters, 0 if its ridge surely falls away to both sides, and else
    a measure of how far it may fail to. `axes` is a root of their covariance at the point."""
    lines = _Lines(posterior, point, free, axes)
    decisive = decisive_falls(posterior)[:, free].ravel()
    doubts, pending = np.zeros(len(decisive)), np.arange(len(decisive))
    for distance in _DISTANCES:
        distances = np.minimum(distance, _SHORT_OF_BOUND * lines.rooms[pending])
        # Half of a Gaussian's fall at the first distance, less a margin for a bound close by.
        least = np.minimum(distances, _DISTANCES[0]) ** 2 / 4 - 1
        falls = lines.least_falls(pending, distances, least)
        doubts[pending] = np.nan_to_num(np.maximum(least - falls, 0), nan=math.inf) / distance**2
        goes_on = (falls >= least) & (falls < decisive[pending]) & (distances == distance)
        if not len(pending := pending[goes_on]):
            break
    doubts[pending] = math.inf  # it has levelled off
    return doubts.reshape(2, -1).max(axis=0)


class _Lines:
    """Two for each free parameter: first all those that lead down, and then those that lead up.

    Moves are in units of the axes, in which the posterior is a standard normal near the point.
    """

    def __init__(self, posterior: Posterior, point: Floats, free: Ints, axes: Floats) -> None:
        self._posterior, self._point, self._free, self._axes = posterior, point, free, axes
        self._top = posterior.log_density(posterior.problem.cost(point))
        errors = np.hypot.reduce(axes, axis=1, initial=0)
        self._directions = np.vstack([-axes, axes]) / np.tile(errors, 2)[:, None]
        self.rooms = (np.abs(posterior.problem.limits[0] - point)[:, free] / errors).ravel()

    def least_falls(self, lines: Ints, distances: Floats, enough: Floats) -> Floats:
        """Cautious estimates of how far the ridges have fallen at these distances. Where one is
        not `enough`, the followers take a few steps towards their ridge to improve on it."""
        directions = self._directions[lines]
        moves = distances[:, None] * directions
        falls, pulls = self._at(moves, directions)
        lengths = np.ones(len(lines))  # of each line's next step, in units of its pull
        for corrections in range(_MOST_CORRECTIONS + 1):
            squares = np.einsum("ij,ij->i", pulls, pulls)
            cautious = falls - _CAUTION * np.maximum(lengths, 1) * squares / 2
            (unsure,) = np.nonzero((cautious < enough) & (falls > enough) & np.isfinite(cautious))
            if corrections == _MOST_CORRECTIONS or not len(unsure):
                break
            steps = lengths[unsure, None] * pulls[unsure]
            new_falls, new_pulls = self._at(moves[unsure] + steps, directions[unsure])
            # The change in the pull gives the curvature along the step (Barzilai and Borwein).
            bends = np.einsum("ij,ij->i", steps, pulls[unsure] - new_pulls)
            suited = np.einsum("ij,ij->i", steps, steps) / bends
            lengths[unsure] = np.where(suited > 0, suited, lengths[unsure] / 4)
            better = unsure[is_better := new_falls < falls[unsure]]
            moves[better] += steps[is_better]
            falls[better], pulls[better] = new_falls[is_better], new_pulls[is_better]
        return cautious

    def _at(self, moves: Floats, directions: Floats) -> tuple[Floats, Floats]:
        """The falls after these moves, and the log density's gradients across their lines."""
        posterior, points = self._posterior, np.tile(self._point, (len(moves), 1))
        points[:, self._free] += moves @ self._axes.T
        costs, gradients = np.full(len(points), math.inf), np.full(points.shape, math.nan)
        with refusals_ignored():
            costs, gradients = posterior.with_gradients(points.clip(*posterior.problem.limits[0]))
        pulls = gradients[:, self._free] @ self._axes
        pulls -= directions * np.einsum("ij,ij->i", pulls, directions)[:, None]
        return self._top - posterior.log_density(costs), pulls
