"""A global fit of a matrix: some rows with their fits, maps, and each parameter along the rows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ...inputs.labels import label_of
from ...joint.matrix.result import MatrixResult
from ...saving.saved_matrix import SavedMatrixResult
from . import charts
from .coordinates import Coordinate
from .dataset import FittedDataset, datasets_of
from .fit_options import FitOptions
from .layout import AS_TEXT, MOST_PANELS, legend, legend_label, text_color, tiling
from .panels import draw_fits, overlaid, series_of
from .primitives import cells, color_bar, points, signed_shades
from .series import Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_TRACES, _QUIET = 5, 0.9  # so many, from this share of the rows
_CROWDED = 0.05  # x is, if half of its values lie in the first such share of its range
_MOST_DOTS = 40  # of a parameter along the rows; more are a line in a band
_IN_COLOR_SCALE = 0.998  # the share of the residuals. A few wild ones would leave the rest white.
_BOTH_SIGNS = 0.15  # of the data's range on each side of zero: more than noise would be
_INDEX = re.compile(r"\d+(,\d+)*")


@attrs.frozen(eq=False)
class GlobalFit:
    """`rows` are those that were fitted, with labels such as "12" or "3,4". `names` are those of
    the parameters that are arrays of the leading `shape`."""

    result: pf.Result
    rows: list[FittedDataset]
    names: list[str]
    shape: tuple[int, ...]

    @classmethod
    def of(cls, result: pf.Result) -> GlobalFit | None:
        """None for any other fit."""
        rows = _rows_of(result) if isinstance(result, MatrixResult) else datasets_of(result)
        if not rows or not all(_INDEX.fullmatch(row.label) for row in rows):
            return None
        axes, values = rows[0].label.count(",") + 1, result.values
        names = [
            name
            for name, own in rows[0].values.items()
            if name in values and np.ndim(own) == 0 and np.ndim(values[name]) == axes
        ]
        if isinstance(result, MatrixResult):
            return cls(result, rows, names, result.matrix.shape)
        return cls(result, rows, names, np.shape(values[names[0]])) if names else None

    @property
    def is_of_curves(self) -> bool:
        """Whether the rows are real measurements along one x, which is what a map can show."""
        first = self.rows[0]
        is_flat = len((first.data.whole or first.data).shape) == 1
        is_real = first.data.y is not None and first.data.y.dtype.kind != "c"
        return is_flat and is_real and first.data.edges is None and len(first.predictors) == 1

    def place_of(self, row: FittedDataset) -> int:
        """In the flattened leading shape."""
        return int(np.ravel_multi_index([*map(int, row.label.split(","))], self.shape))

    def coordinates(self, given: Any) -> list[Coordinate]:
        """For each leading axis: the user's, or else a cube's, or else the indices."""
        if given is None and isinstance(self.result, SavedMatrixResult):
            given = self.result.row_layout.coords
        elif given is None:
            like: Any = self.result.values[self.names[0]] if self.names else None
            dims = getattr(like, "dims", ())
            given = {label_of(like[dim], str(dim)): like[dim].to_numpy() for dim in dims}
        if not given:
            titles = ["row", "column"] if len(self.shape) < 3 else range(len(self.shape))
            given = {title: np.arange(n) for title, n in zip(titles, self.shape, strict=False)}
        if tuple(np.size(labels) for labels in given.values()) != self.shape:
            raise pf.InputError(
                f"The rows have the shape {self.shape}, so coords needs a label for each place on "
                'each of those axes, as in {"wavelength (nm)": wavelengths}.'
            )
        return [Coordinate.of(title, np.ravel(labels), True) for title, labels in given.items()]


def _rows_of(result: MatrixResult) -> list[FittedDataset]:
    """Without the ordinary joint fit of `result.datasets`, which may be too large to set up."""
    matrix, (parameters, vectors, *_) = result.matrix, result.by_row
    return [
        FittedDataset(
            result,
            matrix.label(row),
            matrix.objective_of(row),
            parameters.values(vector),
            np.asarray(curve),
        )
        for row, vector, curve in zip(
            matrix.sets.tolist(), vectors, result.curves_by_row(), strict=True
        )
    ]


def draw_global_fit(
    fit: GlobalFit, traces: Sequence[FittedDataset] | None, settings: FitOptions
) -> Figure:
    """`traces` are the rows to draw as curves, or None to choose some."""
    axes = fit.coordinates(settings.coords)
    free = [name for name in fit.names if np.any(np.asarray(fit.result.errors[name]) > 0)]
    names, maps = free[:MOST_PANELS], 1 if settings.residuals is False else 2
    count = 1 + maps + len(names)
    rows, columns = tiling(count, settings.columns)
    used = np.arange(rows * columns).reshape(rows, columns) < count
    grid = settings.panels(used, (4.1 * columns, 3.1 * rows))
    first, *others = grid[used]
    group = _draw_traces(first, traces or _distinct_rows(fit.rows), axes, settings)
    along = (
        axes[0] if len(axes) == 1 else Coordinate("row", np.arange(np.prod(fit.shape), dtype=float))
    )
    _draw_maps(others[:maps], fit, along, group, settings)
    for ax, name in zip(others[maps:], names, strict=True):
        value, error = (np.asarray(own[name]) for own in (fit.result.values, fit.result.errors))
        if len(axes) == 2:
            _draw_map(ax, axes[1], axes[0], value, name)
        else:
            _draw_spectrum(ax, along, value.ravel(), error.ravel(), name)
    note = f"The first {len(names)} of {len(free)} parameters of the rows."
    return settings.finish(grid, flags=fit.result.flags, notes=[note] * (len(free) > len(names)))


def _distinct_rows(rows: Sequence[FittedDataset]) -> list[FittedDataset]:
    """The row with the strongest signal, and then each time that least like those chosen. Of many
    rows, the noisiest are passed over."""
    if len(rows) > 4 * _TRACES:
        noise = np.array([np.std(row.y - row.fitted) for row in rows])
        rows = [rows[place] for place in np.sort(noise.argsort()[: int(_QUIET * len(rows))])]
    x = np.unique(next(iter(rows[0].predictors.values())))

    def curve(row: FittedDataset) -> Floats:
        own = next(iter(row.predictors.values()))
        return np.interp(x, np.sort(own), row.fitted[np.argsort(own)])

    curves = np.nan_to_num([curve(row) for row in rows])
    found = [int(np.ptp(curves, axis=1).argmax())]
    distances = np.full(len(rows), np.inf)
    while len(found) < min(_TRACES, len(rows)):
        distances = np.minimum(distances, np.linalg.norm(curves - curves[found[-1]], axis=1))
        distances[found] = -1
        found.append(int(distances.argmax()))
    return [rows[place] for place in sorted(found)]


def _draw_traces(
    ax: Axes,
    traces: Sequence[FittedDataset],
    axes: Sequence[Coordinate],
    settings: FitOptions,
) -> list[Series]:
    def title(row: FittedDataset) -> str:
        index = map(int, row.label.split(","))
        return ", ".join(axis.name_at(i) for axis, i in zip(axes, index, strict=True))

    group = overlaid({title(row): series_of(row, settings) for row in traces})
    _set_x_scale(ax, group, settings.xscale)
    charts.set_y_scale(ax, settings.yscale, charts.wants_log_y(group))
    draw_fits(ax, group, settings)
    settings.label_axes(ax, group[0].xlabel, group[0].ylabel)
    if settings.legend:
        heading = legend_label(", ".join(axis.title for axis in axes))
        legend(ax, title=heading, title_fontsize="x-small", fontsize="x-small", labelspacing=0.25)
    return group


def _set_x_scale(ax: Axes, group: Sequence[Series], asked: str | None) -> None:
    """Delays after a pulse get an axis that is linear through zero, and logarithmic later."""
    low, middle, high = np.quantile(group[0].x, [0, 0.5, 1])
    is_crowded = middle > 0 and max(middle, -low) < _CROWDED * high
    if is_crowded and not (asked or group[0].is_log):
        ax.set_xscale("symlog", linthresh=10 ** np.round(np.log10(middle)), linscale=1.5)
    else:
        charts.set_x_scale([ax], group, asked)


def _draw_maps(
    axes: Sequence[Axes],
    fit: GlobalFit,
    along: Coordinate,
    traces: Sequence[Series],
    settings: FitOptions,
) -> None:
    """Of the data and of the residuals. Rows that differ in their x are drawn by point."""
    xs = [next(iter(row.predictors.values())) for row in fit.rows]
    across = Coordinate("", np.unique(np.concatenate(xs)))
    is_by_x = len(across.places) <= 2 * max(map(len, xs))
    is_by_x = is_by_x and all(len(np.unique(x)) == len(x) for x in xs)
    for ax in axes if is_by_x else ():
        _set_x_scale(ax, traces, settings.xscale)
    if not is_by_x:
        across = Coordinate("point", np.arange(max(map(len, xs)), dtype=float))
    data, residuals = np.full((2, len(along.places), len(across.places)), np.nan)
    for row, x in zip(fit.rows, xs, strict=True):
        place = fit.place_of(row), np.searchsorted(across.places, x) if is_by_x else slice(len(x))
        data[place], residuals[place] = row.y, row.residuals[0]
    limit = np.nanquantile(np.abs(residuals), _IN_COLOR_SCALE) or 1.0
    low, high = np.nanmin(data), np.nanmax(data)
    has_both_signs = min(-low, high) > _BOTH_SIGNS * (high - low)
    shades = signed_shades(max(-low, high)) if has_both_signs else {}
    _draw_map(axes[0], across, along, data, fit.rows[0].title_of_map, **shades)
    for ax in axes[1:]:
        _draw_map(ax, across, along, residuals, fit.rows[0].residuals[1], **signed_shades(limit))
    for ax in axes if is_by_x else ():
        settings.write(ax.set_xlabel, settings.xlabel, traces[0].xlabel)
        if ax.get_xscale() != "linear":  # the outer edge of the first cell may be off the scale
            shown = across.places[across.places > 0] if ax.get_xscale() == "log" else across.places
            ax.set_xlim(shown[0], shown[-1])


def _draw_map(
    ax: Axes, across: Coordinate, up: Coordinate, values: Floats, title: str, **style: Any
) -> None:
    color_bar(ax, cells(ax, across.places, up.places, values, **style))
    ax.set_title(title.replace("\n", " "), fontsize="medium", **AS_TEXT)
    for coordinate, axis in (across, ax.xaxis), (up, ax.yaxis):
        axis.set_label_text(coordinate.title, **AS_TEXT)
        coordinate.mark(axis)


def _draw_spectrum(ax: Axes, along: Coordinate, values: Floats, errors: Floats, name: str) -> None:
    errors = np.where(np.isfinite(errors), errors, np.nan)
    if len(values) <= _MOST_DOTS or along.names:
        points(ax, along.places, values, "C0", yerr=errors)
    else:
        ax.plot(along.places, values, color="C0", linewidth=1.2)
        edges = values - errors, values + errors
        ax.fill_between(along.places, *edges, color="C0", alpha=0.3, linewidth=0)
    if np.nanmin(values) < 0 < np.nanmax(values):
        ax.axhline(0, color=text_color(), linewidth=0.6)
    ax.set_xlabel(along.title, **AS_TEXT)
    ax.set_ylabel(name, **AS_TEXT)
    along.mark(ax.xaxis)
