"""Profile-likelihood intervals, as MINUIT's MINOS gives."""

import math
import warnings
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from .profiling import few_counts as count_limits
from .profiling.crossings import Ends
from .profiling.profiler import Profiler

_SIDES = ("lower", "upper")
_NEAR_PARABOLA = 0.15  # an end of one count lies 50 to 70% off where its error puts it


@attrs.frozen(eq=False)
class Profile:
    """An interval that unpacks as (low, high).

    Attributes:
        at_bound: for each end, whether it is the parameter's bound. The other is then a limit.
        rises: of the cost, that each end stands for. It is higher where few counts were seen.
        better: the values at a lower minimum than the fit's, if one was met.
    """

    name: str
    value: float
    low: float
    high: float
    level: float
    at_bound: tuple[bool, bool]
    rises: tuple[float, float]
    flags: tuple[str, ...]
    better: dict[str, Any] | None
    result: pf.Result = attrs.field(repr=False)
    _ends: Floats = attrs.field(repr=False)

    @property
    def ok(self) -> bool:
        return not self.flags

    def __iter__(self) -> Iterator[float]:
        return iter((self.low, self.high))

    def curve(self, points: int = 41) -> tuple[Floats, Floats]:
        """Values across and beyond the interval, and the rise at each: 1 at one standard error."""
        j = self.result.place(self.name)
        profiler = Profiler(self.result, [j])
        spare = 3 * self.result.errors.get(self.name, math.inf)
        spare = spare if math.isfinite(spare) else abs(self.value) or 1.0
        below, above = (
            1.6 * gap if math.isfinite(gap) else spare
            for gap in (self.value - self.low, self.high - self.value)
        )
        low = max(self.value - below, profiler.problem.lower[j])
        high = min(self.value + above, profiler.problem.upper[j])
        grid = np.linspace(low, high, points)
        ends = np.where(np.isfinite(self._ends), self._ends, self.result.x)
        with np.errstate(all="ignore"):
            _, costs = profiler.ridge(j, grid, ends)
            return grid, (costs - self.result.cost) / profiler.unit

    def plot(self, **options: Any) -> Any:
        return pf.views.create("plot-profile")(self, **options)

    def __str__(self) -> str:
        below, above = self.value - self.low, self.high - self.value
        line = f"{self.name} = {self.value:.6g} -{below:.3g} +{above:.3g} "
        line += f"({100 * self.level:.4g}%: {self.low:.6g} to {self.high:.6g}"
        for side, binds in zip(_SIDES, self.at_bound, strict=True):
            if binds:
                line += f"; the {side} end is its bound"
        return "\n".join([f"{line})", *self.flags])


def _flags_of_ends(name: str, ends: list[float], walls: list[bool]) -> Iterator[str]:
    for side, end, wall in zip(_SIDES, ends, walls, strict=True):
        if math.isinf(end):
            yield f"The data set no {side} limit on {name}. Quote the other end alone, or add data."
        elif wall:
            yield (
                f"The {side} end of {name} is where the model fails or jumps. Give a bound there "
                "if that is meant."
            )


def _allow_for_counts(
    profiler: Profiler, ends: Ends, places: list[int], level: float, rise: float
) -> tuple[Floats, Any]:
    """Move out the ends that rest on few counts. Gives each end's rise, and if it is in doubt."""
    rises, doubtful = np.full(len(ends.points), rise), np.zeros(len(ends.points), bool)
    result, axes = profiler.result, np.repeat(places, 2)
    if not count_limits.has_counts(result):
        return rises, doubtful
    reaches = np.abs(ends.points[np.arange(len(axes)), axes] - result.x[axes])
    ratios = reaches / np.sqrt(rise * result.covariance.diagonal()[axes])
    is_parabola = result.ok & (np.abs(ratios - 1) < _NEAR_PARABOLA)  # as at many counts
    rows = np.flatnonzero(np.isfinite(reaches) & ~(is_parabola | ends.at_bound | ends.at_wall))
    if len(rows):
        endings = count_limits.endings(result, profiler.problem, ends.points[rows], level, rise)
        for row, ending in zip(rows.tolist(), endings, strict=True):
            rises[row], doubtful[row] = ending
            if ending.rise > rise:
                profiler.farther(ends, row, axes[row], ending.rise)
    return rises, doubtful


def _followed_together(
    result: pf.Result, places: list[int], level: float, rise: float
) -> dict[int, Profile]:
    profiler = Profiler(result, places[:1])
    ends = profiler.limits(places, rise)
    rises, doubtful = _allow_for_counts(profiler, ends, places, level, rise)
    better = None if profiler.better is None else profiler.problem.values(profiler.better)
    found, bounds, walls = {}, ends.at_bound.tolist(), ends.at_wall.tolist()
    for row, j in enumerate(places):
        name, both = result.names[j], slice(2 * row, 2 * row + 2)
        low, high = ends.points[both, j].tolist()
        flags = [*profiler.flags, *_flags_of_ends(name, [low, high], walls[both])]
        if doubtful[both].any():
            flags.append(
                f"The interval of {name} rests on too few counts for this objective. Use "
                'objective="poisson".'
            )
        found[j] = Profile(
            name=name,
            value=float(result.x[j]),
            low=low,
            high=high,
            level=level,
            at_bound=tuple(bounds[both]),
            rises=tuple(rises[both].tolist()),
            flags=tuple(flags),
            better=better,
            result=result,
            ends=ends.points[both],
        )
    return found


@attrs.frozen
class Profiles:
    """What `Result.profile` calls."""

    def __call__(self, result: pf.Result, name: str | None, level: float) -> Any:
        places = list(range(len(result.names))) if name is None else [result.place(name)]
        by_rise: dict[float, list[int]] = {}  # it differs where the noise was estimated
        for j in places:
            by_rise.setdefault(result.rise(level, of=[j]), []).append(j)
        by_place: dict[int, Profile] = {}
        with np.errstate(all="ignore"):
            for rise, alike in by_rise.items():
                by_place |= _followed_together(result, alike, level, rise)
        found = {result.names[j]: by_place[j] for j in places}
        if doubts := dict.fromkeys(flag for profile in found.values() for flag in profile.flags):
            warnings.warn(" ".join(doubts), pf.FitWarning, stacklevel=3)
        return found if name is None else found[name]


@pf.hookimpl
def plugfit_views() -> dict[str, type]:
    return {"profile": Profiles}
