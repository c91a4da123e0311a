"""Points that were masked or out of range: which they are, and their faint marks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from plugfit.kernels import Floats

from .primitives import points

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.typing import ColorType

# How far they may widen the plot on each side, in spans of the fitted points across and up.
_REACH = np.array([0.5, 0.4])
_OPACITY = 0.45
_FEW = 20  # more points overlap, and with their error bars would look as dark as the data
_INSET = 0.02  # of the axes: from the frame to an arrowhead's middle
_MOST_ARROWS = 200  # more would lie on top of each other


class LeftOut(NamedTuple):
    """Points that the fit did not use. `yerr` has the bars' lengths below and above."""

    x: Floats
    y: Floats
    yerr: Floats | None = None


def draw_left_out(
    ax: Axes, groups: Sequence[LeftOut], colors: Sequence[ColorType], label: str
) -> None:
    """Call it after the fits are drawn. Only points near those widen the axes."""
    limits, to_scale = ax.dataLim.frozen(), ax.transScale
    low, high = np.sort(to_scale.transform(ax.viewLim.get_points()), axis=0)
    reach = _REACH * (high - low)
    near, far = [], []
    for (x, y, yerr), color in zip(groups, colors, strict=True):
        both = np.column_stack([x, y])
        places = to_scale.transform(both)
        is_beside = (low - reach <= places) & (places <= high + reach)
        is_near = is_beside.all(axis=1)
        # A stretch that runs off to one side is cut there, but still drawn for a wider view.
        is_drawn = is_beside[:, 1] if len(x) <= 5000 else is_near
        bars = None if yerr is None else np.nan_to_num(yerr[:, is_drawn]).clip(min=0)
        is_stretch = is_drawn.sum() > _FEW
        bars, opacity = (None, _OPACITY / 2) if is_stretch else (bars, _OPACITY)
        points(ax, x[is_drawn], y[is_drawn], color, label, bars, opacity=opacity, is_open=True)
        near.append(both[is_near])
        far.append(both[~is_near])
    ax.dataLim = limits
    ax.update_datalim(np.concatenate(near))
    ax.autoscale_view()
    for both, color in zip(far, colors, strict=True):
        _point_to(ax, both, color)


def _point_to(ax: Axes, both: Floats, color: ColorType) -> None:
    """Arrowheads at the frame: one for each point above or below it, and one for each side."""
    across, up = (ax.transScale + ax.transLimits).transform(both).T
    style: dict[str, Any] = {
        "color": color,
        "alpha": _OPACITY,
        "markersize": 5,
        "markeredgewidth": 0,
    }
    is_between = (0 <= across) & (across <= 1)
    for is_beyond, height, marker in (up > 1, 1 - _INSET, "^"), (up < 0, _INSET, "v"):
        if len(x := both[is_between & is_beyond, 0]):
            x = x[:: len(x) // _MOST_ARROWS + 1]
            along = ax.get_xaxis_transform()
            ax.plot(x, np.full(len(x), height), marker, transform=along, scalex=False, **style)
    for is_beyond, side, marker in (across > 1, 1 - _INSET, ">"), (across < 0, _INSET, "<"):
        if is_beyond.any():
            nearest = np.abs(across[is_beyond] - side).argmin()
            height = np.clip(up[is_beyond][nearest], _INSET, 1 - _INSET)
            ax.plot(side, height, marker, transform=ax.transAxes, **style)
