"""The events of an unbinned fit, put into bins for the picture alone."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import offers
from plugfit.kernels import Floats
from plugfit.protocols import Bools

from ...objectives.unbinned.region import Ranges, is_within, region_of
from .counting import count_bars, count_residuals
from .curves import CurveMaker, FittedCurve
from .dataset import FittedDataset
from .histograms import Bins, binned_series
from .predictors import numeric_columns
from .primitives import is_log_axis, spaced
from .series import Series

_FEWEST_BINS, _MOST_BINS = 5, 100
_FINE_BINS = 200  # of the histogram that stands for the curve of a projection
_SLIVER = 1e-9  # of the span of the bins: a part of one that is only rounding


class Axis(NamedTuple):
    """One predictor: the events along it, and the ranges in which they were looked for."""

    events: Floats
    ranges: Ranges

    @property
    def gaps(self) -> list[tuple[float, float]]:
        """Between the ranges."""
        return [(before[1], after[0]) for before, after in itertools.pairwise(self.ranges)]

    def is_seen(self, edges: Floats) -> Bools:
        """For each of these bins, whether events could have been found in it."""
        return is_within(self.ranges, Bins.between(edges).centres(False))

    def edges(self, bins: Any, is_log: bool) -> Floats:
        """From the user's edges or a number of bins. No bin straddles the end of a range."""
        if np.ndim(bins):
            return self._cut(np.asarray(bins, float))
        low, high = self.window(is_log)
        pieces = np.clip(self.ranges, low, high)
        pieces = pieces[pieces[:, 0] < pieces[:, 1]]
        lengths = np.diff(np.log(pieces) if is_log else pieces).ravel()
        counts = _shared_out(bins or self._usual_count(high - low, is_log), lengths, bool(bins))
        each = (spaced(a, b, n + 1, is_log) for (a, b), n in zip(pieces, counts, strict=True))
        return np.concatenate([*each])

    def _cut(self, edges: Floats) -> Floats:
        ends = np.ravel(self.ranges)
        for end in ends[(edges[0] <= ends) & (ends <= edges[-1])]:
            edges = np.union1d(edges[np.abs(edges - end) > _SLIVER * np.ptp(edges)], end)
        if not self.is_seen(edges).any():
            raise pf.InputError("These bins all lie outside the support. Choose others.")
        return edges

    def _usual_count(self, span: float, is_log: bool) -> int:
        """More for more events, and for events that crowd into a part of the span."""
        if not len(self.events):
            return _FEWEST_BINS
        core = np.ptp(np.quantile(self.events, [0.25, 0.75]))
        sharpness = 1 if is_log else np.clip(span / (core or np.inf) / 8, 1, 2.5)
        return int(np.clip(2 * len(self.events) ** 0.4 * sharpness, _FEWEST_BINS, _MOST_BINS))

    def window(self, is_log: bool) -> tuple[float, float]:
        """The support. An open end stops at the last event, or sooner if the tail is very long."""
        ends = np.ravel(self.ranges)
        x = self.events if len(self.events) else np.r_[ends[np.isfinite(ends)]]
        if is_log and not len(x := x[x > 0]):
            raise pf.InputError('No event is positive, so xscale cannot be "log".')
        first, low, high, last = np.quantile(x if len(x) else [0.0], [0, 0.05, 0.95, 1])
        reach = np.inf if is_log else 2 * (high - low) or np.inf
        start, end = ends[0], ends[-1]
        if not np.isfinite(start) or (is_log and start <= 0):
            start = max(first, low - reach)
        if not np.isfinite(end):
            end = min(last, high + reach)
        if end > start:
            return start, end
        step = abs(start) or 1.0
        return (start, start + step) if start < ends[-1] else (start - step, start)


