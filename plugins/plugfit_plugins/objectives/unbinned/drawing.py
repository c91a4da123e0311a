"""Draw events from a density on a mesh."""

from collections.abc import Callable

import numpy as np

from plugfit.kernels import Floats, Ints

from .mesh import Densities, Mesh, lobatto

_STEPS = 128  # of even density to a panel
CEILING_ORDER = 5  # nodes along each axis of half a cell, whose highest gives its ceiling
_HEADROOM = 1.12  # for each axis: a resolved peak rises at most 9% above the nodes beside it


def by_inversion(mesh: Mesh, density: Densities, shares: Floats) -> Floats:
    """For one predictor and a sorted mesh: the x below which these shares of the density lie."""
    widths = np.repeat(mesh.widths[:, 0] / _STEPS, _STEPS)
    lows = (mesh.lows + mesh.widths * (np.arange(_STEPS) / _STEPS)).ravel()
    masses = density((lows + widths / 2)[None])[0] * widths
    below = np.append(0, masses).cumsum()
    # Each step has both of its ends in the table, so that no event falls into a gap of the support.
    highs = np.minimum(lows + widths, np.repeat(mesh.highs[:, 0], _STEPS))
    ends = np.column_stack([lows, highs]).ravel()
    return np.interp(shares * below[-1], np.repeat(below, 2)[1:-1], ends)


def ceilings(mesh: Mesh, densities: Densities) -> Floats:
    """For each density, a height that it stays under in each cell."""
    heights = mesh.heights(densities, lobatto(mesh.dimensions, CEILING_ORDER))
    tops = np.max(heights, axis=2, where=np.isfinite(heights), initial=0.0)
    return tops * _HEADROOM**mesh.dimensions


def by_rejection(
    mesh: Mesh,
    tops: Floats,
    height: Callable[[Floats, Ints], Floats],
    owners: Ints,
    rng: np.random.Generator,
) -> Floats:
    """A point for each of the `owners`, from the density of that number.

    `tops` are their `ceilings`, and `height` gives them at some points, each for its own owner.
    """
    below = np.cumsum(tops * mesh.volumes, axis=1)
    # Density i takes the stretch from i to i + 1, so that one search serves them all.
    table = (below / below[:, -1:] + np.arange(len(tops))[:, None]).ravel()
    if not np.isfinite(table).all():
        raise ZeroDivisionError("a density is zero all over the support")
    points, pending = np.empty((mesh.dimensions, len(owners))), np.arange(len(owners))
    while len(pending):
        own = owners[pending]
        cells = np.searchsorted(table, own + rng.random(len(own)), "right") - own * len(mesh)
        cells = np.minimum(cells, len(mesh) - 1)
        trials = mesh.lows.T[:, cells]
        trials += mesh.widths.T[:, cells] * rng.random(trials.shape)
        is_taken = rng.random(len(own)) * tops[own, cells] < height(trials, own)
        points[:, pending[is_taken]] = trials[:, is_taken]
        pending = pending[~is_taken]
    return points
