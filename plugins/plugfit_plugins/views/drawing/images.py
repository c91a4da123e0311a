"""Data on a grid: maps of the data, the fit and the residuals."""

from typing import Any

import attrs
import numpy as np

from plugfit.kernels import Floats, Ints

from . import events, histograms
from .counting import count_residuals
from .dataset import FittedDataset
from .layout import AS_TEXT, AxesGrid, LabelledOptions
from .primitives import cells, color_bar, signed_shades
from .series import outputs

_FEWEST_LINES = 5
_FEWEST_BINS, _MOST_BINS = 5, 40  # along each side of a map of events


@attrs.frozen(eq=False)
class Image:
    """The maps of one data set, or of one part of complex data, ready to draw."""

    name: str
    labels: tuple[str, ...]
    axes: tuple[Floats, ...]  # across and up
    maps: list[Floats]  # data, fit and residuals
    residual_name: str
    data_name: str
    has_edges: bool = False  # the axes hold the edges of the cells, and not their centres
    note: str = ""


def image_of_histogram(dataset: FittedDataset) -> Image:
    """For one with two axes. Bins that were left out are NaN."""
    edges, whole = histograms.edges_of(dataset), dataset.data.whole
    maps = np.array([dataset.y, dataset.fitted, dataset.residuals[0]])
    maps = maps.reshape(3, *dataset.data.shape) if whole is None else whole.spread(maps)
    is_open = np.any(dataset.data.open_ends or False)
    note = "The bins at an open end hold all that lies beyond it." * bool(is_open)
    return _image_of_bins(dataset, edges, maps, note)


def image_of_events(dataset: FittedDataset, bins: Any) -> Image:
    """For those with two predictors; `bins` is a number or None. Gaps in their support are NaN."""
    named, data = events.axes_of_events(dataset.data), dataset.data
    axes = [*named.values()]
    count = bins or int(np.clip(1.5 * len(data) ** 0.3, _FEWEST_BINS, _MOST_BINS))
    edges = [axis.edges(count, False) for axis in axes]
    counts, variances = events.sums_in(data, axes, edges)
    expected = events.expected_counts(dataset, *edges)
    maps = np.array([counts, expected, count_residuals(counts, expected, variances)])
    maps[:, ~axes[0].is_seen(edges[0])] = maps[:, :, ~axes[1].is_seen(edges[1])] = np.nan
    note = events.note_on_outside(axes, edges)
    return _image_of_bins(dataset, dict(zip(named, edges, strict=True)), maps, note)


def _image_of_bins(
    dataset: FittedDataset, edges: dict[str, Floats], maps: Floats, note: str
) -> Image:
    """`maps` have the first axis first, as a histogram has. Unequal bins show a density."""
    areas = np.outer(*map(np.diff, edges.values()))
    shown, noun = areas[~np.isnan(maps[0])], dataset.title_of_y("counts")
    if np.ptp(shown) > 1e-3 * shown.min():
        maps, noun = np.array([*(maps[:2] / areas), maps[2]]), f"{noun} per unit area"
    labels, upright = tuple(map(dataset.title_of, edges)), [own.T for own in maps]
    return Image(
        dataset.label, labels, (*edges.values(),), upright, "residual / σ", noun, True, note
    )


def images_of(dataset: FittedDataset) -> list[Image]:
    """One, or two for complex data; none if the points lie on no grid."""
    columns, shape = dataset.predictors, dataset.data.shape
    lattice = _lattice(columns) if len(columns) == 2 else None
    is_curve = len(columns) == 1 and (
        len(outputs(dataset)) > 1 or np.shape(dataset.data.x) == shape
    )
    if lattice is None and len(shape) == 2 and not is_curve:
        row, column = (index.ravel().astype(float) for index in np.indices(shape))
        for options in columns | {"row": row}, {"column": column, "row": row}:
            if lattice is None and len(options) == 2:
                columns, lattice = options, _lattice(options, 1)
    if lattice is None:
        return []
    axes, places = lattice
    residuals, residual_name = dataset.residuals
    is_complex = dataset.y.dtype.kind == "c"
    parts: Any = {"real part": np.real, "imaginary part": np.imag} if is_complex else {"": np.real}
    found, labels = [], tuple(map(dataset.title_of, columns))
    for name, part in parts.items():
        maps = np.full((3, len(axes[1]), len(axes[0])), np.nan)
        maps.reshape(3, -1)[:, places] = [part(v) for v in (dataset.y, dataset.fitted, residuals)]
        title = f"{dataset.label} {name}".strip()
        found.append(Image(title, labels, axes, list(maps), residual_name, dataset.title_of_map))
    return found


def _lattice(
    columns: dict[str, Floats], fewest: int = _FEWEST_LINES
) -> tuple[tuple[Floats, Floats], Ints] | None:
    """The grid's lines and each point's cell, if the points fill most cells and share none."""
    (across, i), (up, j) = (np.unique(c, return_inverse=True) for c in columns.values())
    if min(len(across), len(up)) < fewest or len(across) * len(up) > 2 * len(i):
        return None
    places = j * len(across) + i
    return ((across, up), places) if np.bincount(places).max() == 1 else None


def draw_image(axes: AxesGrid, image: Image, settings: LabelledOptions) -> None:
    """The data and the fit share one scale of colours."""
    data, fit, residuals = image.maps
    shared = {"vmin": np.nanmin(data), "vmax": np.nanmax(data)}
    limit = np.abs(residuals[np.isfinite(residuals)]).max(initial=0) or 1.0
    signed = signed_shades(limit)
    titles = image.data_name, "fit", image.residual_name.replace("\n", " ")
    across, up = image.axes
    for ax, values, title in zip(axes, (data, fit, residuals), titles, strict=False):
        style: dict[str, Any] = signed if values is residuals else shared
        if values is residuals:  # an infinite one would be blank, as if it were left out
            values = np.clip(values, -limit, limit)
        if image.has_edges:
            ax.set_facecolor("0.75")  # on white, a bin that is left out would look like a good fit
            drawn: Any = ax.pcolormesh(across, up, values, rasterized=True, **style)
        else:
            drawn = cells(ax, across, up, values, **style)
        if not image.has_edges and np.ptp(across) / 2 <= np.ptp(up) <= 2 * np.ptp(across):
            ax.set_aspect("equal")
        color_bar(ax, drawn)
        ax.set_title(": ".join(filter(None, [image.name, title])), fontsize="medium", **AS_TEXT)
        settings.label_axes(ax, *image.labels)
