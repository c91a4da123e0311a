"""Convolve a density with each event's own Gaussian error, by one constant sparse matrix.

On each panel of the true x, a polynomial stands for the density, by its values at Gauss's nodes.
The integral of that times a Gaussian is known, so the panels have to resolve the density, but not
the errors, which may even be 0. Nor need they be narrower than any error, so a jump or a sharp peak
adds little work for each event.
"""

import math
from typing import Any, NamedTuple

import attrs
import numpy as np
from scipy import special

from plugfit.inputs import Symbolic, frozen
from plugfit.kernels import Floats, In2, Ints, IntsIn1, Out1, summing_kernel, threads

from . import gaussians
from .adapting import finest_width, is_full
from .gaussians import REACH
from .mesh import ORDER, Densities, Mesh, Rule, gauss, lobatto, runs
from .region import Ranges

_TINY = 1e-150  # stands for an error of 0, so as to divide by it
_MARGIN = 5  # a polynomial's misfit that is left alone, over that which is refined to
_BLOCK = 2048  # events, whose temporary arrays stay in the processor's cache
_NARROWEST = 1e-7  # of the events' span: with errors of 0, a jump is followed so closely
_MOST_HALVINGS = 50


def _lagrange_at(places: Floats) -> Floats:
    powers = np.ones((ORDER, len(places)))
    for power in range(1, ORDER):
        np.multiply(powers[power - 1], places, out=powers[power])
    return powers.T @ gaussians.LAGRANGE


def chance_within(ranges: Ranges, true_x: Floats, sigma: Floats) -> Floats:
    """That an event at the true x is measured in one of the ranges."""
    both = np.array(np.broadcast_arrays(true_x, np.maximum(sigma, _TINY)), float)
    chances = np.zeros(both.shape[1:])
    gaussians.add_chances(np.array(ranges, float), both.reshape(2, -1), chances.reshape(-1))
    return chances


def binned(ranges: Ranges, edges: Floats, true_x: Floats, masses: Floats, sigma: Floats) -> Floats:
    """What is measured in each bin and within the ranges, of these masses at rising true x. It has
    a row for each error."""
    ends = np.array([np.clip(edges, low, high) for low, high in ranges])
    below, sigma = np.empty((len(sigma), ends.size)), np.maximum(sigma, _TINY)
    gaussians.masses_below(ends.ravel(), np.array([true_x, masses], float), sigma, below)
    return np.diff(below.reshape(-1, *ends.shape)).sum(axis=1)


def measured(ranges: Ranges, true_x: Floats, sigma: Floats, rng: np.random.Generator) -> Floats:
    """Draw each event's measured x, given that it lies in one of the ranges."""
    below = np.cumsum([chance_within((own,), true_x, sigma) for own in ranges], axis=0)
    chosen = np.sum(below[:-1] < rng.random(true_x.shape) * below[-1], axis=0)
    low, high = np.moveaxis(np.array(ranges)[chosen], -1, 0)
    sigma = np.maximum(sigma, _TINY) * np.where(low > true_x, -1, 1)  # mirrored into the left tail
    first, last = special.ndtr((low - true_x) / sigma), special.ndtr((high - true_x) / sigma)
    pulls = special.ndtri(first + rng.random(true_x.shape) * (last - first))
    return np.clip(true_x + sigma * pulls, low, high)


class Band(NamedTuple):
    """A matrix with a column for each node of so many `panels`. Row i is 0 except in a run of
    panels from `firsts[i]` on, whose `entries` lie from `starts[i]` to before `starts[i + 1]`."""

    entries: Floats
    firsts: Ints
    starts: Ints
    panels: int

    def times(self, vector: Any) -> Any:
        """Its product with a vector, which may be a stand-in."""
        rows, lengths = len(self.firsts), np.diff(self.starts)
        if not isinstance(vector, Symbolic):
            found = np.empty(rows)
            panels = np.array(vector, float).reshape(-1, ORDER)
            _band_product(self.entries, self.firsts, self.starts, panels, found)
            return found
        # As a sparse matrix it would be copied several times, which takes longer than the fit.
        from ...engines.compiled.transforms.matrices import Banded

        spans = ORDER * np.column_stack([self.firsts, lengths, self.starts[:-1]]).astype(float)
        shapes = (ORDER * self.panels,), self.entries.shape, spans.shape
        product = Banded(shapes, (rows,), 1 << self.entries.size.bit_length())
        return product(vector, self.entries, spans)


