"""Take each row's own parameters out of its triangular factor, which has them first.

For a move d of the shared parameters, a row's own ones follow by `slopes @ d`. What they cannot
make up for is that row's information on the shared ones: the Schur complement, in factored form.
"""

import math
from typing import NamedTuple

import numpy as np

import plugfit as pf
from plugfit.kernels import Bools, Floats
from plugfit.verdict import examine

from ...engines.qr import triangular_factor


class Eliminated(NamedTuple):
    """For m rows, each with p parameters of its own and s shared ones."""

    own: pf.Verdicts  # on each row's own parameters, with the shared ones held
    slopes: Floats  # of shape (m, p, s)
    left: Floats  # of shape (m, p + s, s + 1): a Jacobian by the shared ones, and its residuals

    def factor(self, weights: Floats) -> Floats:
        """That of the shared parameters, from all the rows. Its cost is yet to be filled in."""
        weighted = self.left * np.sqrt(weights)[:, None, None]
        return triangular_factor(weighted.reshape(-1, self.left.shape[2]).T)


def examined(factors: Floats, points: Floats, limits: Floats, weakest: float) -> pf.Verdicts:
    """The core's measure of points whose factors are in units of their errors."""
    verdicts, k = pf.Verdicts(np.ascontiguousarray(points)), points.shape[1]
    expansions = np.zeros((len(points), 2 * k + 1, k + 1))
    expansions[:, : k + 1] = factors
    settings = 0.0, 1.0, weakest, 0.0, -math.inf, math.inf
    limits = np.ascontiguousarray(limits)
    examine(expansions, verdicts.points, limits, *settings, verdicts.table, verdicts.doubts)
    return verdicts


def eliminated(
    factors: Floats, own: Floats, limits: Floats, weakest: float, held: Bools | None = None
) -> Eliminated:
    """`own` are the values, `limits` their bounds, and `held` marks any that cannot follow."""
    p, k = own.shape[1], factors.shape[1] - 1
    kept = [*range(p), k]
    blocks = factors[:, kept][:, :, kept]
    if held is not None:
        blocks[:, :, :p] *= ~held[:, None]
    verdicts = examined(blocks, own, limits, weakest)
    whitened, coupling = blocks[:, :p, :p] @ verdicts.roots.mT, factors[:, :p, p:]
    made_up = whitened.mT @ coupling
    # Nothing is left of the first p lines, unless an own parameter is held or undetermined.
    is_whole = (verdicts.ranks == p)[:, None, None]
    rest = np.where(is_whole, 0.0, coupling - whitened @ made_up)
    left = np.concatenate([rest, factors[:, p:k, p:]], axis=1)
    return Eliminated(verdicts, -verdicts.roots.mT @ made_up[:, :, :-1], left)
