"""Forward differences of a vector of terms, for as long as they are seen to be accurate.

One extra call checks them at the start, and again wherever there is reason to. Where they fail, or
the columns are too nearly dependent for them, central differences take over.
"""

import math

import numpy as np

from plugfit.cost import Terms
from plugfit.kernels import Floats, In1, In2, Out1, Out2, borrow, give_back, kernel, summing_kernel

from ..offsets import forward_offset
from ..qr import triangular_factor
from .central import CENTRAL_STEP, CentralDifferences
from .jacobian import Jacobian, column_norm, least_pivot, squared_distance
from .known_columns import KnownColumns, supposed_origin
from .secant import carried_on

_FORWARD_STEP = 1e-7 * math.pi / 3  # as CENTRAL_STEP
_FORWARD_ERROR = 1e-4  # of the least change: by how much the checking call may miss
_LEAST_MOVE = 1e-13  # of a value, in that call: some hundreds of its last digit
_FAINT = 1e3  # times a solver's tolerance: the share of the largest effect that may be its error
_CHANGED = 4.0  # the factor on a value or a column after which they are checked again
_MOST_FAILURES = 2  # checks in a row, after which they are no longer tried
WEAKEST_PIVOT = 1e-3  # below it, small errors in J and S are magnified too much at the minimum
_CLEAR_PIVOT = 3.0  # times their error: a weak pivot that they still show
_CLEAR_WAY = 1e3  # times what their error misplaces the minimum by: a distance that is still far

# For the verdict.
_MANY_ROWS = 1000  # errors are then short enough for a Jacobian to hold over a part of one
_NEAR_WITH_MANY, _NEAR = 0.1, 0.01  # that part; and the part that counts as at the minimum
_TRUE_PIVOT = 1e3  # times their error: a pivot, and so an error, with three digits


class ForwardDifferences(CentralDifferences):
    """Measures the Jacobians of a search, and keeps the last two."""

    _latest: Jacobian | None = None
    _earlier: Jacobian  # the latest, if there is no other
    _checked: Jacobian | None = None  # the last that a call bore out
    _error = _FORWARD_STEP  # theirs, relative to the least column, as that call showed it
    _failures = 0

    def __init__(self, terms: Terms, at_start: Floats) -> None:
        super().__init__(terms, at_start)
        self._known = KnownColumns(len(self._lower))

    def _forget_noise(self, x: Floats) -> None:
        super()._forget_noise(x)
        self._failures = min(self._failures, _MOST_FAILURES - 1)

    def _jacobian(self, x: Floats, terms: Floats) -> Jacobian:
        """By forward differences if they will do, and otherwise by central ones."""
        latest, found = self._latest, None
        if not self._is_sharpened and self._failures < _MOST_FAILURES:
            if latest is None or latest.is_forward or self._will_do(latest):
                found = self._forward(x, terms)
        if found is None or not self._will_do(found):
            rows = self._central_rows(x, terms)[0]
            found = Jacobian(x.copy(), rows, triangular_factor(rows), False)
        if found.is_forward or np.isfinite(found.factor).all():
            if found.is_forward:
                self._known.learn(found, latest or supposed_origin(self._function, found))
            self._latest, self._earlier = found, latest or found
        return found

    def _will_do(self, jacobian: Jacobian) -> bool:
        return _will_do(jacobian.factor, self._error, self.count)

    def _forward(self, x: Floats, terms: Floats) -> Jacobian | None:
        """None if they prove inaccurate here."""
        k, known, latest, checked = len(x), self._known, self._latest, self._checked
        points, rows = np.empty((k, k)), np.empty((k + 1, len(terms)))
        _write_points(x, self._lengths_at(x), self._limits, points)
        for j in known.wanted:
            rows[j] = self._call(points[j])
        rows[k] = terms
        if not known.complete(rows, x, points, latest.rows if latest else rows):
            known.drop_derived()
            return self._forward(x, terms)
        found = Jacobian(x.copy(), rows, factor := triangular_factor(rows), True)
        if checked and latest:
            if _seems_right(x, rows, factor, *latest[:2], checked.point, checked.factor):
                return found
        other = np.empty(k)
        least_change = _write_check(x, factor, points, other)
        error = _miss(x, rows, other, self._call(other), least_change)
        if error < _FORWARD_ERROR and not self._has_faint_column(x, factor):
            self._checked, self._error, self._failures = found, max(error, _FORWARD_STEP), 0
            return found
        if known.give_up():
            return self._forward(x, terms)
        self._checked, self._failures = None, self._failures + 1
        return None

    def _has_faint_column(self, x: Floats, factor: Floats) -> bool:
        """Whether a slope may be only that of a solver's error, which is smooth up close."""
        if not self.tolerance:
            return False
        effects = np.linalg.norm(factor[:-1, :-1], axis=0) * self._lengths_at(x)
        return bool(effects.min() < _FAINT * self.tolerance * effects.max())

    def _from_search(self, x: Floats, terms: Floats) -> Jacobian | None:
        """For a verdict: the Jacobian at x, if a search by forward differences has ended there."""
        latest = self._latest
        if latest is None or not latest.is_forward or self._is_sharpened:
            return None
        rows = carried_on(x, terms, latest, self._earlier)
        factor = triangular_factor(rows)
        serves, has_moved = _serves_verdict(
            x, factor, latest.point, self._lengths_at(x), self._error, self.count
        )
        if not serves:
            return None
        return self._forward(x, terms) if has_moved else Jacobian(x.copy(), rows, factor, True)


