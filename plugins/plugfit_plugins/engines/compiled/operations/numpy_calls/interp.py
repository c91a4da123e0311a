"""`np.interp` and `np.searchsorted`. Any of their arguments may hold parameters."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...tracing.complex import is_complex
from ...tracing.standin import on_values
from ...transforms.picking import looked_up, searched
from ...untraceable import Untraceable
from ..arguments import as_stand_ins, is_data
from ..declare import traces

Picker = Callable[[Any], Any]  # from an array with an entry for each interval, each x's own


def _picker(x: Any, knots: Any, table_is_data: bool) -> Picker:
    if is_data(x, knots):
        return operator.itemgetter(np.searchsorted(knots[1:-1], x.value(), "right"))
    if table_is_data:  # each row can then look for itself
        return functools.partial(x.recorder.take, x.recorder.stairs(x, knots[1:-1]))
    interval = searched(x.recorder.operand(knots[1:-1]), x)
    return lambda array: looked_up(x.recorder.operand(array), interval)


@traces("numpy.interp")
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    if is_data(x, xp, fp, left, right):
        return on_values(np.interp, (x, xp, fp, left, right), {})
    x, xp, fp = as_stand_ins(x, xp, fp)
    if is_complex(fp):
        ends = [(None, None) if end is None else (end.real, end.imag) for end in (left, right)]
        real, imag = (_interp(x, xp, *part) for part in zip((fp.real, fp.imag), *ends, strict=True))
        return real + 1j * imag
    knots, heights = (array.value() if is_data(array) else array for array in (xp, fp))
    if len(knots) < 2 or (is_data(knots) and not np.all(knots[1:] > knots[:-1])):
        raise Untraceable("it interpolates in a table whose positions do not rise")
    pick = _picker(x, knots, is_data(knots, heights))
    along = np.clip(x, knots[0], knots[-1]) - pick(knots[:-1])
    y = pick(heights[:-1]) + pick(np.diff(heights) / np.diff(knots)) * along
    y = y if left is None else np.where(x < knots[0], left, y)
    return y if right is None else np.where(x > knots[-1], right, y)


@traces("numpy.searchsorted")
def _searchsorted(a: Any, v: Any, side: Any = "left") -> Any:
    if is_data(a, v):
        return on_values(np.searchsorted, (a, v, side), {})
    a, v = as_stand_ins(a, v)
    a.recorder.has_rounded = True
    places = searched(a, v) if side == "right" else len(a) - searched(-a[::-1], -v)
    return a.recorder.typed(places, np.dtype(np.int64))
