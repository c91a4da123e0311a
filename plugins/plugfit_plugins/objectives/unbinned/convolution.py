"""Convolve a density with each event's own Gaussian error, by one constant sparse matrix.

On each panel of the true x, the polynomial through the nodes stands for the density.
The integral of that times a Gaussian is known, so the panels have to resolve the density, but not
the errors, which may even be 0. Panels much narrower than any error are merged first, so a jump or
a sharp peak adds no work for each event.
"""

import functools
import math
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from scipy import special

from plugfit.kernels import Floats

from .adapting import can_halve, is_full
from .mesh import ORDER, Densities, Mesh, gauss, lobatto, runs
from .region import Ranges

if TYPE_CHECKING:
    from scipy.sparse import csr_array

REACH = 8.0  # standard deviations, beyond which a Gaussian holds 1e-15
_WIDE = 4.0  # standard deviations: over a narrower panel, Gauss's rule integrates a Gaussian
_TINY = 1e-150  # stands for an error of 0, so as to divide by it
_SETTLED, _AIM = 1e-4, 3e-6  # a polynomial's relative misfit: to leave alone, and to refine to
_MOST_HALVINGS = 50


@functools.cache
def _lagrange() -> Floats:
    """Column j has the coefficients of the polynomial on (-1, 1) that is 1 at node j alone."""
    return np.linalg.inv(np.vander(2 * gauss(1).nodes[0] - 1, increasing=True)).astype(float)


def _lagrange_at(places: Floats) -> Floats:
    return np.vander(places, ORDER, increasing=True) @ _lagrange()


def _between(low: Any, high: Any) -> Floats:
    """The standard normal's probability, which keeps its digits in both tails."""
    sign = np.where(low > 0, -1.0, 1.0)
    return np.abs(special.ndtr(sign * high) - special.ndtr(sign * low))


def chance_within(ranges: Ranges, true_x: Floats, sigma: Floats) -> Floats:
    """That an event at the true x is measured in one of the ranges."""
    scale = 1 / np.maximum(sigma, _TINY)
    chances = (_between((low - true_x) * scale, (high - true_x) * scale) for low, high in ranges)
    return functools.reduce(np.add, chances)


def binned(ranges: Ranges, edges: Floats, true_x: Floats, masses: Floats, sigma: float) -> Floats:
    """What is measured in each bin and within the ranges, of these masses at rising true x."""
    ends = np.array([np.clip(edges, low, high) for low, high in ranges])
    # Those far below an end count in full, and those far above it not at all.
    firsts, lasts = (np.searchsorted(true_x, ends.ravel() + s * REACH * sigma) for s in (-1, 1))
    owners, near = runs(firsts, lasts)
    chances = special.ndtr((ends.ravel()[owners] - true_x[near]) / max(sigma, _TINY))
    below = np.append(0, masses).cumsum()[firsts]
    below += np.bincount(owners, chances * masses[near], ends.size)
    return np.diff(below.reshape(ends.shape)).sum(axis=0)


def measured(ranges: Ranges, true_x: Floats, sigma: Floats, rng: np.random.Generator) -> Floats:
    """Draw each event's measured x, given that it lies in one of the ranges."""
    below = np.cumsum([chance_within((own,), true_x, sigma) for own in ranges], axis=0)
    chosen = np.sum(below[:-1] < rng.random(true_x.shape) * below[-1], axis=0)
    low, high = np.moveaxis(np.array(ranges)[chosen], -1, 0)
    sigma = np.maximum(sigma, _TINY) * np.where(low > true_x, -1, 1)  # mirrored into the left tail
    first, last = special.ndtr((low - true_x) / sigma), special.ndtr((high - true_x) / sigma)
    pulls = special.ndtri(first + rng.random(true_x.shape) * (last - first))
    return np.clip(true_x + sigma * pulls, low, high)


def resolving(mesh: Mesh, density: Densities, events: Floats, least_sigma: float) -> Mesh:
    """A mesh on whose wide panels the polynomials follow the density; the same, if they do."""
    first, check = mesh, lobatto(1)
    to_check = _lagrange_at(2 * check.nodes[0] - 1).T
    at_events = density(events)
    # Far below the density at any event, its shape does not matter.
    floor = np.min(at_events[at_events > 0], initial=np.abs(density(mesh.nodes)).max())
    for _ in range(_MOST_HALVINGS):
        heights = mesh.heights(density, gauss(1))[0]
        misfits = np.abs(heights @ to_check - mesh.heights(density, check)[0]).max(axis=1)
        misfits /= np.abs(heights).max(axis=1) + floor
        misfits[(mesh.widths[:, 0] <= least_sigma) | ~can_halve(mesh)[:, 0]] = 0
        if is_full(mesh) or not np.any(misfits > (_SETTLED if mesh is first else _AIM)):
            break
        mesh = mesh.halved(misfits[:, None] > _AIM)
    return first if mesh is first else mesh.in_order()


