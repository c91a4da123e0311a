"""Functions that only move, repeat or drop elements. They are applied to the data instead."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ...tracing.standin import StandIn, values_of
from ..declare import traces

_FUNCTIONS: list[Callable[..., Any]] = [
    *(np.reshape, np.ravel, np.squeeze, np.expand_dims, np.atleast_1d, np.atleast_2d),
    *(np.transpose, np.moveaxis, np.swapaxes, np.flip),
    *(np.broadcast_to, np.tile, np.repeat, np.take),
    *(np.fliplr, np.flipud, np.delete, np.diagonal, np.resize),
]


def rearrange(function: Callable[..., Any], array: StandIn, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = values_of(args), {name: values_of(item) for name, item in kwargs.items()}
    return array.rearranged(lambda values: function(values, *args, **kwargs))


for _function in _FUNCTIONS:
    traces(f"numpy.{_function.__name__}")(functools.partial(rearrange, _function))


@traces("numpy.fill_diagonal")
def _fill_diagonal(a: Any, val: Any) -> None:
    a[np.diag_indices(min(a.shape), a.ndim)] = val


@traces("numpy.diag_indices_from")
def _diag_indices_from(arr: StandIn) -> Any:
    return np.diag_indices_from(np.broadcast_to(0, arr.shape))


def _rearrange_with_zeros(function: Callable[..., Any], array: StandIn, k: int = 0) -> Any:
    places = function(1 + np.arange(array.size).reshape(array.shape), k) - 1
    return np.where(places >= 0, array.reshape(-1)[places], 0)


for _function in np.diag, np.tril, np.triu:
    traces(f"numpy.{_function.__name__}")(functools.partial(_rearrange_with_zeros, _function))
