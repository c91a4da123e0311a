"""Cut a table's sorted columns into data sets, quickly enough for tens of thousands of them.

Checking a `Data` takes longer than fitting it in lockstep. So the rows are checked all together,
and only a group with something unusual goes through the checks of its own.
"""

import itertools
import operator
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.inputs import (
    PER_ROW,
    Whole,
    as_mask,
    as_numbers,
    as_predictors,
    each_predictor,
    frozen,
    mask_of,
    named_predictors,
)
from plugfit.kernels import Bools, Ints

from ..inputs.columns import plain_columns
from ..inputs.ranges import outside_ranges

_IF_OMITTING = "_fault_if_omitting"  # a field of a data set whose `fault` is that it has gaps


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
            return frozen(np.broadcast_to(array, count).take(order))

        self._support, self._omits = plain["support"], given["nan_policy"] == "omit"
        self._x = each_predictor(as_predictors(plain["x"]), lambda array: in_order("x", array))
        stated = [name for name in PER_ROW if plain[name] is not None]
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
        is_kept, firsts = ~(has_gap | self._is_out), edges[:-1]
        lengths, kept = np.diff(edges), np.add.reduceat(is_kept, firsts)
        are_unusual = np.logical_or.reduceat(self._need_checks(is_kept), firsts) | (kept == 0)
        counted = given = {"x": self._x, **self._columns}
        if has_left_out := not is_kept.all():
            counted = {n: each_predictor(a, lambda a: frozen(a[is_kept])) for n, a in given.items()}
        kept_edges = np.concatenate([[0], np.cumsum(kept)])
        members = [*map(pf.Data.unchecked, _pieces(counted, kept_edges, self._common))]
        if has_left_out:
            rows = frozen(np.flatnonzero(is_kept) - np.repeat(firsts, kept))
            pieces = _pieces(given, edges, {}), _pieces({"rows": rows}, kept_edges, {})
            for data, whole, own in zip(members, *pieces, strict=True):
                if whole["shape"] != data.shape:
                    vars(data).update(_left_out(whole, own["rows"]))
        for place in np.flatnonzero(are_unusual).tolist():
            members[place] = self._checked(edges[place : place + 2])
        with_gaps = np.flatnonzero(np.logical_or.reduceat(has_gap, firsts)).tolist()
        for place in () if self._omits else with_gaps:
            data, fault = members[place], self._about_gaps(slice(edges[place], edges[place + 1]))
            vars(data).update({"fault": fault, _IF_OMITTING: data.fault})
        return members, Joined(counted, kept_edges[:-1], kept * ~are_unusual, lengths - kept)

    def _checked(self, edges: Ints) -> pf.Data:
        """One group. If it is invalid it says why, so that the other groups can go on."""
        (fields,) = _pieces({"x": self._x, **self._columns}, edges, {})
        arguments = {name: fields[name] for name in fields.keys() - {"shape"}}
        mask = self._is_out[slice(*edges)]
        try:
            fields = vars(pf.Data(**arguments, support=self._support, mask=mask, nan_policy="omit"))
        except pf.InputError as error:
            fields["fault"] = str(error)
        return pf.Data.unchecked(fields | self._common)

    def _about_gaps(self, rows: slice) -> str:
        gaps = {name: gaps[rows] & ~self._is_out[rows] for name, gaps in self._gaps.items()}
        name = next(name for name in gaps if gaps[name].any())
        return (
            f"{name} is NaN or infinite in {pf.rows_where(gaps[name])}. Correct the values, or "
            'pass nan_policy="omit" to leave those rows out.'
        )


def _pieces(
    columns: Mapping[str, Any], edges: Ints, common: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    """The columns from each edge to the next, with their shape and what they have in common."""
    arrays = [(name, own) for name, own in columns.items() if type(own) is np.ndarray]
    several = None if len(arrays) == len(columns) else columns["x"]
    for first, last in itertools.pairwise(edges.tolist()):
        piece = {**common, "shape": (last - first,)}
        for name, array in arrays:
            piece[name] = array[first:last]
        if several is not None:
            piece["x"] = each_predictor(several, operator.itemgetter(slice(first, last)))
        yield piece


def _left_out(given: dict[str, Any], rows: Ints) -> dict[str, Any]:
    """The further fields of a data set of which only these rows count."""
    x, shape = given.pop("x"), given.pop("shape")
    return {"whole": Whole(x, None, shape, rows, measured=given), "omitted": shape[0] - len(rows)}


def without_gaps(data: pf.Data) -> pf.Data:
    """A group as it would be with nan_policy="omit"."""
    if _IF_OMITTING not in (fields := vars(data)):
        return data
    omitting = {name: fields[name] for name in fields.keys() - {"fault", _IF_OMITTING}}
    return pf.Data.unchecked(
        omitting | {"fault": why} if (why := fields[_IF_OMITTING]) else omitting
    )
