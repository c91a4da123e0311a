"""Split a long table into a data set for each group of its rows."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import omits_bad_rows
from plugfit.kernels import Ints, IntsIn1, IntsOut1, kernel

from ..inputs.lookup import NAMING_ROLES, column, exact_name
from .splitting import Joined, SortedRows, without_gaps

_ARGUMENTS = dict.fromkeys((*NAMING_ROLES, "columns", "support", "ranges")) | {
    "nan_policy": "raise"
}


class Groups(dict[Hashable, pf.Data]):
    """What `plugfit.groups` returns: a dict that also knows the column, or columns, it is `by`."""

    by: str | tuple[str, ...] = "label"
    _split: tuple[list[pf.Data], Joined] | None = None

    @classmethod
    def of(
        cls, labels: Iterable[Hashable], members: list[pf.Data], by: Any, joined: Joined | None
    ) -> "Groups":
        """`joined` has the rows of these members."""
        found = cls(zip(labels, members, strict=True))
        found.by, found._split = by, joined and (members, joined)
        return found

    @property
    def joined(self) -> Joined | None:
        """The table that they were cut from, which spares joining them again; None if the dict has
        been changed since."""
        return self._split[1] if self._split and self._split[0] == [*self.values()] else None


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
    order, edges = np.empty(len(codes), np.int64), np.zeros(len(labels) + 1, np.int64)
    _sort_by_counting(np.ascontiguousarray(codes, np.int64), order, edges)
    members, joined = SortedRows(table, given, order[: edges[-1]], len(codes)).split(edges)
    return Groups.of(labels, members, names[0] if len(names) == 1 else tuple(names), joined)


@kernel
def _sort_by_counting(codes: IntsIn1, order: IntsOut1, edges: IntsOut1) -> None:
    """List the rows of each group in turn, but none whose code is -1. Each group's then lie from
    its edge to the next. NumPy's stable sort takes longer."""
    for code in codes:
        if code >= 0:
            edges[code] += 1
    for group in range(1, len(edges)):
        edges[group] += edges[group - 1]
    for row in range(len(codes) - 1, -1, -1):  # each edge moves from its group's end to its start
        if codes[row] >= 0:
            edges[codes[row]] -= 1
            order[edges[codes[row]]] = row


def _factorized(series: Any) -> tuple[Ints, list[Hashable]]:
    codes, labels = series.factorize()
    return codes, labels.tolist()


def _labels_and_codes(keys: Mapping[str, Any]) -> tuple[list[Hashable], Ints]:
    """The groups in order of appearance, and each row's place among them; -1 if it has none."""
    import pandas

    codes, distinct = [], []
    for key in keys.values():
        series = key if isinstance(key, pandas.Series) else pandas.Series(np.asarray(key))
        own_codes, own_labels = _factorized(series)
        if "" in own_labels:  # a file's empty cell
            own_codes, own_labels = _factorized(series.where(series != ""))
        codes.append(own_codes)
        distinct.append(own_labels)
    if len(keys) == 1:
        return distinct[0], codes[0]
    is_labelled, combined = np.min(codes, axis=0) >= 0, np.full(len(codes[0]), -1)
    index = pandas.MultiIndex.from_arrays([own[is_labelled] for own in codes])
    combined[is_labelled], places = index.factorize()
    labels = [tuple(own[i] for own, i in zip(distinct, place, strict=True)) for place in places]
    return list(labels), combined


def checked_groups(
    datasets: Mapping[Any, Any], beside: Mapping[str, Any], nan_policy: str
) -> Groups:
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
    groups = datasets if isinstance(datasets, Groups) else Groups(datasets)
    for label, data in () if groups.joined else groups.items():
        if not isinstance(data, pf.Data):
            raise pf.InputError(
                f"The data set {label!r} must be a plugfit.Data, not {type(data).__name__}."
            )
    if not omits_bad_rows(nan_policy):
        return groups
    return Groups.of(groups, [*map(without_gaps, groups.values())], groups.by, groups.joined)


def are_groups(x: Any, ys: Any) -> bool:
    """Whether x is a dict of data sets, and not one of predictors."""
    if isinstance(x, str) or isinstance(ys, str):
        raise pf.InputError(
            "To fit the groups of a table, pass plugfit.groups(table, by, x, y) in place of x and "
            "ys. Names of columns go there."
        )
    return isinstance(x, Mapping) and (
        ys is None or any(isinstance(v, pf.Data) for v in x.values())
    )
