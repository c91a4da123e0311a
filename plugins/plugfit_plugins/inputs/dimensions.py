"""xarray's arrays are matched by the names of their dimensions, and not by position."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

import plugfit as pf


def dims_of(value: Any) -> tuple[Hashable, ...]:
    """Those of a DataArray; none for anything else."""
    return tuple(value.dims) if hasattr(value, "dims") and hasattr(value, "transpose") else ()


def check_coordinates(name: str, value: Any, like: Any) -> None:
    """Refuse two DataArrays whose coordinates differ along a dimension that both have."""
    for dim in set(dims_of(value)) & set(dims_of(like)):
        mine, theirs = value.indexes.get(dim), like.indexes.get(dim)
        if mine is not None and theirs is not None and not mine.equals(theirs):
            raise pf.InputError(
                f"{name} and y have different coordinates along {dim!r}. Align them with "
                ".reindex_like(), or pass .data to pair them by position."
            )


def arranged(name: str, value: Any, like: Any, dims: Sequence[Hashable] | None = None) -> Any:
    """A DataArray's numbers, with an axis for each of `dims` (those of `like`), in that order.

    Anything that does not share its dimension names is left as it is.
    """
    own, dims = dims_of(value), dims_of(like) if dims is None else dims
    if set(own).isdisjoint(dims_of(like)):
        return value
    if others := [dim for dim in own if dim not in dims]:
        raise pf.InputError(
            f"{name} has the dimension {pf.listed(map(repr, others))}, but may vary only along "
            f"{pf.listed(map(repr, dims)) or 'none'}."
        )
    check_coordinates(name, value, like)
    ordered = value.transpose(*(dim for dim in dims if dim in own)).data
    return ordered[tuple(slice(None) if dim in own else None for dim in dims)]


def fitted_dims(predictors: Sequence[Any], ys: Any) -> tuple[Hashable, ...]:
    """The dimensions of a cube that each of its fits spans: those of x."""
    dims = dims_of(ys)
    shared = [dims_of(own) for own in predictors if 0 < len(dims_of(own)) < len(dims)]
    if named := [dim for dim in dims if any(dim in own for own in shared)]:
        return tuple(named)
    if len(predictors) == 1 and np.ndim(x := predictors[0]) == 1:  # perhaps a coordinate's values
        equal = [dim for dim in dims if dim in ys.coords and np.array_equal(ys[dim], x)]
        if len(equal) == 1:
            return (equal[0],)
        if len(equal) > 1 or sum(ys.sizes[dim] == len(x) for dim in dims) > 1:
            raise pf.InputError(
                f"x could lie along more than one of the dimensions {pf.listed(map(repr, dims))}. "
                f"Give it as a coordinate, such as ys[{dims[0]!r}] or ys[{dims[-1]!r}]."
            )
    return ()
