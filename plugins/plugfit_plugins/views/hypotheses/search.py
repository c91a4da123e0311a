"""The look-elsewhere effect: how often noise gives so high a peak anywhere in the range.

Each simulated data set is searched as a whole. The slope of its cost by the signal is taken for
many trial shapes, which is far quicker than a fit of each. Full fits start from the best few.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import qmc

from plugfit.kernels import Floats

from ..profiling.profiler import Profiler
from .asymptotic import local_z
from .experiments import Experiments
from .signal import Signal
from .simulation import Tail, counted_tail
from .undefined import Sought

_FIRST_SHAPES, _MOST_SHAPES = 16, 4096  # their number doubles until they are dense enough
_ALIKE, _COVERED = 0.8, 0.9  # the correlation that this share of new shapes has with an earlier one
_FITS = 3  # for each data set, from shapes whose correlation is below:
_DISTINCT = 0.5
_SHAPES_IN_DATA, _CLEARLY_BETTER = 128, 1.0  # tried on the real data; and a fall of -2 ln L


def global_tail(
    signal: Signal,
    sought: Mapping[str, Sought],
    directions: Sequence[int],
    draws: int,
    rng: np.random.Generator,
) -> tuple[Tail, bool]:
    """The chance of so good a fit anywhere in the ranges, with a signal of one of these signs; and
    whether the whole of the ranges was covered."""
    ranges = {name: own[:2] for name, own in sought.items() if not own.is_angle}
    places = [signal.fit.place(name) for name in sought]
    if len(directions) == 1:
        ranges |= signal.one_side(directions[0])
    signal = signal.resolving([*_with_shapes(signal, places, _shapes(sought, 0, _FIRST_SHAPES))])
    repeats = Experiments.drawn(signal, signal.null_point[None], [draws], rng, ranges)
    null_points, null_costs = repeats.minima(signal.null_point, signal.zero)
    scan = _Scan(repeats, null_points, places)
    is_covered = scan.cover(sought)
    least = null_costs
    for starts in scan.best_starts(directions):
        least = np.fmin(least, repeats.minima(starts)[1])
    observed = float(local_z(signal, signal.null_rise))
    return counted_tail(local_z(signal, null_costs - least), observed, 1 + len(sought)), is_covered


def better_shape(signal: Signal, sought: Mapping[str, Sought]) -> dict[str, float] | None:
    """Values in the ranges at which the real data have a clearly better fit, if there are any."""
    places = [signal.fit.place(name) for name in sought]
    starts = _with_shapes(signal, places, _shapes(sought, 0, _SHAPES_IN_DATA))
    starts[:, signal.place] = signal.zero + signal.forward * signal.step
    held = np.zeros(starts.shape, bool)
    held[:, places] = True
    points, costs = Profiler(signal.fit, [signal.place]).minima(starts, held)
    costs[signal.forward * points[:, signal.place] <= 0] = math.inf
    if not costs.min() < signal.fit.cost - _CLEARLY_BETTER * signal.unit:
        return None
    return dict(zip(sought, points[costs.argmin(), places].tolist(), strict=True))


def _shapes(sought: Mapping[str, Sought], first: int, last: int) -> Floats:
    """These members of an evenly spread sequence. A width or a rate is spread in its logarithm."""
    shares = qmc.Halton(len(sought), scramble=False).random(last + 1)[first + 1 :]
    columns = []
    for share, own in zip(shares.T, sought.values(), strict=True):
        if own.low > 0 and not (own.is_position or own.is_angle):
            columns.append(own.low * (own.high / own.low) ** share)
        else:
            columns.append(own.low + (own.high - own.low) * share)
    return np.column_stack(columns)


def _with_shapes(signal: Signal, places: list[int], shapes: Floats) -> Floats:
    points = np.tile(signal.present, (len(shapes), 1))
    points[:, places] = shapes
    return points


class _Scan:
    """For each trial shape (a row) and data set (a column), the signal's score in errors."""

    def __init__(self, repeats: Experiments, null_points: Floats, places: list[int]) -> None:
        self._repeats, self._null_points, self._places = repeats, null_points, places
        self._shapes, self._spreads = np.empty((0, len(places))), np.empty(0)
        self._scores = self._costs = np.empty((0, repeats.count))

    def cover(self, sought: Mapping[str, Sought]) -> bool:
        """Add shapes until any other is like one of them. False if that takes too many."""
        self._add(_shapes(sought, 0, _FIRST_SHAPES))
        while (count := len(self._shapes)) < _MOST_SHAPES:
            self._add(_shapes(sought, count, 2 * count))
            likeness = (self._scores[count:] @ self._scores[:count].T).max(axis=1)
            is_covered = likeness > _ALIKE * self._repeats.count
            if np.mean(is_covered | (self._spreads[count:] == 0)) >= _COVERED:
                return True
        return False

    def _add(self, shapes: Floats) -> None:
        points, found = self._null_points.copy(), []
        for shape in shapes:
            points[:, self._places] = shape
            found.append(self._repeats.slopes(points))
        costs, slopes = np.swapaxes(found, 0, 1)
        slopes = np.where(np.isfinite(slopes), slopes, 0.0)
        spreads = np.sqrt(np.mean(slopes**2, axis=1))
        self._scores = np.vstack([self._scores, np.nan_to_num(-slopes / spreads[:, None])])
        self._shapes = np.vstack([self._shapes, shapes])
        self._costs = np.vstack([self._costs, costs])
        self._spreads = np.append(self._spreads, spreads)

    def best_starts(self, directions: Sequence[int]) -> list[Floats]:
        """For each data set, the few distinct shapes that promise the lowest cost."""
        signal, scores, sets = self._repeats.signal, self._scores, np.arange(self._repeats.count)
        promised = self._costs - np.max([side * scores for side in directions], 0) * np.abs(scores)
        promised = np.where(np.isfinite(promised), promised, math.inf)
        is_alike = scores @ scores.T > _DISTINCT * len(sets)
        found = []
        for _ in range(_FITS):
            best = promised.argmin(axis=0)
            starts = self._null_points.copy()
            starts[:, self._places] = self._shapes[best]
            # The slope of -2 ln L scatters by 2/σ.
            sizes = np.nan_to_num(2 * scores[best, sets] / self._spreads[best], posinf=0, neginf=0)
            starts[:, signal.place] = signal.zero + sizes
            found.append(starts)
            promised[is_alike[:, best]] = math.inf
        return found
