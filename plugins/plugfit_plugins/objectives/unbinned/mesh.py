"""Cells that fill a region, each integrated by a product of Gauss-Legendre rules."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from plugfit.inputs import frozen
from plugfit.kernels import Floats, Ints
from plugfit.protocols import Bools

from ...kit.quadrature import gauss_legendre
from . import loops
from .region import Ranges, Region

# From points of shape (predictors, n), heights of shape (densities, n). There are several densities
# where each event has its own.
Densities = Callable[[Floats], Floats]

ORDER = 8  # nodes along each axis of a cell
# The distances of the first breaks beyond the events of one predictor, in their spans.
_NEAR, _FAR = 4.0 ** np.arange(-2, 2), 4.0 ** np.arange(-3, 20)
FARTHEST = _FAR[-1]  # an open range is followed so far
_GROWTH = 3.0  # in distance from the events, with each layer of cells toward an open end
_FEW_EVENTS = 100  # with fewer, a likely density may be several times as wide as the events
_INSIDE = 1e-9  # of a cell's width: its outer nodes stay clear of a pole or a jump at its end


class Rule(NamedTuple):
    """Nodes of shape (predictors, n) in the unit cube, with their weights."""

    nodes: Floats
    weights: Floats


def _product(nodes: Floats, weights: Floats, dimensions: int) -> Rule:
    grids = np.meshgrid(*[nodes] * dimensions, indexing="ij")
    products = functools.reduce(np.multiply.outer, [weights] * dimensions)
    return Rule(np.reshape(grids, (dimensions, -1)), products.ravel())


@functools.cache
def gauss(dimensions: int, order: int = ORDER) -> Rule:
    """The product of Gauss-Legendre rules."""
    return _product(*gauss_legendre(order), dimensions)


@functools.cache
def lobatto(dimensions: int, order: int = ORDER + 1) -> Rule:
    """The product of Gauss-Lobatto rules, whose nodes reach the faces of a cell.

    It is as accurate as Gauss's rule of one node less, and its error has the other sign.
    """
    polynomial = np.polynomial.Legendre.basis(order - 1)
    nodes = np.concatenate([[-1], polynomial.deriv().roots(), [1]])
    weights = 1 / (order * (order - 1) * polynomial(nodes) ** 2)
    return _product(np.clip((nodes + 1) / 2, _INSIDE, 1 - _INSIDE), weights, dimensions)


class Frame(NamedTuple):
    """A region, with the middle and the span of the events in it, by predictor."""

    region: Region
    middle: Floats
    span: Floats

    def open_sides(self) -> list[tuple[int, int]]:
        """Each open end, as its predictor and its direction, -1 or 1."""
        return [
            (axis, side)
            for axis, ranges in enumerate(self.region)
            for side, end in ((-1, ranges[0][0]), (1, ranges[-1][1]))
            if np.isinf(end)
        ]


@attrs.frozen(eq=False, slots=False)
class Mesh:
    """Boxes, by their lowest and highest corners of shape (cells, predictors)."""

    lows: Floats
    highs: Floats
    frame: Frame

    def __len__(self) -> int:
        return len(self.lows)

    @property
    def dimensions(self) -> int:
        """The number of predictors."""
        return int(self.lows.shape[1])

    @functools.cached_property
    def widths(self) -> Floats:
        """Of each cell along each axis."""
        return self.highs - self.lows

    @functools.cached_property
    def volumes(self) -> Floats:
        """Of each cell."""
        return self.widths.prod(axis=1)

    @functools.cached_property
    def nodes(self) -> Floats:
        """Those of Gauss's rule, cell after cell."""
        return self.points(gauss(self.dimensions))

    @functools.cached_property
    def weights(self) -> Floats:
        """Of the `nodes`."""
        return frozen(np.outer(self.volumes, gauss(self.dimensions).weights).ravel().copy())

    def points(self, rule: Rule) -> Floats:
        """The nodes of any rule, cell after cell."""
        points = np.empty((self.dimensions, len(self), len(rule.weights)))
        loops.place_nodes(self.lows, self.highs, rule.nodes, points)
        return points.reshape(self.dimensions, -1)

    def heights(self, densities: Densities, rule: Rule) -> Floats:
        """Of shape (densities, cells, nodes)."""
        return densities(self.points(rule)).reshape(-1, len(self), len(rule.weights))

    def integrals(self, densities: Densities, order: int = ORDER) -> Floats:
        """Of each density over each cell."""
        rule = gauss(self.dimensions, order)
        return self.heights(densities, rule) @ rule.weights * self.volumes

    def take(self, cells: Bools | Ints | slice) -> "Mesh":
        """Some of the cells."""
        return Mesh(self.lows[cells], self.highs[cells], self.frame)

    def joined(self, other: "Mesh") -> "Mesh":
        """These cells, and then the other's."""
        lows, highs = (
            np.concatenate([self.lows, other.lows]),
            np.concatenate([self.highs, other.highs]),
        )
        return Mesh(lows, highs, self.frame)

    def in_order(self) -> "Mesh":
        """Sorted along the first axis."""
        return self.take(self.lows[:, 0].argsort(kind="stable"))

    def halved(self, along: Bools | None = None) -> "Mesh":
        """With each cell cut in half along the axes that are flagged in its row, or along all."""
        along = np.ones(self.lows.shape, bool) if along is None else along
        lows, highs = self.lows, self.highs
        for axis in range(self.dimensions):
            (cells,) = along[:, axis].nonzero()
            order = np.concatenate([np.arange(len(lows)), cells])
            middles = (lows[cells, axis] + highs[cells, axis]) / 2
            count, lows, highs, along = len(lows), lows[order], highs[order], along[order]
            highs[cells, axis] = lows[count:, axis] = middles
        return Mesh(lows, highs, self.frame)

    def cut(self, axis: int, places: Floats) -> "Mesh":
        """With each cell cut where it crosses any of these rising places along an axis."""
        firsts = places.searchsorted(self.lows[:, axis], "right")
        lasts = np.maximum(places.searchsorted(self.highs[:, axis]), firsts)
        cells, slots = runs(firsts, lasts + 1)
        lows, highs = self.lows[cells], self.highs[cells]
        ends = np.concatenate([[-np.inf], places, [np.inf]])
        lows[:, axis] = np.maximum(lows[:, axis], ends[slots])
        highs[:, axis] = np.minimum(highs[:, axis], ends[slots + 1])
        return Mesh(lows, highs, self.frame)

    def holding(self, points: Floats) -> Ints:
        """For each point the place of a cell that holds it, or -1."""
        cells = np.empty(points.shape[1], np.int64)
        loops.find_cells(self.lows, self.highs, np.ascontiguousarray(points), cells)
        return cells

    def next_layer(self, axis: int, side: int) -> "Mesh":
        """The cells that would continue the outermost ones toward an open end."""
        ends = self.highs[:, axis] if side > 0 else self.lows[:, axis]
        end, middle = ends.max() if side > 0 else ends.min(), self.frame.middle[axis]
        is_outermost = ends == end
        lows, highs = self.lows[is_outermost], self.highs[is_outermost]
        distance = max(abs(end - middle), self.frame.span[axis] / 2)
        lows[:, axis], highs[:, axis] = sorted([end, end + side * (_GROWTH - 1) * distance])
        return Mesh(lows, highs, self.frame)

    def merged(self) -> "Mesh":
        """For a layer: as few cells as fill the same part of the region."""
        corners = self.lows.min(axis=0).tolist(), self.highs.max(axis=0).tolist()
        return _between(zip(*corners, strict=True), self.frame)


