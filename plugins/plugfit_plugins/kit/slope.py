"""The derivative of an elementwise function by its argument, on any engine."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engines.compiled.nodes import LITERAL, MARK, SLOPE
from ..engines.compiled.tracing.traced import Traced


def slope_of(function: Callable[[Any], Any], x: Any, step: Any) -> tuple[Any, Any]:
    """An elementwise function's values at x, and its derivative there.

    The derivative is exact on the compiled engine, and a central difference over `step` otherwise.
    Where that would leave the function's domain, the difference is one-sided.
    """
    if not isinstance(x, Traced):
        return _difference(function, x, step)
    recorder = x.recorder
    # The tag keeps two marks of one x apart, where equal nodes are merged.
    tag = Traced(recorder, recorder.add((LITERAL, float(len(recorder.nodes)))))
    marked = recorder.apply(MARK, x, tag)
    values = recorder.operand(function(marked.copy()))
    return values, recorder.apply(SLOPE, values, marked)


def _difference(function: Callable[[Any], Any], x: Any, step: Any) -> tuple[Any, Any]:
    above, below = x + step, x - step
    middle, upper, lower = function(x), function(above), function(below)
    slopes = (upper - lower) / (above - below)
    if isinstance(slopes, np.ndarray) and np.isfinite(slopes).all():
        return middle, slopes
    forward, backward = (upper - middle) / (above - x), (middle - lower) / (x - below)
    one_sided = np.where(np.isfinite(forward), forward, backward)
    return middle, np.where(np.isfinite(slopes), slopes, one_sided)
