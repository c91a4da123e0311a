"""How high a profile must rise where its end rests on few counts.

The χ² quantile excludes a mean of 2 at 95% when no event is seen, which happens one time in seven.
So no value is excluded under which the very count that was seen is as likely as the level allows a
miss to be. That lengthens the interval for 0 or 1 count, and leaves it alone from 2 on.

In a fit of several bins, the count that an end rests on is found from the bins that move: each is
compared with a single count whose mean, changed by the same factor, would cause the whole rise.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import Floats

from ...objectives.counting.base import Counts

_OWN_SHARE = 0.9  # of the misses may come from the count itself; the rest are at the other end
_FEW = 5.0  # counts, below which an interval from Pearson's χ² misses too often
_MATTERS = 0.01  # of the rise


class EndRise(NamedTuple):
    """`rise` is what one end needs. It is `doubtful` if it rests on too few counts for the cost."""

    rise: float
    doubtful: bool


def has_counts(result: pf.Result) -> bool:
    """Whether any of the fit's data sets is of counts."""
    return any(isinstance(member, Counts) for member, _ in result.datasets)


def end_rises(
    result: pf.Result, problem: pf.Problem, points: Floats, level: float, rise: float
) -> list[EndRise]:
    """For each point at which a profile has made the usual `rise`."""
    counted = _counted(result, problem.values(result.x))
    y = np.concatenate([own.counts.ravel() for own, _ in counted])
    at_fit, found = _means(counted), []
    for point in points:
        at_end = _means(_counted(result, problem.values(point)))
        shares, counts = _equivalent_counts(y, at_fit, at_end, rise)
        if all(own.is_likelihood for own, _ in counted):
            extra = float(shares @ np.maximum(_needed_rise(counts, level) - rise, 0))
            found.append(EndRise(rise + extra if extra > _MATTERS * rise else rise, False))
        else:
            found.append(EndRise(rise, bool(shares @ (counts < _FEW) > 0.5)))
    return found


def _counted(result: pf.Result, values: pf.Values) -> list[tuple[Counts, pf.Values]]:
    """The data sets of counts, each with the values under its own names."""
    members = getattr(result.objective, "members", None)
    if members is None:
        return [(result.objective, values)]
    return [(m.objective, m.own(values)) for m in members if isinstance(m.objective, Counts)]


def _means(counted: list[tuple[Counts, pf.Values]]) -> Floats:
    return np.concatenate(
        [
            np.maximum(own.mean_counts(values), own.negligible_mean).ravel()
            for own, values in counted
        ]
    )


def _equivalent_counts(
    y: Floats, at_fit: Floats, at_end: Floats, rise: float
) -> tuple[Floats, Floats]:
    """For the bins that move: each one's share of the rise, and the count that it stands for."""
    divergences = 2 * special.kl_div(at_fit, at_end)
    moves = divergences > 0
    y, at_fit, at_end, divergences = (own[moves] for own in (y, at_fit, at_end, divergences))
    # A prior or other data may cause a part of the rise.
    own_rise = 2 * np.sum(at_end - at_fit - y * np.log(at_end / at_fit))
    shares = divergences / divergences.sum() * np.clip(own_rise / rise, 0, 1)
    # On a bound, fewer may have been seen than the fit expects.
    weights = divergences / at_end
    seen = np.minimum((weights @ y) / (weights @ at_fit), 1)
    return shares, seen * at_fit * divergences.sum() / divergences


def _needed_rise(counts: Floats, level: float) -> Floats:
    """At which the chance of the count has fallen, from its highest, to its share of the misses."""
    highest = special.xlogy(counts, counts) - counts - special.gammaln(counts + 1)
    return 2 * (np.where(counts < 1e6, highest, -math.inf) - math.log(_OWN_SHARE * (1 - level)))
