"""Where the rows of a global fit lie in the array that the user gave."""

import contextlib
import itertools
import operator
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Ints


@attrs.frozen(eq=False, slots=False)
class RowLayout:
    """The rows are numbered through the leading shape of ys, whose last axes are those of x.

    Attributes:
        shape: that leading shape.
        sets: the rows that take part. The others have no points, or a y that never changes.
        given_axes: for a cube, the transposition that puts its axes back as they were given.
        coords: for a cube, the labels along each leading axis.
    """

    shape: tuple[int, ...]
    sets: Ints
    given_axes: tuple[int, ...] | None
    coords: Mapping[Hashable, Any]

    @cached_property
    def indices(self) -> list[tuple[int, ...]]:
        """Each row's index in the leading shape."""
        return list(itertools.product(*map(range, self.shape)))

    def label(self, row: int) -> str:
        """A row's name as a data set: "12", or "3,4"."""
        return ",".join(map(str, self.indices[row]))

    def place_of(self, dataset: Any) -> int:
        """The place among the rows that take part, from an index or a label."""
        with contextlib.suppress(ValueError, IndexError, TypeError):
            parts = dataset.split(",") if isinstance(dataset, str) else np.atleast_1d(dataset)
            index = tuple(int(p) if isinstance(p, str) else operator.index(p) for p in parts)
            row = np.arange(len(self.indices)).reshape(self.shape)[index].item()
            return self.sets.tolist().index(row)
        raise pf.InputError(
            f"dataset is {dataset!r}. Give the index of a row that was fitted, within the shape "
            f"{self.shape}."
        )

    def spread(self, array: Any, blank: Any = np.nan) -> Any:
        """From an entry for each of the `sets`, an array of the leading shape."""
        whole = np.full((len(self.indices), *array.shape[1:]), blank, np.result_type(array, blank))
        whole[self.sets] = array
        return whole.reshape(self.shape + array.shape[1:])

    def like_ys(self, by_row: Any) -> Any:
        """From a number for each point of each of the `sets`, an array laid out as ys was given."""
        whole = self.spread(np.asarray(by_row))
        return whole if self.given_axes is None else whole.transpose(self.given_axes)

    def curves(self, by_row: Any, x: Any) -> Any:
        """Like ys at the data's own x. At another x, the rows come first."""
        return self.like_ys(by_row) if x is None else self.spread(np.asarray(by_row))

    def band(self, by_row: Sequence[pf.Estimate], x: Any) -> pf.Estimate:
        """The bands of the `sets` as one, laid out as their curves are."""
        value, error, low, high = (
            self.curves([getattr(band, field) for band in by_row], x)
            for field in ("value", "error", "low", "high")
        )
        return pf.Estimate(value, error, low, high, by_row[0].level)
