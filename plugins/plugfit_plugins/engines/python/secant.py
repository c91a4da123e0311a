"""Estimate the Jacobian at a new point from the last two that were measured, and the terms there.

As far as the step runs along the line through those two, the Jacobian goes on changing as it did
between them. That follows a curved valley, and holds the curvature that slows the last steps of a
fit with large residuals. What the terms then still miss is put right as by Broyden (1965).
"""

import math

import numpy as np

from plugfit.kernels import EPSILON, Floats, In1, In2, Out1, Out2, summing_kernel

from .jacobian import Jacobian, column_norm


class Secant:
    """`rows` are [J r]ᵀ at the point of the latest estimate."""

    def __init__(self, like: Jacobian) -> None:
        self.rows, self._point = np.empty_like(like.rows), np.empty_like(like.point)
        self._origin: Jacobian | None = None  # that the next estimate goes on from
        self._error = 0.0

    def move(
        self, x: Floats, terms: Floats, latest: Jacobian, earlier: Jacobian, constant: Floats
    ) -> float:
        """Estimate at x, and return about the relative error. `constant` marks settled columns."""
        is_first = self._origin is not latest
        miss, is_lower = _move(
            self.rows, self._point, is_first, x, terms, constant, latest.point, latest.rows,
            latest.factor, earlier.point, earlier.rows,
        )  # fmt: skip
        self._error = miss if is_first else self._error + miss
        self._origin = latest if is_lower else None  # a descent does not go on from a higher point
        return self._error


def carried_on(x: Floats, terms: Floats, latest: Jacobian, earlier: Jacobian) -> Floats:
    """[J r]ᵀ so near the latest that the change in the terms is no guide, being mostly noise."""
    secant = Secant(latest)
    secant.move(x, terms, latest, earlier, np.ones(len(x)))
    return secant.rows


@summing_kernel
def _move(
    rows: Out2,
    point: Out1,
    is_first: bool,
    x: In1,
    terms: In1,
    constant: In1,
    latest_point: In1,
    latest: In2,
    factor: In2,
    earlier_point: In1,
    earlier: In2,
) -> tuple[float, bool]:
    """Returns the share of the change in the terms that was not foreseen, and whether they fell."""
    k, count = len(x), len(terms)
    if is_first:
        for j in range(k + 1):
            for i in range(count):
                rows[j, i] = latest[j, i]
        for j in range(k):
            point[j] = latest_point[j]
    # Each parameter is weighed by its effect, so that units do not matter.
    along = between = spread = 0.0
    for j in range(k):
        weight = column_norm(factor, j)
        step, back = weight * (x[j] - point[j]), weight * (earlier_point[j] - latest_point[j])
        along, between = along + step * back, between + back * back
        spread += 0.0 if constant[j] else step * step
    share = along / between if between > 0.0 else 0.0

    misses, fall, changed, missed = rows[k], 0.0, 0.0, 0.0
    for i in range(count):
        fall += misses[i] ** 2 - terms[i] ** 2
        misses[i] = terms[i] - misses[i]
        changed += misses[i] ** 2
    for j in range(k):
        step = x[j] - point[j]
        for i in range(count):
            change = share * (earlier[j, i] - latest[j, i])
            misses[i] -= step * (rows[j, i] + 0.5 * change)
            rows[j, i] += change
    for j in range(k):
        if spread > 0.0 and not constant[j]:
            # A secant has the slope of half way. From a true slope, the change is twice as much.
            gain = (1 + is_first) * column_norm(factor, j) ** 2 * (x[j] - point[j]) / spread
            for i in range(count):
                rows[j, i] += gain * misses[i]
        point[j] = x[j]
    for i in range(count):
        missed += misses[i] ** 2
        misses[i] = terms[i]
    miss = math.sqrt(missed / changed)
    return max(miss, EPSILON) if miss < math.inf else math.inf, fall > 0.0
