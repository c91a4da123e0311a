"""Profile-likelihood intervals, as MINUIT's MINOS gives."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..constraints.exploring import with_quantity
from .profiling import few_counts
from .profiling.crossings import Crossings, Mask
from .profiling.profiler import Profiler

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIDES = ("lower", "upper")
_NEAR_PARABOLA = 0.15  # an end of one count lies 50 to 70% off where its error puts it


@attrs.frozen(eq=False)
class Profile:
    """The profile-likelihood interval of a parameter or a quantity, from `Result.profile`.

    It unpacks as `low, high`, and prints with its distances from the value. Check `ok` before you
    quote it; `plot` shows the cost across it.

    Attributes:
        name, value: the parameter or the formula, and its fitted value.
        low, high: the ends. One is infinite if the data set no limit on that side.
        level: the probability with which such an interval covers the true value.
        at_bound: for each end, whether it is at a bound or constraint. The other is then a limit.
        rises: of the cost, that each end stands for. It is higher where few counts were seen.
        flags: a sentence for each reason to doubt the interval, with what to do about it.
        better: the values at a lower minimum than the fit's, if one was met. Fit again from there.
        result: the fit.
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
    _fit: pf.Result = attrs.field(repr=False)  # the same, with the quantity as a free parameter
    _place: int = attrs.field(repr=False)  # of that

    @property
    def error(self) -> float:
        """The standard error, for comparison."""
        return math.sqrt(self._fit.covariance[self._place, self._place])

    @property
    def unit(self) -> float:
        """The rise in cost that one error is worth."""
        return self._fit.rise(pf.ONE_SIGMA, of=[self._place])

    @property
    def ok(self) -> bool:
        """Whether there are no `flags`."""
        return not self.flags

    def __iter__(self) -> Iterator[float]:
        return iter((self.low, self.high))

    def curve(self, points: int = 41) -> tuple[Floats, Floats]:
        """So many values across and beyond the interval, and the profiled cost's rise at each.

        The rise is in units that make it 1 at one standard error. Each value takes one fit.
        """
        fit, j, spare = self._fit, self._place, 3 * self.error
        profiler = Profiler(fit, [j])
        spare = spare if math.isfinite(spare) else abs(self.value) or 1.0
        below, above = (
            1.6 * gap if math.isfinite(gap) else spare
            for gap in (self.value - self.low, self.high - self.value)
        )
        low = max(self.value - below, profiler.problem.lower[j])
        high = min(self.value + above, profiler.problem.upper[j])
        grid = np.linspace(low, high, points)
        ends = np.where(np.isfinite(self._ends), self._ends, fit.x)
        with np.errstate(all="ignore"):
            _, costs = profiler.minima_along(j, grid, ends)
            return grid, (costs - fit.cost) / profiler.unit

    def plot(self, **options: Any) -> Figure:
        """Draw the profiled cost with the interval, and give the figure.

        It takes `points`, `parabola` and the options of every plot, such as `ax` and `title`.
        """
        return pf.views.create("plot-profile")(self, **options)

    def __format__(self, specification: str) -> str:
        """The value and its distances to the two ends, each as a float in that format."""
        if not specification:
            return str(self)
        numbers = self.value, self.value - self.low, self.high - self.value
        try:
            return "{} -{} +{}".format(*(format(number, specification) for number in numbers))
        except ValueError:
            raise pf.InputError(
                f"{specification!r} is no format for a profile. Use a float's, such as .2f or .3g."
            ) from None

    def __str__(self) -> str:
        below, above = self.value - self.low, self.high - self.value
        line = f"{self.name} = {self.value:.6g} -{below:.3g} +{above:.3g} "
        line += f"({100 * self.level:.4g}%: {self.low:.6g} to {self.high:.6g}"
        for side, binds in zip(_SIDES, self.at_bound, strict=True):
            if binds:
                line += f"; the {side} end is its bound"
        return "\n".join([f"{line})", *self.flags])


