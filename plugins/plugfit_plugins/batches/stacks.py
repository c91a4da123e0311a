"""Data sets that came one by one, stacked so that they can be fitted in lockstep.

Those of about one length are padded to the longest with points of weight 0. That changes the x
that the model gets, so it is only for a model that is seen not to mind. Otherwise only data sets
of the very same form are stacked.
"""

import collections
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import batch_key, each_predictor, named_predictors
from plugfit.kernels import Ints

from ..tables.splitting import Joined
from .screening import doubts_about

# Fields of `Data` that may differ within a stack, or that follow from the others.
_NOT_OF_FORM = frozenset(
    (
        "x",
        "shape",
        "whole",
        "masked_x",
        "omitted",
        "labels",
        "units",
        "cholesky",
        "complex_parts",
        "_layout",
        "_columns",
    )
)


def _has_x_for_each_point(data: pf.Data) -> bool:
    if type(data.x) is np.ndarray:
        return data.x.shape == data.shape
    arrays = named_predictors(data.x).values()
    return all(array.shape == data.shape and array.dtype.kind == "f" for array in arrays)


def _can_be_padded(data: pf.Data) -> bool:
    """Whether it is a plain list of points, each of which stands alone."""
    is_list = data.y is not None and len(data.shape) == 1 and _has_x_for_each_point(data)
    return is_list and data.covariance is data.edges is data.column_x is None


def _fingerprint(item: Any) -> Hashable:
    """Equal for equal contents."""
    if isinstance(item, np.ndarray):
        return item.shape, item.tobytes()
    if isinstance(item, dict):
        return tuple((key, _fingerprint(value)) for key, value in item.items())
    return tuple(map(_fingerprint, item)) if isinstance(item, tuple) else item


def _form(data: pf.Data, pads: bool) -> Hashable:
    """Equal for the data sets that can be stacked. Padding at most doubles a data set."""
    fields, x, y, per_row = vars(data), data.x, data.y, data.per_row
    form: tuple[Hashable, ...] = (
        *per_row,
        y is None or y.dtype.kind,
        x.dtype.kind if type(x) is np.ndarray else tuple(named_predictors(x)),
    )
    if others := fields.keys() - _NOT_OF_FORM - per_row.keys():
        form += tuple((name, _fingerprint(fields[name])) for name in sorted(others))
    if pads and _can_be_padded(data):
        return form, data.shape[0].bit_length()
    if (whole := data.whole) is None:
        return form, data.shape, _has_x_for_each_point(data) or _fingerprint(x)
    return form, data.shape, _fingerprint((whole.x, whole.rows, whole.columns))


def stacks_of(
    datasets: Sequence[pf.Data], places: Ints, pads: bool, table: Joined | None = None
) -> Iterator["Stack"]:
    """Those of the data sets that are at these places, in as few stacks as can be.

    Those that are in the `table` are known to be of one form.
    """
    if pads and table and _can_be_padded(datasets[int(table.lengths.argmax())]):
        lengths = table.lengths[places]
        while longest := lengths.max(initial=0):
            is_long = 2 * lengths > longest  # padding at most doubles a data set
            own, places, lengths = places[is_long], places[~is_long], lengths[~is_long]
            joined = Joined(
                table.columns, table.starts[own], table.lengths[own], table.omitted[own]
            )
            yield Stack(datasets, own, pads, joined)
    alike = collections.defaultdict(list)
    for place in places.tolist():
        alike[_form(datasets[place], pads)].append(place)
    for members in alike.values():
        yield Stack(datasets, np.array(members), pads and _can_be_padded(datasets[members[0]]))


def _joined(members: Sequence[pf.Data]) -> Joined:
    first = members[0]
    columns = {name: np.concatenate([vars(d)[name] for d in members]) for name in first.per_row}
    if type(first.x) is np.ndarray and _has_x_for_each_point(first):
        columns["x"] = np.concatenate([data.x for data in members])
    elif _has_x_for_each_point(first):
        by_predictor = zip(*(named_predictors(data.x).values() for data in members), strict=True)
        columns["x"] = each_predictor(first.x, lambda _: np.concatenate(next(by_predictor)))
    lengths, omitted = np.array([(data.shape[0], data.omitted) for data in members]).T
    return Joined(columns, np.cumsum(lengths) - lengths, lengths, omitted)


class Stack:
    """Some of the data sets, those at `places`, read as `BatchArrays` reads the rows of an array.

    `shape` and `count` are those of all the data sets, and so is an array that is given to `take`.
    """

    shape: tuple[int, ...]
    has_missing_x = are_counts = False

    def __init__(
        self, datasets: Sequence[pf.Data], places: Ints, pads: bool, joined: Joined | None = None
    ) -> None:
        self.shape, self.count, self.places = (len(datasets),), len(datasets), places
        self._datasets = datasets
        columns, self._starts, self.lengths, self.omitted = joined or _joined(
            [datasets[place] for place in places.tolist()]
        )
        self.omits = self.is_padded = pads and bool(np.ptp(self.lengths) or self.omitted.any())
        takes_x = self.is_padded or self.given(0).whole is None  # or they all have the first's
        self._columns = {name: own for name, own in columns.items() if name != "x" or takes_x}

    def given(self, index: int) -> pf.Data:
        """One data set as the user gave it."""
        return self._datasets[self.places[index]]

    def take(self, array: Any, first: int, last: int) -> Any:
        """Some fits' share of an array with a value for each of all the data sets."""
        return array[self.places[first:last]]

    def _stacked(self, first: int, last: int) -> dict[str, Any]:
        """A short data set's last point is repeated."""
        steps, lengths = np.arange(self.lengths.max()), self.lengths[first:last, None]
        rows = self._starts[first:last, None] + np.minimum(steps, lengths - 1)
        batch = {
            batch_key(name): each_predictor(column, lambda array: array.take(rows, 0))
            for name, column in self._columns.items()
        }
        return batch | {"weights": (steps < lengths) * 1.0} if self.is_padded else batch

    def load(self, first: int, last: int) -> tuple[dict[str, Any], Ints]:
        """The columns of some fits, and the doubts about each fit's data."""
        batch = self._stacked(first, last)
        # `Data` has checked the values, so all that is left to find is a y that does not vary.
        ys = {"y": batch["y"]} if "y" in batch else {}
        shape = ys["y"].shape if ys else (last - first,)
        return batch, doubts_about(ys, shape, None, self.are_counts)

    def data(self, index: int) -> pf.Data:
        """One data set as it stands in the stack, with any padding."""
        data = self.given(index)
        if not self.is_padded:
            return data
        batch = self._stacked(index, index + 1)
        fields = {n: each_predictor(batch[batch_key(n)], lambda a: a[0]) for n in self._columns}
        fields |= {"shape": fields["y"].shape, "whole": None, "omitted": 0}
        return pf.Data.unchecked(vars(data) | fields).replace()
