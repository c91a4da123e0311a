"""A base for objectives whose data are counts."""

import math
from collections.abc import Callable
from typing import ClassVar, Self

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy import special

import plugfit as pf
from plugfit.kernels import Floats

from ...kit import options
from ...kit.quadrature import gauss_legendre
from ..generative import Generative
from . import whole_numbers
from .fitted import MANY_DOF, FittedCounts

_MOST_NODES = 96
_NO_COUNTS = 1e-3  # expected in all the bins together: too few to move a fit
_FEWEST_BINS = 50  # to share that among, so that no mean can go noticeably below 0
_ROUNDING = 1e-3  # of such a mean: a y this near to 0 is no count, but an error of rounding
_SOME_LEVERAGE = 0.1  # of the 1 that a parameter has
_SETTLED = 1e-6  # the χ² that a finer integration may still be worth

_FRACTIONS = (
    "y is not in whole numbers, so it is not counts, and errors from counting do not hold. "
    f"{whole_numbers.REMEDY} For expected counts with no noise (Asimov data), give the objective "
    'the option fractions="allow".'
)
_COMMON_FACTOR = (
    "Every y is a multiple of one number, so these are weighted counts, and the errors are too "
    f"small. {whole_numbers.REMEDY}"
)
_NOTHING_EXPECTED = (
    "The fit ends where the model expects no counts in an empty bin and can go no lower. The "
    "error of a parameter that this stops, such as an absent background, does not hold. Quote "
    "the limit from its profile, or fix it at 0."
)


def _y(objective: "Counts", values: pf.Values) -> Floats:
    return objective.data.y


def _counts_of(minimum: pf.Minimum) -> Floats:
    """Each fit's y, with 0 in the bins that it leaves out."""
    y = minimum.evaluate(_y)
    return y if np.isscalar(minimum.weights) else np.where(minimum.weights > 0, y, 0.0)


