"""What the finite-difference evaluators share: calling the function, inside its bounds."""

import math

import numpy as np

from plugfit import InputError
from plugfit.cost import NO_BATCH, Evaluator, Terms, finite_or_inf
from plugfit.kernels import Floats, Ints, dot

from ..offsets import offset_pairs


def moved(x: Floats, j: int | list[int], offset: float | list[float]) -> Floats:
    """A copy of x with one entry, or several, moved."""
    point = x.copy()
    point[j] += offset
    return point


class FiniteDifferences(Evaluator):
    """Calls the terms, which gave `at_start` at the start.

    It takes forward differences where they will do, until it is sharpened.
    """

    precision = 1e-8

    def __init__(self, terms: Terms, at_start: Floats) -> None:
        self._function, self.count = terms, len(at_start)
        self._lower, self._upper = terms.parameters.limits
        self._latest = (terms.parameters.start.tobytes(), at_start)  # a point, and its terms
        self._is_sharpened = False

    def sharpen(self) -> bool:
        was_sharpened, self._is_sharpened = self._is_sharpened, True
        return not was_sharpened

    def terms(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return np.array([self._centre(x) for x in points])

    def costs(self, points: Floats, sets: Ints = NO_BATCH) -> Floats:
        return finite_or_inf(np.array([self._total(self._centre(x)) for x in points]))

    def _call(self, x: Floats) -> Floats:
        """The terms at x, or NaN where the function fails."""
        self.calls += 1
        terms = self._function(x)
        if terms is not None and len(terms) != self.count:
            if len(terms) == 1 and not math.isfinite(terms[0]):  # its way of failing
                terms = None
            elif self.squared:
                raise InputError(
                    f"The function returned {self.count} values and then {len(terms)}."
                )
        return np.full(self.count, np.nan) if terms is None else terms

    def _centre(self, x: Floats) -> Floats:
        """The terms at x. Asking for a cost and then its derivatives makes one call, not two."""
        point, terms = self._latest
        if point != x.tobytes():
            terms = self._call(x)
            self._latest = (x.tobytes(), terms)
        return terms

    def _total(self, terms: Floats) -> float:
        return dot(terms, terms) if self.squared else float(terms.sum())

    def _offsets(self, x: Floats, j: int, step: float) -> list[tuple[float, float]]:
        return offset_pairs(x[j], step, self._lower[j], self._upper[j])
