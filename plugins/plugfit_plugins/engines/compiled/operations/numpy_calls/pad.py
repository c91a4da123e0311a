"""`np.pad`."""

from typing import Any

import numpy as np

from ...tracing.standin import on_values
from ...untraceable import Untraceable
from ..arguments import as_stand_ins, is_data
from ..declare import traces
from ..linear_maps import padded

_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


@traces("numpy.pad")
def _pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    if is_data(array, *options.values()):
        return on_values(np.pad, (array, pad_width, mode), options)
    constant = options.pop("constant_values", 0)
    if mode not in _MODES or options:
        raise Untraceable(f"it calls numpy.pad with the mode {mode!r} or with {[*options]}")
    (array,) = as_stand_ins(array)
    if np.ndim(constant):  # one for each side
        constant = np.pad(np.zeros(array.shape), pad_width, constant_values=constant)
        return padded(array, pad_width, mode) + constant
    return padded(array, pad_width, mode, constant)
