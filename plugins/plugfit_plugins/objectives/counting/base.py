"""A base for objectives whose data are counts, or the sums of weights in a histogram."""

from collections.abc import Callable
from typing import ClassVar

import attrs
import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import Bools, Floats

from ...kit import options
from . import weighted, whole_numbers
from .bin_means import BinMeans
from .effective import Columns, where_counted, where_present

MOST_BIAS = 0.5  # errors, at which a 95% interval misses 8% of the time

_FRACTIONS = (
    "y is not in whole numbers, so it is not counts, and errors from counting do not hold. "
    f"{whole_numbers.REMEDY} For expected counts with no noise (Asimov data), give the objective "
    'the option fractions="allow".'
)
_COMMON_FACTOR = (
    "Every y is a multiple of one number, so these are weighted counts, and the errors are too "
    f"small. {whole_numbers.REMEDY}"
)
_BIASED = (
    "Each bin's own scale biases this fit by over half an error, so the intervals do not hold. "
    "Leave out the option plain."
)


@attrs.frozen
class Counts(BinMeans):
    """y holds counts, or with `variances` sums of weights, which stand for effective counts."""

    nodes: int = options.whole(3)
    fractions: str = options.one_of("refuse", "flag", "allow")
    cdf: bool = options.switch(False)
    plain: bool = options.switch(False)
    uses: ClassVar[tuple[str, ...]] = ("y", "edges", "open_ends")
    is_likelihood: ClassVar = True  # the cost is the Poisson likelihood's, not an approximation

    def check(self) -> None:
        self.require_real()
        self._check_bins()
        present = self._present({})
        if self.is_weighted:
            sums = self.data.y, self.data.variances
            weighted.check_sums(*(where_present(present, own).reshape(own.shape) for own in sums))
        else:
            self._check_counts()
        if derived := self.derive({}, present):
            self.attach({key: column[0] for key, column in derived.items()})

    def _check_counts(self) -> None:
        if (negative := self.data.y < 0).any():
            raise pf.InputError(
                f"y is negative in {pf.rows_where(negative)}, and counts cannot be. If a "
                "background was subtracted, fit the raw counts with the background in the model. "
                'For negative weights give variances=, their summed squares, to "poisson".'
            )
        if self.fractions == "refuse":
            if whole_numbers.have_fractions(self.data.y):
                raise pf.InputError(_FRACTIONS)
            # Its copies get other data: a row of a batch, or the exact curve of another fit.
            object.__setattr__(self, "fractions", "flag")

    @property
    def measure(self) -> str:
        """What the likelihood is of."""
        return "counts"

    # What a result asks for.

    def checks(self, minimum: pf.Minimum) -> dict[str, Bools]:
        """Also flags for y that are not true counts, and for biased scales."""
        found = super().checks(minimum)
        if self.fractions != "allow" and not self.is_weighted:
            found[_FRACTIONS], found[_COMMON_FACTOR] = whole_numbers.faults(self.counts_of(minimum))
        if self.plain and self.is_weighted:
            found[_BIASED] = largest_moves(minimum, minimum.evaluate(_change_of_scores)) > MOST_BIAS
        return found

    def variances_at(self, values: pf.Values) -> Floats:
        """Of y about the model, in each bin that is fitted."""
        return self.scales**2 * np.maximum(self.mean_counts(values), 0)

    def noise(self, curve: Floats, sigma: Floats | None, values: pf.Values) -> Floats | None:
        """The standard deviation of a new y. With weights it is known only in the data's bins."""
        if sigma is not None:
            return sigma
        if not self.is_weighted:
            return np.sqrt(curve)
        whole, deviations = self.data.whole, np.sqrt(self._mean_squares(self.expected(values)))
        deviations = deviations if whole is None else whole.spread(deviations)
        return deviations if np.shape(curve) == deviations.shape else None

    def curve(self, x: Floats | None, values: pf.Values) -> Floats:
        """The mean y in the data's own bins if x is None, and otherwise the model at x."""
        return (
            self.not_below_zero(self.in_all_bins(values)) if x is None else self.evaluate(x, values)
        )

    def not_below_zero(self, means: Floats) -> Floats:
        """A count's mean may end a little below 0. That of a sum of weights may truly lie there."""
        return means if self.is_weighted else np.maximum(means, 0)

    def explain(self, values: pf.Values) -> str | None:
        """Names the bins with counts where the model expects none, if there are any."""
        if not (impossible := (self.mean_counts(values) <= 0) & (self.counts > 0)).any():
            return None
        if self.cdf:
            return (
                "The model is taken for a CDF, but does not rise across the bins in "
                f"{pf.rows_where(impossible)}"
            )
        return f"The model expects zero or negative counts in {pf.rows_where(impossible)}"

    def saturated(self) -> float:
        """The Poisson distribution's -2 ln L if each mean were its count."""
        return poisson_cost(self.counts, self.counts)

    # New data.

    @property
    def is_plain_counting(self) -> bool:
        """Whether Poisson noise in y is all the noise there is."""
        return not self.is_weighted

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> Columns:
        means = self.expected(values)
        if not self.is_weighted:
            return {"y": rng.poisson(np.maximum(means, 0), (count, *means.shape)).astype(float)}
        sizes = self.column("derived_sizes")
        squares = np.maximum(self._mean_squares(means), sizes * abs(means))
        y, variances = weighted.drawn(means, squares, sizes, rng, count)
        return {"y": y, "variances": variances}

    @property
    def redraw(self) -> Callable[[pf.Values, np.random.Generator, int], Columns] | None:
        """For a bootstrap, which needs no help with plain counts."""
        return None if self.is_plain_counting else self.resampled

    def resampled(self, values: pf.Values, rng: np.random.Generator, count: int) -> Columns:
        """The histogram's events drawn with replacement, as far as its sums tell."""
        y = self.data.y
        variances = self.data.variances if self.is_weighted else y
        new_y, new_variances = weighted.resampled(y, variances, rng, count)
        return {"y": new_y, "variances": new_variances} if self.is_weighted else {"y": new_y}

    def asimov(self, values: pf.Values) -> Columns:
        """The columns of data that have no noise, for `Data.replace`."""
        y = self.not_below_zero(self.expected(values))
        if not self.is_weighted:
            return {"y": y}
        return {"y": y, "variances": self._mean_squares(y)}

    def _mean_squares(self, means: Floats) -> Floats:
        """The summed squared weights that go with these means of y."""
        return self.scales * np.maximum(means + self.shifts, abs(means))


def _change_of_scores(objective: Counts, values: pf.Values) -> Floats:
    """How the derivatives of -cost/2 by the mean counts would change without `plain`."""
    means, scales = objective.expected(values), objective.scales
    sound = objective.column("derived_sound_scales") * (
        means + objective.column("derived_sound_shifts")
    )
    return (objective.data.y - means) * (scales / sound - 1 / (means + objective.shifts))


def largest_moves(minimum: pf.Minimum, scores: Floats) -> Floats:
    """The most errors by which any parameter of each fit would move, to first order, if these were
    added to the derivatives of -cost/2 by the mean counts."""
    scores = np.nan_to_num(where_counted(minimum, scores))
    gradients = minimum.differentiate(Counts.mean_counts)[:, :-1] @ scores[:, :, None]
    moves = (minimum.covariances @ gradients)[:, :, 0] / np.linalg.norm(minimum.roots, axis=1)
    return np.abs(moves).max(axis=1, initial=0)


def poisson_cost(counts: Floats, means: Floats) -> float:
    """The full -2 ln L."""
    return float(2 * np.sum(means - special.xlogy(counts, means) + special.gammaln(counts + 1)))
