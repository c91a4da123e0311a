"""A figure with a large panel for each data set, over its residuals; or with one for them all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from .dataset import FittedDataset
from .fit_options import FitOptions
from .layout import AS_TEXT, MOST_PANELS, legend, tiling
from .panels import KINDS, overlaid, projections, series_of
from .series import Series

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _panels_of_series(
    datasets: Mapping[str, FittedDataset], settings: FitOptions, depth: int
) -> list[tuple[str, list[Series]]]:
    """Each panel's title, and what it shows: one data set, or all of them if they are overlaid.

    Events and histograms of several predictors have such panels for each of those.
    """
    given, is_many = len(settings.axes), len(datasets) > MOST_PANELS
    is_overlaid = settings.overlay
    if is_overlaid is None:
        is_overlaid = 0 < given <= depth or (is_many and given <= depth + 1)
    views = {
        title: [
            series_of(one, own, not (is_many and is_overlaid)) for own in projections(one, settings)
        ]
        for title, one in datasets.items()
    }
    if not (is_overlaid and len(views) > 1):
        return [(title, group) for title, groups in views.items() for group in groups]
    return [
        ("", overlaid({title: own[place] for title, own in views.items() if place < len(own)}))
        for place in range(max(map(len, views.values())))
    ]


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
    everything = [series for _, group in groups for series in group]
    heights = kind.heights(everything) + (1,) * has_residuals
    # The projections of one data set go side by side.
    across = max(len(projections(one, settings)) for one in datasets.values())
    asked = settings.columns or (across if across > 1 else None)
    depth, (rows, columns) = len(heights), tiling(len(groups), asked)
    used = np.repeat(np.arange(rows * columns).reshape(rows, columns) < len(groups), depth, axis=0)
    width, margin = (6.4, 0.8) if len(groups) == 1 else (4.2, -0.2)
    size = width * columns, (sum(heights) + margin) * rows
    grid = settings.panels(used, size, heights * rows)
    explained: set[str] = set()
    for place, (label, group) in enumerate(groups):
        row, column = divmod(place, columns)
        axes = grid[depth * row : depth * (row + 1), column]
        kind.draw(axes, group, settings)
        _, entries = axes[0].get_legend_handles_labels()
        if settings.legend and not explained.issuperset(entries):
            explained.update(entries)
            legend(axes[0])
        if label:
            axes[0].set_title(label, fontsize="medium", **AS_TEXT)
    notes = [*notes, *dict.fromkeys(one.note for one in everything if one.note)]
    return settings.finish(grid, flags=flags, notes=notes, is_single=len(groups) == 1)
