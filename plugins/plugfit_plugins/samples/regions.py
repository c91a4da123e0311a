"""Joint regions from draws."""

import math
from collections.abc import Sequence

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats
from plugfit.protocols import Bools
from plugfit.results import check_level

_MOST_NEIGHBOURS = 100  # they give the density to 10%, and more only take longer


def region(samples: pf.Samples, names: Sequence[str], level: float) -> Bools:
    """Which draws lie in the smallest joint region of that probability, as a boolean array.

    For all the parameters of a chain these are the draws of lowest cost. Otherwise they are
    those with the nearest neighbours.
    """
    if samples.rule == "jackknife":
        raise pf.InputError('Jackknife draws are no distribution. Use "bootstrap" or "mcmc".')
    columns, heights = samples.columns(), samples.costs
    for name in set(names) - columns.keys():
        raise pf.InputError(f"There is no parameter {name!r}. {pf.suggest(name, columns)}")
    if heights is None or (names and set(names) != set(samples.names)):
        points = np.column_stack([columns[name] for name in names or samples.names])
        heights = _distances_to_neighbours(points)
    return heights <= np.quantile(heights, check_level(level))


def _distances_to_neighbours(points: Floats) -> Floats:
    """How far each point is from its √n-th neighbour, with scales and correlations taken out."""
    from scipy.spatial import KDTree

    standardised = (points - points.mean(axis=0)) / (points.std(axis=0) + 1e-300)
    whitened = np.linalg.svd(standardised, full_matrices=False)[0]
    rank = min(math.isqrt(len(points)), _MOST_NEIGHBOURS) + 1  # the nearest is the point itself
    distances, _ = KDTree(whitened).query(whitened, [rank])
    return distances[:, 0]
