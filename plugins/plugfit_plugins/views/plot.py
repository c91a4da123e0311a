"""The data with the fit, its band, its components and the residuals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

import plugfit as pf

from .drawing.dataset import FittedDataset, datasets_of
from .drawing.fit_options import FitOptions
from .drawing.images import Image, draw_image, images_of
from .drawing.layout import AS_TEXT, MOST_PANELS, chosen, legend, tiling
from .drawing.panels import KINDS, overlaid, series_of
from .drawing.series import Series

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@attrs.frozen
class Plot:
    """What `Result.plot` calls: it draws a fit, and gives the figure. See `FitOptions`."""

    def __call__(self, result: pf.Result, **given: Any) -> Figure:
        settings = FitOptions.of(given)
        datasets = _selected(result, settings)
        _refuse_unused(given, settings)
        may_be_maps = settings.against is None and settings.kind is None
        with np.errstate(all="ignore"):
            images = [images_of(d) if may_be_maps and not _is_binned(d) else [] for d in datasets]
            if all(images):
                return _maps(result, [image for own in images for image in own], settings)
            return _charts(result, datasets, settings)


def _refuse_unused(given: Mapping[str, Any], settings: FitOptions) -> None:
    """Options that ask for what this kind of plot does not have."""
    of_curves = "band", "level", "components", "against"
    unused = {"nyquist": (*of_curves, "yscale"), "bode": of_curves}
    for name in unused.get(settings.kind or "", ("impedance",)):
        if given.get(name) or (name == "impedance" and name in given):
            kind = "This plot" if settings.kind is None else f'A plot of kind "{settings.kind}"'
            raise pf.InputError(f"{kind} has no use for {name}. Leave it out, or change kind.")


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
    for name in "label", "color", "xscale", "yscale", "overlay", "columns":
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


def _panels_of_series(
    datasets: Sequence[FittedDataset], settings: FitOptions, depth: int
) -> dict[str, list[Series]]:
    """By its title, what each panel shows: one data set, or all of them if they are overlaid."""
    given, is_many = len(settings.axes), len(datasets) > MOST_PANELS
    is_overlaid = settings.overlay
    if is_overlaid is None:
        is_overlaid = 0 < given <= depth or (is_many and given <= depth + 1)
    groups = {
        one.label: series_of(one, settings, not (is_many and is_overlaid)) for one in datasets
    }
    return {"": overlaid(groups)} if is_overlaid and len(groups) > 1 else groups


def _charts(result: pf.Result, datasets: Sequence[FittedDataset], settings: FitOptions) -> Figure:
    kind = KINDS[settings.kind or "curves"]
    groups, given = _panels_of_series(datasets, settings, kind.depth), len(settings.axes)
    has_residuals = settings.residuals
    if has_residuals is None:  # in the user's Axes, only if there is one to spare for them
        has_residuals = given not in (1, len(groups) * kind.depth)
    heights = kind.heights(overlaid(groups)) + (1,) * has_residuals
    depth, (rows, columns) = len(heights), tiling(len(groups), settings.columns)
    used = np.repeat(np.arange(rows * columns).reshape(rows, columns) < len(groups), depth, axis=0)
    width, margin = (6.4, 0.8) if len(groups) == 1 else (4.2, -0.2)
    size = width * columns, (sum(heights) + margin) * rows
    grid = settings.panels(used, size, heights * rows)
    explained: set[str] = set()
    for place, (label, group) in enumerate(groups.items()):
        row, column = divmod(place, columns)
        axes = grid[depth * row : depth * (row + 1), column]
        kind.draw(axes, group, settings)
        _, entries = axes[0].get_legend_handles_labels()
        if settings.legend and not explained.issuperset(entries):
            explained.update(entries)
            legend(axes[0])
        if label:
            axes[0].set_title(label, fontsize="medium", **AS_TEXT)
    notes = [one.note for group in groups.values() for one in group if one.note]
    return settings.finish(grid, flags=result.flags, notes=notes, is_single=len(groups) == 1)


@pf.hookimpl
def plugfit_views() -> dict[str, type]:
    return {"plot": Plot}
