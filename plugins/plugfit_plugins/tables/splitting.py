"""Cut a table's sorted columns into data sets, quickly enough for tens of thousands of them.

Checking a `Data` takes longer than fitting it in lockstep. So the rows are checked all together,
and only a group with something unusual goes through the checks of its own.
"""

import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.inputs import (
    Whole,
    as_mask,
    as_numbers,
    as_predictors,
    each_predictor,
    frozen,
    mask_of,
    named_predictors,
    per_row_of,
)
from plugfit.kernels import Bools, Ints, threads

from ..inputs.columns import plain_columns
from ..inputs.lookup import as_keywords
from ..inputs.ranges import outside_ranges
from .deferred import DeferredData, deferred

_IF_OMITTING = "_fault_if_omitting"  # a field of a data set whose `fault` is that it has gaps

_LEAST_FOR_THREAD = 50_000  # rows to gather: fewer take less time than waking one


class Joined(NamedTuple):
    """The rows that count of many data sets, end to end. The arrays have an entry for each."""

    columns: dict[str, Any]  # x, y and their errors
    starts: Ints
    lengths: Ints  # 0 for a data set that is not among them
    omitted: Ints


class SortedRows:
    """The table's columns as plain arrays, with the rows of each group together.

    `given` has the arguments of `Data`, and `order` the table's rows that are to come, of `count`.
    """

    def __init__(self, table: Any, given: Mapping[str, Any], order: Ints, count: int) -> None:
        plain, self._common = plain_columns(given, table)

        def in_order(name: str, array: Any) -> Any:
            if array.shape not in ((), (count,)):
                raise pf.InputError(
                    f"{name} has shape {array.shape}, but the table has {count} rows. Name one of "
                    "its columns."
                )
            return frozen(_gathered(np.broadcast_to(array, count), order))

        self._support, self._omits = plain["support"], given["nan_policy"] == "omit"
        self._x = each_predictor(as_predictors(plain["x"]), lambda array: in_order("x", array))
        stated = [*per_row_of(plain)]
        self._columns = {name: in_order(name, as_numbers(name, plain[name])) for name in stated}
        self._is_out = np.zeros(len(order), bool)  # as the user asks
        originals = [*named_predictors(plain["x"]).values(), *(plain[name] for name in stated)]
        for mask in plain["mask"], *map(mask_of, originals):
            if mask is not None:
                self._is_out |= in_order("mask", as_mask(mask))
        if plain["ranges"] is not None:
            self._is_out |= outside_ranges(plain["ranges"], self._x, len(order), "y" not in stated)
        arrays = {**named_predictors(self._x), **self._columns}
        self._gaps = {name: ~np.isfinite(a) for name, a in arrays.items() if a.dtype.kind in "fc"}

    def _need_checks(self, is_kept: Bools) -> Bools:
        """The rows that may be invalid, or that need more than to be left out."""
        columns, gaps = self._columns, self._gaps
        if self._support is not None or columns.keys() - {"y", "sigma"} or "y" not in columns:
            return np.ones(len(is_kept), bool)
        lacks_x = np.any([gaps[name] for name in gaps.keys() - columns.keys()], axis=0)
        sigma = columns.get("sigma", 1.0)
        return lacks_x | (is_kept & (np.iscomplexobj(sigma) or sigma <= 0))

    def split(self, edges: Ints) -> tuple[list[pf.Data], Joined]:
        """A data set for the rows from each edge to the next; and their rows that count."""
        has_gap = np.any([*self._gaps.values()], axis=0) & ~self._is_out
        is_kept, lengths = ~(has_gap | self._is_out), np.diff(edges)
        counted = given = {"x": self._x, **self._columns}
        omitted = np.bincount(_groups_of(~is_kept, edges), minlength=len(lengths))
        if omitted.any():
            counted = {n: each_predictor(a, lambda a: frozen(a[is_kept])) for n, a in given.items()}
        kept = lengths - omitted
        joined = Joined(counted, np.cumsum(kept) - kept, kept, omitted)
        cutter = _Cutter(joined, given, edges, is_kept, self._common)
        members = deferred(cutter.fields_of, len(kept))

        are_unusual = kept == 0
        are_unusual[_groups_of(self._need_checks(is_kept), edges)] = True
        for place in np.flatnonzero(are_unusual).tolist():
            members[place] = self._checked(slice(edges[place], edges[place + 1]))
        for place in () if self._omits else np.unique(_groups_of(has_gap, edges)).tolist():
            data, fault = members[place], self._about_gaps(slice(edges[place], edges[place + 1]))
            vars(data).update({"fault": fault, _IF_OMITTING: data.fault})
        return members, joined._replace(lengths=kept * ~are_unusual)

    def _checked(self, rows: slice) -> pf.Data:
        """One group. If it is invalid it says why, so that the other groups can go on."""
        arguments, mask = _cut({"x": self._x, **self._columns}, rows), self._is_out[rows]
        try:
            keywords = as_keywords(arguments)
            fields = vars(pf.Data(**keywords, support=self._support, mask=mask, nan_policy="omit"))
        except pf.InputError as error:
            fields = arguments | {"shape": mask.shape, "fault": _within_group(str(error))}
        return pf.Data.unchecked(fields | self._common)

    def _about_gaps(self, rows: slice) -> str:
        gaps = {name: gaps[rows] & ~self._is_out[rows] for name, gaps in self._gaps.items()}
        name = next(name for name in gaps if gaps[name].any())
        return _within_group(
            f"{name} is NaN or infinite in {pf.rows_where(gaps[name])}. Correct the values, or "
            'pass nan_policy="omit" to leave those rows out.'
        )


