"""Where a rising curve reaches given heights, if its points are best computed several at a time."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.interpolate import PchipInterpolator

from plugfit.kernels import Floats

_CLOSE = 1e-5  # of the heights, which are in standard deviations
_NARROW = 1e-7  # of a bracket's distance from the origin: the curve jumps there
_MOST_ROUNDS = 80  # enough to cross all the decades of a double, and then to bisect
_SMOOTH_ROUNDS = 8  # after which interpolation has failed, and bisection joins in
_LEAST_GROWTH, _MOST_GROWTH = 1.2, 1e4  # of the distance from the origin, in one round


def reaching(
    curve: Callable[[Floats], Floats],
    heights: Sequence[float] | Floats,
    origin: float,
    step: float,
    top: float,
    tolerance: float = _CLOSE,
) -> Floats:
    """For each height, the first place between `origin` and `top` at which the curve reaches it.

    That is inf if there is none. The curve counts as 0 at the origin, and `step` is a guess of the
    distance over which it rises by 1.
    """
    known, found = {0.0: 0.0}, dict[float, float]()  # both as distances from the origin
    trials = {min(step * height, top - origin) for height in heights}
    for turn in range(_MOST_ROUNDS):
        distances = np.array(sorted(trials))
        values = np.nan_to_num(curve(origin + distances), nan=math.inf, posinf=math.inf)
        known |= zip(distances.tolist(), values.tolist(), strict=True)
        table, trials = _Table(known), set()
        for height in set(heights) - found.keys():
            if (answer := table.answer(height, top - origin, tolerance)) is not None:
                found[height] = answer
            else:
                trials |= table.trials(height, top - origin, turn >= _SMOOTH_ROUNDS)
        if not trials:
            break
    return origin + np.array([found.get(height, math.inf) for height in heights])


class _Table:
    """The points so far, in order, each raised to the highest before it."""

    def __init__(self, known: dict[float, float]) -> None:
        self.places = np.array(sorted(known))
        self.values = np.maximum.accumulate([known[place] for place in self.places])

    def answer(self, height: float, farthest: float, tolerance: float) -> float | None:
        places, values = self.places, self.values
        if abs(values[nearest := np.abs(values - height).argmin()] - height) < tolerance:
            return float(places[nearest])
        if values[-1] < height:
            return math.inf if places[-1] >= farthest else None
        above = np.searchsorted(values, height)
        is_jump = places[above] - places[above - 1] < _NARROW * places[above]
        return float(places[above]) if is_jump else None

    def trials(self, height: float, farthest: float, bisects: bool) -> set[float]:
        places, values = self.places, self.values
        if values[-1] < height:
            growth = _LEAST_GROWTH * height / max(values[-1], height / _MOST_GROWTH)
            return {min(places[-1] * growth, farthest)}
        above = np.searchsorted(values, height)
        low, high = places[above - 1], places[above]
        middle = math.sqrt(low * high) if low else high / 10
        if math.isinf(values[above]):
            return {middle}
        is_rising = np.append(True, np.diff(values) > 0) & np.isfinite(values)
        guess = float(PchipInterpolator(values[is_rising], places[is_rising])(height))
        return {guess, middle} if bisects or not low < guess < high else {guess}