@attrs.frozen(eq=False, slots=False)
class Convolution:
    """For a density at the nodes of a sorted mesh without gaps, and errors of `least_sigma` up."""

    mesh: Mesh
    least_sigma: float
    _kept: list[tuple[Floats, Floats, "csr_array"]] = attrs.field(factory=list, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Convolution, (self.mesh, self.least_sigma)  # the matrices are large

    @functools.cached_property
    def _breaks(self) -> Floats:
        """The ends of the merged panels, which are either the mesh's or under `least_sigma`."""
        breaks = np.append(self.mesh.lows[:, 0], self.mesh.highs[-1, 0])
        step = max(self.least_sigma, _TINY) / 2
        steps = np.floor((breaks - self.mesh.frame.middle[0]) / step)
        is_kept = np.ones(len(breaks), bool)
        is_kept[1:-1] = (steps[1:-1] != steps[:-2]) | (np.diff(breaks)[1:] > step)
        return breaks[is_kept]

    @functools.cached_property
    def merging(self) -> "csr_array":
        """From the density at the mesh's nodes to its best polynomials on the merged panels."""
        nodes, breaks = self.mesh.nodes[0], self._breaks
        panels = np.repeat(np.searchsorted(breaks, self.mesh.lows[:, 0], "right") - 1, ORDER)
        widths = np.diff(breaks)[panels]
        places = 2 * (nodes - breaks[panels]) / widths - 1
        entries = _lagrange_at(places) * (self.mesh.weights / widths)[:, None] / gauss(1).weights
        starts = np.arange(len(nodes) + 1)
        return _by_panels(entries, panels, starts, len(breaks) - 1).T.tocsr()

    def kept_kernel(self, x: Floats, sigma: Floats) -> "csr_array":
        """The `kernel`, made only once for the events that are being fitted."""
        for own_x, own_sigma, kernel in self._kept:
            if np.array_equal(x, own_x) and np.array_equal(sigma, own_sigma):
                return kernel
        kernel = self.kernel(x, sigma)
        self._kept[:] = [(x, sigma, kernel)]
        return kernel

    def kernel(self, x: Floats, sigma: Floats) -> "csr_array":
        """From those polynomials to the convolution at each x, with the error that goes with it."""
        breaks, sigma = self._breaks, np.maximum(sigma, _TINY)
        firsts = np.searchsorted(breaks[1:], x - REACH * sigma)
        ends = np.maximum(np.searchsorted(breaks[:-1], x + REACH * sigma, "right"), firsts)
        events, panels = runs(firsts, ends)
        # Each Gaussian, in the coordinate that runs from -1 to 1 across the panel.
        halves = np.diff(breaks)[panels] / 2
        means, widths = (x[events] - breaks[panels]) / halves - 1, sigma[events] / halves
        entries = _by_gauss(means, widths)
        is_wide = _WIDE * widths < 2
        entries[is_wide] = _moments(means[is_wide], widths[is_wide]) @ _lagrange()
        # An exact x at the very end of the mesh would lose the half that lies beyond.
        is_at_end = (sigma == _TINY) & ((x == breaks[0]) | (x == breaks[-1]))
        entries[is_at_end[events]] *= 2
        return _by_panels(entries, panels, np.append(0, np.cumsum(ends - firsts)), len(breaks) - 1)


def _by_panels(entries: Floats, panels: Any, starts: Any, count: int) -> "csr_array":
    """A matrix with a column for each node of so many panels. Its row i has the entries of the
    panels from `starts[i]` to before `starts[i + 1]`."""
    from scipy.sparse import csr_array

    columns = (ORDER * panels)[:, None] + np.arange(ORDER)
    shape = len(starts) - 1, ORDER * count
    return csr_array((entries.ravel(), columns.ravel(), ORDER * starts), shape)


def _by_gauss(means: Floats, widths: Floats) -> Floats:
    """Each Gaussian at the nodes on (-1, 1), times their weights."""
    rule = gauss(1)
    entries = np.subtract.outer(means, 2 * rule.nodes[0] - 1)
    entries *= entries
    entries *= (-0.5 / widths**2)[:, None]
    np.exp(entries, out=entries)
    entries *= np.outer(math.sqrt(2 / math.pi) / widths, rule.weights)
    return entries


def _moments(means: Floats, widths: Floats) -> Floats:
    """The integrals over (-1, 1) of each Gaussian times 1, u, u² and so on, by parts."""
    lower, upper = (-1 - means) / widths, (1 - means) / widths
    at_lower, at_upper = (
        widths / math.sqrt(2 * math.pi) * np.exp(-0.5 * end * end) for end in (lower, upper)
    )
    moments = [_between(lower, upper)]
    for power in range(ORDER - 1):
        following = means * moments[-1] - at_upper + (-1) ** power * at_lower
        moments.append(following + power * widths**2 * moments[-2] if power else following)
    return np.array(moments).T
