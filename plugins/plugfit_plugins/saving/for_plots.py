"""What a figure asks of an objective, kept in the file so that a loaded result can answer too."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import offers
from plugfit.kernels import Floats

from ..objectives.unbinned.region import axes_of, region_of

_STEPS = 100  # even ones along a predictor, and as many that hold equal numbers of events


def content_of(objective: Any, values: pf.Values) -> dict[str, Any]:
    """Its pulls; and for events of several predictors, a fine histogram of the fit along each."""
    content: dict[str, Any] = {}
    can = offers(objective)
    if can.pulls:
        content["pulls"] = np.asarray(can.pulls(objective, values))
    if can.expected_counts and len(axes := axes_of(objective.data.x)) > 1:
        content["projections"] = []
        for place, ranges in enumerate(region_of(objective.data)):
            asked: list[Any] = [None] * len(axes)
            asked[place] = edges = _fine_edges(axes[place], np.ravel(ranges))
            content["projections"].append([edges, can.expected_counts(objective, values, *asked)])
    return content


def _fine_edges(events: Floats, ends: Floats) -> Floats:
    """They follow the events, so as to resolve a narrow peak."""
    quantiles = np.quantile(events, np.linspace(0, 1, _STEPS + 1)) if len(events) else events
    marks = np.r_[quantiles, ends[np.isfinite(ends)]]
    return np.union1d(marks, np.linspace(marks.min(), marks.max(), _STEPS + 1))


class SavedForPlots:
    """Gives a saved data set those members of its objective; None for any that it lacked."""

    content: Mapping[str, Any]

    def _saved(self, name: str) -> Any:
        return (self.content.get("for_plots") or {}).get(name)  # older files have none

    @property
    def pulls(self) -> Callable[[pf.Values], Floats] | None:
        """Gives those at the fitted values."""
        saved = self._saved("pulls")
        return None if saved is None else lambda _: saved

    @property
    def expected_counts(self) -> Callable[..., Floats] | None:
        """Gives the fit's histogram along any one predictor."""
        saved = self._saved("projections")
        return None if saved is None else functools.partial(_rebinned, saved)


def _rebinned(projections: list[list[Floats]], _: pf.Values, *edges: Any) -> Floats:
    """By interpolating the cumulative counts. It is NaN beyond the saved bins."""
    from scipy.interpolate import PchipInterpolator

    places = [place for place, own in enumerate(edges) if own is not None]
    if len(places) != 1:
        raise pf.InputError(
            "A loaded unbinned fit has only its projections on each predictor. Fit again for a map."
        )
    fine, counts = projections[places[0]]
    cumulative = PchipInterpolator(fine, np.r_[0, np.cumsum(counts)], extrapolate=False)
    return np.diff(cumulative(edges[places[0]]))
