"""A Gaussian spot on a plane."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats, Ints

from ..kit import options
from ..kit.shapes import Columns, Curves, Shape
from ..kit.shapes.boxes import box_sums, boxes, center_and_width
from ..kit.shapes.preparation import pair
from .gaussian import FWHM_PER_SIGMA

_MOST_CELLS = 256  # along each axis of the grid that the search works on


def _cells(coordinate: Floats) -> tuple[Floats, Ints]:
    """The positions of the grid's lines, and the line nearest to each point."""
    lines, nearest = np.unique(coordinate, return_inverse=True)
    most = min(_MOST_CELLS, 2 * math.isqrt(len(coordinate)))
    if len(lines) <= most:
        return lines, nearest
    middles = (np.arange(most) + 0.5) * (len(lines) / most)
    return lines[middles.astype(int)], nearest * most // len(lines)


@attrs.frozen
class Gaussian2D(Shape):
    """height·exp(-(u² + v²)/2), where u = (X - center_x)/sigma_x, and v likewise.

    x is a pair (X, Y) of grids or columns, or an array of shape (2, ...).
    Derived: `volume`, `fwhm_x` and `fwhm_y`; if tilted, the `angle` of the long axis in radians.

    Options:
        tilted: add the correlation rho between X and Y. Unlike an angle, it is still determined
            when the spot is round.
    """

    tilted: bool = options.switch(False)
    linear: ClassVar = ("height",)
    positive: ClassVar = ("sigma_x", "sigma_y")
    dimensions: ClassVar = 2
    search_order: ClassVar = 3

    @cached_property
    def names(self) -> tuple[str, ...]:
        return ("height", "center_x", "center_y", *self.positive, *("rho",) * self.tilted)

    def curve(self, x: Any, **values: Any) -> Any:
        """The surface at the pair of coordinates x."""
        u, v = (
            (axis - values[f"center_{name}"]) * (1 / values[f"sigma_{name}"])
            for name, axis in zip("xy", pair(x), strict=True)
        )
        if self.tilted:
            v = (v - values["rho"] * u) * (1 / np.sqrt(1 - values["rho"] ** 2))
        return values["height"] * np.exp(-0.5 * (u * u + v * v))

    def limits(self) -> Mapping[str, tuple[float, float]]:
        return {**super().limits(), **({"rho": (-1.0, 1.0)} if self.tilted else {})}

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        wide, tall, rho = values["sigma_x"], values["sigma_y"], values.get("rho", 0.0)
        found = {
            "volume": 2 * math.pi * values["height"] * wide * tall * np.sqrt(1 - rho**2),
            "fwhm_x": FWHM_PER_SIGMA * wide,
            "fwhm_y": FWHM_PER_SIGMA * tall,
        }
        if self.tilted:
            found["angle"] = 0.5 * np.arctan2(2 * rho * wide * tall, wide**2 - tall**2)
        return found

    def search(self, curves: Curves) -> list[Columns]:
        """The rectangle that fits best, with the points moved to a grid."""
        (xs, column), (ys, row) = map(_cells, curves.x)
        across, down = boxes(len(xs), 2.0), boxes(len(ys), 2.0)
        cell = row * len(xs) + column
        order = cell.argsort(kind="stable")
        filled, firsts = np.unique(cell[order], return_index=True)

        def summed(values: Floats) -> Floats:
            leading = values.shape[:-1]
            grid = np.zeros((*leading, len(ys) * len(xs)))
            grid[..., filled] = np.add.reduceat(values[..., order], firsts, axis=-1)
            strips = box_sums(grid.reshape(*leading, len(ys), len(xs)), *across)
            return box_sums(strips.mT, *down).reshape(*leading, -1)

        best = np.abs(curves.matches(summed)).argmax(axis=1)[:, None]
        (lefts, rights), (tops, bottoms) = across, down
        i, j = np.divmod(best, len(tops))
        found = {"rho": np.zeros(best.shape)} if self.tilted else {}
        found["center_x"], found["sigma_x"] = center_and_width(xs, lefts[i], rights[i])
        found["center_y"], found["sigma_y"] = center_and_width(ys, tops[j], bottoms[j])
        return [found]

    def scales(self, values: Columns, curves: Curves) -> Columns:
        room = {"rho": 1 - np.abs(values["rho"])} if self.tilted else {}
        return {"center_x": values["sigma_x"], "center_y": values["sigma_y"], **room}


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"gaussian-2d": Gaussian2D}
