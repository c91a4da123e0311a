"""What the finite-difference evaluators share: calling the function, inside its bounds."""

import math

import numpy as np

from plugfit import InputError
from plugfit.cost import NO_BATCH, Evaluator, Terms
from plugfit.kernels import Floats, Ints, dot

from ..offsets import offset_pairs

# Terms are remembered for so many points, as far as this number of doubles (2 MB) holds them.
_MOST_POINTS, _LEAST_POINTS, _MOST_NUMBERS = 256, 3, 2**18


def moved(x: Floats, j: int | list[int], offset: float | list[float]) -> Floats:
    """A copy of x with one entry, or several, moved."""
    point = x.copy()
    point[j] += offset
    return point


class FiniteDifferences(Evaluator):
    """Calls the terms, which gave `at_start` at the start, and not again at a recent point.

    It takes forward differences where they will do, until it is sharpened.
    """

    precision = 1e-8
    expects_noise = False  # even where it looks smooth, as an adaptive solver does up close

    def __init__(self, terms: Terms, at_start: Floats) -> None:
        self._function, self.count = terms, len(at_start)
        self._limits = limits = terms.parameters.limits
        self._lower, self._upper = limits[0], limits[1]
        self._start, self._at_start = terms.parameters.start.tobytes(), at_start
        # By point. Those that were asked for are kept apart, so that no differences push them out.
        self._called: dict[bytes, Floats] = {}
        self._asked: dict[bytes, Floats] = {}
        self._room = min(max(_MOST_NUMBERS // (self.count + 1), _LEAST_POINTS), _MOST_POINTS)
        self._is_sharpened = False

    def reference(self, terms: Terms) -> Terms:
        return self._function if self.tolerance else terms

    def sharpen(self) -> bool:
        was_sharpened, self._is_sharpened = self._is_sharpened, True
        return not was_sharpened

    def terms(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return np.array([self._centre(x) for x in points])

    def costs(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        totals = [self._total(self._centre(points[item])) for item in range(len(points))]
        return np.array([total if math.isfinite(total) else math.inf for total in totals])

    def _call(self, x: Floats) -> Floats:
        """The terms at x, or NaN where the function fails."""
        point, called = x.tobytes(), self._called
        if point in called:
            return called[point]
        self.calls += 1
        terms = self._function(x)
        if terms is None or len(terms) != self.count:
            terms = self._in_place_of(terms)
        called[point] = terms
        if len(called) > self._room:
            del called[next(iter(called))]
        return terms

    def _in_place_of(self, terms: Floats | None) -> Floats:
        """For an answer that has not the usual length."""
        if terms is None or (len(terms) == 1 and not math.isfinite(terms[0])):  # a way of failing
            return np.full(self.count, np.nan)
        if self.squared:
            raise InputError(f"The function returned {self.count} values and then {len(terms)}.")
        return terms

    def _centre(self, x: Floats) -> Floats:
        """The terms at a point that was asked for."""
        point, asked = x.tobytes(), self._asked
        if point not in asked:
            asked[point] = self._at_start if point == self._start else self._call(x)
            if len(asked) > self._room:
                del asked[next(iter(asked))]
        return asked[point]

    def _total(self, terms: Floats) -> float:
        return dot(terms, terms) if self.squared else float(terms.sum())

    def _offsets(self, x: Floats, j: int, step: float) -> list[tuple[float, float]]:
        return offset_pairs(x[j], step, self._lower[j], self._upper[j])
