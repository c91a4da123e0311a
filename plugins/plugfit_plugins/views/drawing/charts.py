"""Draw series: the data with the fit in one Axes, and the residuals in another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from .curves import FittedCurve
from .layout import FLAG_COLOR, LEFT_OUT, legend_label, text_color
from .primitives import LIMITS, keeps_zero, limit_arrows, off_scale_arrows, points, suits_log
from .series import Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.typing import ColorType

FIT_LAYER = 3.1  # above the data. Earlier fits in an Axes are known by it.
_LAYER = "layer"  # begins the id of a stacked component; its colour's number and its name follow
_DASHES = ("--", "-.", ":")
_MOST_NAMED = 10
_DASH_AT_ZERO = 14  # points wide
_MOST_IN_RUG = 2000  # more marks would be one solid bar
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
    _draw_data(ax, series, data_color, is_alone)
    _circle(ax, series.x[series.outliers], series.y[series.outliers], series.outlier_name)
    limits = ax.dataLim.frozen()
    label = "fit" if name is None else name
    is_broken = keeps_zero(ax) and curve.is_joined
    line = curve.where(curve.x > 0) if is_broken else curve
    if curve.is_joined:
        _draw_line(ax, line, series.gaps, color, label)
    else:
        points(ax, curve.x, curve.y, color, label)
    if line.band and curve.is_joined and np.isfinite(line.band).any():
        label = band_name * is_alone
        ax.fill_between(line.x, *line.band, color=color, alpha=0.25, linewidth=0, label=label)
    if is_broken:
        _draw_at_zero(ax, curve.where(curve.x == 0), color)
    if curve.is_stacked and is_alone:
        _draw_stack(ax, line)
    elif curve.is_joined:
        _draw_components(ax, line, None if is_alone else color)
    _shade_ranges(ax, series, is_named=True)
    # A pole, a wild band or a component's far tail must not squeeze the data flat.
    ax.dataLim = limits
    is_log = ax.get_yscale() == "log"
    low, high = (limits.minposy if is_log else limits.ymin), limits.ymax
    reach = (low / 3, high * 3) if is_log else (2 * low - high, 2 * high - low)
    ax.update_datalim(np.column_stack([curve.x, curve.x]), updatey=False)
    parts = () if curve.is_stacked and is_log else curve.components.values()
    for heights in curve.y, *(curve.band or ()), *(curve.stack_error or ()), *parts:
        is_near = (reach[0] <= heights) & (heights <= reach[1])
        ax.update_datalim(np.column_stack([curve.x, heights])[is_near])
    if curve.is_stacked and curve.components and not is_log:  # so that the layers compare
        ax.update_datalim([(curve.x[0], 0.0)])
    ax.autoscale_view()


def _draw_data(ax: Axes, series: Series, color: ColorType, is_alone: bool) -> None:
    """Limits are arrows, and the rows behind pooled points are small strokes."""
    x, y = series.x, series.y
    sides = np.zeros(len(x)) if series.sides is None else series.sides
    if (rows := sides == 0).any():
        yerr, xerr = (None if own is None else own[..., rows] for own in (series.yerr, series.xerr))
        label = ("data" if series.rug is None else "data, pooled") * is_alone
        points(ax, x[rows], y[rows], color, label, yerr, xerr)
    for side, name in LIMITS.items():
        limit_arrows(ax, x[sides == side], y[sides == side], side, color, name * is_alone, len(x))
    if sides.any():
        ax.set_ymargin(0.08)  # room for the arrows
    if series.rug is not None:
        x, y = (own[:: len(own) // _MOST_IN_RUG + 1] for own in series.rug)
        style: dict[str, Any] = {"markersize": 5, "markeredgewidth": 0.6, "zorder": 1.5}
        ax.plot(x, y, "|", color=color, alpha=0.3, label="each row" * is_alone, **style)


def _draw_line(
    ax: Axes, curve: FittedCurve, gaps: Sequence[tuple[float, float]], color: ColorType, label: str
) -> None:
    """Dashed through the gaps, where no data hold it."""
    heights = curve.y
    for low, high in gaps:
        is_inside = (low < curve.x) & (curve.x < high)
        ax.plot(curve.x[is_inside], curve.y[is_inside], "--", color=color, linewidth=1.5, zorder=3)
        heights = np.where(is_inside, np.nan, heights)
    ax.plot(curve.x, heights, color=color, linewidth=1.5, zorder=FIT_LAYER, label=label)


def _draw_components(ax: Axes, curve: FittedCurve, color: ColorType | None) -> None:
    """Without a `color`, each has its own, and its name."""
    is_named = color is None and len(curve.components) <= _MOST_NAMED
    for place, (name, part) in enumerate(curve.components.items()):
        shade, label = _own_color(place) if color is None else color, legend_label(name) * is_named
        ax.plot(curve.x, part, _DASHES[place % 3], color=shade, lw=1.1, zorder=2.5, label=label)


def _own_color(place: int) -> str:
    """Of a component. The first colour is the fit's."""
    return f"C{place % 9 + 1}"


