"""Counts in bins as a series: a fitted histogram, or its projection on one of its axes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import offers
from plugfit.kernels import Floats

from ...kit.quadrature import gauss_legendre
from .counting import count_bars, count_residuals
from .curves import CurveMaker, FittedCurve
from .dataset import ROW, FittedDataset
from .left_out import LeftOut
from .primitives import edges_around, is_log_axis, spaced
from .series import Series

_LONGEST_LINE = 27  # letters that fit beside a panel
_NODES = 32  # for a curve's integral over a bin
_MOST_COMPARED = 300  # bins in which that is compared with the fit
_SAME_COUNTS = 0.02  # of the fullest bin's: a difference that the eye would hardly see


class Bins(NamedTuple):
    """Along one axis. Those that are left out leave gaps between the others."""

    low: Floats
    high: Floats

    @classmethod
    def between(cls, edges: Floats) -> "Bins":
        """With no gaps."""
        return cls(edges[:-1], edges[1:])

    def picked(self, which: Any) -> "Bins":
        """Only some of them."""
        return Bins(self.low[which], self.high[which])

    @property
    def widths(self) -> Floats:
        """Of each."""
        return self.high - self.low

    @property
    def are_even(self) -> bool:
        """Whether they have one width."""
        return bool(np.ptp(self.widths) <= 1e-3 * self.widths.min())

    @property
    def unit(self) -> float:
        """The stretch of x whose counts are drawn: a bin if they are even, and otherwise 1."""
        return self.widths.mean() if self.are_even else 1.0

    def centres(self, is_log: bool) -> Floats:
        """As they look on the axis."""
        low, high = self
        return np.sqrt(low) * np.sqrt(high) if is_log and low[0] > 0 else (low + high) / 2

    def grid(self, is_log: bool) -> Floats:
        """For a smooth curve across them."""
        grid = spaced(self.low[0], self.high[-1], 1000, is_log and bool(self.low[0] > 0))
        centres = self.centres(is_log)
        return np.union1d(grid, centres[:: len(centres) // 4000 + 1])

    def integrals(self, density: Callable[[Floats], Floats]) -> Floats:
        """Over each."""
        nodes, weights = gauss_legendre(_NODES)
        places = (self.low[:, None] + self.widths[:, None] * nodes).ravel()
        heights = np.broadcast_to(density(places), places.shape)
        return self.widths * (heights.reshape(-1, _NODES) @ weights)


def binned_series(
    bins: Bins,
    counts: Floats,
    bars: Floats,
    residuals: Floats,
    density: FittedCurve,
    is_log: bool,
    titles: tuple[str, str],
) -> Series:
    """Equal bins show their counts, and unequal ones counts per unit of x, as `density` has them.

    `titles` say what x is, and what is counted.
    """
    centres, (xlabel, noun) = bins.centres(is_log), titles
    factor = 1.0 if bins.are_even else 1 / bins.widths
    per_bin, per_unit = (
        ("\n" if len(noun + per) > _LONGEST_LINE else " ").join([noun, per])
        for per in (f"per bin of {bins.unit:.3g}", f"per unit of {xlabel}")
    )
    return Series(
        x=centres,
        y=counts * factor,
        yerr=bars * factor,
        xerr=None if bins.are_even else np.array([centres - bins.low, bins.high - centres]),
        curve=density.changed(lambda heights: heights * bins.unit),
        residuals=residuals,
        outliers=np.zeros(len(counts), bool),
        xlabel=xlabel,
        ylabel=per_bin if bins.are_even else per_unit,
        per_unit=(bins.unit, per_unit) if bins.are_even else None,
        is_log=is_log,
    )


def edges_of(dataset: FittedDataset) -> dict[str, Floats]:
    """By the name of each axis, the edges of all the bins; none if the data are no histogram."""
    rows = dataset.data.whole or dataset.data
    if rows.edges is None:
        return _edges_for_stack(dataset) if dataset.stacked and len(rows.shape) == 1 else {}
    lows, highs = rows.edges
    if not isinstance(lows, tuple):
        return {"x": np.append(lows, highs[-1])}
    return {
        f"x[{axis}]": np.append(np.unique(low), high.max())
        for axis, (low, high) in enumerate(zip(lows, highs, strict=True))
    }


def _edges_for_stack(dataset: FittedDataset) -> dict[str, Floats]:
    """Templates need no edges. Their bins lie round x if that rises evenly, or else round 0, 1…"""
    name = next(iter(dataset.predictors)) if len(dataset.predictors) == 1 else ROW
    edges = edges_around(dataset.given_columns[name])
    if edges[1] > edges[0] and Bins.between(edges).are_even:
        return {name: edges}
    return {ROW: edges_around(dataset.given_columns[ROW])}


def histogram(maker: CurveMaker, name: str, scale: str | None) -> Series:
    """Along the axis of this name. Any others are summed over, in the bins that were fitted."""
    dataset, edges = maker.dataset, edges_of(maker.dataset)
    axis, every = [*edges].index(name), Bins.between(edges[name])
    is_log, titles = (
        is_log_axis(edges[name], scale),
        (dataset.title_of(name), dataset.title_of_y("counts")),
    )
    build = _as_fitted if len(edges) == 1 else _projected
    series = build(maker, every, axis, is_log, titles)
    is_open = (dataset.data.open_ends or [(False, False)] * len(edges))[axis]
    ends = (every.low[0], every.high[0]), (every.low[-1], every.high[-1])
    return attrs.evolve(
        series, open_bins=[own for own, it in zip(ends, is_open, strict=True) if it]
    )


def _as_fitted(
    maker: CurveMaker, every: Bins, axis: int, is_log: bool, titles: tuple[str, str]
) -> Series:
    dataset, whole = maker.dataset, maker.dataset.data.whole
    bins = every if whole is None else every.picked(whole.rows)
    if _is_density(dataset, bins):
        curve = maker.density(bins.grid(is_log))
    else:
        curve = _steps(maker.in_all_bins(), every)
    assert dataset.bars is not None
    series = binned_series(
        bins, dataset.y, dataset.bars, dataset.residuals[0], curve, is_log, titles
    )
    places = np.arange(len(every.low))
    if (faint := dataset.left_out(places.astype(float), places)) is None or faint.yerr is None:
        return series
    others = every.picked(faint.x.astype(int))
    factor = bins.unit / others.widths
    left_out = LeftOut(others.centres(is_log), faint.y * factor, faint.yerr * factor)
    return attrs.evolve(series, left_out=left_out)


def _is_density(dataset: FittedDataset, bins: Bins) -> bool:
    """Whether the curve at any x adds up to the fit in the bins. That of a CDF does not, and
    templates or a model that takes a column have none."""
    if dataset.stacked or dataset.data.open_ends:
        return False
    some = slice(None, None, len(bins.low) // _MOST_COMPARED + 1)
    try:
        gaps = np.abs(bins.picked(some).integrals(dataset.predict) - dataset.fitted[some])
    except Exception:  # the user's model may refuse other x in any way
        return False
    return bool(gaps.max() <= _SAME_COUNTS * np.abs(dataset.fitted).max())


def _steps(in_bins: FittedCurve, bins: Bins) -> FittedCurve:
    """From the counts in each bin, a staircase of counts per unit of x."""
    stairs = in_bins.changed(lambda counts: np.repeat(counts / bins.widths, 2))
    return attrs.evolve(stairs, x=np.column_stack(bins).ravel())


def _projected(
    maker: CurveMaker, every: Bins, axis: int, is_log: bool, titles: tuple[str, str]
) -> Series:
    dataset, data = maker.dataset, maker.dataset.data
    places = data.counted(np.indices((data.whole or data).shape)[axis]).ravel()

    def summed(counted: Floats) -> Floats:
        return np.bincount(places, np.ravel(counted), len(every.low)).astype(float)

    def fit(objective: Any, values: pf.Values) -> Floats:
        return summed(data.counted(objective.curve(None, values)))

    is_used = summed(np.ones(len(places))) > 0
    counts, expected = summed(dataset.y), summed(dataset.fitted)
    variances = None if data.variances is None else summed(data.variances)[is_used]
    errors = dataset.detail("components_error")
    errors = None if errors is None else np.sqrt(summed(errors**2))
    stacked = {name: summed(data.counted(own)) for name, own in dataset.stacked.items()}
    band = maker.band_of(fit) if offers(dataset.objective).curve else None
    curve = FittedCurve(every.low, expected, band, {})
    curve = maker.with_stack(curve, stacked, errors)
    curve = _steps(curve.changed(lambda heights: np.where(is_used, heights, np.nan)), every)
    counts, errors = counts[is_used], None if errors is None else errors[is_used]
    residuals = count_residuals(counts, expected[is_used], variances, errors)
    bars = count_bars(counts, variances)
    series = binned_series(every.picked(is_used), counts, bars, residuals, curve, is_log, titles)
    note = f"The sums lack the {data.omitted:,} bins that were left out."
    return attrs.evolve(series, note=note * bool(data.omitted))
