"""`savgol_filter`."""

import functools
from typing import Any

from scipy import signal

from ...untraceable import Untraceable
from ..arguments import as_stand_ins
from ..declare import traces
from ..linear_maps import banded_along


@traces("scipy.signal.savgol_filter")
def _savgol_filter(
    x: Any,
    window_length: int,
    polyorder: int,
    deriv: int = 0,
    delta: float = 1.0,
    axis: int = -1,
    mode: str = "interp",
) -> Any:
    if mode == "wrap":
        raise Untraceable('it calls scipy.signal.savgol_filter with mode="wrap"')
    options = {"window_length": window_length, "polyorder": polyorder, "deriv": deriv}
    function = functools.partial(signal.savgol_filter, **options, delta=delta, mode=mode)
    (array,) = as_stand_ins(x)
    return banded_along(function, window_length // 2, array, axis)
