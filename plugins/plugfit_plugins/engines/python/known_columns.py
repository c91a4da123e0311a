"""Columns of the Jacobian that need no call, as two measured Jacobians show.

The column of a baseline or a slope is constant. And where the model is proportional to its
amplitudes, Σ x·∂r/∂x over those is the model itself (Euler's theorem), so that one of their columns
follows from the terms. In general that is Σ p·x·∂r/∂x = r − rest, for whole powers p and a constant
rest. Both are only seen at two points, so whoever uses them must watch that they hold.
"""

import math

import numpy as np

from plugfit.cost import Terms
from plugfit.inputs import data_of
from plugfit.kernels import Floats, In1, In2, Out1, Out2, kernel, summing_kernel

from ..qr import triangular_factor
from .jacobian import Jacobian, column_norm

_SAME = 5e-8  # between two measurements of a column that is kept: its error stays to the end
_HOLDS = 1e-6  # the share by which forward differences may miss a relation that is exact
_LEAST_MOVE = 1e-5  # of the largest x·∂r/∂x: a parameter that moves less shows nothing
_LEAST_SHARE = 0.01  # of that too: a smaller column would be the difference of large ones
_WHOLE = 0.01  # how near a power must be to a whole number
_TRIES = 2  # pairs of Jacobians in which to look
_NONE = -1


def supposed_origin(terms: Terms, first: Jacobian) -> Jacobian | None:
    """A guess to compare the first Jacobian with: where all parameters are 0, the terms are y/σ and
    every column is a baseline's. What agrees with it to six digits does not do so by chance."""
    data = data_of(terms.objective)
    if data is None or data.y is None or data.y.shape != first.rows[-1].shape:
        return None
    rows = np.empty(first.rows.shape)
    rows[:], rows[-1] = -1.0, data.y.real
    if data.sigma is not None:
        rows /= data.sigma
    return Jacobian(np.zeros(len(first.point)), rows, first.factor, False)


class KnownColumns:
    """Attributes:
    constant: 1 for each column that does not change.
    derived: the column that follows from the others, or -1.
    wanted: the columns that are left to be measured.
    """

    def __init__(self, k: int) -> None:
        self.constant, self.powers = np.zeros(k), np.zeros(k)
        self.rest, self.least_size = self.powers, 0.0
        self.derived, self.wanted, self._tries = _NONE, list(range(k)), _TRIES

    def learn(self, new: Jacobian, old: Jacobian | None) -> None:
        """Look for such columns, unless that has been done."""
        if not self._tries or old is None:
            return
        (x, rows, factor, _), changes = new, np.empty(new.rows.shape)
        size = _compare(x, rows, factor, old.point, old.rows, self.derived, self.constant, changes)
        if not size:
            return
        self._tries -= 1
        if self.derived == _NONE:
            self.rest, self.least_size = np.empty_like(rows[-1]), _LEAST_SHARE * size
            regression = triangular_factor(changes)
            self.derived = _find_powers(
                regression, changes, x, rows, factor, self.constant, self.powers, self.rest
            )
        self._list_wanted()

    def drop_derived(self) -> None:
        """Measure that column again, until the relation is seen at its present size."""
        self.derived = _NONE
        self._tries += 1
        self._list_wanted()

    def give_up(self) -> bool:
        """Measure every column from now on. False if that was done already."""
        had_any = len(self.wanted) < len(self.constant)
        if had_any:
            self.constant[:], self.derived, self._tries = 0.0, _NONE, 0
            self._list_wanted()
        return had_any

    def _list_wanted(self) -> None:
        constant = self.constant.tolist()
        self.wanted = [j for j, known in enumerate(constant) if not known and j != self.derived]

    def complete(self, rows: Floats, x: Floats, points: Floats, latest: Floats) -> bool:
        """Make [J r]ᵀ of rows that hold the terms: at `points` for those wanted, and last at x.

        False if the derived column has become too small to be had in that way.
        """
        size = _complete(
            rows, x, points, latest, self.constant, self.derived, self.powers, self.rest
        )
        return self.derived == _NONE or size > self.least_size


@summing_kernel
def _complete(
    rows: Out2,
    x: In1,
    points: In2,
    latest: In2,
    constant: In1,
    derived: int,
    powers: In1,
    rest: In1,
) -> float:
    """Returns the length of the derived column's p·x·∂r/∂x."""
    k, count = len(x), rows.shape[1]
    for j in range(k):
        if constant[j]:
            for i in range(count):
                rows[j, i] = latest[j, i]
        elif j != derived:
            inverse = 1 / (points[j, j] - x[j])
            for i in range(count):
                rows[j, i] = (rows[j, i] - rows[k, i]) * inverse
    if derived == _NONE:
        return 0.0
    column, square = rows[derived], 0.0
    for i in range(count):
        column[i] = rows[k, i] - rest[i]
    for j in range(k):
        if powers[j] and j != derived:
            for i in range(count):
                column[i] -= powers[j] * x[j] * rows[j, i]
    inverse = 1 / (powers[derived] * x[derived])
    for i in range(count):
        square += column[i] ** 2
        column[i] *= inverse
    return math.sqrt(square) if x[derived] else 0.0


@summing_kernel
def _compare(
    x: In1,
    rows: In2,
    factor: In2,
    old_x: In1,
    old: In2,
    derived: int,
    constant: Out1,
    changes: Out2,
) -> float:
    """Mark the constant columns, and write the changes in each x·∂r/∂x and last in r.

    Returns the length of the largest x·∂r/∂x, or 0 if some parameter has hardly moved.
    """
    k, count, size = len(x), rows.shape[1], 0.0
    for j in range(k):
        size = max(size, abs(x[j]) * column_norm(factor, j))
    for j in range(k):
        if not abs(x[j] - old_x[j]) * column_norm(factor, j) > _LEAST_MOVE * size:
            return 0.0
    for j in range(k):
        square = 0.0
        for i in range(count):
            square += (rows[j, i] - old[j, i]) ** 2
            changes[j, i] = x[j] * rows[j, i] - old_x[j] * old[j, i]
        constant[j] = j != derived and math.sqrt(square) < _SAME * column_norm(factor, j)
    for i in range(count):
        changes[k, i] = rows[k, i] - old[k, i]
    return size


@kernel
def _find_powers(
    regression: In2,
    changes: In2,
    x: In1,
    rows: In2,
    factor: In2,
    constant: In1,
    powers: Out1,
    rest: Out1,
) -> int:
    """From the changes and their factor, write the powers and the rest. Returns `derived`."""
    k, derived, size = len(x), _NONE, 0.0
    for j in range(k - 1, -1, -1):
        power = regression[j, k]
        for m in range(j + 1, k):
            power -= regression[j, m] * powers[m]
        power /= regression[j, j]
        powers[j] = np.rint(power)
        if not abs(power - powers[j]) < _WHOLE:
            return _NONE
        own = abs(powers[j] * x[j]) * column_norm(factor, j)
        if own > size and not constant[j]:
            derived, size = j, own
    square = 0.0
    for i in range(len(rest)):
        miss, rest[i] = changes[k, i], rows[k, i]
        for j in range(k):
            miss -= powers[j] * changes[j, i]
            rest[i] -= powers[j] * x[j] * rows[j, i]
        square += miss * miss
    return derived if math.sqrt(square) < _HOLDS * size else _NONE