def _draw_stack(ax: Axes, curve: FittedCurve) -> None:
    """The largest lies lowest; on a logarithmic axis, where it would hide the others, highest."""
    # A component keeps its colour in all the panels, which may share one legend.
    drawn = (str(layer.get_gid()) for own in ax.figure.axes for layer in own.collections)
    earlier = (gid.split(" ", 2)[1:] for gid in drawn if gid.startswith(f"{_LAYER} "))
    places = {name: int(place) for place, name in earlier}
    for name in curve.components:
        places.setdefault(name, len(places))
    sizes = {name: np.nansum(part) for name, part in curve.components.items()}
    top, is_named = curve.y, len(curve.components) <= _MOST_NAMED
    # From the top down, so that the legend has the order of the layers.
    for name in sorted(sizes, key=sizes.__getitem__, reverse=ax.get_yscale() == "log"):
        bottom, label = top - curve.components[name], legend_label(name) * is_named
        color, gid = _own_color(places[name]), f"{_LAYER} {places[name]} {name}"
        ax.fill_between(curve.x, bottom, top, color=color, alpha=0.4, lw=0, label=label, gid=gid)
        top = bottom
    if curve.stack_error:
        style: dict[str, Any] = {"facecolor": "none", "edgecolor": text_color(), "hatch": "/////"}
        label = "templates' error"
        ax.fill_between(curve.x, *curve.stack_error, alpha=0.45, lw=0, label=label, **style)


def _shade_ranges(ax: Axes, series: Series, is_named: bool) -> None:
    """The gaps in the support, and the bins that reach to infinity."""
    for ranges, name in (series.gaps, LEFT_OUT), (series.open_bins, "open-ended bin"):
        for ends in ranges:
            label = name * is_named
            ax.axvspan(*ends, color=text_color(), alpha=0.1, lw=0, zorder=0.5, label=label)


def _draw_at_zero(ax: Axes, curve: FittedCurve, color: ColorType) -> None:
    """The curve's value and its band at x = 0, as a short stretch to the left of the break."""
    dash: dict[str, Any] = {"markersize": _DASH_AT_ZERO, "markeredgewidth": 1.5, "zorder": 3}
    ax.plot(curve.x, curve.y, "_", color=color, **dash)
    if curve.band:
        ax.vlines(curve.x, *curve.band, color, linewidth=_DASH_AT_ZERO, alpha=0.25, zorder=1)


def draw_residuals(ax: Axes, group: Sequence[Series], colors: Sequence[ColorType]) -> None:
    """Outliers do not set the scale. Limits and imaginary parts are open circles."""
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
        is_limit = np.zeros(len(x), bool) if series.sides is None else series.sides != 0
        is_plain = ~is_far & ~is_limit
        points(ax, x[is_plain], z[is_plain], color, is_open=is_imaginary)
        if (is_limit := is_limit & ~is_far).any():
            points(ax, x[is_limit], z[is_limit], color, is_open=True)
        _shade_ranges(ax, series, is_named=False)
        _circle(ax, x[series.outliers & ~is_far], z[series.outliers & ~is_far], "")
        off_scale_arrows(ax, x[is_far], z[is_far] > 0, FLAG_COLOR)
    ax.locator_params(axis="y", steps=[1, 2, 5, 10], nbins=5)
    if limit:
        ax.set_ylim(-1.25 * limit, 1.25 * limit)
    key = "\n● Re  ○ Im" * (len(marks) > len(group))
    key += "\n○ limit" * any(one.sides is not None and one.sides.any() for one in group)
    ax.set_ylabel((names.pop() if len(names) == 1 else "residual") + key, usetex=False)


def _circle(ax: Axes, x: Floats, y: Floats, label: str) -> None:
    if len(x) > 300:
        points(ax, x, y, FLAG_COLOR, label)
    elif len(x):
        ax.plot(x, y, "o", color=FLAG_COLOR, markerfacecolor="none", markersize=7, label=label)
