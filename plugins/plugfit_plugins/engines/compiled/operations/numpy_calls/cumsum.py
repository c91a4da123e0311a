"""`np.cumsum`."""

import functools
from typing import Any

import numpy as np

from ...tracing.standin import on_values
from ...transforms.running_sums import sum_along
from ..arguments import as_stand_ins, is_data
from ..declare import traces
from ..linear_maps import by_parts


@traces("numpy.cumsum")
def _cumsum(a: Any, axis: int | None = None) -> Any:
    if is_data(a):
        return on_values(np.cumsum, (a, axis), {})
    (a,) = as_stand_ins(a.reshape(-1) if axis is None else a)
    return by_parts(functools.partial(sum_along, axis=axis or 0, is_running=True), a)
