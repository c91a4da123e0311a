"""A density of the true x, of which each event is a measurement with its own Gaussian error."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import columns_taken
from plugfit.kernels import Floats, Ints

from . import convolution
from .adapting import with_room_to_move
from .conditional import Conditional
from .convolution import Convolution, chance_within
from .density import Quadrature, picked, shown_point
from .gaussians import REACH
from .interpolation import Conditions, Grid
from .mesh import ORDER, Densities, first_mesh
from .region import Ranges, Region, axes_of, is_within

_FIRST_PANELS = 3  # as each that lies near an event adds to its work
_SAMPLE, _PROBES = 1000, 50  # events
_MISFIT_BIAS = 0.05  # errors: a polynomial's relative misfit times √N is the most that it can bias
_LOOSEST_MISFIT = 3e-4


@attrs.frozen(eq=False, slots=False)
class Blurred(Conditional):
    """The support is that of the measured x, and the mesh reaches beyond it.

    What is integrated is the model, times the chance that a true x is measured within the support.
    """

    most_tested = 2000
    most_witnesses = 1000  # as they are blurred, it takes many for one to fall on a narrow peak
    most_typical = typical_in_curve = 24  # a convolution changes only slowly with the error

    @classmethod
    def quadrature_for(cls, objective: Any, region: Region) -> Quadrature:
        data, known = objective.data, objective.quadrature
        if len(region) > 1 or columns_taken(objective.model):
            raise pf.InputError(
                "With sigma_x, an unbinned fit takes one predictor and a model without columns. "
                "Otherwise give the errors in columns=, and write the convolved density."
            )
        columns, least = {"sigma_x": data.sigma_x}, float(data.sigma_x.min())
        reach = _true_range(region[0], objective.true_support, REACH * float(data.sigma_x.max()))
        if known is not None and known.region == region and known.grid.covers(columns):
            ((low, high),) = known.mesh.frame.region[0]
            if low <= reach[0] and reach[1] <= high and known.convolution.least_sigma <= least:
                return known
        sample = _within((reach,), objective.sample(_SAMPLE))
        panels = first_mesh(sample, ((reach,),), _FIRST_PANELS, is_lean=False)
        breaks = np.append(panels.lows, panels.highs[-1])
        own = () if objective.breaks is None else objective.breaks
        ends = np.concatenate([breaks, _round_ends(region[0], data.sigma_x), own])
        mesh = panels.cut(0, np.unique(ends[np.isfinite(ends)]))
        return Quadrature(region, mesh, Grid.across(columns), Convolution(breaks, least))

    @property
    def conditions(self) -> Conditions:
        return {"sigma_x": self.data.sigma_x}

    @property
    def _ranges(self) -> Ranges:
        return self.quadrature.region[0]

    @property
    def _convolution(self) -> Convolution:
        assert self.quadrature.convolution is not None
        return self.quadrature.convolution

    def height(self, points: Floats, conditions: Conditions) -> Any:
        return self.model_at(points) * chance_within(self._ranges, points[0], conditions["sigma_x"])

    def under(self, conditions: Conditions) -> Densities:
        across = {"sigma_x": conditions["sigma_x"][:, None]}
        return lambda points: self.height(points, across)

    def _checked(self, at_nodes: Any) -> Any:
        """A line that is fitted as a background may well cross zero just beyond the support."""
        return at_nodes * is_within(self._ranges, self.quadrature.mesh.nodes[0])

    def _at_nodes(self) -> Any:
        heights = self.model_at(self.quadrature.mesh.nodes)
        return heights + 0.0 * np.sqrt(self._checked(heights))  # as in `nan_if_negative`

    def integrals(self, conditions: Conditions) -> Any:
        mesh = self.quadrature.mesh
        chances = chance_within(self._ranges, mesh.nodes[0], conditions["sigma_x"][:, None])
        return (chances * mesh.weights) @ self._at_nodes()

    def _separate_integrals(self, conditions: Conditions) -> None:
        """The convolution is a matrix already, so nothing would be gained."""
        return None

    def _polynomials(self) -> Any:
        mesh = self.quadrature.mesh
        return self._convolution.projection(mesh).times(self.model_at(mesh.nodes))

    def at_events(self) -> Any:
        x, sigma = np.asarray(axes_of(self.data.x)[0]), np.asarray(self.data.sigma_x)
        return self._convolution.kept_kernel(x, sigma).times(self._polynomials())

    def observed_singly(self, points: Floats, conditions: Conditions) -> Any:
        return self._convolution.kernel(points[0], conditions["sigma_x"]).times(self._polynomials())

    def observed(self, points: Floats, conditions: Conditions) -> Any:
        sigma = conditions["sigma_x"]
        each = {"sigma_x": np.repeat(sigma, points.shape[1])}
        return self.observed_singly(np.tile(points, len(sigma)), each).reshape(len(sigma), -1)

    def refined(self) -> Quadrature | None:
        def density(points: Floats) -> Floats:
            return self.model_at(points)[None]

        known = self.quadrature
        mesh, grid = self._mesh_and_grid()
        mesh = with_room_to_move(mesh, density, float(self.data.sigma_x.mean()))
        tolerance = min(_MISFIT_BIAS / math.sqrt(len(self.data)), _LOOSEST_MISFIT)
        panels, mesh = self._convolution.resolving(mesh, density, self._floor(), tolerance)
        if panels is not self._convolution:  # the floor was only as good as the panels
            finer = attrs.evolve(self, quadrature=Quadrature(known.region, mesh, grid, panels))
            panels, mesh = panels.resolving(mesh, density, finer._floor(), tolerance)
        if mesh is known.mesh and grid is known.grid:
            return None
        return Quadrature(known.region, mesh, grid, panels)

    def _floor(self) -> float:
        """The least convolved density at some of the events. Far below it, no shape matters."""
        x = axes_of(self.data.x)[0]
        rows = np.append(np.arange(0, len(x), len(x) // _PROBES + 1), [x.argmin(), x.argmax()])
        heights = self.observed_singly(x[None, rows], picked(self.conditions, rows))
        return float(np.abs(heights).min())

    def fault(self) -> str | None:
        nodes = self.quadrature.mesh.nodes
        is_beyond = ~np.isfinite(self.model_at(nodes)) & ~is_within(self._ranges, nodes[0])
        if not is_beyond.any():
            return super().fault()
        return (
            "With sigma_x the model is needed beyond the support too. If the true x has limits, "
            'give them as in {"name": "unbinned", "true_support": (0, None)}. The model is not '
            f"finite at x = {shown_point(nodes[:, is_beyond.argmax()])}"
        )

    def bin_shares(
        self, edges: Sequence[Floats], rows: slice = slice(None), order: int = ORDER
    ) -> Floats:
        (own,), (conditions, shares) = edges, self.typical(rows)
        # With small errors the chance of a bin is nearly a step, so the panels must end there.
        mesh = self.quadrature.mesh.cut(0, own[np.isfinite(own)])
        masses = self.model_at(mesh.nodes) * mesh.weights
        bounds = np.concatenate([[-math.inf], own, [math.inf]])
        found = convolution.binned(
            self._ranges, bounds, mesh.nodes[0], masses, conditions["sigma_x"]
        )
        return ((shares / found.sum(axis=1)) @ found)[1:-1]

    def draw(self, rows: Ints, rng: np.random.Generator) -> Floats:
        (true_x,) = super().draw(rows, rng)
        return convolution.measured(self._ranges, true_x, self.data.sigma_x[rows], rng)[None]


def _true_range(ranges: Ranges, limits: Any, margin: float) -> tuple[float, float]:
    """Where a true x may lie that is measured within the ranges."""
    least, greatest = (None, None) if limits is None else limits
    low = max(ranges[0][0] - margin, -math.inf if least is None else least)
    high = min(ranges[-1][1] + margin, math.inf if greatest is None else greatest)
    if not low < high:
        raise pf.InputError(f"true_support is {limits!r}, which lies far outside the support.")
    return low, high


def _round_ends(ranges: Ranges, sigma: Floats) -> Floats:
    """Breaks that resolve how the chance of being seen falls at the ends of the support."""
    steps = REACH * sigma.max() * 0.5 ** np.arange(1, 10)
    steps = steps[steps > sigma.min()]
    return np.add.outer(np.ravel(ranges), np.concatenate([-steps, [0], steps])).ravel()


def _within(ranges: Ranges, points: Floats) -> Floats:
    return points[:, is_within(ranges, points[0])]