@attrs.frozen
class Counts(Generative):
    """y holds counts. If x holds the n + 1 bin edges, the model is integrated over each bin.

    A subclass writes `terms` from `expected`, and may replace `scores` and `tail_probabilities`.
    """

    nodes: int = options.whole(3)
    fractions: str = options.one_of("refuse", "flag", "allow")
    kind: ClassVar = "residuals"
    measure: ClassVar = "counts"
    uses: ClassVar = ("y", "edges")
    is_likelihood: ClassVar = True  # the cost is the Poisson likelihood's, not an approximation

    def check(self) -> None:
        self.require_real()
        if (negative := self.data.y < 0).any():
            raise pf.InputError(
                f"y is negative in {pf.rows_where(negative)}, and counts cannot be. If a "
                "background was subtracted, fit the raw counts with the background in the model."
            )
        if self.fractions == "refuse":
            if whole_numbers.faults(self.data.y.reshape(1, -1)).has_fractions.item():
                raise pf.InputError(_FRACTIONS)
            # Its copies get other data: a row of a batch, or the exact curve of another fit.
            object.__setattr__(self, "fractions", "flag")

    def terms(self, values: pf.Values) -> Floats:
        """One residual for each bin."""
        raise NotImplementedError

    def expected(self, values: pf.Values, nodes: int | None = None) -> Floats:
        """The mean count in each bin that is fitted. `nodes` replaces the option's number."""
        return self.data.counted(self._expected_in_all(values, nodes))

    def _expected_in_all(self, values: pf.Values, nodes: int | None = None) -> Floats:
        """In the bins that are left out too."""
        edges = (self.data.whole or self.data).edges
        if edges is None:
            return self.predict_all(values)
        low, high = edges
        width, rule = high - low, zip(*gauss_legendre(nodes or self.nodes), strict=True)
        return (
            sum(weight * self.predict_all(values, low + at * width) for at, weight in rule) * width
        )

    @property
    def refined(self) -> Callable[[pf.Values], Self | None] | None:
        """Gives the objective with twice the nodes; None if there are no bins to integrate over."""
        return None if self.data.edges is None else self._finer

    def coarseness(self, values: pf.Values) -> Floats:
        """Terms whose sum of squares exceeds 1 if more nodes would change the fit."""
        now, finer = self.expected(values), self.expected(values, 2 * self.nodes + 1)
        return (now - finer) / np.sqrt(_SETTLED * (abs(now) + abs(finer) + 1e-3))

    def _finer(self, values: pf.Values) -> Self | None:
        return attrs.evolve(self, nodes=2 * self.nodes) if self.nodes < _MOST_NODES else None

    def curve(self, x: Floats | None, values: pf.Values) -> Floats:
        """The expected counts in the data's own bins if x is None, and otherwise the model at x."""
        return (
            np.maximum(self._expected_in_all(values), 0) if x is None else self.evaluate(x, values)
        )

    @property
    def negligible_mean(self) -> float:
        """A mean below this is as good as 0."""
        return _NO_COUNTS / max(len(self.data), _FEWEST_BINS)

    def _is_empty(self, y: Floats) -> NDArray[np.bool]:
        return abs(y) < _ROUNDING * self.negligible_mean

    def _expects_nothing(self, y: Floats, means: Floats) -> NDArray[np.bool]:
        return (means < self.negligible_mean) & self._is_empty(y)

    def through_zero(self, terms: Floats, means: Floats, factor: float) -> Floats:
        """Terms that are factor·√mean in an empty bin, continued through 0 as a straight line.

        The cost of an empty bin falls all the way to a mean of 0, where the root has an infinite
        slope and then fails. So continued, it has an ordinary minimum there.
        """
        line = factor / math.sqrt(self.negligible_mean) * (means - self.data.y)
        return np.where(self._expects_nothing(self.data.y, means), line, terms)

    def information(self, values: pf.Values) -> Floats:
        """2√mean, whose JᵀJ is the Fisher information of Poisson counts."""
        means = self.expected(values)
        return self.through_zero(2 * np.sqrt(means), means, 2.0)

    def fitted(self, minimum: pf.Minimum) -> FittedCounts:
        """The counts, and the means with their derivatives, of each of these fits."""
        rows = np.ascontiguousarray(minimum.differentiate(Counts.expected))
        y, dof = _counts_of(minimum), minimum.dof + np.zeros(len(rows))
        fits = FittedCounts(y, rows, minimum.roots, minimum.costs, dof, self.negligible_mean)
        return fits if np.isscalar(minimum.weights) else fits.without(minimum.weights == 0)

    def p_values(self, minimum: pf.Minimum) -> Floats:
        """NaN where there is nothing to test: no freedom, no counts expected, or Asimov data."""
        fits = self.fitted(minimum)
        fits = fits.without(self._expects_nothing(fits.y, fits.means))
        if fits.dof.min() < MANY_DOF:
            fits = fits.with_bounds_fixed(self.scores(fits))
        can_test = (fits.dof > 0.5) & fits.means.any(axis=1)
        if self.fractions == "allow":
            can_test &= ~whole_numbers.faults(fits.y).has_fractions
        return np.where(can_test, fits.capped(self.tail_probabilities(fits)), np.nan)

    def scores(self, fits: FittedCounts) -> Floats:
        """The derivatives of -cost/2 by the means."""
        return (fits.y - fits.means) * fits.inverse_means

    def tail_probabilities(self, fits: FittedCounts) -> Floats:
        """The chance of a higher cost."""
        return special.chdtrc(fits.dof, fits.costs)

    def checks(self, minimum: pf.Minimum) -> dict[str, NDArray[np.bool]]:
        """Flags for y that are not true counts, and for a fit that a mean of 0 stops."""
        y = _counts_of(minimum)
        found = {}
        if self.fractions != "allow":
            found[_FRACTIONS], found[_COMMON_FACTOR] = whole_numbers.faults(y)
        if self._is_empty(y).any():
            found[_NOTHING_EXPECTED] = self._is_stopped_at_zero(minimum, y)
        return found

    def _is_stopped_at_zero(self, minimum: pf.Minimum, y: Floats) -> NDArray[np.bool]:
        """Whether bins that expect nothing hold the fit. A peak's far tail has no such leverage."""
        is_empty = self._expects_nothing(y, minimum.evaluate(Counts.expected))
        if not is_empty.any():
            return np.zeros(len(is_empty), bool)
        slopes = minimum.roots @ self.fitted(minimum).slopes
        leverages = np.sum(slopes**2, axis=1) / self.negligible_mean
        return np.sum(leverages, axis=1, where=is_empty) > _SOME_LEVERAGE

    def noise(self, curve: Floats, sigma: Floats | None, values: pf.Values) -> Floats:
        """The standard deviation of a new count."""
        return np.sqrt(curve) if sigma is None else sigma

    def explain(self, values: pf.Values) -> str | None:
        """Names the bins with counts where the model expects none, if there are any."""
        expected = self.expected(values)
        if (impossible := (expected <= 0) & (self.data.y > 0)).any():
            return f"The model expects zero or negative counts in {pf.rows_where(impossible)}"
        return None

    def normalization(self, values: pf.Values) -> float:
        """What the cost lacks of the Poisson distribution's -2 ln L."""
        y, expected = self.data.y, np.maximum(self.expected(values), 0)
        full = 2 * np.sum(expected - special.xlogy(y, expected) + special.gammaln(y + 1))
        return float(full - np.sum(self.terms(values) ** 2))

    def draw(self, values: pf.Values, rng: np.random.Generator, count: int) -> dict[str, Floats]:
        means = np.maximum(self.expected(values), 0)
        return {"y": rng.poisson(means, (count, *self.data.shape)).astype(float)}
