"""A base for fits in which one model gives the means of all the counts: whole, or in shape."""

import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import attrs
import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import Bools, Floats

from ...kit import options
from . import whole_numbers
from .base import Counts, poisson_cost
from .dispersion import dispersion_p_values
from .effective import Columns, where_counted, where_present
from .fitted import MANY_DOF, FittedCounts

_ROUNDING = 1e-3  # of a negligible mean: a y this near to 0 is no count, but an error of rounding
_SOME_LEVERAGE = 0.1  # of the 1 that a parameter has
_MOST_UNDERSTATED = 1.3  # a variance, by which a 95% interval would miss 9% of the time
_SURELY = 3.0  # errors of that ratio

_NOTHING_EXPECTED = (
    "The fit ends where the model expects no counts in an empty bin and can go no lower. The "
    "error of a parameter that this stops, such as an absent background, does not hold. Quote "
    "the limit from its profile, or fix it at 0."
)
_UNDERSTATED = (
    "The variances are larger than the fit allows for in the bins that matter most, so its errors "
    'are too small. Use wider bins, or resample("bootstrap").'
)


def _observed_variances(minimum: pf.Minimum) -> Floats:
    """Of each fit's effective counts."""
    variances = minimum.column("variances") / minimum.column("derived_scales") ** 2
    return where_counted(minimum, variances)