def _flags_of_ends(name: str, ends: list[float], jumps: list[bool]) -> Iterator[str]:
    for side, end, jump in zip(_SIDES, ends, jumps, strict=True):
        if math.isinf(end):
            yield f"The data set no {side} limit on {name}. Quote the other end alone, or add data."
        elif jump:
            yield (
                f"The {side} end of {name} is where the model fails or jumps. Give a bound there "
                "if that is meant."
            )


def _allow_for_counts(
    profiler: Profiler, ends: Crossings, places: list[int], level: float, rise: float
) -> tuple[Floats, Mask]:
    """Move out the ends that rest on few counts. Gives each end's rise, and if it is in doubt."""
    rises, doubtful = np.full(len(ends.points), rise), np.zeros(len(ends.points), bool)
    result, moved = profiler.result, np.repeat(places, 2)
    if not few_counts.has_counts(result):
        return rises, doubtful
    distances = np.abs(ends.points[np.arange(len(moved)), moved] - result.x[moved])
    ratios = distances / np.sqrt(rise * result.covariance.diagonal()[moved])
    is_parabola = result.ok & (np.abs(ratios - 1) < _NEAR_PARABOLA)  # as at many counts
    rows = np.flatnonzero(np.isfinite(distances) & ~(is_parabola | ends.at_bound | ends.at_jump))
    if len(rows):
        needed = few_counts.end_rises(result, profiler.problem, ends.points[rows], level, rise)
        for row, end in zip(rows.tolist(), needed, strict=True):
            rises[row], doubtful[row] = end
            if end.rise > rise:
                profiler.move_end(ends, row, moved[row], end.rise)
    return rises, doubtful


def _profiles_at(
    result: pf.Result, fit: pf.Result, names: dict[int, str], level: float, rise: float
) -> dict[int, Profile]:
    """Of the parameters at these places of `fit`, which share a `rise` and so a search."""
    places = list(names)
    profiler = Profiler(fit, places[:1], result.names)
    ends = profiler.interval_ends(places, rise)
    rises, doubtful = _allow_for_counts(profiler, ends, places, level, rise)
    better = None if profiler.better is None else profiler.problem.values(profiler.better)
    better = better and {name: better[name] for name in result.values}
    found, bounds, jumps = {}, ends.at_bound.tolist(), ends.at_jump.tolist()
    for row, j in enumerate(places):
        name, both = names[j], slice(2 * row, 2 * row + 2)
        low, high = ends.points[both, j].tolist()
        flags = [*profiler.flags, *_flags_of_ends(name, [low, high], jumps[both])]
        if doubtful[both].any():
            flags.append(
                f"The interval of {name} rests on too few counts for this objective. Use "
                'objective="poisson".'
            )
        found[j] = Profile(
            name=name,
            value=float(fit.x[j]),
            low=low,
            high=high,
            level=level,
            at_bound=tuple(bounds[both]),
            rises=tuple(rises[both].tolist()),
            flags=tuple(flags),
            better=better,
            result=result,
            ends=ends.points[both],
            fit=fit,
            place=j,
        )
    return found


@attrs.frozen
class ProfileView:
    """What `Result.profile` calls: one `Profile`, or for no name a dict of each parameter's."""

    def __call__(
        self, result: pf.Result, name: str | None, level: float
    ) -> Profile | dict[str, Profile]:
        fit, names = result, dict(enumerate(result.names))
        if name is not None:
            fit, own = (result, name) if name in result.names else with_quantity(result, name)
            names = {fit.place(own): name}
        by_rise: dict[float, dict[int, str]] = {}  # it differs where the noise was estimated
        for j in names:
            by_rise.setdefault(fit.rise(level, of=[j]), {})[j] = names[j]
        by_place: dict[int, Profile] = {}
        with np.errstate(all="ignore"):
            for rise, alike in by_rise.items():
                by_place |= _profiles_at(result, fit, alike, level, rise)
        found = {names[j]: by_place[j] for j in names}
        if doubts := dict.fromkeys(flag for profile in found.values() for flag in profile.flags):
            warnings.warn(" ".join(doubts), pf.FitWarning, stacklevel=3)
        return found if name is None else found[name]


@pf.hookimpl
def plugfit_views() -> dict[str, type]:
    return {"profile": ProfileView}
