"""An optimizer's path over a map of the cost."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..constraints.exploring import without_walls
from ..kit import options
from ..kit.search.region import spans_decades
from .drawing import primitives
from .drawing.layout import LabelledOptions, chosen, legend, legend_above, legend_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FEWEST_LINES = 8  # of a stored grid that is worth showing
_PATH_COLOR = "#d95f02"


@attrs.frozen(kw_only=True)
class PathOptions(LabelledOptions):
    """The options of `Result.plot_path`, beside those of every plot.

    Options:
        points: compute a new map with so many to a side, even if a grid search has left one.
    """

    points: int | None = options.whole(None, least=5)


@attrs.frozen
class PlotPath:
    """What `Result.plot_path` calls, for the parameters a and b. See `PathOptions`."""

    def __call__(self, result: pf.Result, a: str | None, b: str | None, **given: Any) -> Figure:
        settings, places = PathOptions.of(given), _places(result, a, b)
        stored = result.details.get("map")
        try:
            path = result.path[:, places]
        except pf.InputError:
            if stored is None:
                raise
            path = result.x[None, places]
        with np.errstate(all="ignore"):
            if stored and _is_fine_enough(stored, places) and settings.points is None:
                (axes, costs), note = _projected(stored, places), "lowest on the grid over"
            else:
                (axes, costs), note = (
                    _sliced(result, places, path, settings.points),
                    "at the fitted",
                )
            grid = settings.panels(True, (6, 4.6))
            ax, names = grid.item(), [result.names[j] for j in places]
            for lines, set_scale in zip(axes, (ax.set_xscale, ax.set_yscale), strict=False):
                if primitives.suits_log(lines):
                    set_scale("log")
            if len(places) == 1:
                ax.plot(axes[0], costs, color="C0")
                heights = [*np.interp(path[:-1, 0], axes[0], costs), result.cost]
                path = np.column_stack([path, heights])
            else:
                _draw_map(ax, axes, costs, result.cost)
        _draw_path(ax, path, " → ".join(result.optimizers))
        settings.label_axes(ax, *[*names, "cost"][:2])
        (legend if len(places) == 1 else legend_above)(ax)
        others = [name for name in result.names if name not in names]
        notes = [f"The map shows the cost {note} {pf.listed(others)}."] * bool(others)
        return settings.finish(grid, flags=result.flags, notes=notes)


def _places(result: pf.Result, a: str | None, b: str | None) -> list[int]:
    """Those of the named parameters, and else of the first free ones."""
    if a is not None and a == b:
        raise pf.InputError(f"A map needs two different parameters, not {a} twice.")
    if not result.names:
        raise pf.InputError("No parameter is free, so there is no path. Free one.")
    spare = (name for name in result.names if name not in (a, b))
    names = (next(spare, None) if name is None else name for name in (a, b))
    found = chosen("The choice of axes", [name for name in names if name is not None], result.names)
    return [result.names.index(name) for name in found]


def _is_fine_enough(stored: Mapping[str, Any], places: list[int]) -> bool:
    return all(len(stored["axes"][j]) >= _FEWEST_LINES for j in places)


def _projected(stored: Mapping[str, Any], places: list[int]) -> tuple[list[Floats], Floats]:
    """The axes of a grid search's map, and its lowest cost over the other parameters."""
    costs = np.moveaxis(np.asarray(stored["costs"]), places, range(len(places)))
    lowest = np.fmin.reduce(costs.reshape(*costs.shape[: len(places)], -1), axis=-1)
    return [np.asarray(stored["axes"][j]) for j in places], lowest


def _sliced(
    result: pf.Result, places: list[int], path: Floats, count: int | None
) -> tuple[list[Floats], Floats]:
    """Axes that span the path, and the cost on them with the other parameters as fitted."""
    problem = without_walls(result).problem
    affordable = min(2e8 / problem.points, 14_400 if problem.compiled else 3600)
    count = count or int(np.clip(affordable ** (1 / len(places)), 20, 400))
    axes = []
    for j, visited in zip(places, path.T, strict=True):
        low, high = visited.min(), visited.max()
        error = math.sqrt(result.covariance[j, j])
        if is_log := bool(spans_decades(low, high)):
            ends = low / 3, high * 3
        else:
            near = min(3 * error, high - low or math.inf) if math.isfinite(error) else 0.0
            margin = max(0.25 * (high - low), near) or problem.scale[j]
            ends = low - margin, high + margin
        low, high = np.clip(ends, problem.lower[j], problem.upper[j])
        axes.append(primitives.spaced(low, high, count, is_log))
    vectors = np.tile(result.x, (count ** len(places), 1))
    vectors[:, places] = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(len(vectors), -1)
    return axes, problem.costs(vectors).reshape([count] * len(places))


def _draw_map(ax: Axes, axes: list[Floats], costs: Floats, best: float) -> None:
    """In equal ratios of the rise, which shows the valley's floor as well as its walls."""
    from matplotlib.colors import LogNorm
    from matplotlib.ticker import LogFormatterSciNotation, LogLocator

    rises = np.ma.masked_invalid(costs.T)
    rises = rises - min(best, rises.min()) if rises.count() else rises
    positive = rises.compressed()[rises.compressed() > 0]
    if not len(positive):
        return
    low, high = np.quantile(positive, [0.002, 0.98])
    high = min(max(high, 10 * low), 1e12 * low)
    levels = np.geomspace(low, high, 17)
    style: dict[str, Any] = {"norm": LogNorm(low, high), "cmap": "Blues_r", "extend": "both"}
    filled = ax.contourf(*axes, np.ma.clip(rises, low / 2, 2 * high), levels, **style)
    ticks = LogLocator(subs=(1.0,) if high > 300 * low else (1.0, 2.0, 5.0))
    labels = LogFormatterSciNotation(minor_thresholds=(np.inf, np.inf))
    bar = ax.figure.colorbar(filled, ax=ax, ticks=ticks, format=labels)
    bar.set_label("cost above the lowest")
    bar.minorticks_off()


def _draw_path(ax: Axes, path: Floats, name: str) -> None:
    style: dict[str, Any] = {
        "color": _PATH_COLOR,
        "markeredgecolor": "white",
        "markeredgewidth": 0.6,
        "clip_on": False,
    }
    if len(path) > 1:
        marker = "o-" if len(path) <= 200 else "-"
        ax.plot(
            *path.T,
            marker,
            color=_PATH_COLOR,
            linewidth=1.2,
            markersize=3,
            label=legend_label(name),
        )
        ax.plot(*path[0], "s", markersize=7, label="start", **style)
    ax.plot(*path[-1], "*", markersize=14, label="best fit", **style)


@pf.hookimpl
def plugfit_views() -> dict[str, type]:
    return {"plot-path": PlotPath}
