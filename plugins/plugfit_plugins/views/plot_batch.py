"""A batch of fits: the curves of its groups, or each parameter across it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

import plugfit as pf
from plugfit.kernels import Floats

from ..inputs.labels import label_of
from ..kit import options
from .drawing import primitives
from .drawing.coordinates import Coordinate, is_monotonic
from .drawing.fit_options import FitOptions
from .drawing.group_fits import draw_groups, summary_of
from .drawing.layout import (
    FLAG_COLOR,
    MOST_PANELS,
    AxesGrid,
    ParameterOptions,
    legend_above,
    text,
    tiling,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@attrs.frozen(kw_only=True)
class BatchOptions(ParameterOptions):
    """The options of `Fits.plot` for parameters, beside those of every plot.

    Options:
        x, y: coordinates along the batch's last axis and, for a map, its first.
        errors: show the errors in place of the values.
    """

    xlabel: str | None = text()
    ylabel: str | None = text()
    x: ArrayLike | None = None
    y: ArrayLike | None = None
    errors: bool = options.switch(False)

    def coordinate(self, name: str, default: Coordinate, is_ordered: bool) -> Coordinate:
        """The option "x" or "y", checked; or else the default."""
        if (given := getattr(self, name)) is None:
            return default
        found, count = np.asarray(given), len(default.places)
        if found.shape != (count,) or found.dtype.kind not in "iuf" or not np.isfinite(found).all():
            raise pf.InputError(f"{name} must be {count} finite numbers, one for each place.")
        if is_ordered and not is_monotonic(found.astype(float)):
            raise pf.InputError(f"For a map, {name} must rise or fall all the way.")
        return Coordinate(name, found.astype(float))


def asks_for_parameters(given: Mapping[str, Any]) -> bool:
    """Whether these options are those of a plot of the parameters, and not of the curves."""
    own = attrs.fields_dict(BatchOptions).keys() - attrs.fields_dict(FitOptions).keys()
    return given.get("kind", "parameters" if own & given.keys() else None) == "parameters"


class _Panel(NamedTuple):
    """One parameter across the batch."""

    values: Floats
    bars: Floats | None
    label: str | None  # the user's
    default_label: str
    is_by_factor: bool = False  # uncertain by a factor, as an EC50 is


@attrs.frozen
class PlotBatch:
    """What `Fits.plot` calls. Labelled groups are drawn with their curves (see `FitOptions`), and
    other batches by their parameters: as a map if they have two dimensions, or else as a row."""

    def __call__(self, fits: pf.Fits, **given: Any) -> Figure:
        if given.get("kind") is None:
            given.pop("kind", None)
        of_curves = attrs.fields_dict(FitOptions).keys() - attrs.fields_dict(BatchOptions).keys()
        wants_curves = of_curves & given.keys() or (fits.labels is not None and _has_data(fits))
        if wants_curves and not asks_for_parameters(given):
            settings = FitOptions.of(given)
            settings.refuse("coords", "the overview of a global fit")
            with np.errstate(all="ignore"):
                return draw_groups(fits, settings)
        given.pop("kind", None)
        return _parameters(fits, BatchOptions.of(given))


def _has_data(fits: pf.Fits) -> bool:
    """A loaded batch has none."""
    try:
        next(iter(fits))
    except pf.InputError:
        return False
    return True


def _parameters(fits: pf.Fits, settings: BatchOptions) -> Figure:
    columns = fits.columns()
    known = [name for name in columns if f"{name}_error" in columns]
    names, notes = settings.shown(fits.names, known, MOST_PANELS)
    panels = [_panel(name, columns, settings, name in fits.log_scaled) for name in names]
    shape, ok = [side for side in fits.shape if side > 1], np.ravel(fits.ok)
    is_map = len(shape) == 2
    axes = _coordinates(fits, is_map)
    if is_map:
        grid = _maps(panels, ok.reshape(shape), axes, settings)
    else:
        grid = _rows(panels, ok, axes[0], settings)
    if not ok.all():
        _explain(grid.flat[0], is_map)
    return settings.finish(grid, notes=summary_of(fits) * (settings.ax is None) + notes)


def _coordinates(fits: pf.Fits, is_map: bool) -> list[Coordinate]:
    """Those of a map's two axes, or of a row's one: the batch's own, or else 0, 1, 2 and so on."""
    shape = [side for side in fits.shape if side > 1]
    own = {name: labels for name, labels in fits.coords.items() if len(labels) > 1}
    if 0 < len(own) == len(shape) <= 2:
        like = next(iter(fits.values.values()))  # a cube's coordinates may have a unit
        titles = [label_of(like[n], str(n)) if hasattr(like, "dims") else n for n in own]
        return [Coordinate.of(*pair, is_map) for pair in zip(titles, own.values(), strict=True)]
    sides = zip(("row", "column"), shape, strict=True) if is_map else [("fit", fits.ok.size)]
    return [Coordinate(title, np.arange(side, dtype=float)) for title, side in sides]


