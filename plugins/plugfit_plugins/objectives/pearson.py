"""Pearson's χ² for counts."""

from typing import ClassVar

import attrs
import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.kernels import Floats

from .counting.base import MOST_BIAS
from .counting.exact_tails import pearson_tails
from .counting.fitted import FittedCounts
from .counting.single_model import ModelledCounts

_MANY_COUNTS = 10.0  # in a bin, as a harmonic mean: from here on the cost is χ²
_BIASED = (
    "Pearson's χ² fits about half a count per bin too high, which here is over half an error, so "
    'the intervals do not hold. Use objective="poisson".'
)


@attrs.frozen
class Pearson(ModelledCounts):
    """Σ (y - ν)²/ν, the limit of `poisson` for many counts. It fits about half a count per bin too
    high, so choose it only to match an analysis that used it. A fit that this biases is flagged.

    Options:
        nodes, fractions, cdf, extended: as for `poisson`.
    """

    is_pure: ClassVar = True
    is_likelihood: ClassVar = False

    def terms(self, values: pf.Values) -> Floats:
        """(y - ν)/√ν, for the expected counts ν."""
        y, expected = self.counts, self.mean_counts(values)
        residuals = np.where(y < 0, np.nan, (y - expected) / np.sqrt(expected))
        return self.through_zero(residuals, expected, -1.0)

    def scores(self, fits: FittedCounts) -> Floats:
        return (fits.y**2 - fits.means**2) * fits.inverse_means**2 / 2

    def tail_probabilities(self, fits: FittedCounts) -> Floats:
        p = super().tail_probabilities(fits)
        bins = np.count_nonzero(fits.inverse_means, axis=1)
        is_few = fits.inverse_means.sum(axis=1) > bins / _MANY_COUNTS
        if len(few := np.flatnonzero(fits.are_worth_summing(p, is_few))):
            p[few] = pearson_tails(fits.y[few], fits.means[few])
        return p

    def checks(self, minimum: pf.Minimum) -> dict[str, NDArray[np.bool]]:
        return super().checks(minimum) | {_BIASED: _biases(self.fitted(minimum)) > MOST_BIAS}


def _biases(fits: FittedCounts) -> Floats:
    """In errors, to first order: the lesser of the bias on average and that of these data."""
    on_average = np.sqrt(fits.inverse_means) / 2
    here = on_average * (fits.y - fits.means) ** 2 * fits.inverse_means
    return np.minimum(_shifts(fits, on_average), _shifts(fits, here))


def _shifts(fits: FittedCounts, surpluses: Floats) -> Floats:
    """How many errors each fit would move if its bins had this many standard deviations more."""
    alone = np.linalg.norm(fits.influences @ surpluses[:, :, None], axis=(1, 2))
    # Data sets that share a parameter push it the same way, each by its share.
    influences = fits.parameter_influences
    shared = np.abs(influences @ surpluses[:, :, None])[:, :, 0] / np.sum(influences**2, axis=2)
    return np.maximum(alone, np.nan_to_num(shared).max(axis=1, initial=0))


@pf.hookimpl
def plugfit_objectives() -> dict[str, type]:
    return {"pearson": Pearson}
