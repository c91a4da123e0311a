"""The panels of a corner plot."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CELLS = 96
_MOST_DOTS = 3000
_FEWEST_FOR_REGIONS = 50


def window(draws: Floats) -> tuple[float, float]:
    """All the draws but for a few far ones."""
    first, low, high, last = np.quantile(draws, [0, 0.01, 0.99, 1])
    reach = (high - low) / 2 or math.inf
    low, high = max(first, low - reach), min(last, high + reach)
    margin = 0.0 if high > low else abs(low) / 10 or 1.0
    return low - margin, high + margin


def summary(estimate: pf.Estimate) -> str:
    """The value and the reach of its interval to each side, to the same place."""
    below, above = estimate.value - estimate.low, estimate.high - estimate.value
    reach = max(below, above)
    if not 0 < reach < math.inf:
        return f"{estimate.value:.6g}"
    sizes = [math.floor(math.log10(size)) for size in (max(abs(estimate.value), reach), reach)]
    power = 0 if -3 <= sizes[0] and sizes[1] <= 4 else sizes[0]
    value, above, below = (
        f"{number / 10.0**power:{sign}.{max(power - sizes[1] + 1, 0)}f}".replace("-", "−")
        for number, sign in ((estimate.value, ""), (above, "+"), (-below, "+"))
    )
    return f"({value} {above} {below})e{power}" if power else f"{value} {above} {below}"


def draw_marginal(ax: Axes, draws: Floats, estimate: pf.Estimate) -> None:
    """One parameter's histogram, with its value and interval."""
    edges = np.unique(np.linspace(*window(draws), int(np.clip(2 * len(draws) ** (1 / 3), 6, 50))))
    counts = np.histogram(draws, edges)[0]
    ax.stairs(counts, edges, color="C0", fill=True, alpha=0.25)
    ax.stairs(counts, edges, color="C0")
    for place, style in (estimate.low, ":"), (estimate.value, "-"), (estimate.high, ":"):
        ax.axvline(place, color="C1", linestyle=style, linewidth=1)
    ax.set_yticks([])


def draw_pair(ax: Axes, x: Floats, y: Floats, levels: Sequence[float]) -> None:
    """Outlines of the densest regions that hold these shares of the draws, and dots outside."""
    from matplotlib.colors import to_rgba

    is_outside = np.ones(len(x), bool)
    if len(x) >= _FEWEST_FOR_REGIONS and np.ptp(x) and np.ptp(y):
        mesh, density, at_draws = _density(x, y)
        heights = np.unique(np.quantile(at_draws, 1 - np.array(levels)))
        if len(heights := heights[(heights > 0) & (heights < density.max())]):
            shades = [to_rgba("C0", a) for a in np.linspace(0, 0.55, len(heights) + 1)[1:]]
            ax.contourf(*mesh, density, [*heights, density.max()], colors=shades)
            ax.contour(*mesh, density, heights, colors="C0", linewidths=0.9)
            is_outside = at_draws < heights[0]
    rows = np.flatnonzero(is_outside)
    rows = rows[:: len(rows) // _MOST_DOTS + 1]
    size = 3 if len(x) < 200 else 1.5
    ax.plot(x[rows], y[rows], "o", color="C0", markersize=size, markeredgewidth=0, alpha=0.6)


def _density(x: Floats, y: Floats) -> tuple[tuple[Floats, Floats], Floats, Floats]:
    """A smoothed histogram, on a mesh sheared along the trend so that a thin ridge stays thin."""
    from scipy import ndimage

    centre = np.median(x), np.median(y)
    u, v = x - centre[0], y - centre[1]
    (left, right), (bottom, top) = window(u), window(v)
    core = (left <= u) & (u <= right) & (bottom <= v) & (v <= top)
    spread = np.cov(u[core] / (right - left), v[core] / (top - bottom))
    slope = np.nan_to_num(spread[0, 1] / spread[0, 0]) * (top - bottom) / (right - left)
    lines, places = [], []
    for values in u, v - slope * u:
        low, high = window(values)
        low, high = low - (high - low) / 8, high + (high - low) / 8
        lines.append(np.linspace(low, high, _CELLS))
        places.append((values - low) / (high - low) * (_CELLS - 1))
    counts = np.histogram2d(places[0], places[1], _CELLS, [(-0.5, _CELLS - 0.5)] * 2)[0]
    density = ndimage.gaussian_filter(counts, 0.09 * _CELLS * len(x) ** (-1 / 6), mode="constant")
    across, up = np.meshgrid(*lines, indexing="ij")
    mesh = across + centre[0], up + slope * across + centre[1]
    return mesh, density, ndimage.map_coordinates(density, places, order=1)
