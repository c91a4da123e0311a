"""`concatenate`, the `stack` family and `append`, as a choice among the parts for each row."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...tracing.standin import recorder_of, values_of
from ...untraceable import Untraceable
from ..arguments import as_stand_ins
from ..declare import traces
from .choices import where

_MOST_PARTS = 32  # every part is computed on every row of the joined array


def _join(function: Callable[..., Any], arrays: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
    recorder = recorder_of(arrays)
    parts = [recorder.operand(array) for array in arrays]
    if not any(part.is_variable() for part in parts):
        return function([part.value() for part in parts], *args, **kwargs)
    if len(parts) > _MOST_PARTS:
        raise Untraceable(f"it joins more than {_MOST_PARTS} arrays")
    # Join the elements' numbers, to learn where each element goes.
    starts = np.cumsum([0] + [part.size for part in parts])
    numbered = [
        start + np.arange(p.size).reshape(p.shape) for start, p in zip(starts, parts, strict=False)
    ]
    source, joined = function(numbered, *args, **kwargs), None
    for start, part in zip(starts, parts, strict=False):
        if part.size:
            rows = part.reshape(-1)[np.clip(source - start, 0, part.size - 1)]
            rows = recorder.operand(rows)
            joined = rows if joined is None else where(source >= start, rows, joined)
    return joined


for _function in np.concatenate, np.stack, np.hstack, np.vstack, np.column_stack:
    traces(f"numpy.{_function.__name__}")(functools.partial(_join, _function))


@traces("numpy.append")
def _append(a: Any, b: Any) -> Any:
    return np.concatenate([np.ravel(a), np.ravel(b)])


@traces("numpy.r_.__class__.__getitem__")
def _indexed(joiner: Any, key: Any) -> Any:
    """`np.r_[...]` and `np.c_[...]`."""
    items = key if type(key) is tuple else (key,)
    if not (joiner is np.r_ or joiner is np.c_) or any(isinstance(item, str) for item in items):
        raise Untraceable("it gives np.r_ a directive")
    parts = [np.r_[item] if type(item) is slice else item for item in items]
    parts = [part if np.ndim(part) else part.reshape(1) for part in as_stand_ins(*parts)]
    return np.concatenate(parts) if joiner is np.r_ else np.column_stack(parts)


@traces("numpy.insert")
def _insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Any:
    where = values_of(obj)
    return _join(lambda parts: np.insert(parts[0], where, parts[1], axis), [arr, values])
