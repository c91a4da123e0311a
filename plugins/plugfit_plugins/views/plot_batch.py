"""Each parameter across a batch of fits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import options
from .drawing import primitives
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
    """The options of `Fits.plot`, beside those of every plot.

    Options:
        x, y: coordinates along the batch's last axis and, for a map, its first.
        errors: show the errors in place of the values.
    """

    xlabel: str | None = text()
    ylabel: str | None = text()
    x: ArrayLike | None = None
    y: ArrayLike | None = None
    errors: bool = options.switch(False)

    def coordinates(self, name: str, count: int, is_ordered: bool) -> Floats:
        """The option "x" or "y", checked; by default 0, 1, 2 and so on."""
        given = getattr(self, name)
        found: Any = np.arange(count) if given is None else np.asarray(given)
        if found.shape != (count,) or found.dtype.kind not in "iuf" or not np.isfinite(found).all():
            raise pf.InputError(f"{name} must be {count} finite numbers, one for each place.")
        steps = np.diff(found := found.astype(float))
        if is_ordered and not (np.all(steps > 0) or np.all(steps < 0)):
            raise pf.InputError(f"For a map, {name} must rise or fall all the way.")
        return found


class _Panel(NamedTuple):
    """One parameter across the batch."""

    values: Floats
    bars: Floats | None
    label: str | None  # the user's
    default_label: str


@attrs.frozen
class PlotBatch:
    """What `Fits.plot` calls. A batch of two dimensions is a map, and any other a row."""

    def __call__(self, fits: pf.Fits, **given: Any) -> Figure:
        settings, columns = BatchOptions.of(given), fits.columns()
        known = [name for name in columns if f"{name}_error" in columns]
        names, notes = settings.shown(fits.names, known, MOST_PANELS)
        panels = [_panel(name, columns, settings) for name in names]
        shape, ok = [side for side in fits.shape if side > 1], np.ravel(fits.ok)
        is_map = len(shape) == 2
        grid = _maps(panels, ok.reshape(shape), settings) if is_map else _rows(panels, ok, settings)
        if not ok.all():
            _explain(grid.flat[0], is_map)
            if settings.ax is None:
                notes = [fits.summary().removesuffix(" See .ok and .flags."), *notes]
        return settings.finish(grid, notes=notes)


def _panel(name: str, columns: Mapping[str, Floats], settings: BatchOptions) -> _Panel:
    errors, label = columns[f"{name}_error"], settings.labels.get(name)
    if not settings.errors:
        return _Panel(columns[name], errors, label, name)
    return _Panel(errors, None, None if label is None else f"error of {label}", f"error of {name}")


def _maps(panels: Sequence[_Panel], ok: NDArray[np.bool], settings: BatchOptions) -> AxesGrid:
    height, width = ok.shape
    x, y = settings.coordinates("x", width, True), settings.coordinates("y", height, True)
    rows, across = tiling(len(panels))
    used = np.arange(rows * across).reshape(rows, -1) < len(panels)
    grid = settings.panels(used, (4.0 * across, 3.1 * rows + 0.3))
    for ax, panel in zip(grid.flat, panels, strict=False):
        _draw_map(ax, x, y, panel.values.reshape(ok.shape), ok)
        settings.write(ax.set_title, panel.label, panel.default_label, fontsize="medium")
        settings.write(ax.set_xlabel, settings.xlabel, "column" if settings.x is None else "x")
        settings.write(ax.set_ylabel, settings.ylabel, "row" if settings.y is None else "y")
    return grid


def _rows(panels: Sequence[_Panel], ok: NDArray[np.bool], settings: BatchOptions) -> AxesGrid:
    if settings.y is not None or (settings.ylabel is not None and len(panels) > 1):
        raise pf.InputError("y and ylabel are for maps. To rename parameters, use labels=.")
    x = settings.coordinates("x", ok.size, False)
    grid = settings.panels(np.ones((len(panels), 1)), (6.4, 1.6 * len(panels) + 1.2))
    top, bottom = grid.flat[0], grid.flat[-1]
    for ax, panel in zip(grid.flat, panels, strict=True):
        _draw_row(ax, x, panel.values, panel.bars, ok)
        ax.tick_params(labelbottom=ax is bottom)
        settings.write(ax.set_ylabel, settings.ylabel or panel.label, panel.default_label)
    settings.write(bottom.set_xlabel, settings.xlabel, "fit" if settings.x is None else "x")
    top.figure.align_ylabels(grid.ravel())
    return grid


def _draw_map(ax: Axes, x: Floats, y: Floats, values: Floats, ok: NDArray[np.bool]) -> None:
    """Fits that are not ok have a colour of their own, and no say in the scale."""
    import matplotlib

    shades = matplotlib.colormaps["viridis"].with_extremes(bad=FLAG_COLOR)
    shown = np.ma.masked_array(values, ~(ok & np.isfinite(values)))
    drawn = primitives.cells(ax, x, y, shown, cmap=shades)
    if shown.count():
        ax.figure.colorbar(drawn, cax=ax.inset_axes((1.04, 0, 0.05, 1)))


def _explain(ax: Axes, is_map: bool) -> None:
    """Above the panel, where it hides no fit."""
    keys = {"s": "not ok"} if is_map else {"x": "not ok", "|": "not ok, no value in range"}
    for marker, label in keys.items():
        ax.plot([], [], marker, color=FLAG_COLOR, label=label)
    legend_above(ax, handletextpad=0)


def _draw_row(
    ax: Axes, x: Floats, values: Floats, bars: Floats | None, ok: NDArray[np.bool]
) -> None:
    """Fits that are not ok are crosses, or ticks on the axis if they are off the scale or NaN."""
    if primitives.suits_log(x):
        ax.set_xscale("log")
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
