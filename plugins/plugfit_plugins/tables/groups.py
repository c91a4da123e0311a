"""Split a long table into a data set for each group of its rows."""

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import (
    PER_ROW,
    as_mask,
    as_numbers,
    as_predictors,
    each_predictor,
    frozen,
    named_predictors,
    omits_bad_rows,
)
from plugfit.kernels import Bools, Ints

from ..inputs.columns import plain_columns
from ..inputs.lookup import NAMING_ROLES, column, exact_name

_ARGUMENTS = dict.fromkeys((*NAMING_ROLES, "support", "ranges")) | {"nan_policy": "raise"}


class Groups(dict[Hashable, pf.Data]):
    """What `plugfit.groups` returns: a dict that also knows the column, or columns, it is `by`."""

    by: str | tuple[str, ...] = "label"


def groups(table: Any, by: str | Sequence[str], given: Mapping[str, Any]) -> Groups:
    """For `plugfit.groups`. `given` has the arguments of `Data`, with names for columns."""
    for name in given.keys() - _ARGUMENTS.keys():
        raise pf.InputError(f"There is no argument {name!r}. {pf.suggest(name, _ARGUMENTS)}")
    given = {**_ARGUMENTS, **given}
    omits = omits_bad_rows(given["nan_policy"])
    names = [by] if isinstance(by, str) else by
    if not (isinstance(names, list | tuple) and names and all(isinstance(n, str) for n in names)):
        raise pf.InputError(f"by must be the name of a column, or a list of them, not {by!r:.100}.")
    try:
        names = [exact_name(table, name) for name in names]
    except pf.InputError as error:
        raise pf.InputError(f"by: {error}") from None
    labels, codes = _labels_and_codes({name: column(table, name) for name in names})
    is_labelled = codes >= 0
    if not (is_labelled.all() or omits):
        raise pf.InputError(
            f"{pf.listed(names)} is missing in {pf.rows_where(~is_labelled)}. Fill it in, or pass "
            'nan_policy="omit" to leave those rows out.'
        )
    if not labels:
        raise pf.InputError("The table has no rows to group.")
    order = np.argsort(codes, kind="stable")[np.count_nonzero(~is_labelled) :]
    ends = np.cumsum(np.bincount(codes[is_labelled])).tolist()
    rows = _SortedRows(table, given, order, len(codes))
    found = Groups(zip(labels, rows.split([0, *ends], given["nan_policy"]), strict=True))
    found.by = names[0] if len(names) == 1 else tuple(names)
    return found


def _labels_and_codes(keys: Mapping[str, Any]) -> tuple[list[Hashable], Ints]:
    """The groups in order of appearance, and each row's place among them; -1 if it has none."""
    import pandas

    codes, distinct = [], []
    for key in keys.values():
        series = key if isinstance(key, pandas.Series) else pandas.Series(np.asarray(key))
        own_codes, own_labels = series.where(series != "").factorize()  # a file's empty cell
        codes.append(own_codes)
        distinct.append(own_labels.tolist())
    if len(keys) == 1:
        return distinct[0], codes[0]
    is_labelled, combined = np.min(codes, axis=0) >= 0, np.full(len(codes[0]), -1)
    index = pandas.MultiIndex.from_arrays([own[is_labelled] for own in codes])
    combined[is_labelled], places = index.factorize()
    labels = [tuple(own[i] for own, i in zip(distinct, place, strict=True)) for place in places]
    return list(labels), combined


