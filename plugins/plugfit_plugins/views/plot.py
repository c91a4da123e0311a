"""The data with the fit, its band, its components and the residuals."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

import plugfit as pf

from ..kit import options
from .drawing import charts, series
from .drawing.curves import Curves
from .drawing.dataset import Dataset, datasets_of
from .drawing.images import Image, draw_image, images_of
from .drawing.layout import (
    AS_TEXT,
    MOST_PANELS,
    Labelled,
    choice,
    chosen,
    entry,
    ink,
    is_level,
    legend,
    percent,
    text,
    tiling,
)
from .drawing.series import Series


def _are_bins(value: Any) -> bool:
    bins = np.asarray(value)
    if not bins.ndim:
        return bins.dtype.kind in "iu" and 1 <= value <= 10_000
    is_list = bins.dtype.kind in "iuf" and bins.ndim == 1 and len(bins) > 1
    return bool(is_list and np.isfinite(bins).all() and np.all(bins[1:] > bins[:-1]))


def _is_color(value: Any) -> bool:
    from matplotlib.colors import is_color_like

    return is_color_like(value)


@attrs.frozen(kw_only=True)
class FitSheet(Labelled):
    """The options of `Result.plot`, which docs/plots.md explains."""

    band: bool | str = choice(True, True, False, "confidence", "prediction")
    level: float = options.checked(pf.ONE_SIGMA, is_level, "a probability, such as 0.95")
    components: bool = options.switch(True)
    residuals: bool | None = choice(None, True, False)
    legend: bool = options.switch(True)
    label: str | None = text()
    color: str | Sequence[float] | None = options.checked(None, _is_color, "a matplotlib colour")
    xscale: str | None = options.one_of(None, "linear", "log")
    yscale: str | None = options.one_of(None, "linear", "log")
    dataset: Any = None
    overlay: bool | None = choice(None, True, False)
    against: str | None = text()
    bins: int | Sequence[float] | None = options.checked(
        None, _are_bins, "a number of bins, or their rising edges"
    )

    @property
    def band_kind(self) -> Any:
        return "confidence" if self.band is True else self.band


@attrs.frozen
class Plot:
    """What `Result.plot` calls."""

    def __call__(self, result: pf.Result, **given: Any) -> Any:
        sheet = FitSheet.of(given)
        datasets = _selected(result, sheet)
        with np.errstate(all="ignore"):
            images = [
                images_of(one) if sheet.against is None and not _is_binned(one) else []
                for one in datasets
            ]
            if all(images):
                return _maps(result, [image for own in images for image in own], sheet)
            return _charts(result, datasets, sheet)


def _is_binned(dataset: Dataset) -> bool:
    return dataset.data.y is None or dataset.data.edges is not None


def _selected(result: pf.Result, sheet: FitSheet) -> list[Dataset]:
    by_label = {dataset.label: dataset for dataset in datasets_of(result)}
    if not by_label:
        raise pf.InputError(
            "This result has no data and model to draw: it comes from a bare function, or its data "
            "could not be fitted. For a function, see plot_path(), or plot a profile or a contour."
        )
    labels = list(by_label)
    if sheet.dataset is not None:
        labels = chosen("dataset", sheet.dataset, [label for label in labels if label])
    datasets = [by_label[label] for label in labels]
    if sheet.bins is not None and all(dataset.data.y is not None for dataset in datasets):
        raise pf.InputError("bins is for the events of an unbinned fit. Leave it out.")
    if sheet.against is not None and all(map(_is_binned, datasets)):
        raise pf.InputError("A histogram is drawn against its own x. Leave out against.")
    return datasets


def _maps(result: pf.Result, images: Sequence[Image], sheet: FitSheet) -> Any:
    for name in "label", "color", "xscale", "yscale", "overlay":
        if getattr(sheet, name) is not None:
            raise pf.InputError(
                f"{name} is for curves, and these data are drawn as maps. Leave it out, or choose "
                "a predictor with against=."
            )
    note = f"The first {MOST_PANELS} of {len(images)} maps. Choose others with dataset=."
    rows, columns = min(len(images), MOST_PANELS), 2 if sheet.residuals is False else 3
    grid = sheet.panels(np.ones((rows, columns)), (3.6 * columns, 3 * rows + 0.2))
    for axes, image in zip(grid, images, strict=False):
        draw_image(axes, image, sheet)
    return sheet.finish(grid, flags=result.flags, notes=[note] * (len(images) > rows))


def _series(dataset: Dataset, sheet: FitSheet, is_crowded: bool) -> list[Series]:
    curves = Curves(dataset, not is_crowded and sheet.band_kind, sheet.level, sheet.components)
    if dataset.data.y is None:
        return [series.events(curves, sheet.bins, sheet.xscale)]
    if dataset.data.edges is not None:
        return [series.histogram(curves, dataset.data.edges, sheet.xscale)]
    return series.measurements(curves, sheet.against, sheet.xscale)


def _charts(result: pf.Result, datasets: Sequence[Dataset], sheet: FitSheet) -> Any:
    given, is_many = len(sheet.axes), len(datasets) > MOST_PANELS
    is_overlaid = given == 1 or (is_many and given <= 2) if sheet.overlay is None else sheet.overlay
    groups = {one.label: _series(one, sheet, is_many and is_overlaid) for one in datasets}
    if is_overlaid and len(groups) > 1:
        groups = {
            "": [
                attrs.evolve(one, name=f"{label} {one.name}".strip())
                for label, group in groups.items()
                for one in group
            ]
        }
    # With just one Axes of the user's for each fit, residuals are drawn only if asked for.
    depth = 1 + (given not in (1, len(groups)) if sheet.residuals is None else sheet.residuals)
    rows, columns = tiling(len(groups))
    used = np.repeat(np.arange(rows * columns).reshape(rows, columns) < len(groups), depth, axis=0)
    width, height = (6.4, 3.8) if len(groups) == 1 else (4.2, 2.8)
    size = width * columns, (height + depth - 1) * rows
    grid = sheet.panels(used, size, [3, 1][:depth] * rows)
    explained: set[str] = set()
    for place, (label, group) in enumerate(groups.items()):
        row, column = divmod(place, columns)
        axes = grid[depth * row : depth * (row + 1), column]
        _chart(axes, group, sheet)
        entries = axes[0].get_legend_handles_labels()[1]
        if sheet.legend and not explained.issuperset(entries):
            explained.update(entries)
            legend(axes[0])
        if label:
            axes[0].set_title(label, fontsize="medium", **AS_TEXT)
    notes = [one.note for group in groups.values() for one in group if one.note]
    return sheet.finish(grid, flags=result.flags, notes=notes, is_single=len(groups) == 1)


def _chart(axes: Any, group: Sequence[Series], sheet: FitSheet) -> None:
    main, bottom, first = axes[0], axes[-1], group[0]
    if sheet.xscale or all(one.is_log for one in group):
        main.set_xscale(sheet.xscale or "log")
    if sheet.yscale or charts.wants_log_y(group):
        main.set_yscale(sheet.yscale or "log")
    colors = _colors(main, len(group), sheet.color)
    is_alone = len(group) == 1 and sheet.label is None
    data_colors = [ink()] if is_alone else colors
    band_name = f"{percent(sheet.level)} {sheet.band_kind} band"
    own = (sheet.label or "") if sheet.math else entry(sheet.label or "")
    for one, color, data_color in zip(group, colors, data_colors, strict=True):
        name = f"{own} {entry(one.name)}".strip() * (len(group) <= MOST_PANELS)
        charts.draw_fit(main, one, None if is_alone else name, color, data_color, band_name)
    if bottom is not main:
        if not bottom.get_shared_x_axes().joined(main, bottom):
            bottom.set_xscale(main.get_xscale())
            bottom.sharex(main)
        main.tick_params(labelbottom=False, which="both")
        main.xaxis.get_offset_text().set_visible(False)
        charts.draw_residuals(bottom, group, data_colors)
        main.figure.align_ylabels(axes)
    sheet.write(bottom.set_xlabel, sheet.xlabel, "" if bottom.get_xlabel() else first.xlabel)
    sheet.write(main.set_ylabel, sheet.ylabel, "" if main.get_ylabel() else first.ylabel)


def _colors(ax: Any, count: int, asked: Any) -> list[Any]:
    import matplotlib

    if asked is not None:
        return [asked] * count
    if count > 10:
        return list(matplotlib.colormaps["viridis"](np.linspace(0, 0.9, count)))
    earlier = sum(line.get_zorder() == charts.FIT_LAYER for line in ax.lines)
    return [f"C{earlier + place}" for place in range(count)]


@pf.hookimpl
def plugfit_views() -> dict[str, type]:
    return {"plot": Plot}