@kernel
def _write_points(x: In1, lengths: In1, limits: In2, points: Out2) -> None:
    """One for each parameter."""
    for j in range(len(x)):
        for row in range(len(x)):
            points[row, j] = x[j]
        points[j, j] += forward_offset(x[j], _FORWARD_STEP * lengths[j], limits[0, j], limits[1, j])


@kernel
def _write_check(x: In1, factor: In2, points: In2, other: Out1) -> float:
    """A point at which each parameter changes the terms by about as much, so that all count alike.

    Returns the least change that one of their differences made.
    """
    least = math.inf
    for j in range(len(x)):
        least = min(least, abs(points[j, j] - x[j]) * column_norm(factor, j))
    for j in range(len(x)):
        offset = points[j, j] - x[j]
        share = max(least / column_norm(factor, j), _LEAST_MOVE * abs(x[j])) / abs(offset)
        # Never by about the same offset, over which any difference is right.
        other[j] = x[j] + offset * (2.0 if share > 0.25 else share if share > 0.0 else 0.0)
    return least


@kernel
def _miss(x: In1, rows: In2, other: In1, there: In1, least_change: float) -> float:
    """By how much they miss the terms at that point, as a share of the least change."""
    k, square = len(x), 0.0
    for i in range(len(there)):
        miss = there[i] - rows[k, i]
        for j in range(k):
            miss -= (other[j] - x[j]) * rows[j, i]
        square += miss * miss
    return math.sqrt(square) / least_change


@summing_kernel
def _seems_right(
    x: In1, rows: In2, factor: In2, old_x: In1, old: In2, checked_x: In1, checked_factor: In2
) -> bool:
    """Whether little has changed since the check, and the slopes fit the step that led here.

    By the trapezoidal rule they miss it by less than they changed, unless some column is wrong.
    """
    k, count = len(x), rows.shape[1]
    for j in range(k):
        growth = column_norm(factor, j) / column_norm(checked_factor, j)
        if not 1 / _CHANGED < growth < _CHANGED:
            return False
        if x[j] != checked_x[j] and not 1 / _CHANGED < x[j] / checked_x[j] < _CHANGED:
            return False
    work = borrow((2, count))
    after, before = work[0], work[1]  # the change in the terms, by the slopes at each end
    for i in range(count):
        after[i] = before[i] = 0.0
    for j in range(k):
        step = x[j] - old_x[j]
        for i in range(count):
            after[i] += step * rows[j, i]
            before[i] += step * old[j, i]
    missed = bent = changed = 0.0
    for i in range(count):
        missed += (rows[k, i] - old[k, i] - 0.5 * (after[i] + before[i])) ** 2
        bent += (0.5 * (after[i] - before[i])) ** 2
        changed += after[i] ** 2
    give_back(work)
    return missed <= bent + _FORWARD_ERROR**2 * changed


@kernel
def _will_do(factor: In2, error: float, count: int) -> bool:
    """Whether differences with this error show the way. A weak pivot magnifies it, which matters
    only near the minimum."""
    k, pivot, fall = len(factor) - 1, least_pivot(factor), squared_distance(factor)
    blur = error / pivot
    is_far = _CLEAR_PIVOT * blur < 1.0 and fall > (_CLEAR_WAY * blur) ** 2 * factor[k, k] / count
    return math.isfinite(fall) and (pivot > WEAKEST_PIVOT or is_far)


@kernel
def _serves_verdict(
    x: In1, factor: In2, origin: In1, lengths: In1, error: float, count: int
) -> tuple[bool, bool]:
    """Whether x is a well-determined minimum near the origin of the differences; and whether it
    is still too far from there for the errors to keep their digits."""
    k, square, has_moved = len(x), 0.0, False
    for i in range(k):
        move = 0.0
        for j in range(i, k):
            move += factor[i, j] * (x[j] - origin[j])
        square += move * move
        has_moved |= abs(x[i] - origin[i]) > CENTRAL_STEP * lengths[i]
    unit, has_many = factor[k, k] / count, count >= _MANY_ROWS
    is_near = square < _NEAR_WITH_MANY**2 * unit
    is_minimum = has_many or squared_distance(factor) < _NEAR**2 * unit
    is_determined = least_pivot(factor) > max(WEAKEST_PIVOT, _TRUE_PIVOT * error)
    return is_near and is_minimum and is_determined, has_moved and not has_many
