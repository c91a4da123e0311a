"""A move along a funnel, where one leading parameter sets the widths in other directions.

Other moves crawl there, since the leader can change only if all those shrink or grow with it.
"""

import math
from typing import NamedTuple

import numpy as np

from plugfit.kernels import Floats

_MOST_POINTS = 3000  # to learn from
_CLEAR = 0.2  # the correlation of the leader with ln of the distance from the others' middle
_LEAST_RATE = 0.15  # of a log width, between the leader's lowest and highest third, beyond noise


class Funnel(NamedTuple):
    """Along each axis, ln of the width is its rate times a parabola in the standardised leader.

    Attributes:
        neck: the point that the others shrink toward.
        axes: as rows, and `readings` the columns that give a point's coordinates along them.
        shape: the parabola's coefficients, highest first.
    """

    leader: int
    middle: float
    spread: float
    neck: Floats
    axes: Floats
    readings: Floats
    rates: Floats
    shape: Floats

    def stepped(self, scores: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """A symmetric step of the leader, which the others follow; and ln of its Jacobian."""
        before = (scores[:, self.leader] - self.middle) / self.spread
        after = before + rng.standard_normal(len(scores)) * np.exp(rng.uniform(-1, 1, len(scores)))
        growth = np.polyval(self.shape, after) - np.polyval(self.shape, before)
        along = (scores - self.neck) @ self.readings
        moved = scores + (along * np.expm1(np.outer(growth, self.rates))) @ self.axes
        moved[:, self.leader] = self.middle + self.spread * after
        return moved, growth * self.rates.sum()


def funnel_in(scores: Floats) -> Funnel | None:
    """The clearest one among these equally weighted points, if there is any."""
    scores = scores[:: len(scores) // _MOST_POINTS + 1]
    middles, spreads = scores.mean(axis=0), scores.std(axis=0)
    if scores.shape[1] < 2 or not np.all(spreads > 0):
        return None
    standard = (scores - middles) / spreads
    try:
        if (leader := _leader(standard)) is None:
            return None
        own, others = standard[:, leader], np.delete(standard, leader, axis=1)
        neck, readings, rates = _narrowing(others[np.argsort(own)])
        axes = np.linalg.inv(readings)
    except np.linalg.LinAlgError:  # too few different points
        return None
    if not (is_clear := rates != 0).any():
        return None
    axes, readings, rates = axes[is_clear], readings[:, is_clear], rates[is_clear]
    log_widths = np.log(np.abs((others - neck) @ readings) + 1e-9) @ rates / (rates @ rates)
    shape = np.linalg.lstsq(np.vander(own, 3), log_widths)[0]
    return Funnel(
        leader,
        middles[leader],
        spreads[leader],
        middles + spreads * np.insert(neck, leader, 0.0),
        np.insert(axes, leader, 0.0, axis=1) * spreads,
        np.insert(readings, leader, 0.0, axis=0) / spreads[:, None],
        rates,
        shape,
    )


def _leader(standard: Floats) -> int | None:
    """The coordinate that best foretells the Mahalanobis distance in all the others."""
    count = len(standard)
    precision = np.linalg.inv(standard.T @ standard / count)
    pulls = standard @ precision
    squares = np.sum(pulls * standard, axis=1, keepdims=True) - pulls**2 / precision.diagonal()
    logs = np.log(np.abs(squares) + 1e-12)
    correlations = np.abs(np.mean(standard * logs, axis=0) / logs.std(axis=0))
    return int(correlations.argmax()) if correlations.max() > _CLEAR else None


def _narrowing(in_order: Floats) -> tuple[Floats, Floats, Floats]:
    """Compare the first third of the points with the last: the middle of the narrower, columns
    along which both are uncorrelated, and ln of the ratio of their widths there, or 0 for noise."""
    third, k = len(in_order) // 3, in_order.shape[1]
    first, last = in_order[:third], in_order[-third:]
    whitener = np.linalg.inv(np.linalg.cholesky(np.atleast_2d(np.cov(first.T))))
    ratios, turns = np.linalg.eigh(whitener @ np.atleast_2d(np.cov(last.T)) @ whitener.T)
    rates = np.log(ratios) / 2
    # Noise alone spreads them this far (Marchenko and Pastur).
    rates = np.where(np.abs(rates) > _LEAST_RATE + math.sqrt(2 * k / third), rates, 0.0)
    return (first if rates.sum() > 0 else last).mean(axis=0), whitener.T @ turns, rates
