"""`sum`, `max` and `min`."""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ...tracing.library_calls import holds_variable
from ...tracing.standin import StandIn, values_of
from ..declare import current_recorder, takes_every_call, traces


def _gathered(items: Iterable[Any]) -> Any:
    """A stand-in for an array, if they are the rows of one; or else a list."""
    return items if isinstance(items, StandIn) else current_recorder().flow.collected(list(items))


def total_of(items: Iterable[Any], start: Any, on_numbers: Callable[..., Any]) -> Any:
    """Their sum, by the given function if no parameter is in it."""
    items = _gathered(items)
    if isinstance(items, StandIn):
        return start + (np.sum(items, 0) if items.ndim > 1 else np.sum(items))
    if holds_variable([items, start]):
        return functools.reduce(operator.add, items, start)
    return on_numbers(items)


@traces("builtins.sum")
@takes_every_call
def _sum(items: Iterable[Any], /, start: Any = 0) -> Any:
    return total_of(items, start, lambda numbers: sum(numbers, start))


def _extreme(builtin: Callable[..., Any], ufunc: np.ufunc, *args: Any, **kwargs: Any) -> Any:
    items = list(args) if len(args) > 1 else _gathered(*args)
    if kwargs or not holds_variable(items):
        return builtin(values_of(items) if isinstance(items, StandIn) else items, **kwargs)
    if isinstance(items, StandIn):
        return np.max(items) if builtin is max else np.min(items)
    return functools.reduce(ufunc, items)


traces("builtins.max")(takes_every_call(functools.partial(_extreme, max, np.maximum)))
traces("builtins.min")(takes_every_call(functools.partial(_extreme, min, np.minimum)))
