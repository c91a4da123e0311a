"""The joint region of two parameters, from the profiled cost."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from numpy.typing import DTypeLike

import plugfit as pf
from plugfit.kernels import Floats

from .profiling.crossings import Searches
from .profiling.profiler import Profiler

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@attrs.frozen(eq=False)
class Contour:
    """The boundary of two parameters' joint confidence region, from `Result.contour`.

    It is a closed curve, cut off at any bounds. As an array it has shape (points, 2).

    Attributes:
        names: the two parameters.
        x, y: their values round the curve. The last point repeats the first.
        level: the probability with which such a region covers both true values at once.
        flags: a sentence for each reason to doubt it, such as a lower minimum met on the way.
        result: the fit.
    """

    names: tuple[str, str]
    x: Floats = attrs.field(repr=False)
    y: Floats = attrs.field(repr=False)
    level: float
    flags: tuple[str, ...]
    result: pf.Result = attrs.field(repr=False)

    @property
    def ok(self) -> bool:
        """Whether there are no `flags`."""
        return not self.flags

    @property
    def points(self) -> Floats:
        """`x` and `y` as the two columns of one array."""
        return np.column_stack([self.x, self.y])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return self.points.astype(dtype or float)

    def plot(self, **options: Any) -> Figure:
        """Draw the region with the best fit, and give the figure.

        It takes `levels`, `ellipse` and the options of every plot, such as `ax` and `title`.
        """
        return pf.views.create("plot-contour")(self, **options)


@attrs.frozen
class ContourView:
    """What `Result.contour` calls. It cuts the region into slices, and so follows a bend."""

    def __call__(self, result: pf.Result, a: str, b: str, level: float, points: int) -> Contour:
        i, j = result.place(a), result.place(b)
        rise = result.rise(level, 2, [i, j])
        if i == j:
            raise pf.InputError(f"A contour needs two different parameters, not {a} twice.")
        if not isinstance(points, int) or not 8 <= points <= 10_000:
            raise pf.InputError(f"points is {points!r}. Give a whole number from 8 to 10,000.")
        with np.errstate(all="ignore"):
            profiler = Profiler(result, [i, j])
            tips = profiler.interval_ends([i], rise).points
            _require_closed(tips, a, level)
            edge = _ends_of_slices(profiler, i, j, tips, rise, points // 2)
            _require_closed(edge, b, level)
        if profiler.flags:
            warnings.warn(" ".join(profiler.flags), pf.FitWarning, stacklevel=3)
        closed = np.vstack([edge, edge[:1]])
        return Contour((a, b), closed[:, i], closed[:, j], level, profiler.flags, result)


def _ends_of_slices(
    profiler: Profiler, i: int, j: int, tips: Floats, rise: float, slices: int
) -> Floats:
    """The region's lower ends in parameter j at so many values of i, and then its upper ends, back.

    `tips` are the region's two extreme points in i.
    """
    threshold = profiler.result.cost + rise
    low, high = tips[:, i]
    shares = (1 - np.cos(np.linspace(0, np.pi, slices))) / 2  # closer near the tips
    minima, costs = profiler.minima_along(i, low + (high - low) * shares, tips)
    edge, costs = np.vstack([minima, minima[::-1]]), np.concatenate([costs, costs[::-1]])
    errors_to_edge = np.sqrt((threshold - costs) / profiler.unit) * np.repeat([-1, 1], slices)
    inner = np.flatnonzero(costs < threshold - 1e-3 * rise)  # a slice at a tip has no width
    searches = Searches(
        origins=edge[inner],
        costs=costs[inner],
        directions=np.outer(errors_to_edge, profiler.direction(j, given=i))[inner],
        moved=np.full(len(inner), j),
        held=np.tile(np.isin(np.arange(edge.shape[1]), [i, j]), (len(inner), 1)),
    )
    edge[inner] = profiler.crossings(searches, threshold).points
    return edge


def _require_closed(points: Floats, name: str, level: float) -> None:
    if not np.isfinite(points).all():
        raise pf.InputError(
            f"The {100 * level:.4g}% region is open in {name}. Lower the level, or bound {name}."
        )


@pf.hookimpl
def plugfit_views() -> dict[str, type]:
    return {"contour": ContourView}
