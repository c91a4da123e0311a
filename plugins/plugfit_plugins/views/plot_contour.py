"""The joint regions of two parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats
from plugfit.results import quantile

from ..kit import options
from .contour import Contour
from .drawing.layout import LabelledOptions, legend, levels, percent, text_color

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@attrs.frozen(kw_only=True)
class ContourOptions(LabelledOptions):
    """The options of `Contour.plot`, beside those of every plot.

    Options:
        levels: the probabilities of the regions to draw. By default the contour's own.
        ellipse: also draw the ellipse that the covariance implies.
    """

    levels: Sequence[float] | None = levels(None)
    ellipse: bool = options.switch(False)


@attrs.frozen
class PlotContour:
    """What `Contour.plot` calls. See `ContourOptions`."""

    def __call__(self, contour: Contour, **given: Any) -> Figure:
        from matplotlib.colors import to_rgba

        settings, result = ContourOptions.of(given), contour.result
        asked = {contour.level} if settings.levels is None else set(settings.levels)
        regions = [
            contour
            if level == contour.level
            else result.contour(*contour.names, level, len(contour.x) - 1)
            for level in sorted(asked, reverse=True)
        ]
        places = [result.place(name) for name in contour.names]
        grid = settings.panels(True, (5, 4.2))
        ax = grid.item()
        for region, alpha in zip(regions, np.linspace(0, 0.45, len(regions) + 1)[1:], strict=True):
            style = {"facecolor": to_rgba("C0", alpha), "edgecolor": "C0"}
            ax.fill(region.x, region.y, **style, label=f"{percent(region.level)} region")
        for region in regions if settings.ellipse else ():
            ellipse = _ellipse(result, places, region.level)
            ax.plot(*ellipse, "--", color="C1", linewidth=1, label="from the covariance")
        ax.plot(*result.x[places], "+", color=text_color(), markersize=9, label="best fit")
        ax.locator_params(nbins=6)
        settings.label_axes(ax, *contour.names)
        legend(ax)
        flags = list(dict.fromkeys(flag for region in regions for flag in region.flags))
        return settings.finish(grid, "Contour" if flags else "Fit", flags or result.flags)


def _ellipse(result: pf.Result, places: list[int], level: float) -> Floats:
    errors = np.sqrt(result.covariance.diagonal()[places])
    lag = np.arccos(np.clip(result.correlation[*places], -1, 1))
    radius = np.sqrt(result.rise(level, 2, places) / result.rise(pf.ONE_SIGMA, of=places[:1]))
    radius *= quantile(result.interval_dofs[places[0]], pf.ONE_SIGMA)  # for an estimated scatter
    angles = np.linspace(0, 2 * np.pi, 200)
    return result.x[places, None] + radius * errors[:, None] * np.cos([angles, angles + lag])


@pf.hookimpl
def plugfit_views() -> dict[str, type]:
    return {"plot-contour": PlotContour}
