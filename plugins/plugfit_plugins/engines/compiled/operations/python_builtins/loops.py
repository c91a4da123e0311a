"""`range`, `enumerate`, `zip` and `len`, by which a loop goes over the rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...tracing.standin import StandIn
from ..declare import current_recorder, takes_every_call, traces


class _RowRange:
    """A range as long as the data. Looping over it gives stand-ins for the index."""

    def __init__(self, places: range) -> None:
        self._places = places

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, key: Any) -> Any:
        return self._places[key]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self._places, dtype)

    def __iter__(self) -> Iterator[Any]:
        flow = current_recorder().flow
        return flow.indices(self._places) if flow.takes_as_rows(len(self)) else iter(self._places)


@traces("builtins.range")
@takes_every_call
def _range(*args: Any) -> Any:
    places = range(*args)
    return _RowRange(places) if current_recorder().flow.is_row_count(places) else places


def _are_rows(items: tuple[Any, ...]) -> bool:
    """Whether they are arrays of numbers, of one length that is to be recorded as rows."""
    flow = current_recorder().flow

    def is_array(item: Any) -> bool:
        if isinstance(item, np.ndarray):
            return bool(item.ndim and item.dtype.kind in "fiuc")
        return (
            isinstance(item, StandIn) and bool(item.ndim) and not (item.is_row or item.is_stack())
        )

    if not (items and all(map(is_array, items)) and len({*map(len, items)}) == 1):
        return False
    count = len(items[0])
    has_stand_in = any(isinstance(item, StandIn) for item in items)
    return bool(flow.takes_as_rows(count) if has_stand_in else flow.is_row_count(range(count)))


def _indexed_rows(items: tuple[Any, ...]) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    recorder = current_recorder()
    arrays = [*map(recorder.operand, items)]
    for index in recorder.flow.indices(range(len(arrays[0]))):
        yield index, tuple(array[index] for array in arrays)


class _Zipped:
    """What `zip` gives for rows, so that `enumerate` can number them."""

    def __init__(self, items: tuple[Any, ...]) -> None:
        self.indexed = _indexed_rows(items)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return (rows for _, rows in self.indexed)


@traces("builtins.zip")
@takes_every_call
def _zip(*items: Any, strict: bool = False) -> Any:
    return _Zipped(items) if _are_rows(items) else zip(*map(_unrolled, items), strict=strict)


@traces("builtins.enumerate")
@takes_every_call
def _enumerate(iterable: Any, start: int = 0) -> Any:
    if type(iterable) is _Zipped:
        indexed = iterable.indexed
    elif _are_rows((iterable,)):
        indexed = ((index, row) for index, (row,) in _indexed_rows((iterable,)))
    else:
        return enumerate(_unrolled(iterable), start)
    return ((index + start if start else index, row) for index, row in indexed)


def _unrolled(item: Any) -> Any:
    """Beside what is not an array of rows, one has to be gone through in full."""
    is_ours = isinstance(item, StandIn | _RowRange)
    return (item[index] for index in range(len(item))) if is_ours else item


@traces("builtins.len")
@takes_every_call
def _len(item: Any) -> int:
    return len(item)  # a list that a loop has filled has become an array on its way here
