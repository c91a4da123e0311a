"""Rows of data in the form that searches need, and linear least squares on all of them at once."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from plugfit.kernels import Floats

Columns = dict[str, Any]  # by parameter name, one value for each row, in shape (m, 1)
Value = Floats | float  # of a parameter: a number, or such a column while a start is guessed
Summation = Callable[[Floats], Floats]  # see `Curves.matches`

_NEGLIGIBLE = 1e-26  # of a column's square, what rounding leaves after a projection
_DISTINCT = 1e-9  # the same, for a projection that is found as a difference of squares


def squares(rows: Floats) -> Floats:
    """The sum of squares along the last axis, which is kept with length 1."""
    return np.vecdot(rows, rows)[..., None]


def _along(rows: Floats, basis: Floats) -> Floats:
    """The part of `rows`, of shape (m, n), that lies in the span of an orthonormal basis."""
    if len(basis) == 1:
        return rows @ basis[0].T @ basis[0]
    return (np.vecdot(rows[:, None], basis)[:, None] @ basis)[:, 0]


def _extended(basis: Floats, columns: list[Floats]) -> Floats:
    """Gram-Schmidt. A column that adds nothing becomes a row of zeros."""
    rows, known = max(len(basis), *map(len, columns)), basis.shape[1]
    wider = np.empty((rows, known + len(columns), basis.shape[2]))
    wider[:, :known] = basis
    for place, column in enumerate(columns, known):
        least = _NEGLIGIBLE * squares(column)
        for _ in range(2 if place else 0):  # one pass is not enough when x has a large offset
            column = column - _along(column, wider[:, :place])
        size = squares(column)
        wider[:, place] = np.where(size > least, column * size**-0.5, 0.0)
    return wider


def stacked(columns: list[Floats]) -> Floats:
    """Columns of shape (1 or m, n) as one array of shape (1 or m, k, n)."""
    stack = np.empty((max(map(len, columns)), len(columns), columns[0].shape[1]))
    for place, column in enumerate(columns):
        stack[:, place] = column
    return stack


@attrs.define(eq=False)
class Curves:
    """m rows of n points, in which to find the f(x) for which `gain * f(x)` is nearest `target`.

    Attributes:
        x: in rising order, of shape (n,); or (2, n), in any order, for a surface.
        target: y times its weight, of shape (m, n), with what `basis` can explain taken out.
        gain: the weights, times any other factors of the model; of shape (1 or m, n).
        basis: orthonormal rows that span the model's other terms; of shape (1 or m, b, n).
    """

    x: Floats
    target: Floats
    gain: Floats
    basis: Floats

    def __len__(self) -> int:
        return len(self.target)

    @property
    def span(self) -> float:
        """The range of x, or NaN if it has none."""
        return float(self.x[-1] - self.x[0]) or math.nan

    def take(self, rows: NDArray[np.intp]) -> "Curves":
        """Only these rows."""
        gain, basis = (a if len(a) == 1 else a[rows] for a in (self.gain, self.basis))
        return Curves(self.x, self.target[rows], gain, basis)

    def part(self, is_kept: NDArray[np.bool]) -> "Curves":
        """Only these points."""
        x, target = self.x[is_kept], self.target[:, is_kept]
        unweighted = Curves(x, target, np.ones((1, len(x))), self.basis[:1, :0, is_kept])
        cut = unweighted.with_background([*self.basis[..., is_kept].swapaxes(0, 1)])
        return attrs.evolve(cut, gain=self.gain[:, is_kept])

    def times(self, factor: Floats | NDArray[np.bool]) -> "Curves":
        """For a search for what multiplies this known factor."""
        return Curves(self.x, self.target, self.gain * factor, self.basis)

    def with_background(self, terms: Sequence[Value]) -> "Curves":
        """For a search for what is added to any amounts of these known terms."""
        if not terms:
            return self
        basis = _extended(self.basis, [self.gain * term for term in terms])
        return Curves(self.x, self.target - _along(self.target, basis), self.gain, basis)

    def projected(self, term: Value) -> Floats:
        """A term as it counts against the target: weighted, and without its part in the basis."""
        column = self.gain * term
        return column - _along(column, self.basis) if self.basis.shape[1] else column

    def coefficients(self, terms: Sequence[Value]) -> Floats:
        """The least-squares coefficient of each term, in shape (m, k)."""
        columns = [self.projected(term) for term in terms]
        if len(columns) == 1:
            return np.vecdot(self.target, columns[0])[:, None] / squares(columns[0])
        basis = _extended(self.basis[:1, :0], columns)
        triangle = basis @ stacked(columns).mT
        coefficients = np.vecdot(self.target[:, None], basis)
        for j in reversed(range(len(columns))):
            pivot = triangle[:, j, j]
            coefficients[:, j] /= np.where(pivot == 0, math.inf, pivot)
            coefficients[:, :j] -= coefficients[:, j, None] * triangle[:, :j, j]
        return coefficients

    def matches(self, summed: Summation, squared: Summation | None = None) -> Floats:
        """For K candidates, the signed root of the fall in cost that each gives: shape (m, K).

        `summed(a)` sums `a` times each candidate along the last axis, and `squared(a)` does so for
        the candidates' squares, where those differ.
        """
        whole = sizes = (squared or summed)(self.gain * self.gain)
        if self.basis.shape[1]:
            sizes = whole - (summed(self.basis * self.gain[:, None]) ** 2).sum(axis=1)
        matches = summed(self.target * self.gain)
        matches *= np.where(sizes > _DISTINCT * whole, sizes**-0.5, 0.0)
        return matches

    def scores(self, candidates: Floats) -> Floats:
        """How well each of the (K, n) candidates fits each row, at its best amplitude: (m, K)."""
        return np.abs(self.signed_scores(candidates))

    def signed_scores(self, candidates: Floats) -> Floats:
        """The `scores`, each with the sign of that amplitude."""
        return self.matches(lambda a: a @ candidates.T, lambda a: a @ (candidates**2).T)


def interpolated_argmax(scores: Floats) -> Floats:
    """Where each row is highest, as an index refined by a parabola; of shape (m, 1)."""
    best = scores.argmax(axis=1)[:, None]
    if scores.shape[1] < 3:
        return best + 0.0
    middle = np.minimum(np.maximum(best, 1), scores.shape[1] - 2)
    before, at, after = scores[np.arange(len(scores))[:, None], middle + np.arange(-1, 2)].T
    shift = (0.5 * (after - before) / (2 * at - before - after))[:, None]
    return best + np.where((best == middle) & (np.abs(shift) <= 0.5), shift, 0.0)