def _panel(
    name: str, columns: Mapping[str, Floats], settings: BatchOptions, is_by_factor: bool
) -> _Panel:
    errors, label = columns[f"{name}_error"], settings.labels.get(name)
    if not settings.errors:
        return _Panel(columns[name], errors, label, name, is_by_factor)
    return _Panel(errors, None, None if label is None else f"error of {label}", f"error of {name}")


def _maps(
    panels: Sequence[_Panel],
    ok: NDArray[np.bool],
    axes: Sequence[Coordinate],
    settings: BatchOptions,
) -> AxesGrid:
    up, along = axes
    x, y = settings.coordinate("x", along, True), settings.coordinate("y", up, True)
    rows, across = tiling(len(panels))
    used = np.arange(rows * across).reshape(rows, -1) < len(panels)
    grid = settings.panels(used, (4.0 * across, 3.1 * rows + 0.3))
    for ax, panel in zip(grid.flat, panels, strict=False):
        _draw_map(ax, x.places, y.places, panel.values.reshape(ok.shape), ok)
        settings.write(ax.set_title, panel.label, panel.default_label, fontsize="medium")
        settings.write(ax.set_xlabel, settings.xlabel, x.title)
        settings.write(ax.set_ylabel, settings.ylabel, y.title)
        x.mark(ax.xaxis)
        y.mark(ax.yaxis)
    return grid


def _rows(
    panels: Sequence[_Panel], ok: NDArray[np.bool], along: Coordinate, settings: BatchOptions
) -> AxesGrid:
    if settings.y is not None or (settings.ylabel is not None and len(panels) > 1):
        raise pf.InputError("y and ylabel are for maps. To rename parameters, use labels=.")
    x = settings.coordinate("x", along, False)
    grid = settings.panels(np.ones((len(panels), 1)), (6.4, 1.6 * len(panels) + 1.2))
    top, bottom = grid.flat[0], grid.flat[-1]
    for ax, panel in zip(grid.flat, panels, strict=True):
        _draw_row(ax, x.places, panel, ok)
        x.mark(ax.xaxis)
        ax.tick_params(labelbottom=ax is bottom)
        settings.write(ax.set_ylabel, settings.ylabel or panel.label, panel.default_label)
    settings.write(bottom.set_xlabel, settings.xlabel, x.title)
    top.figure.align_ylabels(grid.ravel())
    return grid


def _draw_map(ax: Axes, x: Floats, y: Floats, values: Floats, ok: NDArray[np.bool]) -> None:
    """Fits that are not ok have a colour of their own, and no say in the scale."""
    import matplotlib

    shades = matplotlib.colormaps["viridis"].with_extremes(bad=FLAG_COLOR)
    shown = np.ma.masked_array(values, ~(ok & np.isfinite(values)))
    drawn = primitives.cells(ax, x, y, shown, cmap=shades)
    if shown.count():
        primitives.color_bar(ax, drawn)


def _explain(ax: Axes, is_map: bool) -> None:
    """Above the panel, where it hides no fit."""
    keys = {"s": "not ok"} if is_map else {"x": "not ok", "|": "not ok, no value in range"}
    for marker, label in keys.items():
        ax.plot([], [], marker, color=FLAG_COLOR, label=label)
    legend_above(ax, handletextpad=0)


def _draw_row(ax: Axes, x: Floats, panel: _Panel, ok: NDArray[np.bool]) -> None:
    """Fits that are not ok are crosses, or ticks on the axis if they are off the scale or NaN."""
    values, bars = panel.values, panel.bars
    if primitives.suits_log(x):
        ax.set_xscale("log")
    if ok.any():
        spans_decade = 0 < 10 * values[ok].min() < values[ok].max()
        if (panel.is_by_factor and spans_decade) or primitives.suits_log(values[ok]):
            ax.set_yscale("log")
    primitives.points(ax, x[ok], values[ok], "C0", yerr=None if bars is None else bars[ok])
    low, high = ax.get_ylim() if ok.any() else (-np.inf, np.inf)
    is_near = ~ok & (low < values) & (values < high)
    is_lost = ~ok & ~is_near
    style: dict[str, Any] = {"color": FLAG_COLOR, "rasterized": len(x) > 5000}
    if is_near.any():
        ax.plot(x[is_near], values[is_near], "x", markersize=5, **style)
    if is_lost.any():
        style["transform"] = ax.get_xaxis_transform()
        ax.plot(x[is_lost], np.full(is_lost.sum(), 0.04), "|", markersize=8, **style)
    ax.update_datalim(np.column_stack([x, x]), updatey=False)
    ax.autoscale()


@pf.hookimpl
def plugfit_views() -> dict[str, type]:
    return {"plot-batch": PlotBatch}
