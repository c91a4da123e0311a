"""The normalisation of each event's own density, from that at a few values of its columns.

The logarithm of the integral is smooth in a column such as a resolution, so a polynomial through a
few Chebyshev points gives it for every event. A column of few distinct values needs only those.
"""

import functools
import itertools
import math
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from plugfit.kernels import Floats

Conditions = Mapping[str, Any]  # by name, an array with a value for each density

_COUNTS = (3, 5, 8, 12, 17, 24, 33, 48, 64)  # of a column's knots, tried in turn
_MOST_POINTS = 1000  # of the grid that all the columns' knots span
_LOGARITHMIC = 1.5  # a positive column that spans this factor is interpolated in its logarithm


class Knots(NamedTuple):
    """The rising values of one column at which the integral is taken.

    If they `are_all` that it has, nothing is interpolated.
    """

    values: Floats
    are_all: bool

    @classmethod
    def across(cls, column: Floats, count: int) -> "Knots":
        """So many Chebyshev points, or the column's distinct values if those are no more."""
        if len(np.unique(column[: 4 * count])) <= count:
            if len(distinct := np.unique(column)) <= count:
                return cls(distinct, are_all=True)
        ends = cls(np.array([column.min(), column.max()]), are_all=False)
        low, high = ends.values
        shares = (1 - np.cos(np.linspace(0, np.pi, count))) / 2
        values = low * (high / low) ** shares if ends._is_log else low + (high - low) * shares
        values[-1] = high
        return cls(values, are_all=False)

    @property
    def _is_log(self) -> bool:
        return bool(0 < _LOGARITHMIC * self.values[0] < self.values[-1])

    def _scaled(self, column: Any) -> Any:
        """From 0 to 4, where products of distances from the knots stay near 1."""
        low, high = self.values[0], self.values[-1]
        if self._is_log:
            return np.log(column / low) * (4 / math.log(high / low))
        return (column - low) * (4 / (high - low))

    def cover(self, column: Floats) -> bool:
        """Whether they serve for these values too."""
        if self.are_all:
            return bool(np.isin(column, self.values).all())
        return bool(np.all((self.values[0] <= column) & (column <= self.values[-1])))

    def basis(self, column: Any) -> list[Any]:
        """For each knot, its weight in each event's value: Lagrange's polynomials."""
        if self.are_all:
            return [(column == value) * 1.0 for value in self.values.tolist()]
        places, own = self._scaled(self.values), self._scaled(column)
        gaps = [own - place for place in places.tolist()]
        before = [1.0, *itertools.accumulate(gaps[:-1], operator.mul)]
        after = [1.0, *itertools.accumulate(gaps[:0:-1], operator.mul)][::-1]
        sizes = (places[:, None] - places + np.eye(len(places))).prod(axis=1)
        return [
            a * b * (1 / size) for a, b, size in zip(before, after, sizes.tolist(), strict=True)
        ]

    def interpolated(self, heights: Floats, column: Floats) -> Floats:
        """The sum of the `basis` with these heights, by Clenshaw's shorter recurrence."""
        series = _to_series(len(heights)) @ heights
        twice = self._scaled(column) - 2  # Chebyshev's variable, doubled
        last, later = np.full(len(column), series[-1]), np.zeros(len(column))
        for coefficient in series[-2:0:-1].tolist():
            later -= coefficient
            np.subtract(twice * last, later, out=later)
            last, later = later, last
        return 0.5 * twice * last - later + series[0]


@functools.cache
def _to_series(count: int) -> Floats:
    """The matrix from the heights at so many Chebyshev points to the Chebyshev series."""
    places = -np.cos(np.linspace(0, np.pi, count))
    return np.linalg.inv(np.polynomial.chebyshev.chebvander(places, count - 1)).astype(float)


class Grid(NamedTuple):
    """Every combination of the columns' knots. Without any knots, each event is integrated."""

    knots: Mapping[str, Knots]

    @classmethod
    def across(cls, columns: Conditions, like: "Grid | None" = None) -> "Grid":
        """The first grid for these columns; or one as fine as an earlier one."""
        if like is not None:
            least = _COUNTS[0]
            counts = {name: max(len(own.values), least) for name, own in like.knots.items()}
        else:
            counts = dict.fromkeys(columns, _COUNTS[1] if len(columns) == 1 else _COUNTS[0])
        return cls({name: Knots.across(columns[name], count) for name, count in counts.items()})

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of each column's knots."""
        return tuple(len(own.values) for own in self.knots.values())

    @property
    def is_exact(self) -> bool:
        """Whether every event's own values are among its points."""
        return all(own.are_all for own in self.knots.values())

    def covers(self, columns: Conditions) -> bool:
        """Whether it serves for these events too."""
        return all(own.cover(columns[name]) for name, own in self.knots.items())

    def points(self) -> dict[str, Floats]:
        """Each column's value at each point."""
        places = (
            np.unravel_index(np.arange(math.prod(self.shape)), self.shape) if self.knots else ()
        )
        pairs = zip(self.knots.items(), places, strict=True)
        return {name: own.values[rows] for (name, own), rows in pairs}

    def basis(self, columns: Conditions) -> list[Any]:
        """For each point, its weight in each event's value."""
        bases = [own.basis(columns[name]) for name, own in self.knots.items()]
        return [functools.reduce(operator.mul, factors) for factors in itertools.product(*bases)]

    def interpolated(self, logs: Floats, columns: Conditions) -> Floats:
        """Each event's value, from plain numbers at its points."""
        offsets, (name, own), *others = logs - logs[0], *self.knots.items()
        if not (others or own.are_all):
            return own.interpolated(offsets, columns[name]) + logs[0]
        return offsets @ self.basis(columns) + logs[0]

    def error(self, logs: Floats, probes: Conditions, at_probes: Floats) -> float:
        """The worst miss at some events, given the logarithms of the integrals at its points."""
        return float(np.abs(self.interpolated(logs, probes) - at_probes).max())

    def finer(self, columns: Conditions, logs: Floats) -> "Grid | None":
        """With more knots along the column whose series has died away least. None if it would have
        too many."""
        table, tails = logs.reshape(self.shape), {}
        for axis, (name, own) in enumerate(self.knots.items()):
            if not own.are_all:
                lines = np.moveaxis(table, axis, 0).reshape(count := len(own.values), -1)
                series = _to_series(count) @ lines
                tails[name] = np.abs(series[-2:]).max()
        name = max(tails, key=tails.__getitem__)
        count = len(self.knots[name].values)
        if count >= _COUNTS[-1]:
            return None
        knots = Knots.across(columns[name], next(more for more in _COUNTS if more > count))
        grid = Grid({**self.knots, name: knots})
        return grid if math.prod(grid.shape) <= _MOST_POINTS else None
