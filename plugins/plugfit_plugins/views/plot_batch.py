"""Each parameter across a batch of fits."""

from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import options
from .drawing import primitives as marks
from .drawing.layout import ALARM, MOST_PANELS, ByParameter, legend, text, tiling


@attrs.frozen(kw_only=True)
class BatchSheet(ByParameter):
    """Options:
    x, y: coordinates along the batch's last axis and, for a map, its first.
    errors: show the errors in place of the values.
    """

    xlabel: str | None = text()
    ylabel: str | None = text()
    x: Any = None
    y: Any = None
    errors: bool = options.switch(False)

    def coordinates(self, name: str, count: int, is_ordered: bool) -> Floats:
        given = getattr(self, name)
        found: Any = np.arange(count) if given is None else np.asarray(given)
        if found.shape != (count,) or found.dtype.kind not in "iuf" or not np.isfinite(found).all():
            raise pf.InputError(f"{name} must be {count} finite numbers, one for each place.")
        steps = np.diff(found := found.astype(float))
        if is_ordered and not (np.all(steps > 0) or np.all(steps < 0)):
            raise pf.InputError(f"For a map, {name} must rise or fall all the way.")
        return found


@attrs.frozen
class PlotBatch:
    """What `Fits.plot` calls. A batch of two dimensions is a map, and any other a row."""

    def __call__(self, fits: pf.Fits, **given: Any) -> Any:
        sheet, columns = BatchSheet.of(given), fits.columns()
        known = [name for name in columns if f"{name}_error" in columns]
        names, notes = sheet.shown(fits.names, known, MOST_PANELS)
        shape, ok = [side for side in fits.shape if side > 1], np.ravel(fits.ok)
        if is_map := len(shape) == 2:
            x, y = sheet.coordinates("x", shape[1], True), sheet.coordinates("y", shape[0], True)
            rows, across = tiling(len(names))
            size = 4.0 * across, 3.1 * rows + 0.3
        elif sheet.y is not None or (sheet.ylabel is not None and len(names) > 1):
            raise pf.InputError("y and ylabel are for maps. To rename parameters, use labels=.")
        else:
            x, rows, across = sheet.coordinates("x", ok.size, False), len(names), 1
            size = 6.4, 1.6 * rows + 1.2
        grid = sheet.panels(np.arange(rows * across).reshape(rows, -1) < len(names), size)
        for ax, name in zip(grid.flat, names, strict=False):
            errors = columns[f"{name}_error"]
            values, bars = (errors, None) if sheet.errors else (columns[name], errors)
            label = sheet.labels.get(name)
            label = None if label is None else "error of " * sheet.errors + label
            default = "error of " * sheet.errors + name
            if is_map:
                _draw_map(ax, x, y, values.reshape(shape), ok.reshape(shape))
                sheet.write(ax.set_title, label, default, fontsize="medium")
                sheet.write(ax.set_xlabel, sheet.xlabel, "column" if sheet.x is None else "x")
                sheet.write(ax.set_ylabel, sheet.ylabel, "row" if sheet.y is None else "y")
            else:
                _draw_row(ax, x, values, bars, ok)
                ax.tick_params(labelbottom=ax is grid.flat[-1])
                sheet.write(ax.set_ylabel, sheet.ylabel or label, default)
        if not is_map:
            sheet.write(grid.flat[-1].set_xlabel, sheet.xlabel, "fit" if sheet.x is None else "x")
            grid.flat[0].figure.align_ylabels(grid.ravel())
        if not ok.all():
            _explain(grid.flat[0], is_map)
            notes = [fits.summary().removesuffix(" See .ok and .flags.")] * (
                sheet.ax is None
            ) + notes
        return sheet.finish(grid, notes=notes)


def _draw_map(ax: Any, x: Floats, y: Floats, values: Floats, ok: Any) -> None:
    """Fits that are not ok have a colour of their own, and no say in the scale."""
    import matplotlib

    shades = matplotlib.colormaps["viridis"].with_extremes(bad=ALARM)
    shown = np.ma.masked_array(values, ~(ok & np.isfinite(values)))
    drawn = marks.cells(ax, x, y, shown, cmap=shades)
    if shown.count():
        ax.figure.colorbar(drawn, cax=ax.inset_axes((1.04, 0, 0.05, 1)))


def _explain(ax: Any, is_map: bool) -> None:
    """Above the panel, where it hides no fit."""
    keys = {"s": "not ok"} if is_map else {"x": "not ok", "|": "not ok, no value in range"}
    for marker, label in keys.items():
        ax.plot([], [], marker, color=ALARM, label=label)
    place = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0, "ncols": 2}
    legend(ax, **place, handletextpad=0, frameon=False)


def _draw_row(ax: Any, x: Floats, values: Floats, bars: Any, ok: Any) -> None:
    """Fits that are not ok are crosses, or ticks on the axis if they are off the scale or NaN."""
    if marks.suits_log(x):
        ax.set_xscale("log")
    marks.points(ax, x[ok], values[ok], "C0", yerr=None if bars is None else bars[ok])
    low, high = ax.get_ylim() if ok.any() else (-np.inf, np.inf)
    is_near = ~ok & (low < values) & (values < high)
    is_lost = ~ok & ~is_near
    style: dict[str, Any] = {"color": ALARM, "rasterized": len(x) > 5000}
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
