"""A handler's arguments may be stand-ins, numbers, arrays, or lists of those."""

from typing import Any

import numpy as np

from ..tracing.library_calls import holds_variable
from ..tracing.standin import StandIn, recorder_of
from .declare import current_recorder


def is_data(*items: Any) -> bool:
    """Whether no parameter has gone into any of them."""
    return not holds_variable(items)


def as_array(item: Any) -> Any:
    """One stand-in for whatever holds any, or else a plain array. Integers become doubles."""
    if not isinstance(item, StandIn):
        item = np.asarray(item)
        if item.dtype == object:
            item = recorder_of(item.flat).operand(item)
    return item if item.dtype.kind == "c" else item.astype(float, copy=False)


def as_stand_ins(*items: Any) -> list[Any]:
    """The same for several, of which even the plain arrays become stand-ins."""
    known = next((item.recorder for item in items if isinstance(item, StandIn)), None)
    return [as_array((known or current_recorder()).operand(item)) for item in items]