def runs(firsts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Every number from each first to before its end; and, first, which pair each belongs to."""
    counts = ends - firsts
    owners = np.arange(len(counts)).repeat(counts)
    return owners, np.arange(len(owners)) + (firsts - (counts.cumsum() - counts))[owners]


def on_breaks(breaks: list[Floats], frame: Frame) -> Mesh:
    """The cells of a grid that reaches each finite end of the region."""
    ends = [filter(math.isfinite, itertools.chain(*ranges)) for ranges in frame.region]
    return _between([[*own.tolist(), *more] for own, more in zip(breaks, ends, strict=True)], frame)


def _between(breaks: Iterable[Sequence[float]], frame: Frame) -> Mesh:
    """The cells of a grid that lie in the region, and between each predictor's outermost breaks."""
    panels = [_panels(own, ranges) for own, ranges in zip(breaks, frame.region, strict=True)]
    cells = np.array([*itertools.product(*panels)], float).reshape(-1, len(panels), 2)
    return Mesh(cells[:, :, 0].copy(), cells[:, :, 1].copy(), frame)


def _panels(breaks: Sequence[float], ranges: Ranges) -> list[tuple[float, float]]:
    panels, first, last = list[tuple[float, float]](), min(breaks), max(breaks)
    for low, high in ranges:
        if (low := max(low, first)) < (high := min(high, last)):
            inner = sorted({place for place in breaks if low < place < high})
            panels += itertools.pairwise([low, *inner, high])
    return panels


def first_mesh(sample: Floats, region: Region, panels: int, is_lean: bool) -> Mesh:
    """A mesh that follows a sample of the events, which includes the outermost ones.

    Along one predictor it has so many panels of even width, and as many of even content. It reaches
    as far as it ever will, unless it `is_lean` and has enough events to go by.
    """
    count = sample.shape[1]
    places = np.sort(sample) if count else np.array([_ends_of(ranges) for ranges in region])
    firsts, lasts = places[:, 0], places[:, -1]
    spans = [last - first or abs(first) or 1.0 for first, last in zip(firsts, lasts, strict=True)]
    frame = Frame(region, (firsts + lasts) / 2, np.array(spans))
    if len(region) == 1:
        outward = _NEAR if is_lean and count >= _FEW_EVENTS else _FAR
        return on_breaks([_line_breaks(places[0], frame.span[0] * outward, panels)], frame)
    breaks = [_box_breaks(*own) for own in zip(places, frame.span, region, strict=True)]
    mesh = on_breaks(breaks, frame)
    for axis, side in frame.open_sides() * (1 if count >= _FEW_EVENTS else 2):
        mesh = mesh.joined(mesh.next_layer(axis, side).merged())
    return mesh


def _ends_of(ranges: Ranges) -> list[float]:
    """Without events, the outermost finite ends of the support stand in for them."""
    ends = [end for end in np.ravel(ranges) if np.isfinite(end)] or [0.0]
    return [ends[0], ends[-1]]


def _line_breaks(places: Floats, outward: Floats, panels: int) -> Floats:
    """At the events' quantiles, at even steps across them, and ever wider away from them."""
    first, last = places[0], places[-1]
    pieces = places[:: len(places) // panels + 1], np.linspace(first, last, panels + 1)
    return np.concatenate([*pieces, first - outward, last + outward])


def _box_breaks(places: Floats, span: float, ranges: Ranges) -> Floats:
    """Few, since they multiply: at the events' median, and round them if they leave much empty."""
    median, low, high = places[len(places) // 2], ranges[0][0], ranges[-1][1]
    first, last = min(places[0], median - span / 4), max(places[-1], median + span / 4)
    return np.array([median, *[first] * int(first - low > span), *[last] * int(high - last > span)])
