"""A parameter's profiled cost, with its interval."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

import plugfit as pf

from ..kit import options
from .drawing.layout import LabelledOptions, legend, percent, text_color
from .profile import Profile

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@attrs.frozen(kw_only=True)
class ProfileOptions(LabelledOptions):
    """The options of `Profile.plot`, beside those of every plot.

    Options:
        points: how many values the cost is profiled at.
        parabola: also draw the parabola that the standard error implies.
    """

    points: int = options.whole(61, least=5)
    parabola: bool = options.switch(True)


@attrs.frozen
class PlotProfile:
    """What `Profile.plot` calls. See `ProfileOptions`."""

    def __call__(self, profile: Profile, **given: Any) -> Figure:
        settings, result = ProfileOptions.of(given), profile.result
        values, rises = profile.curve(settings.points)
        unit, error = profile.unit, profile.error
        heights = {rise / unit for rise in profile.rises}
        grid = settings.panels(True, (5.2, 3.8))
        ax = grid.item()
        ax.plot(values, rises, color="C0", label="profile")
        if settings.parabola and 0 < error < math.inf:
            parabola = ((values - profile.value) / error) ** 2
            ax.plot(
                values, parabola, "--", color="C1", linewidth=1, label="from the standard error"
            )
        ends = np.clip([profile.low, profile.high], values[0], values[-1])
        label = f"{percent(profile.level)} interval"
        ax.axvspan(*ends, color="C0", alpha=0.15, linewidth=0, label=label)
        for height in sorted(heights):
            ax.axhline(height, color=text_color(), linestyle=":", linewidth=0.8)
        for end in ends[np.array(profile.at_bound)]:
            ax.axvline(end, color=text_color(), linewidth=1.2, label="bound")
        height = max(heights)
        ax.set_ylim(1.1 * rises[np.isfinite(rises)].min(initial=0) - 0.05 * height, 3 * height)
        ax.locator_params(axis="x", nbins=6)
        cost = "Δ(−2 ln L)" if result.chi2 is None else "Δχ²"
        is_plain = math.isclose(unit, 1, rel_tol=1e-3) and not result.scatter_is_estimated
        settings.label_axes(ax, profile.name, cost if is_plain else "rise in cost (1 at one error)")
        legend(ax)
        return settings.finish(
            grid, "Profile" if profile.flags else "Fit", profile.flags or result.flags
        )


@pf.hookimpl
def plugfit_views() -> dict[str, type]:
    return {"plot-profile": PlotProfile}
