"""A model at some values, as a density that all the events share."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats, Ints

from . import adapting, drawing
from .convolution import Convolution
from .interpolation import Conditions, Grid
from .mesh import ORDER, Densities, Mesh, first_mesh, lobatto, on_breaks
from .region import Region, axes_of, in_form_of, is_within

_MOST_COMBINATIONS = 1000  # of the parameters' values, that are tried as the place of a peak
_LINE_TOLERANCE = 1e-8  # of the integral over one predictor, where more nodes cost little
_SCREENED_ERROR = 1e-7  # of the integral, from which a fit of a batch is looked at by itself
_COST_ERROR = 0.02  # what the integral may add to the cost, which is 2N times its relative error
_LOOSEST = 1e-5  # with few events a profile or a chain goes far, and the mesh must still hold
_MOST_HEIGHTS = 2**21  # that are computed at once, so as to spare the memory


class Quadrature(NamedTuple):
    """How a density is normalised over the region. It is refined as the fit goes.

    Attributes:
        grid: where each event has its own density, those that are integrated.
        convolution: where they have errors in x.
    """

    region: Region
    mesh: Mesh
    grid: Grid | None = None
    convolution: Convolution | None = None


def sample_of(data: pf.Data, most: int) -> Floats:
    """Up to so many of the events, with the outermost ones, as points. Those of one predictor are
    sorted, so that their cells are found at once."""
    axes = axes_of(data.x)
    step = len(data) // most + 1
    if len(data) > most and len(axes) == 1:  # argmin would first copy the read-only events
        axes = [np.append(axes[0][::step], [axes[0].min(), axes[0].max()])]
    elif len(data) > most:
        outermost = [place for axis in axes for place in (axis.argmin(), axis.argmax())]
        axes = [np.append(axis[::step], axis[outermost]) for axis in axes]
    return np.sort(axes) if len(axes) == 1 else np.array(axes)


def tolerance_for(data: pf.Data) -> float:
    """The relative error that an integral may have."""
    return min(max(_COST_ERROR / (2 * len(data) or 1), _LINE_TOLERANCE), _LOOSEST)


@attrs.frozen(eq=False, slots=False)
class Density:
    """The values may be stand-ins, except where a method needs to look at the numbers.

    A subclass gives each event a density of its own, which depends on its `conditions`.
    """

    objective: Any  # an `Unbinned`
    quadrature: Quadrature
    values: pf.Values

    most_tested = 2000  # events: enough to see a lost peak, and too few to object to a good model
    most_witnesses = 4000  # points at which a peak between the nodes would show
    first_panels = 16  # of one predictor
    is_lean = False  # a batch shares its mesh, whose fits may differ in scale

    @classmethod
    def quadrature_for(cls, objective: Any, region: Region) -> Quadrature:
        """The objective's own if that serves for its data, and otherwise a first one."""
        if objective.quadrature is not None and objective.quadrature.region == region:
            return objective.quadrature
        sample = objective.sample(cls.most_witnesses)
        mesh = first_mesh(sample, region, cls.first_panels, cls.is_lean)
        if objective.breaks is not None:
            mesh = on_breaks([np.asarray(objective.breaks, float)], mesh.frame)
        return Quadrature(region, mesh)

    @property
    def data(self) -> pf.Data:
        """The events."""
        return self.objective.data

    @property
    def conditions(self) -> Conditions:
        """What each event's own density depends on, by name."""
        return {}

    def model_at(self, points: Floats, columns: Conditions | None = None) -> Any:
        """The model, with a value for each point even if it is constant."""
        found = self.objective.evaluate(in_form_of(self.data.x, points), self.values, columns)
        shape = points.shape[1:]
        return found if getattr(found, "shape", None) == shape else found * np.ones(shape)

    def height(self, points: Floats, conditions: Conditions) -> Any:
        """What is integrated, at each point under the conditions that go with it."""
        return self.model_at(points)

    def under(self, conditions: Conditions) -> Densities:
        """One density for each of these conditions."""
        return lambda points: self.model_at(points)[None]

    def typical(self, rows: slice = slice(None)) -> tuple[Conditions, Floats]:
        """Conditions that stand for those of some events, with the share that each stands for."""
        return {}, np.ones(1)

    @functools.cached_property
    def total(self) -> Any:
        """The model's integral over the support. It is NaN if the model is negative anywhere."""
        mesh = self.quadrature.mesh
        return np.sum(nan_if_negative(self.model_at(mesh.nodes)) * mesh.weights)

    def unevenness(self) -> float:
        """What the spread of the events' own integrals adds to the variance of the `total`, as a
        share of the Poisson variance."""
        return 0.0

    def at_events(self) -> Any:
        """The density at each event, before it is normalised."""
        return self.objective.predict(self.values)

    def log_likelihoods(self, is_extended: bool) -> Any:
        """Of each event: under a density of integral 1, or if `is_extended` of the `total`."""
        logs = np.log(self.at_events())
        # Kept apart, the integral adds nothing to the work of each event's derivatives.
        return logs if is_extended else logs - np.log(self.total)

    def curve(self, x: Any, is_extended: bool) -> Any:
        """Likewise the density itself: at x, or for None at the events."""
        heights = self.objective.evaluate(self.data.x if x is None else x, self.values)
        return heights if is_extended else heights / self.total

    def refined(self) -> Quadrature | None:
        """A quadrature that is fine enough for these values; None if its own is."""
        mesh = self.quadrature.mesh
        tolerance = _LINE_TOLERANCE if mesh.dimensions == 1 else tolerance_for(self.data)
        finer, _ = adapting.adapted(mesh, self.under({}), self._witnesses(), tolerance)
        return None if finer is mesh else self.quadrature._replace(mesh=finer)

    def coarseness(self) -> Any:
        """A term for each event. Their squares add up to over 1 if an event lies far above all the
        nodes, or if finer cells give another integral."""
        mesh, rule = self.quadrature.mesh, lobatto(self.quadrature.mesh.dimensions)
        finer = mesh.halved()
        heights = self.model_at(finer.points(rule))
        integral = np.sum(heights * np.outer(finer.volumes, rule.weights).ravel())
        error = np.abs(integral / self.total - 1) / (_SCREENED_ERROR * math.sqrt(len(self.data)))
        ratios = self.at_events() / np.max(heights)
        return error + np.where(ratios > adapting.MISSED_PEAK, ratios, 0.0)

    def _witnesses(self) -> Floats:
        """Points near which a peak may lie: events, and the parameters' values, as a position is
        mostly one of those. A peak that is searched for may hold no event, so along one predictor
        an even grid makes up for few events."""
        region = self.quadrature.mesh.frame.region
        most = self.most_witnesses // len(region) ** 2  # finding their cells takes ever longer
        found = [self.objective.sample(most)]
        numbers = np.concatenate([[], *(np.ravel(value) for value in self.values.values())])
        places = [numbers[is_within(ranges, numbers)].tolist() for ranges in region]
        if math.prod(map(len, places)) <= _MOST_COMBINATIONS:
            found.append(np.array([*itertools.product(*places)]).reshape(-1, len(region)).T)
        low, high = region[0][0][0], region[0][-1][1]
        if len(region) == 1 and math.isfinite(high - low) and most // 2 > len(self.data):
            found.append(np.linspace(low, high, most // 2 - len(self.data) + 2)[None, 1:-1])
        points = np.concatenate(found, axis=1)
        is_inside = is_within(region[0], points[0])
        return points if is_inside.all() else points.compress(is_inside, axis=1)

    def _integrated(self) -> Densities:
        """The densities that the fit integrates."""
        return self.under({})

    def error(self) -> float:
        """The integral's relative error if refining had to stop short, and otherwise 0."""
        mesh = self.quadrature.mesh
        return adapting.likely_error(mesh, self._integrated()) if adapting.is_full(mesh) else 0.0

    def share_beyond(self) -> float:
        """Of the integral, just beyond the mesh at any open end of the support."""
        mesh, densities = self.quadrature.mesh, self._integrated()
        if not (sides := mesh.frame.open_sides()):
            return 0.0
        totals = mesh.integrals(densities, adapting.ROUGH_ORDER).sum(axis=1)
        return float(adapting.shares_beyond(mesh, densities, totals, sides).max())

    def fault(self) -> str | None:
        """Where the density is negative, zero at an event, or cannot be integrated."""
        nodes = self.quadrature.mesh.nodes
        at_events, at_nodes = self.at_events(), self._integrated()(nodes)
        events = np.array(axes_of(self.data.x))
        for points, heights in (events, at_events), (nodes, self._checked(at_nodes).min(axis=0)):
            if (negative := heights < 0).any():
                return f"The density is negative at x = {shown_point(points[:, negative.argmax()])}"
        if (zero := at_events == 0).any():
            return f"The density is zero for the events in {pf.rows_where(zero)}"
        if not np.isfinite(at_nodes).all():
            return "The density cannot be integrated over the support"
        return None

    def _checked(self, at_nodes: Any) -> Any:
        """Of the heights at the nodes, those that must not be negative; 0 for the others."""
        return at_nodes

    def bin_shares(
        self, edges: Sequence[Floats], rows: slice = slice(None), order: int = ORDER
    ) -> Floats:
        """The share of some events that is expected in each bin of a grid."""
        mesh, shape = self.quadrature.mesh, [len(own) - 1 for own in edges]
        for axis, own in enumerate(edges):
            mesh = mesh.cut(axis, own[np.isfinite(own)])
        conditions, shares = self.typical(rows)
        in_cells = self.in_blocks(
            conditions, lambda own: mesh.integrals(own, order), len(mesh) * order**mesh.dimensions
        )
        in_cells = (shares / in_cells.sum(axis=1)) @ in_cells
        bins, padded = (
            np.zeros(len(mesh), int),
            [count + 2 for count in shape],
        )  # with a bin beyond each end
        for own, lows, count in zip(edges, mesh.lows.T, padded, strict=True):
            bins = bins * count + own.searchsorted(lows, "right")
        found = np.bincount(bins, in_cells, math.prod(padded)).astype(float).reshape(padded)
        return found[(slice(1, -1),) * len(shape)]

    def in_blocks(
        self, conditions: Conditions, compute: Callable[[Densities], Floats], nodes: int
    ) -> Floats:
        """A row for each of the conditions, from the heights at so many nodes."""
        count, size = max(map(len, conditions.values()), default=1), _MOST_HEIGHTS // nodes + 1
        blocks = (picked(conditions, slice(i, i + size)) for i in range(0, count, size))
        return np.concatenate([compute(self.under(block)) for block in blocks])

    def draw(self, rows: Ints, rng: np.random.Generator) -> Floats:
        """Points of shape (predictors, *rows.shape), each under the conditions of that row."""
        mesh, conditions = self.quadrature.mesh, self.conditions
        if mesh.dimensions == 1 and not conditions:
            return drawing.by_inversion(mesh, self.under({}), rng.random(rows.shape))[None]
        mesh = mesh.halved()  # so that the density varies less within a cell
        nodes = len(mesh) * drawing.CEILING_ORDER**mesh.dimensions
        tops = self.in_blocks(conditions, functools.partial(drawing.ceilings, mesh), nodes)

        def height(points: Floats, owners: Ints) -> Floats:
            return self.height(points, picked(conditions, owners))

        owners = rows.ravel() if conditions else np.zeros(rows.size, int)
        return drawing.by_rejection(mesh, tops, height, owners, rng).reshape(-1, *rows.shape)


def nan_if_negative(heights: Any) -> Any:
    """By a square root, since a comparison would look like a kink in the likelihood."""
    return heights + 0.0 * np.sqrt(heights)


def picked(conditions: Conditions, rows: Any) -> dict[str, Floats]:
    """Those of some rows."""
    return {name: column[rows] for name, column in conditions.items()}


def shown_point(point: Floats) -> str:
    """As a message gives it."""
    text = ", ".join(f"{coordinate:g}" for coordinate in point)
    return text if len(point) == 1 else f"({text})"
