"""`np.roll`, also of a table by a number of places that depends on a parameter."""

from typing import Any

import numpy as np

from ...tracing.standin import values_of
from ...untraceable import Untraceable
from ..declare import traces
from ..linear_maps import is_data
from .rearranging import rearrange


@traces("numpy.roll")
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if is_data(shift):
        return rearrange(
            np.roll, shift.recorder.operand(a) if hasattr(shift, "recorder") else a, shift, axis
        )
    if not is_data(a) or np.ndim(a) != 1 or np.iscomplexobj(a):
        raise Untraceable("it rolls a curve of the model by a parameter")
    table = np.asarray(values_of(a), float)
    is_usable = abs(shift) < 2**53  # beyond that, a place could fall outside the table
    places = np.arange(len(table)) - np.where(is_usable, np.trunc(shift) % len(table), 0)
    places = np.where(places < 0, places + len(table), places)
    return np.where(is_usable, shift.recorder.take(places, table), np.nan)
