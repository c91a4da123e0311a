"""Rows of one trial or a few, pooled along x into fractions that can be compared with a curve."""

from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats, Ints

from .counting import fraction_bars, success_residuals
from .series import Series

_FEW_TRIALS = 3  # in a typical row, whose fraction then has an error of half the scale
_FEWEST_ROWS = 20  # fewer would leave too few points
_MOST_POOLS = 30


def pooled(series: Series, bins: Any) -> Series:
    """The same series if its rows have many trials, unless `bins` are asked for."""
    if series.outcomes is None:
        return series
    successes, trials, chances = series.outcomes
    if bins is None and (len(trials) < _FEWEST_ROWS or np.median(trials) > _FEW_TRIALS):
        return series
    pools = _pools(series.x, trials, bins)
    if not (is_pooled := pools >= 0).any():
        raise pf.InputError("These bins hold none of the rows. Choose others.")
    pools = np.unique(pools[is_pooled], return_inverse=True)[1]

    def summed(column: Floats) -> Floats:
        return np.bincount(pools, column[is_pooled]).astype(float)

    count, wins = summed(trials), summed(successes)
    x = summed(trials * series.x) / count
    low, high = x.copy(), x.copy()
    np.minimum.at(low, pools, series.x[is_pooled])
    np.maximum.at(high, pools, series.x[is_pooled])
    outside = f"Outside these bins: {np.sum(~is_pooled):,} of the {len(trials):,} rows."
    return attrs.evolve(
        series,
        x=x,
        y=wins / count,
        yerr=fraction_bars(wins, count),
        xerr=np.array([x - low, high - x]),
        residuals=success_residuals(wins, count, summed(trials * chances) / count),
        outliers=np.zeros(len(x), bool),
        left_out=series.left_out and series.left_out._replace(yerr=None),
        rug=(series.x, series.y) if len(np.unique(series.x)) > len(x) else None,
        note=series.note if is_pooled.all() else outside,
    )


def _pools(x: Floats, trials: Floats, bins: Any) -> Ints:
    """Each row's, or -1. They hold equal numbers of rows, but those of one x stay together."""
    if np.ndim(bins):
        places = np.minimum(np.searchsorted(bins, x, "right"), len(bins) - 1) - 1
        return np.where(x <= bins[-1], places, -1)
    count = bins or int(np.clip(trials.sum() ** 0.4, 4, _MOST_POOLS))
    distinct, places = np.unique(x, return_inverse=True)
    if len(distinct) <= (bins or max(count, min(len(x) / 5, _MOST_POOLS))):
        return places
    return np.searchsorted(np.sort(x), x) * count // len(x)
