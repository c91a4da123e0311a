"""Draw series: the data with the fit in one Axes, and the residuals in another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from plugfit.kernels import Floats

from .layout import FLAG_COLOR, legend_label, text_color
from .primitives import off_scale_arrows, points, suits_log
from .series import Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.typing import ColorType

FIT_LAYER = 3.1  # above the data. Earlier fits in an Axes are known by it.
_DASHES = ("--", "-.", ":")
_MOST_NAMED = 10


def wants_log_y(group: Sequence[Series]) -> bool:
    """For data that span decades, unless errors of one size would swamp the small ones."""
    # An empty bin still shows there, by its error bar.
    y = np.concatenate([s.y if s.yerr is None else s.y[s.y != 0] for s in group])
    return (
        len(y) > 0
        and suits_log(y)
        and all(
            series.is_log or (series.yerr is not None and suits_log(series.yerr[1]))
            for series in group
        )
    )


def draw_fit(
    ax: Axes,
    series: Series,
    name: str | None,
    color: ColorType,
    data_color: ColorType,
    band_name: str,
) -> None:
    """`name` is the legend's one entry for this series; without it each mark gets its own."""
    curve, is_alone = series.curve, name is None
    points(ax, series.x, series.y, data_color, "data" * is_alone, series.yerr, series.xerr)
    _circle(ax, series.x[series.outliers], series.y[series.outliers], series.outlier_name)
    limits = ax.dataLim.frozen()
    label = "fit" if name is None else name
    if curve.is_joined:
        ax.plot(curve.x, curve.y, color=color, linewidth=1.5, zorder=FIT_LAYER, label=label)
    else:
        points(ax, curve.x, curve.y, color, label)
    if curve.band and curve.is_joined and np.isfinite(curve.band).any():
        label = band_name * is_alone
        ax.fill_between(curve.x, *curve.band, color=color, alpha=0.25, linewidth=0, label=label)
    is_named = is_alone and len(curve.components) <= _MOST_NAMED
    for place, (own, part) in enumerate(curve.components.items() if curve.is_joined else ()):
        shade = f"C{place % 9 + 1}" if is_alone else color
        style: dict[str, Any] = {
            "color": shade,
            "linewidth": 1.1,
            "zorder": 2.5,
            "label": legend_label(own) * is_named,
        }
        ax.plot(curve.x, part, _DASHES[place % 3], **style)
    # A pole, a wild band or a component's far tail must not squeeze the data flat.
    ax.dataLim = limits
    is_log = ax.get_yscale() == "log"
    low, high = (limits.minposy if is_log else limits.ymin), limits.ymax
    reach = (low / 3, high * 3) if is_log else (2 * low - high, 2 * high - low)
    ax.update_datalim(np.column_stack([curve.x, curve.x]), updatey=False)
    for heights in curve.y, *(curve.band or ()), *curve.components.values():
        is_near = (reach[0] <= heights) & (heights <= reach[1])
        ax.update_datalim(np.column_stack([curve.x, heights])[is_near])
    ax.autoscale_view()


def draw_residuals(ax: Axes, group: Sequence[Series], colors: Sequence[ColorType]) -> None:
    """Outliers do not set the scale."""
    sizes = np.abs(np.concatenate([series.residuals for series in group]))
    is_sound, is_outlier = np.isfinite(sizes), np.concatenate([s.outliers for s in group])
    usual = sizes[is_sound & ~is_outlier].max(initial=0)
    limit = max(usual, sizes[is_sound & (sizes < 3 * usual)].max(initial=0))
    names = {series.residual_name for series in group}
    if "residual" not in names:
        limit = max(limit, 2)
        ax.axhspan(-1, 1, color=text_color(), alpha=0.08, linewidth=0)
    ax.axhline(0, color=text_color(), linewidth=0.6)
    for series, color in zip(group, colors, strict=True):
        x, z = series.x, series.residuals
        is_far = np.abs(z) > limit
        points(ax, x[~is_far], z[~is_far], color)
        _circle(ax, x[series.outliers & ~is_far], z[series.outliers & ~is_far], "")
        off_scale_arrows(ax, x[is_far], z[is_far] > 0, FLAG_COLOR)
    ax.locator_params(axis="y", steps=[1, 2, 5, 10], nbins=5)
    if limit:
        ax.set_ylim(-1.25 * limit, 1.25 * limit)
    ax.set_ylabel(names.pop() if len(names) == 1 else "residual", usetex=False)


def _circle(ax: Axes, x: Floats, y: Floats, label: str) -> None:
    if len(x) > 300:
        points(ax, x, y, FLAG_COLOR, label)
    elif len(x):
        ax.plot(x, y, "o", color=FLAG_COLOR, markerfacecolor="none", markersize=7, label=label)
