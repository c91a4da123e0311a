"""Where each parameter may lie before the data are seen: between its bounds, or by its prior."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from plugfit.cost import Cost
from plugfit.inputs import elements, name_and_index
from plugfit.kernels import Floats

from ....priors.correlated import Correlated
from ....priors.independent import Independent

_LEVELS = special.ndtr(np.linspace(-6, 6, 241))  # of the quantiles that stand for a prior


class Range(NamedTuple):
    """A density that is constant between `edges`, below which it has these probabilities."""

    edges: Floats
    levels: Floats

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Independent values."""
        return np.interp(rng.random(count), self.levels, self.edges)

    def log_density(self, values: Floats) -> Floats:
        """It is normalised, and -inf outside the edges."""
        edges, levels = self
        above = edges[1:-1].searchsorted(values) + 1
        heights = (levels[above] - levels[above - 1]) / (edges[above] - edges[above - 1])
        return np.where((edges[0] <= values) & (values <= edges[-1]), np.log(heights), -math.inf)


def ranges_of(cost: Cost) -> dict[int, Range]:
    """By place, for the free parameters that have a proper prior or two bounds."""
    quantiles, found = dict(_prior_quantiles(cost)), {}
    for place, name in enumerate(cost.parameters.names):
        low, high = cost.parameters.limits[:, place].tolist()
        own = quantiles.get(name)
        if own is not None and np.isfinite(own).all():
            edges = np.unique(own.clip(low, high))
            levels = np.interp(edges, own, _LEVELS)
            if levels[-1] > levels[0]:
                found[place] = Range(edges, (levels - levels[0]) / (levels[-1] - levels[0]))
        elif math.isfinite(high - low):
            found[place] = Range(np.array([low, high]), np.array([0.0, 1.0]))
    return found


def _prior_quantiles(cost: Cost) -> Iterator[tuple[str, Floats]]:
    """Each element that a distribution is given for, and its quantiles at `_LEVELS`."""
    for part in cost.priors:
        prior: Any = part.objective
        density = prior.density
        if prior.is_users:  # a penalty has no quantiles
            continue
        shapes = {n: () if name_and_index(n)[1] else cost.parameters.shapes[n] for n in prior.names}
        names = [element for name, shape in shapes.items() for element in elements(name, shape)]
        if isinstance(density, Correlated):
            is_normal = density.dof == math.inf
            scores = special.ndtri(_LEVELS) if is_normal else special.stdtrit(density.dof, _LEVELS)
            table = density.mean + np.outer(scores, np.sqrt(density.matrix.diagonal()))
            yield from zip(names, table.T, strict=True)
        elif isinstance(density, Independent) and hasattr(density.distribution, "ppf"):
            (shape,) = shapes.values()
            table = density.distribution.ppf(_LEVELS.reshape(-1, *[1] * len(shape)))
            table = np.broadcast_to(table, (len(_LEVELS), *shape))
            for index, name in zip(np.ndindex(shape), names, strict=True):
                if index not in prior.overruled:
                    yield name, table[:, *index]
