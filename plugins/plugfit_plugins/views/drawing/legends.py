"""Put a legend where it hides nothing: in a free place, in room made for it, or beside the Axes."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.legend import Legend

_PLACES: tuple[Any, ...] = (
    *("upper right", "upper left", "lower right", "lower left"),
    *("center right", "center left", "upper center", "lower center"),
)
# Points between the legend and anything drawn: so many that no point looks like a key, or few.
_CLEARANCES = 20, 4
# Shares of its height by which the y axis may grow at the top. More would squash the data.
_HEADROOMS = (0.1, 0.2, 0.3, 0.45)
# A figure of the user's is laid out later, and its Axes may then be smaller by this share.
_UNSETTLED = 0.15
_WIDEST = 0.45  # of such an Axes: a wider legend beside it would leave too little, and is left out


def place_legend(ax: Axes, legend: Legend, is_own_figure: bool) -> None:
    """A figure of our own must have been laid out. It is widened for a legend beside the Axes."""
    width, height = ax.figure.figure.bbox.size
    canvas: Any = RendererAgg
    renderer = canvas(int(width) + 1, int(height) + 1, ax.figure.dpi)
    slack = 0.0 if is_own_figure else _UNSETTLED
    if _finds_place(ax, legend, renderer, slack) or _makes_room(ax, legend, renderer, slack):
        return
    if not is_own_figure:  # which cannot be widened
        for words in legend.get_texts():
            words.set_fontsize("x-small")
        if _finds_place(ax, legend, renderer, slack) or _makes_room(ax, legend, renderer, slack):
            return
    _put_beside(ax, legend, renderer, is_own_figure)


def _makes_room(ax: Axes, legend: Legend, renderer: Any, slack: float) -> bool:
    """Extend the y axis upward, unless its limits were set. It is put back if that is no help."""
    if ax.get_autoscaley_on():
        limits, scale = ax.dataLim.frozen(), ax.yaxis.get_transform()
        low, high = scale.transform(np.array(ax.get_ylim()))
        for headroom in _HEADROOMS:
            # Through the data's limits, so that the room outlasts the next autoscaling.
            top = scale.inverted().transform(np.array([high + (headroom - 0.05) * (high - low)]))
            ax.update_datalim([(1.0, top.item())], updatex=False)
            ax.autoscale_view(scalex=False)
            if _finds_place(ax, legend, renderer, slack):
                return True
        ax.dataLim = limits
        ax.autoscale_view(scalex=False)
    return False


def _finds_place(ax: Axes, legend: Legend, renderer: Any, slack: float) -> bool:
    """Draw all that the Axes holds, and move the legend to the first place that has no ink."""
    ax.apply_aspect()
    renderer.clear()
    for artist in *ax.lines, *ax.collections, *ax.patches, *ax.images, *ax.texts:
        artist.draw(renderer)
    ink = np.asarray(renderer.buffer_rgba())[::-1, :, 3]  # opacity, from the bottom row up
    for clearance, place in itertools.product(_CLEARANCES, _PLACES):
        legend.set_loc(place)
        box = legend.get_window_extent(renderer)
        if not all(ax.bbox.contains(*corner) for corner in box.get_points()):
            return False
        margin = renderer.points_to_pixels(clearance) + slack * np.array(box.size)
        left, bottom = np.maximum(box.min - margin, 0).astype(int)
        right, top = np.ceil(box.max + margin).astype(int)
        if not ink[bottom:top, left:right].any():
            return True
    return False


def _put_beside(ax: Axes, legend: Legend, renderer: Any, is_own_figure: bool) -> None:
    """To its right. Where no layout engine will make room there, the Axes is narrowed."""
    figure = ax.figure.figure
    legend.set_loc("upper left")
    legend.set_bbox_to_anchor((1, 1))
    needed = legend.get_window_extent(renderer).x1 - ax.bbox.x1
    if is_own_figure:
        figure.set_figwidth(figure.get_figwidth() + needed / figure.dpi)
    elif needed > _WIDEST * ax.bbox.width:
        legend.remove()
    elif figure.get_layout_engine() is None and (cell := ax.get_subplotspec()) is not None:
        parent: Any = ax.figure
        right = cell.get_position(parent).x1 - needed / ax.figure.bbox.width
        for other in ax.get_shared_x_axes().get_siblings(ax):
            box = other.get_position(original=True)
            if box.x0 == ax.get_position(original=True).x0 < right:
                other.set_position((box.x0, box.y0, right - box.x0, box.height))
                other.set_in_layout(True)
