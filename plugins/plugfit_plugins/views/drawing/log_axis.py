"""A logarithmic x axis, on which zero has a place of its own to the left of a break.

It is matplotlib's "symlog" scale, whose linear part holds nothing but zero and the break. So every
point keeps its true x, and what the user adds to the Axes lands where it should.
"""

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.ticker import Formatter, Locator, LogLocator, MaxNLocator, NullFormatter

from .primitives import AXIS_BREAK

_GAP = 0.13  # from zero to the start of the logarithmic part, as a share of that part
_LEAD = 0.04  # from there to the lowest positive x, likewise
_FEW_DECADES = 2.2  # in fewer than these, 2 and 5 are labelled too
_PLAIN = 1e-3, 1e4  # between these, a tick is written out as 0.01 or 1000


def set_log_x(axes: Sequence[Axes], low: float, high: float, has_zero: bool) -> None:
    """For Axes that share an x, whose positive values run from low to high."""
    decades = max(np.log10(high / low), 1.0)
    start = low / 10 ** (_LEAD * decades)
    for ax in axes:
        remove_break(ax)
        if has_zero:
            ax.set_xscale("symlog", linthresh=start, linscale=_GAP * decades)
            ax.set_xmargin(0.06)  # room for the curve's dash at zero
            _mark_break(ax, 0.62 * start)
        else:
            ax.set_xscale("log")
    for ax in axes:
        set_log_ticks(ax.xaxis, start if has_zero else None)


def set_log_ticks(axis: Axis, start: float | None = None) -> None:
    """Numbers such as 0.1, 1 and 10. If there is a `start`, none below it but zero."""
    axis.set_major_locator(_Ticks(start, is_minor=False))
    axis.set_minor_locator(_Ticks(start, is_minor=True))
    axis.set_major_formatter(_Numbers())
    axis.set_minor_formatter(NullFormatter())


def remove_break(ax: Axes) -> None:
    """That of an earlier fit, before the scale is changed."""
    for earlier in [line for line in ax.lines if line.get_gid() == AXIS_BREAK]:
        earlier.remove()


class _Ticks(Locator):
    """Those of a logarithmic axis; if it has a `start`, none below that but zero."""

    def __init__(self, start: float | None, is_minor: bool) -> None:
        self.start, self._is_minor = start, is_minor

    def __call__(self) -> Any:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        low = max(low, self.start or 0)
        zero = [0.0] * (self.start is not None and not self._is_minor)
        if not 0 < low < high:
            return np.array(zero)
        decades, room = np.log10(high / low), max(axis.get_tick_space(), 2)
        if self._is_minor:
            steps: Any = np.arange(1, 10) if decades < 2 * room else (1,)
            ticks: Any = LogLocator(subs=steps, numticks=999).tick_values(low, high)
        elif decades < 1:  # too few of 1, 2 and 5 may be in view
            ticks = MaxNLocator(min(room, 5), steps=[1, 2, 5, 10]).tick_values(low, high)
        elif decades < _FEW_DECADES and 3 * decades <= room + 2:
            ticks = LogLocator(subs=(1, 2, 5), numticks=999).tick_values(low, high)
        else:
            stride = int(np.ceil(decades / (room + 1)))
            powers = np.arange(np.ceil(np.log10(low)), np.log10(high))
            ticks = 10.0 ** powers[powers % stride == 0]
        return np.r_[zero, ticks[(low <= ticks) & (ticks <= high)]]

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        """Limits that differ; on a plain logarithmic axis, positive ones."""
        if self.start is not None:
            return super().nonsingular(v0, v1)
        plain = LogLocator()
        plain.set_axis(self.axis)
        return plain.nonsingular(v0, v1)


class _Numbers(Formatter):
    """Written out where all of them are short, and otherwise as powers of ten."""

    _is_plain = True

    def set_locs(self, locs: Any) -> None:
        """Choose one way for all these ticks."""
        self._is_plain = all(_PLAIN[0] <= 1.001 * x <= 1.002 * _PLAIN[1] for x in locs if x)

    def __call__(self, x: float, pos: int | None = None) -> str:
        if self._is_plain or x <= 0:
            return f"{x:.6g}"
        digits, power = f"{x:.2e}".split("e")
        factor = "" if float(digits) == 1 else rf"{float(digits):g}\times"
        return rf"$\mathdefault{{{factor}10^{{{int(power)}}}}}$"


def _mark_break(ax: Axes, x: float) -> None:
    """Two slashes on the axis, with a gap in it between them."""
    corners = np.array([(-0.9, -1), (-0.1, 1), (0.9, 1), (0.1, -1), (-0.9, -1)])
    gap = MarkerStyle(Path(corners, closed=True))
    slashes = MarkerStyle(Path(corners[:4], [Path.MOVETO, Path.LINETO] * 2))
    edge, width = matplotlib.rcParams["xtick.color"], matplotlib.rcParams["axes.linewidth"]
    for side, height in ("bottom", 0), ("top", 1):
        for marker, stroke in ((gap, 0), (slashes, width)) if ax.spines[side].get_visible() else ():
            mark = Line2D([x], [height], marker=marker, markersize=8, markeredgewidth=stroke)
            mark.set(markerfacecolor=ax.get_facecolor(), markeredgecolor=edge, gid=AXIS_BREAK)
            mark.set(transform=ax.get_xaxis_transform(), clip_on=False, zorder=4, in_layout=False)
            ax.add_artist(mark)