def _gathered(column: Any, order: Ints) -> Any:
    """column[order], on all threads, since reading from all over a long column is slow."""
    found = np.empty(len(order), column.dtype)

    def gather(part: slice) -> None:
        column.take(order[part], out=found[part], mode="clip")  # which needs no buffer

    threads.for_parts(gather, len(order), _LEAST_FOR_THREAD)
    return found


def _within_group(message: str) -> str:
    """Or its rows would be taken for the table's."""
    return message.replace("(counting from 0)", "(counting from 0 within the group)")


def _groups_of(rows: Bools, edges: Ints) -> Ints:
    """For each of these rows, the place of its group."""
    return np.searchsorted(edges, np.flatnonzero(rows), "right") - 1


def _cut(columns: Mapping[str, Any], rows: slice) -> dict[str, Any]:
    return {name: each_predictor(own, operator.itemgetter(rows)) for name, own in columns.items()}


class _Cutter(NamedTuple):
    """Gives the attributes of an ordinary group, from its place."""

    counted: Joined
    given: Mapping[str, Any]  # the same columns, with the rows that are left out
    edges: Ints  # of the groups among those
    is_kept: Bools
    common: Mapping[str, Any]

    def fields_of(self, place: int) -> dict[str, Any]:
        first, length = int(self.counted.starts[place]), int(self.counted.lengths[place])
        fields = {**self.common, **_cut(self.counted.columns, slice(first, first + length))}
        fields["shape"] = (length,)
        if omitted := int(self.counted.omitted[place]):
            rows = slice(self.edges[place], self.edges[place + 1])
            measured, kept = _cut(self.given, rows), frozen(np.flatnonzero(self.is_kept[rows]))
            whole = Whole(measured.pop("x"), None, (length + omitted,), kept, measured=measured)
            fields |= {"whole": whole, "omitted": omitted}
        return fields


def without_gaps(data: pf.Data) -> pf.Data:
    """A group as it would be with nan_policy="omit"."""
    if isinstance(data, DeferredData) or _IF_OMITTING not in (fields := vars(data)):
        return data
    omitting = {name: fields[name] for name in fields.keys() - {"fault", _IF_OMITTING}}
    return pf.Data.unchecked(
        omitting | {"fault": why} if (why := fields[_IF_OMITTING]) else omitting
    )
