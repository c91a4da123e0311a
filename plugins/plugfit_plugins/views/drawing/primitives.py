"""Points and maps of any size, and the scales that suit them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from plugfit.kernels import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.typing import ColorType

AXIS_BREAK = "axis break"  # the id of its marks
LIMITS = {-1: "upper limit", 1: "lower limit"}  # by the side on which the value lies
_MOST_BARS = 1000
_MOST_MARKERS = 20_000
_CELLS = (360, 200)
_FEWEST_DOSES, _LEAST_SPAN = 4, 30  # of a dilution series: six twofold doses span a factor of 32
# Its steps lie between these multiples of the usual one, which lets one missing dose pass.
_SHORTEST_STEP, _LONGEST_STEP, _REGULAR_SHARE = 0.75, 1.55, 0.9
_SPAN_BESIDE_ZERO = 1000  # times of sampling also start at 0, and often span a factor of 100


def suits_log(values: Floats) -> bool:
    """Whether a linear axis would crowd these values at one end, and a logarithmic one less so."""
    low, high = values.min(), values.max()
    if not 0 < 100 * low <= high:
        return False
    middle = np.median(values[:: len(values) // 10_000 + 1])
    linear, logarithmic = (middle - low) / (high - low), np.log(middle / low) / np.log(high / low)
    return bool(linear < 0.02 or 0.5 - linear > abs(logarithmic - 0.5) + 0.25)


def is_log_axis(values: Floats, scale: str | None) -> bool:
    """As the user asked, or else as suits these values."""
    return len(values) > 0 and suits_log(values) if scale is None else scale == "log"


def is_dilution_series(x: Floats) -> bool:
    """Whether the distinct values, apart from zero, rise by about one factor at each step."""
    if len(x) > _MOST_MARKERS or np.any(x < 0):
        return False
    doses = np.unique(x[x > 0])
    if len(doses) < _FEWEST_DOSES or doses[-1] < _LEAST_SPAN * doses[0]:
        return False
    steps = np.log(doses[2:] / doses[:-2])  # over two doses, so that 1, 5, 10, 50 is regular
    usual = np.median(steps)
    is_regular = (_SHORTEST_STEP * usual <= steps) & (steps <= _LONGEST_STEP * usual)
    return bool(steps[is_regular].sum() >= _REGULAR_SHARE * steps.sum())


def suits_log_x(x: Floats) -> bool:
    """As `suits_log`, for an axis that has a place for zero. A dilution series suits it too."""
    positive = x[x > 0]
    if x.min() < 0 or not len(positive):
        return False
    is_wide = x.min() > 0 or positive.max() >= _SPAN_BESIDE_ZERO * positive.min()
    return is_dilution_series(x) or bool(is_wide and suits_log(positive))


def keeps_zero(ax: Axes) -> bool:
    """Whether its x axis is logarithmic, with a place for zero left of a break."""
    return any(line.get_gid() == AXIS_BREAK for line in ax.lines)


def spaced(low: float, high: float, count: int, is_log: bool) -> Floats:
    """Values at even steps on a linear or a logarithmic axis."""
    return (np.geomspace if is_log else np.linspace)(low, high, count)


def points(
    ax: Axes,
    x: Floats,
    y: Floats,
    color: ColorType,
    label: str = "",
    yerr: Floats | None = None,
    xerr: Floats | None = None,
    opacity: float = 1.0,
    is_open: bool = False,
) -> None:
    """Markers, with error bars while those can be told apart; for very many, their density."""
    count = len(x)
    if count > _MOST_MARKERS:
        _density(ax, x, y, color, opacity)
        ax.plot([], [], "s", color=color, alpha=0.5 * opacity, markeredgewidth=0, label=label)
        return
    crowding = max(count / 60, 1)
    if count <= _MOST_BARS and not (yerr is None and xerr is None):
        faint = opacity * max(0.75 / crowding**0.5, 0.2)
        ax.errorbar(x, y, yerr, xerr, "none", ecolor=color, elinewidth=0.8, alpha=faint, zorder=1.8)
    ax.plot(
        x,
        y,
        "o",
        color=color,
        markersize=max(4 / crowding**0.25, 1.5),
        markeredgewidth=0.8 / crowding**0.25 * is_open,
        markerfacecolor="none" if is_open else color,
        alpha=opacity * max(0.9 / crowding**0.15, 0.35),
        label=label,
        rasterized=count > 5000,
    )


def limit_arrows(
    ax: Axes, x: Floats, y: Floats, side: int, color: ColorType, label: str, among: int
) -> None:
    """A bar at each limit, with an arrow to the `side` on which the value lies: -1 for below.

    They shrink with the number of points that they stand `among`.
    """
    from matplotlib.markers import MarkerStyle
    from matplotlib.path import Path

    if not len(x):
        return
    bar, shaft = [(-0.3, 0), (0.3, 0)], [(0, 0), (0, side)]
    head = [(-0.22, 0.62 * side), (0, side), (0.22, 0.62 * side)]
    corners, strokes = np.array(bar + shaft + head), [Path.MOVETO, Path.LINETO] * 3 + [Path.LINETO]
    crowding, step = max(among / 60, 1), len(x) // _MOST_MARKERS + 1
    style: dict[str, Any] = {"linestyle": "none", "markerfacecolor": "none", "color": color}
    ax.plot(
        x[::step],
        y[::step],
        marker=MarkerStyle(Path(corners, strokes)),
        markersize=max(20 / crowding**0.25, 7),
        markeredgewidth=max(1 / crowding**0.25, 0.4),
        alpha=max(0.9 / crowding**0.15, 0.35),
        gid=LIMITS[side],
        rasterized=len(x) > 5000,
        **style,
    )
    centred = MarkerStyle(Path(corners - (0, side / 2), strokes))  # to fit a line of the legend
    ax.plot([], [], marker=centred, markersize=8, label=label, **style)


def _density(ax: Axes, x: Floats, y: Floats, color: ColorType, opacity: float) -> None:
    """Count the points in small cells. Unlike thinning them, this loses no outlier."""
    from matplotlib.colors import ListedColormap, LogNorm, to_rgba

    scales = ax.xaxis.get_transform(), ax.yaxis.get_transform()
    shown = np.isfinite(x) & np.isfinite(y)
    for values, kind in (x, ax.get_xscale()), (y, ax.get_yscale()):
        shown &= (values > 0) | (kind != "log")
    if not shown.any():
        return
    edges, cell = [], 0
    for values, scale, count in zip((x, y), scales, _CELLS, strict=True):
        places = scale.transform(values[shown])
        low, width = places.min(), np.ptp(places) or abs(places[0]) or 1.0
        edges.append(scale.inverted().transform(np.linspace(low, low + width, count + 1)))
        cell = cell * count + np.minimum(((places - low) * (count / width)).astype(int), count - 1)
    counts = np.bincount(cell, minlength=np.prod(_CELLS)).reshape(_CELLS).T
    shades = ListedColormap([to_rgba(color, opacity * a) for a in np.linspace(0.3, 0.75, 32)])
    mesh = ax.pcolormesh(
        *edges, np.ma.masked_equal(counts, 0), cmap=shades, norm=LogNorm(), rasterized=True
    )
    mesh.sticky_edges.x.clear()
    mesh.sticky_edges.y.clear()


def cells(ax: Axes, across: Floats, up: Floats, values: Any, **style: Any) -> Any:
    """A map of values[row, column], centred on these coordinates."""
    if all(len(c) > 1 and np.ptp(np.diff(c)) <= 1e-3 * abs(c[1] - c[0]) for c in (across, up)):
        (left, right), (bottom, top) = (edges_around(c)[[0, -1]] for c in (across, up))
        style |= {"origin": "lower", "aspect": "auto", "interpolation": "none"}
        return ax.imshow(values, extent=(left, right, bottom, top), **style)
    return ax.pcolormesh(edges_around(across), edges_around(up), values, rasterized=True, **style)


def signed_shades(limit: float) -> dict[str, Any]:
    """The style of a map that is white at zero."""
    return {"vmin": -limit, "vmax": limit, "cmap": "RdBu_r"}


def color_bar(ax: Axes, drawn: Any) -> None:
    """Beside a map, and as high as it is."""
    ax.figure.colorbar(drawn, cax=ax.inset_axes((1.04, 0, 0.05, 1)))


def edges_around(centres: Floats) -> Floats:
    """Of cells that meet halfway between these."""
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5])
    middles = (centres[1:] + centres[:-1]) / 2
    return np.r_[2 * centres[0] - middles[0], middles, 2 * centres[-1] - middles[-1]]


def off_scale_arrows(ax: Axes, x: Floats, is_above: NDArray[np.bool], color: ColorType) -> None:
    """Arrowheads at the frame, for points that would stretch the axis too far."""
    for side, height, marker in (is_above, 0.96, "^"), (~is_above, 0.04, "v"):
        if side.any():
            heights, along = np.full(side.sum(), height), ax.get_xaxis_transform()
            ax.plot(x[side], heights, marker, color=color, markersize=4, transform=along)
