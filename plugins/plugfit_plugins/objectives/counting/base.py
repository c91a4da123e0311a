"""A base for objectives whose data are counts, or the sums of weights in a histogram."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import attrs
import numpy as np
from scipy import special

import plugfit as pf
from plugfit.inputs import as_rows, frozen
from plugfit.kernels import Bools, Floats

from ...kit import options
from ..generative import Generative
from . import weighted, whole_numbers
from .bins import Bins

Columns = dict[str, Floats]  # by their keys in the data, with the data sets along the first axis

_MOST_NODES = {1: 96, 2: 24}  # along each axis, by the number of axes
_MOST_NODES_BEYOND = 6  # the work grows as a power of that number
_NO_COUNTS = 1e-3  # expected in all the bins together: too few to move a fit
_FEWEST_BINS = 50  # to share that among, so that no mean can go noticeably below 0
_SETTLED = 1e-6  # the χ² that a finer integration may still be worth
MOST_BIAS = 0.5  # errors, at which a 95% interval misses 8% of the time
_HARMLESS = 0.1  # the same, where no finer one can be had: a third of an error at most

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
_TOO_COARSE = (
    "The density changes too sharply within the bins to be integrated over them. Use narrower "
    "bins, raise the option nodes, or give its integral with the option cdf=True."
)


def where_present(present: Floats | None, column: Floats) -> Floats:
    """With 0 in the bins that are left out, whatever they held."""
    return column if present is None else np.where(present, column, 0.0)


def where_counted(minimum: pf.Minimum, rows: Floats) -> Floats:
    """A value for each bin of each fit, with 0 in the bins that the fit leaves out."""
    return rows if np.isscalar(minimum.weights) else np.where(minimum.weights > 0, rows, 0.0)


@attrs.frozen
class Counts(Generative):
    """y holds counts, or with `variances` sums of weights, which stand for effective counts.

    What is worked out from the data before a fit, such as each bin's scale, is kept with them in
    columns named "derived_...". A trace then takes those as inputs, and so holds for other data.
    """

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

    def _check_bins(self) -> None:
        if self.cdf and self.data.edges is None:
            raise pf.InputError(
                "A CDF is taken between the edges of the bins, so x must hold those: one more "
                "than there are bins, in rising order; or a tuple of such arrays for several axes."
            )
        if self.data.open_ends and self.is_integrated:
            raise pf.InputError(
                "x has an infinite edge, and a density is not integrated over such a bin. Give "
                "its integral with the option cdf=True, or leave out that bin and its edge."
            )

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

    # Columns that are derived from the data.

    def attach(self, columns: Mapping[str, Floats]) -> None:
        """For `check`: keep these with the data."""
        columns = {key: frozen(np.ascontiguousarray(own)) for key, own in columns.items()}
        object.__setattr__(self, "data", pf.Data.unchecked({**vars(self.data), **columns}))

    def column(self, key: str, batch: Mapping[str, Any] | None = None) -> Any:
        """One of the data's columns. With a batch, its values in each data set, or in just one if
        they share them."""
        if batch is None:
            return vars(self.data)[key]
        return batch[key] if key in batch else vars(self.data)[key][None]

    def derived_columns(self, batch: Mapping[str, Any]) -> Columns:
        """For each data set of a batch."""
        present = self._present(batch)
        found = self.derive(batch, present)
        if found and present is not None:  # so that one of these data sets alone gives the same
            found["derived_present"] = present
        count = max(map(len, batch.values()))
        return {key: _for_each(column, count) for key, column in found.items()}

    def derive(self, batch: Mapping[str, Any], present: Floats | None) -> Columns:
        """The derived columns for a batch, or if that is empty for the data themselves.

        `present` is 0 in the bins that a data set leaves out, or None. Subclasses add their own.
        """
        if not self.is_weighted:
            return {}
        y, variances = self.column("y", batch), self.column("variances", batch)
        scaling = weighted.scaling_in(self.data, y, variances, present, self.plain)
        found = {f"derived_{name}": column for name, column in scaling._asdict().items()}
        found["derived_counts"] = (where_present(present, y) + scaling.shifts) / scaling.scales
        if self.plain:
            sound = weighted.scaling_in(self.data, y, variances, present, is_plain=False)
            found |= {"derived_sound_scales": sound.scales, "derived_sound_shifts": sound.shifts}
        return found

    def _present(self, batch: Mapping[str, Any]) -> Floats | None:
        if "weights" in batch:
            return (batch["weights"] > 0).reshape(-1, *self.data.shape) * 1.0
        is_known = "derived_present" in vars(self.data)
        return self.column("derived_present", batch) if is_known else None

    # Effective counts.

    @property
    def is_weighted(self) -> bool:
        """Whether y holds sums of weights."""
        return self.data.variances is not None

    @property
    def scales(self) -> Any:
        """What one effective count adds to each y."""
        return self.column("derived_scales") if self.is_weighted else 1.0

    @property
    def shifts(self) -> Any:
        """What is added to each y before it is scaled; 0 unless some weights are negative."""
        return self.column("derived_shifts") if self.is_weighted else 0.0

    @property
    def counts(self) -> Floats:
        """y, or for a weighted histogram the effective counts."""
        return self.column("derived_counts") if self.is_weighted else self.data.y

    def in_counts(self, means: Floats) -> Floats:
        """From means of y, those of the `counts`."""
        return (means + self.shifts) * (1 / self.scales) if self.is_weighted else means

    def mean_counts(self, values: pf.Values) -> Floats:
        """The means of the `counts`."""
        return self.in_counts(self.expected(values))

    def counts_of(self, minimum: pf.Minimum) -> Floats:
        """Each fit's `counts`, with 0 in the bins that it leaves out."""
        return where_counted(minimum, minimum.column("derived_counts" if self.is_weighted else "y"))

    @property
    def negligible_mean(self) -> float:
        """A mean count below this is as good as 0."""
        return _NO_COUNTS / max(len(self.data), _FEWEST_BINS)

    # The model in each bin.

    def expected(self, values: pf.Values, nodes: int | None = None) -> Floats:
        """The mean y in each bin that is fitted. `nodes` replaces the option's number."""
        return self.data.counted(self.in_all_bins(values, nodes))

    def in_all_bins(self, values: pf.Values, nodes: int | None = None) -> Floats:
        """What the model gives in each bin, also in those that are left out."""
        if (bins := Bins.of(self.data)) is None:
            return self.predict_all(values)
        model = functools.partial(self._at_each_bin, values)
        return bins.differences(model) if self.cdf else bins.integrals(model, nodes or self.nodes)

    def _at_each_bin(self, values: pf.Values, x: Any) -> Floats:
        rows = self.data.whole or self.data
        if not isinstance(x, tuple) or x[0].shape == rows.shape:
            return self.predict_all(values, x)
        return as_rows(self.evaluate(x, values, rows.columns), x[0].shape, self.data.units.y)

    @property
    def has_curve(self) -> bool:
        """Whether the model at any x can be drawn over the bins, as a density can."""
        return not self.cdf

    @property
    def is_integrated(self) -> bool:
        """Whether there is a density to integrate over the bins."""
        return self.data.edges is not None and not self.cdf

    @property
    def _axes(self) -> int:
        return len((self.data.whole or self.data).shape)

    @property
    def _can_refine(self) -> bool:
        return self.nodes < _MOST_NODES.get(self._axes, _MOST_NODES_BEYOND)

    @property
    def refined(self) -> Callable[[pf.Values], Self | None] | None:
        """Gives the objective with more nodes; None if there is nothing to integrate."""
        return self._finer if self.is_integrated else None

    def _finer(self, values: pf.Values) -> Self | None:
        return attrs.evolve(self, nodes=2 * self.nodes) if self._can_refine else None

    def coarseness(self, values: pf.Values) -> Floats:
        """Terms whose sum of squares exceeds 1 if more nodes would change the fit."""
        more = 2 * self.nodes + 1 if self._axes == 1 else self.nodes + 1
        now, finer = self.mean_counts(values), self.in_counts(self.expected(values, more))
        return (now - finer) / np.sqrt(_SETTLED * (abs(now) + abs(finer) + 1e-3))

    # What a result asks for.

    def checks(self, minimum: pf.Minimum) -> dict[str, Bools]:
        """Flags for y that are not true counts, bins too wide to integrate, and biased scales."""
        found = {}
        if self.fractions != "allow" and not self.is_weighted:
            found[_FRACTIONS], found[_COMMON_FACTOR] = whole_numbers.faults(self.counts_of(minimum))
        if self.is_integrated and not self._can_refine:
            gaps = where_counted(minimum, minimum.evaluate(Counts.coarseness))
            found[_TOO_COARSE] = _SETTLED * np.sum(gaps**2, axis=1) > _HARMLESS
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


def _for_each(column: Floats, count: int) -> Floats:
    """As an engine takes it: with a row for each data set."""
    return np.ascontiguousarray(column if len(column) == count else column.repeat(count, axis=0))
