"""The effective counts of a histogram, and the columns that are derived from its data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import frozen
from plugfit.kernels import Floats

from ..generative import Generative
from . import weighted

Columns = dict[str, Floats]  # by their keys in the data, with the data sets along the first axis

_NO_COUNTS = 1e-3  # expected in all the bins together: too few to move a fit
_FEWEST_BINS = 50  # to share that among, so that no mean can go noticeably below 0


def where_present(present: Floats | None, column: Floats) -> Floats:
    """With 0 in the bins that are left out, whatever they held."""
    return column if present is None else np.where(present, column, 0.0)


def where_counted(minimum: pf.Minimum, rows: Floats) -> Floats:
    """A value for each bin of each fit, with 0 in the bins that the fit leaves out."""
    return rows if np.isscalar(minimum.weights) else np.where(minimum.weights > 0, rows, 0.0)


class EffectiveCounts(Generative):
    """The data's side of `Counts`.

    What is worked out from the data before a fit, such as each bin's scale, is kept with them in
    columns named "derived_...". A trace then takes those as inputs, and so holds for other data.
    """

    __slots__ = ()
    plain: bool  # an option of `Counts`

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

    def counts_of(self, minimum: pf.Minimum) -> Floats:
        """Each fit's `counts`, with 0 in the bins that it leaves out."""
        return where_counted(minimum, minimum.column("derived_counts" if self.is_weighted else "y"))

    @property
    def negligible_mean(self) -> float:
        """A mean count below this is as good as 0."""
        return _NO_COUNTS / max(len(self.data), _FEWEST_BINS)


def _for_each(column: Floats, count: int) -> Floats:
    """As an engine takes it: with a row for each data set."""
    return np.ascontiguousarray(column if len(column) == count else column.repeat(count, axis=0))