def _shared_out(count: int, lengths: Floats, is_asked: bool) -> list[int]:
    """The bins of each range. Unless the user chose their number, it gives way to equal widths."""

    def shares(total: int) -> Floats:
        return np.maximum(np.round(total * lengths / lengths.sum()), 1)

    def unevenness(total: int) -> float:
        return round(float(np.ptp(np.log(lengths / shares(total)))), 6)

    near = [count] if is_asked else range(count - count // 4, count + count // 3 + 1)
    best = min(near, key=lambda total: (unevenness(total), abs(total - count)))
    return shares(best).astype(int).tolist()


def axes_of_events(data: pf.Data) -> dict[str, Axis]:
    """By the names of the predictors."""
    columns = numeric_columns(data.x, data.shape)
    region = region_of(data) if data.support else [((-np.inf, np.inf),)] * len(columns)
    return {name: Axis(x, own) for (name, x), own in zip(columns.items(), region, strict=True)}


def sums_in(
    data: pf.Data, axes: Sequence[Axis], edges: Sequence[Floats]
) -> tuple[Floats, Floats | None]:
    """The histogram of the events; and if they have weights, that of the squares of those."""

    def histogram(weights: Floats | None) -> Floats:
        return np.histogramdd([axis.events for axis in axes], edges, weights=weights)[0]

    return histogram(data.weights), None if data.weights is None else histogram(data.weights**2)


def note_on_outside(axes: Sequence[Axis], edges: Sequence[Floats], where: str = "") -> str:
    """On the events that these bins do not hold, if there are any."""
    total = len(axes[0].events)
    outside = total - int(np.histogramdd([axis.events for axis in axes], edges)[0].sum())
    return f"Outside these bins{where}: {outside:,} of the {total:,} events." * bool(outside)


def expected_counts(dataset: FittedDataset, *edges: Floats | None) -> Floats:
    """The fit's histogram, from the edges for each predictor, or None to sum over it."""
    if method := offers(dataset.objective).expected_counts:
        return method(dataset.objective, dataset.values, *edges)
    if len(edges) > 1 or edges[0] is None:
        raise pf.InputError(
            "To draw events of several predictors, the objective needs the method expected_counts."
        )
    return _size(dataset) * Bins.between(edges[0]).integrals(dataset.predict)


def _size(dataset: FittedDataset) -> float:
    """What turns the fit's curve into events per unit of x."""
    data = dataset.data
    total = len(data) if data.weights is None else data.weights.sum()
    return 1.0 if dataset.measure == "events and their number" else total


def events(maker: CurveMaker, name: str, asked_bins: Any, scale: str | None) -> Series:
    """Along the predictor of this name. The fit is integrated over any others."""
    dataset, axes = maker.dataset, axes_of_events(maker.dataset.data)
    axis, title = axes[name], dataset.title_of(name)
    is_log = is_log_axis(axis.events, scale)
    edges = axis.edges(asked_bins, is_log)
    is_seen = axis.is_seen(edges)
    bins = Bins.between(edges).picked(is_seen)
    if len(axes) == 1:
        expected = expected_counts(dataset, edges)
        curve = maker.density(bins.grid(is_log)).changed(lambda heights: _size(dataset) * heights)
    else:
        expected, curve = _projection(maker, axes, name, edges, is_log)
    counts, variances = sums_in(dataset.data, [axis], [edges])
    counts, variances = counts[is_seen], None if variances is None else variances[is_seen]
    residuals = count_residuals(counts, expected[is_seen], variances)
    bars, titles = count_bars(counts, variances), (title, dataset.title_of_y("events"))
    return attrs.evolve(
        binned_series(bins, counts, bars, residuals, curve, is_log, titles),
        gaps=[gap for gap in axis.gaps if bins.low[0] < gap[1] and gap[0] < bins.high[-1]],
        note=note_on_outside([axis], [edges], f" of {title}" * (len(axes) > 1)),
    )


def _projection(
    maker: CurveMaker, axes: dict[str, Axis], name: str, edges: Floats, is_log: bool
) -> tuple[Floats, FittedCurve]:
    """The events that are expected between these edges, and their number per unit of x.

    Both come from a histogram with several bins to each of these.
    """
    parts = -(-_FINE_BINS // (len(edges) - 1))
    steps = np.arange(parts * (len(edges) - 1) + 1) / parts
    fine = np.interp(steps, np.arange(len(edges)), edges)
    asked = [fine if own == name else None for own in axes]
    counts = expected_counts(maker.dataset, *asked)
    band = maker.band_of(lambda objective, values: objective.expected_counts(values, *asked))
    bins = Bins.between(fine)
    widths = np.where(axes[name].is_seen(fine), bins.widths, np.nan)
    curve = FittedCurve(bins.centres(is_log), counts, band, {})
    return counts.reshape(-1, parts).sum(axis=1), curve.changed(lambda own: own / widths)
