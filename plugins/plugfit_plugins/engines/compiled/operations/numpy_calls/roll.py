"""`np.roll`, also by a number of places that depends on a parameter."""

from typing import Any

import numpy as np

from ...untraceable import Untraceable
from ..arguments import as_stand_ins, is_data
from ..declare import traces
from .rearranging import rearrange


@traces("numpy.roll")
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if is_data(shift):
        return rearrange(np.roll, a, shift, axis)
    a, shift = as_stand_ins(a, shift)
    if a.ndim != 1:
        raise Untraceable("it rolls an array of several axes by a parameter")
    return a[np.arange(len(a)) - np.trunc(shift) % len(a)]
