"""Corner and trace plots."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from .drawing import corner
from .drawing.layout import AS_TEXT, MOST_PANELS, AxesGrid, ParameterOptions, levels, percent, text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_IN_CORNER = 8
_MOST_TRACED = 40_000  # points in a panel


@attrs.frozen(kw_only=True)
class CornerOptions(ParameterOptions):
    """The options of a corner plot, beside `names`, `labels` and those of every plot.

    Options:
        levels: the shares of the draws that the regions hold.
    """

    levels: Sequence[float] = levels((pf.ONE_SIGMA, 0.9545))


@attrs.frozen(kw_only=True)
class TraceOptions(ParameterOptions):
    """A trace takes `names`, `labels`, `xlabel` and the options of every plot."""

    xlabel: str | None = text()


@attrs.frozen
class PlotSamples:
    """What `Samples.plot` calls, for the kind "corner" or "trace"."""

    def __call__(self, samples: pf.Samples, kind: str, **given: Any) -> Figure:
        if kind not in ("corner", "trace"):
            raise pf.InputError(f"kind is {kind!r}. {pf.suggest(kind, ['corner', 'trace'])}")
        if len(samples) < 2:
            raise pf.InputError(f"A plot needs two draws or more, and there are {len(samples)}.")
        with np.errstate(all="ignore"):
            if kind == "corner":
                return _corner(samples, CornerOptions.of(given))
            return _trace(samples, TraceOptions.of(given))


def _corner(samples: pf.Samples, settings: CornerOptions) -> Figure:
    columns = samples.columns()
    names, notes = settings.shown(samples.names, columns, _MOST_IN_CORNER)
    draws, estimates = [columns[name] for name in names], [samples.interval(n) for n in names]
    for name in (name for name in names if not np.isfinite(columns[name]).all()):
        raise pf.InputError(f"Some draws of {name} are not finite. Leave it out, with names=.")
    if samples.rule == "jackknife":
        draws = [_widened(*pair) for pair in zip(draws, estimates, strict=True)]
        notes.append("The jackknife's draws are spread out to the size of its errors.")
    count = len(names)
    side = 1.7 * count + 0.9
    grid = settings.panels(np.tri(count), (side, side) if count > 1 else (4.6, 3.4))
    for row, column in np.argwhere(np.tri(count)).tolist():
        ax = grid[row, column]
        if row == column:
            corner.draw_marginal(ax, draws[row], estimates[row])
            ax.set_title(corner.summary(estimates[row]), fontsize="small", **AS_TEXT)
        else:
            corner.draw_pair(ax, draws[column], draws[row], settings.levels)
            ax.plot(estimates[column].value, estimates[row].value, "+", color="C1")
            ax.set_ylim(corner.window(draws[row]))
            ax.locator_params(axis="y", nbins=4)
            if not column:
                settings.name(ax.set_ylabel, names[row])
        ax.set_xlim(corner.window(draws[column]))
        _style_ticks(ax, is_left=not column, is_bottom=row == count - 1, is_alone=count == 1)
        if row == count - 1:
            settings.name(ax.set_xlabel, names[column], labelpad=12)  # clear of any 1e-19
    if count > 1 and settings.ax is None:
        _write_key(grid, len(samples), settings.levels)
        grid[0, 0].figure.align_labels()
    return settings.finish(grid, "Samples", samples.flags, notes)


def _style_ticks(ax: Axes, is_left: bool, is_bottom: bool, is_alone: bool) -> None:
    """Only the outer panels of a corner plot show numbers."""
    ax.locator_params(axis="x", nbins=4)
    ax.tick_params(labelsize="small", labelleft=is_left, labelbottom=is_bottom)
    ax.tick_params(axis="x", labelrotation=0 if is_alone else 40)
    for axis, is_shown in (ax.xaxis, is_bottom), (ax.yaxis, is_left):
        axis.get_offset_text().set(visible=is_shown, fontsize="small")


def _write_key(grid: AxesGrid, draws: int, shares: Sequence[float]) -> None:
    """In the empty corner at the top right."""
    regions = pf.listed(map(percent, sorted(shares)))
    key = f"{draws:,} draws\n68% intervals\n{regions} regions"
    place = {"ha": "right", "va": "top", "fontsize": "small"}
    top_right = grid[-1, -1].transAxes, grid[0, 0].transAxes
    written = grid[0, 0].annotate(key, (1, 1), xycoords=top_right, **place, **AS_TEXT)
    written.set_in_layout(False)


def _widened(draws: Floats, estimate: pf.Estimate) -> Floats:
    """Fits that each leave out one point differ far less than the error."""
    return estimate.value + (draws - draws.mean()) * (estimate.error / (draws.std() or 1.0))


def _trace(samples: pf.Samples, settings: TraceOptions) -> Figure:
    columns, count = samples.columns(), samples.chain_count or 1
    names, notes = settings.shown(samples.names, columns, MOST_PANELS)
    steps = np.arange(len(samples) // count)[:: len(samples) // _MOST_TRACED + 1]
    ess, rhat = (_by_element(table) for table in (samples.ess, samples.rhat))
    grid = settings.panels(np.ones((len(names), 1)), (7, 1.35 * len(names) + 0.9))
    for ax, name in zip(grid.flat, names, strict=True):
        chains = columns[name].reshape(count, -1)[:, steps]
        style = {"linewidth": 0.5, "alpha": max(count**-0.3, 0.35), "rasterized": True}
        ax.plot(steps, chains.T, **style)
        ax.margins(x=0)
        ax.tick_params(labelbottom=ax is grid.flat[-1])
        settings.name(ax.set_ylabel, name)
        if name in ess and name in rhat:
            checks = f"ESS {ess[name]:,.0f}, R-hat {rhat[name]:.3f}"
            ax.set_title(checks, loc="right", fontsize="small", pad=3)
    default = f"draw, in each of {count} chains" if count > 1 else "draw"
    settings.write(grid.flat[-1].set_xlabel, settings.xlabel, default)
    grid.flat[0].figure.align_ylabels(grid.ravel())
    return settings.finish(grid, "Samples", samples.flags, notes)


def _by_element(table: Mapping[str, Any] | None) -> dict[str, float]:
    """A number for each parameter or element, under the names of `Samples.columns`."""
    if not table:
        return {}
    columns = pf.Samples({name: np.asarray(value)[None] for name, value in table.items()}).columns()
    return {name: column[0] for name, column in columns.items()}


@pf.hookimpl
def plugfit_views() -> dict[str, type]:
    return {"plot-samples": PlotSamples}
