"""Functions that only move, repeat or drop elements. They are applied to the data instead."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..tracing.standin import StandIn
from .declare import traces

_FUNCTIONS: list[Callable[..., Any]] = [
    *(np.reshape, np.ravel, np.squeeze, np.expand_dims, np.atleast_1d, np.atleast_2d),
    *(np.transpose, np.moveaxis, np.swapaxes, np.flip, np.roll),
    *(np.broadcast_to, np.tile, np.repeat, np.take),
]


def _rearrange(function: Callable[..., Any], array: StandIn, *args: Any, **kwargs: Any) -> Any:
    return array.rearranged(lambda values: function(values, *args, **kwargs))


for _function in _FUNCTIONS:
    traces(_function)(functools.partial(_rearrange, _function))
