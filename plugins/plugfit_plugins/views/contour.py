"""The joint region of two parameters, from the profiled cost."""

import warnings
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from .profiling.profiler import Profiler


@attrs.frozen(eq=False)
class Contour:
    """A closed curve, cut off at any bounds. As an array it has shape (points, 2)."""

    names: tuple[str, str]
    x: Floats = attrs.field(repr=False)
    y: Floats = attrs.field(repr=False)
    level: float
    flags: tuple[str, ...]
    result: pf.Result = attrs.field(repr=False)

    @property
    def ok(self) -> bool:
        return not self.flags

    @property
    def points(self) -> Floats:
        return np.column_stack([self.x, self.y])

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        return self.points.astype(dtype or float)

    def plot(self, **options: Any) -> Any:
        return pf.views.create("plot-contour")(self, **options)


@attrs.frozen
class Contours:
    """What `Result.contour` calls. It cuts the region into slices, and so follows a banana."""

    def __call__(self, result: pf.Result, a: str, b: str, level: float, points: int) -> Contour:
        i, j = result.place(a), result.place(b)
        rise = result.rise(level, 2, [i, j])
        if i == j:
            raise pf.InputError(f"A contour needs two different parameters, not {a} twice.")
        if not isinstance(points, int) or not 8 <= points <= 10_000:
            raise pf.InputError(f"points is {points!r}. Give a whole number from 8 to 10,000.")
        with np.errstate(all="ignore"):
            profiler, height, slices = Profiler(result, [i, j]), result.cost + rise, points // 2
            tips = profiler.limits([i], rise).points
            _require_closed(tips, a, level)
            shares = (1 - np.cos(np.linspace(0, np.pi, slices))) / 2  # closer near the tips
            grid = tips[0, i] + (tips[1, i] - tips[0, i]) * shares
            ridge, floors = profiler.ridge(i, grid, tips)
            edge = np.vstack([ridge, ridge[::-1]])
            floors = np.concatenate([floors, floors[::-1]])
            room = np.sqrt((height - floors) / profiler.unit)
            rays = np.flatnonzero(floors < height - 1e-3 * rise)
            ways = np.outer(room * np.repeat([-1, 1], slices), profiler.way(j, given=i))[rays]
            held = np.tile(np.isin(np.arange(len(result.x)), [i, j]), (len(rays), 1))
            axes = np.full(len(rays), j)
            edge[rays] = profiler.ends(edge[rays], floors[rays], ways, axes, held, height).points
            _require_closed(edge, b, level)
        if profiler.flags:
            warnings.warn(" ".join(profiler.flags), pf.FitWarning, stacklevel=3)
        closed = np.vstack([edge, edge[:1]])
        return Contour((a, b), closed[:, i], closed[:, j], level, profiler.flags, result)


def _require_closed(points: Floats, name: str, level: float) -> None:
    if not np.isfinite(points).all():
        raise pf.InputError(
            f"The {100 * level:.4g}% region is open in {name}. Lower the level, or bound {name}."
        )


@pf.hookimpl
def plugfit_views() -> dict[str, type]:
    return {"contour": Contours}
