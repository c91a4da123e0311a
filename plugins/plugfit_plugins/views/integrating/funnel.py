"""A move along a funnel, where one leading parameter sets the widths of others.

Other moves crawl there, since the leader can change only if all the others shrink or grow with it.
"""

import math
from typing import NamedTuple

import numpy as np

from plugfit.kernels import Floats

_MOST_POINTS = 1500  # to learn from
_CLEAR = 0.03  # the variance of a log width that the leader explains; noise gives a tenth of it
_WORTHWHILE = 0.25  # the sum of those


class Funnel(NamedTuple):
    """Each score's log width is its rate times a parabola in the leader, which has its own unit.

    Attributes:
        centres: that the scores shrink toward.
        shape: the parabola's coefficients, highest first.
    """

    leader: int
    middle: float
    spread: float
    centres: Floats
    rates: Floats
    shape: Floats

    def stepped(self, scores: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """A symmetric step of the leader, which the others follow; and ln of its Jacobian."""
        before = (scores[:, self.leader] - self.middle) / self.spread
        after = before + rng.standard_normal(len(scores)) * np.exp(rng.uniform(-1, 1, len(scores)))
        growth = np.polyval(self.shape, after) - np.polyval(self.shape, before)
        moved = self.centres + (scores - self.centres) * np.exp(np.outer(growth, self.rates))
        moved[:, self.leader] = self.middle + self.spread * after
        return moved, growth * self.rates.sum()


def funnel_in(scores: Floats) -> Funnel | None:
    """The clearest one among these equally weighted points, if there is any."""
    scores = scores[:: len(scores) // _MOST_POINTS + 1]
    centres, middles, spreads = np.median(scores, axis=0), scores.mean(axis=0), scores.std(axis=0)
    logs = np.log(np.abs(scores - centres) + 1e-4 * spreads)
    logs -= logs.mean(axis=0)
    standard = (scores - middles) / spreads
    explained = (standard.T @ logs / len(scores)) ** 2  # by each leader, of each log width
    np.fill_diagonal(explained, 0)
    explained = np.where(explained > _CLEAR, explained, 0.0)
    leader = int(explained.sum(axis=1).argmax())
    if not _WORTHWHILE < explained[leader].sum() < math.inf:
        return None
    own = standard[:, leader]
    rates = np.where(explained[leader] > 0, own @ logs / len(scores), 0.0)
    powers = np.vander(own, 3)
    shape = np.linalg.lstsq(powers, logs @ rates / (rates @ rates))[0]
    # The narrow end shows best where the centres are.
    log_weights = -2 * np.outer(powers @ shape, rates)
    centres = np.average(scores, axis=0, weights=np.exp(log_weights - log_weights.max(axis=0)))
    return Funnel(leader, middles[leader], spreads[leader], centres, rates, shape)
