"""What the two finite-difference evaluators share: calling the function, inside its bounds."""

import math
from typing import Any

import numpy as np

from plugfit import InputError
from plugfit.cost import FIRST_SET, Evaluator, Terms, finite_or_inf
from plugfit.kernels import Floats, Ints, dot


def moved(x: Floats, j: Any, offset: Any) -> Floats:
    point = x.copy()
    point[j] += offset
    return point


class Plain(Evaluator):
    """Calls the terms, which number `count`."""

    precision = 1e-8

    def __init__(self, terms: Terms, count: int) -> None:
        self._function, self.count = terms, count
        self._lower, self._upper = terms.parameters.limits
        self._latest: tuple[bytes, Floats] | None = None

    def _call(self, x: Floats) -> Floats:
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

    def remember(self, x: Floats, terms: Floats) -> None:
        self._latest = (x.tobytes(), terms)

    def _centre(self, x: Floats) -> Floats:
        """The terms at x. Asking for a cost and then its derivatives makes one call, not two."""
        latest = self._latest
        if latest is not None and latest[0] == x.tobytes():
            return latest[1]
        self.remember(x, terms := self._call(x))
        return terms

    def _total(self, terms: Floats) -> float:
        return dot(terms, terms) if self.squared else float(terms.sum())

    def _offsets(self, x: Floats, j: int, step: float) -> list[tuple[float, float]]:
        """Pairs of exactly representable offsets that stay in bounds, the centred pair first."""
        at, low, high = x[j], self._lower[j], self._upper[j]
        step = min(max(step, 4 * np.spacing(abs(at))), 0.499 * max(high - at, at - low))
        pairs = ((-step, step), (step, 2 * step), (-step, -2 * step))
        inside = (pair for pair in pairs if low <= at + min(pair) and at + max(pair) <= high)
        return [((at + a) - at, (at + b) - at) for a, b in inside]

    def _forward(self, x: Floats, steps: Floats) -> Floats:
        """Exactly representable offsets of about those sizes, each towards the side with room."""
        steps = np.maximum(steps, 4 * np.spacing(np.abs(x)))
        steps = np.minimum(steps, 0.499 * np.maximum(self._upper - x, x - self._lower))
        return (x + np.where(x + 2 * steps <= self._upper, steps, -steps)) - x

    def terms(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        return np.array([self._centre(x) for x in points])

    def costs(self, points: Floats, sets: Ints = FIRST_SET) -> Floats:
        return finite_or_inf(np.array([self._total(self._centre(x)) for x in points]))
