"""Data on a grid: maps of the data, the fit and the residuals."""

from typing import Any

import attrs
import numpy as np

from plugfit.kernels import Floats, Ints

from .dataset import FittedDataset
from .layout import AS_TEXT, AxesGrid, LabelledOptions
from .primitives import cells, color_bar, signed_shades
from .series import outputs

_FEWEST_LINES = 5


@attrs.frozen(eq=False)
class Image:
    """The maps of one data set, or of one part of complex data, ready to draw."""

    name: str
    labels: tuple[str, ...]
    axes: tuple[Floats, ...]  # across and up
    maps: list[Floats]  # data, fit and residuals
    residual_name: str
    data_name: str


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
        found.append(
            Image(
                title, labels, axes, list(maps), residual_name, dataset.data.labels.get("y", "data")
            )
        )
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
        drawn = cells(ax, across, up, values, **(signed if values is residuals else shared))
        if np.ptp(across) / 2 <= np.ptp(up) <= 2 * np.ptp(across):
            ax.set_aspect("equal")
        color_bar(ax, drawn)
        ax.set_title(": ".join(filter(None, [image.name, title])), fontsize="medium", **AS_TEXT)
        settings.label_axes(ax, *image.labels)
