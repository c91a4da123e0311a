"""A grid with a small panel for each of many data sets."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from . import charts
from .dataset import FittedDataset
from .fit_options import FitOptions
from .layout import AS_TEXT, FLAG_COLOR, AxesGrid, shared_legend, tiling
from .panels import draw_fits, projections, series_of
from .series import Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_SMALL_PANELS = 30  # by default: they fill a page, and take a few seconds
_WIDTH, _HEIGHT = 1.9, 1.55  # inches
_LETTERS = 24  # in a line across a panel
# An axis is shared if three quarters of the panels fill at least this share of it. That for y lets
# an inactive compound, which is only noise, stand beside an active one.
_LEAST_FILLED = {"x": 1 / 3, "y": 1 / 20}


class Cell(NamedTuple):
    """What one panel shows. `flag` says why its fit is not ok. With no `dataset`, it failed."""

    title: str
    dataset: FittedDataset | None
    flag: str = ""


def draw_grid(
    cells: Sequence[Cell], settings: FitOptions, flags: Sequence[str], notes: Sequence[str]
) -> Figure:
    """`flags` are those of the whole figure."""
    if settings.residuals or settings.overlay:
        raise pf.InputError('A grid has neither residuals nor overlay. Use kind="curves".')
    groups = [[] if cell.dataset is None else series_of(cell.dataset, settings) for cell in cells]
    # One short or incomplete series must not have another scale than its neighbours.
    votes = [series.is_log for group in groups for series in group]
    if settings.xscale is None and votes:
        is_log = np.mean(votes) > 0.5
        settings = attrs.evolve(settings, xscale="log" if is_log else "linear")
        for place, (cell, group) in enumerate(zip(cells, groups, strict=True)):
            if cell.dataset is not None and group[0].is_log != is_log:
                groups[place] = series_of(cell.dataset, settings)
    everything = [series for group in groups for series in group]
    rows, columns = tiling(len(cells), settings.columns or _columns_for(len(cells)))
    used = np.arange(rows * columns).reshape(rows, columns) < len(cells)
    grid = settings.panels(used, (max(_WIDTH * columns + 0.6, 4.5), _HEIGHT * rows + 0.9))
    drawn = [(ax, group) for ax, group in zip(grid.flat, groups, strict=False) if group]
    shared = _draw_all(drawn, everything, settings) if drawn else []
    for (row, column), cell, group in zip(np.argwhere(used).tolist(), cells, groups, strict=True):
        _write_title(grid[row, column], cell)
        if group:
            _label(grid, (row, column), group[0], everything, shared, settings)
    if settings.legend:
        shared_legend([ax for ax, _ in drawn], settings)
    notes = [*notes, *dict.fromkeys(series.note for series in everything if series.note)]
    if any(len(projections(cell.dataset, settings)) > 1 for cell in cells if cell.dataset):
        notes.append("Projections on the first predictor. Choose another with against=.")
    return settings.finish(grid, flags=flags, notes=notes)


def _columns_for(count: int) -> int:
    """About square, with few empty places."""
    if count <= 4:
        return count
    least = math.ceil(math.sqrt(count))
    return min((least, least + 1), key=lambda columns: -count % columns)


def _draw_all(
    drawn: Sequence[tuple[Axes, list[Series]]], everything: Sequence[Series], settings: FitOptions
) -> list[str]:
    """Gives the axes, "x" and "y", that are the same in all the panels."""
    xscale = str(settings.xscale)
    is_log_y = all(charts.wants_log_y(group) for _, group in drawn)
    scales = {"x": xscale, "y": settings.yscale or ("log" if is_log_y else "linear")}
    shared = [
        axis
        for axis, scale in scales.items()
        if settings.share or (settings.share is None and _suits_sharing(drawn, axis, scale))
    ]
    corners = np.array([[f(s.x), f(s.y)] for s in everything for f in (np.min, np.max)])
    for ax, group in drawn:
        is_own = "x" not in shared and any(series.x.max() > 0 for series in group)
        charts.set_x_scale([ax], group if is_own else everything, xscale)
        charts.set_y_scale(ax, scales["y"], False)
        ax.update_datalim(corners, updatex="x" in shared, updatey="y" in shared)
        draw_fits(ax, group, settings)
        ax.tick_params(labelsize="small")
        ax.minorticks_off()
        for axis in ax.xaxis, ax.yaxis:
            axis.get_offset_text().set_fontsize("small")
    for name in shared:
        limits = np.array([getattr(ax, f"get_{name}lim")() for ax, _ in drawn])
        for ax, _ in drawn:
            ax.set(**{f"{name}lim": (limits.min(), limits.max())})
    return shared


def _suits_sharing(drawn: Sequence[tuple[Axes, list[Series]]], axis: str, scale: str) -> bool:
    def ends(group: list[Series]) -> Floats:
        values = np.concatenate([getattr(series, axis) for series in group])
        values = np.log(values[values > 0]) if scale == "log" else values
        return np.array([values.min(), values.max()] if len(values) else [np.nan] * 2)

    low, high = np.transpose([ends(group) for _, group in drawn])
    spans, whole = np.nan_to_num(high - low), np.fmax.reduce(high) - np.fmin.reduce(low)
    is_alike = len({getattr(group[0], f"{axis}label") for _, group in drawn}) == 1
    return is_alike and bool(np.quantile(spans, 0.25) >= _LEAST_FILLED[axis] * whole)


def _write_title(ax: Axes, cell: Cell) -> None:
    """A fit that is not ok says so in words too, for a page without colour."""
    title = textwrap.fill(cell.title, _LETTERS, max_lines=2, placeholder="…")
    style: dict[str, Any] = {"fontsize": "small", **AS_TEXT}
    if cell.flag:
        title, style["color"] = f"{title}: NOT ok", FLAG_COLOR
        ax.spines[:].set_color(FLAG_COLOR)
    ax.set_title(title, pad=5, **style)
    if cell.dataset is None:
        reason = textwrap.fill(cell.flag, _LETTERS, max_lines=6, placeholder="…")
        style |= {"fontsize": "x-small", "ha": "center", "va": "center", "in_layout": False}
        ax.text(0.5, 0.5, reason, transform=ax.transAxes, **style)
        ax.set(xticks=[], yticks=[])


def _label(
    grid: AxesGrid,
    place: tuple[int, int],
    own: Series,
    everything: Sequence[Series],
    shared: Sequence[str],
    settings: FitOptions,
) -> None:
    """A label or numbers that all the panels have in common stand only at the grid's edge."""
    ax, (row, column) = grid[place], place
    for name, outward in ("x", grid[row + 1 :, column]), ("y", grid[row, :column]):
        axis, label = getattr(ax, f"{name}axis"), f"{name}label"
        is_outer = not any(other is not None and other.has_data() for other in outward)
        given, defaults = getattr(settings, label), {getattr(s, label) for s in everything}
        if is_outer or (given is None and len(defaults) > 1):
            settings.write(axis.set_label_text, given, getattr(own, label), fontsize="small")
        if name in shared and not is_outer:
            axis.set_tick_params(label1On=False)
            axis.get_offset_text().set_visible(False)
