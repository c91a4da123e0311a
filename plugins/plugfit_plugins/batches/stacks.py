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
from plugfit.inputs import PER_ROW, each_predictor, named_predictors
from plugfit.kernels import Ints

from .screening import doubts_about

# Fields of `Data` that have a value for each point, or follow from the others.
_NOT_OF_FORM = frozenset(
    ("x", *PER_ROW, "shape", "whole", "omitted", "labels", "cholesky", "complex_parts", "_layout")
)


def _has_x_for_each_point(data: pf.Data) -> bool:
    if type(data.x) is np.ndarray:
        return data.x.shape == data.shape
    arrays = named_predictors(data.x).values()
    return all(array.shape == data.shape and array.dtype.kind == "f" for array in arrays)


def can_be_padded(data: pf.Data) -> bool:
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
    fields = vars(data)
    shared = [(name, _fingerprint(fields[name])) for name in fields.keys() - _NOT_OF_FORM]
    predictors = () if type(data.x) is np.ndarray else tuple(named_predictors(data.x))
    kinds = [(name, fields[name].dtype.kind) for name in PER_ROW if name in fields]
    form = frozenset([*shared, *kinds, predictors])
    if pads and can_be_padded(data):
        return form, len(data).bit_length()
    is_x_stacked = data.whole is None and _has_x_for_each_point(data)
    whole = data.whole and data.whole._replace(measured=None)
    return form, data.shape, None if is_x_stacked else _fingerprint((data.x, whole))


def stacks_of(datasets: Sequence[pf.Data], places: Sequence[int], pads: bool) -> Iterator["Stack"]:
    """Those of the data sets that are at these places, in as few stacks as can be."""
    alike = collections.defaultdict(list)
    for place in places:
        alike[_form(datasets[place], pads)].append(place)
    for own in alike.values():
        yield Stack(datasets, own, pads and can_be_padded(datasets[own[0]]))


class Stack:
    """Some of the data sets, those at `places`, read as `BatchArrays` reads the rows of an array.

    `shape` and `count` are those of all the data sets, and so is an array that is given to `take`.
    """

    shape: tuple[int, ...]
    has_missing_x = are_counts = False

    def __init__(self, datasets: Sequence[pf.Data], places: Sequence[int], pads: bool) -> None:
        self.shape, self.count, self.places = (len(datasets),), len(datasets), np.array(places)
        self.members = members = [datasets[place] for place in places]
        first = members[0]
        self.lengths = np.array([data.shape[0] for data in members])
        self.is_padded = pads and bool(np.ptp(self.lengths) or any(d.omitted for d in members))
        self.omits = self.is_padded
        self._starts = np.cumsum(self.lengths) - self.lengths
        names = (name for name in PER_ROW if name in vars(first))
        self._columns = {n: np.concatenate([vars(data)[n] for data in members]) for n in names}
        if self.is_padded or (first.whole is None and _has_x_for_each_point(first)):
            self._columns["x"] = _joined_predictors(members)

    def take(self, array: Any, first: int, last: int) -> Any:
        """Some fits' share of an array with a value for each of all the data sets."""
        return array[self.places[first:last]]

    def _stacked(self, first: int, last: int) -> dict[str, Any]:
        """A short data set's last point is repeated."""
        steps, lengths = np.arange(self.lengths.max()), self.lengths[first:last, None]
        rows = self._starts[first:last, None] + np.minimum(steps, lengths - 1)
        batch = {
            name: each_predictor(column, lambda array: array[rows])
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
        data = self.members[index]
        if not self.is_padded:
            return data
        batch = self._stacked(index, index + 1)
        fields = {name: each_predictor(batch[name], lambda a: a[0]) for name in self._columns}
        fields |= {"shape": fields["y"].shape, "whole": None, "omitted": 0}
        return pf.Data.unchecked(vars(data) | fields).replace()


def _joined_predictors(members: Sequence[pf.Data]) -> Any:
    if type(members[0].x) is np.ndarray:
        return np.concatenate([data.x for data in members])
    by_predictor = zip(*(named_predictors(data.x).values() for data in members), strict=True)
    return each_predictor(members[0].x, lambda _: np.concatenate(next(by_predictor)))
