"""`np.diff`."""

import operator
from typing import Any

import numpy as np

from ...tracing.standin import StandIn
from ..declare import traces


@traces("numpy.diff")
def _diff(a: StandIn, n: int = 1, axis: int = -1) -> Any:
    before = (slice(None),) * (axis % a.ndim)
    difference = np.not_equal if a.dtype == bool else operator.sub
    for _ in range(n):
        a = difference(a[*before, 1:], a[*before, :-1])
    return a
