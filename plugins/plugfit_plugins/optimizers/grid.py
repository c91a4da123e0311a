"""Evaluate a grid, and refine round its lowest points."""

import math
from collections.abc import Mapping
from typing import ClassVar, Literal

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import Strategy
from plugfit.kernels import Floats, Ints

from ..kit import options
from ..kit.search import Search, local_strategy
from ..kit.search.region import spans_decades

_USUAL, _MOST = 30_000, 10**8  # points in all
_LONGEST = 2001  # points on an axis, unless stated
_CHUNK = 2**16  # points evaluated at once
_SCAN = 200  # points on a line along which the cost's turns are counted
_POLISHED, _POLISHED_IN_PYTHON = 32, 12  # of the lowest dips


def _are_counts(value: object) -> bool:
    counts = value.values() if isinstance(value, Mapping) else [value]
    return all(isinstance(count, int | np.integer) and count >= 2 for count in counts)


@attrs.frozen
class Grid:
    """For up to about four bounded parameters, when you want to see the whole cost surface or
    need an answer that owes nothing to chance. The map is kept in `result.details["map"]`.

    An axis whose positive bounds span over three decades is spaced evenly in its logarithm.

    Options:
        points: on each axis, as one number or by name. By default about 30,000 in all, with more
            on the axes along which the cost has more dips.
        refinements: how many times to halve the spacing round the best point; 40 without
            polishing, and otherwise none.
        polish: the optimizer to run from the lowest dips, or false.
    """

    points: int | Mapping[str, int] | None = options.checked(
        None, _are_counts, "a whole number of at least 2, or a dict of them by parameter"
    )
    refinements: int | None = options.whole(None, least=0)
    polish: Strategy | Literal[False] = attrs.field(default=True, converter=local_strategy)
    needs: ClassVar = ("bounds",)

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        """The lowest minimum that is reached from the grid's dips, or from the start."""
        stated = self._stated(problem)
        search = Search(problem, rng, self.polish)
        axes = [_axis(problem, j, count) for j, count in enumerate(_counts(problem, stated))]
        costs = _costs(problem, axes)
        problem.keep("map", {"names": problem.names, "axes": axes, "costs": costs})
        search.calibrate(costs.ravel())

        dips = _dips(costs)[: _POLISHED if problem.compiled else _POLISHED_IN_PYTHON]
        starts = np.column_stack([axis[places] for axis, places in zip(axes, dips.T, strict=True)])
        if len(dips):
            steps = np.array([np.gradient(a)[i] for a, i in zip(axes, dips[0], strict=True)])
            starts[0] = self._refined(search, starts[0], steps)
        search.polish(np.vstack([starts[:1], problem.starts, starts[1:]]))
        return search.finish(f"{' × '.join(map(str, costs.shape))} grid points")

    def _stated(self, problem: pf.Problem) -> dict[int, int]:
        """The counts that the user gave, by axis. Refuses a hopeless size."""
        names, points = problem.names, self.points or {}
        by_name = points if isinstance(points, Mapping) else dict.fromkeys(names, points)
        for name in by_name.keys() - set(names):
            raise pf.InputError(
                f"points names {name!r}, which is no free parameter. {pf.suggest(name, names)}"
            )
        size = math.prod(int(by_name.get(name, 3)) for name in names)
        allowed = min(problem.remaining if by_name else max(problem.remaining, _USUAL), _MOST)
        if size > allowed:
            remedy = "Use fewer points" + ", raise max_evaluations" * (size <= _MOST)
            raise pf.InputError(
                f"The optimizer 'grid' would need 10^{math.log10(size):.3g} points for "
                f"{len(names)} parameters, and can afford {allowed:,.0f}. {remedy}, "
                'or use "multistart" or "genetic".'
            )
        return {names.index(name): int(count) for name, count in by_name.items()}

    def _refined(self, search: Search, x: Floats, steps: Floats) -> Floats:
        """Move a grid of three points a side downhill, and halve it when its centre is lowest."""
        problem, left = search.problem, self.refinements
        left = 40 * (self.polish is False) if left is None else left
        while left and search.room > 3**search.k:
            around = (x[:, None] + 0.5 * steps[:, None] * (0, -1, 1)).T
            axes = list(np.clip(around, problem.lower, problem.upper).T)
            places = np.unravel_index(_costs(problem, axes).argmin(), (3,) * search.k)
            x = np.array([axis[place] for axis, place in zip(axes, places, strict=True)])
            if not any(places):
                steps, left = steps / 2, left - 1
        return x


def _axis(problem: pf.Problem, j: int, count: int) -> Floats:
    spacing = np.geomspace if spans_decades(problem.lower, problem.upper)[j] else np.linspace
    return spacing(problem.lower[j], problem.upper[j], count)


def _counts(problem: pf.Problem, stated: dict[int, int]) -> list[int]:
    """Share the points among the axes whose counts were not stated."""
    k, total = len(problem.names), min(_USUAL, problem.remaining / 2)
    free = [j for j in range(k) if j not in stated]
    can_scan = len(free) > 1 and 3 * _SCAN * len(free) < total / 4
    needs = {j: 2 + _turns(problem, j) if can_scan else 1 for j in free}
    counts = dict(stated)
    for j in sorted(free, key=needs.__getitem__):
        density = (total / math.prod([*counts.values(), *needs.values()])) ** (1 / len(needs))
        counts[j] = min(max(int(density * needs.pop(j)), 3), _LONGEST)
    return [counts[j] for j in range(k)]


def _turns(problem: pf.Problem, j: int) -> int:
    """The most times that the cost turns along an axis, on three lines through the box."""
    inside = problem.lower + _evenly_spread(2, len(problem.names)) * (problem.upper - problem.lower)
    lines = np.repeat(np.vstack([problem.start, inside])[:, None], _SCAN, axis=1)
    lines[:, :, j] = _axis(problem, j, _SCAN)
    slopes = np.diff(problem.costs(np.concatenate(lines)).reshape(3, _SCAN))
    return int((slopes[:, 1:] * slopes[:, :-1] < 0).sum(axis=1).max())


def _evenly_spread(count: int, dimensions: int) -> Floats:
    """Points in the unit cube with no clumps or gaps: Roberts' additive sequence."""
    root = 2.0
    for _ in range(40):
        root = (1 + root) ** (1 / (dimensions + 1))
    steps: Floats = root ** -np.arange(1.0, dimensions + 1)
    return (0.5 + np.arange(1, count + 1)[:, None] * steps) % 1


def _costs(problem: pf.Problem, axes: list[Floats]) -> Floats:
    costs = np.empty([len(axis) for axis in axes])
    for first in range(0, costs.size, _CHUNK):
        flat = np.arange(first, min(first + _CHUNK, costs.size))
        places = zip(axes, np.unravel_index(flat, costs.shape), strict=True)
        costs.flat[flat] = problem.costs(np.column_stack([axis[i] for axis, i in places]))
    return costs


def _dips(costs: Floats) -> Ints:
    """The indices of points below their neighbours, lowest first. A plateau counts once."""
    is_dip = np.isfinite(costs)
    for axis in range(costs.ndim):
        along, marks = np.moveaxis(costs, axis, 0), np.moveaxis(is_dip, axis, 0)
        marks[1:] &= along[1:] < along[:-1]
        marks[:-1] &= along[:-1] <= along[1:]
    return np.argwhere(is_dip)[costs[is_dip].argsort(kind="stable")]


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"grid": Grid}
