"""`np.interp`, with parameters either in the positions or in the table's values."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...tracing.complex import is_complex
from ...tracing.standin import on_values, recorder_of
from ...untraceable import Untraceable
from ..declare import traces


@traces("numpy.interp")
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    recorder = recorder_of((x, xp, fp))
    x, xp, fp = map(recorder.operand, (x, xp, fp))
    if xp.is_variable() or (x.is_variable() and (fp.is_variable() or is_complex(fp))):
        raise Untraceable("it interpolates with parameters in both the table and the positions")
    knots = np.asarray(xp.value(), float)
    if not (x.is_variable() or fp.is_variable()):
        return on_values(np.interp, (x, knots, fp, left, right), {})
    if not (len(knots) > 1 and np.all(knots[1:] > knots[:-1])):
        raise Untraceable("it interpolates in a table whose positions do not rise")
    pick: Callable[[Any], Any]  # from an array with an entry for each interval, x's own
    if x.is_variable():
        fp, interval = 1.0 * fp.value(), recorder.stairs(x, knots[1:-1])
        pick = functools.partial(recorder.take, interval)
    else:
        pick = operator.itemgetter(np.searchsorted(knots[1:-1], x.value(), "right"))
    along = np.clip(x, knots[0], knots[-1]) - pick(knots[:-1])
    y = pick(fp[:-1]) + pick(np.diff(fp) / np.diff(knots)) * along
    y = y if left is None else np.where(x < knots[0], left, y)
    return y if right is None else np.where(x > knots[-1], right, y)
