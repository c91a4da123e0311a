"""Draw series: the data with the fit in one Axes, and the residuals in another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from .curves import FittedCurve
from .layout import FLAG_COLOR, legend_label, text_color
from .primitives import keeps_zero, off_scale_arrows, points, suits_log
from .series import Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.typing import ColorType

FIT_LAYER = 3.1  # above the data. Earlier fits in an Axes are known by it.
_DASHES = ("--", "-.", ":")
_MOST_NAMED = 10
_DASH_AT_ZERO = 14  # points wide
_GROWTH = 5  # from the errors of the lowest third of y to those of the highest


def set_x_scale(axes: Sequence[Axes], group: Sequence[Series], asked: str | None) -> None:
    """For these Axes and any that share their x. The fits that they already hold stay in view."""
    from .log_axis import remove_break, set_log_x

    first = axes[0]
    axes = [*dict.fromkeys([*axes, *first.get_shared_x_axes().get_siblings(first)])]
    is_log = all(series.is_log for series in group) or keeps_zero(first)
    if not (asked == "log" or (asked is None and (is_log or first.get_xscale() == "log"))):
        for ax in axes if asked else ():
            remove_break(ax)
            ax.set_xscale("linear")
        return
    faint = [series.left_out.x for series in group if series.left_out]
    x = np.concatenate([series.x for series in group] + [own[own >= 0] for own in faint])
    for limits in (ax.dataLim for ax in axes if np.isfinite(ax.dataLim.x0)):
        x = np.r_[x, limits.xmin, limits.minposx, limits.xmax]
    if not len(positive := x[np.isfinite(x) & (x > 0)]):
        raise pf.InputError('No x is positive, so xscale cannot be "log".')
    set_log_x(axes, positive.min(), positive.max(), has_zero=x.min() == 0)


def set_y_scale(ax: Axes, asked: str | None, suits: bool) -> None:
    """The scale that was asked for; or else a logarithmic one, if that `suits` the data."""
    from .log_axis import set_log_ticks

    if asked or suits:
        ax.set_yscale(asked or "log")
        if ax.get_yscale() == "log":
            set_log_ticks(ax.yaxis)


def wants_log_y(group: Sequence[Series]) -> bool:
    """For data that span decades, unless errors of one size would swamp the small ones."""
    # An empty bin still shows there, by its error bar.
    y = np.concatenate([s.y if s.yerr is None else s.y[s.y != 0] for s in group])
    return len(y) > 0 and suits_log(y) and all(map(_errors_grow, group))


def _errors_grow(series: Series) -> bool:
    """Whether large y have much larger errors than small ones."""
    if not series.is_log:
        return series.yerr is not None and suits_log(series.yerr[1])
    sizes = np.abs(series.residuals) if series.yerr is None else series.yerr[1]
    ordered, third = sizes[np.argsort(series.y)], len(sizes) // 3 + 1
    return bool(ordered[-third:].mean() >= _GROWTH * ordered[:third].mean())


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
    is_broken = keeps_zero(ax) and curve.is_joined
    line = curve.where(curve.x > 0) if is_broken else curve
    if curve.is_joined:
        ax.plot(line.x, line.y, color=color, linewidth=1.5, zorder=FIT_LAYER, label=label)
    else:
        points(ax, curve.x, curve.y, color, label)
    if line.band and curve.is_joined and np.isfinite(line.band).any():
        label = band_name * is_alone
        ax.fill_between(line.x, *line.band, color=color, alpha=0.25, linewidth=0, label=label)
    if is_broken:
        _draw_at_zero(ax, curve.where(curve.x == 0), color)
    is_named = is_alone and len(curve.components) <= _MOST_NAMED
    for place, (own, part) in enumerate(line.components.items() if curve.is_joined else ()):
        shade = f"C{place % 9 + 1}" if is_alone else color
        style: dict[str, Any] = {
            "color": shade,
            "linewidth": 1.1,
            "zorder": 2.5,
            "label": legend_label(own) * is_named,
        }
        ax.plot(line.x, part, _DASHES[place % 3], **style)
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


def _draw_at_zero(ax: Axes, curve: FittedCurve, color: ColorType) -> None:
    """The curve's value and its band at x = 0, as a short stretch to the left of the break."""
    dash: dict[str, Any] = {"markersize": _DASH_AT_ZERO, "markeredgewidth": 1.5, "zorder": 3}
    ax.plot(curve.x, curve.y, "_", color=color, **dash)
    if curve.band:
        ax.vlines(curve.x, *curve.band, color, linewidth=_DASH_AT_ZERO, alpha=0.25, zorder=1)


def draw_residuals(ax: Axes, group: Sequence[Series], colors: Sequence[ColorType]) -> None:
    """Outliers do not set the scale. Of complex residuals, the imaginary parts are open circles."""
    marks = [
        (part, color, bool(place))
        for series, color in zip(group, colors, strict=True)
        for place, part in enumerate(series.parts())
    ]
    sizes = np.abs(np.concatenate([part.residuals for part, _, _ in marks]))
    is_sound, is_outlier = (
        np.isfinite(sizes),
        np.concatenate([part.outliers for part, _, _ in marks]),
    )
    usual = sizes[is_sound & ~is_outlier].max(initial=0)
    limit = max(usual, sizes[is_sound & (sizes < 3 * usual)].max(initial=0))
    names = {series.residual_name for series in group}
    if "residual" not in names:
        limit = max(limit, 2)
        ax.axhspan(-1, 1, color=text_color(), alpha=0.08, linewidth=0)
    ax.axhline(0, color=text_color(), linewidth=0.6)
    for series, color, is_imaginary in marks:
        x, z = series.x, series.residuals
        is_far = np.abs(z) > limit
        points(ax, x[~is_far], z[~is_far], color, is_open=is_imaginary)
        _circle(ax, x[series.outliers & ~is_far], z[series.outliers & ~is_far], "")
        off_scale_arrows(ax, x[is_far], z[is_far] > 0, FLAG_COLOR)
    ax.locator_params(axis="y", steps=[1, 2, 5, 10], nbins=5)
    if limit:
        ax.set_ylim(-1.25 * limit, 1.25 * limit)
    key = "\n● Re  ○ Im" * (len(marks) > len(group))
    ax.set_ylabel((names.pop() if len(names) == 1 else "residual") + key, usetex=False)


def _circle(ax: Axes, x: Floats, y: Floats, label: str) -> None:
    if len(x) > 300:
        points(ax, x, y, FLAG_COLOR, label)
    elif len(x):
        ax.plot(x, y, "o", color=FLAG_COLOR, markerfacecolor="none", markersize=7, label=label)
