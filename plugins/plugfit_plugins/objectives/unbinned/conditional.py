"""A density that depends on columns, such as a resolution, and is normalised for each event."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from plugfit.inputs import Symbolic, columns_taken
from plugfit.kernels import Floats

from . import adapting
from .density import Density, Quadrature, nan_if_negative, picked, tolerance_for
from .interpolation import Conditions, Grid
from .mesh import Densities, Mesh
from .region import Region, as_points

_PROBES = 16  # events whose own integrals test the interpolation
_SAMPLE = 256  # events, that the probes are spread over
_MESH_MARGIN = 10  # so that the mesh's error is not taken for the interpolation's
_MOST_SUMS = 33  # integrals that are recorded one by one; more go through a matrix
MOST_HEIGHTS = 4_000_000  # that one evaluation of the cost may take
_MOST_SORTED = 20_000  # events: enough to show how their columns are distributed


@attrs.frozen(eq=False, slots=False)
class Conditional(Density):
    """The likelihood is that of x given the columns, so their own distribution is not needed."""

    most_tested = 160  # each takes an integral of its own
    most_witnesses = 256  # each is tried in all of the densities
    first_panels, is_lean = 8, True  # likewise each node
    most_typical = 2000  # conditions that a histogram averages over
    typical_in_curve = 256

    @classmethod
    def quadrature_for(cls, objective: Any, region: Region) -> Quadrature:
        quadrature = super().quadrature_for(objective, region)
        columns = cls(objective, quadrature, {}).conditions
        if quadrature.grid is not None and quadrature.grid.covers(columns):
            return quadrature
        return quadrature._replace(grid=Grid.across(columns, like=quadrature.grid))

    @property
    def conditions(self) -> Conditions:
        return {name: self.data.columns[name] for name in columns_taken(self.objective.model)}

    @property
    def _grid(self) -> Grid:
        assert self.quadrature.grid is not None
        return self.quadrature.grid

    def _plain_conditions(self) -> Conditions:
        """As numbers. That fails in a trace where they differ between data sets, which are then
        fitted one by one."""
        return {name: np.asarray(column) for name, column in self.conditions.items()}

    def _points_of(self, grid: Grid) -> Conditions:
        return grid.points() if grid.knots else self._plain_conditions()

    def _integrated(self) -> Densities:
        return self.under(self._points_of(self._grid))

    def height(self, points: Floats, conditions: Conditions) -> Any:
        return self.model_at(points, conditions)

    def _in_turn(self, points: Floats, conditions: Conditions) -> Any:
        """The heights at all the points under one condition after another, in one flat array."""
        count = max(map(len, conditions.values()))
        repeated = {name: np.repeat(own, points.shape[1]) for name, own in conditions.items()}
        return self.model_at(np.tile(points, count), repeated)

    def under(self, conditions: Conditions) -> Densities:
        return lambda points: self._in_turn(points, conditions).reshape(-1, points.shape[1])

    def integrals(self, conditions: Conditions) -> Any:
        """Under each of the conditions. All are NaN if the model is negative anywhere."""
        mesh = self.quadrature.mesh
        heights = nan_if_negative(self.under(conditions)(mesh.nodes))
        return np.sum(heights * mesh.weights, axis=1)

    def _separate_integrals(self, conditions: Conditions) -> list[Any] | None:
        """The same as single sums, if they are few. A recording of those can be shared among
        threads, and serves any number of events."""
        mesh, count = self.quadrature.mesh, max(map(len, conditions.values()))
        if count > _MOST_SUMS or count**2 * len(mesh.weights) > MOST_HEIGHTS:
            return None
        heights = nan_if_negative(self._in_turn(mesh.nodes, conditions))
        if not isinstance(heights, Symbolic):
            return list(heights.reshape(count, -1) @ mesh.weights)
        table: Any = (np.eye(count)[:, :, None] * mesh.weights).reshape(count, -1)
        return [np.sum(heights * weights) for weights in table]

    @functools.cached_property
    def _log_integrals(self) -> Any:
        """Of each event's own density."""
        grid, points = self._grid, self._points_of(self._grid)
        if not grid.knots:
            return np.log(self.integrals(points))
        integrals = self._separate_integrals(points)
        logs: Any  # a vector, or a list of single numbers
        logs = np.log(self.integrals(points)) if integrals is None else [*map(np.log, integrals)]
        if not any(isinstance(own, Symbolic) for own in (logs, logs[0], *self.conditions.values())):
            return grid.interpolated(np.array(logs), self.conditions)
        if integrals is None:
            return np.column_stack(grid.basis(self._plain_conditions())) @ logs
        return sum(
            weight * own for weight, own in zip(grid.basis(self.conditions), logs, strict=True)
        )

    @functools.cached_property
    def total(self) -> Any:
        """The harmonic mean of the events' integrals. An event is seen in proportion to its
        integral, and this is the estimate of the mean integral that allows for it."""
        inverses, weights = np.exp(-self._log_integrals), self.data.weights
        if weights is None:
            return 1 / np.mean(inverses)
        return np.sum(weights) / np.sum(weights * inverses)

    def unevenness(self) -> float:
        inverses = np.exp(self._log_integrals.min() - self._log_integrals)
        return float(inverses.var() / inverses.mean() ** 2)

    def log_likelihoods(self, is_extended: bool) -> Any:
        logs = np.log(self.at_events()) - self._log_integrals
        return logs + np.log(self.total) if is_extended else logs

    def typical(self, rows: slice = slice(None), most: int = 0) -> tuple[Conditions, Floats]:
        """The events are sorted by their conditions, and the middle one stands for each block."""
        places = np.arange(len(self.data))[rows]
        places = places[:: len(places) // _MOST_SORTED + 1]
        places = places[np.lexsort([*picked(self.conditions, places).values()])]
        count = min(most or self.most_typical, len(places))
        ends = np.arange(count + 1) * len(places) // count
        weights = np.ones(len(places)) if self.data.weights is None else self.data.weights[places]
        shares = np.add.reduceat(weights, ends[:-1]) / weights.sum()
        return picked(self.conditions, places[(ends[:-1] + ends[1:]) // 2]), shares

    def curve(self, x: Any, is_extended: bool) -> Any:
        """At the events, each one's own density. At other x, the mean of those; or that of the
        conditions which x gives."""
        size = self.total if is_extended else 1.0
        if x is None:
            return size * self.at_events() * np.exp(-self._log_integrals)
        if isinstance(x, Mapping) and self.conditions.keys() <= x.keys():
            return size * self._given(x)
        points = as_points(x, self.data.x)
        conditions, shares = self.typical(most=self.typical_in_curve)
        heights = self.observed(points.reshape(len(points), -1), conditions)
        mean = np.sum(heights * (shares / self.integrals(conditions))[:, None], axis=0)
        return size * mean.reshape(points.shape[1:])

    def observed(self, points: Floats, conditions: Conditions) -> Any:
        """The density of the measured x, with a row for each of the conditions."""
        return self.under(conditions)(points)

    def _given(self, x: Mapping[str, Any]) -> Any:
        """The normalised density at points that come with their own conditions."""
        points = as_points(x, self.data.x)
        axes = np.broadcast_arrays(*points, *(np.asarray(x[n], float) for n in self.conditions))
        points, table = np.split(np.reshape(axes, (len(axes), -1)), [len(points)])
        distinct, places = np.unique(table, axis=1, return_inverse=True)
        integrals = self.integrals(dict(zip(self.conditions, distinct, strict=True)))
        heights = self.observed_singly(points, dict(zip(self.conditions, table, strict=True)))
        return (heights / integrals[places.ravel()]).reshape(axes[0].shape)

    def observed_singly(self, points: Floats, conditions: Conditions) -> Any:
        """The density of the measured x at each point, under the conditions that go with it."""
        return self.height(points, conditions)

    def refined(self) -> Quadrature | None:
        mesh, grid = self._mesh_and_grid()
        if mesh is self.quadrature.mesh and grid is self._grid:
            return None
        return self.quadrature._replace(mesh=mesh, grid=grid)

    def _mesh_and_grid(self) -> tuple[Mesh, Grid]:
        """Add knots until the probes' own integrals are met; failing that, integrate for each."""
        mesh, grid = self.quadrature.mesh, self._grid
        tolerance, events = tolerance_for(self.data), self._witnesses()
        while True:
            densities = self.under(self._with_probes(grid))
            mesh, totals = adapting.adapted(mesh, densities, events, tolerance / _MESH_MARGIN)
            if grid.is_exact:
                return mesh, grid
            logs = np.log(totals)
            if not self._miss(grid, logs) > tolerance:
                return mesh, grid
            finer = grid.finer(self.conditions, logs[: math.prod(grid.shape)])
            if finer is None or math.prod(finer.shape) >= len(self.data):
                finer = Grid({})
            count = math.prod(finer.shape) if finer.knots else len(self.data)
            if count * len(mesh.weights) > MOST_HEIGHTS:
                return mesh, grid
            grid = finer

    @functools.cached_property
    def _probes(self) -> Conditions:
        return self.typical(slice(None, None, len(self.data) // _SAMPLE + 1), _PROBES)[0]

    def _with_probes(self, grid: Grid) -> Conditions:
        points = self._points_of(grid)
        if grid.is_exact:
            return points
        return {name: np.append(points[name], self._probes[name]) for name in points}

    def _miss(self, grid: Grid, logs: Floats) -> float:
        """Of the interpolation, from the logarithms of the integrals `_with_probes`."""
        at_points, at_probes = logs[: math.prod(grid.shape)], logs[math.prod(grid.shape) :]
        return grid.error(at_points, self._probes, at_probes)

    def error(self) -> float:
        if (grid := self._grid).is_exact:
            return super().error()
        logs = np.log(self.integrals(self._with_probes(grid)))
        return max(super().error(), self._miss(grid, logs))
