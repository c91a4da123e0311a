"""What a density or a CDF gives in each bin of a histogram with any number of axes."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ...kit.quadrature import gauss_legendre

AtEachBin = Callable[[Any], Any]  # the model, given an x for each bin, or a stack of such grids

# A call for each node gives the quickest trace to run, but one that is slow to make. With more
# nodes than this in a cell, one call gets them all.
_MOST_CALLS = 16
# Of a CDF, added to each bin. Far in its upper tail the difference is lost in rounding, and a count
# there, as at a poor start, would be impossible.
_LEAST_RISE = 1e-12


class Bins(NamedTuple):
    """All the bins, also those that are left out: for each axis, an array in the shape of y."""

    lows: Sequence[Floats]
    highs: Sequence[Floats]

    @classmethod
    def of(cls, data: pf.Data) -> "Bins | None":
        """None if x holds no edges. An overflow bin has its infinite edge here."""
        if (edges := (data.whole or data).edges) is None:
            return None
        lows, highs = (list(side) if isinstance(side, tuple) else [side] for side in edges)
        for axis, (is_open_below, is_open_above) in enumerate(data.open_ends or ()):
            if is_open_below:
                lows[axis] = np.where(lows[axis] == lows[axis].min(), -np.inf, lows[axis])
            if is_open_above:
                highs[axis] = np.where(highs[axis] == highs[axis].max(), np.inf, highs[axis])
        return cls(lows, highs)

    def integrals(self, density: AtEachBin, nodes: int) -> Any:
        """By a Gauss-Legendre rule with so many nodes along each axis."""
        widths = [high - low for low, high in zip(self.lows, self.highs, strict=True)]
        places, weights = gauss_legendre(nodes)
        along = [
            [low + place * width for place in places]
            for low, width in zip(self.lows, widths, strict=True)
        ]
        points = [*itertools.product(*along)]
        shares = [*map(math.prod, itertools.product(weights, repeat=len(along)))]
        if len(along) == 1 or len(points) <= _MOST_CALLS:
            mean = sum(share * density(_as_x(x)) for x, share in zip(points, shares, strict=True))
        else:
            heights = density(tuple(np.array(axis) for axis in zip(*points, strict=True)))
            mean = (np.array(shares) @ heights.reshape(len(points), -1)).reshape(widths[0].shape)
        return mean * functools.reduce(operator.mul, widths)

    def differences(self, cdf: AtEachBin) -> Any:
        """The CDF at each bin's corners, differenced along one axis after another."""

        def across(corner: tuple[Floats, ...]) -> Any:
            if (axis := len(corner)) == len(self.lows):
                is_top = all(map(operator.is_, corner, self.highs))
                return cdf(_as_x(corner)) * (1 + _LEAST_RISE) if is_top else cdf(_as_x(corner))
            return across((*corner, self.highs[axis])) - across((*corner, self.lows[axis]))

        return across(())


def _as_x(coordinates: tuple[Floats, ...]) -> Any:
    return coordinates if len(coordinates) > 1 else coordinates[0]