@attrs.frozen(eq=False, slots=False)
class Convolution:
    """The panels between rising `breaks`, for errors of `least_sigma` and more.

    Its methods take a sorted mesh that has these breaks too, and integrates the density.
    """

    breaks: Floats
    least_sigma: float
    _kept: list[tuple[Floats, Floats, Band]] = attrs.field(factory=list, init=False)
    _projections: list[tuple[Mesh, Band]] = attrs.field(factory=list, init=False)  # the last one

    def __reduce__(self) -> tuple[Any, ...]:
        return Convolution, (self.breaks, self.least_sigma)  # the matrix is large

    def _in_panels(self, mesh: Mesh, rule: Rule) -> tuple[Ints, Floats]:
        """Each cell's panel, and the panel's Lagrange polynomials at each node of the cell."""
        panels = np.searchsorted(self.breaks, mesh.lows[:, 0], "right") - 1
        lows, widths = self.breaks[panels, None], np.diff(self.breaks)[panels, None]
        shares = (mesh.lows - lows + mesh.widths * rule.nodes) / widths
        return panels, _lagrange_at(2 * shares.ravel() - 1).reshape(len(mesh), -1, ORDER)

    def projection(self, mesh: Mesh) -> Band:
        """From the density at the mesh's nodes to its best polynomials, by least squares."""
        for own, band in self._projections:
            if own is mesh:
                return band
        band = self._new_projection(mesh)
        self._projections[:] = [(mesh, band)]
        return band

    def _new_projection(self, mesh: Mesh) -> Band:
        rule = gauss(1)
        panels, basis = self._in_panels(mesh, rule)
        shares = mesh.widths * rule.weights / np.diff(self.breaks)[panels, None]
        blocks = basis * shares[:, :, None] / rule.weights
        cells = np.searchsorted(panels, np.arange(len(self.breaks)))  # where each panel's begin
        firsts, ends = np.repeat(cells[:-1], ORDER), np.repeat(cells[1:], ORDER)
        rows, own = runs(firsts, ends)
        starts = np.append(0, np.cumsum(ends - firsts))
        return Band(blocks[own, :, rows % ORDER], firsts, starts, len(mesh))

    def resolving(
        self, mesh: Mesh, density: Densities, floor: float, tolerance: float
    ) -> tuple["Convolution", Mesh]:
        """Panels whose polynomials follow the density to well within this relative tolerance,
        unless they are narrower than any error; and the mesh, cut to match. Itself, if they do.

        Where the density is below the `floor`, the tolerance is relative to that.
        """
        own, narrowest = self, max(self.least_sigma, _NARROWEST * mesh.frame.span[0])
        for _ in range(_MOST_HALVINGS):
            lows, highs = own.breaks[:-1], own.breaks[1:]
            least = np.maximum(narrowest, finest_width(lows, highs))
            misfits = np.where(highs - lows > least, own._misfits(mesh, density, floor), 0.0)
            is_coarse = misfits > tolerance / _MARGIN
            if is_full(mesh) or not np.any(misfits > tolerance if own is self else is_coarse):
                break
            middles = ((lows + highs) / 2)[is_coarse]
            own = Convolution(np.union1d(own.breaks, middles), own.least_sigma)
            mesh = mesh.cut(0, middles)
        return own, mesh

    def _misfits(self, mesh: Mesh, density: Densities, floor: float) -> Floats:
        """Of each panel's polynomial, beside the density's greatest size there."""
        polynomials = self.projection(mesh).times(density(mesh.nodes)[0]).reshape(-1, ORDER)
        panels, basis = self._in_panels(mesh, lobatto(1))
        heights = mesh.heights(density, lobatto(1))[0]
        gaps = (basis @ polynomials[panels, :, None])[:, :, 0] - heights
        cells = np.searchsorted(panels, np.arange(len(polynomials)))
        worst, size = (np.maximum.reduceat(np.abs(a).max(axis=1), cells) for a in (gaps, heights))
        return worst / (size + floor)

    def kept_kernel(self, x: Floats, sigma: Floats) -> Band:
        """The `kernel`, made only once for the events that are being fitted."""
        for own_x, own_sigma, band in self._kept:
            if np.array_equal(x, own_x) and np.array_equal(sigma, own_sigma):
                return band
        band = self.kernel(x, sigma)
        self._kept[:] = [(x, sigma, band)]
        return band

    def kernel(self, x: Floats, sigma: Floats) -> Band:
        """From the polynomials to the convolution at each x, with the error that goes with it."""
        breaks, sigma = self.breaks, np.maximum(sigma, _TINY)
        count = len(breaks) - 1
        firsts = np.minimum(np.searchsorted(breaks[1:], x - REACH * sigma), count - 1)
        ends = np.maximum(np.searchsorted(breaks[:-1], x + REACH * sigma, "right"), firsts + 1)
        starts, rule = np.append(0, np.cumsum(ends - firsts)), gauss(1)
        entries = np.empty((starts[-1], ORDER))
        log_weights = np.log(np.outer(np.diff(breaks), rule.weights) / math.sqrt(2 * math.pi))
        nodes = np.outer(np.diff(breaks), rule.nodes[0])

        def fill(block: int) -> None:
            """NumPy's exp works on several numbers at once, so it comes between two loops."""
            first = block * _BLOCK
            rows, own_starts = slice(first, first + _BLOCK), starts[first : first + _BLOCK + 1]
            events = np.array([x[rows], sigma[rows]]), firsts[rows], own_starts, breaks
            gaussians.write_exponents(*events, nodes, log_weights, entries)
            own = entries[own_starts[0] : own_starts[-1]]
            np.exp(own, out=own)
            gaussians.integrate_wide_panels(*events, entries)

        threads.for_each(fill, -(-len(x) // _BLOCK))
        # An exact x at the very end of the panels would lose the half that lies beyond.
        entries[starts[:-1][(sigma == _TINY) & ((x == breaks[0]) | (x == breaks[-1]))]] *= 2
        return Band(frozen(entries), firsts, starts, count)


@summing_kernel
def _band_product(entries: In2, firsts: IntsIn1, starts: IntsIn1, panels: In2, found: Out1) -> None:
    for row in range(len(found)):
        total = 0.0
        for place in range(starts[row], starts[row + 1]):
            panel = firsts[row] + place - starts[row]
            for node in range(ORDER):
                total += entries[place, node] * panels[panel, node]
        found[row] = total