@attrs.frozen
class ModelledCounts(Counts):
    """A subclass writes `terms` from `counts` and `mean_counts`, and may replace `scores` and
    `tail_probabilities`."""

    extended: bool = options.switch(True)
    kind: ClassVar = "residuals"

    def check(self) -> None:
        super().check()
        if self.plain and not self.is_weighted:
            raise pf.InputError("The option plain is for a weighted histogram. Give variances=.")
        if not (self.extended or self.data.y.any()):
            raise pf.InputError("Every bin is empty, so there is no shape to fit.")

    def terms(self, values: pf.Values) -> Floats:
        """One residual for each bin."""
        raise NotImplementedError

    # A fit of the shape alone.

    @property
    def measure(self) -> str:
        return "counts" if self.extended else "counts given their total"

    @property
    def given_totals(self) -> int:
        """A fit of the shape takes the total from the data, which costs a degree of freedom."""
        return int(not self.extended)

    def derive(self, batch: Mapping[str, Any], present: Floats | None) -> Columns:
        """The model's best factor is Σ w·y / Σ w·model. For counts w is 1 in every bin; for sums
        of weights it is the mean over the variance."""
        found = super().derive(batch, present)
        if self.extended:
            return found
        y = self.column("y", batch)
        weights = np.ones(y.shape) if present is None else present
        with np.errstate(all="ignore"):  # a batch may have empty data sets, whose fits then fail
            if self.is_weighted and not self.plain:
                typical = found["derived_typical"]
                variances = found["derived_scales"] * (typical + found["derived_shifts"])
                weights = where_present(present, typical / variances)
            sums = where_present(present, weights * y)
            totals = sums.sum(axis=tuple(range(1, sums.ndim)), keepdims=True)
            return found | {"derived_shares": weights / totals}

    def _divisor(self, unscaled: Floats) -> Any:
        return np.sum(unscaled * self.column("derived_shares"))

    def expected(self, values: pf.Values, nodes: int | None = None) -> Floats:
        means = super().expected(values, nodes)
        return means if self.extended else means * (1 / self._divisor(means))

    @property
    def integral(self) -> Callable[[pf.Values], Any] | None:
        """Gives what the model is divided by, so as to match the total; None if it is not."""
        return None if self.extended else self._integral

    def _integral(self, values: pf.Values) -> Any:
        return self._divisor(super().expected(values))

    def curve(self, x: Floats | None, values: pf.Values) -> Floats:
        if self.extended:
            return super().curve(x, values)
        unscaled = self.in_all_bins(values) if x is None else self.evaluate(x, values)
        curve = unscaled / self._integral(values)
        return self.not_below_zero(curve) if x is None else curve

    @property
    def relative(self) -> tuple[str, ...]:
        """Scaling to the total divides out a common factor of a built-in model's amplitudes."""
        are_relative = not (self.extended or getattr(self.model, "is_opaque", True))
        return self.model.amplitudes if are_relative else ()

    def largest(self, values: pf.Values) -> str:
        """The amplitude that carries the most counts, and so cannot turn out to be 0."""
        absent = dict.fromkeys(self.relative, 0.0)

        def share(name: str) -> float:
            return np.abs(self.in_all_bins({**values, **absent, name: values[name]})).sum()

        return max(self.relative, key=share)

    def adjusted(self, guesses: pf.Values, known: pf.Values) -> pf.Values:
        """Guesses are in counts. If only their ratios matter, scale them to a known amplitude."""
        name = next((n for n in self.relative if known.get(n) and guesses.get(n)), None)
        factor = abs(known[name] / guesses[name]) if name else 1.0
        return {n: value * factor if n in self.relative else value for n, value in guesses.items()}

    def notes(self, values: pf.Values) -> list[str]:
        """How the model was scaled, where that changes what its amplitudes mean."""
        if not self.relative:
            return []
        return [
            "Only the shape is fitted, so amplitudes and areas are relative to the one that is "
            "held. To count events, leave out extended=False."
        ]

    # Errors and the goodness of fit.

    def _is_empty(self, y: Floats) -> Bools:
        return abs(y) < _ROUNDING * self.negligible_mean

    def _expects_nothing(self, y: Floats, means: Floats) -> Bools:
        return (means < self.negligible_mean) & self._is_empty(y)

    def through_zero(self, terms: Floats, means: Floats, factor: float) -> Floats:
        """Terms that are factor·√mean in an empty bin, continued through 0 as a straight line.

        The cost of an empty bin falls all the way to a mean of 0, where the root has an infinite
        slope and then fails. So continued, it has an ordinary minimum there.
        """
        line = factor / math.sqrt(self.negligible_mean) * (means - self.counts)
        return np.where(self._expects_nothing(self.counts, means), line, terms)

    def information(self, values: pf.Values) -> Floats:
        """2√mean, whose JᵀJ is the Fisher information of Poisson or multinomial counts."""
        means = self.mean_counts(values)
        return self.through_zero(2 * np.sqrt(means), means, 2.0)

    def fitted(self, minimum: pf.Minimum) -> FittedCounts:
        """The counts, and the means with their derivatives, of each of these fits."""
        rows = np.ascontiguousarray(minimum.differentiate(Counts.mean_counts))
        y, dof = self.counts_of(minimum), minimum.dof + np.zeros(len(rows))
        fits = FittedCounts(y, rows, minimum.roots, minimum.costs, dof, self.negligible_mean)
        return fits if np.isscalar(minimum.weights) else fits.without(minimum.weights == 0)

    def p_values(self, minimum: pf.Minimum) -> Floats:
        """NaN where there is nothing to test: no freedom, no counts expected, or Asimov data."""
        fits = self.fitted(minimum)
        fits = fits.without(self._expects_nothing(fits.y, fits.means))
        if fits.dof.min() < MANY_DOF:
            fits = fits.with_bounds_fixed(self.scores(fits))
        if not self.extended:
            fits = fits.given_total()
        can_test = (fits.dof > 0.5) & fits.means.any(axis=1)
        if self.is_weighted:
            can_test &= self.fractions != "allow"
            return np.where(can_test, _weighted_p_values(fits, minimum), np.nan)
        if self.fractions == "allow":
            can_test &= ~whole_numbers.faults(fits.y).has_fractions
        return np.where(can_test, fits.capped(self.tail_probabilities(fits)), np.nan)

    def scores(self, fits: FittedCounts) -> Floats:
        """The derivatives of -cost/2 by the means."""
        return (fits.y - fits.means) * fits.inverse_means

    def tail_probabilities(self, fits: FittedCounts) -> Floats:
        """The chance of a higher cost."""
        return special.chdtrc(fits.dof, fits.costs)

    def checks(self, minimum: pf.Minimum) -> dict[str, Bools]:
        """Also flags for a fit that a mean of 0 stops, and for scales that miss the variances."""
        found, y = super().checks(minimum), self.counts_of(minimum)
        if self._is_empty(y).any():
            found[_NOTHING_EXPECTED] = self._is_stopped_at_zero(minimum, y)
        if self.is_weighted and np.any(_observed_variances(minimum) > _MOST_UNDERSTATED * y):
            found[_UNDERSTATED] = _are_understated(self.fitted(minimum), minimum)
        return found

    def _is_stopped_at_zero(self, minimum: pf.Minimum, y: Floats) -> Bools:
        """Whether bins that expect nothing hold the fit. A peak's far tail has no such leverage."""
        is_empty = self._expects_nothing(y, minimum.evaluate(Counts.mean_counts))
        if not is_empty.any():
            return np.zeros(len(is_empty), bool)
        slopes = minimum.roots @ self.fitted(minimum).slopes
        leverages = np.sum(slopes**2, axis=1) / self.negligible_mean
        return np.sum(leverages, axis=1, where=is_empty) > _SOME_LEVERAGE

    def normalization(self, values: pf.Values) -> float:
        """What the cost lacks of the Poisson or multinomial distribution's -2 ln L."""
        full = poisson_cost(self.counts, np.maximum(self.mean_counts(values), 0))
        if not self.extended:  # less that of the total
            total = self.counts.sum(keepdims=True)
            full -= poisson_cost(total, total)
        return float(full - np.sum(self.terms(values) ** 2))

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> Columns:
        if self.extended or self.is_weighted:
            return super().draw(values, rng, count)
        means = np.maximum(self.expected(values), 0).ravel()
        y = rng.multinomial(round(self.data.y.sum()), means / means.sum(), count)
        return {"y": y.reshape(count, *self.data.shape).astype(float)}


def _weighted_p_values(fits: FittedCounts, minimum: pf.Minimum) -> Floats:
    variances = _observed_variances(minimum)
    excesses = ((fits.y - fits.means) ** 2 - variances) * fits.inverse_means
    leverages = np.sum(fits.influences**2, axis=1)
    steps = where_counted(
        minimum, minimum.column("derived_scales") / minimum.column("derived_sizes")
    )
    return dispersion_p_values(excesses, np.maximum(fits.means, 0) * steps**2, leverages)


def _are_understated(fits: FittedCounts, minimum: pf.Minimum) -> Bools:
    """Whether the bins' own variances give some parameter a clearly larger one than the fit's."""
    variances = _observed_variances(minimum)
    ratios, shares = variances * fits.inverse_means, fits.parameter_influences**2
    # A sum of squared weights is uncertain by all of itself for one event, and less for more.
    noises = ratios**2 / np.fmax(fits.y**2 / variances, 1)
    excesses = shares @ (ratios - 1)[:, :, None] - _SURELY * np.sqrt(shares**2 @ noises[:, :, None])
    return np.any(excesses > _MOST_UNDERSTATED - 1, axis=(1, 2))
