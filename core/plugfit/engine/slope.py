"""The derivative of an elementwise function by its argument, on either engine."""

from collections.abc import Callable
from typing import Any

from . import rules
from .standin import Traced


def slope(function: Callable[[Any], Any], x: Any, step: Any) -> tuple[Any, Any]:
    """An elementwise function's values at x, and its derivative there.

    The derivative is exact on the compiled engine, and a central difference over `step` otherwise.
    """
    if not isinstance(x, Traced):
        above, below = x + step, x - step
        return function(x), (function(above) - function(below)) / (above - below)
    recorder = x.recorder
    tag = Traced(recorder, recorder.add((rules.LITERAL, float(len(recorder.nodes)))))
    marked = recorder.apply(rules.MARK, x, tag)
    values = recorder.operand(function(marked.copy()))
    return values, recorder.apply(rules.SLOPE, values, marked)
