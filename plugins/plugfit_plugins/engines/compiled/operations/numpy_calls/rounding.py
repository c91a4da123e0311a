"""`np.round`, and what the other ways to round a parameter share."""

from typing import Any

import numpy as np

from ...tracing.standin import on_values
from ..arguments import is_data
from ..declare import traces


def rounded(ufunc: np.ufunc, number: Any) -> Any:
    """Such a recording is checked for being a staircase."""
    number.recorder.has_rounded = True
    return ufunc(number * 1.0)


@traces("numpy.round", "numpy.around")
def round_to(a: Any, decimals: int = 0) -> Any:
    """As NumPy's."""
    if is_data(a):
        return on_values(np.round, (a, decimals), {})
    return rounded(np.rint, a * 10.0**decimals) / 10.0**decimals
