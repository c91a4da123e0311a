"""The data with the fit, its band, its components and the residuals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

import plugfit as pf

from ..kit import options
from .drawing import charts, series
from .drawing.curves import CurveMaker
from .drawing.dataset import FittedDataset, datasets_of
from .drawing.images import Image, draw_image, images_of
from .drawing.layout import (
    AS_TEXT,
    MOST_PANELS,
    AxesGrid,
    LabelledOptions,
    choice,
    chosen,
    is_level,
    legend,
    legend_label,
    percent,
    text,
    text_color,
    tiling,
)
from .drawing.series import Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def _are_bins(value: Any) -> bool:
    bins = np.asarray(value)
    if not bins.ndim:
        return bins.dtype.kind in "iu" and 1 <= value <= 10_000
    is_list = bins.dtype.kind in "iuf" and bins.ndim == 1 and len(bins) > 1
    return bool(is_list and np.isfinite(bins).all() and np.all(bins[1:] > bins[:-1]))


def _are_names(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)


def _is_color(value: Any) -> bool:
    from matplotlib.colors import is_color_like

    return is_color_like(value)


@attrs.frozen(kw_only=True)
class FitOptions(LabelledOptions):
    """The options of `Result.plot`, beside those of every plot.

    Options:
        band, level: "confidence", "prediction" or False; and the band's probability.
        components: draw each part of a sum of models.
        residuals: draw them under the fit. By default, unless each fit is given just one Axes.
        legend: whether to draw one.
        label, color: of this fit, beside others in one Axes.
        xscale, yscale: "linear" or "log". By default "log" if the data span decades.
        curves: a name for each, of a model that gives several at once.
        dataset, overlay: of a joint fit, the labels to show, and whether they share one panel.
        against: what goes on the x axis: a predictor's name, "fitted value" or "row".
        bins: for events, a number of bins or their edges.
    """

    band: bool | str = choice(True, True, False, "confidence", "prediction")
    level: float = options.checked(pf.ONE_SIGMA, is_level, "a probability, such as 0.95")
    components: bool = options.switch(True)
    residuals: bool | None = choice(None, True, False)
    legend: bool = options.switch(True)
    label: str | None = text()
    color: str | Sequence[float] | None = options.checked(None, _is_color, "a matplotlib colour")
    xscale: str | None = options.one_of(None, "linear", "log")
    yscale: str | None = options.one_of(None, "linear", "log")
    curves: Sequence[str] | None = options.checked(None, _are_names, "a list of names")
    dataset: str | Sequence[str] | None = None
    overlay: bool | None = choice(None, True, False)
    against: str | None = text()
    bins: int | Sequence[float] | None = options.checked(
        None, _are_bins, "a number of bins, or their rising edges"
    )

    @property
    def band_kind(self) -> str | bool:
        """`band`, with True spelled out."""
        return "confidence" if self.band is True else self.band


@attrs.frozen
class Plot:
    """What `Result.plot` calls: it draws a fit, and gives the figure. See `FitOptions`."""

    def __call__(self, result: pf.Result, **given: Any) -> Figure:
        settings = FitOptions.of(given)
        datasets = _selected(result, settings)
        with np.errstate(all="ignore"):
            images = [
                images_of(one) if settings.against is None and not _is_binned(one) else []
                for one in datasets
            ]
            if all(images):
                return _maps(result, [image for own in images for image in own], settings)
            return _charts(result, datasets, settings)


def _is_binned(dataset: FittedDataset) -> bool:
    return dataset.data.y is None or dataset.data.edges is not None


def _selected(result: pf.Result, settings: FitOptions) -> list[FittedDataset]:
    by_label = {dataset.label: dataset for dataset in datasets_of(result)}
    if not by_label:
        raise pf.InputError(
            "This result has no data and model to draw: it comes from a bare function, or its data "
            "could not be fitted. For a function, see plot_path(), or plot a profile or a contour."
        )
    labels = list(by_label)
    if settings.dataset is not None:
        labels = chosen("dataset", settings.dataset, [label for label in labels if label])
    datasets = [by_label[label] for label in labels]
    if settings.bins is not None and all(dataset.data.y is not None for dataset in datasets):
        raise pf.InputError("bins is for the events of an unbinned fit. Leave it out.")
    if settings.against is not None and all(map(_is_binned, datasets)):
        raise pf.InputError("A histogram is drawn against its own x. Leave out against.")
    return datasets


def _maps(result: pf.Result, images: Sequence[Image], settings: FitOptions) -> Figure:
    for name in "label", "color", "xscale", "yscale", "overlay":
        if getattr(settings, name) is not None:
            raise pf.InputError(
                f"{name} is for curves, and these data are drawn as maps. Leave it out, or choose "
                "a predictor with against=."
            )
    note = f"The first {MOST_PANELS} of {len(images)} maps. Choose others with dataset=."
    rows, columns = min(len(images), MOST_PANELS), 2 if settings.residuals is False else 3
    grid = settings.panels(np.ones((rows, columns)), (3.6 * columns, 3 * rows + 0.2))
    for axes, image in zip(grid, images, strict=False):
        draw_image(axes, image, settings)
    return settings.finish(grid, flags=result.flags, notes=[note] * (len(images) > rows))


def _series(dataset: FittedDataset, settings: FitOptions, is_crowded: bool) -> list[Series]:
    maker = CurveMaker(
        dataset, not is_crowded and settings.band_kind, settings.level, settings.components
    )
    if dataset.data.y is None:
        return [series.events(maker, settings.bins, settings.xscale)]
    if dataset.data.edges is not None:
        return [series.histogram(maker, dataset.data.edges, settings.xscale)]
    return series.measurements(maker, settings.against, settings.xscale, settings.curves)


def _panels_of_series(
    datasets: Sequence[FittedDataset], settings: FitOptions
) -> dict[str, list[Series]]:
    """By its title, what each panel shows: one data set, or all of them if they are overlaid."""
    given, is_many = len(settings.axes), len(datasets) > MOST_PANELS
    is_overlaid = settings.overlay
    if is_overlaid is None:
        is_overlaid = given == 1 or (is_many and given <= 2)
    groups = {one.label: _series(one, settings, is_many and is_overlaid) for one in datasets}
    if not is_overlaid or len(groups) == 1:
        return groups
    together = [
        attrs.evolve(one, name=f"{label} {one.name}".strip())
        for label, group in groups.items()
        for one in group
    ]
    return {"": together}


def _charts(result: pf.Result, datasets: Sequence[FittedDataset], settings: FitOptions) -> Figure:
    groups, given = _panels_of_series(datasets, settings), len(settings.axes)
    # With just one Axes of the user's for each fit, residuals are drawn only if asked for.
    depth = 1 + (
        given not in (1, len(groups)) if settings.residuals is None else settings.residuals
    )
    rows, columns = tiling(len(groups))
    used = np.repeat(np.arange(rows * columns).reshape(rows, columns) < len(groups), depth, axis=0)
    width, height = (6.4, 3.8) if len(groups) == 1 else (4.2, 2.8)
    size = width * columns, (height + depth - 1) * rows
    grid = settings.panels(used, size, [3, 1][:depth] * rows)
    explained: set[str] = set()
    for place, (label, group) in enumerate(groups.items()):
        row, column = divmod(place, columns)
        axes = grid[depth * row : depth * (row + 1), column]
        _chart(axes, group, settings)
        _, entries = axes[0].get_legend_handles_labels()
        if settings.legend and not explained.issuperset(entries):
            explained.update(entries)
            legend(axes[0])
        if label:
            axes[0].set_title(label, fontsize="medium", **AS_TEXT)
    notes = [one.note for group in groups.values() for one in group if one.note]
    return settings.finish(grid, flags=result.flags, notes=notes, is_single=len(groups) == 1)


def _chart(axes: AxesGrid, group: Sequence[Series], settings: FitOptions) -> None:
    main, bottom, first = axes[0], axes[-1], group[0]
    if settings.xscale or all(one.is_log for one in group):
        main.set_xscale(settings.xscale or "log")
    if settings.yscale or charts.wants_log_y(group):
        main.set_yscale(settings.yscale or "log")
    colors = _colors(main, len(group), settings.color)
    is_alone = len(group) == 1 and settings.label is None
    data_colors = [text_color()] if is_alone else colors
    band_name = f"{percent(settings.level)} {settings.band_kind} band"
    own = (settings.label or "") if settings.math else legend_label(settings.label or "")
    for one, color, data_color in zip(group, colors, data_colors, strict=True):
        name = f"{own} {legend_label(one.name)}".strip() * (len(group) <= MOST_PANELS)
        charts.draw_fit(main, one, None if is_alone else name, color, data_color, band_name)
    if bottom is not main:
        if not bottom.get_shared_x_axes().joined(main, bottom):
            bottom.set_xscale(main.get_xscale())
            bottom.sharex(main)
        main.tick_params(labelbottom=False, which="both")
        main.xaxis.get_offset_text().set_visible(False)
        charts.draw_residuals(bottom, group, data_colors)
        main.figure.align_ylabels(axes)
    settings.write(bottom.set_xlabel, settings.xlabel, "" if bottom.get_xlabel() else first.xlabel)
    settings.write(main.set_ylabel, settings.ylabel, "" if main.get_ylabel() else first.ylabel)


def _colors(ax: Axes, count: int, asked: Any) -> list[Any]:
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