class _SortedRows:
    """The table's columns as plain arrays, with the rows of each group together."""

    def __init__(self, table: Any, given: Mapping[str, Any], order: Ints, count: int) -> None:
        plain, self._common = plain_columns(given, table)
        self._support, self._ranges = plain["support"], plain["ranges"]

        def in_order(name: str, array: Any) -> Any:
            if array.shape not in ((), (count,)):
                raise pf.InputError(
                    f"{name} has shape {array.shape}, but the table has {count} rows. Name one of "
                    "its columns."
                )
            return frozen(np.broadcast_to(array, count)[order])

        self._x = each_predictor(as_predictors(plain["x"]), lambda array: in_order("x", array))
        self._columns = {
            name: in_order(name, as_numbers(name, plain[name]))
            for name in PER_ROW
            if plain[name] is not None
        }
        self._mask = None if plain["mask"] is None else in_order("mask", as_mask(plain["mask"]))

    def _are_ordinary(self) -> Bools:
        """Which rows are valid and count, so that a group of such needs no check of its own."""
        columns = self._columns
        arrays = [*named_predictors(self._x).values(), *columns.values()]
        is_ordinary = np.all([np.isfinite(a) for a in arrays if a.dtype.kind in "fc"], axis=0)
        if self._support is not None or self._ranges is not None or columns.keys() - {"y", "sigma"}:
            return np.zeros_like(is_ordinary)
        if "sigma" in columns:
            is_ordinary &= np.isrealobj(columns["sigma"]) and columns["sigma"] > 0
        return is_ordinary if self._mask is None else is_ordinary & ~self._mask

    def split(self, edges: list[int], nan_policy: str) -> Iterator[pf.Data]:
        """A data set for the rows from each edge to the next."""
        are_ordinary = np.logical_and.reduceat(self._are_ordinary(), edges[:-1]).tolist()
        x, columns = self._x, self._columns.items()
        for (first, last), is_ordinary in zip(itertools.pairwise(edges), are_ordinary, strict=True):
            rows = slice(first, last)
            own = {name: array[rows] for name, array in columns}
            own["x"] = x[rows] if type(x) is np.ndarray else _rows_of(x, rows)
            if is_ordinary:
                yield pf.Data.unchecked({**own, **self._common, "shape": (last - first,)})
                continue
            own |= {"support": self._support, "ranges": self._ranges}
            own["mask"] = None if self._mask is None else self._mask[rows]
            yield _checked(own, self._common, nan_policy)


def _rows_of(x: Any, rows: slice) -> Any:
    return each_predictor(x, lambda array: array[rows])


def _checked(arguments: Mapping[str, Any], common: Mapping[str, Any], nan_policy: str) -> pf.Data:
    """A group's data. If they are invalid they say why, so that the other groups can go on."""
    try:
        return pf.Data.unchecked(vars(pf.Data(**arguments, nan_policy=nan_policy)) | dict(common))
    except pf.InputError as error:
        shape = next(iter(named_predictors(arguments["x"]).values())).shape
        arrays = {name: arguments[name] for name in ("x", *PER_ROW) if name in arguments}
        fields = {"shape": shape, "fault": str(error), "_arguments": arguments}
        return pf.Data.unchecked({**arrays, **common, **fields})


def checked_groups(
    datasets: Mapping[Any, Any], beside: Mapping[str, Any], nan_policy: str
) -> Mapping[Any, pf.Data]:
    """The dict that `fit_many` or `fit_joint` was given. `beside` are their other inputs."""
    if not datasets:
        raise pf.InputError(
            'There are no data sets. Give a dict such as {"a": plugfit.Data(x, y)}.'
        )
    if given := [name for name, value in beside.items() if value is not None]:
        raise pf.InputError(
            f"x is a dict of data sets, so {pf.listed(given)} must be given to plugfit.groups or "
            "to each plugfit.Data."
        )
    for label, data in datasets.items():
        if type(data) is not pf.Data:
            raise pf.InputError(
                f"The data set {label!r} must be a plugfit.Data, not {type(data).__name__}."
            )
    if not omits_bad_rows(nan_policy):
        return datasets
    return {label: _without_gaps(data) for label, data in datasets.items()}


def _without_gaps(data: pf.Data) -> pf.Data:
    if not data.fault:
        return data
    fields = vars(data)
    common = {name: fields[name] for name in fields.keys() & ("units", "labels", "sigma_formula")}
    return _checked(fields["_arguments"], common, "omit")


def are_groups(x: Any, ys: Any) -> bool:
    """Whether x is a dict of data sets, and not one of predictors."""
    return isinstance(x, Mapping) and (ys is None or any(type(v) is pf.Data for v in x.values()))
