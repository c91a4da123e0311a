"""A figure with a large panel for each data set, over its residuals; or with one for them all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from .dataset import FittedDataset
from .fit_options import FitOptions
from .layout import AS_TEXT, MOST_PANELS, legend, tiling
from .panels import KINDS, overlaid, series_of
from .series import Series

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _panels_of_series(
    datasets: Mapping[str, FittedDataset], settings: FitOptions, depth: int
) -> dict[str, list[Series]]:
    """By its title, what each panel shows: one data set, or all of them if they are overlaid."""
    given, is_many = len(settings.axes), len(datasets) > MOST_PANELS
    is_overlaid = settings.overlay
    if is_overlaid is None:
        is_overlaid = 0 < given <= depth or (is_many and given <= depth + 1)
    groups = {
        title: series_of(one, settings, not (is_many and is_overlaid))
        for title, one in datasets.items()
    }
    return {"": overlaid(groups)} if is_overlaid and len(groups) > 1 else groups


def draw_stacks(
    datasets: Mapping[str, FittedDataset],
    settings: FitOptions,
    flags: Sequence[str],
    notes: Sequence[str] = (),
) -> Figure:
    """`datasets` are by their titles."""
    settings.refuse("share", 'kind="grid"')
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
    notes = [*notes, *(one.note for group in groups.values() for one in group if one.note)]
    return settings.finish(grid, flags=flags, notes=notes, is_single=len(groups) == 1)
