"""Arguments as SciPy's Python functions convert them."""

from typing import Any

import numpy as np

from ...tracing.standin import StandIn, recorder_of


def as_array(item: Any) -> Any:
    """One stand-in for whatever holds any, or else a plain array. Integers become doubles."""
    if not isinstance(item, StandIn):
        item = np.asarray(item)
        if item.dtype == object:
            item = recorder_of(item.flat).operand(item)
    return item if item.dtype.kind == "c" else item.astype(float, copy=False)
