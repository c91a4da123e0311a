"""Plots of samples: a corner plot, the traces of chains, and the intervals of arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import elements
from plugfit.kernels import Floats

from .drawing import corner
from .drawing.layout import (
    AS_TEXT,
    MOST_PANELS,
    AxesGrid,
    ParameterOptions,
    chosen,
    legend_above,
    levels,
    percent,
    text,
    tiling,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_IN_CORNER = 8
_MOST_TRACED = 40_000  # points in a panel
_FEW_ELEMENTS = 30  # of an array, whose intervals are drawn thinner if it has more


@attrs.frozen(kw_only=True)
class CornerOptions(ParameterOptions):
    """Of a corner plot and of "intervals", beside `names`, `labels` and those of every plot.

    Options:
        levels: the shares of the draws that the regions or the intervals hold.
    """

    levels: Sequence[float] = levels((pf.ONE_SIGMA, 0.9545))


@attrs.frozen(kw_only=True)
class TraceOptions(ParameterOptions):
    """A trace takes `names`, `labels`, `xlabel` and the options of every plot."""

    xlabel: str | None = text()


@attrs.frozen
class PlotSamples:
    """What `Samples.plot` calls, for the kind "corner", "trace" or "intervals"."""

    def __call__(self, samples: pf.Samples, kind: str, **given: Any) -> Figure:
        if kind not in (kinds := ("corner", "trace", "intervals")):
            raise pf.InputError(f"kind is {kind!r}. {pf.suggest(kind, kinds)}")
        if len(samples) < 2:
            raise pf.InputError(f"A plot needs two draws or more, and there are {len(samples)}.")
        with np.errstate(all="ignore"):
            if kind == "trace":
                return _trace(samples, TraceOptions.of(given))
            return (_corner if kind == "corner" else _intervals)(samples, CornerOptions.of(given))


def _free_elements(samples: pf.Samples) -> dict[str, list[str]]:
    """By the name of each parameter that has any. One that is a number is its own element."""
    free = set(samples.names)
    found = {
        name: [own for own in elements(name, draws.shape[1:]) if own in free]
        for name, draws in samples.draws.items()
    }
    return {name: own for name, own in found.items() if own}


def _shown(
    samples: pf.Samples, settings: ParameterOptions, most: int
) -> tuple[list[str], list[str]]:
    """The elements to draw, and a note if some are left out.

    Where there are too many, an array gives way to the other parameters: of a hierarchical model
    one wants the population's, and a group to show any funnel.
    """
    columns, by_name = samples.columns(), _free_elements(samples)
    if settings.names is not None:
        asked = chosen("names", settings.names, dict.fromkeys([*columns, *samples.draws]))
        if columns.keys() >= set(asked):
            return settings.shown(samples.names, columns, most)
        shapes = {name: draws.shape[1:] for name, draws in samples.draws.items()}
        spelled = [own for name in asked for own in elements(name, shapes.get(name, ()))]
        return attrs.evolve(settings, names=None).shown(spelled, columns, most)
    names, notes = settings.shown(samples.names, columns, most)
    if not notes or len(by_name) in (1, len(samples.names)):
        return names, notes
    ess = _by_element(samples.ess)
    groups = sorted(by_name.values(), key=lambda own: len(own) > 1)[:most]
    names = [min(own, key=lambda name: ess.get(name, 0.0)) for own in groups]
    which = "element with the lowest ESS" if ess else "first element"
    return names, [
        f"{len(names)} of {len(samples.names):,} parameters; of each array, the {which}. Choose "
        'others with names=, or see all with kind="intervals".'
    ]


def _corner(samples: pf.Samples, settings: CornerOptions) -> Figure:
    columns = samples.columns()
    names, notes = _shown(samples, settings, MOST_IN_CORNER)
    draws, estimates = [columns[name] for name in names], [samples.interval(n) for n in names]
    _require_finite({name: columns[name] for name in names})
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


def _require_finite(draws: Mapping[str, Floats]) -> None:
    for name in (name for name, own in draws.items() if not np.isfinite(own).all()):
        raise pf.InputError(f"Some draws of {name} are not finite. Leave it out, with names=.")


def _intervals(samples: pf.Samples, settings: CornerOptions) -> Figure:
    """A panel for each parameter: a number's histogram, or an array's intervals along its index."""
    known = samples.columns() | dict(samples.draws)
    names, notes = settings.shown([*_free_elements(samples)], known, MOST_PANELS)
    _require_finite({name: known[name] for name in names})
    numbers, arrays = ([n for n in names if (known[n].ndim > 1) == it] for it in (False, True))
    rows, columns = tiling(len(numbers), 4) if numbers else (0, 1)
    used = np.zeros((rows + len(arrays), columns), bool)
    used.flat[: len(numbers)] = used[rows:, 0] = True
    grid = settings.panels(used, (max(2.2 * columns, 7), 2.1 * len(used) + 0.5))
    for ax, name in zip(grid[used], [*numbers, *arrays], strict=True):
        if name in arrays:
            _draw_elements(ax, samples, name, settings)
            if settings.ax is None and (cell := ax.get_subplotspec()):  # it takes the whole row
                ax.set_subplotspec(cell.get_gridspec()[cell.rowspan.start, :])
            continue
        draws, estimate = known[name], samples.interval(name)
        draws = _widened(draws, estimate) if samples.rule == "jackknife" else draws
        corner.draw_marginal(ax, draws, estimate)
        ax.set_title(corner.summary(estimate), fontsize="small", **AS_TEXT)
        ax.locator_params(axis="x", nbins=4)
        settings.name(ax.set_xlabel, name)
    if arrays:
        legend_above(grid[rows, 0])
    return settings.finish(grid, "Samples", samples.flags, notes)


def _draw_elements(ax: Axes, samples: pf.Samples, name: str, settings: CornerOptions) -> None:
    """Each one's value, and a stroke for each level: the wider the interval, the paler."""
    shape = samples.draws[name].shape[1:]
    places = np.arange(np.prod(shape))
    width = max(3 * min(_FEW_ELEMENTS / len(places), 1) ** 0.5, 0.5)
    for rank, level in enumerate(sorted(settings.levels)):
        estimate = samples.interval(name, level)
        low, high = np.ravel(estimate.low), np.ravel(estimate.high)
        style: dict[str, Any] = {"color": "C0", "linewidth": width, "alpha": 0.85 * 0.35**rank}
        ax.vlines(places, low, high, rasterized=len(places) > 1000, **style)
        ax.plot([], [], color="C0", lw=3, alpha=style["alpha"], label=f"{percent(level)} interval")
    dots: dict[str, Any] = {"color": "C1", "markersize": 1.5 * width, "markeredgewidth": 0}
    ax.plot(places, np.ravel(estimate.value), "o", **dots)
    ax.locator_params(axis="x", integer=True)
    ax.margins(x=0.02)
    ax.set_xlabel("index" if len(shape) == 1 else f"index in the flattened shape {shape}")
    settings.name(ax.set_ylabel, name)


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
    names, notes = _shown(samples, settings, MOST_PANELS)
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
