"""The data with the fit, its band, its components and the residuals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

import plugfit as pf

from .drawing.dataset import FittedDataset, datasets_of
from .drawing.fit_options import FitOptions
from .drawing.global_fit import GlobalFit, draw_global_fit
from .drawing.images import Image, draw_image, image_of_events, image_of_histogram, images_of
from .drawing.layout import MOST_PANELS, chosen
from .drawing.panels import binned_axes
from .drawing.small_panels import MOST_SMALL_PANELS, Cell, draw_grid
from .drawing.stacks import draw_stacks

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@attrs.frozen
class Plot:
    """What `Result.plot` calls: it draws a fit, and gives the figure. See `FitOptions`."""

    def __call__(self, result: pf.Result, **given: Any) -> Figure:
        settings = FitOptions.of(given)
        with np.errstate(all="ignore"):
            matrix = GlobalFit.of(result)
            datasets = _selected(datasets_of(result) if matrix is None else matrix.rows, settings)
            is_default = (settings.kind, settings.against, settings.overlay) == (None,) * 3
            if matrix and matrix.is_of_curves and is_default and len(settings.axes) not in (1, 2):
                settings.refuse("share", 'kind="grid"')
                traces = None if settings.dataset is None else datasets
                return draw_global_fit(matrix, traces, settings)
            settings.refuse("coords", "the overview of a global fit")
            return _plot(result, datasets, settings)


def _plot(result: pf.Result, datasets: Sequence[FittedDataset], settings: FitOptions) -> Figure:
    if settings.against is None and settings.kind in (None, "map"):
        if all(images := [_images(one, settings) for one in datasets]):
            return _maps(result, [image for own in images for image in own], settings)
    if settings.kind == "map":
        raise pf.InputError(
            'kind="map" is for data of two predictors, without against and with at most a number '
            "of bins. Leave it out."
        )
    is_many = len(datasets) > MOST_PANELS and not (settings.kind or settings.needs_large_panels)
    if settings.kind != "grid" and not is_many:
        return draw_stacks({one.label: one for one in datasets}, settings, result.flags)
    shown = datasets[: MOST_SMALL_PANELS if settings.dataset is None else None]
    note = f"The first {len(shown)} of {len(datasets):,} data sets. Choose others with dataset=."
    cells = [Cell(one.label, one) for one in shown]
    return draw_grid(cells, settings, result.flags, [note] * (len(shown) < len(datasets)))


def _images(dataset: FittedDataset, settings: FitOptions) -> list[Image]:
    """None if these data are not drawn as maps. Events are only on request, since most cells of
    their map hold too few to show a misfit."""
    if not (names := binned_axes(dataset)):
        return images_of(dataset) if settings.bins is None else []
    if len(names) != 2:
        return []
    if dataset.data.y is not None:
        return [image_of_histogram(dataset)]
    if settings.kind == "map" and not settings.has_edges:
        return [image_of_events(dataset, settings.bins)]
    return []


def _selected(datasets: Sequence[FittedDataset], settings: FitOptions) -> list[FittedDataset]:
    by_label = {dataset.label: dataset for dataset in datasets}
    if not by_label:
        raise pf.InputError(
            "This result has no data and model to draw: it comes from a bare function, or its data "
            "could not be fitted. For a function, see plot_path(), or plot a profile or a contour."
        )
    labels = list(by_label)
    if settings.dataset is not None:
        asked = settings.dataset
        asked = [asked] if isinstance(asked, str) or not np.iterable(asked) else asked
        names = [",".join(map(str, np.atleast_1d(one))) for one in asked]  # a row's, by its index
        labels = chosen("dataset", names, [label for label in labels if label])
    datasets = [by_label[label] for label in labels]
    can_bin = (one.data.y is None or one.data.trials is not None for one in datasets)
    if settings.bins is not None and not any(can_bin):
        raise pf.InputError(
            "bins is for the events of an unbinned fit, or for trials. Leave it out."
        )
    if settings.against is not None and all(len(binned_axes(one)) == 1 for one in datasets):
        raise pf.InputError("A histogram is drawn against its own x. Leave out against.")
    return datasets


def _maps(result: pf.Result, images: Sequence[Image], settings: FitOptions) -> Figure:
    for name in "label", "color", "xscale", "yscale", "overlay", "columns", "share":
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
    notes = [note] * (len(images) > rows) + [*dict.fromkeys(one.note for one in images if one.note)]
    return settings.finish(grid, flags=result.flags, notes=notes)


@pf.hookimpl
def plugfit_views() -> dict[str, type]:
    return {"plot": Plot}
